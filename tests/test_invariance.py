"""How the data is ordered, labelled, stored or measured does not change the fit."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import addcomp

QUICK = settings(derandomize=True, deadline=None, max_examples=8, database=None)
DESIGNS = [
    lambda random, n: random.uniform(size=n),
    lambda random, n: random.lognormal(size=n),
    lambda random, n: random.integers(12, size=n) * 1.0,
    lambda random, n: random.normal(size=n).round(1),
    lambda random, n: np.arange(n) * 1.0,
]
SHAPES = [np.zeros_like, lambda u: u, lambda u: np.sin(8 * u), lambda u: 2.0 * (u > 0.4)]
FORMULAS = ["z ~ s(x) + s(w) + g", "z ~ s(x) + w * g", "z ~ s(x, by=g) + s(w)", "z ~ s(x) + te(w, v) + g"]


@st.composite
def problems(draw):
    """A formula, a table and options."""
    random, n = np.random.default_rng(draw(st.integers(0, 999))), draw(st.sampled_from([90, 200, 500]))
    x, w = (
        draw(st.sampled_from(DESIGNS))(random, n),
        random.permutation(draw(st.sampled_from(DESIGNS))(random, n)),
    )
    data = pd.DataFrame({"x": x, "w": w, "v": random.normal(size=n), "g": random.choice(list("abc"), n)})
    u = data[["x", "w"]].rank(pct=True)
    noise = random.normal(size=n) * (0.3 + draw(st.sampled_from([0, 1])) * u.x)
    data["z"] = draw(st.sampled_from(SHAPES))(u.x) + np.cos(4 * u.w) + (data.g == "b") + noise
    data["p"], data["id"], data["time"] = random.uniform(1, 3, n), np.arange(n) % 30, random.permutation(n)
    noises = ["auto", "auto", "heteroscedastic", addcomp.Clustered("id"), addcomp.AR1("time")]
    options = {
        "method": draw(st.sampled_from(["average", "select"])),
        "noise": draw(st.sampled_from(noises)),
        "weights": draw(st.sampled_from([None, "p"])),
    }
    return draw(st.sampled_from(FORMULAS)), data, options


def results(formula, data, options, group="a"):
    """The curve, its standard errors, and a p-value."""
    fit = addcomp.fit(formula, data, **options)
    group = group if fit.groups else None
    curve = fit.curve(group=group)[3::10]
    return curve.estimate.to_numpy(), curve.se.to_numpy(), fit.test("linear", group=group).pvalue


def assert_same(changed, original, scale=1.0, tolerance=1e-6):
    size = np.abs(original[0]).max() + original[1].max()
    assert_allclose(changed[0] / scale, original[0], rtol=0, atol=tolerance * size)
    # Near a jump the standard error rests on 256 draws from the posterior.
    assert_allclose(changed[1] / scale, original[1], rtol=1e-3)
    assert changed[2] == pytest.approx(original[2], abs=1e-3)


@QUICK
@given(problems())
def test_the_order_of_the_rows_does_not_matter(problem):
    formula, data, options = problem
    assert_same(results(formula, data.sample(frac=1, random_state=0), options), results(*problem))


@QUICK
@given(problems(), st.sampled_from("xwz"), st.sampled_from([-3.3, 2000.0, 1e5]))
def test_a_shift_of_any_column_does_not_matter(problem, name, shift):
    formula, data, options = problem
    assert_same(results(formula, data.assign(**{name: data[name] + shift}), options), results(*problem))


@QUICK
@given(problems(), st.sampled_from("xwzp"), st.sampled_from([1e-12, 0.3, 7.0, 1e12]))
def test_the_unit_of_any_column_or_of_the_weights_does_not_matter(problem, name, scale):
    formula, data, options = problem
    changed = results(formula, data.assign(**{name: data[name] * scale}), options)
    assert_same(changed, results(*problem), scale if name == "z" else 1.0)


@QUICK
@given(problems(), st.permutations(["k", "l", "m"]))
def test_the_names_of_the_levels_do_not_matter(problem, names):
    formula, data, options = problem
    renamed = data.assign(g=data.g.map(dict(zip("abc", names, strict=True))), id=-data.id)
    assert_same(results(formula, renamed, options, names[0]), results(*problem))


@QUICK
@given(problems(), st.sampled_from([pl.DataFrame, pa.table, dict]))
def test_the_kind_of_frame_does_not_matter(problem, kind):
    formula, data, options = problem
    assert_same(results(formula, kind(data.to_dict("list")), options), results(*problem), tolerance=1e-12)


@pytest.mark.parametrize("collection", [None, "haar", "free_partitions"])
def test_with_fixed_sizes_adding_any_function_of_the_other_terms_leaves_the_curve(collection):
    random = np.random.default_rng(0)
    x, w, v, noise = random.normal(size=(4, 500))
    data = pd.DataFrame({"x": x, "w": w + x, "v": v, "g": random.choice(list("abc"), 500)})
    formula, options = "z ~ s(x) + s(w, df=6) + v + g", {"method": "select", "collection": collection}
    before = addcomp.fit(formula, data.assign(z=np.sin(2 * x) + noise), **options)
    spline = sum(np.maximum(data.w - knot, 0) ** 3 for knot in before.knots["w"][1:-1])
    other = 7 + spline - data.w**2 + 3 * v + 5 * (data.g == "c")
    after = addcomp.fit(formula, data.assign(z=np.sin(2 * x) + noise + other), **options)
    assert_allclose(after.component(x), before.component(x), atol=1e-8, rtol=0)


@pytest.mark.parametrize("method", ["average", "select"])
def test_neither_threads_nor_row_order_change_a_large_fit(method):
    random = np.random.default_rng(0)
    X = random.uniform(size=(40_000, 3))
    z = np.sin(6 * X[:, 0]) + (X[:, 0] > 0.6) + X[:, 1] ** 2 + random.normal(size=40_000)
    alone = addcomp.fit_arrays(X, z, method=method, workers=1).component(X[:500, 0])
    for rows, workers in [(slice(None), 3), (random.permutation(40_000), 1)]:
        other = addcomp.fit_arrays(X[rows], z[rows], method=method, workers=workers)
        assert_allclose(other.component(X[:500, 0]), alone, atol=1e-8, rtol=0)
