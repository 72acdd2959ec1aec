"""Finding a value's cell and its powers there, shared by every kernel that reads rows."""

from libc.math cimport floor


cdef inline double wrap(double x, double start, double end) noexcept nogil:
    return x - (end - start) * floor((x - start) / (end - start))


cdef inline void continued_powers(double u, double* square, double* cube) noexcept nogil:
    """Give u**2 and u**3 on [0, 1], and their tangents outside."""
    cdef double inside = u if u > 0.0 else 0.0
    inside = inside if inside < 1.0 else 1.0
    square[0] = inside * (2.0 * u - inside)
    cube[0] = inside * inside * (3.0 * u - 2.0 * inside)


cdef inline void bisect(const double* edges, int span, const double* x, int count, int* cell) noexcept nogil:
    """Move each `cell` on to that of its value, which is among the `span` cells from there.

    All values go in step, so that no comparison waits on the one before it.
    """
    cdef int i, half
    while span > 1:
        half = span >> 1
        for i in range(count):
            cell[i] += half * (x[i] >= edges[cell[i] + half])
        span -= half
