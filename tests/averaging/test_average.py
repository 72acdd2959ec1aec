"""What the default estimator finds, and what it does not invent."""

import numpy as np
import pytest
from scipy.signal import lfilter

import addcomp

GRID = np.linspace(0.02, 0.98, 400)


def sample(shape, rows=2000, seed=0, noise=None):
    random = np.random.default_rng(seed)
    X = random.uniform(size=(rows, 3))
    X[:, 1] = (X[:, 0] + X[:, 1]) / 2
    error = random.standard_normal(rows) if noise is None else noise(random, X[:, 0])
    return X, shape(X[:, 0]) + np.sin(5 * X[:, 1]) + error


@pytest.mark.parametrize(
    ("shape", "description", "breaks", "edf"),
    [
        (lambda x: 0 * x, "flat", [], (0, 1)),
        (lambda x: 2 * x, "linear", [], (0.9, 2.5)),
        (lambda x: np.sin(6 * x), "smooth", [], (2.5, 8)),
        (lambda x: 5 * np.abs(x - 0.4), "smooth", [], (2, 8)),
        (lambda x: x + 2 * (x > 0.3) - 2 * (x > 0.8), "with breaks", [0.3, 0.8], (3, 10)),
    ],
)
def test_the_kind_of_curve_is_named(shape, description, breaks, edf):
    X, z = sample(shape)
    fit = addcomp.fit_arrays(X, z)
    finding = fit.finding()
    assert finding.description == description
    assert finding.breaks == pytest.approx(breaks, abs=0.005)
    assert edf[0] < finding.edf < edf[1]
    assert sum(weight for _, weight in finding.weights) == pytest.approx(1)
    assert np.mean((fit.component(GRID) - shape(GRID) + shape(X[:, 0]).mean()) ** 2) < 0.02


def test_a_smooth_curve_has_no_steps():
    for seed in range(10):
        values = addcomp.fit_arrays(*sample(lambda x: np.sin(6 * x), 400, seed)).component(
            np.linspace(0.05, 0.95, 10**5)
        )
        assert 0.5 < np.abs(np.diff(values)).max() / (6 * 0.9e-5) < 20  # over the steepest true step


@pytest.mark.parametrize(
    "noise",
    [
        lambda random, x: random.standard_t(2.5, len(x)),
        lambda random, x: random.lognormal(size=len(x)),
        lambda random, x: random.standard_normal(len(x)) * (0.2 + 3 * x**2),
    ],
    ids=["heavy tails", "skewed", "unequal"],
)
def test_awkward_noise_neither_makes_nor_hides_a_break(noise):
    fits = [addcomp.fit_arrays(*sample(np.exp, 500, seed, noise)) for seed in range(20)]
    assert sum(bool(fit.finding().breaks) for fit in fits) <= 1
    fits = [addcomp.fit_arrays(*sample(lambda x: 4.0 * (x > 0.4), 500, seed, noise)) for seed in range(10)]
    assert sum(fit.finding().breaks == pytest.approx([0.4], abs=0.02) for fit in fits) >= 8


def test_rare_large_values_count_in_the_mean():
    random = np.random.default_rng(0)
    x = random.uniform(size=(20_000, 1))
    events = random.uniform(size=20_000) < 0.003 + 0.03 * (x[:, 0] > 0.5)
    rise = addcomp.fit_arrays(x, events).curve([0.8], reference=0.2)
    assert rise["estimate"].item() == pytest.approx(0.03, rel=0.2)


def test_a_jump_inside_a_gap_is_a_ramp():
    X, z = sample(lambda x: 5.0 * (x > 0.5))
    kept = np.abs(X[:, 0] - 0.5) > 0.1
    values = addcomp.fit_arrays(X[kept], z[kept]).component([0.39, 0.45, 0.5, 0.55, 0.61])
    np.testing.assert_allclose(values - values[0], [0, 1.25, 2.5, 3.75, 5], atol=0.4)


@pytest.mark.parametrize("seed", range(3))
def test_a_jump_is_not_handed_to_a_covariate_that_jumps_with_it(seed):
    random = np.random.default_rng(seed)
    x = random.uniform(size=5000)
    v = (x > 0.437) + 0.2 * random.standard_normal(5000)
    data = {"x": x, "v": v, "z": np.sin(4 * x) + 5 * (x > 0.437) + v + 0.3 * random.standard_normal(5000)}
    fit = addcomp.fit("z ~ s(x) + v", data)
    assert fit.coefficients.loc["v", "estimate"] == pytest.approx(1, abs=0.07)
    assert fit.coefficients.loc["v", "se"] == pytest.approx(0.3 / 0.2 / np.sqrt(5000), rel=0.15)
    np.testing.assert_allclose(
        addcomp.fit("z ~ s(x) + v", data, knots=fit.knots).fitted, fit.fitted, atol=1e-8
    )


