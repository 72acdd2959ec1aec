# The posterior of one polynomial piece. It is included in partition_average.pyx.

from libc.math cimport INFINITY, log, sqrt

from dispatch cimport hot

cdef double HALF_LOG_TAU = 0.9189385332046727  # log(2 pi) / 2

ctypedef struct Piece:
    # With L L' the posterior precision of the coefficients c, theta = L'c is N(score, I), and the
    # piece's values at its two ends are ends[0] @ theta and ends[1] @ theta. Each degree takes the
    # leading entries.
    double score[4]
    double ends[2][4]
    double powers[4][4]  # what each entry of theta stands for, in powers of the distance to the right end
    # For each degree: the log evidence, and the posterior of the values at both ends.
    double evidence[4]
    double mean[2][4]
    double variance[2][4]
    double covariance[4]
    double best


cdef inline double legendre(int degree, int power) noexcept nogil:
    """Return a coefficient of a shifted Legendre polynomial on [0, 1]. The compiler makes it a constant."""
    cdef double value = 1.0 - 2.0 * (degree & 1)
    cdef int k
    for k in range(power):
        value = -value * ((degree - k) * (degree + k + 1)) / ((k + 1) * (k + 1))
    return value


cdef inline void translate(const double* sums, int count, double offset, double* out) noexcept nogil:
    """Add the sums of w (x + offset)**k to `out`, given those of w x**k."""
    cdef double moved[7]
    cdef int k, m
    for k in range(count):
        moved[k] = sums[k]
    for m in range(1, count):
        for k in range(count - 1, m - 1, -1):
            moved[k] += offset * moved[k - 1]
    for k in range(count):
        out[k] += moved[k]


cdef inline void factorise(
    const double* sums, double width, const double* prior, double* lower, Piece* piece
) noexcept nogil:
    """Give `piece` its score and ends, and fill `lower` with L (its diagonal inverted).

    The `sums` are 7 of w x**k and 4 of w y x**k, with x measured from the piece's left end.
    """
    cdef double m[7]
    cdef double t[4]
    cdef double half[4][4]
    cdef double power = 1.0, step = 1.0 / width, value, score, left, right
    cdef int a, b, k
    for k in range(7):
        m[k] = sums[k] * power
        if k < 4:
            t[k] = sums[7 + k] * power
        power *= step
    for a in range(4):
        for b in range(4):
            half[a][b] = 0.0
            for k in range(a + 1):
                half[a][b] += legendre(a, k) * m[k + b]
    for a in range(4):
        score, left, right = 0.0, 1.0 - 2.0 * (a & 1), 1.0
        for b in range(a + 1):
            value = 0.0
            for k in range(b + 1):
                value += half[a][k] * legendre(b, k)
            for k in range(b):
                value -= lower[4 * a + k] * lower[4 * b + k]
            score += legendre(a, b) * t[b]
            if b < a:
                value *= lower[5 * b]
                lower[4 * a + b] = value
                score -= value * piece.score[b]
                left -= value * piece.ends[0][b]
                right -= value * piece.ends[1][b]
        lower[5 * a] = value = 1.0 / sqrt(max(value, 0.0) + prior[a])
        piece.score[a], piece.ends[0][a], piece.ends[1][a] = score * value, left * value, right * value


cdef hot fit_piece(const double* sums, double width, const double* prior, Piece* piece) noexcept nogil:
    """Fill `piece`. `prior` holds each coefficient's prior precision, and then the roots of those."""
    cdef double lower[16]
    cdef double mean[2]
    cdef double variance[2]
    cdef double step = 1.0 / width, volume = 1.0, squares = HALF_LOG_TAU, covariance = 0.0, value, unit
    cdef int a, b, k
    factorise(sums, width, prior, lower, piece)
    mean[0] = mean[1] = variance[0] = variance[1] = 0.0
    piece.best = -INFINITY
    for a in range(4):
        volume *= lower[5 * a] * prior[4 + a]
        squares += 0.5 * piece.score[a] * piece.score[a]
        piece.evidence[a] = squares + log(volume)
        piece.best = max(piece.best, piece.evidence[a])
        piece.covariance[a] = covariance = covariance + piece.ends[0][a] * piece.ends[1][a]
        for k in range(2):
            piece.mean[k][a] = mean[k] = mean[k] + piece.ends[k][a] * piece.score[a]
            piece.variance[k][a] = variance[k] = variance[k] + piece.ends[k][a] * piece.ends[k][a]
        unit = 1.0 - 2.0 * (a & 1)  # since mirroring turns the odd polynomials over
        for k in range(4):
            value = unit * legendre(a, k)
            for b in range(a):
                value -= lower[4 * a + b] * piece.powers[b][k]
            piece.powers[a][k], unit = value * lower[5 * a], unit * step
    return 0


cdef inline void add_powers(const double* p, double far, double near, double* out) noexcept nogil:
    """Add the cubic `p` in a distance that falls from `far` to `near`, as powers of u from 0 to 1."""
    cdef double h = near - far
    out[0] += p[0] + far * (p[1] + far * (p[2] + far * p[3]))
    out[1] += h * (p[1] + far * (2.0 * p[2] + 3.0 * far * p[3]))
    out[2] += h * h * (p[2] + 3.0 * far * p[3])
    out[3] += h * h * h * p[3]
