"""Cycles and steps in residuals along a term. Each stands out from its surroundings, as noise does not."""

import numpy as np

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

STEP = 4.3
"""A step is this many standard errors high, over both residuals together. Noise has one in 10,000 places."""


def steps(totals: Floats, weights: Floats, variance: Floats, least: float = 0.0) -> Indices:
    """Return the sub-cells just after which the mean residuals, ``totals / weights``, change abruptly.

    `totals` has a row for each kind of residual, and `variance` is that of the noise in each total, over its
    weight. A standard error is at least the typical change along the term. The summed squares of a
    step's z-scores must also exceed `least`.
    """
    filled = np.flatnonzero(weights)
    if len(filled) < 8 * SIDE or not len(totals):
        return filled[:0]
    table = np.vstack([weights, totals, variance * weights]).take(filled, 1)
    sums = np.sum([table[:, shift : len(filled) - SIDE + 1 + shift] for shift in range(SIDE)], 0)
    weight, (total, noise) = sums[0], sums[1:].reshape(2, len(totals), -1)
    mean, error = total / weight, noise / weight**2
    squares = (mean[:, SIDE:] - mean[:, :-SIDE]) ** 2 / (error[:, SIDE:] + error[:, :-SIDE] + TINY)
    typical = np.sort(squares)[:, squares.shape[1] // 2] / 0.675**2
    change = 1 / np.maximum(typical, 1) @ squares
    high = np.flatnonzero(change > max(STEP**2, least)).tolist()
    peaks = [i for i in high if change[i] == change[max(i - 2 * SIDE, 0) : i + 2 * SIDE + 1].max()]
    return filled[np.array(peaks, np.intp) + SIDE - 1]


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
