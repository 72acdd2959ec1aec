"""What must hold of a fit read from a file. The kernels trust these sizes and positions unchecked."""

import re
from collections.abc import Iterable
from math import isfinite

import numpy as np

from addcomp.design.layout import Layout, Units
from addcomp.design.piecewise import Piecewise
from addcomp.effects.design import Effects
from addcomp.estimate import Finding
from addcomp.families import FAMILIES
from addcomp.families.fitted import FittedFamily
from addcomp.inference.prediction import Predictive
from addcomp.inference.uncertainty import Checks, Uncertainty
from addcomp.inputs.columns import CATEGORY, DURATION, LOGICAL, NUMBER, TIME, Column
from addcomp.inputs.recipe import Recipe
from addcomp.inputs.schema import Schema
from addcomp.inputs.terms import Terms
from addcomp.results.model import Curve, Model


def require(condition: object, subject: str) -> None:
    """Raise an error that names the `subject` unless the condition holds."""
    if not condition:
        raise ValueError(f"a fault in {subject}")


def check_part(part: object) -> None:
    """Check one object, whose own fields are of their kinds and are checked already."""
    match part:
        case Piecewise(parts):
            shapes = [(each.coefficients.shape, each.basis.size) for each in parts]
            require(parts and all(shape == (size, _count(part)) for shape, size in shapes), "a curve")
        case Units(centre, spread):
            require(isfinite(centre) and 0 < spread < np.inf, "the units of a column")
        case Column(_, kind, zone, unit):
            require(unit in (None, "day", "second"), "the unit of a column")
            require(kind in (NUMBER, LOGICAL, CATEGORY, TIME, DURATION), "the kind of a column")
            require(zone is None or re.fullmatch(r"(?!dateutil)\w[\w/+:-]*", zone), "a time zone")
            part.restore(np.zeros(1))
        case Finding(_, edf, weights, breaks):
            require(np.isfinite([edf, *breaks, *(weight for _, weight in weights)]).all(), "a finding")
        case Curve():
            require(_are_stretches(part), "the stretches of a curve")
        case FittedFamily(name, theta, _, baselines):
            require(name == "gaussian" or name in FAMILIES, "the family")
            require(theta is None or theta > 0, "the family")
            require(all(b.times.ndim == 1 and b.times.shape == b.hazard.shape for b in baselines), "a hazard")
        case Recipe():
            _check_recipe(part)
        case Terms():
            _check_terms(part)
        case Schema():
            _check_schema(part)
        case Layout(terms, bases, units):
            require([len(own) for own in bases] == [len(t.variables) for t in part.smooths], "the bases")
            require(len(units) == len(terms.parametric), "the units")


def check_fit(model: Model, uncertainty: Uncertainty, checks: Checks) -> None:
    """Check that the checked parts belong together."""
    layout, terms = model.layout, model.layout.terms
    require(model.others.shape == (layout.size,), "the coefficients")
    _check_effects(model, Effects.of(terms))
    totals = (model.sigma2, model.edf, model.residual_squares, model.total_squares)
    require(all(0 <= total < np.inf for total in totals) and uncertainty.degrees > 0, "the totals")
    own = uncertainty.own_degrees
    require(own is None or (own.shape == (len(uncertainty.names),) and bool((own > 0).all())), "the totals")
    count, names = layout.levels(terms.target.by), len(uncertainty.names)
    per_curve = (model.curves, uncertainty.spreads, checks.tests, checks.inflation)
    require({len(each) for each in per_curve} == {count} and all(checks.inflation), "the number of curves")
    shapes = (uncertainty.offsets.shape, uncertainty.estimates.shape, uncertainty.covariance.shape)
    require(shapes == ((count,), (names,), (names, names)), "the parametric terms")
    shared = uncertainty.spreads[0].offset.shape
    require(all(s.offset.shape == (_count(s.shared),) == shared for s in uncertainty.spreads), "the bands")
    require(all(_is_curve(curve, layout.bases[0][0].cells) for curve in model.curves), "a curve")


