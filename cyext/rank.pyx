"""Cholesky factorisation that skips dependent columns, keeping the order of the others."""

import numpy as np

from libc.math cimport sqrt
from scipy.linalg.cython_blas cimport ddot, dtrsv


def ordered_cholesky(const double[:, :] gram, const double[::1] floor):
    """Return the columns kept and the lower Cholesky factor of `gram` on them.

    A column is skipped when the squared norm that the kept columns before it leave is at most its
    `floor`.
    """
    cdef int size = gram.shape[0], rank = 0, one = 1, i, j
    if gram.shape[1] != size or floor.shape[0] != size:
        raise ValueError("gram must be square, with one floor a column")
    columns, factor = np.empty(size, dtype=np.intp), np.zeros((size, size))
    cdef Py_ssize_t[::1] kept = columns
    cdef double[:, ::1] lower = factor
    cdef double left
    with nogil:
        for j in range(size):
            for i in range(rank):
                lower[rank, i] = gram[j, kept[i]]
            dtrsv("U", "T", "N", &rank, &lower[0, 0], &size, &lower[rank, 0], &one)
            left = gram[j, j] - ddot(&rank, &lower[rank, 0], &one, &lower[rank, 0], &one)
            if left > floor[j]:
                lower[rank, rank] = sqrt(left)
                kept[rank] = j
                rank += 1
    return columns[:rank], factor[:rank, :rank]
