"""The error of an averaged curve: the noise that passes through it, and an allowance for bias.

H is the likelihood's precision for the curve's p coefficients. All matrices have shape (p, p).
"""

import numpy as np

from addcomp.arrays import Floats
from addcomp.averaging.pieces import PiecewiseAverage
from addcomp.averaging.sides import lowered_at_cuts
from addcomp.averaging.smooth import SmoothAverage
from addcomp.design.piecewise import Piecewise
from addcomp.estimate import Error
from addcomp.linear_algebra import plus_diagonal, thin_root
from addcomp.projection.target import Target
from addcomp.tolerances import RANK

SMOOTH_BIAS, ROUGH_BIAS = 3.0, 2.2
"""Factors on the variance that a band allows for bias, for features too small to have been detected.

The first is for what the smooth candidates shrink away; their disagreement needs none. The second is for
pieces, curves with given cuts, and selected models. At 1 the bands are Bayesian, and covered 85% of some
rough curves in simulations.
"""

DRAWS, FEWEST_DRAWS = 256, 64
"""Curves drawn for a band, which gives its width to about 4% away from breaks. Lighter pieces need fewer."""


def smooth_error(target: Target, smooth: SmoothAverage, estimate: Floats) -> Error:
    """Return the error of the coefficients `estimate`, shape (p,), under the smooth posterior.

    With V the mean of the candidates' covariances, the posterior mean is V times the weighted score,
    so its noise has covariance ``V H V``. The rest of the posterior covariance, ``V - V H V`` plus
    the covariance of the candidates' means, is the expected squared bias.
    """
    within, between = smooth.covariances
    projection, distance = target.projection, estimate - smooth.mean
    smoother = within @ projection.weighting * smooth.tempering
    passed = smoother @ projection.information
    noise = passed @ within
    expected = within - noise + between
    rough = distance.any() or target.basis.cuts
    allowance = ROUGH_BIAS * expected if rough else SMOOTH_BIAS * (within - noise) + between
    if not distance.any():  # A selected model's size at a cut needs the whole allowance.
        allowance = lowered_at_cuts(target, allowance, expected)
    if projection.added is not None:
        passed = passed @ projection.added
        allowance = allowance + passed @ passed.T
    return Error(smoother, allowance + np.outer(distance, distance) if distance.any() else allowance)


def mixture_error(
    target: Target, smooth: SmoothAverage, pieces: PiecewiseAverage, weight: float, difference: Piecewise
) -> Error:
    """Return the error of ``(1 - w) smooth + w pieces``, where the two means are `difference` apart.

    By the law of total variance its covariance is ``(1 - w) C_smooth + w C_pieces`` plus
    ``w (1 - w) difference^2``. Half of the pieces' posterior variance counts as noise and half as
    bias. They take the other terms as known, so they also get what estimating those adds.
    """
    error = smooth_error(target, smooth, smooth.mean)
    pilot, added = pilot_covariances(target)
    scatter = posterior_scatter(target, pieces, draws_for(weight))
    scatter *= np.sqrt(weight * (1 + ROUGH_BIAS) / 2)
    return Error(
        error.smoother * np.sqrt(1 - weight),
        error.rest * (1 - weight) + added * weight,
        (scatter, difference * np.sqrt(weight * (1 - weight))),
        passed_on=(pilot - added) * weight,
    )


def draws_for(weight: float) -> int:
    """Return the number of curves to draw from pieces of this `weight`."""
    return max(round(DRAWS * float(np.sqrt(weight))), FEWEST_DRAWS)


def pilot_covariances(target: Target) -> tuple[Floats, Floats]:
    """Return the posterior covariance V of the joint fit's curve, and the part due to the other terms.

    With ``L L'`` the precision that is lost to them, that part is ``V - (V^-1 + L L')^-1``, which
    is ``V L (I + L'V L)^-1 L'V``.
    """
    projection = target.projection
    covariance = np.linalg.inv(plus_diagonal(projection.precision, target.penalty / projection.variance))
    lost = thin_root((target.products - projection.information) / projection.variance, RANK)
    cross = covariance @ lost
    return covariance, cross @ np.linalg.solve(plus_diagonal(lost.T @ cross, 1.0), cross.T)


def posterior_scatter(target: Target, pieces: PiecewiseAverage, count: int) -> Piecewise:
    """Return functions whose products sum to the covariance of `count` draws, centred on the rows."""
    draws = pieces.draws(count)
    deviations = (draws - draws.mean(1, keepdims=True)) / np.sqrt(count - 1)
    totals = pieces.basis.totals(target.marginal.values, target.centring)
    return Piecewise.of(pieces.basis, deviations).shifted(-(totals @ deviations) / target.centring.sum())
