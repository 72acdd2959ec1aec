"""Other terms get the knots that they need, unasked."""

import re

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import ndtri

import addcomp


def test_a_confounder_with_a_jump_leaves_no_trace_in_the_curve():
    random = np.random.default_rng(0)
    w = random.uniform(size=20_000)
    x = random.uniform(size=20_000) + 0.5 * (w > 0.43)
    fit = addcomp.fit(
        "z ~ s(x) + s(w)", {"x": x, "w": w, "z": 10 * (w > 0.43) + random.standard_normal(20_000)}
    )
    assert np.abs(fit.component(x)).max() < 0.1
    assert fit.sigma2 < 1.05  # the jump falls inside a cell even at the finest knots


def test_a_long_trend_gets_hundreds_of_knots():
    random = np.random.default_rng(0)
    day = np.arange(15_000.0)
    season = np.sin(2 * np.pi * day / 365)
    x = season + random.standard_normal(len(day))
    fit = addcomp.fit(
        "z ~ s(x) + s(day)", {"x": x, "day": day, "z": x + 2 * season + random.standard_normal(len(day))}
    )
    assert len(fit.knots["day"]) > 100
    assert abs(fit.curve([1], reference=0)["estimate"].item() - 1) < 0.05


def test_clean_residuals_and_a_given_k_leave_the_knots_alone():
    random = np.random.default_rng(0)
    x, w, noise = random.uniform(size=(3, 5000))
    data = {"x": x, "w": w, "plain": noise, "rough": noise + np.sin(200 * w)}
    assert len(addcomp.fit("plain ~ s(x) + s(w)", data).knots["w"]) == 17
    assert len(addcomp.fit("rough ~ s(x) + s(w, k=10)", data).knots["w"]) == 8


def confounded(seed, shared, columns, strength=0.3):
    random = np.random.default_rng([seed, 1])
    x = 0.9 * shared + 0.44 * random.normal(size=len(shared))
    return columns | {"x": x, "z": strength * shared + random.normal(size=len(shared))}


def hills(a, b):
    return 3 * np.exp(-((a - 0.3) ** 2 + (b - 0.6) ** 2) / 0.01) + np.sin(14 * a) * np.sin(11 * b)


CONFOUNDERS = {
    "s(u)": lambda u, v: 1.4 * np.sin(100 * np.pi * u),
    "s(step)": lambda u, v: 2.0 * (u > 0.43),
    "s(long_tail)": lambda u, v: ndtri(u),
    "s(u, bs='cc', period=1)": lambda u, v: 1.4 * np.sin(24 * np.pi * u),
    "s(u, by=g)": lambda u, v: 1.4 * np.sin(16 * np.pi * u) * np.sign(v - 0.5),
    "te(u, v)": hills,
}


@pytest.mark.parametrize("method", ["average", "select"])
@pytest.mark.parametrize("term", CONFOUNDERS)
def test_a_covariate_that_predicts_the_exposure_leaves_no_slope(term, method):
    statistics = []
    for seed in range(12):
        u, v = np.random.default_rng(seed).random((2, 1500))
        columns = {"u": u, "v": v, "step": u, "long_tail": np.exp(2 * ndtri(u)), "g": v > 0.5}
        data = confounded(seed, CONFOUNDERS[term](u, v), columns)
        slope = addcomp.fit(f"z ~ s(x, df=1) + {term}", data, method=method).curve([0], derivative=1)
        statistics.append((slope.estimate / slope.se).item())
    assert abs(np.mean(statistics)) < 0.9  # three standard errors; leakage gives 2 to 10
    assert 0.5 < np.std(statistics) < 1.5


def test_a_season_is_removed_without_the_exposure_s_own_weather():
    random, day = np.random.default_rng(0), np.arange(14 * 365)
    season = np.sin(2 * np.pi * day / 365)
    x = 3 * np.sqrt(2) * season + lfilter([0.6], [1, -0.8], random.normal(size=len(day)))
    data = {"x": x, "day": day, "z": 0.3 * season + random.normal(size=len(day))}
    free, usual = (addcomp.fit(f"z ~ s(x, df=1) + s(day{size})", data) for size in ("", ", df=98"))
    assert 0.95 < (free.curve([0], derivative=1).se / usual.curve([0], derivative=1).se).item() < 1.2
    assert 0.01 < free.test("zero").pvalue < 0.99
    assert 9 < free.inflation.inflation.iloc[-1] < 16
    assert 60 < float(re.search(r"s\(day\) +([\d.]+)", str(free.summary()))[1]) < 200


@pytest.mark.parametrize("method", ["average", "select"])
def test_a_covariate_that_jumps_with_the_curve_takes_no_part_of_the_jump(method):
    taken = []
    for seed in range(10):
        x, own, noise = np.random.default_rng(seed).normal(size=(3, 4000))
        data = {"x": x, "w": (x > 0.3) + 0.1 * own, "z": 3 * (x > 0.3) + 0.3 * noise}
        taken.append(1 - np.diff(addcomp.fit("z ~ s(x) + w", data, method=method).component([0, 0.6])) / 3)
    assert abs(np.mean(taken)) < 0.05  # 0.13 if the joint fit cannot jump


