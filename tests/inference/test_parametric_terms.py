"""Coefficients, their covariance and the gaps between curves are those of least squares, for any formula."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import addcomp
from addcomp import limits

NUMBERS, FACTORS = ["age", "v"], ["g", "h", "k"]


def table(random, rows=600):
    data = pd.DataFrame({name: random.choice(list("abc")[: 2 + (name != "k")], rows) for name in FACTORS})
    x, noise = random.normal(size=(2, rows))
    return data.assign(x=x, age=random.uniform(20, 60, rows), v=random.lognormal(size=rows), y=x + noise)


def named_column(name, data):
    """The column that a coefficient's name stands for, such as hb:ga:age."""
    parts = [] if name == "(Intercept)" else name.split(":")
    return np.prod(
        [np.ones(len(data)), *(data[p] if p in NUMBERS else data[p[0]] == p[1] for p in parts)], axis=0
    )


def random_terms(random):
    def term():
        names = random.choice(NUMBERS + FACTORS, random.integers(1, 4), replace=False)
        return "".join(name + random.choice(list(":*/")) for name in names)[:-1]

    return " + ".join(term() for _ in range(random.integers(1, 4)))


@pytest.mark.parametrize("seed", range(60))
def test_any_formula_of_factors_and_numbers_equals_least_squares(seed):
    random = np.random.default_rng(seed)
    data, terms = table(random), random_terms(random) if seed else "h/g/age"
    fit = addcomp.fit(f"y ~ s(x, df=1) + {terms}", data, noise="equal")
    columns = [named_column(name, data) for name in fit.coefficients.index]
    expected = sm.OLS(data.y.to_numpy(), np.column_stack([*columns, data.x - data.x.mean()])).fit()
    assert_allclose(fit.fitted, expected.fittedvalues, atol=1e-7)
    assert_allclose(fit.coefficients.estimate, expected.params[:-1], atol=1e-7)
    assert_allclose(fit.covariance, expected.cov_params()[:-1, :-1], atol=1e-7)


@pytest.mark.parametrize("terms", ["v*g", "g*h", "g*h*v", "s(v, by=g, df=3)", "g:age + h"])
def test_a_difference_holds_other_variables_at_their_mean_over_the_rows(terms):
    data = table(np.random.default_rng(0))
    data["y"] += (data.g == "b") * (3 * data.v + 2 * (data.h == "a") + data.age / 10)
    data.loc[0, "v"] = 30
    fit = addcomp.fit(f"y ~ s(x, by=g) + {terms}", data)
    expected = (fit.predict(data.assign(g="b", x=0.3)) - fit.predict(data.assign(g="a", x=0.3))).mean()
    assert fit.difference("b", "a", [0.3]).estimate.item() == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("size", ["", ", df=3"])
@pytest.mark.parametrize(
    "noise", ["equal", "heteroscedastic", addcomp.Clustered("i"), addcomp.Clustered("pair")]
)
def test_absorbing_a_factor_changes_no_result(monkeypatch, noise, size):
    random = np.random.default_rng(1)
    data = table(random, 398).assign(i=np.arange(398) // 2, pair=np.arange(398) // 4)
    data["y"] += random.normal(size=199)[data.i]
    formula = f"y ~ s(x{size}) + s(age{size}) + v + factor(i)"
    listed = addcomp.fit(formula, data, noise=noise)
    monkeypatch.setattr(limits, "ABSORB_FROM", 100)
    absorbed = addcomp.fit(formula, data, noise=noise)
    assert_allclose(absorbed.coefficients.loc["v"], listed.coefficients.loc["v"], rtol=1e-6)
    assert_allclose(absorbed.curve([-1, 1]), listed.curve([-1, 1]), rtol=1e-6)
    assert absorbed.sigma2 == pytest.approx(listed.sigma2)
    assert absorbed.test("linear").pvalue == pytest.approx(listed.test("linear").pvalue, abs=1e-3)


def test_a_level_that_lacks_a_cell_leaves_each_level_its_own_mean_of_that_term():
    data = table(np.random.default_rng(0)).query("g != 'c' or k == 'a'")
    data = data.assign(y=data.y + 3 * (data.k == "b") * (data.g == "b") * data.v)
    fit = addcomp.fit("y ~ s(x, by=g) + g:k:v", data)

    def height(level):
        every, own = (rows.assign(g=level, x=0.3) for rows in (data, data[data.g == level]))
        full = fit.predict(every.assign(k="a", v=every.v * (every.k == "a")))
        return full.mean() + (fit.predict(own) - fit.predict(own.assign(v=own.v * (own.k == "a")))).mean()

    assert fit.difference("b", "a", [0.3]).estimate.item() == pytest.approx(height("b") - height("a"))
