"""Evenly spaced order statistics of a sorted column, with ties kept whole."""

import numpy as np


cdef inline Py_ssize_t run_end(const double[::1] ordered, Py_ssize_t position) noexcept nogil:
    """Return the number of values at or below the one at `position`, by doubling steps and then halving."""
    cdef Py_ssize_t step = 1, size = ordered.shape[0]
    cdef double value = ordered[position]
    while position + step < size and ordered[position + step] == value:
        position += step
        step *= 2
    while step > 1:
        step //= 2
        if position + step < size and ordered[position + step] == value:
            position += step
    return position + 1


def order_statistics(const double[::1] ordered, Py_ssize_t count):
    """Return the least value, `count` evenly spaced ones and the one after each, with their ranks."""
    values, ranks = np.empty(2 * count + 2), np.empty(2 * count + 2)
    cdef double[::1] value = values, rank = ranks
    cdef Py_ssize_t size = ordered.shape[0], reached = 0, found = 0, i, end
    with nogil:
        for i in range(count + 1):
            end = run_end(ordered, max(i * size // count - 1, 0))
            if end > reached:
                value[found], rank[found], reached = ordered[end - 1], end, end
                found += 1
            if end == reached < size:
                reached = run_end(ordered, end)
                value[found], rank[found] = ordered[end], reached
                found += 1
    return values[:found], ranks[:found]
