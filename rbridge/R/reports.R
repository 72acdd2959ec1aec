#' Numbers to report beside the curve
#'
#' `component_slope()` is the rate at which the rows' mean would rise if every value of the target rose a
#' little: the mean derivative, plus any jump times the density there. `component_minimum()` and
#' `component_maximum()` give the place of an extreme within the range. An interval that reaches an end
#' of the range allows for no turning point at all.
#'
#' `component_vcov()` is the covariance of the estimates of [component()], and `component_draws()` draws
#' curves with it. The quantiles of any function of the draws are an interval for that function.
#'
#' @inheritParams component
#' @param size The number of curves. They follow [set.seed()].
#' @param ... `derivative`, `reference` and `scale`, as in [component()].
#' @return The first three return a data frame with `estimate`, `lower` and `upper`, and a row for each
#'   curve. A slope also has `se`, and the extreme of a transformed target is also given in raw units.
#'   The last two return a matrix with a column for each point.
#' @examples
#' fit <- addcomp(mpg ~ s(log(hp)) + s(wt), mtcars)
#' component_slope(fit)
#' component_minimum(fit)
#' draws <- component_draws(fit, list(hp = c(100, 200)), scale = "response")
#' quantile(draws[, 2] / draws[, 1], c(0.025, 0.975))
#' @export
component_slope <- function(fit, level = 0.95, group = NULL) {
  with_groups(member(fit, "slope", level = level, group = level_name(group)), fit)
}

#' @rdname component_slope
#' @export
component_minimum <- function(fit, level = 0.95, group = NULL) {
  extreme(fit, "minimum", level, group)
}

#' @rdname component_slope
#' @export
component_maximum <- function(fit, level = 0.95, group = NULL) {
  extreme(fit, "maximum", level, group)
}

extreme <- function(fit, name, level, group) {
  places <- c("estimate", "lower", "upper")
  table <- member(fit, name, level = level, group = level_name(group))
  raw <- if (!is.null(fit$model)) lapply(table[places], raw_values, fit)
  if (!is.null(raw$estimate)) {
    ends <- list(pmin(raw$lower[[1]], raw$upper[[1]]), pmax(raw$lower[[1]], raw$upper[[1]]))
    table[paste0(names(raw$estimate), c("", "_lower", "_upper"))] <- c(raw$estimate, ends)
  }
  in_user_types(table, fit, places)
}

#' @rdname component_slope
#' @export
component_vcov <- function(fit, at = NULL, ..., group = NULL) {
  at_places(fit, "curve_covariance", at = at, group = level_name(group), ...)
}

#' @rdname component_slope
#' @export
component_draws <- function(fit, at = NULL, size = 1000, ..., group = NULL) {
  seed <- sample.int(.Machine$integer.max, 1)
  at_places(fit, "draws", at = at, size = size, seed = seed, group = level_name(group), ...)
}

#' Pool the fits of multiply imputed data
#'
#' Combines whole curves by Rubin's rules, with Barnard and Rubin's degrees of freedom. Tests are
#' combined by the rule D2.
#'
#' @param fits A list of fits of one model from [addcomp()], one for each imputed data set.
#' @return An object that [plot()], [component()], [component_test()], [component_slope()],
#'   [component_term()] and their relatives take in place of a fit. `tidy()` gives its parametric terms.
#' @examples
#' fill <- function(values) replace(values, is.na(values), sample(na.omit(values), sum(is.na(values))))
#' fits <- lapply(1:3, function(i) addcomp(Temp ~ s(Wind) + Solar.R, data.frame(lapply(airquality, fill))))
#' component(addcomp_pool(fits), at = c(5, 10))
#' @export
addcomp_pool <- function(fits) {
  fits <- if (inherits(fits, "mira")) fits$analyses else fits
  if (!is.list(fits) || inherits(fits, curve_classes) || length(fits) < 2) {
    refuse("Give a list of two or more fits, one for each imputed data set.")
  }
  lapply(fits, check_fit)
  pooled <- as_curve(fits[[1]], list(pool = unname(lapply(fits, `[[`, "state"))))
  pooled$imputations <- fits
  pooled
}

#' @export
tidy.addcomp_curve <- function(x, ...) {
  accept_no_more("tidy", ...)
  if (is.null(x[["imputations"]])) {
    return(do.call(rbind, lapply(curve_groups(x), tidy_curve, x)))
  }
  stats::setNames(member(x, "coefficients"), c("term", "estimate", "std.error", "statistic", "df", "p.value"))
}
