"""What the fit asks of a family."""

from dataclasses import dataclass, replace
from enum import Enum
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np

from addcomp.arrays import Floats, Mask
from addcomp.design.layout import Layout
from addcomp.families.links import LOG, Link
from addcomp.inputs.responses import Accepted
from addcomp.inputs.rows import Rows, Source
from addcomp.moments.gram import Moments

if TYPE_CHECKING:
    from addcomp.families.census import Outcomes
    from addcomp.families.risk_sets import Baseline
    from addcomp.families.working import Predictor


class Dispersion(Enum):
    """The factor on a family's variance: always 1, 1 unless the residuals show more, or always estimated."""

    FIXED, TESTED, FREE = range(3)


class Expansion(NamedTuple):
    """Each row's log-likelihood to second order in its linear predictor.

    Attributes
    ----------
    score, information : ndarray
        The slope, and the expected curvature with its sign turned. Both include the row's weight.
    skew : ndarray or float
        ``V'(mean) / V(mean)`` times the mean's slope: the score's third moment over its variance.
    deviance : ndarray
    """

    score: Floats
    information: Floats
    skew: Floats | float
    deviance: Floats


@dataclass(frozen=True)
class Family:
    """A distribution for the response. The defaults suit one column, independent rows and a log link.

    A subclass names itself, and gives `faults` and `unit_expansion`.

    Attributes
    ----------
    subject, ratio : str
        What the exponentials of the predictor and of a difference in it are called.
    event : str
        What the response counts, in the plural; empty if it cannot be 0.
    rowwise : bool
        Whether `expand` may be given the rows a chunk at a time.
    """

    name: ClassVar[str]
    link: ClassVar[Link] = LOG
    ratio: ClassVar[str] = "rate ratio"
    subject: ClassVar[str] = "rate"
    event: ClassVar[str] = "events"
    dispersion: ClassVar[Dispersion] = Dispersion.TESTED
    accepted: ClassVar[Accepted] = Accepted()
    rowwise: ClassVar[bool] = True

    def faults(self, outcome: tuple[Floats, ...]) -> dict[str, Mask]:
        """Mark the rows that the family cannot have, by what is wrong with them."""
        raise NotImplementedError

    def unit_expansion(self, observed: Floats, link: Floats) -> Expansion:
        """Expand the log-likelihood of rows of weight 1 about the linear predictor `link`."""
        raise NotImplementedError

    def observed(self, rows: Rows) -> Floats:
        """Return the response whose mean the link describes."""
        return rows.outcome[0]

    def bound(self, source: Source, strata: tuple[int, ...]) -> Self:
        """Return the family with whatever it must know of all the rows together."""
        return self

    def expand(self, rows: Rows, link: Floats) -> Expansion:
        """Expand the log-likelihood of `rows` about `link`, which includes the offset."""
        unit = self.unit_expansion(self.observed(rows), link)
        if (weights := rows.weights) is None:
            return unit
        return Expansion(unit.score * weights, unit.information * weights, unit.skew, unit.deviance * weights)

    def mean(self, rows: Rows, link: Floats) -> Floats:
        """Return the fitted value of `observed`."""
        return self.link.inverse(link)

    def row_deviances(self, rows: Rows, link: Floats, expansion: Expansion) -> Floats:
        """Return the squares of the deviance residuals."""
        return expansion.deviance

    def start(self, outcomes: "Outcomes") -> float:
        """Return a constant near that of the model without terms."""
        return float(np.log(outcomes.total) - outcomes.log_exposure)

    def padded(self, rows: Rows, share: Floats) -> tuple[Self, Rows]:
        """Return the family and the rows with half an event added for each unit of `share`."""
        return self, replace(rows, outcome=(self.observed(rows) + share / 2 / prior_weights(rows),))

    def moments(self, working: Source, layout: Layout, rows: int, predictor: "Predictor") -> Moments:
        """Return the information and the scores of the raw columns, from the `working` rows."""
        return Moments.of(working, layout, rows)

    def improved(self, source: Source, predictor: "Predictor", edf: float) -> Self:
        """Return the family with better values of its own parameters, or itself once they have settled."""
        return self

    def baselines(self, rows: Rows, link: Floats) -> tuple["Baseline", ...]:
        """Return the cumulative hazards of a row whose `link` is 0, if the family has any."""
        return ()

    @property
    def theta(self) -> float | None:
        """The family's own parameter, if it has one."""
        return None


def prior_weights(rows: Rows) -> Floats:
    """Return the user's weights, which are 1 by default."""
    return np.ones(len(rows)) if rows.weights is None else rows.weights
