"""The QR update, by Gram-Schmidt with reorthogonalisation, and what each step adds to a model.

A new orthonormal vector q adds ``(q'Y)**2`` to ``|pi Y|**2`` and ``|P'q|**2`` to ``Tr(P' pi P)``.
Vectors are the rows of a C array, which BLAS reads as columns.
"""

from libc.limits cimport INT_MAX
from libc.math cimport sqrt
from libc.string cimport memcpy
from scipy.linalg.cython_blas cimport ddot, dgemm, dgemv, dnrm2, dscal

import numpy as np

from addcomp.tolerances import ROUNDING

# Vectors swept together, so that level-3 BLAS reads the basis once for all of them.
cdef enum:
    PANEL = 16

# A vector that keeps this share of its length is orthogonal to rounding error; one that does not
# is swept again (Daniel, Gragg, Kaufman and Stewart, 1976).
cdef double SETTLED = 0.7

# Rounding leaves about 1e-15 of a dependent column, and a basis of condition 1e10 at least 1e-10.
cdef double DEPENDENT = ROUNDING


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


cdef int add_rows(
    double[:, ::1] vectors, int size, double floor, Py_ssize_t* source, double* work
) noexcept nogil:
    """Orthonormalise the rows after the first `size`, a panel at a time, and return how many remain."""
    cdef int n = vectors.shape[1], count = vectors.shape[0] - size, done = 0, kept = 0, width, j
    while done < count and size + kept < n:
        width = min(PANEL, count - done, n - size - kept)
        for j in range(width):
            source[kept + j] = done + j
            if kept < done:
                memcpy(&vectors[size + kept + j, 0], &vectors[size + done + j, 0], n * sizeof(double))
        kept += add_panel(&vectors[0, 0], size + kept, width, n, floor, source + kept, work)
        done += width
    return kept


cdef void multiply(const double* vectors, int d, const double[:, ::1] matrix, double* out) noexcept nogil:
    """Set `out` (d, k) to `vectors` (d, n) times `matrix` (n, k)."""
    cdef double one = 1.0, zero = 0.0
    cdef int n = matrix.shape[0], k = matrix.shape[1], step = 1
    cdef double* q = <double*>vectors
    cdef double* a = <double*>&matrix[0, 0]
    if d == 0 or k == 0:
        return
    if k == 1:
        dgemv("T", &n, &d, &one, q, &n, a, &step, &zero, out, &step)
    elif d == 1:
        dgemv("N", &k, &n, &one, a, &k, q, &step, &zero, out, &step)
    else:
        dgemm("N", "N", &k, &d, &n, &one, a, &k, q, &n, &zero, out, &k)


