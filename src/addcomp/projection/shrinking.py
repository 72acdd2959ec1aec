"""The default policy for the smooth terms: each is shrunk as by a cubic smoothing spline."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from addcomp._kernels.ridge import averaged_ridges
from addcomp.arrays import Floats, Indices
from addcomp.design.columns import Columns
from addcomp.projection.joint import Joint
from addcomp.tolerances import RANK

ORDER = 4
"""A wave's prior variance falls as its frequency to this power, as under a cubic smoothing spline."""

FIRST_FREQUENCY = 12.0
"""The frequency that the first penalties shrink by half."""

ROUNDS = 2
"""Rounds of re-estimating the penalties. More move the risk by under 0.5%."""

LEAST, GREATEST = 0.1, 30.0
"""The range of a slowest wave's prior variance: in one coefficient's noise, and in squared half ranges."""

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
        waves, kept = _Waves.of(columns), (columns.frequency > 0) & ~columns.optional
        for _ in range(ROUNDS if columns.frequency.any() else 0):
            penalty = _kept_penalty(joint) * kept if kept.any() else np.zeros(len(kept))
            penalty[waves.columns] = _improved_penalty(joint, waves, left)
            joint = Joint.of(columns, gram, penalty, rows, self.known)
        return joint


def light_penalty(columns: Columns, left: int) -> Floats:
    """Return penalties under which the waves take at most about a quarter of the `left` rows."""
    terms = max(1, sum(bool(block.optional.any()) for block in columns.blocks))
    reach = min(left / (4 * terms), FIRST_FREQUENCY)
    return np.asarray(left / 2 * (columns.frequency / reach) ** ORDER * columns.optional)


def _kept_penalty(joint: Joint) -> Floats:
    """Return faint ridges for the waves that must be kept.

    The prior variance grows by what a coefficient shows beyond two standard errors, so that a large wave
    leaves no more behind than a small one.
    """
    shown = np.maximum(joint.coefficients**2 - 2**2 * joint.variance * joint.spread, 0)
    return np.asarray(np.minimum(joint.variance / (1 / KEPT_PRECISION + shown), KEPT_RIDGE))


class _Waves(NamedTuple):
    """The `columns` that may be shrunk, and the `bounds` of each term's among them.

    `shape` is each one's prior variance over that of its term's slowest, which may reach `greatest`.
    """

    columns: Indices
    bounds: Indices
    shape: Floats
    greatest: Floats

    @classmethod
    def of(cls, columns: Columns) -> "_Waves":
        index = columns.optional.nonzero()[0]
        counts = np.bincount(columns.owner[index])
        counts = counts[counts > 0]
        bounds, frequency = np.concatenate([[0], counts.cumsum()]), columns.frequency[index]
        shape = (frequency[bounds[:-1]].repeat(counts) / frequency) ** ORDER
        return cls(index, bounds, shape, np.maximum(1 / np.minimum.reduceat(shape, bounds[:-1]), GREATEST))


def _improved_penalty(joint: Joint, waves: _Waves, left: int) -> Floats:
    """Return the ridges of the `waves`, from each term's prior variances averaged over their evidence.

    Without its own prior, a coefficient would have some precision and score; both are read off the joint
    fit. Treating the coefficients as independent gives their log evidence the slope of REML.
    """
    ridge, spread = joint.penalty[waves.columns], joint.spread[waves.columns]
    precision = np.maximum(1 / spread - ridge, 10 * RANK * ridge)
    squared_score = (joint.coefficients[waves.columns] / spread) ** 2 / joint.variance
    averaged = averaged_ridges(
        waves.bounds, waves.shape, precision, squared_score, LEAST / left, waves.greatest / joint.variance
    )
    return np.minimum(averaged, GREATEST_RIDGE * left)
