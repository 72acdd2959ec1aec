"""What a file holds. Each line reads ``key=Entry(attribute, kind)``.

The keys and kinds are the format. The attributes only say where the code keeps each value.

- To rename a field, change its attribute here. The file stays as it is.
- To save a new field, add its line with the `default` that older files stand for, such as
  ``link=Entry("link", TEXT, default="identity")``. If a kernel or an index trusts it, check it in
  `consistency`.
- To change or remove a key, add a step to `migrations`.
"""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.basis import Basis
from addcomp.design.layout import Layout, Units
from addcomp.design.piecewise import Part, Piecewise
from addcomp.estimate import Cut, Finding
from addcomp.families.fitted import FittedFamily
from addcomp.families.risk_sets import Baseline
from addcomp.inference.bands import Spread
from addcomp.inference.prediction import Predictive
from addcomp.inference.tests import TestResult
from addcomp.inference.uncertainty import Checks, Uncertainty
from addcomp.inputs.columns import Column
from addcomp.inputs.expressions import Variable
from addcomp.inputs.recipe import Recipe
from addcomp.inputs.schema import Schema
from addcomp.inputs.terms import Parametric, Random, Smooth, Terms
from addcomp.moments.absorbed import Contrast
from addcomp.results.groups import Groups
from addcomp.results.model import Curve, Model
from addcomp.results.population import Population
from addcomp.results.storage.consistency import check_fit, check_part, check_reports, check_terms, require
from addcomp.results.storage.kinds import (
    ARRAY,
    COUNT,
    FLAG,
    NUMBER,
    TEXT,
    ArrayOr,
    Entry,
    ListOf,
    NoneOr,
    Numbers,
    Plain,
    Record,
    TupleOf,
)
from addcomp.results.stretches import Stretch


@dataclass(frozen=True)
class Saved:
    """All that a file holds. `terms` has the same for other smooth terms as the target."""

    model: Model
    uncertainty: Uncertainty
    checks: Checks
    predictive: Predictive | None
    terms: tuple["Saved", ...] = ()


class _BasisKind:
    """A basis by its definition: cubic splines if `degree` is None, else free polynomials in each cell.

    Its `jumps`, `guards` and `cuts` only steer the fitting, and are not saved.
    """

    definition = Record(
        SimpleNamespace,
        edges=Entry("edges", ARRAY),
        degree=Entry("degree", NoneOr(COUNT)),
        periodic=Entry("periodic", FLAG),
    )

    def write(self, basis: Basis, numbers: Numbers) -> Any:
        degree = None if basis.is_spline else basis.stride - 1
        given = SimpleNamespace(edges=basis.edges, degree=degree, periodic=basis.periodic)
        return self.definition.write(given, numbers)

    def read(self, node: Any, numbers: Floats) -> Basis:
        given = self.definition.read(node, numbers)
        edges, degree = given.edges, given.degree
        require(edges.ndim == 1 and len(edges) > 1 and (edges[1:] >= edges[:-1]).all(), "the knots")
        require(degree is None or degree <= 3, "a degree")
        if degree is not None:
            return Basis.piecewise(edges, degree, periodic=given.periodic)
        basis = Basis.splines(edges, periodic=given.periodic)
        require(np.isfinite(basis.local).all(), "the knots")
        return basis


def _model(schema: Schema, layout: dict[str, Any], **results: Any) -> Model:
    """Give the layout the schema's terms, which a file holds once."""
    whole = Layout(terms=schema.terms, **layout)
    check_part(whole)
    return Model(schema=schema, layout=whole, **results)


def _saved_term(**parts: Any) -> Saved:
    saved = Saved(**parts)
    check_fit(saved.model, saved.uncertainty, saved.checks)
    check_reports(saved.model, saved.predictive)
    return saved


def _saved(**parts: Any) -> Saved:
    saved = _saved_term(**parts)
    check_terms(saved.model, saved.predictive, [term.model for term in saved.terms])
    return saved


BASIS = _BasisKind()
NAMES = ListOf(TEXT)
INTERVAL = TupleOf(NUMBER, NUMBER)
NAMED_NUMBERS = ListOf(TupleOf(TEXT, NUMBER))

# How new data are read.

