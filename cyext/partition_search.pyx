"""Polynomial fits on runs of cells, and the cheapest way to tile a grid with such runs.

Piece i covers the cells from ``starts[i]`` up to ``stops[i]``; pieces are sorted by start, then stop.
Data come per cell, in powers of the cell's own coordinate u. A piece works in powers of v, the u of
its first cell continued to the right, so that it grows from the piece before it by adding cells.
"""

from libc.math cimport INFINITY, sqrt

import numpy as np

cdef enum:
    ORDER = 4

# A power with less than this share of its sum of squares left is rounding error in a Gram matrix.
cdef double DEPENDENT = 1e-11


cdef inline void expand(
    const double* edges, Py_ssize_t first, Py_ssize_t cell, int order, double shift[ORDER][ORDER]
) noexcept nogil:
    """Fill `shift` so that v**a is the sum over b <= a of ``shift[a][b] * u**b`` in `cell`."""
    cdef double unit = edges[first + 1] - edges[first]
    cdef double offset = (edges[cell] - edges[first]) / unit, slope = (edges[cell + 1] - edges[cell]) / unit
    cdef int a, b
    shift[0][0] = 1.0
    for a in range(1, order):
        shift[a][0] = offset * shift[a - 1][0]
        for b in range(1, a):
            shift[a][b] = offset * shift[a - 1][b] + slope * shift[a - 1][b - 1]
        shift[a][a] = slope * shift[a - 1][a - 1]


def piece_grams(
    const double[::1] edges,
    const Py_ssize_t[::1] starts,
    const Py_ssize_t[::1] stops,
    const double[:, :, ::1] blocks,
):
    """Add up the cells' Gram matrices, shape (cells, order, order), over each piece."""
    cdef int order = blocks.shape[1], a, b, c, d
    result = np.zeros((starts.shape[0], order, order))
    cdef double[:, :, ::1] grams = result
    cdef double shift[ORDER][ORDER]
    cdef Py_ssize_t i, cell, reached
    with nogil:
        for i in range(starts.shape[0]):
            reached = starts[i]
            if i and starts[i] == starts[i - 1]:
                reached = stops[i - 1]
                for a in range(order):
                    for b in range(order):
                        grams[i, a, b] = grams[i - 1, a, b]
            for cell in range(reached, stops[i]):
                expand(&edges[0], starts[i], cell, order, shift)
                for a in range(order):
                    for b in range(order):
                        for c in range(a + 1):
                            for d in range(b + 1):
                                grams[i, a, b] += shift[a][c] * blocks[cell, c, d] * shift[b][d]
    return result


def orthonormal_powers(const double[:, :, ::1] grams):
    """Return each piece's orthonormal polynomials as rows of powers; a dependent one is zero."""
    cdef int order = grams.shape[1], a, b, c
    result = np.zeros((grams.shape[0], order, order))
    cdef double[:, :, ::1] rows = result
    cdef double overlap, left
    cdef Py_ssize_t i
    with nogil:
        for i in range(grams.shape[0]):
            for a in range(order):
                rows[i, a, a], left = 1.0, grams[i, a, a]
                for b in range(a):
                    overlap = 0.0
                    for c in range(b + 1):
                        overlap += rows[i, b, c] * grams[i, a, c]
                    for c in range(b + 1):
                        rows[i, a, c] -= overlap * rows[i, b, c]
                    left -= overlap * overlap
                if not left > DEPENDENT * grams[i, a, a]:
                    for c in range(a + 1):
                        rows[i, a, c] = 0.0
                    break
                for c in range(a + 1):
                    rows[i, a, c] /= sqrt(left)
    return result


def piece_norms(
    const double[::1] edges,
    const Py_ssize_t[::1] starts,
    const Py_ssize_t[::1] stops,
    const double[:, :, ::1] polynomials,
    const double[:, :, ::1] moments,
):
    """Return the squared norm of each piece's fit, summed over vectors with `moments` (cells, order, k)."""
    cdef int order = moments.shape[1], a, b
    cdef Py_ssize_t count = moments.shape[2], i, cell, k, reached = 0
    result = np.zeros(starts.shape[0])
    cdef double[::1] norms = result
    cdef double[:, ::1] sums = np.zeros((order, count))
    cdef double shift[ORDER][ORDER]
    cdef double value, total
    with nogil:
        for i in range(starts.shape[0]):
            if i == 0 or starts[i] != starts[i - 1]:
                reached = starts[i]
                sums[:, :] = 0.0
            for cell in range(reached, stops[i]):
                expand(&edges[0], starts[i], cell, order, shift)
                for a in range(order):
                    for b in range(a + 1):
                        for k in range(count):
                            sums[a, k] += shift[a][b] * moments[cell, b, k]
            reached, total = stops[i], 0.0
            for k in range(count):
                for a in range(order):
                    value = 0.0
                    for b in range(a + 1):
                        value += polynomials[i, a, b] * sums[b, k]
                    total += value * value
            norms[i] = total
    return result


def piece_functions(
    const double[::1] edges,
    const Py_ssize_t[::1] starts,
    const Py_ssize_t[::1] stops,
    const double[:, :, ::1] polynomials,
):
    """Return the pieces' polynomials in powers of u, shape (cells * order, pieces * order)."""
    cdef int order = polynomials.shape[1], a, b, c
    result = np.zeros(((edges.shape[0] - 1) * order, starts.shape[0] * order))
    cdef double[:, ::1] functions = result
    cdef double shift[ORDER][ORDER]
    cdef Py_ssize_t i, cell
    with nogil:
        for i in range(starts.shape[0]):
            for cell in range(starts[i], stops[i]):
                expand(&edges[0], starts[i], cell, order, shift)
                for a in range(order):
                    for b in range(a + 1):
                        for c in range(b + 1):
                            functions[cell * order + c, i * order + a] += polynomials[i, a, b] * shift[b][c]
    return result


def cheapest_tiling(const Py_ssize_t[::1] starts, const Py_ssize_t[::1] stops, const double[::1] costs):
    """Return, from left to right, the pieces that cover every cell once at the least total cost."""
    cdef Py_ssize_t cells = stops[stops.shape[0] - 1], i, edge
    cdef double[::1] least = np.full(cells + 1, INFINITY)
    cdef Py_ssize_t[::1] last = np.full(cells + 1, -1, dtype=np.intp)
    least[0] = 0.0
    with nogil:
        for i in range(starts.shape[0]):
            if last[stops[i]] < 0 or least[starts[i]] + costs[i] < least[stops[i]]:
                least[stops[i]], last[stops[i]] = least[starts[i]] + costs[i], i
    chosen, edge = [], cells
    while edge > 0:
        chosen.append(last[edge])
        edge = starts[last[edge]]
    return np.array(chosen[::-1], dtype=np.intp)
