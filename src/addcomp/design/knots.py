"""How many cells a smooth term gets, and where their edges go."""

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.marginal import Marginal, off_the_data
from addcomp.design.scale import Logarithm, Scale, rank_shares
from addcomp.inputs.terms import Smooth
from addcomp.limits import MAX_CELLS

GRADING = 4.0
"""Largest ratio of neighbouring widths for the target: beyond it an interpolating spline overshoots."""

LOG_WIDTH = 1.0
"""The widest cell on the log scale of a skewed variable. A cubic follows the logarithm to 0.01 there."""

TAIL_ROWS = 4
"""The fewest rows in an outer cell on that scale: as many as its cubic has coefficients."""


def default_cells(rows: int, *, target: bool, variables: int) -> int:
    """Return the number of cells to start from; residuals that show a need add more."""
    if target:
        return int(min(128, 9 * rows**0.27))
    if variables == 2:
        return int(np.clip(0.8 * rows**0.25, 1, 9))
    return int(min(16, 3 * rows**0.2))


def smooth_edges(
    term: Smooth, marginal: Marginal, rows: int, *, target: bool = False, most: int = MAX_CELLS
) -> Floats:
    """Return the edges for one variable of `term`, whose values are summarised in `marginal`."""
    spare = 3 if term.period is None else 1  # dimensions, as mgcv counts them, beyond one a cell
    if term.df is not None:
        cells = max(1, term.df + 1 - (3 if term.period is None else 0))
    elif term.k is not None:
        cells = max(1, term.k - spare)
    else:
        cells = min(default_cells(rows, target=target, variables=len(term.variables)), most)
    if term.period is not None:
        cells = max(2, min(cells, marginal.distinct))
        return off_the_data(np.linspace(*term.period, cells + 1))
    if marginal.distinct == 1:
        only = marginal.values.item()
        return np.array([only, only + max(1.0, abs(only))])
    if term.df is not None or cells == 1:
        return marginal.quantile_edges(cells)
    if marginal.distinct <= cells + 1:
        edges = marginal.values
    elif not target and (logarithm := Logarithm.of(marginal)) is not None:
        free = term.k is None and len(term.variables) == 1
        edges = _logarithmic_edges(marginal, cells, logarithm, LOG_WIDTH if free else np.inf)
    else:
        edges = _blended_edges(marginal, cells)
    return _graded(edges) if target and term.k is None else edges


def covering(edges: Floats, term: Smooth, marginal: Marginal, rows: int, *, target: bool) -> Floats:
    """Return a user's `edges`, continued by the usual ones wherever the data reach beyond them.

    A term of a given size keeps its number of cells: a fixed one runs on as a line, and a limited one
    has its outer cells widened.
    """
    low, high = marginal.values[[0, -1]]
    if term.period is not None or term.df is not None or (edges[0] <= low and high <= edges[-1]):
        return edges
    if term.k is not None:
        return np.concatenate([[min(low, edges[0])], edges[1:-1], [max(high, edges[-1])]])
    usual = smooth_edges(term, marginal, rows, target=target)
    middles = (usual[:-1] + usual[1:]) / 2
    below, above = usual[:-1][middles < edges[0]], usual[1:][middles > edges[-1]]
    # An edge that is within half a usual cell of the data's end moves there, and leaves no sliver.
    first, last = (
        edges[0] if len(below) else min(low, edges[0]),
        edges[-1] if len(above) else max(high, edges[-1]),
    )
    return np.concatenate([below, [first], edges[1:-1], [last], above])


def _blended_edges(marginal: Marginal, cells: int) -> Floats:
    """Space edges evenly in the mean of rank and position, so that bulk and tails are both resolved."""
    values, shares = marginal.values, rank_shares(marginal, 1 / cells)
    scale = Scale.of(values, shares)
    position = scale(values)
    blend = shares + (position - position[0]) / (position[-1] - position[0])
    inner = scale.inverse(np.interp(np.arange(1, cells) * (2 / cells), blend, position))
    edges = off_the_data(np.concatenate([values[:1], inner, values[-1:]]))
    return edges if (edges[1:] > edges[:-1]).all() else np.unique(edges.clip(values[0], values[-1]))


def _logarithmic_edges(marginal: Marginal, cells: int, logarithm: Logarithm, widest: float) -> Floats:
    """Return blended edges on the log scale, with cells split evenly until none is wider than `widest`."""
    edges = _blended_edges(Marginal(logarithm(marginal.values), marginal.ranks), cells)
    parts = np.ceil(np.diff(edges) / max(widest, np.ptp(edges) / (2 * cells))).clip(1)
    inner = np.interp(np.arange(1, parts.sum()), np.append(0, parts.cumsum()), edges)
    inner, values = logarithm.inverse(inner), marginal.values
    # A tail's last few rows get no cells of their own, which would fit each exactly.
    below = marginal.ranks[values.searchsorted(inner).clip(1) - 1]
    inner = inner[
        (below >= TAIL_ROWS) & (below <= marginal.ranks[-1] - TAIL_ROWS) & (np.diff(below, prepend=0) > 1)
    ]
    return np.unique(np.concatenate([values[:1], inner.clip(values[0], values[-1]), values[-1:]]))


def _graded(edges: Floats) -> Floats:
    """Split cells that dwarf a neighbour, such as the one that reaches an outlier."""
    for _ in range(32):
        widths = edges[1:] - edges[:-1]
        rising = np.flatnonzero(widths[1:] > 2.1 * GRADING * widths[:-1])
        falling = np.flatnonzero(widths[:-1] > 2.1 * GRADING * widths[1:])
        if not len(rising) + len(falling):
            break
        added = (
            edges[rising + 1] + GRADING * widths[rising],
            edges[falling + 1] - GRADING * widths[falling + 1],
        )
        edges = np.unique(np.concatenate([edges, *added]))
    return edges