COLUMN = Record(
    Column,
    name=Entry("name", TEXT),
    kind=Entry("kind", TEXT),
    zone=Entry("zone", NoneOr(TEXT)),
    unit=Entry("unit", NoneOr(TEXT), default=None),
)
VARIABLE = Record(Variable, expression=Entry("source", TEXT), label=Entry("label", TEXT))
VARIABLES = Record(
    Recipe,
    columns=Entry("columns", ListOf(COLUMN)),
    numeric=Entry("numeric", ListOf(VARIABLE)),
    factors=Entry("factors", ListOf(VARIABLE)),
    crossings=Entry("crossings", ListOf(ListOf(COUNT))),
    excluded_levels=Entry("excluded", ListOf(TupleOf(COUNT, ListOf(NAMES))), default=[]),
    offsets=Entry("offsets", ListOf(VARIABLE)),
    response=Entry("response", NoneOr(VARIABLE)),
    weights=Entry("weights", NoneOr(VARIABLE)),
    groups=Entry("groups", NoneOr(VARIABLE)),
    order=Entry("order", NoneOr(VARIABLE)),
    blocks=Entry("blocks", NoneOr(VARIABLE), None),
    outcome=Entry("outcome", ListOf(VARIABLE), default=[]),
    strata=Entry("strata", ListOf(COUNT), default=[]),
    response_form=Entry("form", TEXT, default=""),
)
SMOOTH = Record(
    Smooth,
    label=Entry("label", TEXT),
    variables=Entry("variables", ListOf(COUNT)),
    by=Entry("by", NoneOr(COUNT)),
    k=Entry("k", NoneOr(COUNT)),
    df=Entry("df", NoneOr(COUNT)),
    period=Entry("period", NoneOr(INTERVAL)),
    jumps=Entry("jumps", ListOf(NUMBER), default=[]),
    kinks=Entry("kinks", ListOf(NUMBER), default=[]),
)
PARAMETRIC = Record(
    Parametric,
    label=Entry("label", TEXT),
    value=Entry("value", NoneOr(COUNT)),
    factor=Entry("factor", NoneOr(COUNT)),
    kept=Entry("kept", ListOf(COUNT)),
    names=Entry("names", NAMES),
)
RANDOM = Record(
    Random,
    label=Entry("label", TEXT),
    factor=Entry("factor", COUNT),
    columns=Entry("columns", ListOf(PARAMETRIC)),
)
TERMS = Record(
    Terms,
    target=Entry("target", SMOOTH),
    smooths=Entry("smooths", ListOf(SMOOTH)),
    parametric=Entry("parametric", ListOf(PARAMETRIC)),
    absorbed=Entry("absorbed", ListOf(COUNT)),
    random=Entry("random", ListOf(RANDOM), default=[]),
    numeric_labels=Entry("numeric_labels", NAMES),
    factor_labels=Entry("factor_labels", NAMES),
    levels=Entry("levels", ListOf(NAMES)),
)
INPUTS = Record(
    Schema,
    formula=Entry("formula", TEXT),
    response=Entry("response_label", TEXT),
    variables=Entry("recipe", VARIABLES),
    terms=Entry("terms", TERMS),
    crossed_levels=Entry("crossed", ListOf(ListOf(NAMES))),
    matrix_columns=Entry("matrix", NAMES),
    rows_dropped=Entry("dropped", COUNT),
    rows_left_out=Entry("left_out", TEXT, default=""),
    rows_missing=Entry("missing", ListOf(TupleOf(TEXT, COUNT))),
)
UNITS = Record(Units, centre=Entry("centre", NUMBER), spread=Entry("spread", NUMBER))
DESIGN = Record(
    dict,
    bases=Entry("bases", ListOf(ListOf(BASIS))),
    parametric_units=Entry("units", ListOf(UNITS)),
    response_units=Entry("response", UNITS),
    mean_weight=Entry("mean_weight", NUMBER),
)

# The estimates.

