"""Gaussian priors for a smooth curve, each a set of functions with independent coefficients.

The weights and grids here are round numbers, chosen by comparing a few settings in simulations.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from addcomp.arrays import Floats, Indices
from addcomp.limits import MAX_CELLS
from addcomp.projection.target import Target

FLAT = 0.2
POLYNOMIALS = (0.2, 0.06, 0.03)
STATIONARY, ROUGH, OSCILLATING = 0.3, 0.05, 0.03
AT_AN_END, DRIFTING, INSIDE = 0.2, 0.02, 0.15
"""Prior weights: of zero, of each degree, of the three kinds of spectrum, and of the three kinds of warp."""

AROUND_LINE = 0.3
"""The share of each prior that is centred on a line."""

END_STRETCH, DRIFT_STRETCH = 25.0, 6.0
"""How much faster a curve may change at one end than at the other: a lot, or as waves that slow down."""

FOCI, FOCUS_WIDTH = np.linspace(0, 1, 5), 0.18
"""Places around which a curve may do most of its changing, and the half width of each."""

END_LENGTHS, DRIFT_LENGTHS, FOCUS_LENGTHS = (1.0, 0.4, 0.15), (0.07,), (0.8, 0.35)
LENGTH_STEP = 1.7
REACH = 4.2
"""Frequency times length beyond which a squared-exponential spectrum, at 1e-4 of its peak, is cut."""

FEW_VALUES = 20
"""Distinct values of x below which a jump or a fast wave cannot be told from a steep slope."""

Spectrum = tuple[int, Floats]
"""The first function that a prior uses, and the standard deviations from there on."""


@dataclass(frozen=True)
class Priors:
    """Priors on runs of neighbouring functions: each has a `first` function and a `weight`.

    `spreads` holds their standard deviations one after another, cut at `bounds`.
    """

    first: Indices
    bounds: Indices
    spreads: Floats
    weights: Floats

    @classmethod
    def of(cls, families: list[tuple[float, list[Spectrum]]]) -> "Priors":
        """Share each family's weight equally among its spectra."""
        members = [(weight / len(spectra), *each) for weight, spectra in families for each in spectra]
        weights, first, spreads = zip(*members, strict=True)
        return cls(
            np.array(first), np.cumsum([0, *map(len, spreads)]), np.concatenate(spreads), np.array(weights)
        )


def dictionary(target: Target) -> tuple[Floats, Priors]:
    """Return functions as coefficients of the target's basis, and priors on them.

    Unless the curve is periodic, the first function is the line, and the first prior is on it alone.
    """
    basis, distinct = target.basis, len(target.filled)
    # Sines of a quarter cycle a cell are plenty, unless the cells were multiplied to follow fast waves.
    most = min(target.span.shape[1], basis.cells) if basis.cells < 256 else min(2 * basis.cells, MAX_CELLS)
    size = min(most, _needed(target)) // 4 * 4 + 4
    low, high = basis.edges[0], basis.edges[-1]
    if basis.periodic:
        return basis.interpolate(lambda x: cycles((x - low) / (high - low), size)), _periodic_priors(size)
    if distinct <= 3:
        return basis.interpolate(lambda x: _powers((x - low) / (high - low))), _polynomial_priors(distinct)
    steps = np.empty((basis.size, 0))
    if distinct < FEW_VALUES and basis.is_spline:
        # Waves faster than the widest gap would swing inside it, so a random walk stands in for them.
        values = target.marginal.values
        size = min(size, 2 + int(2.01 / np.diff(target.unit(values)).max()))
        ranks = np.interp(basis.centres, values, np.arange(distinct)) + target.unit(basis.centres) * distinct
        steps = np.tri(basis.size)[:, 1:] * np.sqrt(np.abs(np.diff(ranks)))
    median = (np.interp(0.5, target.shares, target.marginal.values) - low) / (high - low)
    skewed = 0 < min(median, 1 - median) < 0.15

    def functions(x: Floats) -> Floats:
        straight, u = (x - low) / (high - low), target.unit(x)
        ends = [_stretched(u, END_STRETCH), _stretched(1 - u, END_STRETCH)]
        drifts = [_stretched(u, DRIFT_STRETCH), _stretched(1 - u, DRIFT_STRETCH)]
        if skewed:  # nearly the log scale: the stretch that takes the median to the middle
            near = min(median, 1 - median)
            ends.append(_stretched(straight if median < 0.5 else 1 - straight, (1 - 2 * near) / near**2))
        angle = np.arctan((u[:, None] - FOCI) / FOCUS_WIDTH)
        start, stop = np.arctan(-FOCI / FOCUS_WIDTH), np.arctan((1 - FOCI) / FOCUS_WIDTH)
        return np.hstack(
            [
                _powers(straight),
                _sines(u[:, None], size),
                _sines(np.transpose(ends), min(_count(END_LENGTHS[-1]), size)),
                _sines(np.transpose(drifts), min(_count(DRIFT_LENGTHS[-1]), size)),
                _sines((angle - start) / (stop - start), min(_count(FOCUS_LENGTHS[-1]), size)),
            ]
        )

    return np.hstack([basis.interpolate(functions), steps]), _priors(size, 2 + bool(skewed), steps.shape[1])


