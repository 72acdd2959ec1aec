"""The oblique projection, in the coordinates of the target's columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from addcomp.arrays import Floats, Indices
from addcomp.linear_algebra import cholesky, independent, root, solve, submatrix, whiten
from addcomp.projection.joint import Joint, penalised_factor
from addcomp.tolerances import NEGLIGIBLE, RANK, ROUNDING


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
    added : ndarray or None
        What an estimator adds to the covariance of ``information^-1 score``, to rely less on some rows.
    """

    own: slice
    adjusted: Floats
    information: Floats
    score: Floats
    variance: float
    prior: Floats
    meat: Floats | None
    added: Floats | None = None

    @classmethod
    def of(cls, joint: Joint, own: slice, variance: float, meat: Floats | None) -> "Projection":
        """Project for the columns `own` of the joint fit.

        With ``V = (gram + penalty)^-1 = M'M``, the adjusted columns are ``V[:, own] V[own, own]^-1``.
        If ``M[:, own] = Q R``, that is ``M' Q R'^-1``.
        """
        inverse = joint.inverse_factor[own.start :]
        if own.stop == inverse.shape[1]:  # The last columns are triangular as they are.
            adjusted = whiten(inverse[:, own], inverse).T
        else:
            orthonormal, triangle = np.linalg.qr(inverse[:, own])
            adjusted = whiten(triangle.T, orthonormal.T @ inverse, transposed=True).T
        adjusted[own] = np.eye(adjusted.shape[1])
        ridge = joint.penalty.copy()
        ridge[own] = 0
        information = adjusted.T @ (joint.gram[:-1, :-1] @ adjusted + ridge[:, None] * adjusted)
        return cls(
            own, adjusted, information, joint.gram[-1, :-1] @ adjusted, variance, variance * ridge, meat
        )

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
        # A faint ridge stands in for a pseudo-inverse, and is continuous in the data.
        rounding = ROUNDING / 100 * (self.meat.diagonal() @ self.adjusted**2).max()
        ridge = max(NEGLIGIBLE * self.covariance.diagonal().max(), rounding)
        return solve(cholesky(self.covariance + ridge * np.eye(len(self.score))), self.information).T

    def weigh(self, scores: Floats) -> Floats:
        """Turn scores into slopes of the log-likelihood of the curve's coefficients."""
        slopes = self._weigh_as_modelled(scores)
        return slopes if self.added is None else self._discount @ slopes

    def _weigh_as_modelled(self, scores: Floats) -> Floats:
        return scores / self.variance if self.weighting is None else self.weighting @ scores

    @cached_property
    def _discount(self) -> Floats:
        """``(I + H added)^-1``, which turns the modelled precision H into ``(H^-1 + added)^-1``."""
        modelled = self._weigh_as_modelled(self.information)
        return np.linalg.inv(np.eye(len(modelled)) + (0 if self.added is None else modelled @ self.added))

    @cached_property
    def precision(self) -> Floats:
        """The curvature of the log-likelihood."""
        return self.weigh(self.information)

    @cached_property
    def whitening(self) -> Floats:
        """T, shape (rank, columns), such that ``T @ score`` has independent noise of variance 1."""
        covariance = self.variance * self.information if self.covariance is None else self.covariance
        factor = root(covariance, RANK)
        return np.asarray((factor / (factor**2).sum(0)).T)

    def observed(self) -> tuple[Floats, Floats]:
        """Return the coordinates of ``Y = P z``, and A such that their covariance is ``variance * A A'``."""
        factor = cholesky(self.information)
        if self.covariance is None:
            return solve(factor, self.score), whiten(factor, np.eye(len(factor))).T
        kept, part = independent(self.covariance)
        root = whiten(part, self.covariance[kept]).T
        return solve(factor, self.score), solve(factor, root) / np.sqrt(self.variance)


def others_factor(joint: Joint, others: Indices) -> Floats:
    """Return the Cholesky factor of the penalised Gram matrix of some columns."""
    return penalised_factor(submatrix(joint.gram, others), joint.penalty[others])
