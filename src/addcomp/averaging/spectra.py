"""Stationary Gaussian processes on [0, 1], as sums of sines with independent coefficients.

A process with spectral density S is close to ``sum_j sqrt(S(w_j)) z_j sin(w_j (u + 1/2))``, for
standard normal z and ``w_j = j pi / 2``. The sines vanish at -1/2 and 3/2, which leaves the ends of
[0, 1] free. A spectrum is ``sqrt(S(w_j))``, shape (sines,), up to a factor.
"""

import numpy as np

from addcomp._kernels.cells import harmonics
from addcomp.arrays import Floats

CUTOFF = 4.2
"""Frequency times length at which a squared-exponential density, at 1e-4 of its peak, is cut."""

LENGTH_STEP, FINEST = 1.7, 2.5
"""The ratio of neighbouring length scales, and the shortest one times the highest frequency.

The sines still carry 99% of the variance at that length.
"""

SMOOTHNESS = (0.5, 1.7)
"""Of the Matern processes: one with no derivative, and one with a first but no second."""


def frequencies(count: int) -> Floats:
    """Return ``w_j = j pi / 2`` for j = 1 to `count`."""
    return np.pi / 2 * np.arange(1.0, count + 1)


def sines(scales: Floats, count: int) -> Floats:
    """Return `count` sines of each column of `scales`, shape (points, columns * count)."""
    return harmonics(np.pi / 2 * (scales + 0.5), count)


def sines_for(length: float) -> int:
    """Return how many sines pass the cutoff of a squared-exponential process, with one to spare."""
    return int(CUTOFF / length * 2 / np.pi) + 2


def squared_exponential(frequency: Floats, length: float) -> Floats:
    """Return the root of ``S(w) = exp(-(w length)^2 / 2)``, to two sines past the cutoff and at least 4."""
    count = max(int(frequency.searchsorted(CUTOFF / length)) + 2, 4)
    return np.exp(-((frequency[:count] * length) ** 2) / 4)


def length_scales(frequency: Floats, longest: float) -> list[float]:
    """Return a geometric grid from `longest` down to the shortest length that the sines can carry."""
    steps = max(int(np.log(frequency[-1] * longest / FINEST) / np.log(LENGTH_STEP)), 0)
    return [longest / LENGTH_STEP**step for step in range(steps + 1)]


def matern(frequency: Floats, smoothness: float) -> Floats:
    """Return the root of ``S(w) = (1 + (w / 2)^2)^-(smoothness + 1/2)``."""
    return np.asarray((1 + (frequency / 2) ** 2) ** (-(smoothness + 0.5) / 2))


def narrow_bands(frequency: Floats) -> list[tuple[int, Floats]]:
    """Return the first sine and the spectrum of each band, ``S(w) = exp(-((w - centre) / width)^2 / 2)``.

    The centres run from a little over one cycle to about two widths below the highest frequency.
    Neighbours are less than two widths apart, so that no frequency falls between them, and each band
    is cut at three widths.
    """
    lowest, step, headroom = 8, 1.25, 1.3
    count = max(np.log(frequency[-1] / (headroom * lowest)) / np.log(step), 0)
    bands = []
    for centre in lowest * step ** np.arange(count):
        width = 0.15 * centre + 0.8
        low, high = frequency.searchsorted(centre + 3 * width * np.array([-1, 1]))
        if high > low:
            bands.append((int(low), np.exp(-(((frequency[low:high] - centre) / width) ** 2) / 4)))
    return bands
