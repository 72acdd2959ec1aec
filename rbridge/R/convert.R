# R's values and arguments as the plain, tagged values of the Python module addcomp.r.bridge, and back.
# The Python package installs the convert files too, for the R that rpy2 embeds, so they import no package.

# Tagged values ----

# `column` encodes each column of a table.
encode <- function(value, column = encode_column) {
  if (is.data.frame(value)) {
    lapply(Filter(is_column, as.list(value)[!duplicated(names(value))]), column)
  } else if (inherits(value, "POSIXlt")) {
    encode_column(value)
  } else if (is.list(value)) {
    lapply(value, encode, column)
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
    return(if (length(dim(value)) == 1) `attributes<-`(value, NULL) else value) # `dim<-` would copy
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
