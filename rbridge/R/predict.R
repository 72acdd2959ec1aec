#' Predict the response
#'
#' A row's prediction depends on that row alone. Summaries inside a term, such as the mean in
#' `I(x - mean(x))`, keep their fitted values, and columns are put in their fitted units. A term that
#' still depends on other rows, such as `rank(x)`, is an error: make it a column before fitting.
#'
#' @param object A fit from [addcomp()].
#' @param newdata A data frame with every variable that had a value for each row; by default the
#'   fitted rows. For a term `d$x` it needs the column `x`.
#' @param type `"response"`, or `"link"` for the sum of the terms. Under a family that is the default, as for
#'   [glm()]. For Cox, the response is the relative hazard.
#' @param se.fit Whether to add standard errors, which allow for the choice of curve.
#' @param interval,level `"confidence"` adds an interval for the expected response, with this coverage.
#' @param ... Not accepted.
#' @return The expected response of each row, with `NA` where a value is missing. With an `interval`, a
#'   matrix of `fit`, `lwr` and `upr`. With `se.fit`, a list of `fit`, `se.fit` and `df`.
#' @examples
#' fit <- addcomp(mpg ~ s(log(wt)) + factor(cyl), mtcars)
#' predict(fit, data.frame(wt = 2:3, cyl = 6), se.fit = TRUE, interval = "confidence")
#' @export
predict.addcomp <- function(object, newdata = NULL, type = "response", ...,
                            se.fit = FALSE, interval = "none", level = 0.95) { # nolint: object_name_linter.
  accept_no_more("predict", ...)
  if (identical(type, "terms")) {
    refuse("predict() gives the sum of the terms. For each curve use component() and component_term().")
  }
  type <- if (missing(type) && has_family(object)) "link" else choice(type, c("response", "link"))
  limits <- choice(interval, c("none", "confidence"), "interval") == "confidence"
  if (is.null(newdata) && type == "response" && !identical(object[["family"]], "cox") && !se.fit && !limits) {
    return(fitted(object))
  }
  rows <- python_rows(object, newdata)
  found <- member(object, "predict", new_data = rows, scale = type, se = se.fit || limits, level = level)
  shown <- function(values) {
    values <- if (is.null(newdata)) replace(rep(NA, nrow(object$model)), attr(rows, "used"), values) else values
    in_response_type(if (is.null(newdata)) by_row(object, values) else named_rows(values, attr(rows, "frame")), object)
  }
  if (!is.data.frame(found)) {
    return(shown(found))
  }
  fit <- shown(found$estimate)
  fit <- if (limits) cbind(fit = fit, lwr = shown(found$lower), upr = shown(found$upper)) else fit
  if (se.fit) list(fit = fit, se.fit = shown(found$se), df = object$df.residual) else fit
}

# Returns the table from which Python predicts `newdata`, with its `frame`; or the fitted rows that were `used`.
python_rows <- function(object, newdata) {
  if (is.null(newdata)) {
    used <- which(!is.na(object$fitted.values))
    frame <- fitted_rows(object)[used, seq_along(object$labels)[-1], drop = FALSE]
    return(structure(python_columns(object, readable(frame)), used = used))
  }
  if (is.null(object$variables)) {
    return(`attr<-`(newdata, "frame", newdata))
  }
  frame <- new_frame(object, readable(newdata))
  structure(python_columns(object, frame), frame = frame)
}

python_columns <- function(object, frame) {
  labels <- object$labels[-1]
  # Fits saved by version 0.1.0 lack the names, and named a matrix's columns without regard to repeats.
  names <- object[["columns"]][-1]
  if (is.null(names)) {
    names <- Map(paste0, labels, lapply(frame, suffixes))
  }
  columns <- do.call(c, split_columns(Map(as_fitted, frame, list(object), labels), labels, names))
  as_table(list(columns[!duplicated(names(columns), fromLast = TRUE)]))
}

# Evaluates the predictors on new rows.
new_frame <- function(fit, newdata) {
  terms <- stats::delete.response(fit$variables)
  recipe <- fit[["recipe"]]
  if (is.null(recipe)) {
    frame <- model_frame(terms, newdata)
    calls <- as.list(attr(terms, "predvars"))[-1]
    rowwise <- mapply(is_rowwise, calls, frame, MoreArgs = list(as.list(newdata), environment(terms)))
  } else {
    attr(terms, "predvars") <- as.call(c(quote(list), recipe$calls))
    frame <- model_frame(terms, with_sources(newdata, recipe$sources))
    rowwise <- recipe$rowwise
  }
  for (label in fit$labels[-1][!rowwise]) {
    if (!same_values(frame[[match(label, fit$labels[-1])]], fit$model[[label]])) {
      refuse(label, " depends on more than its own row, so new rows have no value for it. Fit it as a column of data.")
    }
  }
  frame
}

