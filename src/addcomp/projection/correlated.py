"""The strength of clustered or serial correlation, by restricted maximum likelihood."""

from collections.abc import Callable

import numpy as np

from addcomp.arrays import Floats
from addcomp.linear_algebra import whiten
from addcomp.moments.correlation import Correlation
from addcomp.projection.joint import VARIANCE_FLOOR, Joint, penalised_factor

START = 0.5
"""The first guess. From 0, flexible terms can absorb the correlated noise and hide it."""


def estimate_correlation(
    correlation: Correlation, gram: Floats, rows: int, refit: Callable[[Floats, Joint | None], Joint]
) -> tuple[float, Joint]:
    """Return the correlation and the joint fit on whitened rows, improving each in turn.

    `refit` makes the fit from a whitened Gram matrix and the fit before it.
    """
    if correlation.rho is not None:
        return correlation.rho, refit(correlation.whiten(gram, correlation.rho)[0], None)
    from scipy.optimize import minimize_scalar

    rho, joint = START, None
    for _ in range(3):
        joint = refit(correlation.whiten(gram, rho)[0], joint)
        arguments = (correlation, gram, joint.penalty, rows)
        rho = float(
            minimize_scalar(_deviance, bounds=correlation.bounds, args=arguments, options={"xatol": 1e-4}).x
        )
        # The search ends on rounding noise, which row order must not be able to change.
        rho = round(rho, 3)
    return rho, refit(correlation.whiten(gram, rho)[0], joint)


def _deviance(rho: float, correlation: Correlation, gram: Floats, penalty: Floats, rows: int) -> float:
    white, log_determinant = correlation.whiten(gram, rho)
    factor = penalised_factor(white[:-1, :-1], penalty)
    rotated = whiten(factor, white[-1, :-1])
    squares = max(white[-1, -1] - rotated @ rotated, VARIANCE_FLOOR * rows)
    spare = rows - np.count_nonzero(penalty == 0)
    return float(spare * np.log(squares) + 2 * np.log(factor.diagonal()).sum() + log_determinant)
