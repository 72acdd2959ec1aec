# Responses of several columns, and the results that only a family has.

# Whether the third argument of addcomp() is a family rather than a target.
is_family <- function(value, formula) {
  is_name <- is.character(value) && length(value) == 1 && !value %in% all.vars(formula)
  inherits(value, "family") || is.function(value) || (is_name && tolower(value) %in% names(family_spellings))
}

has_family <- function(fit) {
  !is.null(fit[["family"]]) && fit[["family"]] != "gaussian"
}

# Stands in for survival::Surv(), which need not be attached. That would turn a stop before its start into NA.
survival_times <- function(time, time2, event, ...) {
  if (...length()) {
    refuse("Write Surv(time, event) or Surv(start, stop, event), without other arguments.")
  }
  columns <- c(list(time), if (!missing(time2)) list(time2), if (!missing(event)) list(event))
  last <- length(columns)
  if (last == 1) {
    refuse("Surv() needs the events too, as in Surv(time, event).")
  }
  if (is.character(columns[[last]])) {
    columns[[last]] <- factor(columns[[last]])
  }
  names(columns) <- if (last == 2) c("time", "event") else c("start", "stop", "event")
  structure(do.call(cbind, lapply(columns, in_days)), type = if (last == 2) "right" else "counting")
}

with_survival_times <- function(formula, env) {
  is_survival <- length(formula) == 3 && identical(deparse1(as.list(formula[[2]])[[1]]), "Surv")
  if (is_survival) list2env(list(Surv = survival_times), parent = env) else env
}

# Returns the frame with a plain matrix for a response of several columns, and the function that wraps it in Python.
read_response <- function(frame, family) {
  response <- frame[[1]]
  type <- attr(response, "type")
  if (identical(family, "cox") && NCOL(response) == 1 && !is.null(frame[["(weights)"]])) {
    # mgcv's cox.ph() takes the events as weights.
    response <- survival_times(response, frame[["(weights)"]])
    type <- "right"
    frame[["(weights)"]] <- NULL
  }
  if (!is.null(type) && is.matrix(response) && !type %in% c("right", "counting")) {
    refuse("Only right-censored and start-stop times can be fitted, not those of type ", type, ".")
  }
  form <- if (NCOL(response) == 1) NULL else if (!is.null(type)) "Surv" else if (ncol(response) == 2) "cbind"
  if (!is.null(form)) {
    frame[[1]] <- matrix(unclass(response), nrow(frame), dimnames = list(NULL, paste0(" ", seq_len(ncol(response)))))
  }
  list(frame = frame, form = form)
}

family_residuals <- function(fit, type) {
  pearson <- sqrt(fit$working.weights) * fit$working.residuals
  by_row(fit, switch(type,
    response = fit$residuals,
    working = fit$working.residuals,
    deviance = fit$deviance.residuals,
    pearson = pearson,
    scaled.pearson = pearson / sigma(fit),
    partial = fit$working.residuals + component_by_row(fit)
  ))
}

#' Survival curves
#'
#' The probability of surviving past each time, from a Cox fit. It uses Efron's estimate of the baseline
#' hazard in each row's stratum, as `survival::survfit()` does.
#'
#' @param fit A fit from [addcomp()] with `family = "cox"`.
#' @param newdata A data frame, as in [predict.addcomp()].
#' @param times The times; by default each event time.
#' @return A data frame with the column `time`, then one for each row of `newdata`.
#' @examples
#' fit <- addcomp(Surv(time, status) ~ s(age) + sex, survival::lung, family = "cox")
#' survival_curves(fit, data.frame(age = 60, sex = 1:2), times = c(180, 365))
#' @export
survival_curves <- function(fit, newdata, times = NULL) {
  check_fit(fit)
  rows <- python_rows(fit, newdata)
  curves <- member(fit, "survival", new_data = rows, times = if (!is.null(times)) in_days(times))
  stats::setNames(curves, c("time", rownames(as.data.frame(attr(rows, "frame")))))
}
