# R's values and arguments as the plain, tagged values of the Python module addcomp.r.bridge, and back.
# The Python package installs this file too, for the R that rpy2 embeds, so it imports no package.

# Tagged values ----

encode <- function(value) {
  if (is.data.frame(value)) {
    lapply(Filter(is_column, as.list(value)[!duplicated(names(value))]), encode_column)
  } else if (inherits(value, "POSIXlt")) {
    encode_column(value)
  } else if (is.list(value)) {
    lapply(value, encode)
  } else if (is.function(value)) {
    function(...) encode(do.call(value, lapply(list(...), decode)))
  } else if (is.null(value) || is.raw(value) || isS4(value) || is_literal(value)) {
    value
  } else if (!is.atomic(value)) {
    deparse1(value)
  } else if (is.matrix(value)) {
    if (is.double(value) && !is.object(value)) value else array(as.double(readable(value)), dim(value))
  } else {
    encode_column(value)
  }
}

is_literal <- function(value) {
  single <- length(value) == 1 && is.null(dim(value))
  !is.object(value) && (single || is.character(value)) && !anyNA(value)
}

is_column <- function(value) {
  (is.atomic(value) || inherits(value, "POSIXlt")) && NCOL(value) == 1 && !is.complex(value)
}

encode_column <- function(values) {
  values <- readable(values)
  if (is.character(values) || is.factor(values) || exceeds_double(values)) {
    deliberate <- is_deliberate(values)
    values <- if (is.factor(values)) values else factor(as.character(values))
    levels <- make.unique(enc2utf8(replace(levels(values), is.na(levels(values)), "NA")))
    list(.type = "factor", codes = as_array(as.integer(values)), levels = as.list(levels), deliberate = deliberate)
  } else if (inherits(values, "POSIXt")) {
    list(.type = "POSIXct", values = as_array(as.double(values)), zone = python_zone(values))
  } else if (inherits(values, "difftime")) {
    list(.type = "difftime", values = as_array(in_days(values)))
  } else if (inherits(values, "Date") || is.logical(values)) {
    list(.type = if (is.logical(values)) "logical" else "Date", values = as_array(as.double(values)))
  } else {
    as_array(as.double(values))
  }
}

# A vector with a dimension reaches NumPy as a view; without one it would become a Python list.
as_array <- function(values) {
  `attributes<-`(values, list(dim = length(values)))
}

decode <- function(value) {
  if (!is.list(value)) {
    return(if (length(dim(value)) == 1) `dim<-`(value, NULL) else value)
  }
  value <- lapply(value, decode)
  switch(c(value[[".type"]], "list")[1],
    list = value,
    Date = .Date(value$values),
    POSIXct = .POSIXct(value$values, r_zone(value$zone)),
    difftime = .difftime(value$values, "days"),
    data.frame = do.call(structure, c(list(list2DF(value$columns)), value$attributes))
  )
}

# A Python object, described by the name of its class and its arguments.
option <- function(name, arguments) {
  named <- nzchar(keys_of(arguments))
  list(.type = "option", name = name, positional = unname(arguments[!named]), named = arguments[named])
}

keys_of <- function(arguments) {
  c(names(arguments), character(length(arguments)))[seq_along(arguments)]
}

# Families ----

family_spellings <- c(
  gaussian = "gaussian", binomial = "binomial", quasibinomial = "quasibinomial", poisson = "poisson",
  quasipoisson = "quasipoisson", gamma = "gamma", negbin = "negbin", nb = "negbin", "negative binomial" = "negbin",
  cox = "cox", cox.ph = "cox", "cox ph" = "cox"
)

family_links <- c(gaussian = "identity", binomial = "logit", quasibinomial = "logit", cox = "identity")

