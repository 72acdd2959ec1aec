"""Telling a cycle from serial noise: a cycle is a peak that towers over the spectrum around it."""

import numpy as np

from addcomp._kernels.moments import SUBCELLS
from addcomp.arrays import Floats

PEAK = 20.0
"""A peak is this many times the median beside it. Noise with a flat spectrum gets there once in a million."""

NEIGHBOURS = 41
"""Frequencies in that median, at half a cycle apart."""

OVERSAMPLING = 8
"""Points of the regular grid for each sub-cell, so that moving a sub-cell to the nearest hardly shifts its phase."""


def fastest_cycle(edges: Floats, totals: Floats) -> float:
    """Return the highest frequency, in cycles a unit, of a peak in the periodogram of `totals`; else 0.

    `totals` has a sum of residuals for each sub-cell between `edges`, for one level after another.
    """
    from scipy.ndimage import median_filter

    count = (len(edges) - 1) * SUBCELLS
    middles = np.interp((np.arange(count) + 0.5) / SUBCELLS, np.arange(len(edges)), edges)
    size, span = OVERSAMPLING * count, edges[-1] - edges[0]
    place = ((middles - edges[0]) / span * size).astype(np.intp)
    series = np.array([np.bincount(place, level, size + 1) for level in totals.reshape(-1, count)])
    # Padding to twice the length gives frequencies in half cycles, of which the sub-cells resolve `count`.
    power = (np.abs(np.fft.rfft(series, 2 * size)) ** 2).sum(0)[:count]
    level = median_filter(power, NEIGHBOURS, mode="reflect")
    # The fit has removed the slowest waves, so the side above a frequency may be the only fair measure.
    level = np.maximum(level, np.append(level[NEIGHBOURS // 2 :], level[-(NEIGHBOURS // 2) :])[:count])
    return float(np.flatnonzero(power > PEAK * level).max(initial=0) / 2 / span)
