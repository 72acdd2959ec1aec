"""Weighted sums of the rows before each row of a series, in O(columns) a row whatever the lags."""

import numpy as np

from dispatch cimport hot

include "vectors.pxi"


cdef hot taper_row(
    const double* row, double scale, double gap, double slope, Py_ssize_t count, double* sums,
    double* moments, double* out,
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        moments[j] += gap * sums[j]
        out[j] = sums[j] - slope * moments[j] + 0.5 * scale * row[j]
        sums[j] += scale * row[j]
    return 0


cdef inline int check_rows(const double[:, :] values, Py_ssize_t length) except -1:
    if values.shape[0] != length or (values.shape[1] > 1 and values.strides[1] != sizeof(double)):
        raise ValueError("expected contiguous rows, with one number for each")
    return 0


def tapered(
    const double[:, :] values, const double[::1] scale, const double[::1] places, double reach,
    double slope, Py_ssize_t first, Py_ssize_t stop,
):
    """Return, for t from `first` to `stop`, ``x_t / 2 + sum of (1 - slope d) x_s`` over earlier rows s.

    x is `values` times `scale`, and d is the distance of two rising `places`, up to `reach`. Each call starts
    its running sums afresh, so blocks of rows bound their rounding error.
    """
    check_rows(values, scale.shape[0])
    check_rows(values, places.shape[0])
    if not 0 <= first < stop <= values.shape[0]:
        raise ValueError("the rows are out of range")
    result = np.empty((stop - first, values.shape[1]))
    cdef double[:, ::1] out = result, window = np.zeros((2, values.shape[1]))  # the sums of x and of d x
    cdef Py_ssize_t count = values.shape[1], oldest = first, t
    cdef double now = places[first]
    with nogil:
        while count and oldest and now - places[oldest - 1] <= reach:
            oldest -= 1
            add_multiple(scale[oldest], &values[oldest, 0], count, &window[0, 0])
            add_multiple(scale[oldest] * (now - places[oldest]), &values[oldest, 0], count, &window[1, 0])
        for t in range(first, stop if count else first):
            while oldest < t and places[t] - places[oldest] > reach:
                add_multiple(-scale[oldest], &values[oldest, 0], count, &window[0, 0])
                add_multiple(scale[oldest] * (places[oldest] - now), &values[oldest, 0], count, &window[1, 0])
                oldest += 1
            if oldest == t:
                window[:, :] = 0.0
            taper_row(
                &values[t, 0], scale[t], places[t] - now, slope, count, &window[0, 0],
                &window[1, 0], &out[t - first, 0],
            )
            now = places[t]
    return result


cdef hot fade_row(double link, Py_ssize_t count, double* carried, double* row) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        # The addition keeps a fading sum from the slow subnormal numbers.
        row[j] = carried[j] = row[j] + (link * carried[j] + 1e-200)
    return 0


def accumulate(double[:, :] values, const double[:] links, double[::1] carried):
    """Replace each row by itself plus its link times the row before, as replaced.

    `carried` comes before the first row, and is left equal to the last.
    """
    check_rows(values, links.shape[0])
    if carried.shape[0] != values.shape[1]:
        raise ValueError("expected one carried number for each column")
    cdef Py_ssize_t t
    with nogil:
        for t in range(values.shape[0] if values.shape[1] else 0):
            fade_row(links[t], values.shape[1], &carried[0], &values[t, 0])
