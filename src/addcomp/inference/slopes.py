"""The mean slope of a curve over its rows."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from addcomp.arrays import Floats
from addcomp.design.jumps import JUMP_KNOTS
from addcomp.design.piecewise import Part, Piecewise
from addcomp.inference.bands import Spread
from addcomp.projection.target import Target

SPARSE = 2.5
"""Rows below which the rise in a cell of pieces counts as a jump: it may be a ramp between two rows."""

SLIVER = 1e-5
"""Share of its neighbours' width below which a cell of a spline is part of a jump."""


def mean_slope(curve: Piecewise, spread: Spread, target: Target, x: Floats, shares: Floats) -> Floats:
    """Return the rate at which the curve's mean would rise if every x rose a little, and its error.

    That is the mean derivative, by the points `x` with their `shares`, plus each jump times the density
    of x there. Without the jumps it would depend on whether a steep rise was taken for one. The density
    is a histogram of ``rows^(1/3)`` bins, and the noise in their counts is part of the error.
    """
    inner = target.marginal.quantile_edges(max(int(np.cbrt(target.rows)), 1))[1:-1]
    edges = target.basis.edges[[0, -1]] if target.basis.periodic else target.marginal.values[[0, -1]]
    bins = np.concatenate([edges[:1], inner, edges[1:]])
    in_bin = np.bincount(inner.searchsorted(x), shares, len(bins) - 1).clip(1 / target.rows)
    density = np.divide(in_bin, np.diff(bins), out=np.zeros(len(in_bin)), where=np.diff(bins) > 0)
    rows = _Rows(x, shares, target.rows, bins)

    def slopes(functions: Piecewise) -> tuple[Floats, Floats]:
        derivatives, jumps = (np.sum(each, 0) for each in zip(*map(rows.rises, functions.parts), strict=True))
        return derivatives + density @ jumps, jumps

    estimate, jumps = slopes(curve)
    error = np.hstack([slopes(each)[0] for each in (spread.shared, *spread.own)])
    counting = ((density * jumps[:, 0]) ** 2 / (in_bin * target.rows)).sum()
    return np.array([estimate[0], np.sqrt(error @ error + counting)])


@dataclass(frozen=True)
class _Rows:
    x: Floats
    shares: Floats
    count: float
    bins: Floats

    def rises(self, part: Part) -> tuple[Floats, Floats]:
        """Return the mean derivatives, and the sums of the jumps in each bin: (bins, functions)."""
        basis, pieces = part.basis, part.basis.pieces(part.coefficients)
        cell, widths = basis.edges[1:-1].searchsorted(self.x, "right"), np.diff(basis.edges)
        steep = np.bincount(cell, self.shares, basis.cells) * self.count < SPARSE
        if basis.is_spline:  # It jumps across knots that are all but on top of each other.
            around = sliding_window_view(np.pad(widths, JUMP_KNOTS), 2 * JUMP_KNOTS + 1).max(1)
            steep &= widths < SLIVER * around
        shares = self.shares * ~steep[cell]
        places = np.append(basis.edges[1:-1], (basis.edges[:-1] + widths / 2)[steep])
        sizes = np.vstack([pieces[1:, 0] - pieces[:-1].sum(1), pieces[steep, 1:].sum(1)])
        inside = (self.bins[0] < places) & (places < self.bins[-1])
        jumps = np.zeros((len(self.bins) - 1, pieces.shape[2]))
        np.add.at(jumps, self.bins[1:-1].searchsorted(places[inside]), sizes[inside])
        return shares @ basis.evaluate(self.x, part.coefficients, 1), jumps
