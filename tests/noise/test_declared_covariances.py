"""On a fixed model, each declared noise gives the covariance of its definition or of statsmodels."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from grouped import labour_market
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter

import addcomp
from addcomp import AR1, Clustered, Serial, Survey
from addcomp.noise.correction import mixture_degrees

ROWS, FORMULA, NAMES = 360, "z ~ s(x, df=2) + v + t", ["v", "t"]


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    row, (x, v, noise) = np.arange(ROWS), random.standard_normal((3, ROWS))
    few = np.sort(random.choice(8, ROWS, p=np.arange(1, 9) / 36))
    firm, year = np.divmod(row, 10)
    shared = random.standard_normal((3, 36))
    z = x**2 + lfilter([1], [1, -0.6], noise) + shared[0, few] + shared[1, firm] + shared[2, year]
    columns = {"x": x, "v": v + shared[2, year], "t": random.standard_normal(8)[few], "z": z, "few": few}
    return pd.DataFrame(columns).assign(
        firm=firm,
        year=year,
        row=row,
        day=random.choice([1, 1, 2, 3, 7], ROWS).cumsum(),
        stratum=np.minimum(firm, 35) // 5,
        weight=random.lognormal(0, 0.5, ROWS),
        pair=few * 100 + row % 2,
    )


def design(data, *more):
    return np.column_stack([data[NAMES], data["x"], data["x"] ** 2, np.ones(len(data)), *more])


def by_kernel(data, kernel, weights=1.0, more=()):
    """The covariance of the coefficients when rows i and j enter the sandwich with ``kernel[i, j]``."""
    found = sm.WLS(data["z"].to_numpy(), design(data, *more), weights).fit()
    influence = found.model.exog @ found.normalized_cov_params[:, :2] * (weights * found.resid)[:, None]
    return influence.T @ kernel @ influence


def covariance(data, noise, formula=FORMULA, **options):
    return addcomp.fit(formula, data, noise=noise, **options).covariance.loc[NAMES, NAMES].to_numpy()


def same(column):
    return np.equal.outer(*[np.asarray(column)] * 2)


@pytest.mark.parametrize("second", ["year", "few"])
def test_two_way_clusters_equal_statsmodels(data, second):
    groups = {"groups": data[["firm", second]].to_numpy()}
    expected = sm.OLS(data["z"].to_numpy(), design(data)).fit(cov_type="cluster", cov_kwds=groups)
    fit = addcomp.fit(FORMULA, data, noise=Clustered("firm", second, correction="CR1"))
    assert_allclose(fit.covariance.loc[NAMES, NAMES], expected.cov_params()[:2, :2], rtol=1e-8)
    assert fit.df_residual == data[second].nunique() - 1


def test_cr2_and_its_degrees_of_freedom_equal_their_definitions(data):
    columns = design(data)
    influence = np.linalg.pinv(columns)
    maker, lifted = np.eye(ROWS) - columns @ influence, []
    for cluster in range(8):
        own = (data["few"] == cluster).to_numpy()
        values, vectors = np.linalg.eigh(maker[own][:, own])
        lifted.append(influence[:2, own] @ (vectors / np.sqrt(values)) @ vectors.T @ maker[own])
    scores = np.array(lifted) @ data["z"].to_numpy()
    products = np.einsum("gjn,hjn->jgh", lifted, lifted)
    degrees = np.einsum("jgg->j", products) ** 2 / (products**2).sum((1, 2))
    fit = addcomp.fit(FORMULA, data, noise=Clustered("few", correction="CR2"))
    assert_allclose(fit.covariance.loc[NAMES, NAMES], scores.T @ scores, rtol=1e-7)
    assert_allclose(fit.df_coefficients[1:], degrees, rtol=1e-7)
    table = fit.coefficients.loc[NAMES]
    assert_allclose(table["pvalue"], 2 * stats.t.sf(table["statistic"].abs(), degrees), rtol=1e-6)


def test_many_clusters_report_cr1_and_few_report_at_least_cr2(data):
    assert_allclose(
        covariance(data, Clustered("firm")), covariance(data, Clustered("firm", correction="CR1"))
    )
    ratios = np.diag(
        covariance(data, Clustered("few")) / covariance(data, Clustered("few", correction="CR2"))
    )
    # CR2 is biased only for t, which is constant in clusters that share a part of their noise.
    assert ratios[0] == pytest.approx(1, abs=0.01)
    assert 1.05 < ratios[1] < 1.5
    fit = addcomp.fit(FORMULA, data, noise=Clustered("firm"))
    assert 5 < fit.df_coefficients[2] < fit.df_coefficients[1] <= 35


@pytest.mark.parametrize("effects", [" + factor(firm)", " | firm"])
def test_effects_within_clusters_cost_no_degrees_of_freedom(data, effects):
    factor = 36 / 35 * (ROWS - 1) / (ROWS - 5)
    data = data.assign(t=np.sin(data["row"]))
    expected = factor * by_kernel(data, same(data["firm"]), more=[np.eye(36)[data["firm"], 1:]])
    assert_allclose(covariance(data, Clustered("firm"), FORMULA + effects), expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("noise", "factor", "tolerance"),
    [
        (Clustered("few"), "pair", 1e-6),
        (Clustered("few", correction="CR2"), "year", 1e-6),
        (Clustered("firm", "year", "CR2"), "firm", 1e-6),
        # These corrections depend on rho, whose estimate is approximate beside an absorbed factor.
        (Clustered("few"), "year", 0.03),
        (Clustered("firm"), "year", 0.01),
        (Serial("day"), "year", 0.01),
        (Survey("stratum", "firm"), "year", 0.01),
    ],
)
def test_absorbing_a_factor_changes_no_result(data, noise, factor, tolerance):
    terms = f"+ factor({factor})", f"| {factor}"
    fits = [addcomp.fit(f"z ~ s(x, df=3) + v {term}", data, noise=noise) for term in terms]
    assert_allclose(*(fit.coefficients.loc["v"] for fit in fits), rtol=tolerance)
    assert_allclose(*(fit.curve([-1, 1], reference=0) for fit in fits), rtol=tolerance)


def test_serial_noise_equals_statsmodels(data):
    expected = sm.OLS(data["z"].to_numpy(), design(data)).fit(cov_type="HAC", cov_kwds={"maxlags": 6})
    fit = addcomp.fit(FORMULA, data.sample(frac=1, random_state=0), noise=Serial("row", lags=6))
    assert_allclose(fit.covariance.loc[NAMES, NAMES], expected.cov_params()[:2, :2], rtol=1e-8)
    assert_allclose(fit.coefficients.loc[NAMES, "estimate"], expected.params[:2], rtol=1e-8)
    assert_allclose(covariance(data, Serial(lags=6)), expected.cov_params()[:2, :2], rtol=1e-8)


@pytest.mark.parametrize("lags", [0, 9, 10_000])
def test_serial_noise_counts_gaps_within_series_beside_absorbed_effects(data, lags):
    day, weights = data["day"].to_numpy(), data["weight"].to_numpy()
    kernel = np.maximum(1 - np.abs(day[:, None] - day) / (lags + 1), 0) * same(data["few"])
    found = covariance(data, Serial("day", "few", lags), FORMULA + " | year", weights="weight")
    assert_allclose(found, by_kernel(data, kernel, weights, [np.eye(10)[data["year"], 1:]]), rtol=1e-7)


@pytest.mark.parametrize("rho", [0.9, -0.6])
def test_autoregressive_noise_counts_gaps(data, rho):
    day = data["day"].to_numpy()
    expected = sm.GLS(data["z"].to_numpy(), design(data), rho ** np.abs(day[:, None] - day)).fit()
    assert_allclose(covariance(data, AR1("day", rho)), expected.cov_params()[:2, :2], rtol=1e-8)


def test_months_are_one_step_apart(data):
    months = pd.date_range("1990-01-01", periods=ROWS, freq="MS")
    assert_allclose(covariance(data.assign(month=months), AR1("month", 0.8)), covariance(data, AR1(rho=0.8)))


@pytest.mark.parametrize(
    ("strata", "clusters"), [("stratum", "firm"), ("stratum", None), (None, "firm"), (None, None)]
)
def test_a_survey_equals_taylor_linearisation(data, strata, clusters):
    stratum, unit = data[strata] if strata else 0 * data["row"], data[clusters or "row"]
    sizes = unit.groupby(stratum).transform("nunique").to_numpy()
    kernel = np.where(
        sizes > 1, sizes / np.maximum(sizes - 1, 1) * (same(unit) - same(stratum) / sizes), same(unit)
    )
    # Labels of clusters start again in each stratum, and the last stratum has a single cluster.
    relabelled = data.assign(firm=data["firm"] % 5) if strata else data
    fit = addcomp.fit(FORMULA, relabelled, weights="weight", noise=Survey(strata, clusters))
    assert_allclose(
        fit.covariance.loc[NAMES, NAMES], by_kernel(data, kernel, data["weight"].to_numpy()), rtol=1e-8
    )
    assert fit.df_residual <= unit.nunique() - stratum.nunique()
    plain = addcomp.fit(
        FORMULA, relabelled, weights="weight", noise=Survey(strata, clusters, correction="none")
    )
    assert_allclose(plain.df_coefficients, unit.nunique() - stratum.nunique())


@pytest.mark.parametrize(
    "noise",
    [
        Clustered("few"),
        Clustered("firm", "year"),
        Serial("day", "few"),
        Survey("stratum", "firm"),
        Survey("stratum"),
    ],
)
@pytest.mark.parametrize("dask", [False, True])
def test_chunks_and_saved_files_give_the_fit_from_memory(data, noise, dask, tmp_path):
    shuffled = (
        data.assign(firm="f" + data["firm"].astype(str)).sample(frac=1, random_state=1).sort_values("x")
    )
    (tmp_path / "parts").mkdir()
    for part, rows in enumerate(np.split(np.arange(ROWS), [5, 200])):
        shuffled.iloc[rows].to_parquet(tmp_path / "parts" / f"{part}.parquet")
    source = dd.from_pandas(shuffled, npartitions=3) if dask else tmp_path / "parts"
    addcomp.fit("z ~ s(x) + v + t", source, noise=noise, weights="weight").save(tmp_path / "fit")
    fits = (
        addcomp.load(tmp_path / "fit"),
        addcomp.fit("z ~ s(x) + v + t", data, noise=noise, weights="weight"),
    )
    assert_allclose(*(fit.coefficients for fit in fits), rtol=1e-5)
    assert_allclose(*(fit.curve([-1, 1]) for fit in fits), rtol=1e-3)


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        (lambda: Clustered("firm", correction="CR3"), "'CR1' or 'CR2'"),
        (lambda: Clustered("firm", np.zeros(ROWS)), "two clusters"),
        (lambda: Serial(lags=-1), "whole number"),
        (lambda: Serial("year"), "series="),
        (lambda: Survey("firm", "firm"), "single cluster"),
        (lambda: Survey(correction="CR1"), "'auto' or 'none'"),
    ],
)
def test_bad_designs_are_named(data, noise, message):
    with pytest.raises(addcomp.AddcompError, match=message):
        addcomp.fit(FORMULA, data, noise=noise())


@pytest.mark.parametrize(("noise", "message"), [(AR1("day"), "Use Serial"), (Serial(), "order=")])
def test_orders_that_need_all_rows_are_refused_for_chunks(data, noise, message):
    with pytest.raises(addcomp.AddcompError, match=message):
        addcomp.fit(FORMULA, dd.from_pandas(data, npartitions=2), noise=noise)


def test_the_degrees_of_a_mixture_give_its_quantile():
    assert mixture_degrees(np.ones(3)) == pytest.approx(3, rel=1e-3)
    random, weights = np.random.default_rng(0), np.array([0.8, 0.1, 0.06, 0.04])
    ratios = np.abs(random.standard_normal(200_000)) / np.sqrt(random.chisquare(1, (200_000, 4)) @ weights)
    assert np.mean(ratios > stats.t.ppf(0.975, mixture_degrees(weights))) == pytest.approx(0.05, abs=0.002)


@pytest.mark.parametrize("correction", ["auto", "CR1"])
def test_a_negative_two_way_variance_makes_no_finding(correction):
    pvalues, noise = [], Clustered("worker", "year", correction=correction)
    for seed in range(30):
        table = labour_market(40, 8, seed=seed)
        table["z"] = np.random.default_rng(999 + seed).standard_normal(len(table))
        pvalues.append(addcomp.fit("z ~ s(year) + (1 | industry)", table, noise=noise).test("zero").pvalue)
    assert np.min(pvalues) > 1e-4
    assert 0.25 < np.median(pvalues) < 0.8
