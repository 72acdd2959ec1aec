"""The average over smooth priors and their amplitudes, in closed form."""

from functools import cached_property

import numpy as np

from addcomp._kernels.diagonalise import diagonalise
from addcomp.arrays import Floats
from addcomp.averaging.priors import AROUND_LINE, FLAT, dictionary
from addcomp.projection.target import Target

AMPLITUDES = np.linspace(0, 1, 14)[:, None]
"""Steps on the log scale between the least and the greatest prior mean square of the curve."""

LEAST, GREATEST = 2.0, 30.0
"""Those two, as multiples of one coefficient's noise and of the joint fit's mean square."""

FAINT = 0.5
"""A candidate with fewer degrees of freedom than this, beyond zero or a line, is reported as that."""

RESOLUTION = 1e13
"""The largest ratio of the curve's mean square to its estimate's variance that doubles can weigh."""


class SmoothAverage:
    """The posterior of the curve's coefficients under a mixture of Gaussian priors.

    A prior is diagonalised once against the likelihood, into directions with precision d and score
    g. Under amplitude a the log evidence is ``sum(a g**2 / (1 + a d) - log(1 + a d)) / 2``. Each
    prior is tried alone and around a line, which is a rank-one update.

    Attributes
    ----------
    mean : ndarray
        The posterior mean.
    cost : float
        The log-likelihood at the mean, less the log evidence: the price of flexibility.
    flat : float
        The posterior weight of the zero curve.
    kinds : ndarray
        Those of nearly flat curves, of nearly straight ones, and (0) of curves with a jump.
    size : float
        The mean square that the curve is expected to have.
    """

    def __init__(self, target: Target) -> None:
        projection, squares = target.projection, target.mean_squares
        noise = projection.variance / target.rows
        self.size = float(target.pilot @ squares @ target.pilot + 4 * noise)
        self.damping = min(1.0, RESOLUTION * noise / self.size)
        precision, score = (
            projection.precision * self.damping,
            projection.weigh(projection.score) * self.damping,
        )
        noise /= self.damping
        coefficients, priors = dictionary(target)
        functions = np.asfortranarray(target.coordinates(coefficients))
        norms = np.abs(np.einsum("ij,ij->j", functions, squares @ functions))
        pulled = (functions.T @ precision).T
        self._directions, d = diagonalise(
            functions, pulled, norms, priors.first, priors.bounds, priors.spreads
        )
        starts, sizes = priors.bounds[:-1], np.diff(priors.bounds)
        self._owner = np.repeat(np.arange(len(sizes)), sizes)
        self._line = line = functions[:, 0] / np.sqrt(norms[0] + 1e-300)
        g, q = score @ self._directions, line @ precision @ self._directions
        low, high = LEAST * noise, GREATEST * max(self.size, projection.variance / 10)
        amplitude = low * (high / low) ** AMPLITUDES
        gain = 1 + amplitude * d
        variance = amplitude / gain

        def by_prior(terms: Floats) -> Floats:
            return np.add.reduceat(terms, starts, axis=1)

        plain = by_prior(variance * g**2 - np.log(gain)) / 2
        slope_variance = 1 / (
            np.maximum(line @ precision @ line - by_prior(variance * q**2), 0) + 1 / self.size
        )
        slope = slope_variance * (line @ score - by_prior(variance * (q * g)))
        tilted = plain + (slope**2 / slope_variance + np.log(slope_variance / self.size)) / 2
        share = np.full(len(sizes), 0.0 if target.basis.periodic else AROUND_LINE)
        share[0] = 0
        weights = priors.weights / len(AMPLITUDES)
        top = max(plain.max(), tilted[:, share > 0].max(initial=0.0))
        alone = np.exp(plain - top) * (weights * (1 - share))
        around = np.exp(np.minimum(tilted - top, 0)) * (weights * share)
        flat = FLAT * np.exp(-top)
        total = alone.sum() + around.sum() + flat
        self._alone, self._around = alone / total, around / total
        self.flat = float(flat / total)
        faint = by_prior(variance * d) < FAINT
        lines = 0.0 if target.basis.periodic else self._alone[:, 0] @ ~faint[:, 0]
        self.kinds = np.array([self.flat + self._alone[faint].sum(), lines + self._around[faint].sum(), 0])
        self._variance, self._g, self._q, self._slope, self._slope_variance = (
            variance,
            g,
            q,
            slope,
            slope_variance,
        )
        both, tilt = (self._alone + self._around)[:, self._owner], self._around * slope
        self._shrunk = (both * variance).sum(0)
        self.mean: Floats = (
            self._directions @ (self._shrunk * g - (tilt[:, self._owner] * variance).sum(0) * q)
            + tilt.sum() * line
        )
        evidence = top + np.log(total / (weights.sum() * len(AMPLITUDES) + FLAT))
        self.cost = float(self.mean @ (score - precision @ self.mean / 2) - evidence)
        line_degrees = 1 - slope_variance * (1 / self.size + by_prior(variance / gain * q**2))
        self.degrees: float = float(self._shrunk @ d + (self._around * line_degrees.clip(0)).sum())

    @cached_property
    def covariances(self) -> tuple[Floats, Floats]:
        """The mean of the candidates' posterior covariances, and the covariance of their means."""
        within = self._directions * self._shrunk @ self._directions.T
        between = self.flat * np.outer(self.mean, self.mean)
        for weights, tilted in ((self._alone, False), (self._around, True)):
            amplitude, prior = np.nonzero(weights > 1e-7)
            variance = self._variance[amplitude] * (self._owner == prior[:, None])
            means, weight = variance * self._g @ self._directions.T - self.mean, weights[amplitude, prior]
            if tilted:
                lines = self._line - variance * self._q @ self._directions.T
                means += self._slope[amplitude, prior, None] * lines
                within += lines.T * (weight * self._slope_variance[amplitude, prior]) @ lines
            between += means.T * weight @ means
        return within, between
