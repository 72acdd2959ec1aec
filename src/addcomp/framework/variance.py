"""Estimates of sigma**2 from the part of Y outside a space V that nearly holds s.

Each is a quadratic form in that part: unbiased if s lies in V, and too large otherwise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from scipy.special import chdtri

from addcomp.arrays import Floats, Indices
from addcomp.errors import AddcompError
from addcomp.framework.arguments import columns, one_of
from addcomp.framework.noise import Axes, NoiseMatrix
from addcomp.framework.search import Search, Subspace
from addcomp.framework.steps import Steps
from addcomp.tolerances import NEGLIGIBLE, ROUNDING

WHITENED_ROWS = 1024
"""Rows of a diagonal, sparse or matrix-free P that are whitened: about a second, for an error near 5%."""

EFFICIENCY = 1 / 3
"""The share of whitening's degrees of freedom at which the plain estimate is kept, being far cheaper."""

CONFIDENCE = 0.999
"""The level of the upper limits. Of some twenty, one is too low by chance at most once in 50."""


@dataclass(frozen=True)
class Plain:
    """The paper's estimate ``|Y - pi_V Y|**2 / left``, where `left` is ``Tr(P'P) - T_V``."""

    space: Subspace
    left: float

    def __call__(self, responses: Floats) -> Floats:
        """Return the estimates (k,) for `responses` (n, k)."""
        variances: Floats = np.square(responses - self.space.project(responses)).sum(axis=0) / self.left
        return variances


@dataclass(frozen=True)
class Whitened:
    """Weighted means of ``z**2``, where ``z = contrasts' Y[rows]`` is free of V and has variance sigma2.

    Equal weights give the residual variance of generalised least squares, which is the most precise, but
    magnifies any misfit of V along quiet directions. Each row of `weights` (w, r) plays down more of those.
    As misfit can only raise an estimate, the first that exceeds no other's upper confidence limit is taken.
    """

    rows: Indices | slice
    contrasts: Floats
    weights: Floats

    @classmethod
    def of(cls, axes: Axes, spaces: Sequence[Subspace]) -> "Whitened":
        """Return the weighted means outside each of the `spaces` V in turn."""
        contrasts, weights = zip(*(_contrasts(axes, space) for space in spaces), strict=True)
        return cls(axes.rows, np.hstack(contrasts), block_diag(*weights))

    def __call__(self, responses: Floats) -> Floats:
        """Return the estimates (k,) for `responses` (n, k). Each has ``1 / sum(w**2)`` degrees of freedom."""
        estimates = self.weights @ np.square(self.contrasts.T @ responses[self.rows])
        freedom = 1 / np.square(self.weights).sum(axis=1, keepdims=True)
        limits = estimates * freedom / chdtri(freedom, CONFIDENCE)
        plausible = estimates <= limits.min(axis=0)
        chosen: Floats = estimates[plausible.argmax(axis=0), np.arange(responses.shape[1])]
        return chosen


def variance_estimator(searches: Sequence[Search], noise: NoiseMatrix, space: Any) -> Plain | Whitened:
    """Return the estimator that `space`, the argument ``variance_space`` of `select`, asks for."""
    if noise.total == 0:
        raise AddcompError("P is zero, so Y has no noise to estimate a variance from. Give sigma2=0.")
    if space is None:
        return _default(searches, noise)
    half = noise.total / 2 * (1 + NEGLIGIBLE)
    if isinstance(space, str):
        one_of(space, "variance_space, unless a matrix,", "half_trace")
        model, trace = _largest(searches, noise.rows, "trace", half)
        return Plain(model, noise.total - trace)
    steps = Steps.of(columns(space, "variance_space", noise.rows), noise)
    if (trace := steps.traces.sum()) > half:
        raise AddcompError(
            f"variance_space takes {trace / noise.total:.0%} of Tr(P'P), but at least half must be left for "
            "estimating the variance. Drop some of its columns."
        )
    return Plain(Subspace(steps.vectors), noise.total - trace)


def _default(searches: Sequence[Search], noise: NoiseMatrix) -> Plain | Whitened:
    """Give V up to half the rank of P, and whiten unless the plain estimate is nearly as precise.

    The plain one has at least ``(Tr(P'P) - T_V)**2 / Tr((PP')**2)`` degrees of freedom.
    """
    model, trace = _largest(searches, noise.rows, "dimension", noise.rank / 2)
    freedom = max(1 - trace / noise.total, 0) ** 2 / noise.concentration
    if freedom >= EFFICIENCY * min(noise.rank - model.vectors.shape[1], WHITENED_ROWS):
        return Plain(model, noise.total - trace)
    axes = noise.axes(WHITENED_ROWS)
    model, _ = _largest(searches, noise.rows, "dimension", len(axes.scales) / 2)
    # V may take every loud direction, and only there may the noise outweigh s. The constant leaves them.
    constant = Subspace(np.full((noise.rows, 1), noise.rows**-0.5))
    return Whitened.of(axes, [model, constant] if len(axes.scales) > 1 else [model])


def _contrasts(axes: Axes, space: Subspace) -> tuple[Floats, Floats]:
    """Return contrasts (m, r) along the principal axes of the noise outside `space`, and weights (w, r).

    With lambda the variances along them, largest first, the weights are ``min(lambda / lambda_j, 1)``,
    normalised, for j = r, r/2, r/4, ... 1. The first are equal, and the last give the plain estimate.
    """
    left, singular, _ = np.linalg.svd(space.on(axes.rows).scores(axes.directions).T)
    free = left[:, np.count_nonzero(singular > ROUNDING) :]
    rotation, scales, _ = np.linalg.svd(free.T * axes.scales, full_matrices=False)
    rank = int(np.count_nonzero(scales > ROUNDING * scales[0]))
    caps = scales[(rank >> np.arange(rank.bit_length())) - 1]
    weights = np.minimum(scales[:rank] / caps[:, None], 1) ** 2
    contrasts = axes.directions @ (free @ rotation[:, :rank] / scales[:rank])
    return contrasts, weights / weights.sum(axis=1, keepdims=True)


def _largest(searches: Sequence[Search], rows: int, measure: str, limit: float) -> tuple[Subspace, float]:
    """Return the regular model whose "dimension" or "trace" is largest within `limit`, and its trace."""
    size, model, trace = -1.0, Subspace(np.empty((rows, 0))), 0.0
    for models in (search.regular() for search in searches):
        sizes = getattr(models, measure)
        last = int(np.count_nonzero(sizes <= limit)) - 1
        if last >= 0 and sizes[last] > size:
            size, model, trace = sizes[last], models.model(last), models.trace[last]
    return model, trace
