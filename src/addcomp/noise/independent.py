"""Independent rows, with one variance or with unequal ones."""

from dataclasses import dataclass, replace

import numpy as np

from addcomp.inputs.rows import Source
from addcomp.moments.gram import weighted_gram
from addcomp.noise.model import FittedNoise, NoiseModel
from addcomp.noise.variance import RowVariance, varies_with_covariates
from addcomp.projection.adjustment import Adjustment
from addcomp.tolerances import NEGLIGIBLE


@dataclass(frozen=True)
class Equal(NoiseModel):
    """One variance: the scores have covariance ``variance * B' W B``."""

    def fitted(self, source: Source, adjustment: Adjustment, known: float | None) -> FittedNoise:
        """Take the variance from the residuals, unless it is known."""
        variance, degrees = adjustment.variance(known)
        close = known or _close_variance(adjustment, RowVariance.of(adjustment))
        return FittedNoise("equal variances", variance, adjustment.everywhere(close), degrees)


@dataclass(frozen=True)
class Unequal(NoiseModel):
    """The variances of a `RowVariance`: the scores have covariance ``B' diag(var(w e)) B``.

    Bands and tests are robust too: `always`, or if the variance changes with another term.
    """

    always: bool = True

    def fitted(self, source: Source, adjustment: Adjustment, known: float | None) -> FittedNoise:
        """Estimate the variances from the residuals' tallies."""
        rows = replace(RowVariance.of(adjustment), nominal=known is not None)
        variance, degrees = adjustment.variance(known)
        close = known or _close_variance(adjustment, rows)
        robust = self.always or (known is None and varies_with_covariates(adjustment))
        working = None
        if not rows.is_constant:
            raw = weighted_gram(source, adjustment.layout, adjustment.moments, rows, response=False)
            working = variance * adjustment.reduced(raw)
        local = [close * each for each in rows.of_means(adjustment.tallies)]
        description = described(rows, robust) or "no sign of unequal variances"
        return FittedNoise(description, variance, local, degrees, working, robust, independent=local)


def described(rows: RowVariance, robust: bool) -> str:
    """Say how the variances differ, if they do."""
    notes = [f"standard deviation varies {np.sqrt(rows.ratio):.1f}-fold along the curve"] * (
        rows.ratio > 1 + NEGLIGIBLE
    )
    notes += ["the weights are not precisions, and count as sampling weights"] * bool(rows.sampling)
    notes += ["robust standard errors"] * robust
    return "unequal variances: " + "; ".join(notes) if notes else ""


def _close_variance(adjustment: Adjustment, rows: RowVariance) -> float:
    """Return the joint fit's variance, capped by that among close neighbours, which no jump inflates."""
    joint = adjustment.joint
    left = joint.spare + joint.leverage[joint.columns.nuisance_size :].sum()
    return float(min(joint.variance, rows.ceiling * adjustment.moments.rows / left))
