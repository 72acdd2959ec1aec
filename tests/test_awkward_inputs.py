"""Data as users have it gives the result of clean data, or an error that names the cause."""

import decimal
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import addcomp
from addcomp import AddcompError, AddcompWarning, NotIdentifiableError

GRID = np.linspace(0.05, 0.95, 19)


@pytest.fixture(params=["average", "select"])
def method(request):
    return request.param


@pytest.fixture
def fit(method):
    return lambda formula, data, **options: addcomp.fit(formula, data, method=method, **options)


def truth(x):
    return np.sin(5 * x)


def table(rows=400, *, x=None, shape=truth, seed=0):
    random = np.random.default_rng(seed)
    x = random.uniform(size=rows) if x is None else np.asarray(x, float)
    w, noise = random.normal(size=(2, len(x)))
    g = random.choice(["a", "b", "c"], len(x))
    return pd.DataFrame({"x": x, "w": w, "g": g, "z": shape(x) + np.cos(w) + (g == "b") + 0.2 * noise})


def draw(name, *arguments):
    return getattr(np.random.default_rng(7), name)(*arguments)


def error(result, at=GRID, shape=truth):
    """The root mean square error at some points, up to a constant."""
    return np.std(result.component(at) - shape(at))


def assert_same(one, other, at=GRID, other_at=None, tolerance=1e-7):
    columns = ["estimate", "se"]
    expected = other.curve(at if other_at is None else other_at)[columns]
    assert_allclose(one.curve(at)[columns], expected, atol=tolerance, rtol=0)


FORMULA = "z ~ s(x) + s(w) + g"


@pytest.mark.parametrize("distinct", [2, 3, 5, 60])
def test_a_target_with_few_values_is_fitted_and_does_not_swing_between_them(fit, distinct):
    values = np.linspace(0, 1, distinct)
    result = fit(FORMULA, table(x=np.resize(values, 600)))
    assert result.edf <= distinct - 1 + 1e-6
    assert error(result, values) < 0.05
    between, at_values = result.curve().estimate, result.component(values)
    assert np.ptp(between) < 1.5 * np.ptp(at_values)


def test_a_column_of_zeros_and_ones_in_a_smooth_is_one_column(fit):
    data = table().assign(b=lambda d: (d.g == "b").astype(int))
    assert_same(fit("z ~ s(x) + s(w) + s(b)", data), fit("z ~ s(x) + s(w) + b", data), tolerance=1e-3)
    smooth, line = fit("z ~ s(x, df=5) + s(b)", data), fit("z ~ s(x, df=5) + b", data)
    assert_allclose(smooth.fitted, line.fitted, atol=1e-9)


@pytest.mark.parametrize("tie", [0.0, 0.5, 1.0])
def test_many_tied_rows_do_not_spoil_the_curve(fit, tie):
    result = fit(FORMULA, table(x=np.r_[np.full(1200, tie), draw("uniform", 0, 1, 400)]))
    assert error(result) < 0.05
    assert (np.diff(result.knots["x"]) > 0).all()


@pytest.mark.parametrize("rows", [400, 6000])
def test_values_that_differ_only_by_rounding_are_tied(fit, rows):
    first, second = draw("integers", 0, 6, (2, rows))
    data = table(x=(first + second) / 10)
    assert_same(fit(FORMULA, data.assign(x=first / 10 + second / 10)), fit(FORMULA, data))


@pytest.mark.parametrize("far", [1e3, 1e6, -1e6])
def test_one_far_x_leaves_the_curve_of_the_bulk_as_good(fit, far):
    errors = []
    for seed in range(6):
        data = table(seed=seed)
        wild = pd.concat([data, data[:1].assign(x=far)])
        errors.append([error(fit(FORMULA, data)), error(fit(FORMULA, wild))])
    clean, spoilt = np.mean(errors, axis=0)
    assert spoilt < 1.5 * clean


def test_one_far_value_of_another_term_leaves_the_curve_as_good(fit):
    data = table().assign(w=lambda d: d.w + 2 * d.x).assign(z=lambda d: d.z + np.sin(d.w))
    wild = pd.concat([data, data[:1].assign(w=1e6)])
    assert np.std(fit(FORMULA, wild).component(GRID) - fit(FORMULA, data).component(GRID)) < 0.03


