import definitions
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

import addcomp
from addcomp.design.basis import Basis
from addcomp.design.marginal import Marginal
from addcomp.selection import chains
from addcomp.selection.plan import NAMED, Selection

U = np.random.default_rng(0).uniform(size=400)
COLLECTIONS = [
    None,
    *NAMED,
    ["haar", "splines"],
    addcomp.Splines(knots="uniform"),
    addcomp.Haar(knots="uniform"),
]
DESIGNS = {
    **{f"{count} values": np.floor(count * U) / (count - 1) for count in (2, 3, 5, 60)},
    "ties at an end": np.maximum(U, 0.5),
    "ties inside": np.where(np.abs(U - 0.5) < 0.3, 0.5, U),
    "outlier": np.r_[1e6, U[1:]],
    "two outliers": np.r_[-1e6, 1e6, U[2:]],
    "log-normal": np.random.default_rng(1).lognormal(size=400) / 3,
    "gap": U + 10 * (U > 0.5),
}


def prepare(x, collection=None, budget=120, period=None, df=None, edges=None, rows=slice(None)):
    """The carrier, the space, and the values of its span on the rows."""
    marginal, plan = Marginal.of(x), Selection(collection=collection)
    budget = min(budget, marginal.distinct - 1)
    basis = plan.basis(marginal, budget=budget, period=period, df=df, edges=edges)
    values = basis.evaluate(x[rows], np.eye(basis.size))
    space = plan.space(basis, values.T @ values, budget=budget, df=df)
    assert 1 <= space.span.shape[1] <= budget
    return basis, space, values @ space.span


def smooth(x, z, sigma2, **options):
    basis, space, Q = prepare(x, **options)
    choice = space.choose(Q.T @ z, np.eye(Q.shape[1]), sigma2, len(z))
    return lambda at: z.mean() + basis.evaluate(at, space.span) @ choice.coefficients, choice


@pytest.mark.parametrize("collection", COLLECTIONS, ids=str)
@pytest.mark.parametrize("x", DESIGNS.values(), ids=DESIGNS.keys())
def test_the_span_is_centred_and_orthonormal_on_awkward_designs(x, collection):
    Q = prepare(x, collection)[2]
    assert_allclose(Q.T @ Q, np.eye(Q.shape[1]), atol=1e-6)
    assert_allclose(Q.sum(axis=0), 0, atol=1e-6)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(COLLECTIONS), st.integers(2, 40), st.integers(1, 30), st.booleans(), st.booleans())
@example(["haar", "splines"], 40, 3, True, False)
def test_any_budget_is_kept_and_gives_an_orthonormal_model(collection, distinct, budget, cyclic, partly_seen):
    x = np.floor(distinct * U) / distinct
    period = (0.0, 1.0) if cyclic and collection != "polynomials" else None
    rows = x <= (0.7 if partly_seen else 1)
    _, space, Q = prepare(x, collection, budget, period, rows=rows)
    c = Q.T @ np.sin(9 * x[rows])
    choice = space.choose(c, np.eye(len(c)), 0.01, len(Q))
    assert_allclose(choice.model.T @ choice.model, np.eye(choice.model.shape[1]), atol=1e-8)
    best = choice.path["criterion"].argmin()
    assert choice.path["norm2"][best] == pytest.approx(choice.coefficients @ choice.coefficients, rel=1e-6)


@pytest.mark.parametrize("x", DESIGNS.values(), ids=DESIGNS.keys())
def test_the_default_curve_is_accurate_on_the_rows_and_tame_between_them(x):
    truth = np.sin(5 * np.clip(x, 0, 2))
    curve, _ = smooth(x, truth + 0.3 * np.random.default_rng(2).standard_normal(400), 0.09)
    assert np.mean((curve(x) - truth) ** 2) < 0.09 * 30 / 400
    assert np.abs(curve(np.linspace(x.min(), x.max(), 2000))).max() < 2


def test_an_outlier_in_x_costs_the_rest_of_the_curve_little():
    def risk(x):
        truth, draws = np.sin(7 * np.minimum(x, 1)), np.random.default_rng(0).standard_normal((60, 400))
        return np.mean(
            [(smooth(x, truth + e, 1.0, collection="splines")[0](x) - truth)[1:] ** 2 for e in draws]
        )

    assert risk(DESIGNS["outlier"]) < 1.1 * risk(U)


