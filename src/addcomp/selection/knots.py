"""Knots for a spline carrier, with more in long tails and guards round wide gaps in the data.

A cubic that reaches across a gap far wider than the cells beside it has to be nearly flat on them, or
swing wildly in the gap. Four close knots on each side end every B-spline that meets the data there.
"""

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.marginal import Marginal

GAP = 16.0
"""A gap is a step between values this many times w, the median distance between their octiles.

Its guards lie w / GAP apart, so a gap is at least GAP**2 times their spacing and cannot be mistaken.
"""

MAX_GAPS = 3
"""Gaps that are guarded, widest first: each makes every spline model a little larger."""

GUARDS = 4
"""Knots on each side of a gap: the number of cells that a cubic B-spline covers."""

WIDE = 4.0
"""A cell this many times the median width is halved, or only the finest models could follow a tail."""


def with_tails(edges: Floats, marginal: Marginal, most: int) -> Floats:
    """Halve the wide cells while each half keeps two values, up to `most` cells in all."""
    widths = edges[1:] - edges[:-1]
    limit = WIDE * np.sort(widths)[len(widths) // 2]
    while len(wide := np.flatnonzero(edges[1:] - edges[:-1] > limit)):
        points = np.stack([edges[wide], (edges[wide] + edges[wide + 1]) / 2, edges[wide + 1]])
        filled = np.diff(marginal.values.searchsorted(points), axis=0).min(axis=0) >= 2
        if not filled.any() or len(edges) - 1 + filled.sum() > most:
            break
        edges = np.union1d(edges, points[1, filled])
    return edges


def guards(marginal: Marginal) -> Floats:
    """Return the guard knots, shape (gaps, 2 GUARDS). An octile needs two values to have a width."""
    values, parts = marginal.values, 8
    if len(values) < 2 * parts:
        return np.empty((0, 2 * GUARDS))
    octiles = values[np.arange(parts + 1) * (len(values) - 1) // parts]
    width, steps = np.sort(octiles[1:] - octiles[:-1])[parts // 2 - 1], values[1:] - values[:-1]
    gaps = np.flatnonzero(steps > GAP * width)
    gaps = gaps[np.argsort(steps[gaps])[-MAX_GAPS:], None]
    offsets = width / GAP * np.arange(1, GUARDS + 1)
    return np.concatenate([values[gaps] + offsets, values[gaps + 1] - offsets], axis=1)


def with_guards(edges: Floats, knots: Floats) -> Floats:
    """Return `edges` with the guard `knots` in place of any edge inside their gaps."""
    for row in knots:
        edges = np.union1d(edges[(edges < row.min()) | (edges > row.max())], row)
    return edges


def guarding(edges: Floats, knots: Floats) -> tuple[int, ...]:
    """Return the numbers of the `edges` in each gap that has as many as its row of guard `knots`."""
    spacing = knots[:, 1] - knots[:, 0]
    first, stop = edges.searchsorted([knots.min(1) - spacing / 2, knots.max(1) + spacing / 2])
    return tuple(
        sorted(i for a, b in zip(first, stop, strict=True) if b - a == 2 * GUARDS for i in range(a, b))
    )
