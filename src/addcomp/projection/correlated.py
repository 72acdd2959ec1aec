"""The joint fit under correlated noise, whose strength comes from restricted maximum likelihood."""

from dataclasses import replace
from typing import Protocol

import numpy as np
from scipy.special import expit

from addcomp.arrays import Floats
from addcomp.design.columns import Columns
from addcomp.linear_algebra import submatrix, whiten
from addcomp.moments.gram import Moments
from addcomp.projection.joint import Joint, Policy, penalised_factor
from addcomp.projection.shrinking import Shrinking
from addcomp.projection.slow import shrinkable
from addcomp.tolerances import TINY, VARIANCE_FLOOR

START = 0.5
"""The first guess. From 0, flexible terms can absorb the correlated noise and hide it."""

ROUNDS = 3
"""Turns of the penalties and the correlation, after which neither moves in its second digit."""

PRICE_OF_WAVES = 6.0
"""Deviance that a wavy curve must save to be as likely as a line: prior odds of 1 to 20."""

DIGITS = 3
"""Decimals of the correlation. The search ends on rounding noise, which row order must not reach."""


class Correlation(Protocol):
    """Sums over the rows from which the Gram matrix can be whitened, for a correlation matrix C(rho)."""

    @property
    def rho(self) -> float | None:
        """The correlation, if it is known."""

    @property
    def bounds(self) -> tuple[float, float]:
        """The range of rho."""

    @property
    def generalised(self) -> bool:
        """Whether the fit is generalised least squares. If not, C only chooses the sizes of the terms."""

    def reduce(self, columns: Columns) -> "Correlation":
        """Return the same sums for the model's columns."""

    def whiten(self, gram: Floats, rho: float) -> tuple[Floats, float]:
        """Return ``B' C^-1 B`` and ``log det C``, given ``B' B``."""

    def blur(self, rho: float) -> float:
        """Return how many times the noise in a local mean exceeds that of whitened rows."""


def correlated_fit(
    correlation: Correlation, policy: Policy, columns: Columns, gram: Floats, moments: Moments
) -> tuple[float, Joint]:
    """Return rho and the joint fit of `columns`, whose Gram matrix is `gram`."""
    reduced, rows = correlation.reduce(columns), moments.spare
    rho, start = estimated(correlation, columns, gram, moments)
    white = policy.fit(columns, reduced.whiten(gram, rho)[0], rows, start)
    if correlation.generalised:
        return rho, white
    # Least squares shrinks each column by the same share as the whitened fit did.
    gram = gram if white.columns is columns else white.columns.reduce(moments.gram)
    loss = np.maximum(gram.diagonal() / np.maximum(white.gram.diagonal(), TINY), 1)[:-1]
    return rho, replace(Joint.of(white.columns, gram, white.penalty * loss, rows), variance=white.variance)


def estimated(
    correlation: Correlation, columns: Columns, gram: Floats, moments: Moments
) -> tuple[float, Floats | None]:
    """Return rho, and penalties for `columns` if any were estimated with it.

    Slow noise and a wavy curve look alike, and the best fit of both takes too much of the noise for
    the curve. So rho is averaged over two models, of straight and of wavy curves, by their evidence.
    """
    if correlation.rho is not None:
        return correlation.rho, None
    wavy, rows, start = columns, moments.spare, True
    if not all(block.frequency.any() for block in columns.curves):
        wavy, start = shrinkable(columns, moments.raw), False
        gram = wavy.reduce(moments.gram)
    rho, penalty, deviance = _restricted_fit(correlation, wavy, gram, rows)
    kept = ~wavy.optional | (np.arange(len(wavy)) < wavy.nuisance_size)
    if not kept.all():
        straight = submatrix(gram, np.flatnonzero(np.append(kept, True)))
        other, _, other_deviance = _restricted_fit(correlation, wavy.keep(kept), straight, rows)
        rho += (other - rho) * expit((deviance + PRICE_OF_WAVES - other_deviance) / 2)
    return round(rho, DIGITS), penalty if start else None


def _restricted_fit(
    correlation: Correlation, columns: Columns, gram: Floats, rows: int
) -> tuple[float, Floats, float]:
    """Return rho, the penalties and REML's deviance, improving the first two in turn."""
    from scipy.optimize import minimize_scalar

    reduced, rho, penalty = correlation.reduce(columns), START, None
    spare = rows - int(np.count_nonzero(~columns.optional))
    for _ in range(ROUNDS):
        penalty = Shrinking().fit(columns, reduced.whiten(gram, rho)[0], rows, penalty).penalty
        arguments, accuracy = (reduced, gram, penalty, spare), {"xatol": 0.1 ** (DIGITS + 1)}
        best = minimize_scalar(_deviance, bounds=reduced.bounds, args=arguments, options=accuracy)  # type: ignore[call-overload]
        rho = round(float(best.x), DIGITS)
    assert penalty is not None
    return (
        rho,
        penalty,
        _deviance(rho, reduced, gram, penalty, spare) - np.log(penalty[columns.optional]).sum(),
    )


def _deviance(rho: float, correlation: Correlation, gram: Floats, penalty: Floats, spare: int) -> float:
    """Return REML's ``(n - p) log(penalised squares) + log det(B' C^-1 B + penalty) + log det C``."""
    white, log_determinant = correlation.whiten(gram, rho)
    factor = penalised_factor(white[:-1, :-1], penalty)
    rotated = whiten(factor, white[-1, :-1])
    squares = max(white[-1, -1] - rotated @ rotated, VARIANCE_FLOOR * spare)
    return float(spare * np.log(squares) + 2 * np.log(factor.diagonal()).sum() + log_determinant)
