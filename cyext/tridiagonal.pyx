"""Many Gaussian priors against one likelihood, each at many amplitudes.

Prior k is ``b = U t`` with ``t ~ N(0, a I)``, where U holds m scaled functions. Reflections turn U so that
``T = U'HU`` is tridiagonal. The posterior covariance of t, ``V = a (I + a T)^-1``, then has a bidiagonal
factor, and each amplitude a costs O(m). Shapes are in terms of K priors, A amplitudes and p coefficients.
"""

import numpy as np

from libc.math cimport INFINITY, fabs, log, sqrt
from scipy.linalg.cython_blas cimport dgemm
from scipy.linalg.cython_lapack cimport dorgtr, dsytd2

from dispatch cimport hot

cdef enum:
    MOST = 16  # amplitudes, which are worked on side by side
    SUMS = 6

ctypedef struct Direction:
    double spread  # of the function with this number
    double diagonal, below, reflection  # T's column, and the scalar of its reflector
    double scores[2]  # g and q

ctypedef struct Factor:
    # One row of L D L' = I + a T and of what is solved with it, at every amplitude.
    double multiplier[MOST]
    double inverse[MOST]  # the diagonal of (I + a T)^-1
    double solved[2][MOST]  # (I + a T)^-1 times g and q


cdef hot factorise(
    const Direction* own, int size, const double* amplitudes, Factor* rows, double* sums
) noexcept nogil:
    """Fill `rows`, and `sums` as `Tridiagonal.sums` describes."""
    cdef double[MOST] a, volume, pivot, g, q
    cdef double[SUMS][MOST] total
    cdef int i, j, k
    cdef double link, reciprocal
    cdef Factor* row
    for j in range(MOST):
        a[j], volume[j], pivot[j], g[j], q[j] = amplitudes[j], 1.0, 0.0, 0.0, 0.0
        for k in range(SUMS):
            total[k][j] = 0.0
    for i in range(size):
        row = rows + i
        for j in range(MOST):
            pivot[j] += 1.0 + a[j] * own[i].diagonal
            pivot[j] = pivot[j] if pivot[j] > 1.0 else 1.0  # which only rounding could break
            g[j], q[j], reciprocal = g[j] + own[i].scores[0], q[j] + own[i].scores[1], 1.0 / pivot[j]
            row.inverse[j], volume[j] = reciprocal, volume[j] * pivot[j]
            row.solved[0][j], row.solved[1][j] = g[j] * reciprocal, q[j] * reciprocal
            total[2][j] += g[j] * g[j] * reciprocal
            total[3][j] += g[j] * q[j] * reciprocal
            total[4][j] += q[j] * q[j] * reciprocal
            row.multiplier[j] = link = -a[j] * own[i].below * reciprocal
            pivot[j], g[j], q[j] = link * a[j] * own[i].below, link * g[j], link * q[j]
        if i % 12 == 11 or i == size - 1:  # before the product can overflow
            for j in range(MOST):
                total[0][j], volume[j] = total[0][j] + log(volume[j]), 1.0
    for i in range(size - 1, -1, -1):
        row = rows + i
        for j in range(MOST):
            link = row.multiplier[j]
            row.inverse[j] = pivot[j] = row.inverse[j] + link * link * pivot[j]
            row.solved[0][j] = g[j] = row.solved[0][j] + link * g[j]
            row.solved[1][j] = q[j] = row.solved[1][j] + link * q[j]
            total[1][j] += 1.0 - pivot[j]
            total[5][j] += q[j] * q[j]
    for k in range(SUMS):
        for j in range(MOST):
            sums[k * MOST + j] = total[k][j] * (a[j] if k > 1 else 1.0)
    return 0


cdef hot add_inverse(const Factor* rows, int size, int j, double weight, double* out) noexcept nogil:
    """Add `weight` times ``(I + a T)^-1`` at amplitude j to the lower triangle. `out` has a spare column."""
    cdef double* column = out + size * size
    cdef double link
    cdef int i, k
    for i in range(size - 1, -1, -1):
        link = rows[i].multiplier[j]
        column[i] = weight * rows[i].inverse[j]
        out[i * size + i] += column[i]
        for k in range(i + 1, size):
            column[k] *= link
            out[i * size + k] += column[k]
    return 0


cdef double least_ridge(const double* diagonal, const double* below, int size) noexcept nogil:
    """Return about the least number that makes T positive definite, when added to its diagonal.

    T is indefinite only by rounding, but that is all of it for functions which hardly vary on the rows.
    """
    cdef double largest = 0.0, ridge, pivot
    cdef int i
    for i in range(size):
        largest = max(largest, fabs(diagonal[i]), fabs(below[i]))
    ridge = max(1e-15 * largest, 1e-300)
    while ridge < 3 * largest < INFINITY:  # from which the diagonal dominates
        pivot, i = diagonal[0] + ridge, 1
        while i < size and pivot > 0:
            pivot, i = diagonal[i] + ridge - below[i - 1] / pivot * below[i - 1], i + 1
        if pivot > 0:
            return 2 * ridge
        ridge *= 4
    return ridge


