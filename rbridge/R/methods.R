#' Methods for a fit
#'
#' `coef()`, `vcov()` and `confint()` cover the parametric terms. `knots()` gives the cell edges of each
#' smooth variable; passed as `knots =`, they give another fit the same bases.
#'
#' @param x,object,Fn A fit from [addcomp()].
#' @param parm The coefficients, by name or position; by default all.
#' @param level The coverage.
#' @param ... Not used.
#' @return What these generics return for [lm()].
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
  rows <- formatC(x$nobs, format = "d", big.mark = ",")
  cat(sprintf("%s rows, method \"%s\", %.1f effective degrees of freedom\n", rows, x$method, x$edf))
  invisible(x)
}

formula_text <- function(fit) {
  if (is.null(fit$formula)) member(fit, "formula") else deparse1(fit$formula)
}

#' @rdname addcomp-methods
#' @export
summary.addcomp <- function(object, ...) {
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
#' @importFrom stats coef confint fitted knots nobs predict residuals sigma vcov
#' @export
coef.addcomp <- function(object, ...) {
  table <- member(object, "coefficients")
  stats::setNames(table$estimate, table$term)
}

#' @rdname addcomp-methods
#' @export
vcov.addcomp <- function(object, ...) {
  table <- member(object, "covariance")
  structure(as.matrix(table[-1]), dimnames = list(table[[1]], table[[1]]))
}

#' @rdname addcomp-methods
#' @export
confint.addcomp <- function(object, parm = TRUE, level = 0.95, ...) {
  if (!isTRUE(level > 0 & level < 1)) {
    refuse("level must lie strictly between 0 and 1, such as 0.95.")
  }
  table <- member(object, "coefficients")
  tails <- (1 + c(-level, level)) / 2
  limits <- table$estimate + table$se %o% stats::qt(tails, object$df.residual)
  dimnames(limits) <- list(table$term, paste(signif(100 * tails, 4), "%"))
  limits[parm, , drop = FALSE]
}

#' @rdname addcomp-methods
#' @export
fitted.addcomp <- function(object, ...) {
  by_row(object, object$fitted.values)
}

#' @rdname addcomp-methods
#' @export
residuals.addcomp <- function(object, ...) {
  by_row(object, object$residuals)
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
  sqrt(object$sigma2)
}

#' @rdname addcomp-methods
#' @export
knots.addcomp <- function(Fn, ...) { # nolint: object_name_linter.
  member(Fn, "knots")
}

#' Predict the response
#'
#' @param object A fit from [addcomp()].
#' @param newdata A data frame; by default the fitted rows.
#' @param type Only `"response"`. For the curve and its standard errors use [component()].
#' @param ... Not accepted.
#' @return The expected response of each row, with `NA` where a value is missing.
#' @examples
#' predict(addcomp(mpg ~ s(log(wt)) + factor(cyl), mtcars), data.frame(wt = 2:3, cyl = 6))
#' @export
predict.addcomp <- function(object, newdata = NULL, type = "response", ...) {
  if (...length() || !identical(type, "response")) {
    refuse("predict() gives the response alone. For the curve and its standard errors use component().")
  }
  if (is.null(newdata)) {
    return(fitted(object))
  }
  if (is.null(object$variables)) {
    return(named_rows(member(object, "predict", new_data = newdata), newdata))
  }
  frame <- model_frame(stats::delete.response(object$variables), newdata)
  named_rows(member(object, "predict", new_data = as_table(split_columns(frame, object$labels[-1]))), frame)
}
