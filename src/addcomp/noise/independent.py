"""Independent rows, with one variance or with unequal ones."""

from dataclasses import dataclass

import numpy as np

from addcomp.arrays import Floats
from addcomp.inputs.rows import Source
from addcomp.moments.gram import LocalVariance, weighted_gram
from addcomp.moments.profile import Tallies
from addcomp.noise.model import FittedNoise, NoiseModel
from addcomp.noise.variance import LOWEST, NoiseLevel, varies_with_covariates
from addcomp.projection.adjustment import Adjustment
from addcomp.tolerances import TINY

OWN_VARIANCE_ROWS = 30
"""Rows from which one level of the target's factor gets a noise level of its own."""


@dataclass(frozen=True)
class Equal(NoiseModel):
    """One variance: the scores have covariance ``variance * B' W B``."""

    def fitted(self, source: Source, adjustment: Adjustment, known: float | None) -> FittedNoise:
        """Take the variance from the residuals, unless it is known."""
        variance, degrees = adjustment.variance(known)
        close = known or _close_variance(adjustment, [NoiseLevel.of(each) for each in adjustment.tallies])
        return FittedNoise("equal variances", variance, adjustment.everywhere(close), degrees)


@dataclass(frozen=True)
class Unequal(NoiseModel):
    """A variance v(x) that follows the target: the scores have covariance ``B' W diag(v) B``.

    Bands and tests are robust too: `always`, or if the variance changes with another term.
    """

    always: bool = True

    def fitted(self, source: Source, adjustment: Adjustment, known: float | None) -> FittedNoise:
        """Estimate v from the residuals' tallies."""
        if known and not self.always:
            return Equal().fitted(source, adjustment, known)
        joint, moments, tallies = adjustment.joint, adjustment.moments, adjustment.tallies
        variance, degrees = adjustment.variance(known)
        levels = [NoiseLevel.of(each) for each in tallies]
        close = known or _close_variance(adjustment, levels)
        robust = self.always or varies_with_covariates(joint, moments, adjustment.profile)
        shares = _level_shares(tallies) if robust else [1.0] * len(tallies)
        relative = [share * level.relative for share, level in zip(shares, levels, strict=True)]
        scale, working, notes = LocalVariance(np.concatenate(relative)), None, []
        if (ratio := scale.variance.max() / scale.variance.min()) > 1:
            working = variance * adjustment.reduced(weighted_gram(source, adjustment.layout, moments, scale))
            notes.append(f"standard deviation varies {np.sqrt(ratio):.1f}-fold along the curve")
        notes += ["robust standard errors"] * robust
        description = "unequal variances: " + "; ".join(notes) if notes else "no sign of unequal variances"
        local: list[Floats] = [close * each for each in relative]
        return FittedNoise(description, variance, local, degrees, working, robust)


def _close_variance(adjustment: Adjustment, levels: list[NoiseLevel]) -> float:
    """Return the joint fit's variance, capped by that among close neighbours, which no jump inflates."""
    joint = adjustment.joint
    left = joint.spare + joint.leverage[joint.columns.nuisance_size :].sum()
    return float(min(joint.variance, max(level.ceiling for level in levels) * adjustment.moments.rows / left))


def _level_shares(tallies: list[Tallies]) -> list[float]:
    """Return each curve's noise variance over the mean of all."""
    counts, squares = np.array([(each.count.sum(), each.squares.sum()) for each in tallies]).T
    shares = np.maximum(squares / counts * counts.sum() / max(squares.sum(), TINY), LOWEST)
    return list(np.where((counts >= OWN_VARIANCE_ROWS) & (len(counts) > 1), shares, 1.0))
