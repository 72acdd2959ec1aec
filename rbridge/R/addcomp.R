#' Estimate one component of an additive regression
#'
#' Estimates the curve of one exposure, adjusted for the other terms of an additive model,
#' without backfitting and without a smoothness setting.
#'
#' @section Terms:
#' * `s(x)`: a curve whose size is chosen from the data. `k = 20` is an upper limit, and `df = 8`
#'   fixes an unpenalised cubic spline.
#' * `s(hour, bs = "cc", period = 24)`: a cycle. As in mgcv, `knots = list(hour = c(0, 24))` can
#'   give its period.
#' * `s(x, jump = 0)`, `s(x, kink = c(1, 2))`: places at which the curve may jump, or its slope may. See
#'   [component_jumps()].
#' * `s(x, by = g)`: one curve for each level of a factor.
#' * `te(a, b)`: a surface, which cannot be the target.
#' * Linear terms, factors, interactions, [poly()] and [offset()], as in [lm()]. All factors,
#'   ordered ones too, get treatment contrasts. Those with 200 levels or more are absorbed.
#' * `| worker + firm`, at the end: absorbed factors, as in fixest. See [group_effects()].
#' * `(1 | id)`, `(1 + t | id)` and `s(id, bs = "re")`: random effects, as in lme4 and mgcv.
#'
#' Variables are evaluated by R. `s()` and `te()` are only read, so it does not matter whether
#' mgcv or gam is attached.
#'
#' @section Conditions:
#' Errors about the data or the model have the class `addcomp_error`, and also
#' `addcomp_not_identifiable` when the other terms determine the target. Warnings have the class
#' `addcomp_warning`.
#'
#' @param formula A formula with at least one term `s(x)`.
#' @param data A data frame, tibble or list. Other variables come from the formula's environment.
#' @param target The name of the variable whose curve is wanted; by default that of the first `s()`.
#'   A family in this place is taken as `family`.
#' @param weights Precision weights, looked up in `data`. Rows of weight zero are left out.
#' @param subset The rows to use, looked up in `data`.
#' @param na.action What to do with incomplete rows. By default they are dropped with a warning, and
#'   fitted values and residuals hold `NA` in their places.
#' @param ... Options of the estimator: `method`, `"average"` or `"select"`; `sigma2`, a known noise
#'   variance; `workers`, the most threads to use; and for
#'   `method = "select"`, `collection` (see [model_collection()]), `theta`, `penalty` and `assume`.
#' @param family An object, its function or its name: `gaussian`, `binomial`, `poisson`, `quasibinomial`,
#'   `quasipoisson`, `Gamma("log")`, `mgcv::nb()` or `"negbin"`, and `mgcv::cox.ph()` or `"cox"`. Links are
#'   logit and log. The response may be `cbind(yes, no)`, or `Surv()` with `strata()` among the terms.
#' @param noise `"auto"`, `"equal"`, `"heteroscedastic"`, [noise_clustered()], [noise_serial()],
#'   [noise_survey()] or [noise_ar1()].
#' @param knots A list, named by variables, of cell edges as [knots()] returns them. For a cyclic
#'   term the first and last are its period, and two alone leave the cells to be chosen.
#' @return An object of class `addcomp`, which [saveRDS()] can store.
#' @seealso [component()], [component_test()], [plot.addcomp()], [predict.addcomp()], [addcomp-methods].
#' @examples
#' fit <- addcomp(log(Ozone) ~ s(Temp) + s(Wind) + factor(Month), airquality, subset = !is.na(Ozone))
#' summary(fit)
#' component(fit, at = c(60, 75, 90))
#' @export
addcomp <- function(formula, data = NULL, target = NULL, weights = NULL, subset = NULL,
                    na.action = stats::na.exclude, # nolint: object_name_linter.
                    ..., family = "gaussian", noise = "auto", knots = NULL) {
  formula <- stats::as.formula(formula, parent.frame())
  env <- environment(formula)
  if (missing(family) && is_family(target, formula)) {
    family <- target
    target <- NULL
  }
  family <- family_name(family)
  if (!is.null(data) && !is.list(data) && !is.environment(data)) {
    refuse("data must be a data frame or a list, not a ", class(data)[1], ". Try as.data.frame().")
  }
  data <- readable(data)
  roles <- c(list(weights = row_variable(substitute(weights), env)), noise_variables(noise))
  roles <- Filter(Negate(is.null), lapply(roles, look_up, data))
  scope <- with_readable(c(all.vars(formula), all.vars(substitute(subset))), data, env)
  scope <- with_survival_times(formula, scope)
  data <- if (!is.environment(data)) data
  smooths <- read_knots(`environment<-`(formula, scope), knots, data, scope)
  model <- read_formula(smooths$formula, data, unlist(lapply(roles, `[[`, "columns")))
  rows <- eval(substitute(subset), data, scope)
  frame <- model_frame(model$flat, data, c(list(subset = rows), lapply(roles, `[[`, "values")))
  terms <- attr(frame, "terms")
  response <- read_response(with_offsets_converted(frame, model), family)
  frame <- response$frame
  roles <- roles[sprintf("(%s)", names(roles)) %in% names(frame)]
  action <- match.fun(if (is.null(na.action)) stats::na.pass else na.action)
  omits <- identical(action, stats::na.omit)
  # Python drops incomplete rows itself and counts them by column, which also spares a copy.
  if (!omits && !identical(action, stats::na.exclude)) {
    frame <- action(frame)
  }
  columns <- Map(mark_deliberate, split_columns(frame, model$labels), model$inputs)
  role_names <- stats::setNames(sprintf("(%s)", names(roles)), names(roles))
  measured <- role_names[names(roles) %in% c("weights", "noise order")]
  frame[measured] <- lapply(frame[measured], rounded)
  request <- list(
    formula = python_formula(model, columns, response$form), family = family,
    data = as_table(c(columns, list(as.list(frame)[role_names]))),
    target = target_label(target, model), weights = as.list(role_names)$weights,
    noise = noise_option(noise, role_names), knots = smooths$knots, ...
  )
  fit <- do.call(ask, c("fit", request), quote = TRUE)
  names(frame)[seq_along(model$labels)] <- model$labels
  fit$response <- if (is.null(response$form)) fit$response else model$labels[1]
  r_side <- list(
    call = match.call(), formula = formula, variables = terms, labels = model$labels, model = frame, omits = omits,
    columns = lapply(columns, names), recipe = prediction_recipe(terms, data), request = repeatable(request, frame)
  )
  structure(c(fit, r_side), class = "addcomp")
}

