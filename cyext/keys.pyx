"""Hashes of the rows' values, to number them or to find their places among sorted ones."""

import numpy as np

from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

ctypedef fused number:
    double
    int

cdef enum:
    TABLE_BITS = 13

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


def lowest_distinct(keys, Py_ssize_t most):
    """Return the `most` lowest distinct `keys`, in order."""
    result = np.sort(keys)
    cdef uint64_t[::1] ordered = result
    cdef Py_ssize_t i = 1, count = min(1, ordered.shape[0])
    cdef uint64_t key, before = ordered[0] if count else 0
    with nogil:
        while i < ordered.shape[0] and count < most:
            ordered[count] = key = ordered[i]
            i, count, before = i + 1, count + (key != before), key
    return result[:count].copy()


def places(const uint64_t[::1] ordered, const uint64_t[::1] keys):
    """Return ``ordered.searchsorted(keys)`` as int32, in O(1) a key if the `ordered` are evenly spread."""
    result = np.empty(keys.shape[0], dtype=np.int32)
    cdef int[::1] found = result
    cdef int count = ordered.shape[0], shift = 0, place = 0
    cdef uint64_t last = ordered[count - 1], key
    cdef Py_ssize_t i
    while last >> shift >= 4 * <uint64_t>count:
        shift += 1
    cdef int[::1] first = np.zeros((last >> shift) + 2, dtype=np.intc)
    with nogil:
        for i in range(count):
            first[(ordered[i] >> shift) + 1] += 1
        for i in range(first.shape[0]):
            first[i] = place = place + first[i]
        for i in range(keys.shape[0]):
            key = min(keys[i], last)
            place = first[key >> shift]
            place += ordered[place] < key  # After one step without a branch, a second is rare.
            while ordered[place] < key:
                place += 1
            found[i] = place + (keys[i] > last)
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


def distinct_values(const double[:] column, int most):
    """Return the distinct values as they appear, their counts, and the number of each row's as uint16.

    Return None on meeting more than `most`, which is at most 2,048.
    """
    found, totals, numbers = np.empty(most), np.zeros(most), np.empty(column.shape[0], np.uint16)
    cdef double[::1] values = found, counts = totals
    cdef unsigned short[::1] codes = numbers
    cdef short table[1 << TABLE_BITS]  # open addressing, with -1 for a free place
    cdef Py_ssize_t i
    cdef int count = 0, place
    cdef double value
    with nogil:
        memset(table, -1, sizeof(table))
        for i in range(column.shape[0]):
            value = column[i]
            place = mixed(0, value) >> (64 - TABLE_BITS)
            while table[place] >= 0 and values[table[place]] != value:
                place = (place + 1) % (1 << TABLE_BITS)
            if table[place] < 0:
                count += 1
                if count > most:
                    break
                table[place], values[count - 1] = count - 1, value
            codes[i] = table[place]
            counts[table[place]] += 1
    return None if count > most else (found[:count], totals[:count], numbers)