# Returns Python's name for a family: an object, the function that makes one, or a name.
family_name <- function(family) {
  if (is.function(family) || identical(family, "Gamma")) {
    family <- if (is.function(family)) family() else stats::Gamma()
  }
  is_object <- inherits(family, "family")
  given <- if (is_object) family$family else family
  is_negbin <- is_object && startsWith(tolower(given), "negative")
  if (is_negbin && !isTRUE(family$n.theta > 0)) {
    refuse("The negative binomial's theta is always estimated. Use mgcv::nb() or \"negbin\", without theta.")
  }
  name <- if (is.character(given) && length(given) == 1) unname(family_spellings[tolower(given)]) else NA
  if (is.na(name)) {
    known <- toString(unique(family_spellings))
    shown <- if (is.character(given)) toString(given) else "given"
    refuse("The family ", shown, " is not available. Use one of ", known, ".")
  }
  link <- c(family_links[names(family_links) == name], "log")[[1]]
  if (is_object && family$link != link) {
    refuse("The ", family$link, " link is not available for the ", given, " family. Use link = \"", link, "\".")
  }
  name
}

# Classed vectors ----

# A vector read from a file has its class but, until this package is loaded, not its methods.
class_packages <- c(integer64 = "bit64", units = "units", hms = "hms", haven_labelled = "haven")

# Returns a vector, or a table of them, with its methods loaded and NA for the values declared missing.
readable <- function(values) {
  if (is.data.frame(values) || (is.list(values) && !is.object(values))) {
    return(`attributes<-`(lapply(unclass(values), readable), attributes(values)))
  }
  for (package in class_packages[names(class_packages) %in% oldClass(values)]) {
    if (!requireNamespace(package, quietly = TRUE)) {
      refuse("A column of class ", class(values)[1], " needs the R package ", package, ". Install it.")
    }
  }
  if (inherits(values, "haven_labelled_spss")) {
    values <- `oldClass<-`(replace(unclass(values), is.na(values), NA), oldClass(values))
  }
  values
}

# Whole numbers that a double would round are identifiers, and travel as text.
exceeds_double <- function(values) {
  inherits(values, "integer64") && any(abs(rounded(values)) >= 2^53, na.rm = TRUE)
}

rounded <- function(values) {
  if (inherits(values, "integer64")) suppressWarnings(as.double(values)) else values
}

# The numbers that Python counts in. hms has a method that keeps seconds whatever unit is asked for.
in_days <- function(values) {
  if (inherits(values, "difftime")) {
    as.double(.difftime(as.vector(unclass(values)), attr(values, "units")), units = "days")
  } else {
    as.double(rounded(values)) / if (inherits(values, "POSIXt")) 86400 else 1
  }
}

# Undoes in_days(), in the class, unit and zone of `original`.
from_days <- function(days, original) {
  if (inherits(original, "Date")) {
    .Date(days)
  } else if (inherits(original, "POSIXt")) {
    .POSIXct(86400 * days, attr(original, "tzone")[1])
  } else if (inherits(original, "difftime")) {
    span <- `units<-`(.difftime(days, "days"), attr(original, "units"))
    if (inherits(original, "hms")) `oldClass<-`(span, oldClass(original)) else span
  } else {
    days
  }
}

# A column without its rows, if it has a unit, a zone or levels that new values must be put in.
prototype <- function(values) {
  if (inherits(values, c("units", "difftime", "POSIXct", "factor"))) values[0]
}

# Returns new values in the unit, zone or order of levels of the fitted ones. Bare numbers are in that unit already.
conform <- function(values, fitted, name) {
  values <- readable(values)
  fitted <- readable(fitted)
  if (is.null(values)) {
    NULL
  } else if (inherits(values, "units") || (inherits(fitted, "units") && inherits(values, "difftime"))) {
    in_units(values, fitted, name)
  } else if (inherits(fitted, "units") && is.numeric(values)) {
    `units<-`(values, units(fitted))
  } else if (inherits(fitted, "difftime") && inherits(values, "difftime")) {
    same <- identical(attributes(values[0]), attributes(fitted[0]))
    if (same) values else from_days(in_days(values), fitted)
  } else if (inherits(fitted, "POSIXct") && inherits(values, "POSIXt")) {
    .POSIXct(as.double(values), attr(fitted, "tzone"))
  } else if (is.factor(fitted) && (is.factor(values) || is.character(values))) {
    factor(values, union(levels(fitted), levels(as.factor(values))), exclude = NULL, ordered = is.ordered(fitted))
  } else {
    values
  }
}

