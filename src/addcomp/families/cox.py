"""Survival times under proportional hazards.

Given the baseline hazard, a row is a Poisson count of 0 or 1. So the working rows are Poisson's, and
the information is theirs less what the risk sets' means explain.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import xlogy

from addcomp.arrays import Floats, Indices, Mask
from addcomp.design.layout import Layout
from addcomp.errors import AddcompError
from addcomp.families.census import Outcomes
from addcomp.families.family import Dispersion, Expansion, Family, prior_weights
from addcomp.families.risk_sets import Baseline, Hazards, RiskSets
from addcomp.families.score_residuals import RiskSetMeans
from addcomp.families.working import Predictor
from addcomp.inputs.responses import Accepted
from addcomp.inputs.rows import Rows, Source, gathered
from addcomp.moments.gram import Moments
from addcomp.tolerances import TINY


@dataclass(frozen=True)
class Cox(Family):
    """``Surv(time, event)`` or ``Surv(start, stop, event)``, with Efron's rule for ties.

    Attributes
    ----------
    rows, strata
        The rows that it is bound to, and the positions of the strata among their factors.
    added : ndarray or None
        Fractions of an event that keep a separated fit finite.
    """

    rows: Rows | None = None
    strata: tuple[int, ...] = ()
    sets: RiskSets | None = None
    added: Floats | None = None

    name = "cox"
    ratio = "hazard ratio"
    subject = "hazard"
    dispersion = Dispersion.FIXED
    accepted = Accepted(("Surv",), two_levels=True, streams=False)
    rowwise = False

    def bound(self, source: Source, strata: tuple[int, ...]) -> Self:
        """Find the risk sets."""
        rows = gathered(source)
        *start, stop, _ = rows.outcome
        sets = RiskSets.of(
            start[0] if start else None, stop, self.observed(rows) == 1, stratum_of(rows, strata)
        )
        return replace(self, rows=rows, strata=strata, sets=sets, added=None)

    def faults(self, outcome: tuple[Floats, ...]) -> dict[str, Mask]:
        """Mark empty intervals, and events that are neither 0 nor 1."""
        *start, stop, status = outcome
        faults = {
            "has an event that is not 0 or 1 (or else 1 or 2 throughout)": ~np.isin(_events(status), (0, 1))
        }
        return faults | ({"has a stop that is not after its start": stop <= start[0]} if start else {})

    def observed(self, rows: Rows) -> Floats:
        """Return 1 for an event and 0 for censoring."""
        return _events(rows.outcome[-1])

    def start(self, outcomes: Outcomes) -> float:
        """Return 0: the baseline hazard holds the constant."""
        return 0.0

    def padded(self, rows: Rows, share: Floats) -> tuple[Self, Rows]:
        """Add half an event for each unit of `share`, at the last event time for which the row is at risk."""
        added = share / 2 * self._sets.at_risk
        return replace(self, added=added if self.added is None else self.added + added), rows

    def expand(self, rows: Rows, link: Floats) -> Expansion:
        """Return the martingale residuals and the expected events.

        The deviance is -2 times the partial log-likelihood less its bound, in equal shares.
        """
        link, risk, hazards = self._hazards(rows, link)
        events = prior_weights(rows) * self._sets.event + (0.0 if self.added is None else self.added)
        expected = risk * self._sets.exposure(hazards)
        bound = xlogy(events, prior_weights(rows)).sum()
        deviance = 2 * (hazards.log_totals - events @ link - bound)
        return Expansion(events - expected, expected, 0.0, np.full(len(rows), deviance / len(rows)))

    def mean(self, rows: Rows, link: Floats) -> Floats:
        """Return each row's expected number of events over its time at risk."""
        _, risk, hazards = self._hazards(rows, link)
        return risk / prior_weights(rows) * self._sets.exposure(hazards)

    def row_deviances(self, rows: Rows, link: Floats, expansion: Expansion) -> Floats:
        """Return those of the events as Poisson counts."""
        events, expected = self.observed(rows), self.mean(rows, link)
        return np.asarray(2 * prior_weights(rows) * (expected - events - xlogy(events, expected + TINY)))

    def moments(self, working: Source, layout: Layout, rows: int, predictor: Predictor) -> Moments:
        """Take the risk sets' means from the working rows' moments.

        The mean of those means is left in, so that the constant stays a column, orthogonal to all else.
        """
        if layout.terms.random:
            raise AddcompError(
                f"family='cox' has no random effects, such as {layout.terms.random[0].label}. Use strata(), "
                "or noise=Clustered."
            )
        if layout.terms.absorbed:
            label = layout.terms.factor_labels[layout.terms.absorbed[0]]
            raise AddcompError(
                f"family='cox' cannot absorb {label}, whose effects would be estimated from a few events "
                f"each. Write strata({label}), which removes them exactly."
            )
        assert self.rows is not None
        moments, values = Moments.of(working, layout, rows), predictor(self.rows)
        _, risk, hazards = self._hazards(
            self.rows, values + (0.0 if self.rows.offset is None else self.rows.offset)
        )
        own = replace(self.rows, response=values)
        between = self._sets.between(layout, own, risk, hazards) / layout.mean_weight
        totals = between[layout.constant]
        means = RiskSetMeans(layout, self._sets, own, risk, hazards, totals / totals[layout.constant])
        return replace(moments, gram=moments.gram - between + np.outer(totals, means.mean), risk_sets=means)

    def baselines(self, rows: Rows, link: Floats) -> tuple[Baseline, ...]:
        """Return Efron's estimate of the cumulative hazard in each stratum of the rows."""
        sets, step = self._sets, self._hazards(rows, link)[2].step * np.exp(-link.max())
        numbers, examples = np.unique(stratum_of(rows, self.strata), return_index=True)
        ranges = map(slice, sets.strata.searchsorted(numbers), sets.strata.searchsorted(numbers, "right"))
        return tuple(
            Baseline(
                tuple(int(rows.codes[each][row]) for each in self.strata), sets.times[own], step[own].cumsum()
            )
            for row, own in zip(examples, ranges, strict=True)
        )

    @property
    def _sets(self) -> RiskSets:
        assert self.sets is not None
        return self.sets

    def _hazards(self, rows: Rows, link: Floats) -> tuple[Floats, Floats, Hazards]:
        """Return the link less its largest value, the rows' weighted risks, and the slots' sums."""
        link, weights = link - link.max(), prior_weights(rows)
        risk = weights * self.link.inverse(link) * self._sets.at_risk
        return link, risk, self._sets.hazards(risk, weights, self.added)


def _events(status: Floats) -> Floats:
    """Read a status of 1 and 2 as 0 and 1, as R's ``Surv`` does."""
    return status - 1 if status.max() == 2 and status.min() >= 1 else status


def stratum_of(rows: Rows, strata: tuple[int, ...]) -> Indices:
    """Number the combinations of the factors at the positions `strata`."""
    number = np.zeros(len(rows), np.intp)
    for codes in (rows.codes[position] for position in strata):
        number = np.unique(number * (int(codes.max()) + 1) + codes, return_inverse=True)[1]
    return number
