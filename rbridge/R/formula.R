# A formula's variables are evaluated in R. Python gets them as columns, under a formula that only names them.

smooth_functions <- c("s", "te", "ti", "t2")

# Returns the model's terms, each variable's part in them, and a formula that lists what must be evaluated.
read_formula <- function(formula, data, reserved) {
  if (length(formula) != 3) {
    refuse("The formula needs a response, as in y ~ s(x).")
  }
  terms <- stats::terms(formula, data = dot_columns(formula, data, reserved))
  if (!attr(terms, "intercept")) {
    refuse("The constant is always fitted. Remove the -1 or 0 from the formula.")
  }
  parts <- lapply(as.list(attr(terms, "variables"))[-1], read_part, environment(formula))
  factors <- attr(terms, "factors")
  members <- lapply(seq_along(attr(terms, "term.labels")), function(j) which(factors[, j] > 0))
  members <- c(members, as.list(attr(terms, "offset")))
  inputs <- unique(do.call(c, lapply(parts[unique(c(1, unlist(members)))], `[[`, "inputs")))
  protected <- lapply(inputs, protect)
  flat <- call("~", protected[[1]], Reduce(function(a, b) call("+", a, b), protected[-1], 1))
  list(
    parts = parts, members = members, inputs = inputs,
    labels = make.unique(vapply(inputs, label_of, "")),
    flat = stats::as.formula(flat, environment(formula))
  )
}

# The columns that a dot stands for: those with no other role.
dot_columns <- function(formula, data, reserved) {
  if (is.null(names(data)) || !"." %in% all.vars(formula)) {
    return(NULL)
  }
  variables <- as.list(attr(stats::terms(formula, allowDotAsName = TRUE), "variables"))[-1]
  wrapped <- Filter(function(v) head_of(v) %in% c(smooth_functions, "offset", "factor", "as.factor"), variables)
  free <- setdiff(names(data), c(unlist(lapply(wrapped, all.vars)), reserved))
  list2DF(sapply(free, function(name) logical(), simplify = FALSE))
}

read_part <- function(variable, env) {
  head <- head_of(variable)
  if (!head %in% c(smooth_functions, "offset")) {
    return(list(inputs = list(variable)))
  }
  arguments <- as.list(variable)[-1]
  keys <- c(names(arguments), character(length(arguments)))[seq_along(arguments)]
  is_input <- keys %in% c("", "by")
  if (!any(is_input) || any(vapply(arguments[is_input], is.numeric, NA))) {
    refuse(deparse1(variable), ": give the variable first and name the size, as in s(x, df = 4).")
  }
  settings <- vapply(arguments[!is_input], function(argument) literal(eval(argument, env)), "")
  list(
    head = head, inputs = unname(arguments[is_input]), prefixes = ifelse(keys[is_input] == "by", "by = ", ""),
    settings = sprintf("%s = %s", keys[!is_input], settings)
  )
}

head_of <- function(expression) {
  if (is.call(expression)) sub("^(mgcv|gam|stats)::", "", deparse1(expression[[1]])) else ""
}

# Inside s(), as in s(x / 2), an operator is arithmetic.
protect <- function(input) {
  operators <- c("+", "-", "*", "/", "^", ":", "%in%", "(")
  if (head_of(input) %in% operators) as.call(list(quote(base::identity), input)) else input
}

label_of <- function(input) {
  enc2utf8(if (is.name(input)) as.character(input) else deparse1(input))
}

literal <- function(value) {
  value <- if (inherits(value, "difftime")) as.double(value, units = "days") else unname(value)
  text <- if (is.character(value)) encodeString(value, quote = "\"") else as.character(value)
  if (is.double(value)) {
    text <- ifelse(as.double(text) == value, text, sprintf("%.17g", value))
  }
  if (length(text) == 1) text else paste0("c(", toString(text), ")")
}

quoted <- function(name) {
  plain <- grepl("^[A-Za-z][A-Za-z0-9._]*$", name) & !name %in% c("TRUE", "FALSE", "True", "False")
  ifelse(plain, name, paste0("`", gsub("([`\\\\])", "\\\\\\1", name), "`"))
}

# Returns, for each variable, a list of its columns: several for a matrix such as poly(x, 2).
split_columns <- function(frame, labels) {
  Map(function(values, label) {
    if (!is.atomic(values) || is.complex(values)) {
      refuse(label, " must hold real numbers, dates, strings or a factor, not ", typeof(values), " values.")
    }
    if (NCOL(values) == 1) {
      return(stats::setNames(list(values), label))
    }
    suffixes <- if (is.null(colnames(values))) seq_len(ncol(values)) else colnames(values)
    stats::setNames(lapply(seq_len(ncol(values)), function(j) values[, j]), paste0(label, suffixes))
  }, unname(as.list(frame)[seq_along(labels)]), labels)
}

python_formula <- function(model, columns) {
  spell <- function(input, single) {
    position <- Position(function(known) identical(known, input), model$inputs)
    names <- quoted(names(columns[[position]]))
    if (single && length(names) > 1) {
      refuse(model$labels[position], " must be one column here, but has ", length(names), ".")
    }
    if (length(names) == 1) names else paste0("(", paste(names, collapse = " + "), ")")
  }
  spell_part <- function(part) {
    spelt <- vapply(part$inputs, spell, "", single = !is.null(part$head))
    if (is.null(part$head)) {
      return(spelt)
    }
    paste0(part$head, "(", toString(c(paste0(part$prefixes, spelt), part$settings)), ")")
  }
  terms <- vapply(model$members, function(i) paste(vapply(model$parts[i], spell_part, ""), collapse = ":"), "")
  paste(spell(model$inputs[[1]], TRUE), "~", paste(if (length(terms)) terms else "1", collapse = " + "))
}

# Python sees log(x) as one name, so a target given as "x" is looked up here.
target_label <- function(target, model) {
  if (inherits(target, "formula")) {
    target <- label_of(target[[length(target)]])
  }
  if (!is.character(target) || length(target) != 1) {
    return(target)
  }
  curves <- Filter(function(part) identical(part$head, "s") && sum(part$prefixes == "") == 1, model$parts)
  inputs <- lapply(curves, function(part) part$inputs[[match("", part$prefixes)]])
  labels <- vapply(inputs, label_of, "")
  inside <- labels[vapply(inputs, function(input) target %in% all.vars(input), NA)]
  if (!target %in% labels && length(inside) == 1) inside else target
}
