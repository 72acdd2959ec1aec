"""Gaps, far values, knots and fixed sizes leave tests and curves sound."""

import numpy as np
import pytest

import addcomp

ROWS = 400
DESIGNS = {
    "gap": lambda u, g: u + 10 * (g == "a"),
    "far value": lambda u, g: np.where(u == u.max(), 1e6, u),
    "tied clump": lambda u, g: np.where(u > 0.7, 6.66, u.round(2)),
    "half a range": lambda u, g: u * np.where(g == "a", 0.5, 1),
}


@pytest.mark.parametrize("method", ["average", "select"])
@pytest.mark.parametrize("design", DESIGNS)
def test_p_values_of_noise_are_uniform_whatever_the_spacing_of_x(design, method):
    pvalues, group = [], "a" if design == "half a range" else None
    for seed in range(40):
        random = np.random.default_rng(seed)
        g = random.choice(["a", "b"], ROWS)
        data = {"x": DESIGNS[design](random.random(ROWS), g), "g": g, "y": random.normal(size=ROWS)}
        fit = addcomp.fit("y ~ s(x, by=g)" if group else "y ~ s(x)", data, method=method)
        pvalues += [fit.test(null, group=group).pvalue for null in ("zero", "linear")]
    assert min(pvalues) > 1e-4
    assert 0.38 < np.mean(pvalues) < 0.65


@pytest.mark.parametrize(
    "knots", [np.linspace(0.4, 0.6, 9), np.linspace(0.001, 0.5, 20), np.linspace(-3, 0.7, 150)]
)
def test_knots_that_miss_some_of_the_data_are_continued(knots):
    x, noise = np.random.default_rng(0).random((2, 1000))
    fit = addcomp.fit("y ~ s(x)", {"x": x, "y": np.sin(12 * x) + noise}, knots={"x": knots})
    assert np.std(fit.component(x) - np.sin(12 * x)) < 0.05
    assert set(knots[1:-1]) < set(fit.knots["x"])


def test_a_target_of_fixed_size_leaves_the_other_terms_shrunk():
    x, w, noise = np.random.default_rng(0).normal(size=(3, 500))
    data = {"x": x, "w": w, "y": x + np.sin(2 * w) + noise}
    free, fixed, cut = (
        addcomp.fit(f"y ~ s(x{size}) + s(w)", data, method=method).predict({"x": 0, "w": w})
        for size, method in [("", "average"), (", df=1", "average"), (", df=1", "select")]
    )
    assert np.std(fixed - free) < np.std(cut - free) / 5


@pytest.mark.parametrize("method", ["average", "select"])
def test_fifty_curves_fit_on_many_rows(method):
    x, noise = np.random.default_rng(0).random((2, 50_000))
    level = np.arange(50_000) % 50
    fit = addcomp.fit("y ~ s(x, by=factor(g))", {"x": x, "g": level, "y": level * x + noise}, method=method)
    assert np.diff(fit.component([0.1, 0.9], group=30)).item() == pytest.approx(24, abs=0.2)


def test_a_far_noisy_row_that_tilts_the_line_makes_no_bend():
    pvalues = []
    for seed in range(150):
        x, noise = np.random.default_rng(seed).normal(size=(2, 50))
        pvalues.append(
            addcomp.fit("y ~ s(x)", {"x": np.exp(x), "y": np.exp(x) * noise}).test("linear").pvalue
        )
    assert 2 <= np.count_nonzero(np.less(pvalues, 0.05)) <= 15  # about 27 without regard to leverage
