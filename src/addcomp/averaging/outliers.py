"""Winsorising of a weighted scatter that keeps its local means."""

import numpy as np

from addcomp.arrays import Floats

OUTLYING = 2.5
"""Standard errors from the running median at which a point is winsorised: about 1% of normal points."""

CONFIRMED = 4.0
"""A point that is this many of its own rows' standard errors away is signal: the rows agree on it."""


def outlying_part(y: Floats, smooth: Floats, error: Floats, own_error: Floats) -> Floats:
    """Return y less its winsorised value. All arrays have shape (points,).

    An outlier is far from the running median both of y and of its residuals from `smooth`; a jump
    is not. `error` is the standard error under the noise model, and `own_error` that from the
    scatter of the point's own rows.
    """
    plain, detrended = running_median(y), smooth + running_median(y - smooth)
    margin = OUTLYING * np.maximum(error, running_median(error))  # the median is no surer than its points
    excess = y - np.clip(y, np.minimum(plain, detrended) - margin, np.maximum(plain, detrended) + margin)
    return np.where(np.abs(y - detrended) > CONFIRMED * own_error, 0.0, excess)


def running_mean(values: Floats, weight: Floats, half: int) -> Floats:
    """Return the weighted mean of the values within `half` places of each."""
    index = np.arange(len(values))
    low, high = np.maximum(index - half, 0), np.minimum(index + half + 1, len(values))
    mass, total = np.append(0, weight.cumsum()), np.append(0, (weight * values).cumsum())
    return np.asarray((total[high] - total[low]) / (mass[high] - mass[low]))


def running_median(values: Floats) -> Floats:
    """Return medians of five; near an end, that of the five nearest."""
    a, b, c, d, e = values[:-4], values[1:-3], values[2:-2], values[3:-1], values[4:]
    low, high = np.maximum(np.minimum(a, b), np.minimum(c, d)), np.minimum(np.maximum(a, b), np.maximum(c, d))
    middle = np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), e))
    return np.concatenate([middle[[0, 0]], middle, middle[[-1, -1]]])
