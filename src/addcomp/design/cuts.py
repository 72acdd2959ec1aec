"""The places at which the user lets a smooth term jump or bend.

Knots all but on top of each other, just below the place, free a cubic spline there: four free its value
and all derivatives, and three all but its value. So a row at the place itself is on the upper side.
"""

from dataclasses import replace

import numpy as np

from addcomp.arrays import Floats, Indices
from addcomp.design.basis import Basis
from addcomp.design.jumps import JUMP_KNOTS, knot_spacing, on_edges
from addcomp.design.marginal import Marginal
from addcomp.errors import AddcompError
from addcomp.inputs.terms import Smooth

SAME_PLACE = 1e-5
"""An edge within this share of a cell from a cut gives way to the cut's own knots."""

FEWEST_VALUES = 2
"""Values of x that each side of a cut needs, to give it a level and a slope."""


def with_cuts(basis: Basis, term: Smooth, marginal: Marginal) -> Basis:
    """Return the splines that are also free at the term's jumps and kinks."""
    orders = dict.fromkeys(term.kinks, 1) | dict.fromkeys(term.jumps, 0)
    if not orders:
        return basis
    _check(basis, term, marginal)
    edges, kept, knots = basis.edges, np.ones(len(basis.edges), np.bool_), []
    for place, order in orders.items():
        after = edges.searchsorted(place)
        width = np.diff(edges[max(after - JUMP_KNOTS - 1, 0) : after + 1]).max()
        spacing = knot_spacing(width, place)
        kept[1:-1] &= np.abs(edges[1:-1] - place) > max(SAME_PLACE * width, 2 * JUMP_KNOTS * spacing)
        knots.append(place - spacing * np.arange(JUMP_KNOTS - order, 0, -1))
    cut = on_edges(basis, np.unique(np.concatenate([edges[kept], *knots])))
    jumps = tuple(jump for jump in basis.jumps if jump in edges[kept])
    return replace(cut, jumps=jumps, cuts=tuple(sorted(orders.items())))


def _check(basis: Basis, term: Smooth, marginal: Marginal) -> None:
    if not basis.is_spline:
        raise AddcompError(
            f"{term.label}: a collection of steps or partitions places its own cuts. Drop jump= and kink=, "
            "or use 'polynomials', 'splines' or 'trigonometric'."
        )
    places, values = np.union1d(term.jumps, term.kinks), marginal.values
    low, high = max(values[0], basis.edges[0]), min(values[-1], basis.edges[-1])
    if not low < places[0] <= places[-1] < high:
        raise AddcompError(
            f"{term.label}: a jump or kink must lie inside the range of the variable and of its knots, "
            f"{low:.6g} to {high:.6g}. Give its place on the scale inside s()."
        )
    too_close = np.diff([low, *places, high]).min() < SAME_PLACE * np.median(np.diff(basis.edges))
    between = np.diff([0, *values.searchsorted(places), len(values)])
    if too_close or (marginal.is_whole and between.min() < FEWEST_VALUES):
        raise AddcompError(
            f"{term.label}: each side of a jump or kink needs at least {FEWEST_VALUES} distinct values of "
            "the variable. Move or drop it."
        )


def without_cuts(basis: Basis) -> Basis:
    """Return the splines that `with_cuts` started from."""
    knots = [
        last - np.arange(JUMP_KNOTS - order)
        for last, (_, order) in zip(last_knots(basis), basis.cuts, strict=True)
    ]
    return replace(on_edges(basis, np.delete(basis.edges, np.concatenate(knots))), cuts=())


def last_knots(basis: Basis) -> Indices:
    """Return the number of each cut's last knot, which is also that of the first cell and spline above it."""
    return np.asarray(basis.edges.searchsorted([place for place, _ in basis.cuts]) - 1)


def cut_steps(basis: Basis) -> Floats:
    """Return a unit step at each cut that is a jump, shape (basis.size, jumps)."""
    first = last_knots(basis)[[order == 0 for _, order in basis.cuts]]
    return (np.arange(basis.size)[:, None] >= first).astype(np.float64)


def by_side(basis: Basis, functions: Floats, most: int | None = None) -> Floats:
    """Split each function, a column, into parts that vary between two cuts only; they are adjacent columns.

    With `most`, the stretches between the cuts take turns among that many parts.
    """
    count = min(len(basis.cuts) + 1, most or basis.size)
    side = last_knots(basis).searchsorted(np.arange(basis.size - 1), "right") % count
    rises = np.diff(functions, axis=0)[:, :, None] * (side[:, None, None] == np.arange(count))
    return np.pad(rises.reshape(basis.size - 1, -1).cumsum(0), ((1, 0), (0, 0)))


def cut_polynomials(basis: Basis, degree: int) -> Floats:
    """Return the steps, and then on each side the powers 1 to `degree` of x as a share of its range."""
    low, high = basis.edges[[0, -1]]
    powers = basis.interpolate(lambda x: ((x - low) / (high - low))[:, None] ** np.arange(1, degree + 1))
    return np.hstack([cut_steps(basis), by_side(basis, powers)])


def cut_columns(term: Smooth, basis: Basis, waves: Floats, frequency: Floats) -> tuple[Floats, Floats]:
    """Return a term's columns and frequencies, given all the basis' `waves`, of which the first is the line.

    Each side has a level and a slope that are never shrunk. A term too small for a cubic is a polynomial.
    """
    degree = term.df or (term.k or basis.size) - 1
    free = cut_polynomials(basis, degree if degree < 3 else 1)
    if degree < 3:
        return free, np.zeros(free.shape[1])
    return np.hstack([free, waves[:, 1:]]), np.append(np.zeros(free.shape[1]), frequency[1:])
