"""The average over smooth priors and their amplitudes. The notation is that of `candidates`."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from addcomp.arrays import Floats
from addcomp.averaging.candidates import Candidates, Functions
from addcomp.averaging.finding import Kinds
from addcomp.averaging.priors import AROUND_LINE, FLAT, Priors, dictionary
from addcomp.averaging.sides import Free, free_columns, sided_dictionary
from addcomp.projection.target import Target

AMPLITUDES = 14
"""Prior mean squares at which each prior is tried: enough for steps of a factor of 2 to 3 in most fits."""

FAINT = 0.5
"""A candidate with fewer degrees of freedom than this, beyond zero or a line, is reported as that."""

LEAST_AMPLITUDE = 6.0
"""The least prior mean square, over the noise in a line's. Fainter curves only repeat the zero curve."""

MOST_INFLATION = 1000.0
"""The most by which other terms and dependent noise may raise that noise, and the priors with it."""

RESOLUTION = 1e13
"""The largest ratio of the curve's mean square to its estimate's variance that doubles can weigh."""

LEAST_WEIGHT = 1e-6
"""Candidates with less are left out of the covariances. All together hold under a thousandth."""


class Weights(NamedTuple):
    """Probabilities of the zero curve, and of each candidate alone and around a line, shape (K, A)."""

    flat: float
    alone: Floats
    around: Floats


class SmoothAverage:
    """The posterior of the curve's coefficients under a mixture of Gaussian priors.

    Attributes
    ----------
    mean_square : float
        The mean square that the curve is expected to have: the joint fit's, and at least that of
        a coefficient of two standard errors. It is the prior variance of a line.
    tempering : float
        The power to which the likelihood is raised: 1, unless there is next to no noise.
    weights : Weights
        The posterior probabilities of the candidates.
    mean : ndarray, shape (p,)
        The posterior mean.
    edf : float
        The posterior mean of the candidates' effective degrees of freedom.
    occam_penalty : float
        The log-likelihood at the mean, less the log evidence: the price of flexibility.
    """

    def __init__(self, target: Target, *, steps: bool = False) -> None:
        """With `steps`, every candidate has a step at each of the basis' jumps."""
        projection, self._periodic = target.projection, target.basis.periodic
        noise = projection.variance * target.blur / target.rows
        self.mean_square = float(target.pilot @ target.mean_squares @ target.pilot + 2**2 * noise)
        self.tempering = min(1.0, RESOLUTION * noise / self.mean_square)
        precision = self.tempering * projection.precision
        score = self.tempering * (projection.weighting @ projection.score)

        self._free, self._cut = None, bool(target.basis.cuts)
        if target.basis.cuts or (steps and target.basis.jumps):
            columns = free_columns(target, steps=steps)
            self._free = Free.of(columns, precision, score, self.mean_square + projection.variance)
            precision, score = self._free.precision, self._free.score

        coefficients, priors = sided_dictionary(target) if target.basis.cuts else dictionary(target)
        functions = Functions.of(target.coordinates(coefficients), target.mean_squares)
        self._line = line = functions.line
        noise, line_precision = noise / self.tempering, float(line @ precision @ line)
        if not self._cut:  # There the line is free, and its precision says nothing.
            noise = 1 / max(line_precision, 1 / (MOST_INFLATION * noise))
            self.mean_square = max(self.mean_square, 2**2 * noise)
        grid = amplitudes(noise, self.mean_square, projection.variance)
        self._solved = functions.solved(priors, precision, score, grid)
        each = Candidates.of(self._solved, line_precision, float(line @ score), self.mean_square)
        self._candidates = each

        self.weights, log_evidence = _posterior_weights(_prior_weights(priors, periodic=self._periodic), each)
        both, slopes = self.weights.alone + self.weights.around, self.weights.around * each.slope
        # A candidate's mean is U V g alone, and U V (g - c q) + c l around the line.
        self.mean = self._bound_mean = self._solved.combination(both, -slopes) + slopes.sum() * line
        self.edf = float(np.vdot(both, each.edf) + np.vdot(self.weights.around, each.added_edf))
        self.occam_penalty = float(self.mean @ (score - precision @ self.mean / 2) - log_evidence)
        if self._free is not None:
            self.mean, self.edf = self._free.mean(self.mean), self.edf + self._free.edf
            self.occam_penalty += self._free.occam_penalty

    @property
    def kinds(self) -> Kinds:
        """The probabilities of nearly flat and of nearly straight curves."""
        flat, alone, around = self.weights
        faint = self._candidates.edf < FAINT
        lines = 0.0 if self._periodic else alone[0] @ ~faint[0]
        if self._cut:  # every candidate has a line on each side
            return Kinds(0.0, float(flat + (alone + around)[faint].sum()), 0.0)
        return Kinds(float(flat + alone[faint].sum()), float(lines + around[faint].sum()), 0.0)

    @cached_property
    def covariances(self) -> tuple[Floats, Floats]:
        """The mean of the candidates' posterior covariances, and the covariance of their means; (p, p).

        A candidate alone has covariance ``U V U'``. Around a line its mean moves by ``c r`` and
        its covariance by ``w r r'``, where ``r = l - U V q``.
        """
        (flat, alone, around), each = self.weights, self._candidates
        live = alone + around > LEAST_WEIGHT
        within, means, crossed = self._solved.posteriors((alone + around) * live)
        alone, around, r = alone[live], around[live], self._line - crossed
        # Between its two centres a prior's mean varies along r alone.
        share, slope = around / (alone + around), each.slope[live]
        along = r * np.sqrt(around * each.slope_variance[live])[:, None]
        deviations = np.vstack(
            [
                np.sqrt(flat) * self._bound_mean,
                (means + (share * slope)[:, None] * r - self._bound_mean) * np.sqrt(alone + around)[:, None],
                r * (slope * np.sqrt(alone * share))[:, None],
            ]
        )
        within, between = within + along.T @ along, deviations.T @ deviations
        return (within, between) if self._free is None else self._free.covariances(within, between)