# Adds to `newdata` each variable of the recipe, under its name there and in its fitted unit.
with_sources <- function(newdata, sources) {
  if (!is.list(newdata) && !is.environment(newdata)) {
    refuse("newdata must be a data frame or a list, not a ", class(newdata)[1], ". Try as.data.frame().")
  }
  newdata <- if (is.environment(newdata)) as.list(newdata) else newdata
  columns <- vapply(sources, `[[`, "", "column")
  for (name in names(sources)) {
    shared <- sum(columns == columns[[name]]) > 1
    column <- if (shared || name %in% names(newdata)) name else columns[[name]]
    if (!column %in% names(newdata)) {
      refuse(no_column(column, newdata))
    }
    newdata[[name]] <- conform(newdata[[column]], sources[[name]]$prototype, column)
  }
  newdata
}

# Returns the predictors as `calls` that use nothing of the data but their `sources`, the variables with a value
# for each row, and for each call whether it is `rowwise`.
prediction_recipe <- function(terms, data) {
  env <- environment(terms)
  value_of <- function(expression) quietly(expression, data, env)
  original <- as.list(attr(terms, "predvars"))[-1]
  rows <- NROW(value_of(original[[1]]))
  sources <- list()
  columns <- as.list(data)[intersect(all.vars(terms), names(data))]
  columns <- Filter(function(values) NROW(values) == rows, columns)
  freeze <- function(expression, outermost = FALSE) {
    if (!is.language(expression) || identical(deparse1(expression), "") || head_of(expression) %in% unevaluated) {
      return(expression)
    }
    value <- if (!outermost || is_reference(expression)) value_of(expression)
    if (is_constant(expression, value, rows)) {
      return(value)
    }
    if (is_reference(expression) && NROW(value) == rows) {
      name <- label_of(expression)
      sources[[name]] <<- list(column = column_of(expression), prototype = prototype(value))
      columns[[name]] <<- value
      return(as.name(name))
    }
    if (is.call(expression)) {
      expression <- if (is.null(value)) expression else stats::makepredictcall(value, expression)
      parts <- evaluated_parts(expression)
      expression[parts] <- lapply(as.list(expression)[parts], freeze)
    }
    expression
  }
  calls <- lapply(original[-1], freeze, outermost = TRUE)
  stands_alone <- function(new, old) is.name(new) || is_rowwise(new, value_of(old), columns, env)
  list(calls = calls, sources = sources, rowwise = as.logical(Map(stands_alone, calls, original[-1])))
}

unevaluated <- c("function", "~", "quote", "::", ":::", "{")

evaluated_parts <- function(call) {
  if (head_of(call) %in% c("$", "@")) 2 else setdiff(seq_along(call), if (!is.call(call[[1]])) 1)
}

# Whether a value is a setting or a summary, such as mean(x) or ecdf(x), that new rows must not change.
is_constant <- function(expression, value, rows) {
  if (is.function(value)) {
    return(is.call(expression))
  }
  !is.null(value) && !is.language(value) && !is.environment(value) && NROW(value) != rows
}

is_reference <- function(expression) {
  !is.null(column_of(expression))
}

# The column that x, d$x, d[["x"]] or d[, "x"] names.
column_of <- function(expression) {
  last <- if (is.call(expression)) as.list(expression)[length(expression)]
  if (is.name(expression)) {
    as.character(expression)
  } else if (head_of(expression) %in% c("$", "[[", "[") && is.name(expression[[2]])) {
    if (head_of(expression) == "$" || is.character(last[[1]]) && length(last[[1]]) == 1) as.character(last[[1]])
  }
}

# Whether a call gives some rows, taken apart from the rest, the `values` that they have among all the rows.
is_rowwise <- function(call, values, columns, env) {
  rows <- max(0, vapply(columns, NROW, 0))
  few <- unique(round(seq(rows, 1, length.out = min(rows, probed_rows))))
  agrees <- function(i) {
    found <- quietly(call, lapply(columns, take_rows, i), env)
    is.null(found) || same_values(found, take_rows(values, i))
  }
  NROW(values) == rows && all(vapply(c(list(few), utils::head(few, 1), few[length(few) %/% 2]), agrees, NA))
}

# Enough that ties or missing values do not hide a dependence, and few enough to cost nothing.
probed_rows <- 50

take_rows <- function(values, rows) {
  if (length(dim(values)) == 2) values[rows, , drop = FALSE] else values[rows]
}

same_values <- function(one, other) {
  bare <- function(values) if (is.factor(values)) as.character(values) else as.vector(unclass(values))
  isTRUE(all.equal(bare(one), bare(other)))
}
