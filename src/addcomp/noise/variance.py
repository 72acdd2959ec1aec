"""Whether the noise level changes: along the target, where it is modelled, or along anything."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from addcomp.arrays import Floats
from addcomp.linear_algebra import independent, submatrix, whiten
from addcomp.moments.gram import Moments
from addcomp.moments.profile import Profile, Tallies
from addcomp.projection.joint import Joint

ENTRY, STEP = 7.0, 4.0
"""Chi-square prices of leaving a constant variance and of each degree: 11 is the 0.1% point for a slope."""

LOWEST = 0.01
"""The least local variance, relative to the mean: a stretch without visible noise is not trusted further."""


@dataclass(frozen=True)
class NoiseLevel:
    """The variance of weighted residuals among close neighbours, which misfit hardly touches.

    `relative` has an entry a sub-cell and mean 1 over the rows, and is constant where no change shows.
    `ceiling` is an upper confidence limit for the mean.
    """

    relative: Floats
    ceiling: float

    @classmethod
    def of(cls, tallies: Tallies) -> "NoiseLevel":
        """Fit a polynomial in the rank of x to the log variance in bins, of a degree that pays its price."""
        ranks = tallies.count.cumsum()
        rows, before = ranks[-1], ranks - tallies.count
        filled = np.flatnonzero(tallies.count)
        runs = filled[np.flatnonzero(np.diff(before[filled] // 4, prepend=-1))]
        pooled = Tallies(*np.add.reduceat(np.array(tallies), runs, axis=1))
        count, within = pooled.count, pooled.within
        spare = rows - len(runs)
        if spare < 1 or within.sum() <= 0:
            return cls(np.ones(len(ranks)), np.inf)
        mean = within.sum() / spare
        dispersion = max(pooled.fourth.sum() * rows / pooled.squares.sum() ** 2 - 1, 2.0)
        ceiling = mean * (1 + 2 * np.sqrt(dispersion / spare))
        label = (before[runs] * (min(48, spare // 9) / rows) + 1e-9).astype(np.intp)
        degrees = np.bincount(label, count - 1)
        used = np.flatnonzero(degrees >= 3)
        if len(used) < 2:
            return cls(np.ones(len(ranks)), ceiling)
        degrees = degrees[used]
        local = np.maximum(np.bincount(label, within)[used] / degrees / mean, LOWEST / 3)
        place = np.bincount(label, (before[runs] + count / 2) * (count - 1))[used] / degrees
        trend = _trend(2 * place / rows - 1, np.log(local), degrees / dispersion)
        if trend is None:
            return cls(np.ones(len(ranks)), ceiling)
        relative = np.maximum(np.exp(np.interp(before + tallies.count / 2, place, trend)), LOWEST)
        return cls(relative * (rows / (relative @ tallies.count)), ceiling)


def _trend(place: Floats, values: Floats, precision: Floats) -> Floats | None:
    degree = np.arange(min(len(place), 13))
    powers = np.cos(np.arccos(place)[:, None] * degree)
    kept, factor = independent(powers.T * precision @ powers)
    orthonormal = whiten(factor, powers.T[kept])
    scores = orthonormal @ (precision * values)
    gain = (scores[1:] ** 2 - STEP).cumsum()
    if gain.max(initial=0.0) < ENTRY:
        return None
    size = 2 + int(gain.argmax())
    return scores[:size] @ orthonormal[:size]


def varies_with_covariates(joint: Joint, moments: Moments, profile: Profile) -> bool:
    """Test, at the 0.1% level, whether the squared residuals depend on the other terms' slow columns.

    This is Koenker's form of the Breusch-Pagan test.
    """
    rows, squares, fourth = (overall := profile.overall).count, overall.squares, overall.fourth
    spread = fourth / rows - (squares / rows) ** 2
    columns, gram, plain = joint.columns, moments.raw, moments.absorbed is None
    chosen = np.flatnonzero(columns.frequency[: columns.nuisance_size] <= 1)
    if spread <= 0 or len(chosen) < 2:
        return False
    kept, factor = independent(submatrix(joint.gram if plain else columns.reduce(gram), chosen))
    products = columns.from_raw(profile.squares_by_column - squares / rows * gram[-2])[chosen]
    scores = whiten(factor, products[kept])
    return bool(scores @ scores / spread > chdtri(max(len(kept) - 1, 1), 0.001))
