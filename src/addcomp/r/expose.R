# addcomp's functions for the R that rpy2 embeds. `answer` is addcomp.r.bridge.answer.

expose <- function(answer) {
  ask <- function(request, ...) deliver(answer(request, encode(list(...))))
  member <- function(fit, name, ...) ask("member", state = fit$state, member = name, ...)
  functions <- list(
    addcomp_fit = function(formula, data, ...) {
      ask("fit", formula = if (is.character(formula)) formula else deparse1(formula), data = data, ...)
    },
    addcomp_component = function(fit, at = NULL, ...) member(fit, "curve", at = at, ...),
    addcomp_test = function(fit, hypothesis = "zero", ...) member(fit, "test", hypothesis = hypothesis, ...),
    addcomp_predict = function(fit, newdata) member(fit, "predict", new_data = newdata),
    addcomp_summary = function(fit) ask("summary", state = fit$state),
    addcomp_member = member,
    addcomp_select = function(y, collection, ...) ask("select", Y = y, collection = collection, ...),
    addcomp_nested_path = function(y, basis, ...) ask("nested_path", Y = y, basis = basis, ...),
    addcomp_option = function(name, ...) option(name, list(...))
  )
  if ("addcomp.r" %in% search()) detach("addcomp.r")
  attach(functions, name = "addcomp.r")
}
