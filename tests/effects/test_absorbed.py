"""Several absorbed factors, against the same factors written out as columns."""

import numpy as np
import pandas as pd
import pytest
from grouped import indicators, labour_market
from numpy.testing import assert_allclose

import addcomp
from addcomp import AR1, AddcompError, AddcompWarning, Clustered, NotIdentifiableError, Serial
from addcomp.effects import solvers

AT = [-1.0, 0.3, 1.5]


@pytest.fixture(params=["dense", "gradients", "sparse"])
def solver(request, monkeypatch):
    if request.param != "dense":
        monkeypatch.setattr(solvers, "SMALL", 2)
    if request.param == "sparse":
        monkeypatch.setattr(solvers, "EARLY_STEPS", 0)
        monkeypatch.setattr(solvers, "QUICK_STEPS", 0)
        monkeypatch.setattr(solvers, "MOST_DENSE", 2)


@pytest.mark.parametrize("islands", [1, 4])
@pytest.mark.parametrize(
    "factors",
    [
        ["worker", "firm"],
        ["firm", "year", "worker"],
        ["worker", "firm", "industry"],
        ["worker", ["firm", "year"], "year"],
        ["worker", "firm", ["industry", "year"]],
        ["worker", "year", "age"],
        [["firm", "year"], ["cohort", "year"], ["firm", "cohort"]],
    ],
    ids=str,
)
def test_the_fit_and_its_degrees_of_freedom_are_those_of_least_squares(solver, factors, islands):
    data = labour_market(200, 24, islands=islands).eval("cohort = worker % 7").eval("age = year + cohort")
    spelt = " + ".join(factor if isinstance(factor, str) else ":".join(factor) for factor in factors)
    fit = addcomp.fit(f"y ~ s(x, df=2) + v | {spelt}", data, weights="w", noise="equal")
    design, root = (
        np.column_stack([data.v, data.x, data.x**2, indicators(data, *factors)]),
        data.w.to_numpy() ** 0.5,
    )
    beta, _, rank, _ = np.linalg.lstsq(design * root[:, None], data.y * root, rcond=1e-10)
    assert fit.df_residual == pytest.approx(len(data) - rank)
    assert fit.coefficients.loc["v", "estimate"] == pytest.approx(beta[0], rel=1e-8)
    assert_allclose(fit.fitted, design @ beta, atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"noise": "heteroscedastic", "weights": "w"},
        {"method": "select"},
        {"noise": Clustered("worker", correction="CR1")},
        {"noise": Clustered("industry", correction="CR1")},
        {"noise": Serial("year", series="worker", lags=2)},
        {"noise": AR1("year", 0.4, "worker")},
        {"noise": AR1(rho=0.4)},
        {"noise": AR1("year", series="worker")},
    ],
    ids=str,
)
def test_absorbing_factors_changes_no_result(options):
    data = labour_market(120, 15)
    target = "s(x, df=5)" if isinstance(options.get("noise"), AR1 | Serial) else "s(x)"
    listed = addcomp.fit(f"y ~ {target} + v + factor(worker) + factor(firm)", data, **options)
    absorbed = addcomp.fit(f"y ~ {target} + v | worker + firm", data, **options)
    rtol = 1e-5 if getattr(options.get("noise"), "rho", 0) is not None else 0.01  # rho has three digits
    assert_allclose(absorbed.coefficients.loc["v"].iloc[:2], listed.coefficients.loc["v"].iloc[:2], rtol=rtol)
    assert_allclose(absorbed.curve(AT).iloc[:, 1:3], listed.curve(AT).iloc[:, 1:3], rtol=rtol)


def test_serial_noise_may_run_across_the_levels():
    data = labour_market(120, 15).sample(frac=1, random_state=0)
    fits = [
        addcomp.fit(f"y ~ s(x, df=5) {terms}", data, noise=AR1(rho=0.5))
        for terms in ("| worker + firm", "+ C(worker) + C(firm)")
    ]
    assert_allclose(*(fit.curve(AT) for fit in fits), rtol=1e-6)


def test_large_factors_and_their_interactions_are_absorbed_unasked():
    data = labour_market(600, 60)
    unasked = addcomp.fit("y ~ s(x) + v + factor(worker) + factor(firm) * factor(year)", data)
    asked = addcomp.fit("y ~ s(x) + v | worker + firm^year", data)
    assert list(unasked.coefficients.index) == ["v"]
    assert_allclose(unasked.curve(AT), asked.curve(AT), rtol=1e-7)


def test_the_effects_are_centred_and_add_up_to_the_predictions(solver):
    data = labour_market(islands=2)
    fit = addcomp.fit("y ~ s(x) | worker + firm", data)
    workers, firms = (fit.effects(name).estimate.to_numpy()[data[name]] for name in ("worker", "firm"))
    assert_allclose([workers.mean(), *pd.Series(firms).groupby(data.worker % 2).mean()], 0, atol=1e-9)
    rest = fit.predict(data) - workers - firms - fit.curve(data.x).estimate
    assert_allclose(rest, data.y.mean(), atol=0.01)
    assert np.ptp(rest) < 1e-9


