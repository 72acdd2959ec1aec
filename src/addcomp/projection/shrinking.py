"""The default policy for the smooth terms: each is shrunk as by a cubic smoothing spline."""

from dataclasses import dataclass

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.columns import Columns
from addcomp.projection.joint import Joint
from addcomp.tolerances import RANK

ORDER = 4
"""A wave's prior variance falls as its frequency to this power, as under a cubic smoothing spline."""

FIRST_FREQUENCY = 12.0
"""The frequency that the first penalties shrink by half."""

ROUNDS = 2
"""Rounds of re-estimating the penalties. More move the risk by under 0.5%."""

AMPLITUDES = np.linspace(0, 1, 26)[:, None]
"""Steps on the log scale between the least and the greatest prior variance of a term's slowest wave."""

LEAST, GREATEST = 0.1, 30.0
"""Those two: a multiple of one coefficient's noise, and at least this many squared half ranges."""

KEPT_PRECISION = 50.0
"""The prior precision of a wave that is kept for predicting the exposure: a seventh of a half range.

It stops swings where rows are lacking.
"""

KEPT_RIDGE = 1.0
"""The most that this prior may weigh: one row. More would leak the wave's effect into the curve."""

GREATEST_RIDGE = 1e6
"""Relative to the rows: beyond it a column is as good as gone."""


@dataclass(frozen=True)
class Shrinking:
    """Give each term the prior variances that its marginal likelihood favours."""

    known: float | None = None
    penalises = True

    def given(self, variance: float | None) -> "Shrinking":
        """Return the policy for a known noise variance."""
        return Shrinking(variance)

    def fit(self, columns: Columns, gram: Floats, rows: int, start: Floats | None = None) -> Joint:
        """Return the ridge fit, after improving the penalties from `start` or from light ones."""
        left = max(rows - int(np.count_nonzero(~columns.optional)), 1)
        joint = Joint.of(
            columns, gram, light_penalty(columns, left) if start is None else start, rows, self.known
        )
        for _ in range(ROUNDS if columns.frequency.any() else 0):
            penalty = _improved_penalty(joint, left) if columns.optional.any() else joint.penalty
            penalty = np.where(columns.optional, penalty, _kept_penalty(joint))
            joint = Joint.of(columns, gram, penalty, rows, self.known)
        return joint


def light_penalty(columns: Columns, left: int) -> Floats:
    """Return penalties under which the waves take at most about a quarter of the `left` rows."""
    terms = max(1, sum(bool(block.optional.any()) for block in columns.blocks))
    reach = min(left / (4 * terms), FIRST_FREQUENCY)
    return np.asarray(left / 2 * (columns.frequency / reach) ** ORDER * columns.optional)


def _kept_penalty(joint: Joint) -> Floats:
    """Return faint ridges for the waves that must be kept, and none for lines.

    The prior variance grows by what a coefficient shows beyond two standard errors, so that a large wave
    leaves no more behind than a small one.
    """
    shown = np.maximum(joint.coefficients**2 - 2**2 * joint.variance * joint.spread, 0)
    precision = KEPT_PRECISION * (joint.columns.frequency > 0)
    return np.asarray(np.minimum(joint.variance * precision / (1 + precision * shown), KEPT_RIDGE))


def _improved_penalty(joint: Joint, left: int) -> Floats:
    """Average each term's prior variances over their marginal likelihood.

    Without its own prior, coefficient j would have precision d and score g; both are read off the joint
    fit. Under a prior variance a (arrays are amplitudes by columns) its posterior variance is
    ``a / (1 + a d)``, and it adds ``(g**2 a / (1 + a d) - log(1 + a d)) / 2`` to its term's log evidence.
    Treating the coefficients as independent gives that sum the slope of REML. The new ridge shrinks each
    coefficient by its average over the amplitudes.
    """
    columns = joint.columns
    waves = np.flatnonzero(columns.optional)
    first = np.diff(columns.owner[waves], prepend=-1) > 0
    starts, term = np.flatnonzero(first), first.cumsum() - 1
    frequency, ridge, spread = columns.frequency[waves], joint.penalty[waves], joint.spread[waves]
    shape = (frequency / frequency[starts][term]) ** -ORDER
    low, high = (
        LEAST / left,
        np.maximum(1 / np.minimum.reduceat(shape, starts), GREATEST)[term] / joint.variance,
    )
    prior = shape * low * np.exp(np.log(high / low) * AMPLITUDES)
    gain = 1 + prior * np.maximum(1 / spread - ridge, 10 * RANK * ridge)
    posterior = prior / gain
    squared_score = (joint.coefficients[waves] / spread) ** 2 / joint.variance
    evidence = np.add.reduceat(squared_score * posterior - np.log(gain), starts, axis=1) / 2
    weight = np.exp(evidence - evidence.max(0))
    weight = (weight / weight.sum(0))[:, term]
    averaged = np.einsum("cj,cj->j", weight, 1 / gain) / np.einsum("cj,cj->j", weight, posterior)
    penalty = joint.penalty.copy()
    penalty[waves] = np.minimum(averaged, GREATEST_RIDGE * left)
    return penalty
