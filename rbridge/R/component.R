#' The curve and its band
#'
#' `component()` gives the curve, centred so that its weighted mean over the fitted rows is zero. Its
#' band allows for the choice of model. `component_difference()` gives the gap between two levels of
#' a `by` factor, main effects included.
#'
#' @param fit A fit from [addcomp()], or a result of [component_term()] or [addcomp_pool()].
#' @param at Values of the target, on the scale inside `s()`; by default 200 over its range. For
#'   `s(log(income))`, `list(income = c(2e4, 5e4))` gives raw values, as it can for `reference`.
#' @param first,second Levels of the `by` factor. The gap is `first` less `second`.
#' @param level The band's coverage.
#' @param group One level of the `by` factor.
#' @param ... `simultaneous`, whether the band holds at all of `at` at once; `reference`, a value of
#'   the target at which the curve is set to zero; and `scale`: `"link"`, `"ratio"` under a family, or
#'   `"response"` for the adjusted mean. For `component()` also `derivative` (0, 1 or 2), and `main_effect`,
#'   whether each level's curve includes that level's height.
#' @return A data frame with the columns `x`, `estimate`, `se`, `lower` and `upper`, and `group` if it
#'   holds several curves; then the raw column of a transformed target. A derivative in time states its
#'   unit in the attribute `unit`.
#' @examples
#' fit <- addcomp(weight ~ s(Time, by = Diet), ChickWeight)
#' component(fit, at = c(10, 20), reference = 0)
#' component(fit, at = c(10, 20), derivative = 1, group = 3)
#' component_difference(fit, 3, 1, at = c(10, 20), simultaneous = TRUE)
#' @export
component <- function(fit, at = NULL, level = 0.95, ..., group = NULL) {
  band(fit, "curve", at = at, level = level, group = level_name(group), ...)
}

#' @rdname component
#' @export
component_difference <- function(fit, first, second, at = NULL, level = 0.95, ...) {
  band(fit, "difference", first = level_name(first), second = level_name(second), at = at, level = level, ...)
}

band <- function(fit, name, at, ...) {
  check_fit(fit)
  in_user_types(with_raw_columns(at_places(fit, name, at = at, ...), fit, at), fit)
}

# Calls a member that takes values of the target.
at_places <- function(fit, name, ...) {
  check_fit(fit)
  arguments <- list(...)
  places <- keys_of(arguments) %in% c("at", "reference")
  arguments[places] <- lapply(arguments[places], function(values) {
    as_fitted(if (is_keyed(values) && !is.null(fit$model)) from_columns(fit, fit$target, values) else values, fit)
  })
  do.call(member, c(list(fit, name), arguments))
}

level_name <- function(group) {
  if (!is.null(group)) as.character(group)
}

with_groups <- function(table, fit) {
  if (!is.null(table[["group"]])) {
    table$group <- factor(table$group, fit$groups)
  }
  table
}

in_user_types <- function(table, fit, places = "x") {
  if (inherits(fit$model[[fit$target]], c("POSIXt", "difftime"))) {
    table[places] <- lapply(table[places], function(x) in_target_type(in_days(x), fit))
  }
  with_groups(table, fit)
}

in_target_type <- function(days, fit) {
  from_days(if (counts_seconds_as_days(fit, fit$target)) days / 86400 else days, fit$model[[fit$target]])
}

# Returns new values of a variable in the unit in which it was fitted.
as_fitted <- function(values, fit, label = fit$target) {
  if (is.null(fit$model)) {
    return(values)
  }
  values <- as_target(values, fit$model[[label]], label)
  if (inherits(values, "hms") && counts_seconds_as_days(fit, label)) .difftime(as.double(values), "days") else values
}

# True of an hms column in a fit saved by version 0.1.0.
counts_seconds_as_days <- function(fit, label) {
  is.null(fit[["recipe"]]) && inherits(fit$model[[label]], "hms")
}

#' Test that the curve is zero or a line, or that several have one shape
#'
#' The test adapts to smooth and rough alternatives. Its statistic is that of the alternative which
#' speaks most against the hypothesis, and its p-value allows for that search.
#'
#' @inheritParams component
#' @param hypothesis `"zero"`, `"linear"`, or `"equal"` for the curves of `s(x, by = g)`, whose heights may differ.
#' @return An object of class `htest`.
#' @examples
#' component_test(addcomp(mpg ~ s(wt) + s(hp), mtcars), "linear")
#' @export
component_test <- function(fit, hypothesis = "zero", group = NULL) {
  result <- member(fit, "test", hypothesis = hypothesis, group = level_name(group))
  test <- list(
    statistic = c("F" = result$statistic), parameter = c(df = result$df), p.value = result$pvalue,
    method = paste("Adaptive test that the", if (hypothesis == "equal") "shapes are" else "component is", hypothesis),
    data.name = paste(fit$response, "against", fit$target)
  )
  structure(test, class = "htest")
}

#' Diagnostics of the curve
#'
#' @inheritParams component_test
#' @return `component_finding()`: a list with a `description` of the curve, its `edf`, the `weights`
#'   of flat, linear, smooth and broken curves, and the `breaks`.
#'
#'   `component_inflation()`: a data frame of how many times each other term, and all together,
#'   multiply the curve's variance.
#'
#'   `component_path()`: a data frame of the models that `method = "select"` compared.
#' @examples
#' fit <- addcomp(mpg ~ s(wt) + s(hp), mtcars)
#' component_finding(fit)
#' component_inflation(fit)
#' head(component_path(update(fit, method = "select")))
#' @export
component_finding <- function(fit, group = NULL) {
  finding <- member(fit, "finding", group = level_name(group))
  finding$weights <- stats::setNames(vapply(finding$weights, `[[`, 0, 2), vapply(finding$weights, `[[`, "", 1))
  finding$cuts <- NULL
  finding$breaks <- in_target_type(as.double(unlist(finding$breaks)), fit)
  finding
}

#' @rdname component_finding
#' @export
component_inflation <- function(fit) {
  member(fit, "inflation")
}

#' @rdname component_finding
#' @export
component_path <- function(fit) {
  member(fit, "path")
}
