"""The average over all partitions into polynomial pieces, by a forward-backward recursion.

A piece has a degree from 0 to 3, a flat prior on its level and Gaussian priors on its other Legendre
coefficients. Two pieces meet in a jump or in a corner. With jumps alone the recursion is exact. At a
corner it matches values, and the value that one side hands on is summarised by its mean and variance.
The response must be in units of its mean's standard error: pruning takes every density to be below 1.
"""

import numpy as np

from libc.math cimport INFINITY, exp, log, sqrt

cdef double HALF_LOG_TAU = 0.9189385332046727  # log(2 pi) / 2
cdef double NEGLIGIBLE = 12.0  # in log weight

# Shifted Legendre polynomials on [0, 1], as powers of u.
cdef double[4][4] LEGENDRE = [[1, 0, 0, 0], [-1, 2, 0, 0], [1, -6, 6, 0], [-1, 12, -30, 20]]

ctypedef struct Piece:
    # With L L' the posterior precision of the coefficients c, theta = L'c is N(score, I), and the
    # piece's values at its two ends are ends[0] @ theta and ends[1] @ theta. Each degree takes the
    # leading entries.
    double score[4]
    double ends[2][4]
    double evidence[4]
    double best

ctypedef struct Message:
    # The log weights of the data on one side with a jump or a corner here, and the value handed on.
    double jump, corner, mean, variance

ctypedef struct Joined:
    # The shift of theta along each end, given the piece's neighbours.
    double shift[2]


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
    """Fill `piece`, and `lower` with L (its diagonal inverted), from 7 sums of w x**k and 4 of w y x**k."""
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
            for k in range(4):
                half[a][b] += LEGENDRE[a][k] * m[k + b]
    for a in range(4):
        score, left, right = 0.0, 1.0 - 2.0 * (a & 1), 1.0
        for b in range(a + 1):
            value = 0.0
            for k in range(b + 1):
                value += half[a][k] * LEGENDRE[b][k]
            for k in range(b):
                value -= lower[4 * a + k] * lower[4 * b + k]
            score += LEGENDRE[a][b] * t[b]
            if b < a:
                value *= lower[5 * b]
                lower[4 * a + b] = value
                score -= value * piece.score[b]
                left -= value * piece.ends[0][b]
                right -= value * piece.ends[1][b]
        lower[5 * a] = value = 1.0 / sqrt(max(value, 0.0) + prior[a])
        piece.score[a], piece.ends[0][a], piece.ends[1][a] = score * value, left * value, right * value


cdef inline double join(
    const Piece* piece, int degree, const Message* left, const Message* right, int corners, double least,
    Joined* out,
) noexcept nogil:
    """Weigh a piece between two messages, or give up if the log weight cannot exceed `least`.

    Bit 0 of `corners` marks a corner on the left, and bit 1 one on the right.
    """
    cdef double miss0 = left.mean, miss1 = right.mean, v0 = left.variance, v1 = right.variance, both = 0.0
    cdef double weight = piece.evidence[degree], volume = 1.0
    cdef int k
    out.shift[0] = out.shift[1] = 0.0
    weight += (left.corner if corners & 1 else left.jump) + (right.corner if corners & 2 else right.jump)
    if corners and weight > least:
        for k in range(degree + 1):
            miss0 -= piece.ends[0][k] * piece.score[k]
            miss1 -= piece.ends[1][k] * piece.score[k]
            v0 += piece.ends[0][k] * piece.ends[0][k]
            v1 += piece.ends[1][k] * piece.ends[1][k]
            both += piece.ends[0][k] * piece.ends[1][k]
        if corners & 1:
            out.shift[0] = miss0 / v0
            weight, volume = weight - 0.5 * miss0 * out.shift[0] - HALF_LOG_TAU, v0
            miss1, v1 = miss1 - both * out.shift[0], max(v1 - both * both / v0, 1e-12 * v1)
        if corners & 2:
            out.shift[1] = miss1 / v1
            weight, volume = weight - 0.5 * miss1 * out.shift[1] - HALF_LOG_TAU, volume * v1
            if corners & 1:
                out.shift[0] -= both * out.shift[1] / v0
        if weight > least:
            weight -= 0.5 * log(volume)
    return weight if weight > least else -INFINITY