@pytest.mark.parametrize("x", DESIGNS.values(), ids=DESIGNS.keys())
def test_a_line_stays_a_line_between_the_values(x):
    at = np.linspace(x.min(), x.max(), 50)
    assert_allclose(smooth(x, x / np.ptp(x), 1e-12)[0](at), at / np.ptp(x), atol=1e-6)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(8, 24), st.sampled_from([1, 3, 5, 7]), st.booleans(), st.booleans())
def test_each_spline_model_is_the_whole_spline_space_on_its_knots(cells, parts, periodic, jumps):
    edges = np.linspace(0, 1, cells + 1) ** 1.5
    basis = Basis.piecewise(edges, 3, periodic=periodic) if jumps else Basis.splines(edges, periodic=periodic)
    chain, x = chains.splines(basis, parts, ()), np.linspace(0, 1, 600, endpoint=False)
    values, cuts = basis.evaluate(x, chain.columns), [round(k * cells / parts) for k in range(parts + 1)]
    for stop in chain.stops[0 if periodic and parts == 1 else 1 :]:
        knots = edges[cuts]
        if periodic:
            unrolled = np.r_[np.concatenate([knots[:-1] + turn for turn in range(-3, 4)]), 4]
            every = BSpline.design_matrix(x, unrolled, 3).toarray()
            expected = every @ np.eye(len(cuts) - 1)[np.arange(every.shape[1]) % (len(cuts) - 1)]
        else:
            expected = BSpline.design_matrix(x, np.r_[0, 0, 0, knots, 1, 1, 1], 3).toarray()
        ours = np.c_[np.ones(600), values[:, :stop]]
        assert ours.shape == expected.shape
        assert_allclose(definitions.projector(ours), definitions.projector(expected), atol=1e-8)
        cuts = sorted({*cuts, *(np.add(cuts[1:], cuts[:-1]) // 2)})


@pytest.mark.parametrize("df", [1, 2, 3, 4, 8])
@pytest.mark.parametrize("period", [None, (0.0, 1.0)])
def test_df_fixes_one_space_of_that_dimension(df, period):
    _, choice = smooth(U, np.sin(9 * U), 1e6, df=df, period=period)
    assert choice.only_model
    assert choice.model.shape == (df, df)


@pytest.mark.parametrize("collection", [None, "splines", "trigonometric"])
def test_a_cyclic_curve_joins_up_at_the_ends_of_the_period(collection):
    x = 2 + 20 * U
    curve, _ = smooth(x, np.exp(np.sin(np.pi * x / 12)), 1e-4, collection=collection, period=(0.0, 24.0))
    at = np.array([0, 1, 12, 23, 24 - 1e-9])
    assert_allclose(curve(at), np.exp(np.sin(np.pi * at / 12)), atol=0.05)
    assert curve(at)[0] == pytest.approx(curve(at)[-1], abs=1e-6)


def test_given_edges_are_kept_unless_they_need_too_many_dimensions():
    edges = np.array([0, 0.1, 0.7, 1])
    assert_allclose(prepare(U, edges=edges)[0].edges, edges)
    with pytest.raises(addcomp.AddcompError, match="Give fewer knots"):
        prepare(U, "splines", edges=np.linspace(0, 1, 50), budget=10)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Selection(collection="wavelets"), "'haar' or 'polynomials'"),
        (lambda: Selection(collection=addcomp.Nested(np.eye(3))), "family such as"),
        (lambda: Selection(collection=[]), "family such as"),
        (lambda: Selection(theta=-1), "theta cannot be negative"),
        (lambda: Selection(collection="complete_haar", assume="moments"), "exponentially many"),
        (lambda: Selection(collection=["splines", addcomp.Haar(knots="uniform")]), "same knots"),
        (lambda: addcomp.Splines(10**6), "cells must be a whole number"),
        (lambda: addcomp.Splines(knots="even"), "'quantile' or 'uniform'"),
        (lambda: addcomp.Haar(weight=-1), "weight cannot be negative"),
        (lambda: addcomp.Polynomials(2.5), "max_degree must be a whole number"),
        (lambda: addcomp.PiecewisePolynomials(2048), "from 2 to 1024"),
        (lambda: addcomp.Functions(np.sin), "list of functions"),
        (lambda: prepare(U, addcomp.Functions([lambda x: x[1:]])), "space 1 of the list has"),
        (
            lambda: addcomp.fit_arrays(U, U, method="select", collection=addcomp.Functions([np.ones_like])),
            "cannot be identified",
        ),
        (lambda: prepare(U, "polynomials", period=(0.0, 1.0)), "not periodic"),
    ],
)
def test_bad_options_are_refused_with_their_cause(build, message):
    with pytest.raises(addcomp.AddcompError, match=message):
        build()
