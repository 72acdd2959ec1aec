#' Jumps and kinks
#'
#' Lists the places given as `s(x, jump = c)` or `s(x, kink = c)`, and the breaks and corners that the
#' fit found. A size is the curve, or for a kink its slope, just above the place less that just below.
#' Under a family it is on the scale of the link.
#'
#' @param fit A fit from [addcomp()].
#' @return A data frame with a row for each place `x`: the size's `estimate`, `se` and 95% interval from
#'   `lower` to `upper`; the place's 95% interval from `x_lower` to `x_upper`; `rows_below` and
#'   `rows_above`, counted as far as the next jump; and whether the place was `given`.
#' @examples
#' nile <- data.frame(year = as.vector(time(Nile)), flow = as.vector(Nile))
#' component_jumps(addcomp(flow ~ s(year), nile))
#' component_jumps(addcomp(flow ~ s(year, jump = 1899), nile))
#' component_kinks(addcomp(weight ~ s(Time, kink = 10), ChickWeight))
#' @export
component_jumps <- function(fit) {
  places_in_user_types(member(fit, "jumps"), fit)
}

#' @rdname component_jumps
#' @export
component_kinks <- function(fit) {
  places_in_user_types(member(fit, "kinks"), fit)
}

places_in_user_types <- function(table, fit) {
  ends <- c("x_lower", "x_upper")
  table[ends] <- lapply(table[ends], function(x) in_user_types(list(x = x), fit)[["x"]])
  in_user_types(table, fit)
}
