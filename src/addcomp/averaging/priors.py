"""Gaussian priors for a smooth curve, each a set of functions with independent coefficients."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from addcomp.arrays import Floats
from addcomp.projection.target import Target

P = dict(
    flat=0.15,
    line=0.15,
    p2=0.06,
    p3=0.04,
    se=0.3,
    mat=0.15,
    warp=0.2,
    line_share=0.3,
    lo=0.5,
    hi=100.0,
    lstep=1.6,
    reach=4.5,
    win=0.0,
    band=0.0,
)


@dataclass(frozen=True)
class Prior:
    """The functions `columns` of a dictionary, with standard deviations `spread`, and a prior `weight`."""

    columns: slice
    spread: Floats
    weight: float


class Dictionary:
    """Functions of x, gathered so that all are interpolated at once, and the priors on them."""

    def __init__(self) -> None:
        self.priors: list[Prior] = []
        self.functions: list[Callable[[Floats], Floats]] = []
        self.size = 0

    def add(
        self, functions: Callable[[Floats], Floats], size: int, spreads: list[Floats], weight: float
    ) -> None:
        """Add `size` functions, and priors on the leading ones that share `weight` equally."""
        self.functions.append(functions)
        self.priors += [
            Prior(slice(self.size, self.size + len(s)), s, weight / len(spreads)) for s in spreads
        ]
        self.size += size

    def __call__(self, x: Floats) -> Floats:
        return np.hstack([functions(x) for functions in self.functions])


def dictionary(target: Target) -> Dictionary:
    """Return the priors for `target`. The first function is the line, unless the curve is periodic."""
    result, basis = Dictionary(), target.basis
    size = min(target.span.shape[1], basis.cells) + 4
    low, high = basis.edges[0], basis.edges[-1]
    if basis.periodic:
        cycles = np.arange(size) // 2 + 1
        phase = np.pi / 2 * (np.arange(size) % 2)
        frequency = 2 * np.pi * cycles

        def waves(x: Floats) -> Floats:
            return np.cos(np.outer((x - low) / (high - low), frequency) - phase)

        result.add(waves, size, [np.ones(2), *_stationary(frequency, 0.4), *_rough(frequency)], 1 - P["flat"])
        return result

    ends = target.scale(basis.edges[[0, -1]])

    def unit(x: Floats) -> Floats:
        return np.asarray((target.scale(x) - ends[0]) / (ends[1] - ends[0]))

    def powers(x: Floats) -> Floats:
        v = 2 * (x - low) / (high - low) - 1
        return np.column_stack([v, 1.5 * v * v, v * (2.5 * v * v - 1.5)])

    result.add(powers, 3, [], 0)
    result.priors += [
        Prior(slice(0, d), np.array([1, 1, 0.7][:d]), P[k])
        for d, k in ((1, "line"), (2, "p2"), (3, "p3"))
        if d < len(target.filled) or d == 1
    ]
    if len(target.filled) <= 3:
        return result
    frequency = np.pi / 2 * np.arange(1, size + 1)

    def sines(scale: Callable[[Floats], Floats], count: int) -> Callable[[Floats], Floats]:
        return lambda x: np.sin(np.outer(scale(x) + 0.5, frequency[:count]))

    result.add(sines(unit, size), size, _stationary(frequency, 1.0), P["se"])
    start = result.size - size
    result.priors += [Prior(slice(start, start + size), s, P["mat"] / 3) for s in _rough(frequency)]
    warps = []
    for c in P.get("warps", (10.0,)):
        warps += [
            lambda x, c=c: np.log1p(c * unit(x)) / np.log1p(c),
            lambda x, c=c: np.log1p(c * (1 - unit(x))) / np.log1p(c),
        ]
    middle = (np.interp(0.5, target.shares, target.marginal.values) - low) / (high - low)
    if 0 < min(middle, 1 - middle) < 0.15:
        side, m = (low, middle) if middle < 0.5 else (high, 1 - middle)
        c = (1 - 2 * m) / m**2
        warps.append(lambda x: np.log1p(c * np.abs(x - side) / (high - low)) / np.log1p(c))
    for warp in warps:
        spreads = _stationary(frequency, 1.0)[::2][: P.get("nwarp", 4)]
        count = len(spreads[-1])
        result.add(sines(warp, count), count, spreads, P["warp"] / len(warps))
    return result


def _stationary(frequency: Floats, longest: float) -> list[Floats]:
    """Squared-exponential spectra, from the `longest` length to the shortest that the functions resolve."""
    spreads, length = [], longest
    while True:
        count = max(int(frequency.searchsorted(P["reach"] / length)) + 2, 4)
        spreads.append(np.exp(-((frequency[:count] * length) ** 2) / 4))
        length /= P["lstep"]
        if frequency[-1] * length < 2.5:
            return spreads


def _rough(frequency: Floats) -> list[Floats]:
    """Matern spectra with 0, 1 and 2 derivatives."""
    return [(1 + frequency**2 / 4) ** (-q / 2) for q in P.get("qs", (1, 2, 3))]
