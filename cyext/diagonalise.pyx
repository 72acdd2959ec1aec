"""Many small generalised eigenproblems in one call: each prior against the likelihood."""

import numpy as np

from libc.math cimport sqrt
from scipy.linalg.cython_blas cimport dgemm
from scipy.linalg.cython_lapack cimport dsyevd


def diagonalise(
    const double[::1, :] functions,
    const double[::1, :] weighted,
    const double[::1] norms,
    const Py_ssize_t[::1] first,
    const Py_ssize_t[::1] bounds,
    const double[::1] spreads,
):
    """Return, for all priors side by side, independent directions and the data's precision along each.

    Prior p has the columns of `functions` from ``first[p]`` on, with the standard deviations
    ``spreads[bounds[p]:bounds[p + 1]]``, scaled to a mean square of 1 by the columns' `norms`.
    `weighted` is the likelihood's precision times `functions`.
    """
    cdef int rows = functions.shape[0], most = np.diff(bounds).max(), size, i, j, failure = 0
    cdef int work_size = 1 + 6 * most + 2 * most * most, index_size = 3 + 5 * most
    vectors, values = np.empty((rows, spreads.shape[0]), order="F"), np.empty(spreads.shape[0])
    cdef double[::1, :] directions = vectors
    cdef double[::1] precisions = values, matrix = np.empty(most * most), work = np.empty(work_size)
    cdef int[::1] index = np.empty(index_size, dtype=np.intc)
    cdef double one = 1.0, zero = 0.0, total
    cdef const double* spread
    cdef double* own
    cdef Py_ssize_t p
    with nogil:
        for p in range(first.shape[0]):
            size, spread = bounds[p + 1] - bounds[p], &spreads[bounds[p]]
            own = <double*>&functions[0, first[p]]
            total = 1e-300
            for i in range(size):
                total += norms[first[p] + i] * spread[i] * spread[i]
            dgemm(
                "T", "N", &size, &size, &rows, &one, own, &rows,
                <double*>&weighted[0, first[p]], &rows, &zero, &matrix[0], &size,
            )
            for j in range(size):
                for i in range(size):
                    matrix[j * size + i] *= spread[i] * spread[j] / total
            dsyevd(
                "V", "L", &size, &matrix[0], &size, &precisions[bounds[p]],
                &work[0], &work_size, &index[0], &index_size, &failure,
            )
            if failure:
                break
            total = 1.0 / sqrt(total)
            for j in range(size):
                for i in range(size):
                    matrix[j * size + i] *= spread[i] * total
            dgemm(
                "N", "N", &rows, &size, &size, &one, own, &rows,
                &matrix[0], &size, &zero, &directions[0, bounds[p]], &rows,
            )
    if failure:
        raise ArithmeticError("an eigendecomposition did not converge")
    return vectors, np.maximum(values, 0.0)


def by_candidate(const double[::1, :] vectors, const Py_ssize_t[::1] starts, const double[:, ::1] factors):
    """Return each prior's combinations of its `vectors` (p, m), for `factors` (A, m); shape (A, K, p)."""
    result = np.empty((factors.shape[0], starts.shape[0], vectors.shape[0]))
    cdef double[:, :, ::1] out = result
    cdef int rows = vectors.shape[0], amplitudes = factors.shape[0], directions = factors.shape[1]
    cdef int priors = starts.shape[0], pitch = priors * rows, k, size
    cdef double one = 1.0, zero = 0.0
    with nogil:
        for k in range(priors):
            size = (starts[k + 1] if k + 1 < priors else directions) - starts[k]
            dgemm(
                "N", "N", &rows, &amplitudes, &size, &one, <double*>&vectors[0, starts[k]], &rows,
                <double*>&factors[0, starts[k]], &directions, &zero, &out[0, k, 0], &pitch,
            )
    return result
