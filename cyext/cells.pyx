"""Local coordinates in a grid of cells, and the cubic B-splines on it."""

import numpy as np

from libc.math cimport cos, sin

from bisection cimport bisect, continued_powers, wrap

include "vectors.pxi"

cdef enum:
    BLOCK = 256

cdef double LEAST_PIVOT = 1e-6  # Between Greville's abscissae none is small, however uneven the knots.


def locate(
    const double[::1] edges, const double[:, :, ::1] local, const double[:] x, bint periodic, int derivative
):
    """Return each value's cell, and the `derivative` there of the cell's four functions `local`."""
    found = np.empty(x.shape[0], dtype=np.intp)
    result = np.empty((x.shape[0], 4))
    cdef Py_ssize_t[::1] cells = found
    cdef double[:, ::1] out = result
    cdef double powers[4]
    cdef int last = edges.shape[0] - 1, count, i, r
    cdef Py_ssize_t block, row
    cdef double values[BLOCK]
    cdef int cell[BLOCK]
    cdef double u, inside, width
    with nogil:
        for block in range((x.shape[0] + BLOCK - 1) // BLOCK):
            count = min(BLOCK, x.shape[0] - block * BLOCK)
            for i in range(count):
                u = x[block * BLOCK + i]
                values[i] = wrap(u, edges[0], edges[last]) if periodic else u
                cell[i] = 0
            bisect(&edges[0], last, values, count, cell)
            for i in range(count):
                row = block * BLOCK + i
                cells[row] = cell[i]
                width = edges[cell[i] + 1] - edges[cell[i]]
                u = (values[i] - edges[cell[i]]) / width
                inside = min(max(u, 0.0), 1.0)
                powers[0] = powers[1] = powers[2] = powers[3] = 0.0
                if derivative == 0:
                    powers[0] = 1.0
                    powers[1] = u
                    continued_powers(u, &powers[2], &powers[3])
                elif derivative == 1:
                    powers[1] = 1.0 / width
                    powers[2] = 2.0 * inside / width
                    powers[3] = 3.0 * inside * inside / width
                elif u == inside:
                    powers[2] = 2.0 / width / width
                    powers[3] = 6.0 * u / width / width
                for r in range(4):
                    out[row, r] = (
                        local[cell[i], r, 0] * powers[0] + local[cell[i], r, 1] * powers[1]
                        + local[cell[i], r, 2] * powers[2] + local[cell[i], r, 3] * powers[3]
                    )
    return found, result


def combine(
    const Py_ssize_t[::1] cells, const double[:, ::1] values, int stride, const double[:, ::1] coefficients
):
    """Return functions with these `coefficients` (size, m) at the points that `locate` gave; (points, m)."""
    result = np.zeros((cells.shape[0], coefficients.shape[1]))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t i, r, first, count = coefficients.shape[1]
    with nogil:
        for i in range(cells.shape[0] if count else 0):
            first = stride * cells[i]
            for r in range(min(4, coefficients.shape[0] - first)):
                add_multiple(values[i, r], &coefficients[first + r, 0], count, &out[i, 0])
    return result


def spline_pieces(const double[::1] knots):
    """Return the four cubic B-splines alive in each cell as powers of u, shape (cells, 4, 4).

    `knots` holds the edges with three more on each side. This is the Cox-de Boor recursion, run
    on polynomials.
    """
    result = np.zeros((knots.shape[0] - 7, 4, 4))
    cdef double[:, :, ::1] local = result
    cdef Py_ssize_t j, degree, r, k
    cdef double left, width, low, span, rising
    for j in range(local.shape[0]):
        left = knots[j + 3]
        width = knots[j + 4] - left
        local[j, 0, 0] = 1.0
        for degree in range(1, 4):
            for r in range(degree - 1, -1, -1):
                low = knots[j + 4 + r - degree]
                span = knots[j + 4 + r] - low
                for k in range(degree, -1, -1):
                    rising = local[j, r, k] * ((left - low) / span)
                    if k:
                        rising += local[j, r, k - 1] * (width / span)
                    local[j, r + 1, k] += rising
                    local[j, r, k] -= rising
    return result


def interpolate(const Py_ssize_t[::1] cells, const double[:, ::1] values, double[:, ::1] right):
    """Turn functions' values `right` (size, m) into the coefficients of the splines that match them.

    `cells` and `values` are what `locate` gave at one point for each B-spline. That matrix is banded and
    totally positive, so elimination needs no pivots. If rounding has merged some points, the values stay as
    they are: as coefficients they give Schoenberg's approximation.
    """
    cdef Py_ssize_t size = right.shape[0], count = right.shape[1], i, j, r
    cdef double[:, ::1] band = np.zeros((size, 7))  # the diagonal is in place 3
    cdef double factor
    if cells.shape[0] != size:
        raise ValueError("expected one point for each spline")
    with nogil:
        for i in range(size):
            for r in range(max(i - cells[i] - 3, 0), min(i - cells[i] + 4, 4)):
                band[i, 3 + cells[i] + r - i] = values[i, r]
            for j in range(max(i - 3, 0), i):
                band[i, 3 + j - i] /= band[j, 3]
                for r in range(1, 4):
                    band[i, 3 + j + r - i] -= band[i, 3 + j - i] * band[j, 3 + r]
            if not band[i, 3] > LEAST_PIVOT:
                count = 0
                break
        for i in range(size if count else 0):
            for j in range(max(i - 3, 0), i):
                if band[i, 3 + j - i] != 0:
                    add_multiple(-band[i, 3 + j - i], &right[j, 0], count, &right[i, 0])
        for i in range(size - 1 if count else -1, -1, -1):
            for r in range(1, min(4, size - i)):
                if band[i, 3 + r] != 0:
                    add_multiple(-band[i, 3 + r], &right[i + r, 0], count, &right[i, 0])
            factor = 1.0 / band[i, 3]
            for j in range(count):
                right[i, j] *= factor


def harmonics(const double[:, :] angles, Py_ssize_t count):
    """Return the sines of 1 to `count` times each column of `angles`, shape (points, columns * count)."""
    result = np.empty((angles.shape[0], angles.shape[1] * count))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t i, column, j
    cdef double before, now, twice
    with nogil:
        for i in range(angles.shape[0]):
            for column in range(angles.shape[1]):
                before, now, twice = 0.0, sin(angles[i, column]), 2.0 * cos(angles[i, column])
                for j in range(column * count, (column + 1) * count):
                    out[i, j], before, now = now, now, twice * now - before
    return result