def _needed(target: Target) -> int:
    """Return a count of sines well past the joint fit's detail, and past any left in its residuals."""
    projection = target.projection
    left = projection.score - projection.information @ target.pilot
    energy = np.convolve(
        left**2 / (projection.variance * projection.information.diagonal() + 1e-300), np.ones(6)
    )
    return max(int(24 + 2.5 * target.degrees), 16 + 3 * int(np.flatnonzero(energy > 22).max(initial=0)))


def cycles(u: Floats, count: int) -> Floats:
    """Return the first `count` cosines and sines of period 1."""
    order = np.arange(count)
    return np.asarray(np.cos(np.outer(u, 2 * np.pi * (order // 2 + 1)) - np.pi / 2 * (order % 2)))


def _powers(u: Floats) -> Floats:
    v = 2 * u - 1
    return np.column_stack([v, 1.5 * v * v, v * (2.5 * v * v - 1.5)])


def _stretched(u: Floats, stretch: float) -> Floats:
    return np.asarray(np.log1p(stretch * np.maximum(u, 0)) / np.log1p(stretch))


def _sines(scales: Floats, count: int) -> Floats:
    """Return sines on twice the range of each scale, so that its ends are free."""
    return np.sin((scales[:, :, None] + 0.5) * _frequencies(count)).reshape(len(scales), -1)


def _frequencies(count: int) -> Floats:
    return np.pi / 2 * np.arange(1.0, count + 1)


def _count(length: float) -> int:
    return int(REACH / length * 2 / np.pi) + 2


@lru_cache(maxsize=4)
def _polynomial_priors(distinct: int) -> Priors:
    return Priors.of(_polynomials()[: max(distinct - 1, 1)])


def _polynomials() -> list[tuple[float, list[Spectrum]]]:
    return [
        (weight, [(0, np.array([1.0, 1.0, 0.7][:degree]))]) for degree, weight in enumerate(POLYNOMIALS, 1)
    ]


@lru_cache(maxsize=256)
def _priors(size: int, ends: int, steps: int) -> Priors:
    families = [*_polynomials(), *_spectra(3, _frequencies(size), 1.0)]
    first = 3 + size
    warps = (AT_AN_END, ends, END_LENGTHS), (DRIFTING, 2, DRIFT_LENGTHS), (INSIDE, len(FOCI), FOCUS_LENGTHS)
    for weight, scales, lengths in warps:
        frequency = _frequencies(min(_count(lengths[-1]), size))
        starts = first + len(frequency) * np.arange(scales)
        families.append(
            (weight, [(int(start), _bell(frequency, each)) for start in starts for each in lengths])
        )
        first += len(frequency) * scales
    return Priors.of(families + [(ROUGH, [(first, np.ones(steps))])] * bool(steps))


@lru_cache(maxsize=256)
def _periodic_priors(size: int) -> Priors:
    frequency = 2 * np.pi * (np.arange(size) // 2 + 1.0)
    return Priors.of([(POLYNOMIALS[0], [(0, np.ones(2))]), *_spectra(0, frequency, 0.4)])


def _spectra(first: int, frequency: Floats, longest: float) -> list[tuple[float, list[Spectrum]]]:
    """Return stationary priors: squared-exponential, Matern, and narrow bands for oscillations."""
    lengths = max(int(np.log(frequency[-1] * longest / 2.5) / np.log(LENGTH_STEP)), 0) + 1
    bands = []
    for centre in 8 * 1.25 ** np.arange(max(np.log(frequency[-1] / 10.4) / np.log(1.25), 0)):
        width = 0.15 * centre + 0.8
        low, high = frequency.searchsorted([centre - 3 * width, centre + 3 * width])
        if high > low:
            bands.append((first + int(low), np.exp(-(((frequency[low:high] - centre) / width) ** 2) / 4)))
    return [
        (STATIONARY, [(first, _bell(frequency, longest / LENGTH_STEP**step)) for step in range(lengths)]),
        (ROUGH, [(first, (1 + frequency**2 / 4) ** -power) for power in (0.5, 1.1)]),
        (OSCILLATING, bands),
    ]


def _bell(frequency: Floats, length: float) -> Floats:
    count = max(int(frequency.searchsorted(REACH / length)) + 2, 4)
    return np.exp(-((frequency[:count] * length) ** 2) / 4)