cdef class Pieces:
    """Every piece between two of the `edges`, fitted to points (x, y) with the given `precision`.

    ``starts[i]`` is the first point beyond edge i. `spread` holds the prior standard deviations of
    the coefficients of degree 1 to 3. A piece needs `fewest` of the `rows` counted at each edge,
    unless it runs from one of the increasing edges `fixed` to the next. None crosses such an edge.
    """

    cdef int size
    cdef const double[::1] edges
    cdef double[:, ::1] sums
    cdef double prior[4]
    cdef object storage
    cdef Piece* pieces

    def __init__(
        self,
        const double[::1] x,
        const double[::1] y,
        const double[::1] precision,
        const Py_ssize_t[::1] starts,
        const double[::1] edges,
        const double[::1] rows,
        const double[::1] spread,
        double fewest,
        fixed=(),
    ):
        self.size, self.edges = edges.shape[0] - 1, edges
        self.sums = np.zeros((self.size, 11))
        self.storage = np.empty((self.size * (self.size + 1) // 2, sizeof(Piece) // 8))
        cdef double[:, ::1] memory = self.storage
        self.pieces = <Piece*>&memory[0, 0]
        cdef Py_ssize_t[::1] stops = np.array([0, *fixed, self.size], dtype=np.intp)
        cdef Py_ssize_t point, side = 0
        cdef int i, j, k
        cdef double power, volume, squares
        cdef double sums[11]
        cdef double lower[16]
        cdef Piece* piece
        self.prior[0] = 0.0
        for k in range(3):
            self.prior[k + 1] = 1.0 / (spread[k] * spread[k])
        with nogil:
            for i in range(self.size):
                for point in range(starts[i], starts[i + 1]):
                    power = precision[point]
                    for k in range(7):
                        self.sums[i, k] += power
                        if k < 4:
                            self.sums[i, 7 + k] += power * y[point]
                        power *= x[point] - edges[i]
            for i in range(self.size):
                side += i == stops[side + 1]
                for k in range(11):
                    sums[k] = 0.0
                for j in range(i + 1, self.size + 1):
                    self.extend(i, j - 1, sums)
                    piece = self.piece(i, j)
                    factorise(sums, edges[j] - edges[i], self.prior, lower, piece)
                    volume, squares, piece.best = 1.0, HALF_LOG_TAU, -INFINITY
                    if j > stops[side + 1] or (
                        rows[j] - rows[i] < fewest and j - i < stops[side + 1] - stops[side]
                    ):
                        squares = -INFINITY
                    for k in range(4):
                        volume *= lower[5 * k] / spread[k - 1] if k else lower[0]
                        squares += 0.5 * piece.score[k] * piece.score[k]
                        piece.evidence[k] = squares + log(volume)
                        piece.best = max(piece.best, piece.evidence[k])

    cdef inline Piece* piece(self, int i, int j) noexcept nogil:
        return self.pieces + j * (j - 1) // 2 + i

    cdef inline void extend(self, int i, int interval, double* sums) noexcept nogil:
        cdef double offset = self.edges[interval] - self.edges[i]
        translate(&self.sums[interval, 0], 7, offset, sums)
        translate(&self.sums[interval, 7], 4, offset, sums + 7)

    def sweep(self, const double[:, ::1] cuts, const double[::1] degrees, bint backward):
        """Return the message at each edge from one side, shape (edges, 4), and the log evidence.

        `cuts` holds the log prior weights of a jump and of a corner at each edge, and `degrees`
        those of the four degrees.
        """
        result = np.zeros((self.size + 1, 4))
        cdef double[:, ::1] table = result
        cdef Message* messages = <Message*>&table[0, 0]
        cdef const Message* source
        cdef const Piece* piece
        cdef const double* near
        cdef const double* far
        cdef int step, back, here, there, k
        cdef double total = 0.0, first, second, reach, weight, value, spread, factor, centre
        cdef double mean0, mean1, v0, v1, both, miss
        with nogil:
            messages[self.size if backward else 0].corner = -INFINITY
            for step in range(1, self.size + 1):
                here = self.size - step if backward else step
                total = first = second = 0.0
                centre = messages[here + 1 if backward else here - 1].mean
                reach = -INFINITY
                for back in range(step, 0, -1):
                    there = here + back if backward else here - back
                    piece = self.piece(here, there) if backward else self.piece(there, here)
                    source = messages + there
                    if not piece.best + max(source.jump, source.corner) > reach - NEGLIGIBLE:
                        continue
                    near, far = piece.ends[1 - backward], piece.ends[backward]
                    mean0 = mean1 = v1 = both = 0.0
                    v0 = source.variance
                    for k in range(4):
                        mean0 += far[k] * piece.score[k]
                        mean1 += near[k] * piece.score[k]
                        v0 += far[k] * far[k]
                        v1 += near[k] * near[k]
                        both += far[k] * near[k]
                        miss = source.mean - mean0
                        value = piece.evidence[k] + degrees[k]
                        weight = max(value + source.jump, value + source.corner - 0.5 * miss * miss / v0)
                        if not weight > reach - NEGLIGIBLE:
                            continue
                        if weight > reach:
                            factor = exp(reach - weight)
                            total, first, second = total * factor, first * factor, second * factor
                            reach = weight
                        if value + source.jump > reach - NEGLIGIBLE:
                            weight = exp(value + source.jump - reach)
                            total += weight
                            first += weight * (mean1 - centre)
                            second += weight * ((mean1 - centre) * (mean1 - centre) + v1)
                        value += source.corner - 0.5 * miss * miss / v0 - reach
                        if value > -NEGLIGIBLE:
                            weight = exp(value - HALF_LOG_TAU) / sqrt(v0)
                            value, spread = mean1 + both * miss / v0 - centre, v1 - both * both / v0
                            total += weight
                            first += weight * value
                            second += weight * (value * value + spread)
                if total > 0.0:
                    first /= total
                    messages[here].mean = centre + first
                    messages[here].variance = max(second / total - first * first, 0.0)
                total = reach + log(total)
                messages[here].jump, messages[here].corner = total + cuts[here, 0], total + cuts[here, 1]
        return result, total

    def average(
        self,
        const double[:, ::1] forward,
        const double[:, ::1] backward,
        const double[::1] degrees,
        double evidence,
    ):
        """Return sums over the pieces, weighted by their probability.

        For each interval: the powers of u of the curve, shape (intervals, 4), and the total weight,
        which is near 1. For each edge: the probabilities of a jump and of a corner. Last, the
        expected number of parameters.
        """
        curve, weights, cuts = np.zeros((self.size, 4)), np.zeros(self.size), np.zeros((self.size + 1, 2))
        cdef double[:, ::1] powers = curve, probability = cuts
        cdef double[::1] mass = weights
        cdef const Message* lefts = <const Message*>&forward[0, 0]
        cdef const Message* rights = <const Message*>&backward[0, 0]
        cdef const Piece* piece
        cdef Joined joined
        cdef int i, j, k, degree, corners, reached
        cdef double theta[4]
        cdef double sums[11]
        cdef double weight, bound, least, total, parameters = 0.0
        with nogil:
            for i in range(self.size):
                reached = i
                for k in range(11):
                    sums[k] = 0.0
                for j in range(i + 1, self.size + 1):
                    piece = self.piece(i, j)
                    bound = max(lefts[i].jump, lefts[i].corner) + max(rights[j].jump, rights[j].corner)
                    if not piece.best + bound > evidence - NEGLIGIBLE:
                        continue
                    total = theta[0] = theta[1] = theta[2] = theta[3] = 0.0
                    for degree in range(4):
                        least = evidence - NEGLIGIBLE - degrees[degree]
                        if not piece.evidence[degree] + bound > least:
                            continue
                        for corners in range(4):
                            weight = join(piece, degree, lefts + i, rights + j, corners, least, &joined)
                            if weight > least:
                                weight = exp(min(weight + degrees[degree] - evidence, 50.0))
                                total += weight
                                probability[i, corners & 1] += weight
                                parameters += weight * (degree + 1 - (corners & 1))
                                for k in range(degree + 1):
                                    theta[k] += weight * shifted(piece, &joined, k)
                    if total > 0.0:
                        for k in range(reached, j):
                            self.extend(i, k, sums)
                        reached = j
                        self.paint(i, j, sums, theta, powers)
                        for k in range(i, j):
                            mass[k] += total
        probability[0, 0] = 0.0
        return curve, weights, cuts, parameters

    cdef void paint(
        self, int i, int j, const double* sums, double* theta, double[:, ::1] powers
    ) noexcept nogil:
        """Add the polynomial that `theta` stands for to intervals i to j - 1. It overwrites `theta`."""
        cdef double lower[16]
        cdef double p[4]
        cdef Piece unused
        cdef double width = self.edges[j] - self.edges[i], u, h
        cdef int a, b
        factorise(sums, width, self.prior, lower, &unused)
        p[0] = p[1] = p[2] = p[3] = 0.0
        for a in range(3, -1, -1):
            for b in range(a + 1, 4):
                theta[a] -= lower[4 * b + a] * theta[b]
            theta[a] *= lower[5 * a]
            for b in range(4):
                p[b] += theta[a] * LEGENDRE[a][b]
        for a in range(i, j):
            u, h = (self.edges[a] - self.edges[i]) / width, (self.edges[a + 1] - self.edges[a]) / width
            powers[a, 0] += p[0] + u * (p[1] + u * (p[2] + u * p[3]))
            powers[a, 1] += h * (p[1] + u * (2.0 * p[2] + 3.0 * u * p[3]))
            powers[a, 2] += h * h * (p[2] + 3.0 * u * p[3])
            powers[a, 3] += h * h * h * p[3]

    cdef void weigh_options(
        self, int j, const Message* lefts, const Message* right, int corner, const double* degrees,
        double* out,
    ) noexcept nogil:
        """Cumulate the weights of each start, degree and kind of left end for a piece up to edge j."""
        cdef int i, option
        cdef double top = -INFINITY, total = 0.0, least
        cdef const Piece* piece
        cdef Joined joined
        for i in range(j):
            piece = self.piece(i, j)
            for option in range(8):
                least = top - NEGLIGIBLE - degrees[option >> 1]
                least = join(piece, option >> 1, lefts + i, right, corner | (option & 1), least, &joined)
                out[8 * i + option] = least + degrees[option >> 1]
                top = max(top, out[8 * i + option])
        for option in range(8 * j):
            if out[option] > top - NEGLIGIBLE:
                total += exp(out[option] - top)
            out[option] = total

    def sample(
        self,
        const double[:, ::1] forward,
        const double[::1] degrees,
        const double[:, ::1] uniform,
        const double[:, :, ::1] normal,
    ):
        """Return posterior curves as powers of u, shape (draws, intervals, 4), drawn from right to left.

        `uniform` has shape (draws, intervals), and `normal` (draws, intervals, 5).
        """
        result = np.zeros((uniform.shape[0], self.size, 4))
        cdef double[:, :, ::1] curves = result
        # Before a jump the options do not depend on the piece after it, so each edge keeps their weights.
        cdef double[:, ::1] kept = np.empty((self.size + 1, 8 * self.size))
        cdef unsigned char[::1] known = np.zeros(self.size + 1, dtype=np.uint8)
        cdef double* weights
        cdef const Message* lefts = <const Message*>&forward[0, 0]
        cdef Message left, right
        cdef Piece drawn
        cdef Joined joined
        cdef int draw, i, j, k, option, corner
        cdef double total
        cdef double theta[4]
        cdef double sums[11]
        with nogil:
            for draw in range(uniform.shape[0]):
                j, corner, right = self.size, 0, Message(0.0, 0.0, 0.0, 0.0)
                while j > 0:
                    weights = &kept[0 if corner else j, 0]
                    if corner or not known[j]:
                        self.weigh_options(j, lefts, &right, corner, &degrees[0], weights)
                        known[j] |= not corner
                    total = weights[8 * j - 1]
                    option = 0
                    while option < 8 * j - 1 and weights[option] <= total * uniform[draw, j - 1]:
                        option += 1
                    i = option >> 3
                    # Conditioning a perturbed piece on perturbed neighbours gives a posterior draw.
                    drawn, left = self.piece(i, j)[0], lefts[i]
                    for k in range(4):
                        drawn.score[k] += normal[draw, j - 1, k]
                    left.mean += sqrt(left.variance) * normal[draw, j - 1, 4]
                    join(&drawn, (option >> 1) & 3, &left, &right, corner | (option & 1), -INFINITY, &joined)
                    right.mean = 0.0
                    for k in range(4):
                        theta[k] = shifted(&drawn, &joined, k) if k <= (option >> 1) & 3 else 0.0
                        right.mean += drawn.ends[0][k] * theta[k]
                    for k in range(11):
                        sums[k] = 0.0
                    for k in range(i, j):
                        self.extend(i, k, sums)
                    self.paint(i, j, sums, theta, curves[draw])
                    j, corner = i, 2 * (option & 1)
        return result


cdef inline double shifted(const Piece* piece, const Joined* joined, int k) noexcept nogil:
    return piece.score[k] + joined.shift[0] * piece.ends[0][k] + joined.shift[1] * piece.ends[1][k]
