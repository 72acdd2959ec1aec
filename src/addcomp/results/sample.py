"""The fitted rows' own results, kept for residuals and plots but never saved."""

from dataclasses import dataclass

import numpy as np

from addcomp.arrays import Codes, Floats, Mask
from addcomp.inputs.rows import Rows
from addcomp.moments.threads import InMemory
from addcomp.results.model import Model


@dataclass(frozen=True)
class Sample:
    """Copies for the rows that were fitted, in input order; `kept` marks them in the input."""

    x: Floats
    levels: Codes | None
    fitted: Floats
    residuals: Floats
    weights: Floats | None
    kept: Mask | None

    @classmethod
    def of(cls, model: Model, source: InMemory, kept: Mask | None, offset: Floats | None) -> "Sample":
        """Predict the fitted rows."""
        rows, target = source.rows, model.layout.terms.target
        fitted = predictions(model, source)
        return cls(
            rows.numeric[target.variables[0]].copy(),
            None if target.by is None else rows.codes[target.by].copy(),
            fitted if offset is None else fitted + offset,
            rows.response - fitted,
            None if rows.weights is None else rows.weights.copy(),
            kept,
        )

    @property
    def squares(self) -> float:
        """The weighted sum of squared residuals."""
        return float(
            self.residuals @ (self.residuals if self.weights is None else self.weights * self.residuals)
        )


def predictions(model: Model, source: InMemory) -> Floats:
    """Return the model's predictions for rows in memory, without an offset."""
    rows: Rows = source.rows
    return np.concatenate(
        [np.empty(0), *source.each(lambda chunk: model.predict(rows.take(chunk)), source.chunks())]
    )


def lined_up(values: Floats, kept: Mask | None) -> Floats:
    """Return a value for each input row, with NaN for those that were left out."""
    if kept is None:
        return values.copy()
    full = np.full(len(kept), np.nan)
    full[kept] = values
    return full
