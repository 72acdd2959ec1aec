"""The average over all partitions into polynomial pieces, by a forward-backward recursion.

A piece has a degree from 0 to 3, a flat prior on its level and Gaussian priors on its other Legendre
coefficients. Two pieces meet in a jump or in a corner. With jumps alone the recursion is exact. At a
corner it matches values, and the value that one side hands on is summarised by its mean and variance.
The response must be in units of its mean's standard error: pruning takes every density to be below 1.
"""

import numpy as np

from libc.string cimport memcpy, memset

from exponential cimport exponential

include "pieces.pxi"

cdef double NEGLIGIBLE = 12.0  # in log weight
cdef double IMPOSSIBLE = -600.0  # log prior odds that rule a cut out

ctypedef struct Message:
    # The log weights of the data on one side with a jump or a corner here, and the value handed on.
    double cut[2]
    double mean, variance

ctypedef struct Options:
    # The ways to reach one edge, in groups of four degrees. Each group is one piece and one kind of cut at
    # its far end. An option has the weight factor * exp(log), and gives the value at the near end a mean and
    # a variance. It moves theta along the far end by pull, less lean times its move along the near end.
    int count
    double top  # the largest log
    int* group  # twice the far edge, plus 1 for a corner
    double* log
    double* factor
    double* mean
    double* variance
    double* pull
    double* lean
    double* weight
    double* shift


cdef inline void add_options(
    Options* options, const Piece* piece, const Message* source, int corner, int far, const double* degrees
) noexcept nogil:
    cdef double[4] logs, factor, mean, variance, pull, lean
    cdef double miss, reciprocal
    cdef int k, n = options.count
    if corner:
        for k in range(4):
            factor[k] = 1.0 / sqrt(source.variance + piece.variance[far][k])
            miss, reciprocal = source.mean - piece.mean[far][k], factor[k] * factor[k]
            pull[k], lean[k] = miss * reciprocal, piece.covariance[k] * reciprocal
            logs[k] = piece.evidence[k] + degrees[k] + (source.cut[1] - HALF_LOG_TAU) - 0.5 * miss * pull[k]
            mean[k] = piece.mean[1 - far][k] + lean[k] * miss
            variance[k] = piece.variance[1 - far][k] * (1.0 + 1e-12) - lean[k] * piece.covariance[k]
    else:
        for k in range(4):
            logs[k], factor[k] = piece.evidence[k] + degrees[k] + source.cut[0], 1.0
            pull[k] = lean[k] = 0.0
            mean[k], variance[k] = piece.mean[1 - far][k], piece.variance[1 - far][k]
    memcpy(options.log + n, logs, 32)
    memcpy(options.factor + n, factor, 32)
    memcpy(options.mean + n, mean, 32)
    memcpy(options.variance + n, variance, 32)
    memcpy(options.pull + n, pull, 32)
    memcpy(options.lean + n, lean, 32)
    options.count, options.top = n + 4, max(options.top, max(logs[0], logs[1]), max(logs[2], logs[3]))