def amplitudes(noise: float, mean_square: float, variance: float) -> Floats:
    """Return a geometric grid of prior mean squares, shape (A,).

    It starts at a multiple of the `noise` in one coefficient, below which a curve is hard to tell from zero.
    It ends at 30 times the curve's `mean_square`, or 3 times the rows' `variance` if that is more,
    since the joint fit may have shrunk the curve away.
    """
    low, high = LEAST_AMPLITUDE * noise, max(30 * mean_square, 3 * variance)
    return np.asarray(low * (high / low) ** (np.arange(AMPLITUDES) / (AMPLITUDES - 1)))


def _prior_weights(priors: Priors, *, periodic: bool) -> Weights:
    """Share the `priors`' weights (K,) among amplitudes and centres; the arrays have shape (K, 1)."""
    total = priors.weights.sum() + FLAT
    each = priors.weights[:, None] / (total * AMPLITUDES)
    around = each * np.where(np.diff(priors.bounds) == 1, *AROUND_LINE)[:, None] * (not periodic)
    around[0] = 0  # the first prior is the line itself
    return Weights(FLAT / total, each - around, around)


def _posterior_weights(prior: Weights, each: Candidates) -> tuple[Weights, float]:
    """Return prior times evidence over its sum, and the log of that sum: the mixture's log evidence."""
    possible = np.where(prior.around > 0, each.log_evidence + each.added_evidence, -np.inf)
    top = max(each.log_evidence.max(), possible.max(), 0.0)
    flat = prior.flat * np.exp(-top)
    plain, lined = prior.alone * np.exp(each.log_evidence - top), prior.around * np.exp(possible - top)
    total = flat + plain.sum() + lined.sum()
    return Weights(float(flat / total), plain / total, lined / total), float(top + np.log(total))
