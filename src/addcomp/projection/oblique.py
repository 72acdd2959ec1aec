"""The oblique projection, in the coordinates of the target's columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from addcomp.arrays import Floats, Indices
from addcomp.linear_algebra import cholesky, independent, solve, submatrix, whiten
from addcomp.projection.joint import Joint, penalised_factor


@dataclass(frozen=True)
class Projection:
    """What the data say about one curve once all other columns are removed.

    With X the curve's columns and W the others, ``K = (W'W + penalty)^-1 W'X``. The `score`
    ``(X - W K)' z`` has mean ``information @ beta``, where ``information = (X - W K)' X``, so the
    paper's ``Y = P z`` is ``X information^-1 score``.

    Attributes
    ----------
    own : slice
        The curve's columns in the joint fit.
    adjusted : ndarray
        ``X - W K`` as combinations of the joint fit's columns.
    variance : float
        The noise variance.
    prior : ndarray
        What shrinking each other column adds to the variance of its product with the noise.
    meat : ndarray or None
        The covariance of the columns' products with the noise, unless that is white.
    """

    own: slice
    adjusted: Floats
    information: Floats
    score: Floats
    variance: float
    prior: Floats
    meat: Floats | None

    @classmethod
    def of(cls, joint: Joint, block: int, variance: float, meat: Floats | None) -> "Projection":
        """Project for one block of the joint fit."""
        own, size = joint.columns.slices[block], len(joint.columns)
        others = complement(own, size)
        regression = solve(others_factor(joint, others), joint.gram[others, own])
        adjusted = np.zeros((size, own.stop - own.start))
        adjusted[own], adjusted[others] = np.eye(adjusted.shape[1]), -regression
        information = joint.gram[own, own] - joint.gram[own, others] @ regression
        prior = variance * joint.penalty
        prior[own] = 0
        return cls(own, adjusted, information, joint.gram[-1, :-1] @ adjusted, variance, prior, meat)

    def score_covariance(self, meat: Floats) -> Floats:
        """Return the score's covariance when that of the columns' products with the noise is `meat`."""
        return np.asarray(self.adjusted.T @ (meat @ self.adjusted + self.prior[:, None] * self.adjusted))

    @cached_property
    def covariance(self) -> Floats | None:
        """Of the score, unless it is ``variance * information`` as under white noise."""
        return None if self.meat is None else self.score_covariance(self.meat)

    @cached_property
    def weighting(self) -> Floats | None:
        """``information @ covariance^-1``, on the directions that the data reach; None for white noise."""
        if self.covariance is None or self.meat is None:
            return None
        # A ridge at the rounding level stands in for a pseudo-inverse, and is continuous in the data.
        ridge = 1e-11 * self.meat.diagonal()[self.own].max() * np.eye(len(self.score))
        return solve(cholesky(self.covariance + ridge), self.information).T

    def weigh(self, scores: Floats) -> Floats:
        """Turn scores into slopes of the log-likelihood of the curve's coefficients."""
        return scores / self.variance if self.weighting is None else self.weighting @ scores

    @cached_property
    def precision(self) -> Floats:
        """The curvature of the log-likelihood."""
        return self.weigh(self.information)

    def observed(self) -> tuple[Floats, Floats]:
        """Return the coordinates of ``Y = P z``, and A such that their covariance is ``variance * A A'``."""
        factor = cholesky(self.information)
        if self.covariance is None:
            return solve(factor, self.score), whiten(factor, np.eye(len(factor))).T
        kept, part = independent(self.covariance)
        root = whiten(part, self.covariance[kept]).T
        return solve(factor, self.score), solve(factor, root) / np.sqrt(self.variance)


def complement(own: slice, size: int) -> Indices:
    """Return the positions below `size` that lie outside `own`."""
    return np.concatenate([np.arange(own.start), np.arange(own.stop, size)])


def others_factor(joint: Joint, others: Indices) -> Floats:
    """Return the Cholesky factor of the penalised Gram matrix of some columns."""
    return penalised_factor(submatrix(joint.gram, others), joint.penalty[others])
