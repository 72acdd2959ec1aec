"""What a sandwich needs in a small sample: its bias, and its degrees of freedom."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtridf, stdtrit

from addcomp.arrays import Floats
from addcomp.tolerances import TINY

LEVEL = 0.975
"""The quantile at which an interval from a conventional covariance equals the corrected one."""

ANGLES = np.arange(0.5, 32) * np.pi / 64
"""Midpoints in a quarter turn. They give a tail probability to three digits."""

FEWEST_DEGREES = 0.2
"""Their quantile is above 10**5, which says that nothing is known."""

Law = Callable[[Floats], tuple[Floats, Floats]]
"""From linear maps of the scores (results, columns) to two facts about each result's sandwich variance,
both under the modelled noise: the share of the true variance that it misses on average, and
Satterthwaite's degrees of freedom."""


@dataclass(frozen=True)
class Correction:
    """A sandwich for the joint fit's scores that holds its level in a small sample.

    Attributes
    ----------
    covariance : ndarray
        The share that it misses is to be taken from the modelled covariance.
    laws : sequence of Law
        One for each way in which the rows are grouped. The worst counts.
    conventional : bool
        Whether a model that was fixed beforehand reports the uncorrected covariance. Its degrees of
        freedom then carry the whole correction.
    """

    covariance: Floats
    laws: Sequence[Law]
    conventional: bool

    def each(self, maps: Floats) -> tuple[Floats, Floats]:
        """Return the share missed and the degrees of freedom, for each row of `maps`."""
        missed, degrees = zip(*(law(maps) for law in self.laws), strict=True)
        return np.clip(np.max(missed, 0), 0, 1), np.maximum(np.min(degrees, 0), 1)

    def pooled(self, maps: Floats) -> tuple[float, float]:
        """Return one of each for all rows. A t quantile is nearly linear in the reciprocal degrees."""
        missed, degrees = self.each(maps)
        return float(missed.mean()), float(1 / np.mean(1 / degrees))


def equivalent_degrees(degrees: Floats, corrected: Floats, reported: Floats) -> Floats:
    """Return the degrees of freedom with which `reported` variances give the corrected 95% intervals."""
    critical = stdtrit(degrees, LEVEL) * np.sqrt((corrected + TINY) / (reported + TINY))
    bounds = stdtrit(1e6, LEVEL), stdtrit(FEWEST_DEGREES, LEVEL)
    return np.asarray(stdtridf(LEVEL, np.clip(critical, *bounds)))


def mixture_degrees(weights: Floats) -> float:
    """Return the degrees of freedom of the t whose 95% interval is that of ``Z / sqrt(sum of w chi^2)``.

    The `weights` w are scaled to sum to 1. By Craig's formula for the normal tail, that ratio exceeds c in
    size with probability ``mean of prod (1 + c^2 w / sin^2 a)^(-1/2)`` over angles a in a quarter turn.
    """
    from scipy.optimize import brentq

    scaled = weights[:, None] / weights.sum() / np.sin(ANGLES) ** 2
    critical = brentq(
        lambda c: np.exp(-np.log1p(c**2 * scaled).sum(0) / 2).mean() - 2 * (1 - LEVEL), 1.9, 13.0
    )
    return float(stdtridf(LEVEL, critical))


def quadratic(maps: Floats, covariance: Floats) -> Floats:
    """Return the diagonal of ``maps covariance maps'``."""
    return np.asarray(((maps @ covariance) * maps).sum(1))
