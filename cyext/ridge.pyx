"""Ridge regression from a Gram matrix, and the ridges that its marginal likelihood favours."""

import numpy as np

from libc.math cimport exp, log
from scipy.linalg.cython_blas cimport ddot, dtrmm, dtrmv
from scipy.linalg.cython_lapack cimport dtrti2

from dispatch cimport hot
from exponential cimport exponential

cdef enum:
    SMALLEST_HALVED = 16  # rows of a triangle, up to which halving it costs more calls than it saves
    STEPS = 26

AMPLITUDES = STEPS


cdef void invert_halves(double* lower, int size, int pitch) noexcept nogil:
    cdef int half = size // 2, rest = size - half, failure
    cdef double* corner = lower + <Py_ssize_t>half * pitch + half
    cdef double one = 1.0, minus = -1.0
    if size <= SMALLEST_HALVED:
        dtrti2("L", "N", &size, lower, &pitch, &failure)
        return
    invert_halves(lower, half, pitch)
    invert_halves(corner, rest, pitch)
    dtrmm("R", "L", "N", "N", &rest, &half, &minus, lower, &pitch, lower + half, &pitch)
    dtrmm("L", "L", "N", "N", &rest, &half, &one, corner, &pitch, lower + half, &pitch)


def invert(factor):
    """Return ``L^-1`` for a lower triangular L, by halves: over twice as fast as LAPACK's inversion."""
    result = np.array(factor, np.float64, order="F")
    cdef double[::1, :] lower = result
    if lower.shape[0] != lower.shape[1]:
        raise ValueError("the factor must be square")
    if lower.shape[0]:
        with nogil:
            invert_halves(&lower[0, 0], lower.shape[0], lower.shape[0])
    return result


def solve_inverted(const double[::1, :] inverse, right):
    """Given ``M = L^-1``, return ``M'M right``, the diagonal of ``M'M``, and ``|M right|^2``."""
    result = np.zeros((2, inverse.shape[0]))
    result[0] = right
    cdef double[:, ::1] out = result
    cdef int size = inverse.shape[0], one = 1, j, below
    cdef double explained
    with nogil:
        dtrmv("L", "N", "N", &size, <double*>&inverse[0, 0], &size, &out[0, 0], &one)
        explained = ddot(&size, &out[0, 0], &one, &out[0, 0], &one)
        dtrmv("L", "T", "N", &size, <double*>&inverse[0, 0], &size, &out[0, 0], &one)
        for j in range(size):
            below = size - j
            out[1, j] = ddot(&below, <double*>&inverse[j, j], &one, <double*>&inverse[j, j], &one)
    return result[0], result[1], explained


cdef hot average_term(
    const double* shape, const double* precision, const double* squared_score, int count, double low,
    double high, double* ridge,
) noexcept nogil:
    cdef double[STEPS] amplitude, evidence, volume, weight, shrinkage
    cdef double step = exp(log(high / low) / (STEPS - 1)), prior, top, above, below
    cdef int a, j
    for a in range(STEPS):
        amplitude[a], evidence[a], volume[a] = amplitude[a - 1] * step if a else low, 0.0, 1.0
    for j in range(count):
        for a in range(STEPS):
            prior = amplitude[a] * shape[j]
            volume[a] *= 1.0 + prior * precision[j]
            evidence[a] += squared_score[j] * prior / (1.0 + prior * precision[j])
        if volume[STEPS - 1] > 1e200 or j == count - 1:
            for a in range(STEPS):
                evidence[a], volume[a] = evidence[a] - log(volume[a]), 1.0
    top = evidence[0]
    for a in range(STEPS):
        top = max(top, evidence[a])
    for a in range(STEPS):
        weight[a] = exponential((evidence[a] - top) / 2)
    for j in range(count):
        for a in range(STEPS):
            shrinkage[a] = weight[a] / (1.0 + amplitude[a] * shape[j] * precision[j])
        above = below = 0.0
        for a in range(STEPS):
            above, below = above + shrinkage[a], below + shrinkage[a] * amplitude[a]
        ridge[j] = above / (below * shape[j])
    return 0


def averaged_ridges(
    const Py_ssize_t[::1] bounds,
    const double[::1] shape,
    const double[::1] precision,
    const double[::1] squared_score,
    double low,
    const double[::1] high,
):
    """Return for each coefficient the ridge that shrinks it by its average over prior variances.

    Term t has the coefficients from ``bounds[t]`` to ``bounds[t + 1]``. Their prior variances are `shape`
    times one of `AMPLITUDES` steps on the log scale from `low` to ``high[t]``. Under the variance a, a
    coefficient with the `precision` d and the score g has the posterior variance ``a / (1 + a d)``, and adds
    ``(g**2 a / (1 + a d) - log(1 + a d)) / 2`` to its term's log evidence.
    """
    result = np.empty(shape.shape[0])
    cdef double[::1] ridge = result
    cdef Py_ssize_t t, j
    with nogil:
        for t in range(high.shape[0]):
            j = bounds[t]
            average_term(
                &shape[j], &precision[j], &squared_score[j], bounds[t + 1] - j, low, high[t], &ridge[j]
            )
    return result