def test_a_log_normal_x_is_followed_in_the_bulk_and_has_a_wide_band_in_the_tail(fit):
    x = draw("lognormal", 0, 2, 1000)
    result = fit(FORMULA, table(x=x, shape=np.log))
    assert error(result, np.quantile(x, GRID), np.log) < 0.07
    bulk, tail = result.curve([np.median(x), np.sort(x)[-2:].mean()]).se
    assert tail > 3 * bulk


def test_a_gap_in_x_has_a_wide_band_and_spoils_neither_side(fit):
    x = draw("uniform", 0, 1, 800) + 50 * (np.arange(800) % 2)
    result = fit(FORMULA, table(x=x))
    assert max(error(result), error(result, GRID + 50)) < 0.06
    side, gap = result.curve([0.5, 25]).se
    assert gap > 3 * side


@pytest.mark.parametrize(
    "origin",
    [pd.Timestamp("2021-01-01"), pd.Timestamp("2021-01-01", tz="Asia/Tokyo"), pd.Timedelta(0)],
    ids=str,
)
def test_dates_and_durations_are_given_back_as_such_with_slopes_per_day(fit, origin):
    data = table(x=np.arange(400) / 400).assign(days=np.arange(400))
    at = origin + pd.to_timedelta([10, 200, 390], unit="D")
    dated = fit("z ~ s(t) + s(w) + g", data.assign(t=origin + pd.to_timedelta(data.days, unit="D")))
    plain = fit("z ~ s(days) + s(w) + g", data)
    assert_same(dated, plain, at, [10, 200, 390])
    slopes = dated.curve(at, derivative=1)
    assert list(slopes.x) == list(at)
    assert slopes.attrs["unit"] == "per day"
    assert_allclose(slopes.estimate, plain.curve([10, 200, 390], derivative=1).estimate, atol=1e-8)


def read_only(values):
    values = values.to_numpy(float, copy=True)
    values.flags.writeable = False
    return values


def unaligned(values):
    records = np.zeros(len(values), [("pad", "i1"), ("value", "f8")])
    records["value"] = values
    return records["value"]


@pytest.mark.parametrize(
    "convert",
    [
        *(
            lambda v, t=t: v.astype(t)
            for t in ("int16", "uint8", "float32", "Int64", "Float64", "int32[pyarrow]")
        ),
        lambda v: v.map(decimal.Decimal),
        lambda v: v.to_numpy(">f8"),
        lambda v: np.repeat(v.to_numpy(float), 2)[::2],
        lambda v: v.to_numpy(float)[::-1].copy()[::-1],
        read_only,
        unaligned,
    ],
)
def test_any_numeric_storage_gives_the_result_of_float64(fit, convert):
    whole = (30 * table(150)[["x", "w", "z"]] + 120).round().astype(int).assign(p=np.arange(150) % 3 + 1)
    converted = {name: convert(whole[name]) for name in whole}
    result, plain = (fit("z ~ s(x) + s(w)", data, weights="p") for data in (converted, whole.astype(float)))
    assert_same(result, plain, [125, 140], tolerance=1e-10)
    assert_allclose(result.predict(converted), plain.fitted)


def test_a_repeated_index_is_ignored_and_the_data_is_never_changed(fit):
    data = table().set_axis(np.arange(400) % 3)
    before = data.copy()
    result = fit(FORMULA, data, weights=pd.Series(np.ones(400), data.index))
    assert_same(result, fit(FORMULA, data.reset_index(drop=True)))
    pd.testing.assert_frame_equal(data, before)
    curve = result.curve()
    data.loc[:, ["x", "z"]] = 0.0
    pd.testing.assert_frame_equal(result.curve(), curve)


def test_text_in_a_smooth_is_refused_with_the_column_and_a_value(fit):
    with pytest.raises(AddcompError, match=r"'x'.*'1,5'"):
        fit(FORMULA, table(40).assign(x=["1", "1,5"] * 20))


def test_strings_categories_and_booleans_are_factors_whatever_their_unused_levels(fit):
    data = table()
    plain = fit(FORMULA, data)
    assert_same(fit(FORMULA, data.assign(g=pd.Categorical(data.g, ["none", "c", "b", "a"]))), plain)
    assert list(fit(FORMULA, data.assign(g=data.g == "b")).coefficients.index) == ["(Intercept)", "gTRUE"]
    lone = pd.concat([data, data[:1].assign(g="lone", z=50.0)])
    assert np.std(fit(FORMULA, lone).component(GRID) - plain.component(GRID)) < 0.005