cdef inline void reflect(const double* column, int i, int size, double scalar, double* x) noexcept nogil:
    """Apply reflector i, which LAPACK has left in the `column` from two places below the diagonal."""
    cdef double along = x[i + 1], other = 0.0
    cdef int k
    for k in range(i + 2, size - 1, 2):
        along, other = along + column[k] * x[k], other + column[k + 1] * x[k + 1]
    along = scalar * (along + other + (column[size - 1] * x[size - 1] if (size - i) % 2 else 0.0))
    x[i + 1] -= along
    for k in range(i + 2, size):
        x[k] -= along * column[k]


cdef inline void multiply(
    char* first, char* second, int rows, int columns, int inner, const double* left, const double* right,
    double kept, double* out,
) noexcept nogil:
    """Set `out` to `kept` times itself plus the product of two packed matrices, each "N" or "T"."""
    cdef int left_pitch = rows if first[0] == b"N" else inner
    cdef int right_pitch = inner if second[0] == b"N" else columns
    cdef double one = 1.0
    dgemm(
        first, second, &rows, &columns, &inner, &one, <double*>left, &left_pitch,
        <double*>right, &right_pitch, &kept, out, &rows,
    )


cdef class Tridiagonal:
    """The priors on the columns of `functions` (p, M), at up to 16 `amplitudes`.

    Prior k has the columns from ``first[k]`` on, with the standard deviations
    ``spreads[bounds[k]:bounds[k + 1]]``, scaled to a mean square of 1 by the columns' `norms`. `weighted`
    is H times `functions`. The two rows of `scores` (2, M) become g and q along each prior's directions.

    Attributes
    ----------
    sums : ndarray, shape (6, K, A)
        ``log det(I + a T)``, ``tr(V T)``, ``g'Vg``, ``g'Vq``, ``q'Vq`` and ``q'VVq / a``.
    """

    cdef readonly object sums
    cdef const double[::1, :] functions
    cdef const Py_ssize_t[::1] first, bounds
    cdef double[::1] memory
    cdef double amplitudes[MOST]
    cdef int count, largest
    cdef Direction* directions
    cdef Factor* factors
    cdef double* reflectors
    cdef double* work

    def __init__(
        self,
        const double[::1, :] functions,
        const double[::1, :] weighted,
        const double[::1] norms,
        const double[:, ::1] scores,
        const Py_ssize_t[::1] first,
        const Py_ssize_t[::1] bounds,
        const double[::1] spreads,
        const double[::1] amplitudes,
    ):
        self.functions, self.first, self.bounds, self.count = functions, first, bounds, amplitudes.shape[0]
        if not 0 < self.count <= MOST:
            raise ValueError(f"expected 1 to {MOST} amplitudes")
        cdef Py_ssize_t k, entries = 0, total = spreads.shape[0]
        cdef int j, size
        for k in range(first.shape[0]):
            size = bounds[k + 1] - bounds[k]
            entries, self.largest = entries + size * size, max(self.largest, size)
        for j in range(MOST):
            self.amplitudes[j] = amplitudes[j] if j < self.count else 0.0
        self.memory = np.empty(
            total * (sizeof(Direction) + sizeof(Factor)) // 8 + entries
            + self.largest * (4 * self.largest + 4 * MOST + 8)
        )
        self.factors = <Factor*>&self.memory[0]
        self.directions = <Direction*>(self.factors + total)
        self.reflectors = <double*>(self.directions + total)
        self.work = self.reflectors + entries
        result = np.empty((first.shape[0], SUMS, MOST))
        cdef double[:, :, ::1] sums = result
        cdef double* matrix = self.reflectors
        cdef Direction* own
        cdef double square
        with nogil:
            for k in range(first.shape[0]):
                size, own, square = bounds[k + 1] - bounds[k], self.directions + bounds[k], 1e-300
                for j in range(size):
                    square += norms[first[k] + j] * spreads[bounds[k] + j] ** 2
                for j in range(size):
                    own[j].spread = spreads[bounds[k] + j] / sqrt(square)
                multiply(
                    "T", "N", size, size, functions.shape[0], &functions[0, first[k]], &weighted[0, first[k]],
                    0.0, matrix,
                )
                self.reduce(own, size, matrix, &scores[0, first[k]], &scores[1, first[k]])
                factorise(own, size, self.amplitudes, self.factors + bounds[k], &sums[k, 0, 0])
                matrix += size * size
        self.sums = result.transpose(1, 0, 2)[:, :, :self.count].copy()

    cdef void reduce(
        self, Direction* own, int size, double* matrix, const double* score, const double* cross
    ) noexcept nogil:
        """Scale the functions' `matrix` by their spreads, make it tridiagonal, and turn both scores along."""
        cdef double* diagonal = self.work
        cdef double* below = diagonal + size
        cdef double* scalars = below + size
        cdef double* turned = scalars + size
        cdef double ridge
        cdef int i, j, failure
        for j in range(size):
            turned[j], turned[size + j] = score[j] * own[j].spread, cross[j] * own[j].spread
            for i in range(j, size):
                matrix[j * size + i] *= own[i].spread * own[j].spread
        dsytd2("L", &size, matrix, &size, diagonal, below, scalars, &failure)
        below[size - 1] = scalars[size - 1] = 0.0
        for i in range(size):
            for j in range(2 if i < size - 1 else 0):
                reflect(matrix + i * size, i, size, scalars[i], turned + j * size)
        ridge = least_ridge(diagonal, below, size)
        for i in range(size):
            own[i].diagonal, own[i].below = diagonal[i] + ridge, below[i]
            own[i].reflection, own[i].scores[0], own[i].scores[1] = scalars[i], turned[i], turned[size + i]

    def combination(self, const double[:, ::1] on_score, const double[:, ::1] on_cross):
        """Return the sum of ``U V (on_score g + on_cross q)``, for weights of shape (K, A); shape (p,)."""
        result = np.zeros(self.functions.shape[1])
        cdef double[::1] out = result
        cdef double* matrix = self.reflectors
        cdef double* t = self.work
        cdef const Direction* own
        cdef const Factor* rows
        cdef int k, i, j, size
        cdef double along, across
        with nogil:
            for k in range(self.first.shape[0]):
                size = self.bounds[k + 1] - self.bounds[k]
                own, rows = self.directions + self.bounds[k], self.factors + self.bounds[k]
                for i in range(size):
                    t[i] = 0.0
                for j in range(self.count):
                    along, across = self.amplitudes[j] * on_score[k, j], self.amplitudes[j] * on_cross[k, j]
                    for i in range(size):
                        t[i] += along * rows[i].solved[0][j] + across * rows[i].solved[1][j]
                for i in range(size - 2, -1, -1):
                    reflect(matrix + i * size, i, size, own[i].reflection, t)
                for i in range(size):
                    out[self.first[k] + i] += own[i].spread * t[i]
                matrix += size * size
        return self.functions.base @ result

    def posteriors(self, const double[:, ::1] weights):
        """Return the sum of ``weights * U V U'``, shape (p, p), and ``U V g`` and ``U V q``.

        Those two have a row for each entry of `weights` (K, A) that is not zero, in order.
        """
        cdef int p = self.functions.shape[0], k, i, j, size, live
        cdef Py_ssize_t found = 0, square = self.largest * self.largest
        half, shrunk = np.zeros_like(self.functions.base), np.empty((np.count_nonzero(weights), 2, p))
        cdef double[::1, :] left = half
        cdef double[:, :, ::1] means = shrunk
        cdef double* matrix = self.reflectors
        cdef double* turn = self.work
        cdef double* inner = turn + square
        cdef double* product = inner + square + self.largest
        cdef double* solved = product + square + 2 * MOST * self.largest
        cdef const double* functions
        cdef const Factor* rows
        with nogil:
            for k in range(self.first.shape[0]):
                size, rows, live = self.bounds[k + 1] - self.bounds[k], self.factors + self.bounds[k], 0
                for i in range(size * size):
                    inner[i] = 0.0
                for j in range(self.count):
                    if weights[k, j] != 0:
                        add_inverse(rows, size, j, weights[k, j] * self.amplitudes[j], inner)
                        for i in range(size):
                            solved[live * size + i] = self.amplitudes[j] * rows[i].solved[0][j]
                            solved[(live + 1) * size + i] = self.amplitudes[j] * rows[i].solved[1][j]
                        live += 2
                if live:
                    functions = &self.functions[0, self.first[k]]
                    self.scaled_turn(self.directions + self.bounds[k], size, matrix, turn, product)
                    multiply("N", "N", size, live, size, turn, solved, 0.0, product)
                    multiply("N", "N", p, live, size, functions, product, 0.0, &means[found, 0, 0])
                    for j in range(size):
                        for i in range(j):
                            inner[j * size + i] = inner[i * size + j]
                    multiply("N", "N", size, size, size, turn, inner, 0.0, product)
                    multiply("N", "T", size, size, size, product, turn, 0.0, inner)
                    multiply("N", "N", p, size, size, functions, inner, 1.0, &left[0, self.first[k]])
                matrix, found = matrix + size * size, found + live // 2
        return half @ self.functions.base.T, shrunk[:, 0], shrunk[:, 1]

    cdef void scaled_turn(
        self, const Direction* own, int size, const double* matrix, double* out, double* work
    ) noexcept nogil:
        """Write out the matrix that takes a prior's functions to U."""
        cdef int i, j, failure, room = size * size + MOST * size
        for i in range(size * size):
            out[i] = matrix[i]
        for i in range(size):
            work[i] = own[i].reflection
        dorgtr("L", &size, out, &size, work, work + size, &room, &failure)
        for j in range(size):
            for i in range(size):
                out[j * size + i] *= own[i].spread
