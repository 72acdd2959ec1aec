#' Use a fit with marginaleffects
#'
#' `avg_predictions()`, `avg_slopes()`, `avg_comparisons()` and the package's other functions work on a
#' fit, with standard errors that allow for the choice of curve. They need the errors of predictions, so
#' with absorbed factors or random effects they need `vcov = FALSE`.
#'
#' An averaged curve has no fixed set of coefficients. These methods give the package one for each
#' independent source of error, so `hypotheses()` on the coefficients is of no use. `avg_slopes()` ignores
#' jumps, unlike [component_slope()].
#'
#' @examplesIf requireNamespace("marginaleffects", quietly = TRUE)
#' fit <- addcomp(mpg ~ s(wt) + hp, mtcars)
#' marginaleffects::avg_predictions(fit, variables = list(wt = 2:4))
#' marginaleffects::avg_slopes(fit)
#' @name addcomp-marginaleffects
NULL

.onLoad <- function(libname, pkgname) {
  options(marginaleffects_model_classes = union(getOption("marginaleffects_model_classes"), "addcomp"))
}

# The value of each source of error at the estimate. The package's numerical step is a share of a coefficient,
# and a step from zero would be lost in rounding.
error_origin <- 1e4

# nolint start: object_name_linter.

#' @exportS3Method marginaleffects::get_coef
get_coef.addcomp <- function(model, ...) {
  errors <- if (is.null(model[["errors"]])) numeric(ask("error_count", state = model$state)) else model$errors
  stats::setNames(error_origin + errors, paste0("error", seq_along(errors)))
}

#' @exportS3Method marginaleffects::set_coef
set_coef.addcomp <- function(model, coefs, ...) {
  replace(model, "errors", list(unname(coefs) - error_origin))
}

#' @exportS3Method marginaleffects::get_vcov
get_vcov.addcomp <- function(model, vcov = NULL, ...) {
  if (isFALSE(vcov)) {
    return(NULL)
  }
  names <- names(get_coef.addcomp(model))
  own <- structure(diag(length(names)), dimnames = list(names, names))
  if (!is.null(vcov) && !isTRUE(vcov) && !identical(vcov, own)) {
    refuse("The errors are those of the fit's noise model. Choose it with noise = in addcomp(), not with vcov.")
  }
  own
}

#' @exportS3Method marginaleffects::get_predict
get_predict.addcomp <- function(model, newdata = NULL, type = "response", ...) {
  type <- choice(if (is.null(type)) "response" else type, c("response", "link"))
  if (is.null(model[["errors"]])) {
    estimate <- as.double(predict(model, newdata, type = type))
  } else {
    linear <- linearised(model, newdata, type)
    moved <- which(model$errors != 0)
    estimate <- linear$estimate + linear$slope * drop(linear$factor[, moved, drop = FALSE] %*% model$errors[moved])
  }
  data.frame(rowid = if (is.null(newdata[["rowid"]])) seq_along(estimate) else newdata[["rowid"]], estimate = estimate)
}

# nolint end

# The package predicts the same few tables once for each coefficient.
remembered <- new.env()
most_remembered <- 4

linearised <- function(fit, newdata, type) {
  key <- list(fit$state, newdata, type)
  for (entry in remembered$entries) {
    if (identical(entry$key, key)) {
      return(entry)
    }
  }
  table <- python_rows(fit, newdata)
  errors <- lapply(c(type, "link"), function(scale) member(fit, "predict", new_data = table, se = TRUE, scale = scale))
  entry <- list(
    key = key, estimate = errors[[1]]$estimate, slope = errors[[1]]$se / pmax(errors[[2]]$se, .Machine$double.xmin),
    factor = ask("linearised", state = fit$state, new_data = table)
  )
  remembered$entries <- utils::head(c(list(entry), remembered$entries), most_remembered)
  entry
}
