"""More noise where the residuals nearby show more than the noise model has.

The model changes its level only on strong evidence, which a few rows in a tail cannot give. Taken at the
common level, they would steer the curve. So the average counts each stretch at no less than its own scatter.
"""

from dataclasses import replace

import numpy as np

from addcomp.arrays import Floats
from addcomp.linear_algebra import gram_root
from addcomp.projection.target import Target
from addcomp.tolerances import TINY

BANDWIDTH = 0.04
"""Of the Gaussian kernel, as a share of the range of x. The risk is alike from 0.03 to 0.06."""

PRIOR_ROWS = 3.0
"""Rows that the noise model counts for in each stretch, like the degrees of freedom of Student's t."""

EVIDENCE = 2.0
"""Standard errors by which a stretch's mean square must exceed the model's."""


def discounted(target: Target, variance: Floats) -> tuple[Target, Floats]:
    """Return the target and the `variance` at its filled sub-cells, both with the noisy stretches' noise.

    A family fixes its variances, and beside a given cut the nearest rows must count in full.
    """
    fixed = target.given_weights is not None or target.basis.cuts
    if fixed or not target.own_variances or len(target.filled) < 2:
        return target, variance
    added = variance * (noise_factors(target, variance) - 1)
    return (with_more_noise(target, added) if added.any() else target), variance + added


def noise_factors(target: Target, variance: Floats) -> Floats:
    """Return the factor, at least 1, on the `variance` at each filled sub-cell.

    With r the kernel mean of the standardised squares over m rows, it is
    ``1 + (r - 1) m / (m + PRIOR_ROWS)``, with the excess shrunk by its evidence, as by a garrote.
    """
    count, squares = target.tallies.count[target.filled], target.tallies.squares[target.filled]
    squares = squares / (variance + TINY)
    unit, grid = target.unit(target.marginal.values), np.linspace(0, 1, int(1 / BANDWIDTH) + 1)
    kernel = np.exp(-(((grid[:, None] - unit) / BANDWIDTH) ** 2) / 2)
    mass = kernel @ count + TINY
    excess = np.maximum(kernel @ squares / mass * count.sum() / (squares.sum() + TINY) - 1, 0)
    rows = np.sqrt(2) * mass  # the effective number under a Gaussian kernel
    kept = 1 - EVIDENCE**2 / np.maximum(excess**2 * rows / 2, EVIDENCE**2)
    return np.asarray(1 + np.interp(unit, grid, kept * excess * rows / (rows + PRIOR_ROWS)))


def with_more_noise(target: Target, added: Floats) -> Target:
    """Return the target with the variance of each filled sub-cell's rows raised by `added`.

    With D those variances times the weights, least squares gains the covariance ``(X'X)^-1 X'D X (X'X)^-1``.
    """
    raised = np.flatnonzero(added)
    columns = target.basis.evaluate(target.marginal.values[raised], target.span)
    columns *= np.sqrt(target.tallies.weight[target.filled] * added)[raised, None]
    if len(columns) > columns.shape[1] / 2:  # Neighbouring sub-cells share their few splines.
        columns = gram_root(columns.T @ columns)[0]
    return replace(target, projection=replace(target.projection, added=target.regress(columns.T)))
