"""The posterior over partitions into polynomial pieces, on one grid of possible cuts.

At an edge that stands for a share h of the sub-cells, the prior odds of a jump and of a corner
against no cut are ``jumps h`` and ``corners h``. A piece has a degree from 0 to 3, and Gaussian
priors on its Legendre coefficients. The kernel sums over all partitions by a forward-backward
recursion. Shapes are in terms of the I intervals between the edges.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from addcomp._kernels.partition_average import Pieces
from addcomp.arrays import Floats, Indices
from addcomp.averaging.finding import Kinds
from addcomp.averaging.points import FEWEST_ROWS, Points
from addcomp.tolerances import TINY

DEGREE = 3
"""The highest degree of a piece, which the kernel fixes."""


@dataclass(frozen=True)
class PartitionPrior:
    """A prior's weight, its expected numbers of jumps and corners, and the probability of each degree."""

    weight: float
    jumps: float
    corners: float
    degrees: tuple[float, ...]


PRIORS = (
    PartitionPrior(0.15, 0, 1.5, (0.3, 0.45, 0.2, 0.05)),
    PartitionPrior(0.05, 0, 6, (0.15, 0.25, 0.3, 0.3)),
    PartitionPrior(0.04, 1.2, 0.8, (0.3, 0.3, 0.2, 0.2)),
    PartitionPrior(0.01, 7, 0, (0.94, 0.04, 0.01, 0.01)),
)
"""A few corners, many corners, a few jumps, and a staircase; chosen as the smooth priors were."""

SPREAD = np.array([1.6, 1.1, 0.8])
"""Prior standard deviations of a piece's coefficients of degree 1 to 3, over that of the whole curve."""

LEAST_PRIOR = 0.03
"""A prior with less posterior probability is left out of the mean, which saves its backward pass."""


class Sweep(NamedTuple):
    """One prior's pass over the edges: its `messages`, shape (I + 1, 4), and its sum over partitions.

    `log_sum` is the log of the sum of prior odds times likelihood. `log_degrees` has shape (4,).
    """

    messages: Floats
    log_sum: float
    log_degrees: Floats


class Means(NamedTuple):
    """Posterior means.

    Attributes
    ----------
    powers : ndarray, shape (I, 4)
        The curve up to a constant, in powers of the position in each interval.
    jumps, corners : ndarray, shape (I + 1,)
        Their probabilities at each edge.
    edf : float
        The number of parameters, without the constant.
    """

    powers: Floats
    jumps: Floats
    corners: Floats
    edf: float


