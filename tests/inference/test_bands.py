"""Critical values against closed forms, and bands that are neither too narrow nor too wide."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq

import addcomp
from addcomp.inference import bands

METHODS = pytest.mark.parametrize("method", ["average", "select"])
AT = np.linspace(0.1, 0.9, 9)


def critical(factor, level, degrees, simultaneous=True):
    x = np.arange(len(factor), dtype=float)
    errors, widths = bands.half_widths(
        lambda x: factor[x.astype(int)], x, level, degrees, simultaneous=simultaneous
    )
    np.testing.assert_allclose(errors**2, (factor**2).sum(1))
    np.testing.assert_allclose(widths / errors, widths[0] / errors[0])
    return widths[0] / errors[0]


@pytest.mark.parametrize("degrees", [4, 50, np.inf])
def test_the_pointwise_critical_value_is_students(degrees):
    factor = np.random.default_rng(0).standard_normal((bands.CHUNK + 5, 3))
    assert critical(factor, 0.9, degrees, False) == pytest.approx(stats.t.ppf(0.95, degrees))


@pytest.mark.parametrize("level", [0.8, 0.95])
@pytest.mark.parametrize("points", [3, 40, 200])
def test_independent_points_get_sidaks_critical_value(points, level):
    expected = stats.norm.ppf((1 + level ** (1 / points)) / 2)
    assert critical(np.diag(np.arange(1.0, points + 1)), level, np.inf) == pytest.approx(expected, rel=0.025)


def test_an_estimated_scale_gives_the_studentised_maximum_modulus():
    scale = stats.chi.ppf(np.arange(0.5, 5000) / 5000, 6) / np.sqrt(6)
    expected = brentq(lambda c: np.mean((2 * stats.norm.cdf(c * scale) - 1) ** 20) - 0.95, 1, 10)
    assert critical(np.eye(20), 0.95, 6) == pytest.approx(expected, rel=0.03)


def test_every_direction_of_a_plane_gets_scheffes_critical_value():
    angle = np.linspace(0, np.pi, 3 * bands.POINTS)
    factor = np.column_stack([np.cos(angle), np.sin(angle)])
    assert critical(factor, 0.95, 30) == pytest.approx(np.sqrt(2 * stats.f.ppf(0.95, 2, 30)), rel=0.025)


def test_perfectly_correlated_points_count_as_one():
    assert 1 <= critical(np.arange(1.0, 30)[:, None], 0.95, 30) / stats.t.ppf(0.975, 30) + 1e-12 < 1.03


def test_the_critical_value_ignores_a_rotation_of_the_factor():
    factor, rotation = (
        np.random.default_rng(0).standard_normal((30, 6)),
        stats.ortho_group.rvs(6, random_state=0),
    )
    assert critical(factor @ rotation, 0.95, 30) == pytest.approx(critical(factor, 0.95, 30), rel=1e-9)


def wave(x):
    return np.sin(5 * x)


def sample(seed, rows=400, shape=wave, deviation=np.ones_like):
    random = np.random.default_rng(seed)
    x, w = random.uniform(size=(2, rows))
    return {
        "x": x,
        "w": (x + w) / 2,
        "z": shape(x) + (x + w) ** 2 + deviation(x) * random.standard_normal(rows),
    }


def assert_calibrated(pairs, widest):
    """Require coverage, and standard errors that are the actual error to at most `widest` times it."""
    columns = np.array(
        [[truth, *(band[c] for c in ("estimate", "se", "lower", "upper"))] for band, truth in pairs]
    )
    truth, estimate, se, lower, upper = columns.transpose(1, 0, 2)
    coverage = np.mean((lower - 1e-9 <= truth) & (truth <= upper + 1e-9))
    ratio = np.sqrt(np.mean(se**2) / np.mean((estimate - truth) ** 2))
    assert coverage > 0.92
    assert 0.95 < ratio < widest


@pytest.fixture(scope="module", params=["average", "select"])
def fits(request):
    samples = [sample(seed) for seed in range(60)]
    return [(addcomp.fit("z ~ s(x) + s(w)", d, method=request.param), wave(d["x"]).mean()) for d in samples]


def test_bands_are_calibrated_for_the_curve(fits):
    assert_calibrated([(fit.curve(AT), wave(AT) - level) for fit, level in fits], 1.6)


def test_bands_are_calibrated_for_a_contrast(fits):
    assert_calibrated([(fit.curve(AT, reference=0.5), wave(AT) - wave(0.5)) for fit, _ in fits], 1.6)


def test_bands_are_calibrated_for_the_slope(fits):
    assert_calibrated([(fit.curve(AT, derivative=1), 5 * np.cos(5 * AT)) for fit, _ in fits], 3)


def test_a_simultaneous_band_holds_the_whole_curve_at_its_level(fits):
    x, held = np.linspace(0.03, 0.97, 40), []
    for fit, level in fits:
        band = fit.curve(x, 0.5, simultaneous=True)
        held.append((wave(x) - level - band["estimate"]).abs().le(band["upper"] - band["estimate"]).all())
    assert 0.45 < np.mean(held) < 0.92


@METHODS
def test_the_band_of_a_difference_is_calibrated_for_the_gap_between_levels(method):
    pairs, group = [], np.arange(600) % 3
    for seed in range(30):
        data = sample(seed, 600, lambda x: wave(x) + (group == 1) * (1 + x**2)) | {"g": group}
        fit = addcomp.fit("z ~ s(x, by=factor(g)) + s(w)", data, method=method)
        pairs.append((fit.difference(1, 2, AT), 1 + AT**2))
    assert_calibrated(pairs, 1.6)


@METHODS
def test_bands_nest_and_repeat(method):
    data = sample(0, shape=lambda x: 2.0 * (x > 0.5))
    fit, again = (addcomp.fit("z ~ s(x) + s(w)", data, method=method) for _ in range(2))
    narrow, usual, whole = fit.curve(AT, 0.5), fit.curve(AT), fit.curve(AT, simultaneous=True)
    assert (narrow["upper"] < usual["upper"]).all()
    bonferroni = stats.norm.ppf(1 - 0.025 / len(AT))
    assert ((whole["upper"] - whole["estimate"]) / whole["se"]).drop(4).between(2.3, 1.03 * bonferroni).all()
    assert whole["lower"][4] < whole["estimate"][3] < whole["estimate"][5] < whole["upper"][4]  # at the jump
    assert whole.equals(again.curve(AT, simultaneous=True))
    assert fit.curve([0.3], reference=0.3).iloc[0, 1:].tolist() == pytest.approx([0] * 4, abs=1e-12)


@METHODS
def test_the_default_band_follows_the_noise_level(method):
    fit = addcomp.fit("z ~ s(x) + s(w)", sample(0, 3000, deviation=lambda x: 10**x), method=method)
    quiet, noisy = fit.curve([0.1, 0.9], derivative=1)["se"]
    assert 2 < noisy / quiet < 10**0.8  # the ratio of the noise's own deviations


def test_the_band_of_a_derivative_has_no_needles_where_values_cluster():
    random = np.random.default_rng(0)
    x = np.repeat([0, 1, 1.01, 2, 3, 3.01, 3.02, 4, 5, 5.01, 6, 7], 20)
    fit = addcomp.fit("z ~ s(x)", {"x": x, "z": x + 0.05 * x**2 + random.normal(size=len(x))})
    errors = fit.curve(np.linspace(0.5, 6.5, 3001), derivative=1).se
    assert 1.1 < errors.max() / errors.median() < 2.5
