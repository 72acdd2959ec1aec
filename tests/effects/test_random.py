"""Random effects: their spellings, their reports, and what they do to the default estimator."""

import numpy as np
import pandas as pd
import pytest
from grouped import indicators, labour_market
from numpy.testing import assert_allclose

import addcomp
from addcomp import AddcompError, Clustered

AT = [-1.0, 0.3, 1.5]


@pytest.fixture(scope="module")
def data():
    return labour_market(150, 20).assign(name=lambda d: "p" + d.worker.astype(str), late=lambda d: d.year > 2)


def covariance(fit, data):
    """Return the response's covariance under a random intercept for each worker, over the noise variance."""
    ones = indicators(data, "worker")
    return np.eye(len(data)) + fit.variances.variance[0] / fit.sigma2 * ones @ ones.T


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("(1 | worker)", 's(worker, bs="re")'),
        ("(1|worker)", "(1 | factor(worker)) + (1 | worker) - v"),
        ("(year | worker)", "(1 + I(2000 + 365 * year) | name)"),
        ("(year || worker)", "s(name, bs='re') + s(year, name, bs='re')"),
        ("(1 | firm/worker)", "(1 | worker:firm) + (1 | firm)"),
        ("(late | worker)", "(0 + late | worker)"),
    ],
)
def test_spellings_of_one_model_give_one_fit(data, first, second):
    fits = [addcomp.fit(f"y ~ s(x) + {terms}", data) for terms in (first, second)]
    assert_allclose(*(fit.fitted for fit in fits), atol=1e-3)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("+ (1 | worker) | worker", "cannot be identified"),
        ("+ (1 | industry) + factor(firm)", "cannot be identified"),
        ("+ (1 | I(0 * x))", "too few groups"),
        ("+ (1 | worker:year)", "told from that of the noise"),
        ("+ (I(0 * x + 1) | worker)", "constant or repeats"),
        ("+ (factor(firm) | worker)", "id/factor"),
        ("+ (0 | worker)", "holds no effect"),
        ("+ (1 | worker):v", "interaction"),
        ("+ (s(v) | worker)", "Cannot read"),
        ("+ (1 | )", "Cannot read"),
        ("+ (1 | worker", "parenthes"),
        ("+ s(v, year, bs='re')", "is a factor"),
        ("| worker | firm", r"One \|"),
        ("| worker[year]", "Cannot read"),
        ("| worker + (1 | firm)", "before any absorbed"),
        ("| wroker", "Did you mean 'worker'"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(data, terms, message):
    with pytest.raises(AddcompError, match=message):
        addcomp.fit(f"y ~ s(x) {terms}", data)


def test_a_response_that_is_constant_in_groups_is_refused(data):
    with pytest.raises(AddcompError, match="hardly varies within"):
        addcomp.fit("sin(worker) ~ s(x) + (1 | worker)", data)


def test_groups_that_do_not_differ_get_a_variance_of_zero(data):
    data = data.assign(y=data.y - data.groupby("worker").y.transform("mean"))
    fit, plain = (
        addcomp.fit(f"y ~ s(x, df=4) {terms}", data, noise="equal") for terms in ("+ (1 | worker)", "")
    )
    assert fit.variances.variance[0] < 1e-8
    assert_allclose(fit.curve(AT), plain.curve(AT), rtol=1e-6)


def test_row_order_and_units_change_nothing(data):
    formula = "y ~ s(x) + s(v) + (year | worker) + (1 | firm)"
    fit = addcomp.fit(formula, data)
    other = addcomp.fit(formula, data.assign(y=1000 * data.y + 7, worker=-data.worker)[::-1])
    assert_allclose(other.curve(AT).iloc[:, 1:], 1000 * fit.curve(AT).iloc[:, 1:], rtol=1e-5)
    assert_allclose(other.variances.variance, 1e6 * fit.variances.variance, rtol=1e-5)


def test_a_new_group_is_predicted_at_the_population_level(data, tmp_path):
    fit = addcomp.fit("y ~ s(x) + (1 + year | worker:firm)", data)
    fit.save(tmp_path / "fit")
    loaded, firm = addcomp.load(tmp_path / "fit"), data.firm[0]
    new = {"x": 0.5, "year": 3, "worker": [0, 0, 999], "firm": [firm, 99, firm]}
    population = fit.coefficients.estimate.iloc[0] + fit.curve([0.5]).estimate.item()
    own = fit.effects().query(f"level == '0:{firm}'").estimate @ [1, 3]
    assert_allclose(loaded.predict(new), population + np.array([own, 0, 0]))
    assert str(loaded.summary()) == str(fit.summary())
    pd.testing.assert_frame_equal(loaded.variances, fit.variances)
    assert (loaded.predict(new | {"worker": [-1, -2, -3]}, se=True).se > 0).all()


def test_the_contrast_is_the_coefficient_of_the_groups_mean_exposure(data):
    fit = addcomp.fit("y ~ s(x, df=1) + v + (1 | worker)", data)
    design = np.column_stack([data.groupby("worker").x.transform("mean"), data.x, data.v, np.ones(len(data))])
    weighted = np.linalg.solve(covariance(fit, data), design).T
    inverse = np.linalg.inv(weighted @ design)
    expected = [(inverse @ weighted @ data.y)[0], (fit.sigma2 * inverse[0, 0]) ** 0.5]
    assert_allclose(fit.within_between[["estimate", "se"]].iloc[0], expected, rtol=1e-6)
    assert "differs within and between" in str(fit.summary())
    assert "differs" not in str(addcomp.fit("y ~ s(w) + (1 | worker)", data).summary())


@pytest.mark.parametrize("exposure", ["sin(worker)", "year"])
def test_there_is_no_contrast_without_variation_both_within_and_between(data, exposure):
    balanced = data[data.groupby("worker").y.transform("size") == 6]
    assert addcomp.fit(f"y ~ s({exposure}) + (1 | worker)", balanced).within_between.empty


def test_clustered_errors_are_the_sandwich_of_generalised_least_squares(data):
    data = data.assign(site=data.worker // 3)
    fit = addcomp.fit("y ~ s(x, df=1) + v + (1 | worker)", data, noise=Clustered("site", correction="CR1"))
    design = np.column_stack([data.v, data.x, np.ones(len(data))])
    weighted = np.linalg.solve(covariance(fit, data), design).T
    influence = np.linalg.solve(weighted @ design, weighted)
    scores = (
        influence[0] * (data.y.to_numpy() - design @ influence @ data.y.to_numpy()) @ indicators(data, "site")
    )
    variance = scores @ scores * 50 / 49 * (len(data) - 1) / (len(data) - 3)
    assert fit.coefficients.loc["v", "se"] == pytest.approx(variance**0.5, rel=1e-6)


def test_counts_on_the_edge_of_overdispersion_settle():
    for seed in range(12):
        rng, group = np.random.default_rng(seed), np.arange(1000) // 5
        counts = rng.poisson(np.exp(rng.normal(size=200)[group] + 0.2 * rng.normal(size=1000) - 0.5))
        data = {"y": counts, "x": rng.normal(size=1000), "id": group}
        assert 0.6 < addcomp.fit("y ~ s(x) + (1 | id)", data, family="poisson").variances.variance[0] < 1.5


def by_group(seed, curve, groups, size=10):
    rng, group = np.random.default_rng(seed), np.arange(groups * size) // size
    x = rng.uniform(-2, 2, groups)[group]
    return {"x": x, "id": group, "y": curve(x) + rng.normal(size=groups)[group] + rng.normal(size=len(x))}


def test_an_exposure_that_is_constant_in_groups_has_the_groups_degrees_of_freedom():
    fit = addcomp.fit("y ~ s(x, df=1) + (1 | id)", by_group(0, np.sin, 12), noise="equal")
    assert fit.df_residual == pytest.approx(10, rel=0.02)


def test_ties_that_the_groups_explain_leave_the_band_as_it_is():
    fits = [
        [
            addcomp.fit("y ~ s(x) + (1 | id)", by_group(seed, np.sin, 20, 30), noise=noise)
            for noise in ("auto", "equal")
        ]
        for seed in range(30)
    ]
    ratios = [auto.curve([0.0]).se.item() / equal.curve([0.0]).se.item() for auto, equal in fits]
    assert 0.97 < np.mean(ratios) < 1.1


def test_such_an_exposure_is_covered_and_shows_no_false_breaks():
    covered, grid = [], np.linspace(-1.5, 1.5, 20)
    for seed in range(40):
        data = by_group(seed, np.sin, 60)
        fit = addcomp.fit("y ~ s(x) + (1 | id)", data)
        band, truth = fit.curve(grid), np.sin(grid) - np.sin(data["x"]).mean()
        covered.append((band.lower < truth) & (truth < band.upper))
        assert not fit.finding().breaks
    assert 0.93 < np.mean(covered) < 0.998


@pytest.mark.parametrize("terms", ["+ (1 | id)", "+ (1 | id) + (1 | wave)"])
def test_its_jump_is_found(terms):
    data = by_group(0, lambda x: 5.0 * (x > 0.3), 300) | {"wave": np.arange(3000) % 10}
    assert_allclose(addcomp.fit(f"y ~ s(x) {terms}", data).finding().breaks, [0.3], atol=0.05)


@pytest.mark.parametrize("terms", ["| worker + firm", "+ (year | worker) + (1 | firm)"])
def test_a_jump_within_groups_is_found(terms):
    data = labour_market(600).eval("y = y + 3 * (x > 0.5)")
    assert_allclose(addcomp.fit(f"y ~ s(x) + v {terms}", data).finding().breaks, [0.5], atol=0.02)
