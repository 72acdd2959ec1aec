"""The partial residuals as a short weighted scatter, for the estimators that work piece by piece."""

from dataclasses import dataclass

import numpy as np

from addcomp._kernels.moments import SUBCELLS
from addcomp.arrays import Floats, Indices
from addcomp.averaging.outliers import outlying_part, running_mean
from addcomp.design.basis import Basis
from addcomp.moments.profile import Tallies
from addcomp.projection.target import Target

FEWEST_ROWS = 4
"""Rows that may speak for themselves, as a piece or against being an outlier. Fewer agree by chance."""


@dataclass(frozen=True)
class Points:
    """One point for each filled sub-cell of the target.

    Attributes
    ----------
    x, y, precision : ndarray, shape (points,)
        Mean x, mean partial residual, and the latter's precision.
    smooth : ndarray, shape (points,)
        The smooth average at x.
    edges, place, rows : ndarray, shape (points + 1,)
        Before each point and after the last: an x that splits no sub-cell, its share of the
        sub-cells, and the rows below it.
    gaps : ndarray, shape (points - 1, 2)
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
    def of(cls, target: Target, coefficients: Floats, edf: float, variance: Floats) -> "Points":
        """Gather the points, given the smooth average and the noise `variance` of a row at each point."""
        filled, x, basis = target.filled, target.marginal.values, target.basis
        pilot, smooth = basis.evaluate(x, target.span @ np.column_stack([target.pilot, coefficients])).T
        y = _partial_residuals(target, pilot, smooth, edf, variance)
        subcells = basis.cells * SUBCELLS
        place = np.concatenate([[0], (filled[:-1] + 1 + filled[1:]) / 2, [subcells]]) / subcells
        gaps = _position(basis, np.column_stack([filled[:-1] + 1, filled[1:]]))
        edges = np.concatenate([basis.edges[:1], gaps.mean(1), basis.edges[-1:]])
        rows = np.append(0, target.marginal.ranks)
        return cls(x, y, target.tallies.weight[filled] / variance, smooth, edges, place, rows, gaps)


def _partial_residuals(target: Target, pilot: Floats, smooth: Floats, edf: float, variance: Floats) -> Floats:
    """Return the joint fit's curve `pilot` plus its mean residual at each point, winsorised.

    What is cut from an outlier is spread over the smooth average's bandwidth, so that it counts in
    the mean but is no spike.
    """
    tallies = Tallies(*(tally[target.filled] for tally in target.tallies))
    count, weight = tallies.count, tallies.weight
    y = pilot + tallies.total / weight
    own_variance = np.where(count >= FEWEST_ROWS, tallies.within / np.maximum(count - 1, 1), np.inf)
    excess = outlying_part(y, smooth, np.sqrt(variance / weight), np.sqrt(own_variance / weight))
    return np.asarray(y - excess + running_mean(excess, weight, int(len(y) / (2 * max(edf, 1.0) + 1))))


def _position(basis: Basis, subcell: Indices) -> Floats:
    """Return the x at which sub-cells start, with the row kernel's small shift."""
    return np.asarray(np.interp((subcell - 1e-4) / SUBCELLS, np.arange(basis.cells + 1), basis.edges))