def test_precise_rows_among_noisy_ones_are_not_outliers():
    for seed in range(5):
        random = np.random.default_rng(seed)
        x, weights = random.uniform(size=(1000, 1)), random.lognormal(0, 2.5, 1000)
        z = np.sin(6 * x[:, 0]) + random.standard_normal(1000) / weights**0.5
        assert not addcomp.fit_arrays(x, z, weights=weights).finding().breaks
        jumped = addcomp.fit_arrays(x, z + (x[:, 0] > 0.4), weights=weights)
        assert jumped.finding().breaks == pytest.approx([0.4], abs=0.02)


@pytest.mark.parametrize("clustered", [False, True])
def test_pieces_do_not_follow_correlated_noise(clustered):
    errors, slopes = [], []
    for seed in range(32):
        random, time = np.random.default_rng(seed), np.arange(1000)
        own, error = random.standard_normal((2, 1000))
        if clustered:
            x, z = (
                random.uniform(size=20)[time % 20] + 0.1 * own,
                random.standard_normal(20)[time % 20] + 0.3 * error,
            )
        else:
            x, z = 0.3 * np.sin(time / 100) + 0.1 * own, 0.3 * lfilter([1], [1, -0.97], error)
        noise = addcomp.Clustered(time % 20) if clustered else addcomp.AR1()
        errors.append(addcomp.fit_arrays(x[:, None], z, noise=noise).component(x).std())
        slopes.append(
            np.polyfit(x, addcomp.fit_arrays(x[:, None], z + 2 * x, noise=noise).component(x), 1)[0]
        )
    assert np.mean(errors) < 0.06
    assert np.mean(slopes) == pytest.approx(2, rel=0.15)


def test_a_curve_of_hundreds_of_cycles_is_followed():
    random = np.random.default_rng(0)
    x = random.uniform(size=20_000)
    truth = np.sin(300 * np.pi * x)
    fit = addcomp.fit_arrays(x[:, None], truth + random.standard_normal(20_000))
    assert np.sqrt(2 / 20_000) < np.std(fit.component(x) - truth) < 0.15  # from that of one known wave


def test_close_values_with_different_means_cause_no_swings_between_the_others():
    values, means = np.array([0, 10, 20, 21, 40, 70, 100.0]), np.array([0, 1, 1, 2, 2, 2, 2.0])
    index = np.arange(7000) % 7
    fit = addcomp.fit_arrays(
        values[index, None], means[index] + 0.3 * np.random.default_rng(0).standard_normal(7000)
    )
    np.testing.assert_allclose(fit.component(values), means - means.mean(), atol=0.04)
    assert np.ptp(fit.component(np.linspace(40, 100, 50))) < 0.3
    assert 0.2 < fit.component([5.0])[0] + means.mean() < 0.8


@pytest.mark.parametrize("seed", range(3))
def test_a_jump_inside_a_sub_cell_is_one_break(seed):
    random = np.random.default_rng(seed)
    X = random.uniform(size=(200_000, 2))
    finding = addcomp.fit_arrays(X, (X[:, 0] > 0.37) + X[:, 1] + random.standard_normal(200_000)).finding()
    assert finding.breaks == pytest.approx([0.37], abs=0.001)
    assert 0.5 < dict(finding.weights)["with breaks"] <= 1 + 1e-12


def test_a_few_noisy_rows_in_a_tail_do_not_steer_the_curve():
    errors = {"auto": [], "equal": []}
    for seed in range(12):
        random = np.random.default_rng(seed)
        x = np.append(random.uniform(size=400), random.uniform(1.5, 3, 6))
        z = x + random.standard_normal(406) * np.where(x > 1, 8, 1)
        for noise, each in errors.items():
            curve = addcomp.fit_arrays(x[:, None], z, noise=noise).component(x)
            each.append(np.mean((curve - x + x.mean()) ** 2))
    assert 1 / 406 < np.mean(errors["auto"]) < np.mean(errors["equal"]) / 4


def test_pieces_do_not_take_what_another_term_can_mimic_for_signal():
    sizes = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        w = random.uniform(size=500)
        x = w + 0.03 * random.standard_normal(500)
        fit = addcomp.fit_arrays(np.column_stack([x, w]), w + random.standard_normal(500))
        sizes.append(np.mean(fit.component(x) ** 2))
    least_squares = 1 / 500 / 0.03**2 / 12
    assert 0 < np.mean(sizes) < least_squares / 3
