"""Jumps in a spline: four knots all but on top of each other let it break there."""

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.basis import Basis

CLOSENESS = 1e-7
"""The spacing of those knots, as a share of the cell that they split."""

STEP_FREQUENCY = 0.01
"""The frequency given to a step's column: so low that it is not shrunk, yet never singular."""


def with_jumps(basis: Basis, places: Floats) -> Basis:
    """Return the splines that may also jump at the `places`, which lie inside their range."""
    widths = np.diff(basis.edges)[basis.edges.searchsorted(places) - 1]
    spacing = np.maximum(CLOSENESS * widths, 8 * np.spacing(np.abs(places)))
    knots = places[:, None] - spacing[:, None] * np.arange(1, 5)
    return Basis.splines(np.unique(np.append(basis.edges, knots)))


def step_columns(basis: Basis) -> Floats:
    """Return the coefficients of a unit step at each place where the splines may jump."""
    edges = basis.edges
    first = 1 + np.flatnonzero(edges[4:-1] - edges[1:-4] < 1e-3 * (edges[1:-4] - edges[:-5]))
    return (np.arange(basis.size)[:, None] >= first + 3).astype(np.float64)
