#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' @importFrom generics augment
#' @export
generics::augment

#' Tidy tables of a fit
#'
#' @param x A fit from [addcomp()].
#' @param parametric Whether to list the parametric terms, in place of the curves.
#' @param conf.int,conf.level Whether the parametric terms get intervals, and their coverage.
#' @param data The data that was fitted, if more than the model's variables is wanted.
#' @param newdata Rows to predict.
#' @param ... Not accepted.
#' @return Data frames. `tidy()` has a row for each curve, with its test against zero, or for each
#'   coefficient. `glance()` has one row. `augment()` adds `.fitted` to the data, and for the
#'   fitted rows `.resid` and `.component`.
#' @examples
#' fit <- addcomp(mpg ~ s(wt) + factor(cyl), mtcars)
#' tidy(fit)
#' tidy(fit, parametric = TRUE, conf.int = TRUE)
#' glance(fit)
#' head(augment(fit))
#' @export
tidy.addcomp <- function(x, parametric = FALSE,
                         conf.int = FALSE, conf.level = 0.95, ...) { # nolint: object_name_linter.
  accept_no_more("tidy", ...)
  if (!parametric) {
    if (conf.int) {
      refuse("A curve has a band, not an interval: use component(). For coefficients add parametric = TRUE.")
    }
    return(do.call(rbind, lapply(curve_groups(x), tidy_curve, x)))
  }
  table <- stats::setNames(member(x, "coefficients"), c("term", "estimate", "std.error", "statistic", "p.value"))
  if (conf.int) {
    table[c("conf.low", "conf.high")] <- unname(confint(x, level = conf.level))
  }
  table
}

curve_groups <- function(fit) {
  if (length(fit$groups)) as.list(fit$groups) else list(NULL)
}

tidy_curve <- function(group, fit) {
  finding <- component_finding(fit, group = group)
  test <- member(fit, "test", group = group)
  list2DF(c(
    list(term = sprintf("s(%s)", fit$target)), group = group,
    list(finding = finding$description, edf = finding$edf, statistic = test$statistic, p.value = test$pvalue)
  ))
}

#' @rdname tidy.addcomp
#' @export
glance.addcomp <- function(x, ...) {
  accept_no_more("glance", ...)
  data.frame(
    method = x$method, edf = x$edf, sigma = sigma(x), rho = c(x$rho, NA_real_)[1],
    df.residual = x$df.residual, nobs = x$nobs
  )
}

#' @rdname tidy.addcomp
#' @export
augment.addcomp <- function(x, data = NULL, newdata = NULL, ...) {
  accept_no_more("augment", ...)
  if (!is.null(newdata)) {
    newdata$.fitted <- unname(predict(x, newdata, type = "response"))
    return(newdata)
  }
  frame <- fitted_rows(x)
  added <- list(.fitted = x$fitted.values, .resid = x$residuals, .component = component_by_row(x))
  data <- if (is.null(data)) structure(frame, terms = NULL) else data
  if (nrow(data) != nrow(frame)) {
    refuse("data has ", nrow(data), " rows and the fit was given ", nrow(frame), ". Use newdata for other rows.")
  }
  data[names(added)] <- lapply(added, function(values) in_response_type(replace(values, is.na(values), NA), x))
  if (x$omits) data[stats::complete.cases(frame), , drop = FALSE] else data
}

component_by_row <- function(fit) {
  values <- rep(NA_real_, nrow(fit$model))
  for (group in curve_groups(fit)) {
    rows <- rows_of(fit, group)
    x <- as_fitted(readable(fit$model[[fit$target]])[rows], fit)
    values[rows] <- member(fit, "component", x = x, group = group)
  }
  values
}

rows_of <- function(fit, group) {
  used <- !is.na(fit$fitted.values)
  which(if (is.null(group)) used else used & as.character(readable(fit$model[[fit$by]])) == group)
}