as_table <- function(columns) {
  structure(do.call(c, columns), class = "data.frame")
}

# Returns an environment that shows the variables outside `data` as readable() does.
with_readable <- function(names, data, env) {
  env <- if (is.environment(data)) data else env
  outside <- sapply(setdiff(names, if (is.list(data)) names(data)), function(name) {
    tryCatch(get0(name, env), error = function(error) NULL)
  }, simplify = FALSE)
  changed <- Filter(function(values) !identical(readable(values), values), outside)
  if (length(changed)) list2env(readable(changed), parent = env) else env
}

model_frame <- function(formula, data, extras = list()) {
  force(data)
  tryCatch(
    do.call(stats::model.frame, c(list(formula, quote(data), na.action = stats::na.pass), extras)),
    error = function(error) refuse(conditionMessage(error), nearest_column(formula, data))
  )
}

nearest_column <- function(formula, data) {
  is_variable <- function(name) {
    value <- get0(name, environment(formula))
    !is.null(value) && !is.function(value)
  }
  unknown <- Filter(Negate(is_variable), setdiff(all.vars(formula), names(data)))
  if (length(unknown) && length(names(data))) {
    paste0(". ", no_column(unknown[1], data))
  }
}

no_column <- function(name, data) {
  nearest <- names(data)[which.min(utils::adist(name, names(data), ignore.case = TRUE))]
  paste0("The data has no column '", name, "'", sprintf("; the nearest is '%s'", nearest), ".")
}

row_variable <- function(expression, env) {
  list(expression = expression, env = env)
}

# Evaluates a bare name, a column's name as a string, a one-sided formula or a vector.
look_up <- function(variable, data) {
  expression <- variable$expression
  values <- eval(expression, data, variable$env)
  if (inherits(values, "formula")) {
    return(look_up(row_variable(values[[length(values)]], environment(values)), data))
  }
  if (is.character(values) && length(values) == 1) {
    if (!values %in% names(data)) {
      refuse(no_column(values, data))
    }
    return(list(values = data[[values]], columns = values))
  }
  if (!is.null(values)) list(values = readable(values), columns = all.vars(expression))
}

#' Share a fit with Python
#'
#' The file is that of Python's `Fit.save()` and `addcomp.load()`: small, versioned, and without rows
#' or code. To keep a fit for R, with its residuals, use [saveRDS()].
#'
#' A loaded fit evaluates no R code. If it was fitted in R with a term such as `log(x)`, then
#' [predict()] needs a column named `log(x)`.
#'
#' @param fit A fit from [addcomp()].
#' @param path The file.
#' @param terms Whether to estimate the other smooth terms first, up to 20 of them, so that the loaded fit has
#'   [component_term()].
#' @return `addcomp_save()` returns `path`, invisibly, and `addcomp_load()` the fit.
#' @examples
#' path <- addcomp_save(addcomp(dist ~ s(speed), cars), tempfile())
#' component(addcomp_load(path), at = 15)
#' @export
addcomp_save <- function(fit, path, terms = TRUE) {
  check_whole(fit, "can be saved for Python")
  ask("member", state = if (terms) with_terms(fit) else fit$state, member = "save", path = path.expand(path))
  invisible(path)
}

#' @rdname addcomp_save
#' @export
addcomp_load <- function(path) {
  structure(ask("load", path = path.expand(path)), class = "addcomp")
}
