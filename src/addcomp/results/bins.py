"""Means of residuals in bins of x, as in a binned scatter plot."""

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.marginal import Marginal

FEWEST_BINS, MOST_BINS = 10, 60
"""Bounds on the bins of one curve. Between them it has the cube root of its rows, the best rate for means."""


def binned(x: Floats, values: Floats, weights: Floats | None, curves: int = 1) -> tuple[Floats, Floats]:
    """Return the weighted means of `x` and `values` in bins of about equal counts, which split no tie.

    The more `curves` share a plot, the fewer bins each has.
    """
    count = int(np.clip(np.cbrt(len(x)), FEWEST_BINS, max(MOST_BINS / np.sqrt(curves), FEWEST_BINS)))
    index = Marginal.of(x).quantile_edges(count)[1:-1].searchsorted(x)
    weights = np.ones(len(x)) if weights is None else weights
    total, *sums = (np.bincount(index, weights * each) for each in (1.0, x, values))
    return sums[0][total > 0] / total[total > 0], sums[1][total > 0] / total[total > 0]
