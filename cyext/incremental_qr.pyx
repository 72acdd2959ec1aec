"""Gram-Schmidt with reorthogonalisation, which extends an orthonormal basis in place."""

from libc.limits cimport INT_MAX
from libc.math cimport sqrt
from libc.string cimport memcpy
from scipy.linalg.cython_blas cimport ddot, dgemm, dgemv, dnrm2, dscal

import numpy as np

cdef enum:
    PANEL = 16

# A vector that keeps this share of its length is orthogonal to rounding error; one that does not
# is swept again (Daniel, Gragg, Kaufman and Stewart, 1976).
cdef double SETTLED = 0.7

# Rounding leaves about 1e-15 of a dependent column, and a basis of condition 1e10 at least 1e-10.
cdef double DEPENDENT = 1e-12


cdef void subtract(double* basis, int size, double* panel, int width, int n, double* work) noexcept nogil:
    """Take from `width` vectors their projections on `size` orthonormal ones."""
    cdef double one = 1.0, zero = 0.0, minus = -1.0
    cdef int step = 1
    if size == 0:
        return
    if width == 1:
        dgemv("T", &n, &size, &one, basis, &n, panel, &step, &zero, work, &step)
        dgemv("N", &n, &size, &minus, basis, &n, work, &step, &one, panel, &step)
    else:
        dgemm("T", "N", &size, &width, &n, &one, basis, &n, panel, &n, &zero, work, &size)
        dgemm("N", "N", &n, &width, &size, &minus, basis, &n, work, &size, &one, panel, &n)


cdef double normalise(double* vector, int n) noexcept nogil:
    """Scale a vector to length 1, or leave it at 0, and return its former length."""
    cdef int step = 1, i
    cdef double scale, length = sqrt(ddot(&n, vector, &step, vector, &step))
    if 1e-140 < length < 1e140:
        scale = 1.0 / length
        dscal(&n, &scale, vector, &step)
        return length
    length = dnrm2(&n, vector, &step)
    if length > 0.0:
        for i in range(n):
            vector[i] /= length
    return length


cdef int add_panel(
    double* basis, int size, int width, int n, double floor, Py_ssize_t* source, double* work
) noexcept nogil:
    """Orthonormalise the `width` vectors after the first `size`, and return how many remain."""
    cdef double* panel = basis + <Py_ssize_t>size * n
    cdef double* vector
    cdef double left[PANEL]
    cdef double least[PANEL]
    cdef double share, length
    cdef int j, kept
    cdef bint settled = False
    for j in range(width):
        left[j] = normalise(panel + <Py_ssize_t>j * n, n)
        least[j] = max(DEPENDENT * left[j], floor)
    while width and not settled:
        subtract(basis, size, panel, width, n, work)
        settled, kept = True, 0
        for j in range(width):
            vector = panel + <Py_ssize_t>kept * n
            if kept < j:
                memcpy(vector, panel + <Py_ssize_t>j * n, n * sizeof(double))
            share = 1.0
            while True:
                subtract(panel, kept, vector, 1, n, work)
                length = normalise(vector, n)
                share *= length
                if length >= SETTLED or kept == 0 or not share * left[j] > least[j]:
                    break
            if share * left[j] > least[j]:
                left[kept], least[kept], source[kept] = share * left[j], least[j], source[j]
                settled &= share >= SETTLED or size == 0
                kept += 1
        width = kept
    return width


def extend(double[:, ::1] vectors, int size, double floor):
    """Orthonormalise the rows after the first `size`, which are orthonormal already.

    A row is skipped if it depends on those before it, or if its new part is no longer than
    `floor`. The others move up. Returns their former positions, counted from row `size`.
    """
    if vectors.shape[1] > INT_MAX:
        raise OverflowError("BLAS takes vectors of at most 2**31 - 1 values")
    cdef int n = vectors.shape[1], count = vectors.shape[0] - size, done = 0, kept = 0, width, j
    positions = np.empty(count, dtype=np.intp)
    cdef Py_ssize_t[::1] source = positions
    cdef double[::1] work = np.empty(PANEL * vectors.shape[0])
    with nogil:
        while done < count and size + kept < n:
            width = min(PANEL, count - done, n - size - kept)
            for j in range(width):
                source[kept + j] = done + j
                if kept < done:
                    memcpy(&vectors[size + kept + j, 0], &vectors[size + done + j, 0], n * sizeof(double))
            kept += add_panel(&vectors[0, 0], size + kept, width, n, floor, &source[kept], &work[0])
            done += width
    return positions[:kept]
