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
from addcomp.linear_algebra import thin_root
from addcomp.projection.target import Target
from addcomp.tolerances import RANK, TINY

SMOOTH_BIAS, ROUGH_BIAS = 3.0, 2.2
"""Factors on the variance that a band allows for bias, for features too small to have been detected.

The first is for what the smooth candidates shrink away; their disagreement needs none. The second is for
pieces, curves with given cuts, and selected models. At 1 the bands are Bayesian, and covered 85% of some
rough curves in simulations.
"""

DRAWS = 256
"""Curves drawn for a band, which gives its width to about 4%."""

LEAST_COMPONENT = 1e-4
"""The share of a drawn coefficient's variance that may be dropped, to keep a saved fit small."""


def smooth_error(target: Target, smooth: SmoothAverage, estimate: Floats) -> Error:
    """Return the error of the coefficients `estimate`, shape (p,), under the smooth posterior.

    With V the mean of the candidates' covariances, the posterior mean is V times the weighted score,
    so its noise has covariance ``V H V``. The rest of the posterior covariance, ``V - V H V`` plus
    the covariance of the candidates' means, is the expected squared bias.
    """
    within, between = smooth.covariances
    projection, distance = target.projection, estimate - smooth.mean
    smoother = within @ projection.weigh(np.eye(len(within))) * smooth.tempering
    noise = within @ projection.precision @ within * smooth.tempering
    expected = within - noise + between
    rough = distance.any() or target.basis.cuts
    allowance = ROUGH_BIAS * expected if rough else SMOOTH_BIAS * (within - noise) + between
    if not distance.any():  # A selected model's size at a cut needs the whole allowance.
        allowance = lowered_at_cuts(target, allowance, expected)
    if projection.added is not None:
        passed = smoother @ projection.information
        allowance = allowance + passed @ projection.added @ passed.T
    return Error(smoother, allowance + np.outer(distance, distance))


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
    scatter = posterior_scatter(target, pieces) * np.sqrt(weight * (1 + ROUGH_BIAS) / 2)
    return Error(
        error.smoother * np.sqrt(1 - weight),
        error.rest * (1 - weight) + added * weight,
        (scatter, difference * np.sqrt(weight * (1 - weight))),
        passed_on=(pilot - added) * weight,
    )


def pilot_covariances(target: Target) -> tuple[Floats, Floats]:
    """Return the posterior covariance V of the joint fit's curve, and the part due to the other terms.

    With ``L L'`` the precision that is lost to them, that part is ``V - (V^-1 + L L')^-1``, which
    is ``V L (I + L'V L)^-1 L'V``.
    """
    projection = target.projection
    covariance = np.linalg.inv(projection.precision + np.diag(target.penalty / projection.variance))
    gram = target.mean_squares * target.tallies.weight.sum()
    lost = thin_root((gram - projection.information) / projection.variance, RANK)
    cross = covariance @ lost
    return covariance, cross @ np.linalg.solve(np.eye(lost.shape[1]) + lost.T @ cross, cross.T)


def posterior_scatter(target: Target, pieces: PiecewiseAverage) -> Piecewise:
    """Return functions whose products sum to the covariance of the pieces' draws, centred on the rows.

    They come from a root of the correlations of the draws' coefficients, so that what is dropped matters
    nowhere along the curve.
    """
    draws = pieces.draws(DRAWS)
    deviations = (draws - draws.mean(1, keepdims=True)) / np.sqrt(draws.shape[1] - 1)
    if len(deviations) <= DRAWS:
        scale = np.linalg.norm(deviations, axis=1, keepdims=True) + TINY**0.5
        scaled = deviations / scale
        deviations = scale * thin_root(scaled @ scaled.T, LEAST_COMPONENT)
    totals = pieces.basis.totals(target.marginal.values, target.centring)
    return Piecewise.of(pieces.basis, deviations).shifted(-(totals @ deviations) / target.centring.sum())
