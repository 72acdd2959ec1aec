"""The oblique projection, in the coordinates of the target's columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from addcomp._kernels.ridge import invert
from addcomp.arrays import Floats, Indices
from addcomp.linear_algebra import cholesky, independent, plus_diagonal, root, solve, submatrix, whiten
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
        A root of what an estimator adds to the covariance of ``information^-1 score``, to rely less on
        some rows.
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
            adjusted = np.empty(inverse.shape[::-1])
            adjusted[: own.start] = (joint.factor[own, own] @ inverse[:, : own.start]).T
        else:
            orthonormal, triangle = np.linalg.qr(inverse[:, own])
            adjusted = whiten(triangle.T, orthonormal.T @ inverse, transposed=True).T
        adjusted[own] = np.eye(adjusted.shape[1])
        ridge = joint.penalty.copy()
        ridge[own] = 0
        information = _quadratic(adjusted, own, plus_diagonal(joint.gram[:-1, :-1], ridge))
        return cls(
            own, adjusted, information, joint.gram[-1, :-1] @ adjusted, variance, variance * ridge, meat
        )

    def score_covariance(self, meat: Floats) -> Floats:
        """Return the score's covariance when that of the columns' products with the noise is `meat`."""
        return _quadratic(self.adjusted, self.own, plus_diagonal(meat, self.prior))

    @cached_property
    def covariance(self) -> Floats | None:
        """Of the score, unless it is ``variance * information`` as under white noise."""
        return None if self.meat is None else self.score_covariance(self.meat)

    @property
    def noise(self) -> Floats:
        """The covariance of the score, under any noise."""
        return self.variance * self.information if self.covariance is None else self.covariance

    @cached_property
    def weighting(self) -> Floats:
        """The matrix that turns scores into slopes of the log-likelihood of the curve's coefficients.

        It is ``information @ covariance^-1``, on the directions that the data reach. With H the precision
        that this gives, a factor ``(I + H R R')^-1`` for R = `added` turns H into ``(H^-1 + R R')^-1``.
        """
        if self.covariance is None or self.meat is None:
            modelled = np.diag(np.full(len(self.score), 1 / self.variance))
        else:
            # A faint ridge stands in for a pseudo-inverse, and is continuous in the data.
            rounding = ROUNDING / 100 * (self.meat.diagonal() @ self.adjusted**2).max()
            ridge = max(NEGLIGIBLE * self.covariance.diagonal().max(), rounding)
            half = invert(penalised_factor(self.covariance, ridge))
            modelled = self.information @ half.T @ half
        if self.added is None:
            return modelled
        along = modelled @ (self.information @ self.added)
        inner = plus_diagonal(self.added.T @ along, 1.0)
        return np.asarray(modelled - along @ np.linalg.solve(inner, self.added.T @ modelled))

    @cached_property
    def precision(self) -> Floats:
        """The curvature of the log-likelihood."""
        if self.meat is None and self.added is None:
            return self.information / self.variance
        return self.weighting @ self.information

    @cached_property
    def whitening(self) -> Floats:
        """T, shape (rank, columns), such that ``T @ score`` has independent noise of variance 1."""
        factor = root(self.noise, RANK)
        return np.asarray((factor / (factor**2).sum(0)).T)

    def observed(self) -> tuple[Floats, Floats]:
        """Return the coordinates of ``Y = P z``, and A such that their covariance is ``variance * A A'``."""
        factor = cholesky(self.information)
        if self.covariance is None:
            return solve(factor, self.score), whiten(factor, np.eye(len(factor))).T
        kept, part = independent(self.covariance)
        root = whiten(part, self.covariance[kept]).T
        return solve(factor, self.score), solve(factor, root) / np.sqrt(self.variance)


def _quadratic(adjusted: Floats, own: slice, middle: Floats) -> Floats:
    """Return ``adjusted' middle adjusted``, where the rows `own` of `adjusted` are the identity."""
    if own.stop < len(adjusted):
        return np.asarray(adjusted.T @ (middle @ adjusted))
    others = adjusted[: own.start]
    half = middle[:, own] + middle[:, : own.start] @ others
    return np.asarray(half[own] + others.T @ half[: own.start])


def others_factor(joint: Joint, others: Indices) -> Floats:
    """Return the Cholesky factor of the penalised Gram matrix of some columns."""
    return penalised_factor(submatrix(joint.gram, others), joint.penalty[others])