def test_rows_with_missing_values_are_dropped_counted_and_lined_up(fit):
    data = table()
    data.loc[[0, 1], "w"], data.loc[[1, 2, 3], "g"], data.loc[0, "x"] = np.nan, None, 40.0
    with pytest.warns(AddcompWarning, match=r"4 rows.*w \(2\), g \(3\)") as caught:
        result = fit(FORMULA, data)
    complete = fit(FORMULA, data[4:])
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert "w (2), g (3)" in str(result.summary())
    assert_allclose(result.knots["x"], complete.knots["x"])
    for values in (result.fitted, result.predict(data), data.z - result.residuals):
        assert_allclose(values, np.r_[[np.nan] * 4, complete.fitted])


def test_unused_columns_have_no_effect(fit):
    data = table()
    result = fit(FORMULA, data.assign(spare=np.nan, other="u"))
    assert_same(result, fit(FORMULA, data), tolerance=0)
    assert_allclose(result.predict(data.assign(other="new")), result.fitted)


def test_infinity_is_refused_with_the_term_and_a_count(fit):
    data = table()
    data.loc[:2, "x"] = 0
    with pytest.raises(AddcompError, match=r"log\(x\) in 3 rows"):
        fit("z ~ s(log(x))", data)
    with pytest.raises(AddcompError, match="w in 400 rows"):
        fit(FORMULA, data.assign(w=np.inf))


def test_a_response_whose_squares_overflow_is_refused(fit):
    data = table()
    data.loc[0, "z"] = np.finfo(float).min
    with pytest.raises(AddcompError, match="codes that stand for missing values"):
        fit(FORMULA, data)


@pytest.mark.parametrize("name", ["my dose", "dose.mg", "âge", "$ in $", "<5", "lambda"])
def test_odd_names_work_and_show_as_typed(fit, name):
    data = table(100)
    result = fit(f"z ~ s(`{name}`) + s(w) + g", data.rename(columns={"x": name}), target=name)
    assert_same(result, fit(FORMULA, data), tolerance=0)
    assert result.target == name
    assert f"{name} from" in str(result.summary())


def test_a_misspelt_column_gets_a_suggestion(fit):
    with pytest.raises(AddcompError, match="Did you mean 'weight'"):
        fit("z ~ s(x) + s(wieght)", table().rename(columns={"w": "weight"}))


@pytest.mark.parametrize("term", ["s(one)", "one", "s(copy)", "twin", "s(twice)"])
def test_a_constant_or_repeated_term_is_dropped_and_noted(fit, term):
    data = table().assign(one=3.0, copy=lambda d: d.w, twice=lambda d: 2 * d.w + 1, twin=lambda d: d.g)
    result = fit(f"{FORMULA} + {term}", data)
    assert f"Terms dropped  {term}:" in str(result.summary())
    assert_same(result, fit(FORMULA, data))


