"""Nested sequences of functions, written in the basis that carries them."""

from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress, pairwise

import numpy as np

from addcomp._kernels.knot_insertion import refine
from addcomp.arrays import Floats, Indices
from addcomp.design.basis import Basis
from addcomp.design.cuts import by_side, cut_steps
from addcomp.design.jumps import step_columns
from addcomp.framework.partitions import bisections
from addcomp.framework.search import counted

ZERO, STEPPED = "the zero curve", ", plus "


@dataclass(frozen=True)
class Chain:
    """Model m, called ``names[m]``, is spanned by the first ``stops[m]`` of `columns` (basis.size, count).

    Each column is a function of size about 1. A chain that `fills` the basis ends with all of it.
    """

    columns: Floats
    stops: Indices
    names: Sequence[str]
    fills: bool = False


def interpolants(basis: Basis, functions: Callable[[Floats], Floats]) -> Floats:
    """Return the coefficients (basis.size, m) of smooth `functions` of u, from 0 to 1 between the edges."""
    start, width = basis.edges[0], basis.edges[-1] - basis.edges[0]
    return basis.interpolate(lambda x: functions((x - start) / width))


def stepped(basis: Basis, chain: Chain) -> Chain:
    """Return the chain with a step at each of the basis' jumps in every model."""
    count = len(basis.jumps)
    names = [f"{name}{STEPPED}{counted(count, 'step')}" for name in chain.names]
    return Chain(np.hstack([step_columns(basis), chain.columns]), chain.stops + count, names, chain.fills)


def sided(basis: Basis, uncut: Basis, chain: Chain) -> Chain:
    """Return a chain of the `uncut` splines in `basis`, with each model fitted on each side of the cuts."""
    steps, sides = cut_steps(basis), len(basis.cuts) + 1
    columns = by_side(basis, basis.interpolate(lambda x: uncut.evaluate(x, chain.columns)))
    names = [f"{name.replace(ZERO, 'a constant')} on each side" for name in chain.names]
    kept = (chain.stops > 0) | (steps.shape[1] == len(basis.cuts))  # a kink needs slopes
    stops = steps.shape[1] + sides * chain.stops[kept]
    return Chain(np.hstack([steps, columns]), stops, list(compress(names, kept)), chain.fills)


def polynomials(basis: Basis, degree: int) -> Chain:
    """Return the polynomials of each degree up to `degree`, spanned by ``cos(k arccos(2u - 1))``."""
    degrees = np.arange(degree + 1)
    columns = interpolants(basis, lambda u: np.cos(np.arccos(2 * u - 1)[:, None] * degrees[1:]))
    return Chain(columns, degrees, _polynomial_names(degree))


def cosines(basis: Basis, count: int) -> Chain:
    """Return the first 0, 1, ... `count` of cos(pi k u)."""
    counts = np.arange(count + 1)
    columns = interpolants(basis, lambda u: np.cos(np.pi * u[:, None] * counts[1:]))
    return Chain(columns, counts, _names(count, "cosine"))


def harmonics(basis: Basis, count: int) -> Chain:
    """Return the first `count` of cos(2 pi u), sin(2 pi u), cos(4 pi u), ..., a pair at a time."""
    frequency, is_sine = np.divmod(np.arange(2, count + 2), 2)
    columns = interpolants(basis, lambda u: np.cos(np.pi * (2 * u[:, None] * frequency - is_sine / 2)))
    pairs = (count + 1) // 2
    return Chain(columns, np.minimum(2 * np.arange(pairs + 1), count), _names(pairs, "harmonic"))


def haar(basis: Basis, budget: int, *, by_level: bool) -> Chain:
    """Return the left halves of dyadic intervals. Gram-Schmidt turns them into the design's Haar vectors."""
    levels = bisections([0, basis.cells])
    halves = [(a, (a + b) // 2) for level in levels for a, b in pairwise(level) if b - a > 1][:budget]
    cell = np.arange(basis.size) // basis.stride
    starts, stops = np.array(halves, dtype=np.intp).reshape(-1, 2).T
    columns = ((starts <= cell[:, None]) & (cell[:, None] < stops)) * basis.constant[:, None]
    sizes = np.arange(len(halves) + 1)
    if by_level:
        sizes = np.unique(np.minimum([len(level) - 2 for level in levels], len(halves)))
    names = [counted(size, "Haar wavelet") if size else ZERO for size in sizes.tolist()]
    return Chain(columns, sizes, names, fills=len(halves) == basis.size - 1)


def splines(basis: Basis, parts: int, fixed: tuple[int, ...]) -> Chain:
    """Return cubic splines on `parts` near-equal runs of cells, then on their halves, and so on.

    Every model has a knot at the edges numbered in `fixed`.
    """
    cells, edges = basis.cells, basis.edges
    supports, stops, names = _insertions(cells, parts, fixed, basis.periodic)
    carrier = basis if basis.is_spline else Basis.splines(edges, periodic=basis.periodic)
    if basis.periodic:
        turn, position = np.divmod(np.arange(-2 * cells - 3, 3 * cells + 1), cells)
        knots = edges[position] + turn * (edges[-1] - edges[0])
        unrolled = refine(knots, knots[supports + 2 * cells + 3])
        columns = carrier.fold @ unrolled.reshape(5, cells, -1).sum(axis=0)
    else:
        columns = refine(edges.take(np.arange(-3, cells + 4), mode="clip"), edges[supports])
    if not basis.is_spline:
        columns = carrier.pieces(columns).reshape(basis.size, -1)
    return Chain(columns, stops, names, fills=basis.is_spline and parts == 1 and not basis.periodic)


@lru_cache
def _insertions(
    cells: int, parts: int, fixed: tuple[int, ...], periodic: bool
) -> tuple[Indices, Indices, list[str]]:
    """Return B-splines as five edge numbers each: the coarsest model's, then one for each new knot."""
    levels = bisections([round(k * cells / parts) for k in range(parts + 1)])
    knots, stops, names = sorted({*levels[0][:-1], *fixed}), [0], [ZERO]

    def centred_on(place: int) -> list[int]:
        around = (divmod(place + step, len(knots)) for step in range(-2, 3))
        support = [turn * cells + knots[index] for turn, index in around]
        return support if periodic else [min(max(edge, 0), cells) for edge in support]

    # One B-spline is left out, since centring removes the constant.
    supports = [centred_on(place) for place in (range(1, len(knots)) if periodic else range(len(knots) + 2))]
    for level in levels if parts == 1 else levels[:-1]:
        for knot in sorted(set(level[:-1]).difference(knots)):
            place = bisect(knots, knot)
            knots.insert(place, knot)
            supports.append(centred_on(place))
        if len(supports) > stops[-1]:
            stops.append(len(supports))
            names.append(spline_name(len(knots), periodic))
    return np.array(supports, dtype=np.intp).reshape(-1, 5), np.array(stops), names


def spline_name(cells: int, periodic: bool) -> str:
    """Describe the cubic splines on this many cells."""
    if periodic:
        return f"periodic cubic splines with {counted(cells, 'knot')}"
    return f"cubic splines with {counted(cells - 1, 'interior knot')}" if cells > 1 else "a cubic"


@lru_cache
def _polynomial_names(degree: int) -> list[str]:
    low = [ZERO, "a straight line", "a parabola", "a cubic"]
    return low[: degree + 1] + [f"a polynomial of degree {k}" for k in range(4, degree + 1)]


@lru_cache
def _names(count: int, noun: str) -> list[str]:
    return [ZERO] + [counted(k, noun) for k in range(1, count + 1)]
