"""Whether the response varies more than its family allows."""

from dataclasses import dataclass, replace

import numpy as np

from addcomp.families.census import Outcomes
from addcomp.families.family import Dispersion, Family
from addcomp.families.working import Working
from addcomp.tolerances import NEGLIGIBLE

OVERDISPERSED = 2.33
"""Standard errors by which the dispersion must exceed 1: the 1% point. Less hardly moves a test's size."""

FEW_EVENTS = 300
"""Rows with events below which their spread says too little about how the variance changes."""

MARGIN = 1.0
"""A dispersion from m events is raised by this over the root of m: about half of its standard error."""


@dataclass(frozen=True)
class DispersionRule:
    """How the dispersion is had: as the user `declared` it, or else by the `kind` of rule.

    `weighted` marks single trials with weights, whose spread only a noise model can judge. `events` counts
    the rows that have any, if most have none.
    """

    kind: Dispersion
    declared: float | None
    weighted: bool
    events: float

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
        events = outcomes.rows - outcomes.zeros if outcomes.zeros > outcomes.rows / 2 else np.inf
        return cls(kind, declared, single and outcomes.weighted > 0, events)

    def decided(self, dispersion: float) -> "DispersionRule":
        """Stop testing, given the last `dispersion`. It and random effects can explain the same excess."""
        if self.kind is not Dispersion.TESTED:
            return self
        return replace(self, kind=Dispersion.FREE if dispersion > 1 + NEGLIGIBLE else Dispersion.FIXED)

    def known(self, working: Working, rows: int, edf: float) -> float | None:
        """Return the dispersion, or None if the noise model is to find it from the residuals.

        There are two score tests, which weigh the rows equally and by their information. Where a stretch
        has no events, or there are few in all, residuals vanish between them and would promise a precise
        curve. The dispersion is then one number: the larger of the two estimates, with a margin.
        """
        if self.declared is not None or self.kind is Dispersion.FIXED:
            return self.declared or 1.0
        sums, left = working.sums, max(1 - edf / rows, 1 / rows)
        excess = max(
            (sums.pearson - left * rows) / np.sqrt(2 * rows),
            (sums.squares - left * sums.information) / np.sqrt(2 * sums.squared_information),
        )
        if self.kind is Dispersion.TESTED and excess <= OVERDISPERSED:
            return 1.0
        pooled, events = sums.squares / sums.information / left, self.events
        if self.weighted or pooled <= 0 or not (working.least or events < FEW_EVENTS):
            return None
        if self.kind is Dispersion.FREE and not working.least:
            return None
        return float(max(pooled, sums.pearson / rows / left) * (1 + MARGIN / np.sqrt(events)))