def check_reports(model: Model, predictive: Predictive | None) -> None:
    """Check what adjusted means and predictions' errors need, which a file has whole or not at all."""
    population, size, curves = model.population, model.layout.size, len(model.curves)
    require((population is None) == (predictive is None), "the adjusted means")
    if population is not None and predictive is not None:
        nodes = population.nodes.size
        shapes = [each.shape for each in (population.nodes, population.shares, population.columns)]
        require(nodes and shapes == [(nodes,), (nodes,), (nodes, size)], "the adjusted means")
        require(population.heights.shape == (curves, size), "the adjusted means")
        rows = size if predictive.whole else model.layout.slices[0].stop + curves + nodes
        require(predictive.factor.ndim == 2 and len(predictive.factor) == rows, "the predictions' errors")
        surfaces = sum(len(bases) == 2 for bases in model.layout.bases)
        require([grid.ndim for grid in model.occupied] == [2] * surfaces, "the cells of a surface")
        require(predictive.slopes.shape == (curves, 2), "the mean slopes")


def check_terms(model: Model, predictive: Predictive | None, others: list[Model]) -> None:
    """Check that the fit has all that predictions need, and that `others` are of its other smooth terms."""
    require(predictive is None or predictive.whole, "the predictions' errors")
    require(all(other.layout.terms.target in model.layout.terms.smooths for other in others), "the terms")


def _check_effects(model: Model, effects: Effects) -> None:
    groups, shape = model.groups, None if model.effects is None else model.effects.shape
    require(shape == ((effects.size,) if effects.terms else None), "the effects")
    require(groups.witness is None or groups.witness.shape == shape, "the effects")
    shapes = [(term.width, term.width) for term in effects.random]
    require([each.shape for each in groups.covariances] == shapes, "the random effects")
    require(
        all(each.size and each.diagonal().min() >= 0 for each in groups.covariances), "the random effects"
    )


def _count(functions: Piecewise) -> int:
    return int(functions.parts[0].coefficients.shape[1])


def _is_curve(curve: Curve, cells: int) -> bool:
    columns = {np.shape(column) for _, column in curve.path}
    return bool(
        _count(curve.function) == 1
        and curve.counts.shape == (cells,)
        and curve.counts.min() >= 0 < curve.counts.max()
        and -np.inf < curve.ends[0] <= curve.ends[1] < np.inf
        and [len(shape) for shape in columns] in ([], [1])
    )


def _are_stretches(curve: Curve) -> bool:
    ends = [curve.ends[0], *(end for s in curve.stretches for end in (s.low, s.high)), curve.ends[1]]
    return ends == sorted(ends) and all(0 < s.rows < np.inf for s in curve.stretches)


def _within(positions: Iterable[int | None], count: int) -> bool:
    return all(position is None or position < count for position in positions)


def _check_recipe(recipe: Recipe) -> None:
    require(_within(recipe.strata, len(recipe.factors)), "the strata")
    require(len(recipe.by_name) == len(recipe.columns), "the columns")
    for variable in (*recipe.numeric, *recipe.factors, *recipe.offsets):
        names, known = set(variable.names), set(recipe.by_name)
        require(names & known and names <= known | {"pi"}, "a variable")
    require(
        all(members and _within(members, len(recipe.factors)) for members in recipe.crossings), "a crossing"
    )


def _check_terms(terms: Terms) -> None:
    smooths = (terms.target, *terms.smooths)
    require(len(terms.target.variables) == 1 and all(len(t.variables) in (1, 2) for t in smooths), "a smooth")
    linear = [*terms.parametric, *(column for term in terms.random for column in term.columns)]
    numeric = [*(v for term in smooths for v in term.variables), *(term.value for term in linear)]
    factors = [*terms.absorbed, *(term.by for term in smooths), *(term.factor for term in linear)]
    factors += [term.factor for term in terms.random]
    require(all(len(term.kept) == len(term.names) for term in linear), "a term")
    require(_within(numeric, len(terms.numeric_labels)) and _within(factors, len(terms.levels)), "a term")
    require(len(terms.factor_labels) == len(terms.levels) and all(terms.levels), "the levels")


def _check_schema(schema: Schema) -> None:
    recipe, terms = schema.recipe, schema.terms
    require(len(recipe.numeric) == len(terms.numeric_labels), "the variables")
    require(len(recipe.factors) + len(recipe.crossings) == len(terms.levels), "the factors")
    crossed = terms.levels[len(recipe.factors) :]
    require(list(map(len, schema.crossed)) == list(map(len, crossed)), "the crossings")
