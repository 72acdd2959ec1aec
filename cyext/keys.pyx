"""Hashes of the rows' values, and their places among sorted ones."""

import numpy as np

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

ctypedef fused number:
    double
    int

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL  # odd, and near 2**64 over the golden ratio


cdef inline uint64_t mixed(uint64_t key, double value) noexcept nogil:
    cdef uint64_t bits
    value += 0.0  # which turns -0 into 0
    memcpy(&bits, &value, 8)
    key ^= bits
    key = (key ^ (key >> 32)) * GOLDEN
    return (key ^ (key >> 32)) * GOLDEN


def mix(uint64_t[::1] keys, const number[:] column):
    """Mix a column into the `keys`. The step is one to one, so one variable never has a collision."""
    cdef Py_ssize_t i
    if column.shape[0] != keys.shape[0]:
        raise ValueError("the column has the wrong length")
    with nogil:
        for i in range(keys.shape[0]):
            keys[i] = mixed(keys[i], column[i])


def places(const uint64_t[::1] ordered, const uint64_t[::1] keys):
    """Return ``ordered.searchsorted(keys)`` as int32, in O(1) a key if the `ordered` are evenly spread."""
    result = np.empty(keys.shape[0], dtype=np.int32)
    cdef int[::1] found = result
    cdef int count = ordered.shape[0], shift = 0, place = 0
    cdef uint64_t last = ordered[count - 1], bucket
    cdef Py_ssize_t i
    while last >> shift >= 8 * <uint64_t>count:
        shift += 1
    cdef int[::1] first = np.empty((last >> shift) + 1, dtype=np.intc)
    with nogil:
        for bucket in range(<uint64_t>first.shape[0]):
            while ordered[place] >> shift < bucket:
                place += 1
            first[bucket] = place
        for i in range(keys.shape[0]):
            place = count
            if keys[i] <= last:
                place = first[keys[i] >> shift]
                while ordered[place] < keys[i]:
                    place += 1
            found[i] = place
    return result


def group_tallies(const int[::1] groups, int count, const double[:] weights, const double[:] scores):
    """Return the sums of w, w**2, u, u**2 and u**4 in the first `count` groups, shape (5, count)."""
    result = np.zeros((count + 1, 5))
    cdef double[:, ::1] table = result
    cdef double* sums
    cdef double square
    cdef Py_ssize_t i
    if not weights.shape[0] == scores.shape[0] == groups.shape[0]:
        raise ValueError("the columns differ in length")
    with nogil:
        for i in range(groups.shape[0]):
            sums, square = &table[min(<unsigned int>groups[i], <unsigned int>count), 0], scores[i] * scores[i]
            sums[0] += weights[i]
            sums[1] += weights[i] * weights[i]
            sums[2] += scores[i]
            sums[3] += square
            sums[4] += square * square
    return np.ascontiguousarray(result[:count].T)
