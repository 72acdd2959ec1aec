"""The default finds the noise that the model's columns show, says so, and claims nothing false under it."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import addcomp
from addcomp._kernels import variance_levels
from addcomp._kernels.keys import group_tallies
from addcomp.noise import ties, time_series
from addcomp.noise.pairs import GroupTallies
from addcomp.noise.spectrum import Spectrum

ROWS = 600


def serial(random, rho, rows=ROWS):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], random.normal(size=rows + 200))[200:]


def case(name, seed, rows=ROWS):
    """Pure noise with one awkward trait."""
    random = np.random.default_rng([seed, 5])
    x, w, z = random.normal(size=(3, rows))
    group, day = np.arange(rows) // 10, np.datetime64("2020-01-01") + np.arange(rows)
    changes = {
        "plain": dict,
        "rare events": lambda: {"z": 1.0 * (z > 1.9), "x": np.exp(x)},
        "tenfold step": lambda: {"z": z * (1 + 9 * (x > 0.3))},
        "sampling weights": lambda: {"p": random.lognormal(size=rows)},
        "groups": lambda: {"x": x[group], "z": z + 0.7 * random.normal(size=rows)[group]},
        "repeats": lambda: {key: np.repeat(each[::2], 2) for key, each in zip("xwz", (x, w, z), strict=True)},
        "trend": lambda: {"x": np.arange(rows) * 0.25, "z": serial(random, 0.7, rows)},
        "daily": lambda: {"x": serial(random, 0.8, rows), "w": day, "z": serial(random, 0.8, rows)},
    }[name]()
    return pd.DataFrame({"x": x, "w": w, "z": z, "p": 1.0} | changes)


def fitted(data, terms="s(x) + s(w)", **options):
    return addcomp.fit(f"z ~ {terms}", data, weights="p", **options)


def said(fit):
    return " ".join(str(fit.summary()).split())


SAID = {
    "plain": "no sign of unequal variances",
    "tenfold step": "-fold along the curve",
    "sampling weights": "count as sampling weights",
    "groups": "shared in 60 groups of rows with the same x",
    "repeats": "shared in 300 groups",
    "trend": "correlated along x",
    "daily": "correlated along w",
}


@pytest.mark.parametrize("name", SAID)
def test_the_summary_says_what_was_found(name):
    assert SAID[name] in said(fitted(case(name, 0)))


@pytest.mark.parametrize("name", [*SAID, "rare events"])
def test_noise_is_called_flat_with_p_values_that_are_neither_small_nor_idle(name):
    fits = [fitted(case(name, seed)) for seed in range(25)]
    pvalues = np.array([fit.test("zero").pvalue for fit in fits])
    assert pvalues.min() > 0.001
    assert 0.35 < pvalues.mean() < 0.75
    assert [fit.finding().description == "flat" for fit in fits] == list(pvalues > 0.05)


@pytest.mark.parametrize("name", ["sampling weights", "groups", "repeats", "daily"])
def test_a_slope_stays_that_of_least_squares_with_an_error_that_matches_its_scatter(name):
    slopes = []
    for seed in range(60):
        data = case(name, seed)
        auto = fitted(data, "s(x, df=1) + w").curve([0], derivative=1).iloc[0]
        slopes.append((auto.estimate, auto.se))
    plain = fitted(data, "s(x, df=1) + w", noise="equal").curve([0], derivative=1).iloc[0]
    assert auto.estimate == pytest.approx(plain.estimate, rel=1e-6)
    scatter, error = np.sqrt(np.mean(np.square(slopes), axis=0))
    assert 0.8 < error / scatter < 1.25  # about 0.6 if the rows are taken as they come


def test_true_precision_weights_are_taken_at_their_word():
    data = case("sampling weights", 0).eval("z = z / sqrt(p)")
    auto, equal = (fitted(data, noise=noise).curve([-1, 1]) for noise in ("auto", "equal"))
    assert_allclose(auto, equal)


def test_a_line_is_called_linear_and_a_bend_smooth():
    def kinds(shape):
        return [
            fitted(case("plain", seed).eval(f"z = z + {shape}")).finding().description for seed in range(20)
        ]

    assert kinds("x / 2").count("linear") >= 17
    assert kinds("x * x / 2").count("smooth") >= 19


def test_one_outlier_at_the_end_of_a_long_tail_is_no_finding():
    for seed in range(5):
        data = case("plain", seed).eval("x = exp(1.5 * x)")
        data.loc[data.x.idxmax(), "z"] = 15
        assert fitted(data).test("zero").pvalue > 0.01
        assert fitted(data.eval("z = z + log(x) / 2")).test("zero").pvalue < 0.001
    assert fitted(data, noise="equal").test("zero").pvalue < 1e-10


def test_a_small_noisy_level_has_its_own_variance():
    errors = []
    for seed in range(20):
        data = case("plain", seed).assign(g=np.arange(ROWS) < 20).eval("z = z * (1 + 2 * g)")
        fit = fitted(data, "s(x, by=g)")
        assert fit.test("zero", group=True).pvalue > 0.001
        errors.append(fit.test("zero", group=True).pvalue)
    assert 0.35 < np.mean(errors) < 0.8


@pytest.mark.parametrize("x", [np.arange(ROWS) / ROWS, np.arange(ROWS) % 60 / 60], ids=["grid", "ties"])
def test_a_staircase_is_not_taken_for_shared_noise(x):
    places = [0.12, 0.31, 0.47, 0.62, 0.84]
    truth = (x[:, None] > places) @ np.array([4.0, -5, 3, -4, 5])
    fit = fitted(case("plain", 0).assign(x=x, truth=truth).eval("z = z + truth"), "s(x)")
    assert_allclose(fit.finding().breaks, places, atol=0.015)
    assert "of the variance" not in said(fit)


def panel(walks):
    random = np.random.default_rng(0)
    x, z = random.normal(size=(2, 60, 12))
    x, z = (x.cumsum(1), z.cumsum(1)) if walks else (x, z)
    return pd.DataFrame({"x": x.ravel(), "z": z.ravel(), "unit": np.arange(720) // 12, "p": 1.0})


@pytest.mark.parametrize("terms", ["s(x, df=1) + factor(unit)", "s(x, df=1) | unit"])
def test_units_with_fixed_effects_are_clusters_if_their_scores_say_so(terms):
    found, declared = (
        fitted(panel(True), terms, noise=noise) for noise in ("auto", addcomp.Clustered("unit"))
    )
    assert_allclose(found.curve([1.0]), declared.curve([1.0]))
    assert "no sign" in said(fitted(panel(False), terms))


def test_dependence_that_only_the_row_order_shows_gives_one_warning_and_changes_nothing():
    data = case("daily", 0)
    with pytest.warns(addcomp.AddcompWarning, match="noise=Serial") as caught:
        ordered = fitted(data, "s(x)")
    assert len(caught) == 1
    assert_allclose(fitted(data.sample(frac=1, random_state=0), "s(x)").curve([0, 1]), ordered.curve([0, 1]))
    with warnings.catch_warnings(action="error"):
        for column in "xz":
            fitted(case("plain", 0).sort_values(column))


@pytest.mark.parametrize("name", ["groups", "daily", "sampling weights"])
def test_files_and_any_order_of_the_rows_give_the_same_fit(name, tmp_path):
    data = case(name, 1)
    whole = fitted(data)
    data.sample(frac=1, random_state=0).to_parquet(tmp_path / "rows.parquet", row_group_size=170)
    streamed = fitted(tmp_path / "rows.parquet", knots=whole.knots)
    assert_allclose(streamed.curve([0.0, 1.0]), whole.curve([0.0, 1.0]), rtol=1e-5)


def test_a_sample_of_many_groups_stands_for_all(monkeypatch):
    data = case("groups", 0, 30_000)
    every = fitted(data, "s(x, df=1)").curve([1.0]).se.item()
    monkeypatch.setattr(ties, "MOST_GROUPS", 1000)
    sampled = fitted(data, "s(x, df=1)")
    assert sampled.curve([1.0]).se.item() == pytest.approx(every, rel=0.08)
    assert "about" in said(sampled)


def test_a_series_too_long_to_sort_is_clustered_by_blocks_of_time(monkeypatch):
    data = case("daily", 0, 20_000)
    sorted_error = fitted(data, "s(x, df=1) + w").curve([1.0]).se.item()
    for module in (time_series, addcomp.noise.automatic):
        monkeypatch.setattr(module, "MOST_ROWS", 10_000)
    blocks = fitted(data, "s(x, df=1) + w")
    assert blocks.curve([1.0]).se.item() == pytest.approx(sorted_error, rel=0.15)
    assert "blocks of w" in said(blocks)


@pytest.mark.parametrize("kept", [1.0, 0.6])
def test_the_spectrum_gives_both_variances_and_rho_though_slow_waves_are_gone(kept):
    random, rows = np.random.default_rng(0), 40_000
    noise, steps = 2 * serial(random, 0.9, rows) + random.normal(size=rows), np.arange(rows)
    steps = steps[random.random(rows) < kept]
    slow = np.cos(np.outer(steps / rows, np.pi * np.arange(60)))
    residuals = noise[steps] - slow @ np.linalg.lstsq(slow, noise[steps])[0]
    process = Spectrum.of(steps, np.ones(len(steps)), residuals, 70).fitted(None)
    assert process[:2] == pytest.approx((1, 4), rel=0.12)
    assert process.rho == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_drifting_variance_is_followed_between_its_steps(direction):
    truth, rows = np.exp(direction * np.linspace(-1, 1, 200)), np.full(200, 4.0)
    runs = np.column_stack([rows, rows.cumsum(), rows, rows * truth, rows * truth, 3 * rows * truth**2])
    assert_allclose(variance_levels.levels(runs, truth.mean()), truth, rtol=0.12)


@pytest.mark.parametrize("shared", [0.0, 0.3])
def test_the_likeness_of_groups_allows_for_what_the_fit_takes_of_their_means(shared):
    random, group, found = np.random.default_rng(0), np.arange(300) // 5, []
    basis = np.linalg.qr(random.normal(size=(60, 15))[group])[0]
    for _ in range(300):
        noise = (
            np.sqrt(1 - shared) * random.normal(size=300) + np.sqrt(shared) * random.normal(size=60)[group]
        )
        table = group_tallies(group.astype(np.int32), 60, np.ones(300), noise - basis @ (noise @ basis))
        found.append(ties._likeness(GroupTallies(*table), 1.0, 15))
    evidence, share, size = np.mean(found, axis=0)
    assert (share, size) == pytest.approx((shared, 5), abs=0.03)
    assert evidence > 3 if shared else abs(evidence) < 0.2


@pytest.mark.parametrize("size", [3, 4])
def test_the_centring_of_small_units_does_not_make_them_clusters(size):
    assert "no sign" in said(
        fitted(case("plain", 0, 6000).assign(unit=np.arange(6000) // size), "s(x) | unit")
    )
