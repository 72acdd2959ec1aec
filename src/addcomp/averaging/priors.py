"""Gaussian priors for a smooth curve, each a set of functions with independent coefficients.

The weights and grids here are round numbers, chosen by comparing a few settings in simulations.
"""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from addcomp.arrays import Floats, Indices
from addcomp.averaging import spectra
from addcomp.averaging.warps import scale_counts, skewed_median, warped_scales
from addcomp.limits import MAX_CELLS
from addcomp.linear_algebra import independent, whiten
from addcomp.projection.target import Target
from addcomp.tolerances import TINY

Member = tuple[int, Floats]
"""One prior: the first function that it uses, and the standard deviations from there on."""

Family = tuple[float, list[Member]]
"""A weight, and the priors that share it equally."""


class WarpedFamily(NamedTuple):
    """Squared-exponential priors of decreasing `lengths` on each scale of one kind."""

    weight: float
    lengths: tuple[float, ...]

    def sines(self, most: int) -> int:
        """Return the number of sines on each scale."""
        return min(spectra.sines_for(self.lengths[-1]), most)


FLAT, STATIONARY, OSCILLATING = 0.45, 0.4, 0.04
"""Weights of the zero curve, and of the squared-exponential and narrow-band families."""

ROUGH = (0.04, 0.15)
"""Weights of the two Matern processes."""

WALK = 0.1
"""The weight of the random walk."""

POLYNOMIALS = ((0.65, (1.0,)), (0.03, (1.0, 1.0)), (0.015, (1.0, 1.0, 0.7)))
"""For degrees 1 to 3: the weight, and the standard deviations of the Legendre coefficients."""

WARPED = (WarpedFamily(0.1, (1.0, 0.4, 0.15)), WarpedFamily(0.02, (0.07,)), WarpedFamily(0.12, (0.8, 0.35)))
"""On the scales that stretch an end, that drift, and that stretch around a focus."""

MONOTONE = (0.06, 0.2, 0.15)
"""Weights of each kind of warped scale as curves in their own right: concave, convex and S-shaped."""

AROUND_LINE = (0.55, 0.15)
"""The share that is centred on a line, of a prior on one function and of one on several."""

LONGEST_PERIODIC = 0.4
"""The longest length scale on a circle. It already leaves little but the first harmonic."""

FEW_VALUES = 20
"""Distinct values of x below which a jump or a fast wave cannot be told from a steep slope."""

MANY_CELLS = 256
"""Cells from which the basis is taken to have been refined to follow fast waves."""


@dataclass(frozen=True)
class Priors:
    """Priors on runs of neighbouring functions: each has a `first` function and a `weight`.

    Prior k has the standard deviations ``spreads[bounds[k]:bounds[k + 1]]``.
    """

    first: Indices
    bounds: Indices
    spreads: Floats
    weights: Floats

    @classmethod
    def of(cls, families: list[Family]) -> "Priors":
        """Share each family's weight equally among its members."""
        rows = [(weight / len(members), *each) for weight, members in families for each in members]
        weights, first, spreads = zip(*rows, strict=True)
        return cls(
            np.array(first), np.cumsum([0, *map(len, spreads)]), np.concatenate(spreads), np.array(weights)
        )


def dictionary(target: Target) -> tuple[Floats, Priors]:
    """Return functions as coefficients of the target's basis, shape (basis, functions), and priors on them.

    Unless the curve is periodic, the first function is the line, and the first prior is on it alone.
    """
    basis, distinct, count = target.basis, len(target.filled), _sine_count(target)
    if basis.periodic:
        return basis.interpolate(lambda x: cycles(_linear(target, x), count)), _periodic_priors(count)
    if distinct <= len(POLYNOMIALS):
        polynomials = Priors.of(_polynomial_families()[: max(distinct - 1, 1)])
        return basis.interpolate(lambda x: _legendre(_linear(target, x))), polynomials
    walk = np.empty((basis.size, 0))
    if distinct < FEW_VALUES and basis.is_spline:
        count, walk = min(count, _sines_across_gaps(target)), _random_walk(target)
    median = skewed_median(target)
    functions = basis.interpolate(lambda x: _functions(target, x, count, median))
    functions = np.hstack([functions, walk]) if walk.size else functions
    return functions, _priors(count, median is not None, walk.shape[1])


def cycles(u: Floats, count: int) -> Floats:
    """Return the first `count` of cos(2 pi u), sin(2 pi u), cos(4 pi u), ..., shape (points, count)."""
    return np.asarray(np.cos(np.outer(u, _harmonics(count)) - np.pi / 2 * (np.arange(count) % 2)))


