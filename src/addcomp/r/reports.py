"""What R's plots and methods need of a fit, beyond its public members."""

from typing import Any

import numpy as np

from addcomp.arrays import Floats
from addcomp.errors import AddcompError
from addcomp.inputs.expressions import Variable
from addcomp.results.anova import wald_tests
from addcomp.results.component import Component
from addcomp.results.fit import Fit
from addcomp.results.grid import occupied
from addcomp.results.means import check_predictable, error_rows
from addcomp.results.raw import TICKS, RawColumn
from addcomp.results.smooths import named_smooth
from addcomp.results.stretches import joined, positions


def described_curve(curve: Component) -> dict[str, Any]:
    """Return what tells one curve of a fit from another, with the `expression` of a transformed target."""
    raw = RawColumn.of(curve._model)
    expression = raw and curve._model.schema.recipe.numeric[curve._variable].source
    return {name: getattr(curve, name) for name in ("target", "by", "groups", "edf")} | {
        "expression": expression
    }


def axis(curve: Component, groups: Any) -> dict[str, Any]:
    """Return the stretches with rows of some `groups`, and their places on an axis without wide gaps."""
    indices = [curve._index(group) for group in np.atleast_1d(groups)]
    stretches = joined(stretch for index in indices for stretch in occupied(curve._model.curves[index]))
    ends, places = positions(stretches)
    columns = {
        name: np.array([getattr(each, name) for each in stretches]) for name in ("low", "high", "rows")
    }
    family = curve._model.family
    return columns | {"ends": ends, "places": places, "ratio": family.ratio, "link": family.link_label("")}


def raw(expression: str, x: Any = (), within: Any = None, count: int = TICKS) -> dict[str, Any] | None:
    """Return the values of the column behind an `expression` at `x`, or else at ticks `within` a range."""
    try:
        column = RawColumn.behind(Variable(expression, expression))
    except AddcompError:  # R has evaluated it, and knows more functions.
        return None
    if column is None:
        return None
    points = np.array(x, np.float64, ndmin=1) if within is None else column.ticks(within[0], within[1], count)
    return {"name": column.name, "x": points, "values": column.values(points)}


def smooth_terms(fit: Fit, name: str | None = None) -> dict[str, Any]:
    """Return the labels of the smooth terms, or of the one with this `name`, and their variables."""
    terms = fit._model.layout.terms
    chosen = terms.as_typed if name is None else (named_smooth(fit._model.schema, name),)
    kept = (term for term in chosen if name is not None or term.label not in fit._model.dropped_terms)
    return {term.label: [terms.numeric_labels[v] for v in term.variables] for term in kept}


def parametric_tests(fit: Fit) -> dict[str, Any]:
    """Return the df, statistic and p-value of each parametric term."""
    return {label: np.array(test) for label, *test in wald_tests(fit._model, fit._uncertainty)}


def error_count(fit: Fit) -> int:
    """Return the columns of `linearised`."""
    pieces = (each for spread in fit._uncertainty.spreads for each in spread.own[1:])
    factor = fit._predictive_for("errors of predictions").factor
    return int(factor.shape[1] + sum(each.parts[0].coefficients.shape[1] for each in pieces))


def linearised(fit: Fit, new_data: Any) -> Floats:
    """Return F, shape (rows, k), such that the linear predictors have the covariance ``F F'``."""
    rows, kept, _ = fit._model.schema.encode(new_data)
    check_predictable(fit._model, rows)
    factor = np.full((len(rows) if kept is None else len(kept), error_count(fit)), np.nan)
    if len(rows):
        predictive = fit._predictive_for("errors of predictions")
        factor[slice(None) if kept is None else kept] = error_rows(
            fit._model, fit._uncertainty, predictive, rows
        )
    return factor
