import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import addcomp
from addcomp.averaging.sides import Free

METHODS = ["average", "select"]


def cutoff(seed=0, rows=1500, sd=0.3):
    """A jump of 1 at 0, where the slope falls by 2."""
    random = np.random.default_rng(seed)
    x, v = random.uniform(-1, 1, rows), random.normal(size=rows)
    mean = x + 0.5 * x**2 + (x >= 0) * (1 - 2 * x)
    y = mean + 0.3 * v + random.normal(0, sd, rows)
    return pd.DataFrame({"x": x, "v": v, "g": random.integers(30, size=rows), "mean": mean, "y": y})


def holds(table, truth, errors=3.0):
    return bool((np.abs(table["estimate"] - truth) < errors * table["se"]).all()) and len(table) > 0


def least_squares(columns, y):
    design = np.column_stack(columns)
    estimate, squares = np.linalg.lstsq(design, y)[:2]
    variance = squares[0] / (len(y) - design.shape[1]) * np.linalg.inv(design.T @ design).diagonal()
    return estimate, np.sqrt(variance)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("df", [1, 2, 3])
def test_a_fixed_size_is_least_squares_with_a_polynomial_on_each_side(method, df):
    data = cutoff()
    powers, above = [data.x**k for k in range(df + 1)], data.x >= 0
    sided = [above * power for power in powers]
    fit = addcomp.fit(f"y ~ s(x, df={df}, jump=0, kink=0) + v", data, method=method, noise="equal")
    estimate, se = least_squares([*sided, *powers, data.v], data.y)
    both = pd.concat([fit.jumps, fit.kinks])
    np.testing.assert_allclose(both[["estimate", "se"]].T, [estimate[:2], se[:2]], rtol=1e-5)
    fit = addcomp.fit(f"y ~ s(x, df={df}, kink=0) + v", data, method=method, noise="equal")
    # The knots put a kink 2e-7 of a cell below its place.
    estimate, se = least_squares([*sided[1:], *powers, data.v], data.y)
    np.testing.assert_allclose(fit.kinks.loc[0, ["estimate", "se"]].tolist(), [estimate[0], se[0]], rtol=1e-4)


def test_another_term_may_jump_too():
    data = cutoff()
    fit = addcomp.fit("y ~ s(v, df=1) + s(x, df=2, jump=0)", data, noise="equal")
    design = np.column_stack([data.v, *(side * data.x**k for k in range(3) for side in (1, data.x >= 0))])
    np.testing.assert_allclose(fit.predict(data), design @ np.linalg.lstsq(design, data.y)[0], atol=1e-5)
    free = addcomp.fit("y ~ s(v) + s(x, jump=0)", data)
    assert np.diff(free.predict({"v": [0, 0], "x": [-1e-3, 0]}))[0] == pytest.approx(1, abs=0.15)


def test_free_columns_are_a_wide_normal_prior():
    random = np.random.default_rng(0)
    root, columns, score = random.normal(size=(9, 6)), random.normal(size=(6, 2)), random.normal(size=6)
    precision, prior = root.T @ root, np.diag(random.random(6))
    free = Free.of(columns, precision, score, 1.0)
    rest = np.linalg.inv(free.precision + np.linalg.inv(prior))
    whole = np.linalg.inv(precision + np.linalg.inv(prior + 1e6 * columns @ columns.T))
    np.testing.assert_allclose(free.mean(rest @ free.score), whole @ score, atol=1e-7)
    np.testing.assert_allclose(free.covariances(rest, 0 * rest)[0], whole, atol=1e-7)


@pytest.mark.parametrize("method", METHODS)
def test_the_size_is_the_contrast_across_the_cutoff_and_survives_saving(method, tmp_path):
    data = cutoff()
    fit = addcomp.fit("y ~ s(x, jump=0, kink=0) + s(v)", data, method=method)
    columns = ["estimate", "se", "lower", "upper"]
    np.testing.assert_allclose(fit.jumps[columns], fit.curve([0], reference=-1e-6)[columns], rtol=1e-3)
    assert holds(fit.jumps, 1)
    assert holds(fit.kinks, -2)
    assert fit.jumps.loc[0, ["rows_below", "rows_above"]].tolist() == [
        (data.x < 0).sum(),
        (data.x >= 0).sum(),
    ]
    fit.save(tmp_path / "fit")
    loaded = addcomp.load(tmp_path / "fit")
    pd.testing.assert_frame_equal(loaded.jumps, fit.jumps)
    assert str(loaded.summary()) == str(fit.summary())
    again = addcomp.fit("y ~ s(x, jump=0, kink=0) + s(v)", data, method=method, knots=fit.knots)
    assert again.jumps["estimate"][0] == pytest.approx(fit.jumps["estimate"][0], abs=0.01)


