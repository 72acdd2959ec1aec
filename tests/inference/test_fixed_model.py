"""On a model fixed beforehand, estimates, covariances and tests are those of least squares."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.interpolate import BSpline
from scipy.linalg import toeplitz
from scipy.signal import lfilter

import addcomp

ROWS, AT, REFERENCE = 600, np.array([0.1, 0.45, 0.9]), 0.3


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    x, w, v = random.uniform(size=(3, ROWS))
    cluster, noise = random.integers(40, size=ROWS), lfilter([1], [1, -0.5], random.standard_normal(ROWS))
    z = np.sin(4 * x) + w + noise * (1 + x) + random.standard_normal(40)[cluster]
    columns = {"x": x, "w": (x + w) / 2, "v": 50 + v, "z": z, "cluster": cluster, "time": np.arange(ROWS)}
    return pd.DataFrame(columns).assign(
        g=random.choice(list("abc"), ROWS), weight=1 + 3 * v, unit=np.arange(ROWS) % 200
    )


def splines(fit, name, values, derivative=0):
    edges = fit.knots[name]
    return BSpline(np.r_[[edges[0]] * 3, edges, [edges[-1]] * 3], np.eye(len(edges) + 2), 3)(
        values, derivative
    )[:, 1:]


def design(fit, data, *more):
    levels = pd.get_dummies(data["g"], drop_first=True, dtype=float).to_numpy()
    blocks = [splines(fit, "x", data["x"]), data[["v"]], levels, levels * data[["v"]].to_numpy()]
    return np.column_stack([*blocks, splines(fit, "w", data["w"]), np.ones(ROWS), *more])


def check(fit, expected):
    covariance = expected.cov_params()
    for band, rows in (
        (fit.curve(AT, reference=REFERENCE), splines(fit, "x", AT) - splines(fit, "x", [REFERENCE])),
        (fit.curve(AT, derivative=1), splines(fit, "x", AT, 1)),
        (fit.curve(AT, derivative=2), splines(fit, "x", AT, 2)),
    ):
        np.testing.assert_allclose(band["estimate"], rows @ expected.params[:6], rtol=1e-8)
        np.testing.assert_allclose(band["se"] ** 2, np.diag(rows @ covariance[:6, :6] @ rows.T), rtol=1e-8)
    names = ["v", "gb", "gc", "v:gb", "v:gc"]
    np.testing.assert_allclose(fit.coefficients.loc[names, "estimate"], expected.params[6:11], rtol=1e-8)
    np.testing.assert_allclose(fit.covariance.loc[names, names], covariance[6:11, 6:11], rtol=1e-8)


@pytest.mark.parametrize("absorbed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("noise", ["equal", "heteroscedastic", "clustered"])
def test_covariances_equal_statsmodels(data, noise, weighted, absorbed):
    model, options = {
        "equal": ("equal", {}),
        "heteroscedastic": ("heteroscedastic", {"cov_type": "HC1"}),
        "clustered": (
            addcomp.Clustered("cluster"),
            {"cov_type": "cluster", "cov_kwds": {"groups": data["cluster"]}},
        ),
    }[noise]
    formula = "z ~ s(x, df=6) + s(w, df=5) + v * g" + " + factor(unit)" * absorbed
    fit = addcomp.fit(formula, data, noise=model, weights="weight" if weighted else None)
    columns = design(fit, data, *[np.eye(200)[data["unit"]][:, 1:]] * absorbed)
    expected = sm.WLS(data["z"].to_numpy(), columns, data["weight"].to_numpy() if weighted else 1.0).fit(
        **options
    )
    check(fit, expected)
    np.testing.assert_allclose(fit.fitted, expected.fittedvalues, atol=1e-8)


@pytest.mark.parametrize("series", [None, "half"])
def test_serial_noise_equals_generalised_least_squares(data, series):
    data = data.assign(half=data["time"] >= 250)
    correlation = toeplitz(0.5 ** np.arange(ROWS))
    if series:
        correlation *= np.equal.outer(*[data["half"].to_numpy()] * 2)
    noise = addcomp.AR1("time", 0.5, series)
    fit = addcomp.fit(
        "z ~ s(x, df=6) + s(w, df=5) + v * g",
        data.sample(frac=1, random_state=0),
        noise=noise,
        weights="weight",
    )
    spread = data["weight"].to_numpy() ** -0.5
    check(fit, sm.GLS(data["z"].to_numpy(), design(fit, data), correlation * np.outer(spread, spread)).fit())


def test_the_tests_of_a_quadratic_are_its_f_tests(data):
    fit = addcomp.fit("z ~ s(x, df=2) + v", data, noise="equal")
    columns = np.column_stack([data["x"] ** 2, data["x"], data["v"], np.ones(ROWS)])
    expected = sm.OLS(data["z"].to_numpy(), columns).fit()
    assert fit.test("linear").pvalue == pytest.approx(expected.pvalues[0], rel=1e-8, abs=0)
    line = sm.OLS(data["z"].to_numpy(), columns[:, 1:]).fit()
    both = expected.f_test(np.eye(4)[:2])
    slope = line.tvalues[0] ** 2 * line.scale / expected.scale
    # Bonferroni's bound, where the line has 3/5 of the level and the quadratic 2/5.
    bound = min(stats.f.sf(slope, 1, expected.df_resid) / 0.6, both.pvalue / 0.4)
    assert fit.test("zero").pvalue == pytest.approx(bound, rel=1e-6, abs=0)