class Partitions:
    """The posterior over partitions whose cuts lie before the points `starts`, shape (I + 1,).

    Attributes
    ----------
    log_evidence : float
        The log of the sum over `PRIORS` of weight times marginal likelihood, less the log-likelihood
        of the smooth average. Both have a flat prior on the overall level.
    level_error : float
        The standard error of that level.
    """

    def __init__(self, points: Points, starts: Indices, mean_square: float) -> None:
        # In units of the mean's standard error no density exceeds 1, as the kernel's pruning assumes.
        total = points.precision.sum()
        self.level_error, share = total**-0.5, points.precision / total
        y, smooth = ((each - share @ each) / self.level_error for each in (points.y, points.smooth))
        self._pieces = _all_pieces(points, starts, y, share, np.sqrt(mean_square * total) * SPREAD)
        self._given = starts.searchsorted(list(points.cuts)), np.array(list(points.cuts.values()), np.intp)
        self._tails = points.in_tail(starts)
        place = points.place[starts]
        self._intervals = len(starts) - 1
        self._shares = np.concatenate([[1], (place[2:] - place[:-2]) / 2, [1]])
        self._shares[self._given[0]] = TINY
        # The level after a jump has a flat prior, at the density of a normal as wide as curve plus noise.
        # That is the noise beside the jump where it is higher, or the prior would reward short pieces there.
        noise = np.pad(np.diff(points.rows[starts]) / np.add.reduceat(share, starts[:-1]), 1)
        noise = np.maximum(np.maximum(noise[:-1], noise[1:]), points.rows[-1])
        self._log_level_density = -np.log(2 * np.pi * (mean_square * total + noise)) / 2

        forward = [self._sweep(prior) for prior in PRIORS]
        logs = np.array([sweep.log_sum for sweep in forward]) + [self._log_uncut(p) for p in PRIORS]
        log_total = np.logaddexp.reduce(logs)
        smooth_log_likelihood = share @ (smooth * (y - smooth / 2)) + np.log(2 * np.pi) / 2
        self.log_evidence = float(log_total - smooth_log_likelihood)
        weights = np.exp(logs - logs.max())
        kept = np.flatnonzero(weights >= LEAST_PRIOR * weights.sum())
        self._mixture = [(weights[i] / weights[kept].sum(), PRIORS[i], forward[i]) for i in kept]

    def _log_uncut(self, prior: PartitionPrior) -> float:
        """Return the log of the prior's weight times its probability of no cut, which normalises the odds."""
        odds = (prior.jumps + prior.corners) * self._shares[1:-1]
        return float(np.log(prior.weight) - np.log1p(odds).sum())

    def _sweep(self, prior: PartitionPrior, *, backward: bool = False, unbroken: bool = False) -> Sweep:
        """Sum over the partitions, or over the `unbroken`: those that jump only in a tail or where given."""
        rates = np.log([prior.jumps + TINY, prior.corners + TINY])
        log_odds, log_degrees = np.log(self._shares)[:, None] + rates, np.log(np.add(prior.degrees, TINY))
        if unbroken:
            log_odds[~self._tails, 0] = np.log(TINY)
        log_odds[self._given] = 0
        log_odds[:, 0] += self._log_level_density
        return Sweep(*self._pieces.sweep(log_odds, log_degrees, backward), log_degrees)

    @cached_property
    def means(self) -> Means:
        """The posterior means. Each interval's weights are scaled to sum to 1, as corners are approximate."""
        powers, cuts, edf = np.zeros((self._intervals, DEGREE + 1)), np.zeros((self._intervals + 1, 2)), 0.0
        for weight, prior, forward in self._mixture:
            backward = self._sweep(prior, backward=True)
            sums, mass, cut_sums, parameters = self._pieces.average(
                forward.messages, backward.messages, forward.log_degrees, forward.log_sum
            )
            mass = np.maximum(mass, TINY)[:, None]
            powers += weight * sums / mass
            cuts[:-1] += weight * cut_sums[:-1] / mass
            edf += weight * (parameters / mass.mean() - 1)
        return Means(powers * self.level_error, cuts[:, 0], cuts[:, 1], edf)

    @property
    def kinds(self) -> Kinds:
        """The probabilities of one constant, of one line, and of a jump: ratios of sums over partitions."""
        uncut = [PartitionPrior(1, 0, 0, degrees) for degrees in ((1, 0, 0, 0), (0, 1, 0, 0))]
        single, total = (
            np.array([self._sweep(prior).log_sum for prior in uncut]),
            np.zeros(len(Kinds._fields)),
        )
        for weight, prior, forward in self._mixture:
            unbroken = self._sweep(prior, unbroken=True) if prior.jumps else forward
            logs = np.append(single + (len(self._given[0]) + 1) * forward.log_degrees[:2], unbroken.log_sum)
            flat, linear, no_jump = np.exp(np.minimum(logs - forward.log_sum, 0))
            total += weight * np.array([flat, linear, 1 - no_jump])
        return Kinds(*total.tolist())

    def sample(self, count: int, random: np.random.Generator) -> Floats:
        """Return about `count` curves from the posterior, as `Means.powers`; shape (draws, I, 4)."""
        draws = []
        for weight, _, forward in self._mixture:
            shape = (round(count * weight), self._intervals)
            # A piece takes a normal draw for each coefficient, and one for the value that it meets.
            uniform, normal = random.random(shape), random.standard_normal((*shape, DEGREE + 2))
            draws.append(self._pieces.sample(forward.messages, forward.log_degrees, uniform, normal))
        return np.asarray(np.concatenate(draws) * self.level_error)


def _all_pieces(points: Points, starts: Indices, y: Floats, precision: Floats, spread: Floats) -> Pieces:
    """Fit a cubic between every two edges, with x scaled to [0, 1]."""
    edges = points.edges[starts]
    x, edges = ((each - edges[0]) / (edges[-1] - edges[0]) for each in (points.x, edges))
    given = starts.searchsorted(list(points.cuts)).tolist()
    return Pieces(x, y, precision, starts, edges, points.rows[starts], spread, FEWEST_ROWS, given)
