# The columns behind a transformed variable, such as income in s(log(income)).

variable_call <- function(fit, label) {
  position <- match(label, fit$labels[-1])
  if (!is.na(position)) fit[["recipe"]]$calls[[position]]
}

# The variables with a value for each row that a term's variable is computed from.
sources_of <- function(fit, label) {
  sources <- fit[["recipe"]]$sources
  sources[intersect(all.vars(variable_call(fit, label)), names(sources))]
}

source_columns <- function(fit, label) {
  vapply(sources_of(fit, label), `[[`, "", "column")
}

is_keyed <- function(values) {
  is.list(values) && !inherits(values, "POSIXlt")
}

# Computes a variable from a list of its columns.
from_columns <- function(fit, label, columns) {
  wanted <- source_columns(fit, label)
  if (label %in% names(columns) && !(length(wanted) && all(wanted %in% names(columns)))) {
    return(columns[[label]])
  }
  if (!length(wanted) || !fit$recipe$rowwise[match(label, fit$labels[-1])]) {
    refuse(label, " cannot be computed from new values of its columns. Give values of ", label, " itself.")
  }
  if (!is.data.frame(columns) && length(extra <- setdiff(names(columns), wanted))) {
    refuse(label, " depends on ", toString(wanted), " alone, not on ", extra[1], ". To set others, use predict().")
  }
  eval(variable_call(fit, label), with_sources(as.list(columns), sources_of(fit, label)), environment(fit$variables))
}

# The target as text that Python can undo, if it is a function of one column of plain numbers.
target_expression <- function(fit) {
  if (is.null(fit$model)) {
    return(fit[["expression"]])
  }
  call <- variable_call(fit, fit$target)
  sources <- sources_of(fit, fit$target)
  if (is.call(call) && length(sources) == 1 && is.null(sources[[1]]$prototype) && is.numeric(fit$model[[fit$target]])) {
    deparse1(call, control = "digits17")
  }
}

# Asks Python for raw values. R has the last word on what its functions mean, so they must lead back.
ask_raw <- function(fit, ...) {
  expression <- target_expression(fit)
  raw <- if (!is.null(expression)) ask("raw", expression = expression, ...)
  if (is.null(raw) || is.null(fit$model)) {
    return(raw)
  }
  column <- stats::setNames(list(raw$values), raw$name)
  again <- quietly(variable_call(fit, fit$target), column, environment(fit$variables))
  known <- is.finite(raw$values)
  if (isTRUE(all.equal(as.double(again)[known], raw$x[known]))) {
    replace(raw, "name", source_columns(fit, fit$target))
  }
}

# Returns the raw column at values `x` of the target, as a named list.
raw_values <- function(x, fit) {
  raw <- if (is.numeric(x)) ask_raw(fit, x = as_array(as.double(x)))
  if (!is.null(raw)) stats::setNames(list(raw$values), raw_heading(raw$name))
}

raw_heading <- function(names) {
  ifelse(names %in% c("group", "x", "estimate", "se", "lower", "upper"), paste0("raw_", names), names)
}

with_raw_columns <- function(table, fit, at) {
  if (is.null(fit$model) || !is.call(variable_call(fit, fit$target))) {
    return(table)
  }
  columns <- source_columns(fit, fit$target)
  raw <- if (is_keyed(at) && length(columns) && all(columns %in% names(at))) {
    stats::setNames(lapply(as.list(at)[columns], rep, length.out = nrow(table)), raw_heading(columns))
  } else {
    raw_values(table$x, fit)
  }
  table[names(raw)] <- raw
  table
}