@pytest.mark.parametrize(
    ("formula", "named"),
    [
        ("z ~ s(one) + s(w)", "constant"),
        ("z ~ s(x) + s(w) + s(copy)", r"by s\(copy\)\."),
        ("z ~ s(x) + w + rest + g", r"by w and rest\."),
        ("z ~ s(code) + s(w) + g", r"by g\."),
        ("z ~ s(pair) + s(w) + factor(id)", r"by factor\(id\)\."),
        ("z ~ s(part, by=g)", r"\[b\].*constant"),
    ],
)
def test_a_target_that_cannot_be_identified_is_refused_with_the_terms_to_blame(fit, formula, named):
    data = table().assign(one=1.0, copy=lambda d: 3 * d.x, rest=lambda d: d.x - d.w, id=np.arange(400) // 2)
    data = data.assign(code=data.g.map(ord), pair=np.sin(data.id), part=data.x.where(data.g != "b", 0.5))
    with pytest.raises(NotIdentifiableError, match=named):
        fit(formula, data)


@pytest.mark.parametrize("correlation", [0.9, 0.99])
def test_a_correlated_target_has_a_wide_band_and_its_inflation_reported(fit, correlation):
    data = table(x=draw("normal", 0, 1, 400), shape=lambda x: x)
    close = correlation * data.x + np.sqrt(1 - correlation**2) * data.w
    apart, result = (
        fit("z ~ s(x) + s(v) + g", data.assign(v=v, z=data.z - np.cos(data.w))) for v in (data.w, close)
    )
    assert result.curve(1, reference=-1).se[0] > 1.4 * apart.curve(1, reference=-1).se[0]
    inflation = result.inflation.set_index("term").inflation
    assert 0.7 < inflation["s(v)"] * (1 - correlation**2) < 1.5
    assert "times as wide" in str(result.summary())


@pytest.mark.parametrize("shape", [lambda x: 0 * x, lambda x: 2 * x, lambda x: x**3 - x])
@pytest.mark.parametrize("slope", [0, 1])
def test_a_constant_or_noise_free_response_gives_the_exact_curve(fit, shape, slope):
    result = fit(FORMULA, table().assign(z=lambda d: 5 + shape(d.x) + slope * d.w))
    assert error(result, shape=shape) < 1e-6
    assert result.curve().se.max() < 1e-4
    assert (result.test("zero").pvalue < 0.01) == bool(shape(0.5))


@pytest.mark.parametrize(("rows", "terms"), [(15, 2), (60, 10)])
def test_the_spaces_shrink_to_fit_few_rows(method, rows, terms):
    X = draw("uniform", 0, 1, (rows, terms))
    z = 3 * X[:, 0] + X[:, 1:].sum(1) + draw("normal", 0, 0.1, rows)
    at = np.quantile(X[:, 0], GRID)
    assert error(addcomp.fit_arrays(X, z, method=method), at, lambda x: 3 * x) < 0.1


@pytest.mark.parametrize("collection", ["haar", "complete_haar", "dyadic_partitions", "free_partitions"])
@pytest.mark.parametrize("formula", ["z ~ s(x) + s(w) + g", "z ~ s(x, by=g) + s(w)"])
def test_every_collection_shrinks_to_fit_few_rows(collection, formula):
    result = addcomp.fit(formula, table(30), method="select", collection=collection)
    assert np.isfinite(result.curve().se).all()


def test_too_few_rows_are_refused_with_a_number_that_is_enough(method):
    X, z = draw("uniform", 0, 1, (13, 10)), draw("normal", 0, 1, 13)
    for rows in (8, 12):
        with pytest.raises(AddcompError, match=f"at least 13 complete rows, and has {rows}"):
            addcomp.fit_arrays(X[:rows], z[:rows], method=method)
    assert addcomp.fit_arrays(X, z, method=method).nobs == 13


def test_zero_weights_drop_their_rows_and_negative_ones_are_refused(fit):
    data = table().assign(p=np.arange(400) % 4)
    assert_same(fit(FORMULA, data, weights="p"), fit(FORMULA, data[data.p > 0], weights="p"), tolerance=0)
    with pytest.raises(AddcompError, match="negative in 100 rows"):
        fit(FORMULA, data, weights=data.p - 1)


def test_the_curve_of_a_transform_is_reported_against_it(fit):
    data = table()
    result = fit("z ~ s(log(dose)) + s(w) + g", data.assign(dose=np.exp(data.x)), target="dose")
    assert_same(result, fit(FORMULA, data))
    assert result.target == "log(dose)"
    assert "log(dose) from" in str(result.summary())


def test_a_cycle_has_the_users_period_even_where_the_data_miss_its_ends(fit):
    data = table(x=draw("uniform", 3, 21, 400), shape=lambda x: np.sin(x * np.pi / 12))
    result = fit("z ~ s(x, bs='cc', period=24) + s(w) + g", data)
    assert result.curve().x.iloc[[0, -1]].tolist() == [0, 24]
    assert_allclose(result.component([0, 5]), result.component([24, -19]), atol=1e-9)
    assert error(result, np.arange(24), lambda x: np.sin(x * np.pi / 12)) < 0.06
    with pytest.raises(AddcompError, match="period"):
        fit("z ~ s(x, bs='cc')", data)
    with pytest.raises(AddcompError, match="rounding hides its place in the cycle"):
        fit("z ~ s(x, bs='cc', period=24)", data.assign(x=data.x * 1e18))


def test_beyond_the_range_the_curve_is_a_line_with_a_widening_band(fit):
    result = fit(FORMULA, table())
    with pytest.warns(AddcompWarning, match="outside the fitted range") as caught:
        curve = result.curve([1.1, 1.6, 2.1, 2.6])
    assert [warning.filename for warning in caught] == [__file__]
    assert_allclose(np.diff(curve.estimate, 2), 0, atol=1e-9)
    assert (np.diff(curve.se) > 0).all()


def test_an_unseen_level_is_refused_by_name(fit):
    with pytest.raises(AddcompError, match="g has the level 'new'"):
        fit(FORMULA, table()).predict({"x": [0.5], "w": [0.0], "g": ["new"]})


def test_a_factor_with_50000_levels_is_absorbed(fit):
    data = table(150_000).assign(id=np.arange(150_000) % 50_000)
    data["z"] += draw("normal", 0, 3, 50_000)[data.id]
    tracemalloc.start()
    result = fit(f"{FORMULA} + factor(id)", data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6
    assert error(result) < 0.005
    assert "factor(id), 50,000 levels" in str(result.summary())


@pytest.mark.parametrize("k", [2, 3, 4, 5, 20])
def test_k_is_an_upper_limit_for_the_target_and_for_other_terms(fit, k):
    assert (
        fit(f"z ~ s(x, k={k}) + s(w, k={k})", table(shape=lambda x: np.sin(30 * x) + x)).edf <= k - 1 + 1e-6
    )


def test_habits_from_mgcv_have_their_evident_meaning(fit):
    data = table().assign(code=lambda d: d.g.map(ord), square=lambda d: d.w**2, rest=lambda d: d.z - d.w)
    habits = fit("z ~ s(x, bs='cr') + factor(code) + I(w^2) + offset(w)", data)
    plain = fit("rest ~ s(x) + g + square", data)
    assert_same(habits, plain)
    assert_allclose(habits.predict(data), plain.fitted + data.w)


def test_main_effects_beside_a_surface_do_no_harm(fit):
    tables = [table(seed=seed).assign(v=draw("lognormal", 0, 1, 400)) for seed in range(5)]
    both, surface = (
        np.mean([error(fit(f"z ~ s(x) + {main}te(w, v) + g", data)) for data in tables])
        for main in ("s(w) + s(v) + ", "")
    )
    assert both < 1.2 * surface


def test_columns_of_different_lengths_are_refused(method):
    with pytest.raises(AddcompError, match="differ in length"):
        addcomp.fit_arrays(np.ones((30, 2)), np.ones(29), method=method)
    with pytest.raises(AddcompError, match="differ in length"):
        addcomp.fit(FORMULA, table(), weights=np.ones(3), method=method)


@pytest.mark.parametrize(
    ("formula", "limit"),
    [
        ("z ~ s(x, k=5000)", "2,048"),
        ("z ~ s(x) + te(w, v, k=100)", "5,000"),
        ("z ~ s(x) + w:factor(other)", "5,000"),
        ("z ~ s(x, by=factor(id))", "50"),
        ("z ~ s(x) + " + " + ".join(f"I(w^{power})" for power in range(201)), "200"),
    ],
    ids=["cells", "surface", "levels", "curves", "terms"],
)
def test_a_model_beyond_a_limit_is_refused_before_any_product_is_formed(fit, formula, limit, monkeypatch):
    monkeypatch.setattr("addcomp.design.layout.Layout.design", None)
    data = table(20_000).assign(v=lambda d: d.z, id=np.arange(20_000) // 2, other=np.arange(20_000) % 6000)
    with pytest.raises(AddcompError, match=limit):
        fit(formula, data)


def test_a_grid_beyond_the_limit_is_refused(fit):
    with pytest.raises(AddcompError, match="at most 10,000,000 points"):
        fit(FORMULA, table()).curve(np.broadcast_to(0.5, 10_000_001))


def test_the_three_interfaces_agree_on_an_untidy_frame(method):
    data = table().assign(x=lambda d: (d.x * 50).round().astype("Int64"), one=1, flag=lambda d: d.w > 1)
    data.loc[3, "x"] = None
    X, at = data.drop(columns="z"), [5, 25, 45]
    with pytest.warns(AddcompWarning, match=r"x \(1\)"):
        fits = [
            addcomp.fit("z ~ s(x) + s(w) + s(one) + g + flag", data, method=method),
            addcomp.fit_arrays(X, data.z, "x", method=method),
            addcomp.ComponentRegressor("x", method=method).fit(X, data.z).fit_,
        ]
    for other in fits[1:]:
        assert_same(fits[0], other, at)
        assert_allclose(other.predict(X), fits[0].fitted)
