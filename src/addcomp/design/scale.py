"""A measuring scale for x on which far outliers do not crush the bulk."""

from dataclasses import dataclass

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.marginal import Marginal

TAIL, SKEWED = 0.02, 4.0
"""A variable is skewed if its quantiles at this share lie so unequally far from its median: sdlog 0.7."""


@dataclass(frozen=True)
class Scale:
    """The identity between two fences, and beyond each a bounded continuation of length `spread`.

    `spread` is the distance between the outer deciles, and each fence lies that far beyond its
    decile: 3.8 standard deviations from the centre of a normal sample.
    """

    low: float
    high: float
    spread: float

    @classmethod
    def of(cls, values: Floats, shares: Floats) -> "Scale":
        """Fit the scale to increasing `values` at the rising `shares` of the sample."""
        first, last = np.interp((0.1, 0.9), shares, values).tolist()
        if last <= first:  # The bulk is one value, and so gives no measure of what is far.
            return cls(-np.inf, np.inf, 1.0)
        return cls(2 * first - last, 2 * last - first, last - first)

    def __call__(self, x: Floats) -> Floats:
        """Return the increasing points `x` on the scale."""
        if self.low <= x[0] and x[-1] <= self.high:
            return x
        inside = np.clip(x, self.low, self.high)
        excess = np.log1p(np.abs(x - inside) / self.spread)
        return np.asarray(inside + np.sign(x - inside) * self.spread * excess / (1 + excess))

    def inverse(self, u: Floats) -> Floats:
        """Return the x at the increasing points `u` of the scale."""
        if self.low <= u[0] and u[-1] <= self.high:
            return u
        inside = np.clip(u, self.low, self.high)
        share = np.abs(u - inside) / self.spread
        return np.asarray(inside + np.sign(u - inside) * self.spread * np.expm1(share / (1 - share)))


@dataclass(frozen=True)
class Logarithm:
    """``sign * log(sign * (x - origin))``: the shifted logarithm that makes a skewed variable symmetric."""

    origin: float
    sign: int

    @classmethod
    def of(cls, marginal: Marginal) -> "Logarithm | None":
        """Return it if one tail is `SKEWED` times as long as the other.

        With the tails a < b measured from the median, the origin lies ``a**2 / (b - a)`` beyond the end
        of the short one. For a log-normal variable that is zero.
        """
        values = marginal.values
        low, median, high = np.interp((TAIL, 0.5, 1 - TAIL), rank_shares(marginal, TAIL), values).tolist()
        short, long = sorted((median - low, high - median))
        if not 0 < SKEWED * short < long:
            return None
        sign, beyond = 1 if high - median == long else -1, short**2 / (long - short)
        near, last = (low, values[0]) if sign > 0 else (high, values[-1])
        origin = last - sign * max(beyond - abs(near - last), TAIL * beyond)
        return cls(float(origin), sign) if origin != last else None

    def __call__(self, x: Floats) -> Floats:
        """Return x on the scale."""
        return np.asarray(self.sign * np.log(self.sign * (x - self.origin)))

    def inverse(self, u: Floats) -> Floats:
        """Return the x at points of the scale."""
        return np.asarray(self.origin + self.sign * np.exp(self.sign * u))


def rank_shares(marginal: Marginal, largest: float) -> Floats:
    """Return mid-ranks from 0 to 1, in which no tie counts for more than `largest` of the rows."""
    counts = marginal.ranks.copy()
    counts[1:] -= marginal.ranks[:-1]
    np.minimum(counts, largest * marginal.ranks[-1], out=counts)
    middle = counts.cumsum() - (counts + counts[0]) / 2
    return np.asarray(middle / middle[-1])
