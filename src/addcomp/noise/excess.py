"""The sandwich shrunk towards a model of the noise, for the penalty and the averaging weights."""

import numpy as np

from addcomp.arrays import Floats
from addcomp.linear_algebra import cholesky, whiten
from addcomp.moments.gram import Residuals
from addcomp.noise.correction import quadratic
from addcomp.noise.hat import curve_rotations
from addcomp.projection.adjustment import Adjustment
from addcomp.projection.oblique import Projection
from addcomp.tolerances import TINY

FIRST_BAND = 4
"""The slowest directions of a curve, which share one ratio. Each later band doubles the directions."""

FAINT = 1e-4
"""Directions with less than this share of a column's variance fade out of the ratios."""

PRIOR_DEGREES = 10.0
"""The model's weight against the sandwich, in degrees of freedom."""


def joint_residuals(adjustment: Adjustment) -> tuple[Residuals, float]:
    """Return the joint fit's residuals, and the degrees of freedom that they have lost."""
    joint = adjustment.joint
    residuals = Residuals.of(joint.columns.to_raw(joint.coefficients), adjustment.moments)
    return residuals, float(joint.leverage.sum())


def raised(
    adjustment: Adjustment, modelled: Floats, sandwich: Floats, degrees: float
) -> tuple[Floats, float]:
    """Return the `modelled` covariance of the joint fit's scores, raised towards the `sandwich`.

    A sandwich has too few `degrees` of freedom to be inverted, so only a few ratios are taken from it.
    With ``L L'`` the modelled covariance of a curve's adjusted scores, slowest first, the result for them
    is ``L diag(r) L'``, where r is the mean diagonal of ``L^-1 sandwich L'^-1`` in bands of frequency. It
    is at least 1, since a flexible curve shrinks the residuals. The largest ratio is returned too.
    """
    joint, working, largest = adjustment.joint, modelled.copy(), 1.0
    for own, rotation in zip(joint.columns.curve_slices, curve_rotations(adjustment), strict=True):
        slow = Projection.of(joint, own, joint.variance, None).adjusted @ rotation
        covariance = slow.T @ modelled @ slow
        ridge = FAINT * modelled.diagonal()[own].mean() + TINY
        factor = cholesky(covariance + ridge * np.eye(len(covariance)))
        white = whiten(factor, slow.T)
        band = np.ceil(np.log2(np.maximum(np.arange(1, len(factor) + 1) / FIRST_BAND, 1))).astype(np.intp)
        found, expected = (np.bincount(band, quadratic(white, each)) for each in (sandwich, modelled))
        excess = np.maximum((found - expected) / (expected + PRIOR_DEGREES / degrees), 0)[band]
        added = rotation @ whiten(factor, covariance).T * np.sqrt(excess)
        working[own, own] += added @ added.T
        largest = max(largest, 1 + float(excess.max(initial=0.0)))
    return working, largest