in_units <- function(values, fitted, name) {
  if (!inherits(fitted, "units")) {
    refuse(name, " is in ", as.character(units(values)), ", but was fitted without such a unit. Give it as fitted.")
  }
  unit <- units(fitted)
  tryCatch(
    `units<-`(if (inherits(values, "units")) values else units::as_units(values), unit),
    error = function(error) refuse(name, " was fitted in ", as.character(unit), ": ", conditionMessage(error), ".")
  )
}

# Returns values of the target, for `at` or `reference`, as Python must get them. R reads text as a time itself,
# since not every zone of R's has a name in Python.
as_target <- function(values, fitted, name) {
  if (is.character(values) && inherits(fitted, "POSIXct") && python_zone(fitted) == "UTC") {
    zone <- c(attr(fitted, "tzone"), "")[1]
    times <- lapply(values, as.POSIXct, tz = zone, optional = TRUE)
    is_plain <- grepl("^[0-9-]{10}( [0-9:.]+)?$", values)
    values <- if (all(is_plain) && !anyNA(times)) .POSIXct(unlist(times), zone) else values
  }
  if (is.object(values)) rounded(conform(values, fitted, name)) else values
}

# Python refuses text that looks like misread numbers. R's readers never make a factor of numbers alone.
is_deliberate <- function(values) {
  is.factor(values) && (isTRUE(attr(values, "deliberate")) || !anyNA(suppressWarnings(as.double(levels(values)))))
}

# Time zones ----

# The zone in which R shows these times: its name, or else its offset from UTC if that never changes.
python_zone <- function(times) {
  zone <- c(attr(times, "tzone"), "")[1]
  name <- if (nzchar(zone)) zone else Sys.getenv("TZ")
  name <- sub("^:", "", if (nzchar(name)) name else suppressWarnings(Sys.timezone()))
  if (name %in% OlsonNames()) {
    return(name)
  }
  seasons <- as.POSIXct(c("2020-01-15", "2020-07-15"), tz = "UTC")
  clocks <- as.POSIXct(format(seasons, "%Y-%m-%d %H:%M", tz = zone), tz = "UTC")
  minutes <- unique(as.double(clocks - seasons, units = "mins"))
  if (length(minutes) > 1 || minutes == 0) {
    return("UTC")
  }
  sprintf("UTC%s%02d:%02d", if (minutes < 0) "-" else "+", abs(minutes) %/% 60, abs(minutes) %% 60)
}

# Python's UTC+02:00 is east of Greenwich. R follows POSIX, where it is west.
r_zone <- function(zone) {
  zone <- sub("^UTC\\+(..):(..)$", "<+\\1\\2>-\\1:\\2", zone)
  sub("^UTC-(..):(..)$", "<-\\1\\2>+\\1:\\2", zone)
}

# Knots and periods ----

head_of <- function(expression) {
  if (is.call(expression)) sub("^(mgcv|gam|stats|survival)::", "", deparse1(expression[[1]])) else ""
}

label_of <- function(input) {
  enc2utf8(if (is.name(input)) as.character(input) else deparse1(input))
}

# Evaluates an expression to learn about it. Its errors and warnings are raised where its value is used.
quietly <- function(expression, data, env) {
  tryCatch(suppressWarnings(eval(expression, data, env)), error = function(error) NULL)
}

# Reads `knots` as mgcv does. Returns the formula, with each cycle's period written in, and the cell edges.
read_knots <- function(formula, knots, data, env) {
  value_of <- function(expression) quietly(expression, data, env)
  if (!is.null(knots) && (!is.list(knots) || !all(nzchar(keys_of(knots))))) {
    refuse("knots must be a list named by the variables, as in knots = list(hour = c(0, 24)).")
  }
  given <- edges <- Filter(Negate(is.null), as.list(knots))
  visit <- function(term) {
    if (head_of(term) %in% c("~", "|", "+", "-", "(")) {
      term[-1] <- lapply(as.list(term)[-1], visit)
    } else if (head_of(term) %in% c("s", "te")) {
      variables <- as.list(term)[-1][keys_of(as.list(term)[-1]) == ""]
      for (variable in Filter(function(v) label_of(v) %in% names(given) || !is.null(term$period), variables)) {
        name <- label_of(variable)
        read <- read_smooth(term, name, given[[name]], value_of(variable), value_of, length(variables) == 1)
        term <- read$term
        edges[[name]] <<- read$edges
      }
    }
    term
  }
  formula[[length(formula)]] <- visit(formula[[length(formula)]])
  list(formula = formula, knots = if (length(edges)) edges)
}

