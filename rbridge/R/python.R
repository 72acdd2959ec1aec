# The one place where Python is called.

imported <- new.env()

ask <- function(request, ...) {
  arguments <- encode(list(...))
  if (!all(nzchar(names(arguments)))) {
    refuse("Give each option by its name.")
  }
  deliver(bridge()$answer(request, arguments))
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
