"""The partial residuals as a short weighted scatter, for the estimators that work piece by piece."""

from dataclasses import dataclass, field

import numpy as np

from addcomp._kernels.moments import SUBCELLS
from addcomp.arrays import Floats, Indices, Mask
from addcomp.averaging.outliers import outlying_part, running_mean
from addcomp.design.basis import Basis
from addcomp.design.cuts import last_knots
from addcomp.moments.profile import Tallies
from addcomp.projection.target import Target

FEWEST_ROWS = 4
"""Rows that may speak for themselves, as a piece or against being an outlier. Fewer agree by chance."""

POOLED_EVENTS = 2.0
"""Under a family, the expected events in a point. The risk is alike from 1 to 2."""

EVENT_ROWS = 3.0
"""Under a family, the rows that an expected event counts for: at 1, jumps come too cheaply."""

HANDFUL = 10
"""Rows that a break needs on each side, or a fifth of a small sample. Fewer are a few odd rows in a tail."""


@dataclass(frozen=True)
class Points:
    """One point for each filled sub-cell of the target, or under a family for each run of them.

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
    cuts : dict
        For each point that is the first above a cut of the user's, the lowest derivative that is free there.
    """

    x: Floats
    y: Floats
    precision: Floats
    smooth: Floats
    edges: Floats
    place: Floats
    rows: Floats
    gaps: Floats
    cuts: dict[int, int] = field(default_factory=dict)

    @classmethod
    def of(cls, target: Target, coefficients: Floats, edf: float, variance: Floats) -> "Points":
        """Gather the points, given the smooth average and the noise `variance` of a row at each point."""
        starts, basis = point_starts(target, variance), target.basis
        tallies = Tallies(*(np.add.reduceat(tally[target.filled], starts) for tally in target.tallies))
        x, size, filled = target.marginal.values, tallies.count, target.filled
        if target.given_weights is not None:
            weight = target.tallies.weight[filled]
            x = np.add.reduceat(weight * x, starts) / tallies.weight
            variance = tallies.weight / np.add.reduceat(weight / variance, starts)
            size = np.minimum(size, EVENT_ROWS * tallies.weight / variance)
        pilot, smooth = basis.evaluate(x, target.span @ np.column_stack([target.pilot, coefficients])).T
        y = _partial_residuals(tallies, pilot, smooth, edf, variance)
        between = np.column_stack([filled[starts[1:] - 1] + 1, filled[starts[1:]]])
        place = np.concatenate([[0], between.mean(1) / (basis.cells * SUBCELLS), [1]])
        gaps = _position(basis, between)
        cuts: dict[int, int] = {}
        for knot, (_, order) in zip(last_knots(basis), basis.cuts, strict=True):
            first = int(filled[starts].searchsorted(knot * SUBCELLS))
            if 0 < first < len(starts) and order < cuts.get(first, 2):
                cuts[first], gaps[first - 1] = order, basis.edges[knot]
        edges = np.concatenate([basis.edges[:1], gaps.mean(1), basis.edges[-1:]])
        rows = np.append(0, size.cumsum())
        return cls(x, y, tallies.weight / variance, smooth, edges, place, rows, gaps, cuts)

    def in_tail(self, starts: Indices) -> Mask:
        """Mark the edges before the points `starts` that have too few rows on one side to be a break."""
        below, total = self.rows[starts], self.rows[-1]
        return np.asarray(np.minimum(below, total - below) < min(HANDFUL, total / 5))


def point_starts(target: Target, variance: Floats) -> Indices:
    """Return the first of the filled sub-cells in each point.

    Under a family a sub-cell's precision is about its expected number of events. Far below one, a single
    event is a residual of many standard errors, so neighbours are pooled, but never across a cut or a jump.
    """
    if target.given_weights is None:
        return np.arange(len(target.filled))
    events = target.tallies.weight[target.filled] / variance
    basis = target.basis
    above = np.append(last_knots(basis), basis.edges.searchsorted(basis.jumps)) * SUBCELLS
    pools = np.floor((events.cumsum() - events / 2) / POOLED_EVENTS)
    return np.flatnonzero(np.diff(pools + np.sort(above).searchsorted(target.filled, "right"), prepend=-1))


def _partial_residuals(
    tallies: Tallies, pilot: Floats, smooth: Floats, edf: float, variance: Floats
) -> Floats:
    """Return the joint fit's curve `pilot` plus its mean residual at each point, winsorised.

    What is cut from an outlier is spread over the smooth average's bandwidth, so that it counts in
    the mean but is no spike.
    """
    count, weight = tallies.count, tallies.weight
    y = pilot + tallies.total / weight
    own_variance = np.where(count >= FEWEST_ROWS, tallies.within / np.maximum(count - 1, 1), np.inf)
    excess = outlying_part(y, smooth, np.sqrt(variance / weight), np.sqrt(own_variance / weight))
    return np.asarray(y - excess + running_mean(excess, weight, int(len(y) / (2 * max(edf, 1.0) + 1))))


def _position(basis: Basis, subcell: Indices) -> Floats:
    """Return the x at which sub-cells start, with the row kernel's small shift."""
    return np.asarray(np.interp((subcell - 1e-4) / SUBCELLS, np.arange(basis.cells + 1), basis.edges))
