"""Expected responses with their errors: for given rows, and averaged over the fitted ones."""

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.errors import AddcompError
from addcomp.inference.bands import CHUNK
from addcomp.inference.prediction import Predictive
from addcomp.inference.uncertainty import Uncertainty
from addcomp.inputs.rows import Rows
from addcomp.results.estimands import Estimand
from addcomp.results.model import Model


def adjusted_mean(
    model: Model, uncertainty: Uncertainty, predictive: Predictive, index: int, derivative: int
) -> Estimand:
    """Return the mean prediction over the fitted rows, had they all had the same x and been in one group."""
    population, factor, basis = model.population, predictive.factor, model.layout.basis
    assert population is not None
    function, own = model.curves[index].function, factor[model.layout.curve_slices[index]]
    height = (population.nodes[0] + population.heights[index] @ model.others) * (not derivative)
    height_error = (population.columns[0] + population.heights[index]) @ factor * (not derivative)

    def error(x: Floats) -> Floats:
        smooth = basis.evaluate(x, own, derivative) + height_error
        return np.hstack([smooth, *(pieces(x, derivative) for pieces in uncertainty.spreads[index].own[1:])])

    return Estimand(lambda x: function(x, derivative)[:, 0] + height, error, uncertainty.degrees)


def prediction_errors(model: Model, uncertainty: Uncertainty, predictive: Predictive, rows: Rows) -> Floats:
    """Return the standard error of each row's linear predictor, in O(rows * columns**2)."""
    terms = model.layout.terms
    if terms.absorbed:
        raise AddcompError(
            f"The absorbed effects of {terms.absorbed_label} have no standard errors, so "
            "neither have predictions. For the mean over the levels, use curve(scale='response')."
        )
    if fitted := [term.label for term in terms.random if (rows.codes[term.factor] >= 0).any()]:
        raise AddcompError(
            f"The predicted effects of {fitted[0]} have no standard errors, so only new groups' predictions "
            "have. Give the rows a group that was not fitted, or use curve(scale='response')."
        )
    variances = np.empty(len(rows))
    for start in range(0, len(rows), CHUNK):
        chunk = rows.take(slice(start, start + CHUNK))
        x, by = chunk.numeric[terms.target.variables[0]], terms.target.by
        variance = ((dense_design(model.layout, chunk) @ predictive.factor) ** 2).sum(1)
        for level, spread in enumerate(uncertainty.spreads):
            own = slice(None) if by is None else chunk.codes[by] == level
            variance[own] += sum((pieces(x[own]) ** 2).sum(1) for pieces in spread.own[1:])
        variances[start : start + CHUNK] = variance
    return np.sqrt(variances)


def dense_design(layout: Layout, rows: Rows) -> Floats:
    """Return the raw columns of a few rows, shape (rows, columns)."""
    padded = np.zeros((len(rows), layout.size + 3))
    layout.design(rows).add_group_sums(np.arange(len(rows), dtype=np.int32), np.ones(len(rows)), padded)
    return padded[:, :-3]