def _harmonics(count: int) -> Floats:
    return 2 * np.pi * (np.arange(count) // 2 + 1.0)


def _linear(target: Target, x: Floats) -> Floats:
    """Return x as a share of its range."""
    edges = target.basis.edges
    return np.asarray((x - edges[0]) / (edges[-1] - edges[0]))


def _legendre(u: Floats) -> Floats:
    """Return the Legendre polynomials of degree 1 to 3 on [0, 1], up to constants."""
    v = 2 * u - 1
    return np.column_stack([v, 1.5 * v * v, v * (2.5 * v * v - 1.5)])


def _functions(target: Target, x: Floats, count: int, median: float | None) -> Floats:
    """Return the polynomials, `count` sines, the sines of each warped scale and the scales themselves."""
    linear, unit = _linear(target, x), target.unit(x)
    kinds = warped_scales(linear, unit, median)
    warped = zip(WARPED, kinds, strict=True)
    sines = [spectra.sines(scales, family.sines(count)) for family, scales in warped]
    return np.hstack([_legendre(linear), spectra.sines(unit[:, None], count), *sines, *kinds])


def _random_walk(target: Target) -> Floats:
    """Return the steps of a random walk over the basis's coefficients, shape (basis, basis - 1).

    It stands in for fast waves when x has few values. Its clock is the rank of x plus x itself on
    the same range, so that close values can differ and wide gaps allow more.
    """
    centres, distinct = target.basis.centres, len(target.filled)
    clock = np.interp(centres, target.marginal.values, np.arange(distinct)) + target.unit(centres) * distinct
    return np.asarray(np.tri(target.basis.size)[:, 1:] * np.sqrt(np.abs(np.diff(clock))))


def _sines_across_gaps(target: Target) -> int:
    """Return two more sines than make half a cycle in the widest gap; faster ones would swing inside it."""
    return 2 + int(2.01 / np.diff(target.unit(target.marginal.values)).max())  # not 2: equal gaps would tie


def _sine_count(target: Target) -> int:
    """Return a count of sines well past the joint fit's detail, and past any left in its residuals.

    One sine a cell, a quarter cycle, is plenty unless the cells were refined. The count is raised
    to a multiple of 4, so that fits share cached priors.
    """
    cells = target.basis.cells
    most = min(target.span.shape[1], cells) if cells < MANY_CELLS else min(2 * cells, MAX_CELLS)
    degrees = target.degrees if target.penalty.any() else _last_wave(target)
    needed = max(int(24 + 2.5 * degrees), 16 + 3 * _last_misfit(target))
    return (min(most, needed) // 4 + 1) * 4


def _last_misfit(target: Target) -> int:
    """Return the last column, in order of frequency, at which the joint fit's residuals show signal."""
    projection = target.projection
    score = projection.score - projection.information @ target.pilot
    return _last_signal(score**2 / (projection.variance * projection.information.diagonal() + TINY))


def _last_wave(target: Target) -> int:
    """Return the last half cycle along the cells that adds signal, for a joint fit that shrinks nothing."""
    projection, edges, count = target.projection, target.basis.edges, target.span.shape[1]
    place = partial(np.interp, xp=edges, fp=np.linspace(0, np.pi, len(edges)))
    waves = target.basis.interpolate(lambda x: np.cos(np.outer(place(x), np.arange(1, count + 1))))
    waves = target.coordinates(waves)
    kept, factor = independent(waves.T @ projection.noise @ waves)
    return _last_signal(whiten(factor, (projection.score @ waves)[kept]) ** 2)


def _last_signal(squares: Floats) -> int:
    """Sum neighbouring squared z-scores, and return the last sum that chi-squared exceeds at about 0.1%."""
    neighbours, critical = 6, 22
    return int(
        np.flatnonzero(np.convolve(np.append(squares, 0), np.ones(neighbours)) > critical).max(initial=0)
    )


@lru_cache
def _priors(count: int, skewed: bool, steps: int) -> Priors:
    """Return the priors on the columns of `_functions`, and on a random walk of `steps` after them."""
    first = len(POLYNOMIALS)
    families = _polynomial_families() + _stationary_families(first, spectra.frequencies(count), 1.0)
    first += count
    for family, scales in zip(WARPED, scale_counts(skewed=skewed), strict=True):
        sines = family.sines(count)
        spreads = [spectra.squared_exponential(spectra.frequencies(sines), each) for each in family.lengths]
        families.append((family.weight, [(first + sines * i, s) for i in range(scales) for s in spreads]))
        first += sines * scales
    for weight, scales in zip(MONOTONE, scale_counts(skewed=skewed), strict=True):
        families.append((weight, [(first + i, np.ones(1)) for i in range(scales)]))
        first += scales
    if steps:
        families.append((WALK, [(first, np.ones(steps))]))
    return Priors.of(families)


@lru_cache
def _periodic_priors(count: int) -> Priors:
    """Return the priors on `count` of `cycles`. The first harmonic takes the weight of the line."""
    first_harmonic = (POLYNOMIALS[0][0], [(0, np.ones(2))])
    return Priors.of([first_harmonic, *_stationary_families(0, _harmonics(count), LONGEST_PERIODIC)])


def _polynomial_families() -> list[Family]:
    return [(weight, [(0, np.array(spreads))]) for weight, spreads in POLYNOMIALS]


def _stationary_families(first: int, frequency: Floats, longest: float) -> list[Family]:
    """Return the stationary priors on waves of the given `frequency`, which start at function `first`."""
    lengths = spectra.length_scales(frequency, longest)
    return [
        (STATIONARY, [(first, spectra.squared_exponential(frequency, each)) for each in lengths]),
        *(
            (w, [(first, spectra.matern(frequency, each))])
            for w, each in zip(ROUGH, spectra.SMOOTHNESS, strict=True)
        ),
        (OSCILLATING, [(first + low, spreads) for low, spreads in spectra.narrow_bands(frequency)]),
    ]