PART = Record(Part, basis=Entry("basis", BASIS), coefficients=Entry("coefficients", ARRAY))
FUNCTIONS = Record(Piecewise, sum=Entry("parts", ListOf(PART)))
CUT = Record(
    Cut,
    order=Entry("order", COUNT),
    place=Entry("place", NUMBER),
    interval=Entry("interval", INTERVAL),
    zone=Entry("zone", INTERVAL),
    probability=Entry("probability", NUMBER),
    rows_below=Entry("rows_below", NUMBER),
    reported=Entry("reported", FLAG),
    given=Entry("given", FLAG),
)
FINDING = Record(
    Finding,
    description=Entry("description", TEXT),
    edf=Entry("edf", NUMBER),
    weights=Entry("weights", NAMED_NUMBERS),
    breaks=Entry("breaks", ListOf(NUMBER)),
    cuts=Entry("cuts", ListOf(CUT), default=[]),
)
STRETCH = Record(Stretch, low=Entry("low", NUMBER), high=Entry("high", NUMBER), rows=Entry("rows", NUMBER))
CURVE = Record(
    Curve,
    function=Entry("function", FUNCTIONS),
    finding=Entry("finding", FINDING),
    range=Entry("ends", INTERVAL),
    stretches=Entry("stretches", ListOf(STRETCH), default=[]),
    cell_rows=Entry("counts", ARRAY),
    path=Entry("path", ListOf(TupleOf(TEXT, ArrayOr(ListOf(Plain(str, int)))))),
)
POPULATION = Record(
    Population,
    nodes=Entry("nodes", ARRAY),
    shares=Entry("shares", ARRAY),
    columns=Entry("columns", ARRAY),
    group_columns=Entry("heights", ARRAY),
)
CONTRAST = Record(
    Contrast,
    group=Entry("group", TEXT),
    estimate=Entry("estimate", NUMBER),
    se=Entry("se", NUMBER),
    pvalue=Entry("pvalue", NUMBER),
)
GROUPS = Record(
    Groups,
    covariances=Entry("covariances", ListOf(ARRAY), default=[]),
    within_between=Entry("contrasts", ListOf(CONTRAST), default=[]),
    redundant_levels=Entry("redundant", COUNT, default=0),
    null_vector=Entry("witness", NoneOr(ARRAY), default=None),
)
BASELINE = Record(
    Baseline,
    stratum=Entry("stratum", ListOf(COUNT)),
    times=Entry("times", ARRAY),
    cumulative_hazard=Entry("hazard", ARRAY),
)
FAMILY = Record(
    FittedFamily,
    name=Entry("name", TEXT, default="gaussian"),
    theta=Entry("theta", NoneOr(NUMBER), default=None),
    notes=Entry("notes", ListOf(TupleOf(TEXT, TEXT)), default=[]),
    baselines=Entry("baselines", ListOf(BASELINE), default=[]),
)
MODEL = Record(
    _model,
    inputs=Entry("schema", INPUTS),
    design=Entry("layout", DESIGN),
    method=Entry("method", TEXT),
    curves=Entry("curves", ListOf(CURVE)),
    coefficients=Entry("others", ARRAY),
    absorbed_effects=Entry("effects", NoneOr(ARRAY)),
    groups=Entry("groups", GROUPS, default={}),
    smooth_edf=Entry("smooth_edf", NAMED_NUMBERS, default=[]),
    terms_dropped=Entry("dropped_terms", NAMES),
    surface_cells=Entry("occupied", ListOf(ARRAY), default=[]),
    population=Entry("population", NoneOr(POPULATION), default=None),
    rows=Entry("rows", COUNT),
    noise=Entry("noise", TEXT),
    rho=Entry("rho", NoneOr(NUMBER)),
    sigma2=Entry("sigma2", NUMBER),
    edf=Entry("edf", NUMBER),
    residual_squares=Entry("residual_squares", NUMBER),
    total_squares=Entry("total_squares", NUMBER),
    family=Entry("family", FAMILY, default={}),
)

# How far to trust them.

COVARIANCE_FACTOR = Record(
    Spread,
    shared=Entry("shared", FUNCTIONS),
    own=Entry("own", ListOf(FUNCTIONS)),
    level=Entry("offset", ARRAY),
    slope_range=Entry("reach", NUMBER, default=0.0),
)
UNCERTAINTY = Record(
    Uncertainty,
    covariance_factors=Entry("spreads", ListOf(COVARIANCE_FACTOR)),
    group_levels=Entry("offsets", ARRAY),
    names=Entry("names", NAMES),
    estimates=Entry("estimates", ARRAY),
    covariance=Entry("covariance", ARRAY),
    df=Entry("degrees", NUMBER),
    coefficient_df=Entry("own_degrees", NoneOr(ARRAY), None),
)
TEST = Record(
    TestResult,
    hypothesis=Entry("hypothesis", TEXT),
    statistic=Entry("statistic", NUMBER),
    df=Entry("df", COUNT),
    pvalue=Entry("pvalue", NUMBER),
)
CHECKS = Record(
    Checks,
    tests=Entry("tests", ListOf(ListOf(TEST))),
    inflation=Entry("inflation", ListOf(NAMED_NUMBERS)),
    equality_test=Entry("equal", NoneOr(TEST), default=None),
    tests_name_the_kind=Entry("name_the_kind", Plain(bool), default=False),
)
PREDICTIVE = Record(
    Predictive,
    covariance_factor=Entry("factor", ARRAY),
    mean_slopes=Entry("slopes", ARRAY),
    whole=Entry("whole", FLAG, default=True),
)

_RESULTS = {
    "model": Entry("model", MODEL),
    "uncertainty": Entry("uncertainty", UNCERTAINTY),
    "checks": Entry("checks", CHECKS),
    "predictive": Entry("predictive", NoneOr(PREDICTIVE), default=None),
}
FIT = Record(_saved, **_RESULTS, terms=Entry("terms", ListOf(Record(_saved_term, **_RESULTS)), default=[]))