read_smooth <- function(term, name, knots, values, value_of, is_curve) {
  as_numbers <- function(given) if (is.object(given)) in_days(conform(given, values, name)) else given
  edges <- as_numbers(knots)
  if (!is_curve || !(is.null(edges) || is.numeric(edges))) {
    return(list(term = term, edges = edges))
  }
  edges <- sort(edges, na.last = TRUE)
  basis <- value_of(term[["bs"]])
  period <- value_of(term[["period"]])
  if (is.null(term$period) && !any(basis %in% c("cc", "cp"))) {
    size <- c(value_of(term[["df"]]), value_of(term[["k"]]) - 1)
    return(list(term = term, edges = open_edges(edges, name, values, basis, size)))
  }
  if (is.null(term$period) && length(edges) > 1) {
    period <- knots
    term$period <- range(edges)
  } else if (is.object(period)) {
    term$period <- as_numbers(period)
  }
  ends <- utils::tail(c(0, value_of(term$period)), 2)
  if (is.numeric(period) && !is.object(period)) {
    check_period_in_days(diff(ends), values, name)
  }
  list(term = term, edges = if (!isTRUE(all.equal(edges, ends))) edges)
}

# A cycle this many times as long as its times span was given in hours or seconds, as mgcv would take it.
longest_cycle <- 20

check_period_in_days <- function(days, values, name) {
  finer <- inherits(values, "POSIXt") || (inherits(values, "difftime") && attr(values, "units") != "days")
  if (finer && isTRUE(days > longest_cycle * diff(range(in_days(values), na.rm = TRUE)))) {
    refuse(
      "A bare period counts days, and ", name, " covers next to none of ", days, " days. ",
      "Give it with its unit, as in period = as.difftime(24, units = \"hours\")."
    )
  }
}

# mgcv's B-spline bases take two or four knots as their range, which ours always covers.
open_edges <- function(edges, name, values, basis, size) {
  if (!length(edges) %in% c(2, 4) || !is.numeric(unclass(values))) {
    return(edges)
  }
  values <- unique(in_days(values[!is.na(values)]))
  is_range <- length(edges) == 2 || isTRUE(all(values >= edges[2] & values <= edges[3]))
  if (is_range && any(basis %in% c("ps", "bs", "ad"))) {
    return(NULL)
  }
  if (length(edges) == 2 && length(values) > 2 && !any(size <= 3)) {
    refuse(
      "Two knots would make the curve of ", name, " a single cubic. For a cycle write s(", name, ", bs = \"cc\"), ",
      "and for a cubic s(", name, ", df = 3). Otherwise give every cell edge, or leave them out."
    )
  }
  edges
}

# Conditions ----

# Raises the warnings and the error of Python's answer as R conditions, or returns its value.
deliver <- function(outcome) {
  for (message in outcome$warnings) {
    warning(warningCondition(in_r_words(message), class = "addcomp_warning"))
  }
  if (!is.null(outcome[["error"]])) {
    refuse(in_r_words(outcome$error), class = if (outcome$unidentified) "addcomp_not_identifiable")
  }
  decode(outcome$value)
}

in_r_words <- function(message) {
  message <- sub("Clustered(...) or AR1(...)", "noise_clustered() or noise_ar1()", message, fixed = TRUE)
  message <- sub(", or give fit_arrays a categorical", "", message, fixed = TRUE)
  sub("fit.coefficients has", "coef(fit) has", message, fixed = TRUE)
}

refuse <- function(..., class = NULL) {
  stop(errorCondition(paste0(...), class = c(class, "addcomp_error")))
}
