"""Expected responses with their errors: for given rows, and averaged over the fitted ones."""

from dataclasses import replace

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.errors import AddcompError
from addcomp.families.links import IDENTITY, LOGIT, Link
from addcomp.inference.bands import CHUNK
from addcomp.inference.prediction import Predictive
from addcomp.inference.uncertainty import Uncertainty
from addcomp.inputs.rows import Rows, Source
from addcomp.results.estimands import Estimand
from addcomp.results.model import Model


def with_population(model: Model, source: Source) -> Model:
    """Complete what adjusted means need, by a pass over the rows if the model has a link or an offset."""
    population, link, recipe = model.population, model.family.link, model.schema.recipe
    if population is None or recipe.form == "Surv" or (link is IDENTITY and not recipe.offsets):
        return model
    rest = replace(model, others=model.others * population.unchanged(model.layout))
    return replace(model, population=population.completed(source, model.layout, link, rest.predict_others))


def mean_factor(model: Model, predictive: Predictive) -> Floats:
    """Return the errors of what adjusted means combine: curves' coefficients, heights, and nodes' columns."""
    population, factor = model.population, predictive.factor
    assert population is not None
    if not predictive.whole:
        return factor
    return np.vstack(
        [factor[model.layout.slices[0]], population.heights @ factor, population.columns @ factor]
    )


def for_means_alone(model: Model, predictive: Predictive) -> Predictive:
    """Return what adjusted means need, whose size does not grow with the other terms."""
    if not predictive.whole:
        return predictive
    return Predictive(np.linalg.qr(mean_factor(model, predictive).T, "r").T, predictive.slopes, whole=False)


def adjusted_mean(
    model: Model, uncertainty: Uncertainty, predictive: Predictive, index: int, derivative: int
) -> Estimand:
    """Return the mean prediction over the fitted rows, had they all had the same x and been in one group.

    With h the inverse link and u the curve plus its group's height, that is the mean of ``h(u + t)`` over
    the rows' other terms t. Its error is the mean of ``h'(u + t)`` times that of ``u + t``.
    """
    population, link, layout = model.population, model.family.link, model.layout
    assert population is not None
    own, heights, others = np.split(
        mean_factor(model, predictive), np.cumsum([layout.slices[0].stop, len(model.curves)])
    )
    function, spread = model.curves[index].function, uncertainty.spreads[index]
    nodes = population.nodes + population.heights[index] @ model.others

    def curve_error(x: Floats, order: int) -> Floats:
        smooth = layout.basis.evaluate(x, own[layout.curve_slices[index]], order)
        factor = np.hstack(
            [smooth + heights[index] * (not order), *(each(x, order) for each in spread.own[1:])]
        )
        return spread.without_needles(factor, x, order)

    def passed_on(x: Floats, slopes: Floats) -> Floats:
        """Return the mean of `slopes`, shape (points, nodes), times the error of ``u + t``."""
        factor = (slopes @ population.shares)[:, None] * curve_error(x, 0)
        factor[:, : others.shape[1]] += slopes @ others
        return np.asarray(factor)

    def value(x: Floats) -> Floats:
        if not derivative:
            return link.inverse(function(x) + nodes) @ population.shares
        return link.slope(function(x) + nodes) @ population.shares * function(x, derivative)[:, 0]

    def error(x: Floats) -> Floats:
        slopes = link.slope(function(x) + nodes)
        if not derivative:
            return passed_on(x, slopes)
        bent = passed_on(x, _curvature(link, function(x) + nodes)) * function(x, derivative)
        return np.asarray((slopes @ population.shares)[:, None] * curve_error(x, derivative) + bent)

    return Estimand(value, error, uncertainty.degrees)


def mean_gap(first: Estimand, second: Estimand, shared: int) -> Estimand:
    """Return one adjusted mean less another. The first `shared` columns of their errors are common."""

    def error(x: Floats) -> Floats:
        one, other = first.error(x), second.error(x)
        one[:, :shared] -= other[:, :shared]
        return np.hstack([one, other[:, shared:]])

    return Estimand(lambda x: first.value(x) - second.value(x), error, first.degrees)


def _curvature(link: Link, predictor: Floats) -> Floats:
    """Return the second derivative of the inverse link."""
    if link is LOGIT:
        return link.slope(predictor) * (1 - 2 * link.inverse(predictor))
    return link.slope(predictor) * (link is not IDENTITY)


def prediction_errors(model: Model, uncertainty: Uncertainty, predictive: Predictive, rows: Rows) -> Floats:
    """Return the standard error of each row's linear predictor, in O(rows * columns**2)."""
    check_predictable(model, rows)
    chunks = (rows.take(slice(start, start + CHUNK)) for start in range(0, len(rows), CHUNK))
    errors = (np.linalg.norm(error_rows(model, uncertainty, predictive, chunk), axis=1) for chunk in chunks)
    return np.concatenate([np.zeros(0), *errors])


def check_predictable(model: Model, rows: Rows) -> None:
    """Refuse rows whose predictions hold effects of which the fit has no errors."""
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


def error_rows(model: Model, uncertainty: Uncertainty, predictive: Predictive, rows: Rows) -> Floats:
    """Return F, shape (rows, k), such that the linear predictors have the covariance ``F F'``."""
    target, blocks = model.layout.terms.target, [dense_design(model.layout, rows) @ predictive.factor]
    for level, spread in enumerate(uncertainty.spreads):
        own = np.ones(len(rows), np.bool_) if target.by is None else rows.codes[target.by] == level
        for pieces in spread.own[1:]:
            values = pieces(rows.numeric[target.variables[0]][own])
            blocks.append(np.zeros((len(rows), values.shape[1])))
            blocks[-1][own] = values
    return np.hstack(blocks)


def dense_design(layout: Layout, rows: Rows) -> Floats:
    """Return the raw columns of a few rows, shape (rows, columns)."""
    padded = np.zeros((len(rows), layout.size + 3))
    layout.design(rows).add_group_sums(np.arange(len(rows), dtype=np.int32), np.ones(len(rows)), padded)
    return padded[:, :-3]
