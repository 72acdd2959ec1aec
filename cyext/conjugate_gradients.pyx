"""Conjugate gradients for ``(P - F'F) x = b`` with sparse P and F, on a panel of right-hand sides.

A panel's row fills one cache line, so each entry of a matrix serves all its columns for one fetch.
"""

from dispatch cimport hot

cdef extern from *:
    """
    #if defined(__GNUC__)
    #define addcomp_prefetch(address) __builtin_prefetch(address)
    #else
    #define addcomp_prefetch(address)
    #endif
    """
    void prefetch "addcomp_prefetch"(const void* address) noexcept nogil

cdef enum:
    WIDTH = 8
    AHEAD = 16  # rows of a wide table that are fetched before they are needed

PANEL = WIDTH

ctypedef struct Sparse:
    const int* starts
    const int* columns
    const double* values
    Py_ssize_t rows


cdef inline void gather(const Sparse* matrix, Py_ssize_t row, const double* x, double* total) noexcept nogil:
    cdef int k, r
    cdef const double* entry
    for r in range(WIDTH):
        total[r] = 0.0
    for k in range(matrix.starts[row], matrix.starts[row + 1]):
        entry = x + WIDTH * <Py_ssize_t>matrix.columns[k]
        for r in range(WIDTH):
            total[r] += matrix.values[k] * entry[r]


cdef inline void scatter(
    const Sparse* matrix, Py_ssize_t row, const double* total, double* out
) noexcept nogil:
    cdef int k, r
    cdef double values[WIDTH]
    cdef double* entry
    for k in range(matrix.starts[row], matrix.starts[row + 1]):
        entry = out + WIDTH * <Py_ssize_t>matrix.columns[k]
        for r in range(WIDTH):
            values[r] = entry[r] - matrix.values[k] * total[r]
        for r in range(WIDTH):
            entry[r] = values[r]


cdef hot multiply(const Sparse* plain, const Sparse* factor, const double* x, double* out) noexcept nogil:
    cdef Py_ssize_t row
    cdef int r
    cdef double total[WIDTH]
    for row in range(plain.rows):
        gather(plain, row, x, total)
        for r in range(WIDTH):
            out[WIDTH * row + r] = total[r]
    for row in range(factor.rows):
        gather(factor, row, x, total)
        scatter(factor, row, total, out)
    return 0


cdef hot exchange(
    const Sparse* factor, double* table, Py_ssize_t pitch, int count, double* panel, bint transposed
) noexcept nogil:
    cdef Py_ssize_t row
    cdef int r
    cdef double total[WIDTH]
    for row in range(factor.rows):
        if row + AHEAD < factor.rows:
            prefetch(table + pitch * (row + AHEAD))
            prefetch(table + pitch * (row + AHEAD) + count - 1)
        if transposed:
            for r in range(WIDTH):
                total[r] = table[pitch * row + r] if r < count else 0.0
            scatter(factor, row, total, panel)
        else:
            gather(factor, row, panel, total)
            for r in range(count):
                table[pitch * row + r] -= total[r]
    return 0


cdef hot advance(
    Py_ssize_t size, const double* scale, const double* goal, double* x, double* residual,
    double* direction, const double* image, double* squares,
) noexcept nogil:
    """Take one step in each column that is short of its goal, and return how many still are."""
    cdef Py_ssize_t i
    cdef int r, left = 0
    cdef double total[WIDTH]
    cdef double step[WIDTH]
    for r in range(WIDTH):
        total[r] = 0.0
    for i in range(size):
        for r in range(WIDTH):
            total[r] += direction[WIDTH * i + r] * image[WIDTH * i + r]
    for r in range(WIDTH):
        step[r] = squares[r] / total[r] if squares[r] > goal[r] and total[r] > 0.0 else 0.0
        total[r] = 0.0
    for i in range(size):
        for r in range(WIDTH):
            x[WIDTH * i + r] += step[r] * direction[WIDTH * i + r]
        for r in range(WIDTH):
            residual[WIDTH * i + r] -= step[r] * image[WIDTH * i + r]
        for r in range(WIDTH):
            total[r] += scale[i] * residual[WIDTH * i + r] * residual[WIDTH * i + r]
    for r in range(WIDTH):
        step[r] = total[r] / squares[r] if step[r] > 0.0 else 0.0
        squares[r] = total[r]
        left += total[r] > goal[r]
    for i in range(size):
        for r in range(WIDTH):
            direction[WIDTH * i + r] = scale[i] * residual[WIDTH * i + r] + step[r] * direction[WIDTH * i + r]
    return left


cdef Sparse view(matrix) except *:
    cdef const int[::1] starts = matrix.indptr, columns = matrix.indices
    cdef const double[::1] values = matrix.data
    if not matrix.nnz:
        return Sparse(&starts[0], NULL, NULL, matrix.shape[0])
    return Sparse(&starts[0], &columns[0], &values[0], matrix.shape[0])


def iterate(
    plain, factor, const double[::1] scale, const double[::1] goal, double[:, :, ::1] state,
    double[::1] squares, int steps,
):
    """Take up to `steps` steps, and return whether each column's `squares` have fallen to its `goal`.

    P and F are CSR arrays with 32-bit indices, and `scale` is the diagonal preconditioner. `state`, of
    shape (4, size, PANEL), holds x, its residual r, the direction, and scratch. `squares` is
    ``r' diag(scale) r``.
    """
    cdef Sparse p = view(plain), f = view(factor)
    cdef Py_ssize_t size = scale.shape[0]
    cdef int left = WIDTH
    shapes = plain.shape, factor.shape[1], state.shape[0], state.shape[1], state.shape[2]
    if shapes != ((size, size), size, 4, size, WIDTH) or not goal.shape[0] == squares.shape[0] == WIDTH:
        raise ValueError("the shapes do not agree")
    with nogil:
        while left and steps:
            multiply(&p, &f, &state[2, 0, 0], &state[3, 0, 0])
            left = advance(
                size, &scale[0], &goal[0], &state[0, 0, 0], &state[1, 0, 0], &state[2, 0, 0], &state[3, 0, 0],
                &squares[0],
            )
            steps -= 1
    return not left


def apply(plain, factor, const double[:, ::1] x, double[:, ::1] out):
    """Write ``(P - F'F) x`` to `out`. Both have shape (size, PANEL)."""
    cdef Sparse p = view(plain), f = view(factor)
    cdef Py_ssize_t size = x.shape[0]
    shapes = plain.shape, factor.shape[1], out.shape[0], x.shape[1], out.shape[1]
    if shapes != ((size, size), size, size, WIDTH, WIDTH):
        raise ValueError("the shapes do not agree")
    with nogil:
        multiply(&p, &f, &x[0, 0], &out[0, 0])


def subtract(factor, double[:, ::1] table, Py_ssize_t first, double[:, ::1] panel, bint transposed):
    """Subtract ``F panel`` from the `table`'s columns from `first`, or ``F'`` times them from the `panel`."""
    cdef Sparse f = view(factor)
    cdef Py_ssize_t pitch = table.shape[1]
    if factor.shape != (table.shape[0], panel.shape[0]) or panel.shape[1] != WIDTH or not 0 <= first < pitch:
        raise ValueError("the shapes do not agree")
    if factor.nnz:
        with nogil:
            exchange(&f, &table[0, first], pitch, min(WIDTH, pitch - first), &panel[0, 0], transposed)
