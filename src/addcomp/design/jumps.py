"""Jumps in a spline: four knots all but on top of each other let it break there."""

from dataclasses import replace

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.basis import Basis
from addcomp.tolerances import NEGLIGIBLE

JUMP_KNOTS = 4
"""Knots that a cubic spline needs at one place to jump there."""

STEP_FREQUENCY = 0.01
"""A step's prior is that of a wave this slow: so wide that it is not shrunk, yet never singular."""


def with_jumps(basis: Basis, places: Floats) -> Basis:
    """Return the splines that may also jump at the increasing `places`, which lie inside their range."""
    widths = np.diff(basis.edges)[basis.edges.searchsorted(places) - 1]
    knots = places[:, None] - knot_spacing(widths, places)[:, None] * np.arange(JUMP_KNOTS, 0, -1)
    jumps = np.union1d(basis.jumps, knots[:, 0])
    return replace(on_edges(basis, np.unique(np.append(basis.edges, knots))), jumps=tuple(jumps.tolist()))


def knot_spacing(widths: Floats | float, places: Floats | float) -> Floats:
    """Return how far apart the knots lie that free a spline at `places`, in cells of these `widths`."""
    return np.asarray(np.maximum(NEGLIGIBLE * widths, 2 * JUMP_KNOTS * np.spacing(np.abs(places))))


def on_edges(basis: Basis, edges: Floats) -> Basis:
    """Return the splines on other `edges`, with the jumps, guards and cuts of `basis`."""
    guards = tuple(edges.searchsorted(basis.edges[list(basis.guards)]).tolist())
    splines = Basis.splines(edges, periodic=basis.periodic)
    return replace(splines, jumps=basis.jumps, guards=guards, cuts=basis.cuts)


def splines_with_given_jumps(edges: Floats) -> Basis:
    """Return the splines on a user's `edges`, which hold the jumps of another fit if they are its knots."""
    spans, before = edges[JUMP_KNOTS:-1] - edges[1:-JUMP_KNOTS], np.diff(edges)[:-JUMP_KNOTS]
    jumps = edges[1:-JUMP_KNOTS][spans < NEGLIGIBLE**0.5 * before]
    return replace(Basis.splines(edges), jumps=tuple(jumps.tolist()))


def step_columns(basis: Basis) -> Floats:
    """Return the coefficients of a unit step at each of the basis' jumps, shape (basis.size, jumps)."""
    first = basis.edges.searchsorted(basis.jumps) + JUMP_KNOTS - 1
    return (np.arange(basis.size)[:, None] >= first).astype(np.float64)
