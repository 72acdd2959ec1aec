"""A rough curve, or noise that is shared along the target? Each leaves the same marks on a smooth fit.

A staircase on a regular grid looks like serial noise, and a spike among tied values like a group's own
error. The two accounts are compared by their evidence for the sub-cells' means, which both must explain.
"""

import numpy as np

from addcomp.arrays import Floats
from addcomp.averaging.average import log_factor
from addcomp.averaging.smooth import SmoothAverage
from addcomp.noise.spectrum import Spectrum
from addcomp.projection.target import Target
from addcomp.tolerances import TINY

MARGIN = 2.0
"""Log evidence by which the rough curve must lead. A rough prior can mimic any such noise, and then ties."""

Account = tuple[list[Target], list[Floats]]
"""The curves under one noise model, with the noise variance in each of their sub-cells."""


def curve_explains(independent: Account, shared: Account, *, serial: bool) -> bool:
    """Tell whether independent noise about the averaged curves beats the `shared` noise about its own.

    The log evidence of each is the log-likelihood of the sub-cells' residuals from its smooth mean, plus
    the log factor that turns that into the evidence of all its curves, the broken ones too.
    """
    lead, rivals = 0.0, []
    for plain, own, other, blurred in zip(*independent, *shared, strict=True):
        variance, wider = (
            each[plain.filled] / plain.tallies.weight[plain.filled] + TINY for each in (own, blurred)
        )
        smooth, other_smooth = SmoothAverage(plain), SmoothAverage(other)
        residuals = _residuals(plain, smooth.mean, own)
        other_residuals = _residuals(other, other_smooth.mean, blurred)
        if serial:
            gain = _deviance(other_residuals, variance, white=False) - _deviance(
                residuals, variance, white=True
            )
        else:
            # The shared part is overstated on purpose where noise is low, which is no evidence against it.
            scaled = variance * max(np.mean(other_residuals**2 / variance), 1)
            gain = min((other_residuals**2 / each + np.log(each)).sum() for each in (wider, scaled))
            gain -= (residuals**2 / variance + np.log(variance)).sum()
        lead += gain / 2 + log_factor(plain, smooth, own[plain.filled])
        rivals.append((other, other_smooth, blurred[other.filled]))
    # Pieces can only add to the shared noise's evidence, so they are not needed if it wins without them.
    if lead + sum(smooth.occam_penalty for _, smooth, _ in rivals) <= MARGIN:
        return False
    return lead - sum(log_factor(*each) for each in rivals) > MARGIN


def _residuals(target: Target, mean: Floats, local: Floats) -> Floats:
    """Return each filled sub-cell's mean residual from the curve with the coefficients `mean`."""
    filled, tallies = target.filled, target.tallies
    difference = target.basis.evaluate(target.marginal.values, target.span @ (target.pilot - mean)[:, None])
    residuals = tallies.total[filled] / tallies.weight[filled] + difference[:, 0]
    precision = tallies.weight[filled] / (local[filled] + TINY)
    return np.asarray(residuals - precision @ residuals / precision.sum())


def _deviance(residuals: Floats, variance: Floats, *, white: bool) -> float:
    """Return Whittle's deviance of the standardised sequence, as `white` noise or with an AR(1) part too."""
    steps = np.arange(len(residuals))
    return Spectrum.of(steps, np.ones(len(steps)), residuals / np.sqrt(variance), 0.0).deviances()[not white]
