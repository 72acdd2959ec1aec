"""The sandwich shrunk towards a model of the noise, for the penalty and the averaging weights."""

from collections.abc import Callable

import numpy as np

from addcomp.arrays import Floats
from addcomp.linear_algebra import cholesky, whiten
from addcomp.moments.gram import Residuals
from addcomp.noise.correction import quadratic
from addcomp.noise.hat import cautious_residuals, curve_rotations
from addcomp.projection.adjustment import Adjustment
from addcomp.projection.oblique import Projection
from addcomp.tolerances import TINY

FIRST_BAND = 4
"""The slowest directions of a curve, which share one ratio. Each later band doubles the directions."""

FAINT = 1e-4
"""Directions with less than this share of a column's variance fade out of the ratios."""

PRIOR_DEGREES = 10.0
"""The model's weight against the sandwich, in degrees of freedom."""


Sandwich = Callable[[Residuals, float], Floats]
"""From residuals and the degrees of freedom that they have lost, to the raw columns' sandwich."""


def raised(
    adjustment: Adjustment, modelled: Floats, sandwich: Sandwich, degrees: float
) -> tuple[Floats, float]:
    """Return the `modelled` covariance of the raw scores for the joint fit's columns, raised if need be.

    The joint fit's curves follow whatever noise the model misses. So their residuals give a first
    covariance only, which says how much of the curves' waves to put back for the second. Of the variance
    that this adds, the part that all clusters would share if the waves were real is taken off again.
    """
    joint, modelled = adjustment.joint, adjustment.reduced(modelled)
    residuals = Residuals.of(joint.columns.to_raw(joint.coefficients), adjustment.moments)
    first = _towards(
        adjustment, modelled, adjustment.reduced(sandwich(residuals, joint.leverage.sum())), degrees
    )[0]
    lines = float(joint.leverage[: joint.columns.nuisance_size].sum()) + len(joint.columns.curves)
    residuals = cautious_residuals(adjustment, joint.coefficients, lines, first)
    total = joint.columns.from_raw(adjustment.moments.gram @ residuals.combination)[:-1]
    second = adjustment.reduced(sandwich(residuals, lines)) - np.outer(total, total) / (degrees + 1)
    return _towards(adjustment, modelled, second, degrees)


def _towards(
    adjustment: Adjustment, modelled: Floats, sandwich: Floats, degrees: float
) -> tuple[Floats, float]:
    """Return the `modelled` covariance of the joint fit's scores, raised towards the `sandwich`.

    A sandwich has too few `degrees` of freedom to be inverted, so only a few ratios are taken from it.
    With ``L L'`` the modelled covariance of a curve's adjusted scores, slowest first, the result for them
    is ``L diag(r) L'``, where r is the mean diagonal of ``L^-1 sandwich L'^-1`` in bands of frequency. It
    is at least 1, since a flexible curve shrinks the residuals. One more ratio is taken along the joint
    fit's own waves, which a few clusters may have made. The largest of the bands' ratios is returned too.
    """
    joint, working, largest = adjustment.joint, modelled.copy(), 1.0
    for own, rotation in zip(joint.columns.curve_slices, curve_rotations(adjustment), strict=True):
        slow = Projection.of(joint, own, joint.variance, None).adjusted @ rotation
        covariance = slow.T @ modelled @ slow
        ridge = FAINT * covariance.diagonal().mean() + TINY
        factor = cholesky(covariance + ridge * np.eye(len(covariance)))
        white = whiten(factor, slow.T)
        band = np.ceil(np.log2(np.maximum(np.arange(1, len(factor) + 1) / FIRST_BAND, 1))).astype(np.intp)
        found, expected = (np.bincount(band, quadratic(white, each)) for each in (sandwich, modelled))
        excess = np.maximum((found - expected) / (expected + PRIOR_DEGREES / degrees), 0)[band]
        added = rotation @ whiten(factor, covariance).T * np.sqrt(excess)
        working[own, own] += added @ added.T
        waves = slow[:, 1:] @ (joint.coefficients[own] @ rotation)[1:]
        along, variance = (working @ waves) @ slow @ rotation.T, waves @ working @ waves + TINY
        lacking = max(float(waves @ sandwich @ waves / variance) - 1, 0) / (1 + PRIOR_DEGREES / degrees)
        working[own, own] += np.outer(along, along / variance) * lacking
        largest = max(largest, 1 + float(excess.max(initial=0.0)))
    return working, largest
