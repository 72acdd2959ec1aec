"""Cox's rows less their risk sets' means, from which a noise model takes the covariance of the scores.

With m(t) the mean of the design in the risk set at t, a row's score is the integral of ``b - m(t)``
against its martingale: its event, less its hazard over its time at risk.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.families.risk_sets import Hazards, RiskSets
from addcomp.inputs.rows import Grouping, Rows, Source, gathered
from addcomp.moments.gram import Residuals, SquaredScores
from addcomp.moments.groups import RowScale, Scores
from addcomp.tolerances import TINY

BLOCK_ROWS = 4096
"""Rows of the dense design that are held at once."""


@dataclass(frozen=True)
class RiskSetMeans:
    """A `RowCentring` by the risk sets' means.

    Attributes
    ----------
    rows : Rows
        With the user's weights, and the linear predictor as their response.
    risk : ndarray
        Each row's weight times its relative risk.
    mean : ndarray
        The mean of all the means, which is left in so that the constant stays a column.
    """

    layout: Layout
    sets: RiskSets
    rows: Rows
    risk: Floats
    hazards: Hazards
    mean: Floats

    def gram(self, source: Source, scale: RowScale) -> Floats:
        """Return ``B' diag(scale) B`` for the centred rows B."""
        total = np.zeros((self.layout.size,) * 2)
        for _, values, design in self._centred(gathered(source), scale):
            total += design.T * values @ design
        return total

    def sums(self, source: Source, grouping: Grouping, scale: RowScale) -> Floats:
        """Return each group's sum of the centred rows times their `scale`."""
        from scipy.sparse import csr_array

        groups = grouping(working := gathered(source))
        total = np.zeros((int(groups.max()) + 1, self.layout.size))
        for block, values, design in self._centred(working, scale):
            present, place = np.unique(groups[block], return_inverse=True)
            total[present] += csr_array((values, (place, np.arange(len(place))))) @ design
        return total

    def _centred(self, working: Rows, scale: RowScale) -> Iterator[tuple[slice, Floats, Floats]]:
        """Yield blocks of rows, with their scales and their centred design.

        Each row loses the mean of m(t) under its hazard. If the scale is made of scores u, a row with an
        event of weight d also gets ``d / u`` times that mean less m at its event, which makes u b its score.
        """
        sets, layout, (cumulative, spared, at_event) = self.sets, self.layout, self._tables
        values, exposure, residuals = (
            scale(layout, working),
            sets.exposure(self.hazards),
            _residuals_in(scale),
        )
        lifts = np.zeros(len(working))
        if residuals is not None:
            scores = residuals.scores(layout, working)
            lifts = (
                sets.event * layout.weights(self.rows) / np.where(np.abs(scores) > TINY**0.25, scores, np.inf)
            )
        for start in range(0, len(working), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            first, last, own = sets.first[block], sets.last[block], working.take(block)
            means = cumulative[last + 1] - cumulative[first] - sets.event[block, None] * spared[last]
            means /= exposure[block, None] + TINY
            design = np.zeros((len(own), layout.size + 3))
            layout.design(own).add_group_sums(np.arange(len(own), dtype=np.int32), np.ones(len(own)), design)
            centred = design[:, :-3] - means + lifts[block, None] * (means - at_event[last]) + self.mean
            yield block, values[block], centred * (last >= first)[:, None]

    @cached_property
    def _tables(self) -> tuple[Floats, Floats, Floats]:
        """By slot: the integral of m against the hazard up to it, what its events are spared, and their m."""
        hazards, count = self.hazards, len(self.sets.times)
        cumulative, spared, at_event = (np.zeros((count + extra, self.layout.size)) for extra in (1, 0, 0))
        for slots, sums, tied in self.sets.design_sums(self.layout, self.rows, self.risk):
            plain, mixed, square = hazards.squares[:, slots, None]
            cumulative[1:][slots], spared[slots] = plain * sums - mixed * tied, mixed * sums - square * tied
            total = hazards.step[slots, None] * sums - hazards.spared[slots, None] * tied
            at_event[slots] = total / total[:, [self.layout.constant]]
        return np.cumsum(cumulative, 0, out=cumulative), spared, at_event


def _residuals_in(scale: RowScale) -> Residuals | None:
    """Return the residuals of which `scale`, or one of its arguments, gives the scores or their squares."""
    parts = (
        each.residuals
        for each in (scale, *getattr(scale, "args", ()))
        if isinstance(each, Scores | SquaredScores)
    )
    owners = (getattr(each, "__self__", each) for each in parts)
    return next((owner for owner in owners if isinstance(owner, Residuals)), None)
