# Vectors with a class, a unit or a time zone, as the plain numbers that Python counts in.
# The embedded R runs this file too, so it imports no package.

# A vector read from a file has its class but, until this package is loaded, not its methods.
class_packages <- c(integer64 = "bit64", units = "units", hms = "hms", haven_labelled = "haven")

# Returns a vector, or a table of them, with its methods loaded and NA for the values declared missing.
readable <- function(values) {
  if (is.data.frame(values) || (is.list(values) && !is.object(values))) {
    columns <- unclass(values) # attributes() would write out the row names.
    columns[] <- lapply(columns, readable)
    return(`oldClass<-`(columns, oldClass(values)))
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
