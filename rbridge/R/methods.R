#' Methods for a fit
#'
#' `coef()`, `vcov()` and `confint()` cover the parametric terms. `knots()` gives the cell edges of each
#' smooth variable; passed as `knots =`, they give another fit the same bases.
#'
#' @param x,object,Fn A fit from [addcomp()].
#' @param parm The coefficients, by name or position; by default all.
#' @param level The coverage.
#' @param type For `residuals()`: `"response"` or `"working"`, the response less the fitted value;
#'   `"pearson"` or `"deviance"`, that times the root of the weight; `"scaled.pearson"`, that over
#'   [sigma()]; or `"partial"`, the response residual plus the curve. For `weights()`: `"prior"` or
#'   `"working"`, which are the same. Under a family they are all as for [glm()], and `"deviance"` is the default.
#' @param complete Whether to keep coefficients that are `NA`.
#' @param ... Not accepted, except by `print()` and `nobs()`, which ignore it.
#' @return What these generics return for [lm()], but an unweighted fit has weights of 1. If the
#'   response is a duration, so are the fitted values and residuals, and everything is in days.
#' @examples
#' fit <- addcomp(mpg ~ s(wt) + factor(cyl), mtcars)
#' summary(fit)
#' confint(fit)
#' head(residuals(fit))
#' @name addcomp-methods
NULL

#' @rdname addcomp-methods
#' @export
print.addcomp <- function(x, ...) {
  cat(sprintf("Component of %s in %s\n", x$target, formula_text(x)))
  if (inherits(x$model[[1]], c("difftime", "Date", "POSIXt"))) {
    cat("The response is in days\n")
  }
  rows <- formatC(x$nobs, format = "d", big.mark = ",")
  cat(sprintf("%s rows, method \"%s\", %.1f effective degrees of freedom\n", rows, x$method, x$edf))
  invisible(x)
}

# A duration keeps its unit, so that arithmetic with the response is right whatever unit that has.
in_response_type <- function(values, fit) {
  is_duration <- inherits(fit$model[[1]], "difftime") && !has_family(fit)
  if (is_duration && !counts_seconds_as_days(fit, 1)) .difftime(values, "days") else values
}

# An argument that another class's method obeys must not pass for obeyed.
accept_no_more <- function(method, ...) {
  if (...length()) {
    name <- c(...names(), "")[1]
    refuse(method, "() of an addcomp fit has no ", if (nzchar(name)) paste("argument", name) else "more arguments", ".")
  }
}

choice <- function(type, choices, name = "type") {
  found <- if (is.character(type) && length(type) == 1) choices[pmatch(type, choices)] else NA
  if (is.na(found)) refuse(name, " must be one of ", toString(dQuote(choices, FALSE)), ".") else found
}

formula_text <- function(fit) {
  if (is.null(fit$formula)) member(fit, "formula") else deparse1(fit$formula)
}

#' @rdname addcomp-methods
#' @export
summary.addcomp <- function(object, ...) {
  accept_no_more("summary", ...)
  text <- in_r_words(ask("summary", state = object$state))
  pieces <- regmatches(text, regexpr(member(object, "formula"), text, fixed = TRUE), invert = TRUE)[[1]]
  table <- member(object, "coefficients")
  coefficients <- as.matrix(table[-1])
  dimnames(coefficients) <- list(table$term, c("Estimate", "Std. Error", "t value", "Pr(>|t|)"))
  text <- paste(pieces, collapse = formula_text(object))
  structure(list(text = text, coefficients = coefficients), class = "summary.addcomp")
}

#' @export
print.summary.addcomp <- function(x, ...) {
  writeLines(x$text)
  invisible(x)
}

#' @rdname addcomp-methods
#' @importFrom stats coef confint deviance fitted knots nobs predict residuals sigma vcov weights
#' @export
coef.addcomp <- function(object, complete = TRUE, ...) {
  accept_no_more("coef", ...)
  table <- member(object, "coefficients")
  stats::setNames(table$estimate, table$term)[complete | !is.na(table$estimate)]
}

