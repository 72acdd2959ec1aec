"""A curve's residual profile, with what random effects took from it put back.

Residuals from the predicted effects keep only a share s of a pattern along the target, and the pattern is
measured with the variance ``noise / s``. The share is near 1 for a pattern within groups. For one between
groups of m rows, whose variance is r times the noise's, it is ``1 / (1 + m r)``.
"""

from dataclasses import replace

import numpy as np

from addcomp.arrays import Floats
from addcomp.moments.gram import Moments
from addcomp.projection.target import Target
from addcomp.tolerances import NEGLIGIBLE, TINY

SLOW_WAVES = 6
"""Cosines along the basis whose shares stand for those of a curve's broad features."""


def unshrunk(target: Target, moments: Moments, own: slice, local: Floats) -> tuple[Target, Floats]:
    """Return the target and its `local` noise variance, on the scale of generalised least squares.

    `own` are its raw columns. The sub-cells' mean residuals and their variance
    are divided by the share that they have kept, which their scatter shows. It is at least a slow wave's.
    """
    tallies, filled, slow = target.tallies, target.filled, _slow_share(target, moments, own)
    scatter = (tallies.total**2 / (tallies.weight * local + TINY)).sum()
    share = float(np.clip(scatter / max(len(filled) - target.degrees - 1, 1), slow, 1))
    total = tallies.total / share
    squares = tallies.squares + (total**2 - tallies.total**2) / (tallies.weight + TINY)
    return replace(
        target, tallies=tallies._replace(total=total, squares=squares), blur=1 / slow
    ), local / share


def _slow_share(target: Target, moments: Moments, own: slice) -> float:
    """Return the largest share that any slow wave keeps."""
    assert moments.absorbed is not None
    basis, gram = target.basis, moments.gram[own, own]
    place = np.arange(basis.size) // basis.stride + 0.5
    waves = np.cos(np.pi * np.outer(place / (place[-1] + 0.5), np.arange(1, SLOW_WAVES + 1)))
    waves = target.span @ target.coordinates(waves * basis.constant[:, None])
    kept, whole = (
        np.einsum("ij,ij->j", waves, each @ waves)
        for each in (gram, gram + moments.absorbed.explained[own, own])
    )
    seen = whole > NEGLIGIBLE * whole.max()
    return float((kept[seen] / whole[seen]).max(initial=NEGLIGIBLE))
