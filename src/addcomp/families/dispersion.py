"""Whether the response varies more than its family allows."""

from dataclasses import dataclass

import numpy as np

from addcomp.families.census import Outcomes
from addcomp.families.family import Dispersion, Family
from addcomp.families.working import Sums

OVERDISPERSED = 2.33
"""Standard errors by which the dispersion must exceed 1: the 1% point. Less hardly moves a test's size."""


@dataclass(frozen=True)
class DispersionRule:
    """How the dispersion is had: as the user `declared` it, or else by the `kind` of rule."""

    kind: Dispersion
    declared: float | None

    @classmethod
    def of(
        cls, family: Family, outcomes: Outcomes, declared: float | None, *, nominal: bool
    ) -> "DispersionRule":
        """Choose the rule. A user who asks for the `nominal` variance gets the family's own.

        Single trials have no dispersion. Weights on them may be sampling weights, of any scale.
        """
        kind = family.dispersion
        single = outcomes.binary and family.accepted.two_levels
        if kind is not Dispersion.FREE and (nominal or single):
            kind = Dispersion.FREE if outcomes.weighted and not nominal else Dispersion.FIXED
        return cls(kind, declared)

    def known(self, sums: Sums, rows: int, edf: float) -> float | None:
        """Return the dispersion, or None if the residuals must give it.

        There are two score tests, which weigh the rows equally and by their information.
        """
        if self.declared is not None or self.kind is Dispersion.FREE:
            return self.declared
        left = max(1 - edf / rows, 0.0)
        excess = max(
            (sums.pearson - left * rows) / np.sqrt(2 * rows),
            (sums.squares - left * sums.information) / np.sqrt(2 * sums.squared_information),
        )
        return None if self.kind is Dispersion.TESTED and excess > OVERDISPERSED else 1.0
