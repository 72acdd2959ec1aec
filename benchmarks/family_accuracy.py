"""Risk under each family beside mgcv's, fitted live to the same simulated data.

    python benchmarks/family_accuracy.py [--draws 4] [--rows 1200 5000]

Risk is the mean squared error of the centred curve over the rows, on the scale of the link. "best" is the
lowest of three mgcv settings, picked for each case in hindsight. Below 1, addcomp is ahead.
"""

import argparse
import warnings
from multiprocessing import get_context

import numpy as np
import pandas as pd
import rpy2.robjects as ro
from family_suites import CASES, simulate
from tables import show

import addcomp

SETTINGS = {"default": "s(X1)", "wide": "s(X1, bs = 'cr', k = 40)", "adaptive": "s(X1, bs = 'ad', k = 40)"}
FIRST_DRAW = 100
"""The settings of the fit were chosen on earlier draws."""

_component = ro.r("""
function(values, rows, family, term) {
  data <- data.frame(matrix(values, rows))
  formula <- reformulate(c(term, "s(X2)", "s(X3)", "s(X4)"), "X5")
  fit <- suppressWarnings(if (family == "cox") {
    mgcv::gam(formula, mgcv::cox.ph(), data, weights = X6)
  } else {
    mgcv::bam(formula, family, data, discrete = TRUE)
  })
  curve <- predict(fit, data, type = "terms")[, "s(X1)"]
  curve - mean(curve)
}
""")


def risks(case, draws):
    rows = []
    for draw in range(FIRST_DRAW, FIRST_DRAW + draws):
        X, z, truth = simulate(case, draw)
        with warnings.catch_warnings(action="ignore", category=addcomp.AddcompWarning):
            curves = {"addcomp": addcomp.fit_arrays(X, z, family=case.family).component(X[:, 0])}
        values = ro.FloatVector(np.column_stack([X, z]).ravel(order="F"))
        curves |= {name: _component(values, len(X), case.family, term) for name, term in SETTINGS.items()}
        rows.append({name: np.mean((np.asarray(curve) - truth) ** 2) for name, curve in curves.items()})
    return pd.DataFrame(rows).mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--draws", type=int, default=4)
    parser.add_argument("--rows", type=int, nargs="+", default=[1200, 5000])
    arguments = parser.parse_args()
    cases = [case for case in CASES if case.rows in arguments.rows]
    with get_context("spawn").Pool() as pool:
        table = pd.DataFrame(pool.starmap(risks, [(case, arguments.draws) for case in cases], 1))
    peers = {"/ mgcv default": table["default"], "/ best": table[list(SETTINGS)].min(axis=1)}
    logs = np.log(pd.DataFrame({name: table["addcomp"] / risk for name, risk in peers.items()}))
    for by in ("design", "shape"):
        means = logs.groupby([getattr(case, by) for case in cases], sort=False).mean()
        means.loc["all"] = logs.mean()
        show(f"Risk by {by}", np.exp(means).rename_axis(by), 2)
