"""Covariates that take few values, and may need a height of their own at each.

Years of schooling, heaped ages and hours of the day have effects at single values. Cells that hold two values
each cannot follow those, and are too small to show their misfit. Whatever the exposure shares of such
effects would then pass for its curve.
"""

from typing import NamedTuple

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.knots import TAIL_ROWS
from addcomp.design.marginal import Marginal, off_the_data
from addcomp.inputs.terms import Smooth
from addcomp.inputs.tied import Tied
from addcomp.tolerances import TINY

MOST_VALUES, ROWS_A_VALUE = 128, 5
"""A covariate may have a knot at each value if it has at most so many, with so many rows each."""

LEAST_WITHIN = 0.03
"""The share of the exposure's variance that must lie within those values. With less, it belongs to them."""

EVIDENCE = 2.0
"""Standard deviations from which the exposure's means are rough. It is low, since knots cost little."""


class Exposure(NamedTuple):
    """How the exposure varies over the values of a covariate. The fields add up over chunks.

    Attributes
    ----------
    within, total : float
        Its sums of squares about each value's mean, and about that of all, in squared ranges.
    roughness, inner : float
        The chi-square of the `inner` values' means about the lines between their neighbours'.
    """

    within: float
    total: float
    roughness: float
    inner: float

    @classmethod
    def of(cls, x: Floats, covariate: Tied | None) -> "Exposure":
        """Sum the exposure x by value. A `covariate` that has few only once it is wrapped is not tied."""
        if covariate is None:
            return cls(0.0, 0.0, 0.0, 0.0)
        x, order = (x - x.mean()) / (np.ptp(x) or 1.0), covariate.values.argsort()
        values, counts = covariate.values[order], covariate.counts[order]
        means, total = np.bincount(covariate.codes, x)[order] / counts, float(x @ x)
        within = max(total - float(means**2 @ counts), 0.0)
        share = (values[1:-1] - values[:-2]) / (values[2:] - values[:-2])
        misses = means[1:-1] - (1 - share) * means[:-2] - share * means[2:]
        spreads = 1 / counts[1:-1] + (1 - share) ** 2 / counts[:-2] + share**2 / counts[2:]
        variance = within / max(len(x) - len(values), 1) + TINY**0.5 * total + TINY
        return cls(within, total, float(misses**2 @ (1 / spreads)) / variance, len(misses))

    def plus(self, other: "Exposure") -> "Exposure":
        """Return the same for the rows of both."""
        return Exposure(*np.add(self, other).tolist())

    @property
    def varies_within(self) -> bool:
        """Whether a height for each value would leave enough of the exposure."""
        return self.within > LEAST_WITHIN * self.total

    @property
    def is_rough(self) -> bool:
        """Whether the means are rougher than chance. Shared neighbours double the chi-square's variance."""
        return bool(self.roughness - self.inner > EVIDENCE * np.sqrt(4 * self.inner))


def value_edges(term: Smooth, marginal: Marginal) -> Floats:
    """Return an edge at each value but a tail's last few rows; or round a cycle, as many even ones."""
    if term.period is not None:
        return off_the_data(np.linspace(*term.period, marginal.distinct + 1))
    ranks = marginal.ranks
    kept = np.minimum(ranks, ranks[-1] - np.append(0, ranks[:-1])) >= TAIL_ROWS
    kept[[0, -1]] = True
    return np.asarray(marginal.values[kept])
