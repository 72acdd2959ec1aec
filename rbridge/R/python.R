# The one place where Python is called.

imported <- new.env()

ask <- function(request, ...) {
  arguments <- encode(list(...), shared_column)
  if (!all(nzchar(names(arguments)))) {
    refuse("Give each option by its name.")
  }
  deliver(bridge()$answer(request, arguments))
}

# Rows from which a copy of a column takes longer than one more call of Python.
fewest_shared_rows <- 50000

# Lends a long column of plain numbers to NumPy. Given a dimension, as by as_array(), reticulate would copy it,
# and R's collection of those copies can take as long as the fit. Its reader of data frames makes no copy, but is
# not exported, so the copy remains for a version that lacks it.
shared_column <- function(values) {
  lend <- get0("r_convert_dataframe", asNamespace("reticulate"), inherits = FALSE)
  is_plain <- is.numeric(values) && !is.object(values) && length(values) >= fewest_shared_rows
  if (!is_plain || !is.function(lend) || !identical(names(formals(lend)), c("dataframe", "convert"))) {
    return(encode_column(values))
  }
  bridge()
  reticulate::py_get_item(lend(list(column = as.double(values)), FALSE), "column")
}

member <- function(fit, name, ...) {
  check_fit(fit)
  ask("member", state = fit$state, member = name, ...)
}

curve_classes <- c("addcomp", "addcomp_curve")

check_fit <- function(fit) {
  if (!inherits(fit, curve_classes)) {
    refuse("Give a fit from addcomp(), not an object of class ", class(fit)[1], ".")
  }
}

check_whole <- function(fit, what) {
  check_fit(fit)
  if (!inherits(fit, "addcomp")) {
    refuse("Only a whole fit from addcomp() ", what, ".")
  }
}

bridge <- function() {
  if (is.null(imported$bridge)) {
    # Left alone, reticulate may download a Python of its own, which would not hold addcomp.
    if (!nzchar(Sys.getenv("RETICULATE_USE_MANAGED_VENV"))) {
      Sys.setenv(RETICULATE_USE_MANAGED_VENV = "no")
      on.exit(Sys.unsetenv("RETICULATE_USE_MANAGED_VENV"))
    }
    imported$bridge <- tryCatch(reticulate::import("addcomp.r.bridge"), error = explain_missing)
  }
  imported$bridge
}

explain_missing <- function(error) {
  python <- if (reticulate::py_available()) reticulate::py_exe() else "python3"
  refuse(
    "The Python package addcomp cannot be loaded: ", sub("\n.*", "", conditionMessage(error)), "\n",
    "Install it by running this in the top folder of addcomp's source:\n",
    "  ", shQuote(python), " -m pip install .\n",
    "Or restart R and name a Python that has it: Sys.setenv(RETICULATE_PYTHON = \"/path/to/python\")",
    class = "addcomp_python_missing"
  )
}
