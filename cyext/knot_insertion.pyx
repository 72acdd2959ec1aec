"""Cubic B-splines on a few of a basis's knots, written in that basis."""

import numpy as np


cdef inline double ratio(double part, double whole) noexcept nogil:
    return part / whole if whole > 0.0 else 0.0


def refine(const double[::1] knots, const double[:, ::1] coarse):
    """Return the coefficients (len(knots) - 4, m) of the B-splines whose five knots are the rows of `coarse`.

    This is the Oslo recursion for discrete B-splines (Cohen, Lyche and Riesenfeld, 1980).
    """
    result = np.zeros((coarse.shape[0], knots.shape[0] - 4))
    cdef double[:, ::1] coefficients = result
    cdef const double* t
    cdef double value[4]
    cdef Py_ssize_t m, i, j, k
    with nogil:
        for m in range(coarse.shape[0]):
            t = &coarse[m, 0]
            for i in range(coefficients.shape[1]):
                if not t[0] <= knots[i] < t[4]:
                    continue
                for j in range(4):
                    value[j] = t[j] <= knots[i] < t[j + 1]
                for k in range(1, 4):
                    for j in range(4 - k):
                        value[j] *= ratio(knots[i + k] - t[j], t[j + k] - t[j])
                        value[j] += value[j + 1] * ratio(t[j + k + 1] - knots[i + k], t[j + k + 1] - t[j + 1])
                coefficients[m, i] = value[0]
    return result.T
