#' The curve and its band
#'
#' `component()` gives the curve, centred so that its weighted mean over the fitted rows is zero. Its
#' band allows for the choice of model. `component_difference()` gives the gap between two levels of
#' a `by` factor, main effects included.
#'
#' @param fit A fit from [addcomp()].
#' @param at Values of the target, on the scale inside `s()`; by default 200 over its range.
#' @param first,second Levels of the `by` factor. The gap is `first` less `second`.
#' @param level The band's coverage.
#' @param group One level of the `by` factor.
#' @param ... `simultaneous`, whether the band holds at all of `at` at once; `reference`, a value of
#'   the target at which the curve is set to zero; and for `component()`, `derivative` (0, 1 or 2).
#' @return A data frame with the columns `x`, `estimate`, `se`, `lower` and `upper`, and `group` if it
#'   holds several curves. A derivative in time states its unit in the attribute `unit`.
#' @examples
#' fit <- addcomp(weight ~ s(Time, by = Diet), ChickWeight)
#' component(fit, at = c(10, 20), reference = 0)
#' component(fit, at = c(10, 20), derivative = 1, group = 3)
#' component_difference(fit, 3, 1, at = c(10, 20), simultaneous = TRUE)
#' @export
component <- function(fit, at = NULL, level = 0.95, ..., group = NULL) {
  in_user_types(member(fit, "curve", at = at, level = level, group = level_name(group), ...), fit)
}

#' @rdname component
#' @export
component_difference <- function(fit, first, second, at = NULL, level = 0.95, ...) {
  gap <- member(fit, "difference", first = level_name(first), second = level_name(second), at = at, level = level, ...)
  in_user_types(gap, fit)
}

level_name <- function(group) {
  if (!is.null(group)) as.character(group)
}

in_user_types <- function(table, fit) {
  if (!is.null(table$group)) {
    table$group <- factor(table$group, fit$groups)
  }
  original <- fit$model[[fit$target]]
  if (inherits(original, "difftime")) {
    units(table$x) <- units(original)
  } else if (inherits(original, "POSIXct")) {
    attr(table$x, "tzone") <- attr(original, "tzone")
  }
  table
}

from_days <- function(days, original) {
  if (inherits(original, "Date")) {
    .Date(days)
  } else if (inherits(original, "POSIXct")) {
    .POSIXct(86400 * days, attr(original, "tzone"))
  } else if (inherits(original, "difftime")) {
    `units<-`(.difftime(days, "days"), units(original))
  } else {
    days
  }
}

#' Test that the curve is zero or a line
#'
#' The test adapts to smooth and rough alternatives. Its statistic is that of the alternative which
#' speaks most against the hypothesis, and its p-value allows for that search.
#'
#' @inheritParams component
#' @param hypothesis `"zero"` or `"linear"`.
#' @return An object of class `htest`.
#' @examples
#' component_test(addcomp(mpg ~ s(wt) + s(hp), mtcars), "linear")
#' @export
component_test <- function(fit, hypothesis = "zero", group = NULL) {
  result <- member(fit, "test", hypothesis = hypothesis, group = level_name(group))
  test <- list(
    statistic = c("F" = result$statistic), parameter = c(df = result$df), p.value = result$pvalue,
    method = paste("Adaptive test that the component is", hypothesis),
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
  finding$breaks <- from_days(as.double(unlist(finding$breaks)), fit$model[[fit$target]])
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