cdef double weighted_square(const double* q, const double* weights, int n) noexcept nogil:
    """Return the sum of ``weights * q**2``, in four running sums that the processor overlaps."""
    cdef double sums[4]
    cdef Py_ssize_t i, j
    sums[:] = [0.0, 0.0, 0.0, 0.0]
    for i in range(n // 4):
        for j in range(4):
            sums[j] += weights[4 * i + j] * q[4 * i + j] * q[4 * i + j]
    for i in range(n - n % 4, n):
        sums[0] += weights[i] * q[i] * q[i]
    return sums[0] + sums[1] + sums[2] + sums[3]


cdef object gains_of(const double* vectors, int d, const double[:, ::1] responses, double[:, ::1] residuals):
    """Return ``(q'Y)**2``, shape (d, k), and take each ``q q'Y`` from `residuals` (n, k), if given."""
    cdef double one = 1.0, minus = -1.0
    cdef int n = responses.shape[0], k = responses.shape[1], step = 1
    cdef double* q = <double*>vectors
    cdef Py_ssize_t i
    gains = np.empty((d, k))
    if d == 0 or k == 0:
        return gains
    cdef double[:, ::1] view = gains
    cdef double* scores = &view[0, 0]
    with nogil:
        multiply(vectors, d, responses, scores)
        if residuals is not None and k == 1:
            dgemv("N", &n, &d, &minus, q, &n, scores, &step, &one, &residuals[0, 0], &step)
        elif residuals is not None and k > 1:
            dgemm("N", "T", &k, &n, &d, &minus, scores, &k, q, &n, &one, &residuals[0, 0], &k)
        for i in range(<Py_ssize_t>d * k):
            scores[i] *= scores[i]
    return gains


cdef object traces_of(const double* vectors, int d, const double[::1] variances, const double[:, ::1] factor):
    """Return ``|P'q|**2``, shape (d,), where PP' is ``diag(variances)``, ``factor factor'`` or I."""
    traces = np.empty(d)
    cdef double[::1] out = traces
    cdef int rank = 0 if factor is None else factor.shape[1], step = 1
    cdef double[:, ::1] products = None if factor is None else np.empty((d, rank))
    cdef Py_ssize_t j
    with nogil:
        if factor is not None and d:
            multiply(vectors, d, factor, &products[0, 0])
        for j in range(d):
            if factor is not None:
                out[j] = ddot(&rank, &products[j, 0], &step, &products[j, 0], &step)
            elif variances is not None:
                out[j] = weighted_square(vectors + j * variances.shape[0], &variances[0], variances.shape[0])
            else:
                out[j] = 1.0
    return traces


cdef int check_rows(Py_ssize_t rows, Py_ssize_t n) except -1:
    if rows != n or n > INT_MAX:
        raise ValueError("The vectors, Y and P need the same number of rows, at most 2**31 - 1.")
    return 0


def extend(
    double[:, ::1] vectors,
    int size,
    double floor,
    const double[:, ::1] responses,
    const double[::1] variances=None,
    const double[:, ::1] factor=None,
):
    """Orthonormalise the rows of `vectors` (D, n) after the first `size`, which are orthonormal already.

    A row is skipped if it depends on those before it, or if its new part is no longer than `floor`.
    The d others move up. Returns their former positions (d,), counted from row `size`, and their
    increments of ``|pi Y|**2`` (d, k) for `responses` (n, k) and of ``Tr(P' pi P)`` (d,).

    PP' is ``diag(variances)``, or ``factor factor'`` for `factor` (n, r), or else the identity.
    A row costs O(nD) for the update, O(nk) for the norms, and O(n) or O(nr) for the trace.
    """
    check_rows(responses.shape[0], vectors.shape[1])
    if variances is not None:
        check_rows(variances.shape[0], vectors.shape[1])
    if factor is not None:
        check_rows(factor.shape[0], vectors.shape[1])
    positions = np.empty(vectors.shape[0] - size, dtype=np.intp)
    cdef Py_ssize_t[::1] source = positions
    cdef double[::1] work = np.empty(PANEL * vectors.shape[0])
    cdef double* added = &vectors[size, 0] if size < vectors.shape[0] else NULL
    cdef int kept
    with nogil:
        kept = 0 if added == NULL else add_rows(vectors, size, floor, &source[0], &work[0])
    return positions[:kept], gains_of(added, kept, responses, None), traces_of(added, kept, variances, factor)


def replay(const double[:, ::1] vectors, const double[:, ::1] responses):
    """Take new `responses` (n, k) through the steps that gave the orthonormal `vectors` (d, n).

    Returns the increments of ``|pi Y|**2`` (d, k), and ``|Y - pi Y|**2`` (k,) after the last step.
    """
    check_rows(responses.shape[0], vectors.shape[1])
    cdef Py_ssize_t n = responses.shape[0], k = responses.shape[1], i, j
    cdef double[:, ::1] residuals = np.empty((n, k))
    memcpy(&residuals[0, 0], &responses[0, 0], n * k * sizeof(double))
    cdef const double* first = &vectors[0, 0] if vectors.shape[0] else NULL
    gains, remainder = gains_of(first, vectors.shape[0], responses, residuals), np.zeros(k)
    cdef double[::1] sums = remainder
    with nogil:
        for i in range(n):
            for j in range(k):
                sums[j] += residuals[i, j] * residuals[i, j]
    return gains, remainder
