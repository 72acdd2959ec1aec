"""Cycles and steps in residuals along a term. Each stands out from its surroundings, as noise does not."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from addcomp._kernels.moments import SUBCELLS
from addcomp.arrays import Floats, Indices
from addcomp.tolerances import TINY

PEAK = 20.0
"""A peak is this many times the median beside it. White noise has one in about 1 term of 400."""

NEIGHBOURS = 41
"""Frequencies in that median, at half a cycle apart."""

OVERSAMPLING = 8
"""Points of a regular grid for each sub-cell: moving it to the nearest then hardly shifts its phase."""

SIDE = 3
"""Filled sub-cells on each side of a possible step."""

STEP = 4.0
"""A step is this many standard errors high, and as many times the typical change along its term."""


def steps(totals: Floats, weights: Floats, variance: Floats | float) -> Indices:
    """Return the sub-cells just after which the mean residual, ``totals / weights``, changes abruptly.

    `variance` is that of the noise in each total, over its weight.
    """
    filled = np.flatnonzero(weights)
    if len(filled) < 8 * SIDE:
        return filled[:0]
    total, weight, noise = (
        np.convolve(each[filled], np.ones(SIDE), "valid") for each in (totals, weights, variance * weights)
    )
    mean, error = total / weight, noise / weight**2
    change = np.abs(mean[SIDE:] - mean[:-SIDE]) / np.sqrt(error[SIDE:] + error[:-SIDE] + TINY)
    highest = sliding_window_view(np.pad(change, 2 * SIDE), 4 * SIDE + 1).max(1)
    found = (change == highest) & (change > STEP * max(1.0, float(np.median(change)) / 0.675))
    return filled[np.flatnonzero(found) + SIDE - 1]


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
