"""Counts, with a log link."""

from dataclasses import dataclass

from scipy.special import xlogy

from addcomp.arrays import Floats, Mask
from addcomp.families.family import Dispersion, Expansion, Family


@dataclass(frozen=True)
class Poisson(Family):
    """A count, or any amount that is not negative, whose variance is its mean."""

    name = "poisson"

    def faults(self, outcome: tuple[Floats, ...]) -> dict[str, Mask]:
        """Mark negative counts."""
        return {"is negative": outcome[0] < 0}

    def unit_expansion(self, observed: Floats, link: Floats) -> Expansion:
        """Expand ``y link - exp(link)``."""
        mean = self.link.inverse(link)
        score = observed - mean
        return Expansion(score, mean, 1.0, 2 * (xlogy(observed, observed / mean) - score))


@dataclass(frozen=True)
class QuasiPoisson(Poisson):
    """The same mean, with an unknown factor on the variance."""

    name = "quasipoisson"
    dispersion = Dispersion.FREE