def test_serial_noise_is_not_taken_for_misfit():
    time = np.arange(50_000.0)[:, None]
    noise = lfilter([1], [1, -0.9], np.random.default_rng(0).standard_normal(50_000))
    assert len(addcomp.fit_arrays(time, noise, noise=addcomp.AR1()).knots["x0"]) == 129


def test_the_noise_of_groups_is_not_taken_for_misfit():
    knots = []
    for seed in range(10):
        random = np.random.default_rng(seed)
        x, w, shared = random.normal(size=(3, 1000)).repeat(10, axis=1)
        data = {"x": x, "w": w, "z": shared + random.normal(size=10_000)}
        knots.append(len(addcomp.fit("z ~ s(x) + s(w)", data).knots["w"]))
    assert knots.count(17) >= 8


@pytest.mark.parametrize(
    "shape", [lambda w: 2.0 * (w > 0.71), lambda w: 5 * np.exp(-(((w - 0.3) / 0.02) ** 2))]
)
def test_a_sharp_and_strong_confounder_makes_no_finding_in_a_small_sample(shape):
    pvalues = []
    for seed in range(40):
        w = np.random.default_rng(seed).uniform(size=700)
        pvalues.append(
            addcomp.fit("z ~ s(x) + s(w)", confounded(seed, shape(w), {"w": w}, 2)).test("zero").pvalue
        )
    assert min(pvalues) > 0.001
    assert 0.3 < np.median(pvalues) < 0.7


def test_a_covariate_that_numbers_the_groups_of_the_exposure_does_not_absorb_it():
    random = np.random.default_rng(0)
    number = np.arange(3000) + random.uniform(size=3000)
    x = random.normal(size=200).repeat(15)
    fit = addcomp.fit(
        "z ~ s(x) + s(number)", {"x": x, "number": number, "z": x / 2 + random.normal(size=3000)}
    )
    assert len(fit.knots["number"]) < 20
    assert fit.slope().estimate.item() == pytest.approx(0.5, abs=0.06)


def test_predictions_shrink_the_terms_that_protect_the_curve():
    errors = []
    for seed in range(10):
        random = np.random.default_rng(seed)
        w, v = random.uniform(size=(2, 400))
        x = np.sin(25 * w) + 0.5 * random.normal(size=400)
        data = {"x": x, "w": w, "v": v, "z": x + w + v + random.normal(size=400)}
        fit = addcomp.fit("z ~ s(x) + s(w) + v", data)
        errors.append(np.sum((fit.fitted - x - w - v) ** 2))
        step = fit.predict(data | {"v": v + 1}) - fit.fitted
        np.testing.assert_allclose(step, fit.coefficients["estimate"]["v"])
        assert abs(fit.residuals.mean()) < 1e-6
    assert 2 < np.mean(errors) < 8  # Four parameters are needed, and the kept waves are ten more.


def test_a_fast_confounder_is_followed_though_the_exposure_is_rounded():
    w = np.random.default_rng(0).uniform(size=2000)
    data = confounded(0, np.sqrt(2) * np.sin(60 * np.pi * w * w), {"w": w})
    fit = addcomp.fit("z ~ s(x) + s(w)", data | {"x": np.log(data["x"].round(1) + 10)})
    assert 50 < len(fit.knots["w"]) < 400
    assert fit.test("zero").pvalue > 0.01


def test_a_confounder_with_few_rows_to_each_bump_is_followed_to_the_end():
    pvalues = []
    for seed in range(30):
        random = np.random.default_rng(seed)
        w = random.uniform(size=400)
        bumps = np.interp(w, np.linspace(0, 1, 60), 1.2 * random.normal(size=60))
        pvalues.append(
            addcomp.fit("z ~ s(x) + s(w)", confounded(seed, bumps, {"w": w}, 1)).test("zero").pvalue
        )
    assert 0.3 < np.median(pvalues) < 0.7


@pytest.mark.parametrize(
    ("term", "values", "rows"), [("s(w)", 25, 500), ("s(w)", 25, 6000), ("s(w, period=24)", 24, 6000)]
)
def test_effects_at_single_values_of_a_covariate_do_not_leak_into_the_curve(term, values, rows):
    def finds(seed):
        random = np.random.default_rng(seed)
        w = random.integers(values, size=rows)
        x, z = 1.5 * (w % 5 == 0) + random.standard_normal((2, rows))
        return addcomp.fit(f"z ~ s(x) + {term}", {"x": x, "w": w, "z": z}).test().pvalue < 0.1

    assert 1 <= sum(map(finds, range(50))) <= 12


def test_an_exposure_that_belongs_to_a_covariates_values_is_still_estimated():
    random = np.random.default_rng(0)
    year = random.integers(40, size=4000)
    x = random.standard_normal(40)[year]
    fit = addcomp.fit("z ~ s(x) + s(year)", {"x": x, "year": year, "z": x + random.standard_normal(4000)})
    assert len(fit.knots["year"]) < 25
    assert fit.slope().estimate.item() == pytest.approx(1, abs=0.1)
