# A formula's variables are evaluated in R. Python gets them as columns, under a formula that only names them.

smooth_functions <- c("s", "te", "ti", "t2")

# Returns the model's terms, each variable's part in them, and a formula that lists what must be evaluated.
read_formula <- function(formula, data, reserved) {
  if (length(formula) != 3) {
    refuse("The formula needs a response, as in y ~ s(x).")
  }
  formula <- with_absorbed_term(formula)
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
  wrappers <- c(smooth_functions, "offset", "strata", "factor", "as.factor")
  wrapped <- Filter(function(v) head_of(v) %in% wrappers, variables)
  groups <- lapply(Filter(function(v) head_of(v) %in% bars, variables), function(v) v[[length(v)]])
  wrapped <- c(wrapped, groups)
  free <- setdiff(names(data), c(unlist(lapply(wrapped, all.vars)), reserved))
  list2DF(sapply(free, function(name) logical(), simplify = FALSE))
}

read_part <- function(variable, env) {
  head <- head_of(variable)
  if (head %in% bars) {
    return(list(head = head, inputs = grouped_inputs(variable), grouped = variable))
  }
  if (!head %in% c(smooth_functions, "offset", "strata")) {
    return(list(inputs = list(variable)))
  }
  arguments <- as.list(variable)[-1]
  keys <- keys_of(arguments)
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

# Inside s(), as in s(x / 2), an operator is arithmetic.
protect <- function(input) {
  operators <- c("+", "-", "*", "/", "^", ":", "%in%", "(")
  if (head_of(input) %in% operators) as.call(list(quote(base::identity), input)) else input
}

literal <- function(value) {
  value <- unname(value)
  if (inherits(value, "Date")) {
    value <- format(value)
  } else if (inherits(value, "POSIXt")) {
    value <- format(as.POSIXct(value), "%Y-%m-%dT%H:%M:%OS6Z", tz = "UTC")
  } else if (inherits(value, "difftime")) {
    value <- sprintf("%.6f seconds", as.double(value, units = "secs"))
  }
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
split_columns <- function(frame, labels, names = column_names(frame, labels)) {
  Map(function(values, label, names) {
    if (!is.atomic(values) || is.complex(values)) {
      refuse(label, " must hold real numbers, dates, strings or a factor, not ", typeof(values), " values.")
    }
    if (length(values) != NROW(values) * length(names)) {
      refuse(label, " must have ", length(names), " column(s), but has ", length(values) / NROW(values), ".")
    }
    columns <- if (length(names) == 1) list(values) else lapply(seq_along(names), function(j) values[, j])
    stats::setNames(lapply(columns, rounded), names)
  }, unname(as.list(frame)[seq_along(labels)]), labels, names)
}

# Names columns as lm() does, but never two alike: Python would keep only one of them.
column_names <- function(frame, labels) {
  variables <- unname(as.list(frame)[seq_along(labels)])
  names <- Map(function(values, label) {
    ends <- suffixes(values)
    paste0(label, if (anyDuplicated(ends)) seq_along(ends) else ends)
  }, variables, labels)
  wide <- lengths(names) > 1
  distinct <- make.unique(c(labels[!wide], unlist(names[wide])))
  names[wide] <- split(distinct[-seq_len(sum(!wide))], rep(seq_len(sum(wide)), lengths(names[wide])))
  replace(names, !wide, labels[!wide])
}

suffixes <- function(values) {
  if (NCOL(values) == 1) "" else if (is.null(colnames(values))) seq_len(ncol(values)) else colnames(values)
}

# Python sees factor(g) as a mere name, so its column must tell that a factor was asked for.
mark_deliberate <- function(columns, input) {
  if (is.factor(columns[[1]]) && !is_reference(input)) lapply(columns, `attr<-`, "deliberate", TRUE) else columns
}

# Puts each offset that has a unit in the unit of the response.
with_offsets_converted <- function(frame, model) {
  for (part in Filter(function(part) identical(part$head, "offset"), model$parts)) {
    i <- match(part$inputs, model$inputs)[1]
    if (inherits(frame[[i]], "units") && inherits(frame[[1]], "units")) {
      frame[[i]] <- conform(frame[[i]], frame[[1]], model$labels[i])
    }
  }
  frame
}

python_formula <- function(model, columns, form = NULL) {
  spell <- function(input, single) {
    position <- Position(function(known) identical(known, input), model$inputs)
    names <- quoted(names(columns[[position]]))
    if (single && length(names) > 1) {
      refuse(model$labels[position], " must be one column here, but has ", length(names), ".")
    }
    if (length(names) == 1) names else paste0("(", paste(names, collapse = " + "), ")")
  }
  spell_part <- function(part) {
    if (!is.null(part$grouped)) {
      return(sprintf(if (part$head == ".absorbed") "%s" else "(%s)", spell_grouped(part$grouped, spell)))
    }
    spelt <- vapply(part$inputs, spell, "", single = !is.null(part$head))
    if (is.null(part$head)) {
      return(spelt)
    }
    paste0(part$head, "(", toString(c(paste0(part$prefixes, spelt), part$settings)), ")")
  }
  terms <- vapply(model$members, function(i) paste(vapply(model$parts[i], spell_part, ""), collapse = ":"), "")
  absorbed <- vapply(model$members, function(i) identical(model$parts[[i[1]]]$head, ".absorbed"), NA)
  right <- paste(if (any(!absorbed)) terms[!absorbed] else "1", collapse = " + ")
  several <- sprintf("%s(%s)", form, toString(quoted(names(columns[[1]]))))
  left <- if (is.null(form)) spell(model$inputs[[1]], TRUE) else several
  paste(left, "~", paste(c(right, terms[absorbed]), collapse = " | "))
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
