# addcomp's functions for the R that rpy2 embeds. `answer` is addcomp.r.bridge.answer.

expose <- function(answer) {
  ask <- function(request, ...) deliver(answer(request, encode(list(...))))
  member <- function(fit, name, ...) {
    do.call(ask, c(list("member", state = fit$state, member = name), in_fitted_units(list(...), fit)))
  }
  functions <- list(
    addcomp_fit = function(formula, data, ..., family = "gaussian", knots = NULL) {
      data <- readable(data)
      model <- read_model(formula, data, knots)
      fit <- ask("fit", formula = model$text, data = data, family = family_name(family), knots = model$knots, ...)
      c(fit, list(prototypes = if (is.list(data)) lapply(data, prototype)))
    },
    addcomp_component = function(fit, at = NULL, ...) member(fit, "curve", at = at, ...),
    addcomp_test = function(fit, hypothesis = "zero", ...) member(fit, "test", hypothesis = hypothesis, ...),
    addcomp_predict = function(fit, newdata, ...) member(fit, "predict", new_data = newdata, ...),
    addcomp_summary = function(fit) ask("summary", state = fit$state),
    addcomp_member = member,
    addcomp_select = function(y, collection, ...) ask("select", Y = y, collection = collection, ...),
    addcomp_nested_path = function(y, basis, ...) ask("nested_path", Y = y, basis = basis, ...),
    addcomp_option = function(name, ...) option(name, list(...))
  )
  if ("addcomp.r" %in% search()) detach("addcomp.r")
  attach(functions, name = "addcomp.r")
}

# Returns the formula's text and the knots, after the checks that need R's classes.
# Text that R cannot parse, such as period=(0, 24), is left to Python.
read_model <- function(formula, data, knots) {
  text <- if (is.character(formula)) formula else deparse1(formula)
  parsed <- tryCatch(str2lang(text), error = function(error) NULL)
  if (head_of(parsed) != "~" || !is.list(data)) {
    return(list(text = text, knots = knots))
  }
  check_columns(parsed, data)
  read <- read_knots(parsed, knots, data, baseenv())
  if (!identical(read$formula, parsed)) {
    text <- deparse1(read$formula, control = "digits17")
  }
  list(text = text, knots = read$knots)
}

check_columns <- function(formula, data) {
  used <- if ("." %in% all.vars(formula)) names(data) else intersect(all.vars(formula), names(data))
  for (name in used[!vapply(data[used], is_column, NA)]) {
    refuse("'", name, "' must hold one number, date or string a row. Give a matrix as separate columns.")
  }
}

# Puts new rows, and values of the target, in the units of the fitted columns.
in_fitted_units <- function(arguments, fit) {
  for (key in intersect(names(arguments), c("at", "reference", "x"))) {
    arguments[key] <- list(as_target(arguments[[key]], fit$prototypes[[fit$target]], fit$target))
  }
  for (name in intersect(names(arguments$new_data), names(fit$prototypes))) {
    arguments$new_data[[name]] <- conform(arguments$new_data[[name]], fit$prototypes[[name]], name)
  }
  arguments
}