cdef hot gather(
    Options* options, const Piece* pieces, const Message* messages, int here, int end, const double* degrees,
    double least,
) noexcept nogil:
    """List the options from the side of the edge `end` whose log weight can exceed `least`.

    If that is minus infinity, list those that are not negligible beside the best before them.
    """
    cdef int there = end, backward = end > here, corner
    cdef bint relative = least == -INFINITY
    cdef const Piece* piece
    options.count, options.top = 0, -1e300
    while there != here:
        piece = pieces + (place(here, there) if backward else place(there, here))
        for corner in range(2):
            if piece.best + messages[there].cut[corner] > (options.top - NEGLIGIBLE if relative else least):
                options.group[options.count // 4] = 2 * there + corner
                add_options(options, piece, messages + there, corner, backward, degrees)
        there += 1 - 2 * backward
    return 0


cdef inline int place(int i, int j) noexcept nogil:
    return j * (j - 1) // 2 + i


cdef hot weigh(Options* options, double offset) noexcept nogil:
    """Set each option's weight, times exp(offset), where a jump follows."""
    cdef const double* logs = options.log
    cdef const double* factor = options.factor
    cdef double* weight = options.weight
    cdef int n
    for n in range(options.count):
        weight[n] = factor[n] * exponential(min(logs[n] + offset, 50.0))
    return 0


cdef hot weigh_corner(Options* options, const Message* right, double offset, bint relative) noexcept nogil:
    """The same where the `right` side follows at a corner, which also gives a shift along the near end.

    If `relative`, the weights are scaled so that the largest is about 1.
    """
    cdef const double* logs = options.log
    cdef const double* factor = options.factor
    cdef const double* means = options.mean
    cdef const double* variances = options.variance
    cdef double* weight = options.weight
    cdef double* shift = options.shift
    cdef double mean = right.mean, variance = right.variance
    cdef double tops[4]
    cdef int n, k, count = options.count
    for n in range(count):
        shift[n] = (mean - means[n]) / (variance + variances[n])
    for n in range(count):
        weight[n] = logs[n] - 0.5 * (mean - means[n]) * shift[n]
    if relative:
        tops[0] = tops[1] = tops[2] = tops[3] = -1e300
        for n in range(0, count, 4):
            for k in range(4):
                tops[k] = max(tops[k], weight[n + k])
        offset = -max(tops[0], tops[1], tops[2], tops[3])
    for n in range(count):
        weight[n] = factor[n] / sqrt(variance + variances[n]) * exponential(min(weight[n] + offset, 50.0))
    return 0


cdef hot summarise(const Options* options, Message* message) noexcept nogil:
    """Give the `message` the weighed options' mean and variance, and in place of its cuts their total."""
    cdef double[4] total, first, second
    cdef double centre = message.mean, weight, away
    cdef int n, k
    for k in range(4):
        total[k] = first[k] = second[k] = 0.0
    for n in range(0, options.count, 4):
        for k in range(4):
            weight, away = options.weight[n + k], options.mean[n + k] - centre
            total[k], first[k] = total[k] + weight, first[k] + weight * away
            second[k] += weight * (away * away + options.variance[n + k])
    message.cut[0] = weight = total[0] + total[1] + total[2] + total[3]
    if weight > 0.0:
        away = (first[0] + first[1] + first[2] + first[3]) / weight
        message.variance = max((second[0] + second[1] + second[2] + second[3]) / weight - away * away, 0.0)
        message.mean = centre + away
    return 0


cdef hot add_moves(const Options* options, bint corner, double* moves) noexcept nogil:
    """Add up, for each group and degree, the weight and its products with the moves along both ends."""
    cdef int n, k
    cdef double weight, near
    cdef double* out
    for n in range(0, options.count, 4):
        out = moves + 3 * n
        for k in range(4):
            weight = options.weight[n + k]
            near = weight * options.shift[n + k] if corner else 0.0
            out[k], out[8 + k] = out[k] + weight, out[8 + k] + near
            out[4 + k] += weight * options.pull[n + k] - near * options.lean[n + k]
    return 0


cdef inline int chosen(const Options* options, double uniform) noexcept nogil:
    """Return the option at the quantile `uniform` of the weights."""
    cdef const double* weight = options.weight
    cdef double left = 0.0, group
    cdef int n
    for n in range(0, options.count, 4):
        left += (weight[n] + weight[n + 1]) + (weight[n + 2] + weight[n + 3])
    left, n = left * uniform, 0
    while n + 4 < options.count:
        group = (weight[n] + weight[n + 1]) + (weight[n + 2] + weight[n + 3])
        if left < group:
            break
        left, n = left - group, n + 4
    while n % 4 < 3 and left >= weight[n]:
        left, n = left - weight[n], n + 1
    return n


cdef class Pieces:
    """Every piece between two of the `edges`, fitted to points (x, y) with the given `precision`.

    ``starts[i]`` is the first point beyond edge i. `spread` holds the prior standard deviations of
    the coefficients of degree 1 to 3. A piece needs `fewest` of the `rows` counted at each edge,
    unless it runs from one of the increasing edges `fixed` to the next. None crosses such an edge.
    """

    cdef int size
    cdef const double[::1] edges
    cdef double[::1] memory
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
        self.memory = np.empty(place(0, self.size + 1) * (sizeof(Piece) // 8))
        self.pieces = <Piece*>&self.memory[0]
        cdef double[:, ::1] by_interval = np.zeros((self.size, 11))
        cdef Py_ssize_t[::1] stops = np.array([0, *fixed, self.size], dtype=np.intp)
        cdef Py_ssize_t point, side = 0
        cdef int i, j, k
        cdef double power
        cdef double sums[11]
        cdef double prior[8]
        prior[0], prior[4] = 0.0, 1.0
        for k in range(3):
            prior[k + 1], prior[k + 5] = 1.0 / (spread[k] * spread[k]), 1.0 / spread[k]
        with nogil:
            for i in range(self.size):
                for point in range(starts[i], starts[i + 1]):
                    power = precision[point]
                    for k in range(7):
                        by_interval[i, k] += power
                        if k < 4:
                            by_interval[i, 7 + k] += power * y[point]
                        power *= x[point] - edges[i]
            for i in range(self.size):
                side += i == stops[side + 1]
                for k in range(11):
                    sums[k] = 0.0
                for j in range(i + 1, self.size + 1):
                    translate(&by_interval[j - 1, 0], 7, edges[j - 1] - edges[i], sums)
                    translate(&by_interval[j - 1, 7], 4, edges[j - 1] - edges[i], sums + 7)
                    if j > stops[side + 1] or (
                        rows[j] - rows[i] < fewest and j - i < stops[side + 1] - stops[side]
                    ):
                        self.pieces[place(i, j)].best = -INFINITY
                    else:
                        fit_piece(sums, edges[j] - edges[i], prior, self.pieces + place(i, j))

    cdef double[:, ::1] room(self, Options* options):
        """Point the `options` at new memory, which lasts as long as the result. Its last rows are spare."""
        cdef double[:, ::1] table = np.empty((12, 8 * self.size))
        options.log, options.factor, options.mean = &table[0, 0], &table[1, 0], &table[2, 0]
        options.variance, options.pull, options.lean = &table[3, 0], &table[4, 0], &table[5, 0]
        options.weight, options.shift, options.group = &table[6, 0], &table[7, 0], <int*>&table[8, 0]
        return table

    def sweep(self, const double[:, ::1] cuts, const double[::1] degrees, bint backward):
        """Return the message at each edge from one side, shape (edges, 4), and the log evidence.

        `cuts` holds the log prior odds of a jump and of a corner at each edge, and `degrees`
        the log probabilities of the four degrees.
        """
        result = np.zeros((self.size + 1, 4))
        cdef Options options
        cdef double[:, ::1] table = result, _memory = self.room(&options)
        cdef Message* messages = <Message*>&table[0, 0]
        cdef int end = self.size * backward, step = 1 - 2 * backward, here = end, corner
        cdef double total = 0.0
        with nogil:
            messages[end].cut[1] = -INFINITY
            while here != self.size - end:
                here += step
                messages[here].mean = messages[here - step].mean
                if here == self.size - end or max(cuts[here, 0], cuts[here, 1]) > IMPOSSIBLE:
                    gather(&options, self.pieces, messages, here, end, &degrees[0], -INFINITY)
                    weigh(&options, -options.top)
                    summarise(&options, messages + here)
                    total = options.top + log(messages[here].cut[0])
                for corner in range(2):
                    messages[here].cut[corner] = (
                        total + cuts[here, corner] if cuts[here, corner] > IMPOSSIBLE else -INFINITY
                    )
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
        cdef Options options
        cdef double[:, ::1] powers = curve, probability = cuts, memory = self.room(&options)
        cdef double[::1] mass = weights
        cdef const Message* right
        cdef const Piece* piece
        cdef double* moves = &memory[9, 0]
        cdef int i, j, k, n, power, corner
        cdef double cubic[4]
        cdef double least, total, weight, far, near, theta, parameters = 0.0
        with nogil:
            for j in range(1, self.size + 1):
                right = <const Message*>&backward[j, 0]
                if max(right.cut[0], right.cut[1]) == -INFINITY:
                    continue
                least = evidence - NEGLIGIBLE - max(right.cut[0], right.cut[1])
                gather(&options, self.pieces, <const Message*>&forward[0, 0], j, 0, &degrees[0], least)
                memset(moves, 0, 24 * options.count)
                if right.cut[0] > -INFINITY:
                    weigh(&options, right.cut[0] - evidence)
                    add_moves(&options, False, moves)
                if right.cut[1] > -INFINITY:
                    weigh_corner(&options, right, right.cut[1] - HALF_LOG_TAU - evidence, False)
                    add_moves(&options, True, moves)
                # Each interval takes the sum of the pieces that start at it or before.
                n, total, cubic[0], cubic[1], cubic[2], cubic[3] = 0, 0.0, 0.0, 0.0, 0.0, 0.0
                for i in range(options.group[0] // 2 if options.count else j, j):
                    while n < options.count and options.group[n // 4] // 2 == i:
                        piece, corner = self.pieces + place(i, j), options.group[n // 4] % 2
                        weight = far = near = 0.0
                        for k in range(3, -1, -1):
                            weight += moves[3 * n + k]
                            far, near = far + moves[3 * n + 4 + k], near + moves[3 * n + 8 + k]
                            theta = weight * piece.score[k] + far * piece.ends[0][k] + near * piece.ends[1][k]
                            for power in range(4):
                                cubic[power] += theta * piece.powers[k][power]
                            parameters += weight
                        probability[i, corner] += weight
                        n, total, parameters = n + 4, total + weight, parameters - corner * weight
                    far, near = self.edges[j] - self.edges[i], self.edges[j] - self.edges[i + 1]
                    add_powers(cubic, far, near, &powers[i, 0])
                    mass[i] += total
        probability[0, 0] = 0.0
        return curve, weights, cuts, parameters

    def sample(
        self,
        const double[:, ::1] forward,
        const double[::1] degrees,
        const double[:, ::1] numbers,
        Py_ssize_t first,
        double[:, :, ::1] curves,
    ):
        """Add posterior curves to `curves`, as powers of u: shape (draws, intervals, 4).

        They are drawn from right to left. A piece takes a row of random `numbers`: one uniform and five
        normal. Draw d starts from row ``first + d``, and goes on in long strides.
        """
        cdef Options options
        cdef double[:, ::1] _memory = self.room(&options)
        cdef Py_ssize_t[:, ::1] state = np.empty((curves.shape[0], 2), np.intp)  # as Options.group, and a row
        cdef double[::1] values = np.zeros(curves.shape[0])
        cdef const Message* lefts = <const Message*>&forward[0, 0]
        cdef const double* random
        cdef Message right
        cdef int draw, j, n, corner, stride = numbers.shape[0] * 618 // 1000
        cdef bint weighed
        with nogil:
            for draw in range(curves.shape[0]):
                state[draw, 0], state[draw, 1] = 2 * self.size, (first + draw) % numbers.shape[0]
            for j in range(self.size, 0, -1):
                options.count, weighed = -1, False
                for corner in range(2):
                    for draw in range(curves.shape[0]):
                        if state[draw, 0] != 2 * j + corner:
                            continue
                        if options.count < 0:
                            gather(&options, self.pieces, lefts, j, 0, &degrees[0], -INFINITY)
                        if options.count == 0:  # as only NaN can make it
                            break
                        right.mean, right.variance = values[draw], 0.0
                        if corner:
                            weigh_corner(&options, &right, 0.0, True)
                        elif not weighed:  # Before a jump the options do not depend on the piece after it.
                            weighed = True
                            weigh(&options, -options.top)
                        random = &numbers[state[draw, 1], 0]
                        n = chosen(&options, random[0])
                        state[draw, 0] = options.group[n // 4]
                        state[draw, 1] = (state[draw, 1] + stride) % numbers.shape[0]
                        values[draw] = self.draw_piece(
                            &options, n, j, lefts, &right if corner else NULL, random + 1, &curves[draw, 0, 0]
                        )

    cdef double draw_piece(
        self, const Options* options, int n, int j, const Message* lefts, const Message* right,
        const double* normal, double* curve,
    ) noexcept nogil:
        """Add a draw of option n to the `curve`, and return its value at the left end.

        Conditioning a perturbed piece on perturbed neighbours gives a posterior draw.
        """
        cdef int i = options.group[n // 4] // 2, degree = n % 4, k, power
        cdef const Piece* piece = self.pieces + place(i, j)
        cdef double far = lefts[i].mean + sqrt(lefts[i].variance) * normal[4], near = 0.0, value = 0.0, theta
        cdef double cubic[4]
        for k in range(degree + 1):
            far -= piece.ends[0][k] * (piece.score[k] + normal[k])
            near -= piece.ends[1][k] * (piece.score[k] + normal[k])
        near = 0.0 if right == NULL else (right.mean + near - options.lean[n] * far) / options.variance[n]
        far = far * options.factor[n] ** 2 * (options.group[n // 4] % 2) - options.lean[n] * near
        cubic[0] = cubic[1] = cubic[2] = cubic[3] = 0.0
        for k in range(degree + 1):
            theta = piece.score[k] + normal[k] + far * piece.ends[0][k] + near * piece.ends[1][k]
            value += piece.ends[0][k] * theta
            for power in range(4):
                cubic[power] += theta * piece.powers[k][power]
        for k in range(i, j):
            add_powers(cubic, self.edges[j] - self.edges[k], self.edges[j] - self.edges[k + 1], curve + 4 * k)
        return value
