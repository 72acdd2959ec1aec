"""Rubin's rules, against their definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import t

import addcomp

AT = [0.2, 0.6, 0.9]


@pytest.fixture
def fits(data):
    random = np.random.default_rng(1)
    filled = (data.assign(x=data.x.where(data.h > 3, random.uniform(size=600))) for _ in range(4))
    return [addcomp.fit("z ~ s(x, by=g) + s(w) + v", each) for each in filled]


def rubin(tables, complete):
    estimates, m = np.array([table.estimate for table in tables]), len(tables)
    between = (1 + 1 / m) * estimates.var(0, ddof=1)
    total = np.mean([table.se**2 for table in tables], 0) + between
    share = between / total
    observed = (complete + 1) / (complete + 3) * complete * (1 - share)
    return estimates.mean(0), np.sqrt(total), 1 / (share**2 / (m - 1) + 1 / observed)


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.curve(AT),
        lambda fit: fit.curve(AT, reference=0.1),
        lambda fit: fit.curve(AT, scale="response"),
        lambda fit: fit.difference("_a", "<c>", AT),
        lambda fit: fit.slope(),
    ],
)
def test_estimates_errors_and_degrees_of_freedom(fits, ask):
    estimate, se, degrees = rubin([ask(fit) for fit in fits], min(fit.df_residual for fit in fits))
    table = ask(addcomp.pool(fits))
    assert_allclose(
        table[["estimate", "se", "upper"]].T, [estimate, se, estimate + t.ppf(0.975, degrees) * se]
    )


def test_coefficients_whole_curves_and_other_terms(fits):
    pooled = addcomp.pool(fits)
    expected = rubin([fit.coefficients for fit in fits], min(fit.df_residual for fit in fits))
    assert_allclose(pooled.coefficients[["estimate", "se", "df"]].T, expected)
    curves = np.array([fit.component(AT, group="_a") for fit in fits])
    within = np.mean([fit.curve_covariance(AT, group="_a") for fit in fits], 0)
    assert_allclose(pooled.curve_covariance(AT, group="_a"), within + 1.25 * np.cov(curves.T))
    assert_allclose(pooled.component(AT, group="_a"), curves.mean(0))
    assert (pooled.curve(AT, simultaneous=True).upper > pooled.curve(AT).upper).all()
    assert_allclose(pooled.term("w").component([0]), np.mean([fit.term("w").component([0]) for fit in fits]))
    assert len(pooled.plot().get_legend().get_texts()) == len(pooled.maximum()) == 3


def test_ratios_are_pooled_as_logarithms(data):
    fits = [
        addcomp.fit("I(z + 4 * v > 2) ~ s(x, k=4)", data[start::2], family="binomial") for start in (0, 1)
    ]
    pooled, columns = addcomp.pool(fits), ["estimate", "lower", "upper"]
    assert_allclose(pooled.curve(AT, scale="ratio")[columns], np.exp(pooled.curve(AT)[columns]))


def test_fits_that_agree_keep_their_p_value(fits):
    assert addcomp.pool([fits[0]] * 3).test("equal").pvalue == pytest.approx(
        fits[0].test("equal").pvalue, rel=1e-3
    )


def test_other_models_are_refused(fits, data):
    with pytest.raises(addcomp.AddcompError, match=r"the formula is .* in number 2"):
        addcomp.pool([fits[0], addcomp.fit("z ~ s(x, by=g)", data)])
    with pytest.raises(addcomp.AddcompError, match="two or more"):
        addcomp.pool(fits[0])
