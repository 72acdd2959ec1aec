"""Events among trials, with a logit link."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import logit, xlogy

from addcomp.arrays import Floats, Mask
from addcomp.families.census import Outcomes
from addcomp.families.family import Dispersion, Expansion, Family, prior_weights
from addcomp.families.links import LARGEST_LOG, LOGIT
from addcomp.inputs.responses import Accepted
from addcomp.inputs.rows import Rows


@dataclass(frozen=True)
class Binomial(Family):
    """A proportion y of as many trials as the row's weight, with variance ``p (1 - p)`` for one trial."""

    name = "binomial"
    link = LOGIT
    ratio = "odds ratio"
    subject = "odds"
    accepted = Accepted(("", "cbind"), two_levels=True)

    def faults(self, outcome: tuple[Floats, ...]) -> dict[str, Mask]:
        """Mark negative counts, and proportions outside 0 to 1."""
        if len(outcome) == 2:
            return {"has a negative count": (outcome[0] < 0) | (outcome[1] < 0)}
        return {"lies outside 0 to 1": (outcome[0] < 0) | (outcome[0] > 1)}

    def observed(self, rows: Rows) -> Floats:
        """Return the proportion of events."""
        yes, *no = rows.outcome
        return yes / (yes + no[0]) if no else yes

    def unit_expansion(self, observed: Floats, link: Floats) -> Expansion:
        """Expand ``y link - log(1 + exp(link))``, from the rarer outcome's odds, to lose no digits."""
        size = np.abs(link)
        odds = np.exp(-np.minimum(size, LARGEST_LOG))
        rarer, sign = odds / (1 + odds), np.copysign(1.0, link)
        surprising = 0.5 + sign * (0.5 - observed)  # the proportion that had the rarer outcome
        loss = np.log1p(odds) + size * surprising
        if (between := np.flatnonzero((observed > 0) & (observed < 1))).size:
            y = observed[between]
            loss[between] += xlogy(y, y) + xlogy(1 - y, 1 - y)
        return Expansion(sign * (rarer - surprising), rarer * (1 - rarer), sign * (2 * rarer - 1), 2 * loss)

    def start(self, outcomes: Outcomes) -> float:
        """Return the log odds of all rows together, less the mean offset."""
        return float(logit(outcomes.total / outcomes.weight) - outcomes.offset / outcomes.weight)

    def padded(self, rows: Rows, share: Floats) -> tuple[Self, Rows]:
        """Add a trial with half an event for each unit of `share`."""
        weights = prior_weights(rows)
        events = weights * self.observed(rows) + share / 2
        return self, replace(rows, outcome=(events / (weights + share),), weights=weights + share)


@dataclass(frozen=True)
class QuasiBinomial(Binomial):
    """The same mean, with an unknown factor on the variance."""

    name = "quasibinomial"
    dispersion = Dispersion.FREE
