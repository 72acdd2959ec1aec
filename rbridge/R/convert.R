# R values as the plain, tagged values of the Python module addcomp.r.bridge, and back.
# The Python package installs this file too, for the R that rpy2 embeds, so it uses base R alone.

encode <- function(value) {
  if (is.data.frame(value)) {
    lapply(Filter(is_column, as.list(value)), encode_column)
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
    if (is.double(value)) unclass(value) else array(as.double(value), dim(value))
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
  if (is.character(values) || is.factor(values)) {
    values <- if (is.factor(values)) values else factor(values)
    levels <- make.unique(enc2utf8(ifelse(is.na(levels(values)), "NA", levels(values))))
    list(.type = "factor", codes = as_array(as.integer(values)), levels = as.list(levels))
  } else if (inherits(values, "POSIXt")) {
    zone <- intersect(c(attr(values, "tzone")[1], "UTC"), OlsonNames())[1]
    list(.type = "POSIXct", values = as_array(as.double(values)), zone = zone)
  } else if (inherits(values, "difftime")) {
    list(.type = "difftime", values = as_array(as.double(values, units = "days")))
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
    POSIXct = .POSIXct(value$values, value$zone),
    difftime = .difftime(value$values, "days"),
    data.frame = do.call(structure, c(list(list2DF(value$columns)), value$attributes))
  )
}

# A Python object, described by the name of its class and its arguments.
option <- function(name, arguments) {
  named <- nzchar(c(names(arguments), character(length(arguments)))[seq_along(arguments)])
  list(.type = "option", name = name, positional = unname(arguments[!named]), named = arguments[named])
}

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
  sub("fit.coefficients has", "coef(fit) has", message, fixed = TRUE)
}

refuse <- function(..., class = NULL) {
  stop(errorCondition(paste0(...), class = c(class, "addcomp_error")))
}
