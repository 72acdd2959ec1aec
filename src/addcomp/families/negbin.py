"""Counts whose variance grows faster than their mean, with a log link."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.special import digamma, polygamma, xlogy

from addcomp.arrays import Floats
from addcomp.families.dispersion import OVERDISPERSED
from addcomp.families.family import Expansion, prior_weights
from addcomp.families.poisson import Poisson
from addcomp.families.working import Predictor, link_of
from addcomp.inputs.rows import Rows, Source

SETTLED = 1e-9
"""The change in log theta below which it is left as it is."""

LARGEST_THETA = 1e8
"""Beyond this, rounding hides the slope of the likelihood in theta, and the counts are taken as Poisson."""


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """A count with variance ``mean + mean**2 / size``. Its size, theta, starts out infinite."""

    size: float = np.inf
    name = "negbin"

    @property
    def theta(self) -> float:
        """The size."""
        return self.size

    def unit_expansion(self, observed: Floats, link: Floats) -> Expansion:
        """Expand ``y link - (y + theta) log(theta + exp(link))``."""
        if np.isinf(self.size):
            return super().unit_expansion(observed, link)
        mean, size = self.link.inverse(link), self.size
        share = size / (size + mean)
        # The logarithm of (y + theta) / (mean + theta), in a form that holds for means far from either.
        excess = np.log1p(observed / size) - np.log1p(mean / size)
        deviance = 2 * (xlogy(observed, observed / mean) - (observed + size) * excess)
        return Expansion((observed - mean) * share, mean * share, 2 - share, deviance)

    def improved(self, source: Source, predictor: Predictor, edf: float) -> Self:
        """Take one Newton step for the maximum likelihood of log theta, given the means.

        From the Poisson fit, theta starts at its moment estimate, if the score test shows a need for it.
        """
        if np.isinf(self.size):
            excess, squares, spread, rows = source.total(partial(_excess, self, predictor), "dispersion")
            shown = excess + edf * np.sqrt(spread / rows) > OVERDISPERSED * np.sqrt(2 * spread)
            return (
                replace(self, size=squares / excess) if shown and excess * LARGEST_THETA > squares else self
            )
        slope, curvature = source.total(partial(_derivatives, self, predictor), "dispersion")
        step = np.clip(-slope / curvature, -1, 1) if curvature < 0 else np.sign(slope)
        size = float(min(self.size * np.exp(step), LARGEST_THETA))
        return self if abs(np.log(size / self.size)) < SETTLED else replace(self, size=size)


def _excess(family: NegativeBinomial, predictor: Predictor, rows: Rows) -> Floats:
    """Return the sums of ``w ((y - mean)**2 - y)``, ``w mean**2``, ``(w mean)**2`` and 1."""
    y, weights, mean = (
        family.observed(rows),
        prior_weights(rows),
        family.link.inverse(link_of(predictor, rows)),
    )
    return np.array([weights @ ((y - mean) ** 2 - y), weights @ mean**2, weights**2 @ mean**2, len(rows)])


def _derivatives(family: NegativeBinomial, predictor: Predictor, rows: Rows) -> Floats:
    """Return the first two derivatives of the log-likelihood in log theta."""
    y, weights, mean = (
        family.observed(rows),
        prior_weights(rows),
        family.link.inverse(link_of(predictor, rows)),
    )
    size, (values, which) = family.size, np.unique(y, return_inverse=True)
    counts = np.bincount(which, weights)
    first = counts @ (digamma(values + size) - digamma(size))
    first += weights @ ((mean - y) / (mean + size) - np.log1p(mean / size))
    second = counts @ (polygamma(1, values + size) - polygamma(1, size))
    second += weights @ ((y - mean) / (mean + size) ** 2 + mean / (size * (mean + size)))
    return np.array([size * first, size * first + size**2 * second])
