"""A first look at the response: what the family cannot have, and the totals that the fit starts from."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import logsumexp

from addcomp.errors import AddcompError
from addcomp.families.family import Family, prior_weights
from addcomp.families.links import LOGIT
from addcomp.inputs.recipe import counted_rows
from addcomp.inputs.rows import Rows, Source, gathered


@dataclass(frozen=True)
class Outcomes:
    """Sums over the rows, of the response y with weights w and offset o.

    Attributes
    ----------
    rows, zeros, ones, weighted : int
        All rows, those with y = 0, those with y = 1, and those whose weight is not 1.
    weight, total, offset, log_exposure : float
        The sums of w, w y and w o, and the logarithm of that of ``w exp(o)``.
    """

    faults: Counter[str]
    rows: int
    zeros: int
    ones: int
    weighted: int
    weight: float
    total: float
    offset: float
    log_exposure: float

    @classmethod
    def of(cls, source: Source, family: Family, label: str) -> "Outcomes":
        """Pass over the rows, and refuse a response `label` that the family cannot fit."""
        statistic = partial(_outcomes, family)
        found = source.total(statistic, "response") if family.rowwise else statistic(gathered(source))
        if found.faults:
            faults = " and ".join(
                f"{fault} in {counted_rows(count)}" for fault, count in found.faults.items()
            )
            raise AddcompError(
                f"{label} {faults}. family={family.name!r} cannot fit such rows: mend or drop them."
            )
        if found.zeros == found.rows:
            raise AddcompError(
                f"{label} has no events in the {counted_rows(found.rows)} used, so no ratio exists."
            )
        if found.ones == found.rows and family.link is LOGIT:
            raise AddcompError(
                f"{label} has only events in the {counted_rows(found.rows)} used, so no odds exist."
            )
        return found

    def __add__(self, other: "Outcomes") -> "Outcomes":
        sums = {name: value + getattr(other, name) for name, value in vars(self).items()}
        return Outcomes(**sums | {"log_exposure": np.logaddexp(self.log_exposure, other.log_exposure)})

    @property
    def binary(self) -> bool:
        """Whether every response is 0 or 1."""
        return self.zeros + self.ones == self.rows


def _outcomes(family: Family, rows: Rows) -> Outcomes:
    faults = Counter({fault: int(marked.sum()) for fault, marked in family.faults(rows.outcome).items()})
    with np.errstate(all="ignore"):  # The faults are reported first.
        y, weights, offset = family.observed(rows), prior_weights(rows), rows.offset
        return Outcomes(
            +faults,
            len(rows),
            int(np.count_nonzero(y == 0)),
            int(np.count_nonzero(y == 1)),
            int(np.count_nonzero(weights != 1)),
            float(weights.sum()),
            float(weights @ y),
            0.0 if offset is None else float(weights @ offset),
            float(np.log(weights.sum()) if offset is None else logsumexp(offset, b=weights)),
        )