def test_intervals_cover_the_jump_of_lee():
    below, above = (7.33, 21.54, 20.21, 7.18, 1.27, 0.48), (3.56, -9.01, 7.99, -3.0, 0.84, 0.52)
    tables = []
    for seed in range(60):
        random = np.random.default_rng(seed)
        x = 2 * random.beta(2, 4, 2000) - 1
        y = np.where(x < 0, np.polyval(below, x), np.polyval(above, x)) + random.normal(0, 0.1295, 2000)
        tables.append(addcomp.fit("y ~ s(x, jump=0)", {"x": x, "y": y}).jumps.query("given"))
    table = pd.concat(tables)
    assert ((table["lower"] < 0.04) & (table["upper"] > 0.04)).mean() >= 0.9
    assert 0.09 < (table["upper"] - table["lower"]).mean() < 0.16


@pytest.mark.parametrize("method", METHODS)
def test_rows_at_the_cutoff_are_above_it(method):
    x = np.repeat(np.arange(-5.0, 6), 40)
    y = 0.1 * x + (x >= 0) + np.random.default_rng(0).normal(0, 0.1, len(x))
    table = addcomp.fit("y ~ s(x, jump=0)", {"x": x, "y": y}, method=method).jumps
    assert holds(table, 1)
    assert table.loc[0, ["rows_below", "rows_above"]].tolist() == [200, 240]
    assert table["se"][0] < 0.15


@pytest.mark.parametrize("method", METHODS)
def test_each_level_has_its_own_jump_and_none_without_rows_on_a_side(method):
    data = cutoff(rows=3000).assign(h=lambda d: np.array(["a", "b", "c"])[d.g % 3])
    data = data.assign(y=data.y + (data.h == "b") * (data.x >= 0)).query("h != 'c' or x > 0.1")
    table = addcomp.fit("y ~ s(x, by=h, jump=0) + v", data, method=method).jumps.set_index("group")
    assert holds(table.loc[["a", "b"]], [1, 2])
    assert np.isnan(table.loc["c", "estimate"])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("family", ["binomial", "poisson", "negbin", "gamma", "cox"])
def test_a_family_jumps_on_the_scale_of_its_link(family, method):
    data, random = cutoff(rows=5000), np.random.default_rng(1)
    rate = np.exp(data["mean"])
    data["y"] = {
        "binomial": random.random(5000) < expit(data["mean"]),
        "poisson": random.poisson(rate),
        "negbin": random.poisson(random.gamma(3, rate / 3)),
        "gamma": random.gamma(3, rate / 3),
        "cox": random.exponential(1 / rate),
    }[family]
    response = "Surv(y, event)" if family == "cox" else "y"
    fit = addcomp.fit(f"{response} ~ s(x, jump=0)", data.assign(event=1), family=family, method=method)
    assert holds(fit.jumps, 1)
    assert fit.jumps["se"][0] < 0.5


@pytest.mark.parametrize(
    ("rest", "noise"),
    [
        ("", "heteroscedastic"),
        ("", addcomp.Clustered("g")),
        ("", addcomp.AR1()),
        ("", addcomp.Serial("t")),
        ("", addcomp.Survey(clusters="g")),
        ("| g", "auto"),
        ("+ (1 | g)", "auto"),
    ],
)
def test_every_noise_model_gives_a_size(rest, noise):
    fit = addcomp.fit(f"y ~ s(x, jump=0) + v {rest}", cutoff().assign(t=np.arange(1500)), noise=noise)
    assert holds(fit.jumps, 1)
    assert 0.03 < fit.jumps["se"][0] < 0.12


def test_several_cuts_and_dates():
    days = np.arange(900)
    y = (days >= 200) - 2.0 * (days >= 500) + 0.01 * np.maximum(days - 700, 0)
    data = {"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")}
    data["y"] = y + np.random.default_rng(0).normal(0, 0.2, 900)
    fit = addcomp.fit("y ~ s(day, jump=c('2020-07-19', '2021-05-15'), kink='2021-12-01')", data)
    assert holds(fit.jumps, [1, -2])
    assert holds(fit.kinks, 0.01)
    assert fit.jumps["x"].tolist() == [pd.Timestamp("2020-07-19"), pd.Timestamp("2021-05-15")]
    assert fit.jumps[["rows_below", "rows_above"]].to_numpy().tolist() == [[200, 300], [300, 400]]


def test_a_break_is_found_beside_a_given_jump():
    data = cutoff(rows=3000)
    table = addcomp.fit("y ~ s(x, jump=0) + v", data.assign(y=data.y - (data.x > 0.5))).jumps
    assert table["given"].tolist() == [True, False]
    assert holds(table, [1, -1])


