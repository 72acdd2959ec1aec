"""The fitted rows' own results, kept for residuals and plots but never saved."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from addcomp.arrays import Codes, Floats, Mask
from addcomp.inputs.rows import Rows, Source
from addcomp.moments.threads import InMemory
from addcomp.results.model import Model


@dataclass(frozen=True)
class Sample:
    """Copies for the rows that were fitted, in input order; `kept` marks them in the input.

    Under a family, `fitted` and `residuals` are on the scale of the response, `working` holds the
    residuals on that of the link with their weights, and `deviance` the deviance residuals.
    """

    x: Floats
    levels: Codes | None
    fitted: Floats
    residuals: Floats
    weights: Floats | None
    kept: Mask | None
    working: tuple[Floats, Floats] | None = None
    deviance: Floats | None = None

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

    def of_curve(self, index: int) -> "Sample":
        """Return the rows of curve number `index`."""
        if self.levels is None:
            return self
        own = self.levels == index
        weights = None if self.weights is None else self.weights[own]
        working = self.working and (self.working[0][own], self.working[1][own])
        return Sample(self.x[own], None, self.fitted[own], self.residuals[own], weights, None, working)


Sampled = Sample | Callable[[], Sample] | None
"""A sample, a way to compute one when it is needed, or none."""


def with_residuals(model: Model, sample: Sample | None, source: Source) -> Model:
    """Give the model its weighted sum of squared residuals, from the `sample` or else from the `source`.

    That takes a pass only if a curve has pieces or effects are random: otherwise the moments have given it.
    """
    if sample is not None:
        return replace(model, residual_squares=_squares(sample.residuals, sample.weights))
    if all(len(curve.function.parts) == 1 for curve in model.curves) and not model.layout.terms.random:
        return model
    return replace(model, residual_squares=float(source.total(partial(_chunk_squares, model), "residuals")))


def _chunk_squares(model: Model, rows: Rows) -> float:
    return _squares(rows.response - model.predict(rows), rows.weights)


def _squares(residuals: Floats, weights: Floats | None) -> float:
    return float(residuals @ (residuals if weights is None else weights * residuals))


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
