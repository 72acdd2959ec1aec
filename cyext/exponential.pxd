"""The exponential in plain arithmetic, so that loops over it are vectorised, as those over libm's are not."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef inline double exponential(double x) noexcept nogil:
    """Return exp(x) for x up to 700, to a relative 1e-11. Below -300 it is 0, never subnormal."""
    cdef double bounded = x if x > -300.0 else -300.0, shift = 6755399441055744.0  # 1.5 * 2**52
    cdef double rounded = bounded * 1.4426950408889634 + shift, power  # its low bits are n, for 2**n
    cdef double r = bounded - (rounded - shift) * 0.6931471805599453, square = r * r
    cdef double series = 1.0 + r + square * (1.0 / 2 + r * (1.0 / 6)) + square * square * (
        1.0 / 24 + r * (1.0 / 120) + square * (1.0 / 720 + r * (1.0 / 5040))
        + square * square * (1.0 / 40320 + r * (1.0 / 362880))
    )
    cdef uint64_t bits
    memcpy(&bits, &rounded, 8)
    bits = (bits + 1023) << 52
    memcpy(&power, &bits, 8)
    return series * power if x > -300.0 else 0.0
