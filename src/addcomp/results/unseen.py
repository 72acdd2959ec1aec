"""Predictions for levels that a fit did not see, which get the mean effect of their factor."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from addcomp.arrays import Floats, Mask
from addcomp.inputs.factors import Factor
from addcomp.inputs.rows import Rows
from addcomp.moments.threads import InMemory
from addcomp.results.model import Model
from addcomp.results.sample import lined_up, predictions


@dataclass(frozen=True)
class MeanEffects:
    """For each factor of a model without interactions, its mean effect less that of its first level."""

    shifts: tuple[float, ...]

    @classmethod
    def of(cls, model: Model, data: Any) -> "MeanEffects":
        """Average over the rows of `data` whose level the fit saw."""
        rows, unseen, _ = _encoded(model, data)
        whole, shifts = model.predict(rows), []
        for position, new in enumerate(unseen):
            codes = tuple(own * (i != position) for i, own in enumerate(rows.codes))
            shifts.append(float(np.mean((whole - model.predict(replace(rows, codes=codes)))[~new])))
        return cls(tuple(shifts))

    def predict(self, model: Model, data: Any) -> Floats:
        """Return the linear predictor of each row."""
        rows, unseen, kept = _encoded(model, data)
        shift = sum(own * new for own, new in zip(self.shifts, unseen, strict=True))
        return lined_up(predictions(model, InMemory(rows, None)) + shift, kept)


def _encoded(model: Model, data: Any) -> tuple[Rows, list[Mask], Mask | None]:
    """Return the complete rows with the first level for any unseen one; where those are; the rows kept."""
    evaluated, factors, unseen = model.schema.evaluate(data), [], []
    for factor, levels in zip(evaluated.factors, model.schema.terms.levels, strict=True):
        known = set(levels)
        unseen.append(np.array([name not in known for name in factor.names], np.bool_)[factor.codes])
        factors.append(Factor(factor.codes, [name if name in known else levels[0] for name in factor.names]))
    return model.schema.rows(replace(evaluated, factors=tuple(factors))), unseen, evaluated.kept