#' @rdname addcomp-methods
#' @export
vcov.addcomp <- function(object, complete = TRUE, ...) {
  accept_no_more("vcov", ...)
  table <- member(object, "covariance")
  kept <- complete | !is.na(coef(object))
  structure(as.matrix(table[-1]), dimnames = list(table[[1]], table[[1]]))[kept, kept, drop = FALSE]
}

#' @rdname addcomp-methods
#' @export
confint.addcomp <- function(object, parm = TRUE, level = 0.95, ...) {
  accept_no_more("confint", ...)
  if (!isTRUE(level > 0 & level < 1)) {
    refuse("level must lie strictly between 0 and 1, such as 0.95.")
  }
  table <- member(object, "coefficients")
  tails <- (1 + c(-level, level)) / 2
  degrees <- if (is.null(object$df.coefficients)) object$df.residual else object$df.coefficients
  limits <- table$estimate + table$se * t(outer(tails, rep_len(degrees, nrow(table)), stats::qt))
  dimnames(limits) <- list(table$term, paste(signif(100 * tails, 4), "%"))
  limits[parm, , drop = FALSE]
}

#' @rdname addcomp-methods
#' @export
fitted.addcomp <- function(object, ...) {
  accept_no_more("fitted", ...)
  in_response_type(by_row(object, object$fitted.values), object)
}

#' @rdname addcomp-methods
#' @export
residuals.addcomp <- function(object, type = "response", ...) {
  accept_no_more("residuals", ...)
  type <- if (missing(type) && has_family(object)) "deviance" else type
  type <- choice(type, c("response", "working", "pearson", "deviance", "scaled.pearson", "partial"))
  if (has_family(object)) {
    return(family_residuals(object, type))
  }
  raw <- by_row(object, object$residuals)
  switch(type,
    response = ,
    working = in_response_type(raw, object),
    pearson = ,
    deviance = raw * sqrt(weights(object)),
    scaled.pearson = raw * sqrt(weights(object)) / sigma(object),
    partial = in_response_type(raw + by_row(object, component_by_row(object)), object)
  )
}

#' @rdname addcomp-methods
#' @export
weights.addcomp <- function(object, type = "prior", ...) {
  accept_no_more("weights", ...)
  if (choice(type, c("prior", "working")) == "working" && has_family(object)) {
    return(by_row(object, object$working.weights))
  }
  frame <- fitted_rows(object)
  given <- if (is.null(frame[["(weights)"]])) rep(1, nrow(frame)) else in_days(frame[["(weights)"]])
  if (has_family(object) && object$family != "cox" && NCOL(frame[[1]]) == 2) {
    given <- given * rowSums(frame[[1]])
  }
  by_row(object, replace(given, !stats::complete.cases(frame), NA))
}

#' @rdname addcomp-methods
#' @export
deviance.addcomp <- function(object, ...) {
  accept_no_more("deviance", ...)
  if (has_family(object)) member(object, "deviance") else sum(residuals(object, "deviance")^2, na.rm = TRUE)
}

by_row <- function(fit, values) {
  values <- named_rows(values, fitted_rows(fit))
  if (fit$omits) values[stats::complete.cases(fit$model)] else values
}

fitted_rows <- function(fit) {
  if (is.null(fit$model)) {
    refuse("A loaded fit holds no rows. Use predict(fit, newdata).")
  }
  fit$model
}

named_rows <- function(values, frame) {
  force(frame)
  stats::setNames(replace(values, is.na(values), NA), rownames(frame))
}

#' @rdname addcomp-methods
#' @export
nobs.addcomp <- function(object, ...) {
  object$nobs
}

#' @rdname addcomp-methods
#' @export
sigma.addcomp <- function(object, ...) {
  accept_no_more("sigma", ...)
  sqrt(object$sigma2)
}

#' @rdname addcomp-methods
#' @export
knots.addcomp <- function(Fn, ...) { # nolint: object_name_linter.
  accept_no_more("knots", ...)
  member(Fn, "knots")
}
