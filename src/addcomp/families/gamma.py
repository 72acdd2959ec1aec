"""Positive amounts, with a log link."""

from dataclasses import dataclass

import numpy as np

from addcomp.arrays import Floats, Mask
from addcomp.families.family import Dispersion, Expansion, Family


@dataclass(frozen=True)
class Gamma(Family):
    """An amount whose standard deviation is proportional to its mean."""

    name = "gamma"
    ratio = "ratio of means"
    event = ""
    subject = "mean"
    dispersion = Dispersion.FREE

    def faults(self, outcome: tuple[Floats, ...]) -> dict[str, Mask]:
        """Mark amounts that are not positive."""
        return {"is negative": outcome[0] < 0, "is 0 (which 'quasipoisson' allows)": outcome[0] == 0}

    def unit_expansion(self, observed: Floats, link: Floats) -> Expansion:
        """Expand ``-y exp(-link) - link``."""
        relative = observed / self.link.inverse(link)
        return Expansion(relative - 1, np.ones(len(link)), 2.0, 2 * (relative - 1 - np.log(observed) + link))