@pytest.mark.parametrize(
    ("term", "options", "message"),
    [
        ("s(x, jump=3)", {}, "inside the range"),
        ("s(x, jump='a')", {}, "as a number"),
        ("s(x, jump=v)", {}, "finite number"),
        ("s(x, jump=c(0, 1e-9))", {}, "distinct values"),
        ("s(x, kink=0, period=2)", {}, "not cyclic"),
        ("s(x, jump=0)", {"method": "select", "collection": "haar"}, "its own cuts"),
    ],
)
def test_a_cut_that_cannot_be_fitted_is_refused(term, options, message):
    with pytest.raises(addcomp.AddcompError, match=message):
        addcomp.fit(f"y ~ {term}", cutoff(), **options)


def test_found_breaks_and_corners_have_a_size_and_a_place(tmp_path):
    random = np.random.default_rng(0)
    x = random.random(3000)
    y = (x > 0.3) + 5 * np.maximum(x - 0.7, 0) + random.normal(0, 0.2, 3000)
    fit = addcomp.fit("y ~ s(x)", {"x": x, "y": y})
    for table, place, size, length in ((fit.jumps, 0.3, 1, 0.01), (fit.kinks, 0.7, 5, 0.08)):
        (row,) = table.itertuples()
        assert row.x_lower < place < row.x_upper < row.x_lower + length
        assert row.lower < size < row.upper < row.lower + size / 3
    assert fit.jumps["rows_below"][0] == pytest.approx((x <= 0.3).sum(), abs=3)
    assert "Rows below" in str(fit.summary())
    fit.save(tmp_path / "fit")
    pd.testing.assert_frame_equal(addcomp.load(tmp_path / "fit").kinks, fit.kinks)


def test_bands_hold_on_both_sides_of_a_found_break():
    held = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        x = random.random(1000)
        fit = addcomp.fit("y ~ s(x)", {"x": x, "y": 2 * (x > 0.4) + random.normal(0, 0.3, 1000)})
        at = np.linspace(0.39, 0.41, 200)
        band, truth = fit.curve(at, simultaneous=True), 2 * (at > 0.4) - 2 * (x > 0.4).mean()
        contrast = fit.curve([0.4 + 1e-6], reference=0.4)
        inside = (band["lower"] < truth) & (truth < band["upper"])
        held.append([inside.all(), contrast["lower"][0] < 2 < contrast["upper"][0]])
        assert (band["upper"] - band["lower"]).iloc[[0, -1]].max() < 2.5
    assert np.mean(held, axis=0).min() >= 0.85


def test_a_handful_of_rows_in_a_tail_make_no_break():
    random = np.random.default_rng(0)
    x, noise = np.sort(random.random(500)), random.normal(0, 0.2, 500)
    few, many = (addcomp.fit("y ~ s(x)", {"x": x, "y": 3 * (x >= x[-k]) + noise}) for k in (6, 20))
    assert few.jumps.empty
    assert not few.finding().breaks
    assert many.jumps["rows_above"].tolist() == [20]


@pytest.mark.parametrize("method", METHODS)
def test_a_covariate_that_jumps_with_the_curve_keeps_its_coefficient_and_error(method):
    estimates = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        x = random.random(4000)
        w, y = (x > 0.3) + random.normal(0, 0.1, 4000), 3 * (x > 0.3) + random.normal(0, 0.3, 4000)
        fit = addcomp.fit("y ~ s(x) + w", {"x": x, "w": w, "y": y}, method=method)
        estimate, se = fit.coefficients.loc["w"].iloc[:2]
        assert 0.04 < se < 0.06
        assert holds(fit.jumps, 3, errors=3.5)
        estimates.append(estimate - least_squares([w, x > 0.3, np.ones(4000)], y)[0][0])
    assert np.abs(estimates).mean() < 0.01  # one row on the wrong side makes 0.15


@pytest.mark.parametrize("term", ["s(x, jump=0)", "s(x)"])
def test_streamed_rows_give_the_same_jump(term, tmp_path):
    data = cutoff(rows=3000).assign(w=lambda d: (d.x >= 0) + 0.2 * d.v).sort_values("x")
    for part in range(3):
        data[1000 * part : 1000 * (part + 1)].to_parquet(tmp_path / f"{part}.parquet")
    whole, streamed = (addcomp.fit(f"y ~ {term} + w", source).jumps for source in (data, tmp_path))
    assert len(whole) == 1
    pd.testing.assert_frame_equal(streamed, whole, rtol=1e-4)
