"""The posterior over partitions into polynomial pieces, on one grid of possible cuts.

At an edge that stands for a share h of the sub-cells, the prior odds of a jump and of a corner
against no cut are ``jumps h`` and ``corners h``. A piece has a degree from 0 to 3, and Gaussian
priors on its Legendre coefficients. The kernel sums over all partitions by a forward-backward
recursion. Shapes are in terms of the I intervals between the edges.
"""

from dataclasses import astuple, dataclass
from functools import cache, cached_property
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

RANDOM_BLOCKS = 128, 32
"""Blocks of random numbers for the draws, and the rows in each: one for each piece that is drawn."""

_LOG_CONSTANT, _LOG_LINE = np.log(np.eye(DEGREE + 1)[:2] + TINY)


class Sweep(NamedTuple):
    """One prior's `weight` and its number, with the `messages` of its forward pass, shape (I + 1, 4).

    `log_sum` is the log of the sum over partitions of prior odds times likelihood.
    """

    weight: float
    prior: int
    messages: Floats
    log_sum: float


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
        self._points, self._starts = points, starts
        place, rows = points.place[starts], points.rows[starts]
        shares = np.ones(len(starts))
        shares[1:-1] = (place[2:] - place[:-2]) / 2
        # The level after a jump has a flat prior, at the density of a normal as wide as curve plus noise.
        # That is the noise beside the jump where it is higher, or the prior would reward short pieces there.
        noise = np.zeros(len(starts) + 1)
        noise[1:-1] = (rows[1:] - rows[:-1]) / np.add.reduceat(share, starts[:-1])
        noise = np.maximum(np.maximum(noise[:-1], noise[1:]), rows[-1])
        log_weights, rates, self._log_degrees = _as_arrays(tuple(PRIORS))
        self._log_odds = np.log(shares)[:, None] + np.log(rates + TINY)[:, None]
        for start, order in points.cuts.items():
            edge = starts.searchsorted(start)
            shares[edge], self._log_odds[:, edge] = 0, np.where(np.arange(2) == order, 0, np.log(TINY))
        self._log_odds[:, :, 0] -= np.log(2 * np.pi * (mean_square * total + noise)) / 2

        forward = [
            self._pieces.sweep(*each, False) for each in zip(self._log_odds, self._log_degrees, strict=True)
        ]
        log_uncut = -np.log1p(np.outer(rates.sum(1), shares[1:-1])).sum(1)  # which normalises the odds
        logs = log_weights + log_uncut + [log_sum for _, log_sum in forward]
        log_total = np.logaddexp.reduce(logs)
        smooth_log_likelihood = share @ (smooth * (y - smooth / 2)) + np.log(2 * np.pi) / 2
        self.log_evidence = float(log_total - smooth_log_likelihood)
        weights = np.exp(logs - log_total).tolist()
        kept = {prior: weight for prior, weight in enumerate(weights) if weight >= LEAST_PRIOR}
        self._mixture = [Sweep(each / sum(kept.values()), i, *forward[i]) for i, each in kept.items()]

    @cached_property
    def means(self) -> Means:
        """The posterior means. Each interval's weights are scaled to sum to 1, as corners are approximate."""
        edges, edf = len(self._starts), 0.0
        powers, cuts = np.zeros((edges - 1, DEGREE + 1)), np.zeros((edges, 2))
        for weight, prior, forward, log_sum in self._mixture:
            backward = self._pieces.sweep(self._log_odds[prior], self._log_degrees[prior], True)[0]
            sums, mass, cut_sums, parameters = self._pieces.average(
                forward, backward, self._log_degrees[prior], log_sum
            )
            scale = (weight / (mass + TINY))[:, None]
            powers += scale * sums
            cuts[:-1] += scale * cut_sums[:-1]
            edf += weight * (parameters * len(mass) / (mass.sum() + TINY) - 1)
        return Means(powers * self.level_error, cuts[:, 0], cuts[:, 1], edf)

    @property
    def kinds(self) -> Kinds:
        """The probabilities of one constant, of one line, and of a jump: ratios of sums over partitions.

        A jump in a tail, or where the user gave one, does not count.
        """
        free = np.ones((len(self._starts), 1))
        free[self._starts.searchsorted(list(self._points.cuts))] = 0
        uncut = self._log_odds[0] + free * np.log(TINY)
        no_jumps = free * ~self._points.in_tail(self._starts)[:, None] * [np.log(TINY), 0]
        single = [self._pieces.sweep(uncut, each, False)[1] for each in (_LOG_CONSTANT, _LOG_LINE)]
        total = np.zeros(len(Kinds._fields))
        for weight, prior, _, log_sum in self._mixture:
            degrees, unbroken = self._log_degrees[prior], log_sum
            if PRIORS[prior].jumps:
                unbroken = self._pieces.sweep(self._log_odds[prior] + no_jumps, degrees, False)[1]
            logs = np.array([*(single + (len(self._points.cuts) + 1) * degrees[:2]), unbroken])
            total += weight * np.exp(np.minimum(logs - log_sum, 0))
        flat, linear, no_jump = total.tolist()
        return Kinds(flat, linear, max(1 - no_jump, 0.0))

    def sample(self, count: int) -> Floats:
        """Return `count` curves from the posterior, as `Means.powers`, always the same; (count, I, 4)."""
        curves, first, reached = np.zeros((count, len(self._starts) - 1, DEGREE + 1)), 0, 0.0
        for weight, prior, forward, _ in self._mixture:
            reached += weight
            last = round(count * reached)
            self._pieces.sample(
                forward, self._log_degrees[prior], _random_numbers(), first, curves[first:last]
            )
            first = last
        return curves * self.level_error


@cache
def _as_arrays(priors: tuple[PartitionPrior, ...]) -> tuple[Floats, Floats, Floats]:
    """Return the log weights, the rates of jumps and corners, and the degrees' log probabilities."""
    weights, jumps, corners, degrees = (np.array(each) for each in zip(*map(astuple, priors), strict=True))
    return np.log(weights), np.column_stack([jumps, corners]), np.log(degrees + TINY)


@cache
def _random_numbers() -> Floats:
    """Return rows of a uniform number, and normal ones for a piece's coefficients and the value it meets.

    All fits use the same numbers, and would share any chance excess in their variance. So within each block
    the uniform ones are stratified, and the normal ones have mean 0 and covariance I exactly.
    """
    random, size = np.random.default_rng(0), RANDOM_BLOCKS[1]
    uniform = (random.random(RANDOM_BLOCKS).argsort(1) + random.random(RANDOM_BLOCKS)) / size
    normal = random.standard_normal((*RANDOM_BLOCKS, DEGREE + 2))
    left, _, right = np.linalg.svd(normal - normal.mean(1, keepdims=True), full_matrices=False)
    return np.dstack([uniform, left @ right * np.sqrt(size)]).reshape(-1, DEGREE + 3)


def _all_pieces(points: Points, starts: Indices, y: Floats, precision: Floats, spread: Floats) -> Pieces:
    """Fit a cubic between every two edges, with x scaled to [0, 1]."""
    edges = points.edges[starts]
    x, edges = ((each - edges[0]) / (edges[-1] - edges[0]) for each in (points.x, edges))
    given = starts.searchsorted(list(points.cuts)).tolist()
    return Pieces(x, y, precision, starts, edges, points.rows[starts], spread, FEWEST_ROWS, given)
