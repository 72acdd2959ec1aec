# mgcv's knots and periods, as Python takes them.
# The embedded R runs this file too, so it imports no package.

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
