"""mgcv in three settings, as the accuracy and coverage benchmarks use it."""

import numpy as np
import rpy2.robjects as ro
from rpy2.rinterface_lib.embedded import RRuntimeError
from rpy2.robjects import pandas2ri

SETTINGS = ("default", "wide", "adaptive")

_fit = ro.r("""
function(X, z, setting) {
  n <- length(z)
  data <- data.frame(matrix(X, n), z = z)
  names <- setdiff(names(data), "z")
  distinct <- length(unique(data$X1))
  k <- min(if (n < 200) 20 else if (n < 2000) 40 else if (setting == "wide") 100 else 80, distinct - 1)
  terms <- if (setting == "default") {
    sprintf("s(%s)", names)
  } else {
    c(
      sprintf("s(X1, bs = '%s', k = %d)", if (setting == "wide") "cr" else "ad", k),
      sprintf("s(%s, bs = 'cr', k = %d)", names[-1], if (n < 2000) 12 else 20)
    )
  }
  discrete <- n >= 2000 && setting == "default"
  fit <- suppressWarnings(mgcv::bam(reformulate(terms, "z"), data = data, discrete = discrete))
  own <- fit$smooth[[1]]
  curve <- mgcv::PredictMat(own, data) %*% coef(fit)[own$first.para:own$last.para]
  list(curve - mean(curve), if (n < 2000) summary(fit)$s.table[1, "p-value"] else NA_real_)
}
""")


def _call(X, z, setting):
    return _fit(ro.FloatVector(X.ravel(order="F")), ro.FloatVector(z), setting)


def component(X, z, setting):
    """Return the centred curve of the first column at the rows, from `bam`; NaN if that fails."""
    try:
        return np.asarray(_call(X, z, setting)[0]).ravel()
    except RRuntimeError:
        return np.full(len(z), np.nan)


def pvalue(X, z):
    """Return the default fit's p-value for the first column."""
    return _call(X, z, "default")[1][0]


_fit_formula = ro.r("""
function(formula, data, new) {
  formula <- as.formula(formula)
  data[] <- lapply(data, function(column) if (is.character(column)) factor(column) else column)
  large <- nrow(data) > 5000
  fit <- if (large) mgcv::bam(formula, data = data) else mgcv::gam(formula, data = data, method = "REML")
  list(predict(fit, new, type = "terms")[, fit$smooth[[1]]$label], predict(fit, new))
}
""")


_test_formula = ro.r("""
function(formula, data) {
  formula <- as.formula(formula)
  data[] <- lapply(data, function(column) if (is.character(column)) factor(column) else as.numeric(column))
  fit <- suppressWarnings(mgcv::bam(formula, data = data, weights = weight))
  summary(fit)$s.table[1, "p-value"]
}
""")


def formula_pvalue(formula, data):
    """Return the p-value of the first smooth term, from default bases. `data` has a column "weight"."""
    with (ro.default_converter + pandas2ri.converter).context() as converter:
        frame = converter.py2rpy(data)
    return _test_formula(formula, frame)[0]


def curve_and_predictions(formula, data, new):
    """Return the first smooth term and the predictions at the `new` rows, from default bases with REML."""
    used = [name for name in data.columns if name in formula]
    with (ro.default_converter + pandas2ri.converter).context() as converter:
        frames = [converter.py2rpy(frame[used].reset_index(drop=True)) for frame in (data, new)]
    return [np.asarray(values) for values in _fit_formula(formula, *frames)]
