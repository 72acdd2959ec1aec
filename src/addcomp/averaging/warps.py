"""Monotone maps of [0, 1] onto itself. A stationary process on one changes fastest where it is steepest."""

import numpy as np

from addcomp.arrays import Floats
from addcomp.projection.target import Target

END_STRETCH, DRIFT_STRETCH = 25.0, 6.0
"""How much faster a curve may change at one end than at the other: a lot, or as waves that slow down."""

FOCI, FOCUS_WIDTH = np.linspace(0, 1, 5), 0.18
"""Places around which a curve may do most of its changing, and a half width at which they overlap."""

SKEWED = 0.15
"""With its median within this share of the range from an end, x is tried on nearly the log scale too."""


def skewed_median(target: Target) -> float | None:
    """Return the median of x as a share of its range, or None unless x is skewed."""
    low, high = target.basis.edges[[0, -1]]
    median = float((np.interp(0.5, target.shares, target.marginal.values) - low) / (high - low))
    return median if 0 < min(median, 1 - median) < SKEWED else None


def warped_scales(linear: Floats, unit: Floats, median: float | None) -> tuple[Floats, Floats, Floats]:
    """Return the scales that stretch an end, drift, and stretch around a focus; each (points, scales).

    `linear` is x as a share of its range, and `unit` the same with outlying x drawn in. The
    `median` of a skewed x adds the stretch that takes it to 1/2.
    """
    ends = [_logarithmic(u, END_STRETCH) for u in (unit, 1 - unit)]
    drifts = [_logarithmic(u, DRIFT_STRETCH) for u in (unit, 1 - unit)]
    if median is not None:
        u, near = (linear, median) if median < 0.5 else (1 - linear, 1 - median)
        ends.append(_logarithmic(u, (1 - 2 * near) / near**2))
    return np.transpose(ends), np.transpose(drifts), _focused(unit)


def scale_counts(*, skewed: bool) -> tuple[int, int, int]:
    """Return how many scales of each kind `warped_scales` gives."""
    return 2 + skewed, 2, len(FOCI)


def _logarithmic(u: Floats, stretch: float) -> Floats:
    """Return ``log(1 + stretch u) / log(1 + stretch)``."""
    return np.asarray(np.log1p(stretch * np.maximum(u, 0)) / np.log1p(stretch))


def _focused(u: Floats) -> Floats:
    """Return ``arctan((u - focus) / width)`` rescaled to [0, 1], shape (points, foci)."""
    start, stop = np.arctan(-FOCI / FOCUS_WIDTH), np.arctan((1 - FOCI) / FOCUS_WIDTH)
    return np.asarray((np.arctan((u[:, None] - FOCI) / FOCUS_WIDTH) - start) / (stop - start))
