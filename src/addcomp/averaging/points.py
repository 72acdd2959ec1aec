"""The partial residuals as a short weighted scatter, for the estimators that work piece by piece."""

from dataclasses import dataclass

import numpy as np

from addcomp._kernels.moments import SUBCELLS
from addcomp.arrays import Floats, Indices
from addcomp.design.basis import Basis
from addcomp.moments.profile import Tallies
from addcomp.projection.target import Target

OUTLYING = 2.5
"""Standard errors from the running median beyond which a point is an outlier."""


@dataclass(frozen=True)
class Points:
    """One point for each filled sub-cell of the target.

    Attributes
    ----------
    x, y, precision : ndarray
        Mean x, mean partial residual, and the latter's precision.
    smooth : ndarray
        The smooth average at x.
    edges, place, rows : ndarray
        Before each point and after the last: an x that splits no sub-cell, its share of the
        sub-cells, and the rows below it.
    gaps : ndarray
        Between each two points, the ends of the stretch that holds no rows.
    """

    x: Floats
    y: Floats
    precision: Floats
    smooth: Floats
    edges: Floats
    place: Floats
    rows: Floats
    gaps: Floats

    @classmethod
    def of(cls, target: Target, smooth: Floats, degrees: float, variance: Floats) -> "Points":
        """Gather the points, given the smooth average's coefficients and each point's noise variance."""
        filled, x, basis = target.filled, target.marginal.values, target.basis
        tallies = Tallies(*(tally[filled] for tally in target.tallies))
        count, weight = tallies.count, tallies.weight
        pilot, fitted = basis.evaluate(x, target.span @ np.column_stack([target.pilot, smooth])).T
        y = pilot + tallies.total / weight
        own = np.where(count > 3, tallies.within / np.maximum(count - 1, 1), np.inf)
        y = _tamed(y, fitted, np.sqrt(variance / weight), np.sqrt(own / weight), weight, degrees)
        total_cells = basis.cells * SUBCELLS
        place = np.concatenate([[0], (filled[:-1] + 1 + filled[1:]) / 2, [total_cells]])
        gaps = _position(basis, np.column_stack([filled[:-1] + 1, filled[1:]]))
        edges = np.concatenate([basis.edges[:1], gaps.mean(1), basis.edges[-1:]])
        rows = np.append(0, target.marginal.ranks)
        return cls(x, y, weight / variance, fitted, edges, place / total_cells, rows, gaps)


def _position(basis: Basis, subcell: Indices) -> Floats:
    """Return the x at which sub-cells start, with the row kernel's small shift."""
    return np.asarray(np.interp((subcell - 1e-4) / SUBCELLS, np.arange(basis.cells + 1), basis.edges))


def _tamed(
    y: Floats, fitted: Floats, error: Floats, own_error: Floats, weight: Floats, degrees: float
) -> Floats:
    """Spread each lone outlier over its neighbourhood, so that it counts in the mean but is no spike.

    An outlier is far from the running median both of the points and of their residuals; a jump is
    not. A point of many rows that agree with each other is never one.
    """
    first, second = _running_median(y), fitted + _running_median(y - fitted)
    reach = OUTLYING * np.maximum(error, _running_median(error))  # the median is no surer than its points
    excess = y - np.clip(y, np.minimum(first, second) - reach, np.maximum(first, second) + reach)
    excess[np.abs(y - second) > 4 * own_error] = 0
    half = int(len(y) / (2 * max(degrees, 1.0) + 1))
    index = np.arange(len(y))
    low, high = np.maximum(index - half, 0), np.minimum(index + half + 1, len(y))
    mass, amount = np.append(0, weight.cumsum()), np.append(0, (weight * excess).cumsum())
    return np.asarray(y - excess + (amount[high] - amount[low]) / (mass[high] - mass[low]))


def _running_median(values: Floats) -> Floats:
    """Return medians of five; near an end, that of the five nearest."""
    a, b, c, d, e = (values[i : len(values) - 4 + i] for i in range(5))
    low, high = np.maximum(np.minimum(a, b), np.minimum(c, d)), np.minimum(np.maximum(a, b), np.maximum(c, d))
    middle = np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), e))
    return np.concatenate([middle[[0, 0]], middle, middle[[-1, -1]]])
