# Included where it is needed, since functions that are compiled for several processors cannot be cimported.

from dispatch cimport hot


cdef hot add_multiple(double factor, const double* values, Py_ssize_t count, double* out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        out[j] += factor * values[j]
    return 0
