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
    """Return distinct values and their ranks: the least, `count` evenly spaced ones, and the one after each."""
    values, ranks = np.empty(2 * count + 1), np.empty(2 * count + 1)
    cdef double[::1] value = values, rank = ranks
    cdef Py_ssize_t size = ordered.shape[0], reached = 0, found = 0, i, position
    with nogil:
        for i in range(2 * count + 1):
            position = (i + 1) // 2 * size // count - 1 if i % 2 else reached
            if i % 2 == 0 and found > 1 and rank[found - 2] > i // 2 * size // count - 1:
                continue  # the value after this order statistic is already in
            if reached <= position < size:
                reached = run_end(ordered, position)
                value[found], rank[found] = ordered[position], reached
                found += 1
    return values[:found], ranks[:found]