def test_levels_that_no_rows_link_are_not_predicted(solver, tmp_path):
    fit = addcomp.fit("y ~ s(x) | worker + firm + year", labour_market(islands=2))
    fit.save(tmp_path / "fit")
    for each in (fit, addcomp.load(tmp_path / "fit")):
        assert np.isfinite(each.predict({"x": 0, "worker": 0, "year": 5, "firm": np.arange(0, 40, 2)})).all()
        with pytest.raises(AddcompError, match=r"in 1 row.*worker '0' with firm '1'"):
            each.predict({"x": 0, "worker": 0, "year": 0, "firm": [0, 1]})
    assert "3 of all these redundant" in " ".join(str(fit.summary()).split())


def test_an_exposure_that_the_factors_determine_together_is_named(solver):
    data = labour_market().eval("age = year + worker % 30")
    with pytest.raises(NotIdentifiableError, match=r"s\(age\).*worker and year"):
        addcomp.fit("y ~ s(age) | worker + year", data)


def test_a_solver_that_does_not_converge_is_an_error(monkeypatch):
    for name, value in {
        "SMALL": 2,
        "STEPS_AT_ONCE": 1,
        "EARLY_STEPS": 1,
        "QUICK_STEPS": 1,
        "MOST_STEPS": 3,
        "QUICK_FACTOR": 0,
    }.items():
        monkeypatch.setattr(solvers, name, value)
    with pytest.raises(AddcompError, match="did not converge"):
        addcomp.fit("y ~ s(x) | worker + firm", labour_market())


def test_a_chain_of_firms_is_solved_exactly():
    rng, row = np.random.default_rng(0), np.arange(40_000)
    worker, firm, x = row // 4, (row + 2) // 4, rng.normal(size=len(row))
    y = x + rng.normal(size=10_001).cumsum()[firm] + rng.normal(size=10_000)[worker]
    fit = addcomp.fit("y ~ s(x, df=4) | worker + firm", {"y": y, "x": x, "worker": worker, "firm": firm})
    assert np.abs(fit.residuals).max() < 1e-6
    assert fit.df_residual == pytest.approx(20_000 - 4)


def test_levels_of_a_pandas_index_can_be_named():
    data = labour_market()[["worker", "year", "x", "v", "y"]]
    formula, noise = "y ~ s(x) + v + year | worker", Clustered("worker")
    indexed = data.set_index(["worker", "year"])
    assert_allclose(*(addcomp.fit(formula, each, noise=noise).predict(each) for each in (data, indexed)))
    assert list(addcomp.fit("y ~ s(x) + .", indexed).coefficients.index) == ["(Intercept)", "v"]


@pytest.mark.parametrize("kind", ["parquet", "dask"])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ s(x, df=5) + factor(worker)", {}),
        ("y ~ s(x, df=5) | worker + firm + industry:year", {"noise": Clustered("firm", correction="CR1")}),
        ("y ~ s(x, df=5) + (1 + year | worker) + (1 | firm)", {"noise": "heteroscedastic"}),
        ("count ~ s(x, df=5) | worker + firm", {"family": "poisson"}),
        ("yes ~ s(x, df=5) + (1 | worker)", {"family": "binomial"}),
    ],
)
@pytest.mark.filterwarnings("ignore:Dropped")
def test_streamed_data_give_the_fit_in_memory(formula, options, kind, tmp_path):
    import dask.dataframe as dd

    data = labour_market(firms=15).sample(frac=1, random_state=0).reset_index(drop=True)
    data.to_parquet(source := tmp_path / "d.parquet", row_group_size=500)
    source = source if kind == "parquet" else dd.from_pandas(data, npartitions=3)
    whole = addcomp.fit(formula, data, **options)
    streamed = addcomp.fit(formula, source, knots=whole.knots, **options)
    assert_allclose(streamed.curve(AT), whole.curve(AT), rtol=1e-5)
    assert_allclose(streamed.effects().estimate, whole.effects().estimate, atol=1e-5)
    assert streamed.deviance == pytest.approx(whole.deviance, rel=1e-6)


def test_rows_without_information_leave_every_input_and_output_together():
    data = labour_market(firms=15)
    data.loc[::50, "v"] = np.nan
    formula = "count ~ s(x) + v + offset(log(w)) | worker"
    with pytest.warns(AddcompWarning) as caught:
        fit = addcomp.fit(formula, data, family="poisson", weights=data.w, noise=Clustered(data.worker))
    used = (
        data.v.notna() & (data.dropna().groupby("worker")["count"].sum().reindex(data.worker) > 0).to_numpy()
    )
    alone = addcomp.fit(formula, data[used], family="poisson", weights="w", noise=Clustered("worker"))
    assert_allclose(fit.curve(AT), alone.curve(AT))
    assert_allclose(fit.fitted[used], alone.fitted)
    assert np.isnan(fit.residuals[~used]).all()
    count = f"{data.v.notna().sum() - used.sum()} rows, in levels with no events"
    assert len(caught) == 2
    assert count in str(caught[1].message)
    assert count in str(fit.summary())


def test_combinations_without_events_are_dropped_and_the_fit_is_saved(tmp_path):
    data = labour_market(firms=60)
    with pytest.warns(AddcompWarning, match="of firm:year"):
        fit = addcomp.fit("count ~ s(x) | firm^year", data, family="poisson")
    assert fit.nobs == (data.groupby(["firm", "year"])["count"].transform("sum") > 0).sum() < len(data)
    fit.save(tmp_path / "fit")
    assert str(addcomp.load(tmp_path / "fit").summary()) == str(fit.summary())
