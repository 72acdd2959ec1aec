"""The fitted rows' own results, kept for residuals and plots but never saved."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from addcomp._kernels.moments import Design
from addcomp.arrays import Codes, Floats, Mask
from addcomp.design.basis import Basis
from addcomp.inputs.constants import CHUNK_ROWS
from addcomp.inputs.rows import Rows, Source
from addcomp.moments.threads import InMemory
from addcomp.results.model import Model
from addcomp.solution import Solution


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


def quadratures(solution: Solution, sample: Sample | None) -> list[tuple[Floats, Floats]]:
    """Return points and their shares that stand for each curve's rows.

    They give the weighted mean of a quadratic in each cell of the curve's pieces, such as its derivative.
    Without a `sample`, or for one of several chunks, they are the sub-cells' means, which do so for a line.
    """
    targets = solution.targets
    if sample is None or len(sample.x) > CHUNK_ROWS:
        weights = [target.centring for target in targets]
        return [(t.marginal.values, own / own.sum()) for t, own in zip(targets, weights, strict=True)]
    edges = np.unique(
        np.concatenate([p.basis.edges for each in solution.estimates for p in each.curve.parts])
    )
    basis, count = Basis.piecewise(edges, 2, periodic=solution.layout.basis.periodic), len(sample.x)
    design, moments = Design(count, 1), np.zeros((1, len(targets) * basis.size + 3))
    design.add_smooth([basis], [sample.x], sample.levels, len(targets))
    weight = np.ones(count) if sample.weights is None else sample.weights
    design.add_group_sums(np.zeros(count, np.int32), weight, moments)
    nodes = (np.arange(3) + 0.5) / 3
    shares = moments[0, :-3].reshape(len(targets), -1, 3) @ np.linalg.inv(np.vander(nodes, increasing=True))
    points = (edges[:-1, None] + np.diff(edges)[:, None] * nodes).ravel()
    return [(points, own.ravel() / own.sum()) for own in shares]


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
