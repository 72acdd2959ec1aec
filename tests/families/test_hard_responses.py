"""Separation, places without events, and responses that a family cannot have."""

import numpy as np
import pytest
from family_data import table

import addcomp
from addcomp import AddcompError, AddcompWarning

DATA = table()
EVENTS = [("binomial", "binary", "binary"), ("poisson", "count", "count"), ("negbin", "spread", "spread")]
EVENTS += [("cox", "Surv(stop, event)", "event")]


def without_events(column, where):
    return DATA.assign(**{column: DATA[column] * ~where})


@pytest.mark.parametrize("level", ["a", "c"])
@pytest.mark.parametrize(("family", "response", "column"), EVENTS)
def test_a_level_without_events_is_named_and_finite(family, response, column, level):
    data = without_events(column, DATA.g == level)
    with pytest.warns(AddcompWarning, match=f"g has no events at '{level}'"):
        fit = addcomp.fit(f"{response} ~ s(x) + v + g", data, family=family)
    estimate, se = fit.coefficients.loc["gc", ["estimate", "se"]]
    assert 3 < abs(estimate) < 9
    assert se == pytest.approx(np.sqrt(2 * fit.sigma2), rel=0.15)
    rest = addcomp.fit(f"{response} ~ s(x) + v + g", data[data.g != level], family=family)
    ours, theirs = (each.curve([0.3, 0.9], reference=0.6) for each in (fit, rest))
    assert (abs(ours.estimate - theirs.estimate) < theirs.se).all()
    assert "no events" in str(fit.summary())


@pytest.mark.parametrize("method", ["average", "select"])
@pytest.mark.parametrize("term", ["s(x)", "s(x, df=8)"])
@pytest.mark.parametrize(("family", "response", "column"), EVENTS)
def test_a_stretch_without_events_is_named_and_finite(family, response, column, term, method):
    with pytest.warns(AddcompWarning, match=r"s\(x.* has no events from about 0\.[56]"):
        fit = addcomp.fit(
            f"{response} ~ {term} + v", without_events(column, DATA.x > 0.6), family=family, method=method
        )
    band = fit.curve(np.linspace(0.01, 0.99, 50), reference=0.3)
    assert band.estimate.abs().max() < 40
    assert (band.estimate[band.x > 0.7] < -2).all()
    assert (band.se[band.x > 0.8] > 0.5).all()
    assert band.se[band.x < 0.5].max() < 0.8
    assert abs(band.estimate[5] - (np.sin(5 * band.x[5]) - np.sin(1.5))) < 0.8


@pytest.mark.parametrize("method", ["average", "select"])
@pytest.mark.parametrize(
    ("split", "named"), [("x > 0.5", r"s\(x\)"), ("v > 0.5", "v separates"), ("x + v > 1", "separates")]
)
def test_complete_separation_is_named_and_finite(split, named, method):
    with pytest.warns(AddcompWarning, match=named):
        fit = addcomp.fit(f"({split}) ~ s(x) + v", DATA, family="binomial", method=method)
    assert fit.curve().abs().max().max() < 200
    assert fit.coefficients.estimate.abs().max() < 200
    assert ((fit.fitted > 0.5) == DATA.eval(split)).mean() > 0.97


def test_large_effects_that_are_finite_get_no_prior():
    count = np.random.default_rng(0).poisson(np.exp(DATA.link + 14 * (DATA.g == "c")))
    fit = addcomp.fit("count ~ s(x) + v + g", DATA.assign(count=count), family="poisson")
    assert fit.coefficients.estimate["gc"] == pytest.approx(14, abs=0.2)


def test_the_negative_binomial_on_poisson_counts_is_the_poisson_fit():
    formula = "count ~ s(x) + v + g + offset(log(exposure))"
    negbin, poisson = (addcomp.fit(formula, DATA, family=family) for family in ("negbin", "poisson"))
    np.testing.assert_array_equal(negbin.curve(), poisson.curve())
    assert negbin.theta == np.inf
    assert "this is the Poisson fit" in " ".join(str(negbin.summary()).split())


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("count - (id < 1) * 99 ~ s(x)", "poisson", "is negative in 3 rows"),
        ("count - (id < 1) * 99 ~ s(x)", "negbin", "is negative in 3 rows"),
        ("share + 2 * (id < 2) ~ s(x)", "binomial", "outside 0 to 1 in 6 rows"),
        ("cbind(yes - 99 * (id < 1), no) ~ s(x)", "binomial", "negative count in 3 rows"),
        ("amount * (id > 0) ~ s(x)", "gamma", "is 0 .* in 3 rows"),
        ("0 * count ~ s(x)", "poisson", "no events in the 600 rows"),
        ("x < 2 ~ s(x)", "binomial", "only events in the 600 rows"),
        ("Surv(stop, x > 2) ~ s(x)", "cox", "no events in the 600 rows"),
        ("Surv(start + 999 * (id < 1), stop, event) ~ s(x)", "cox", "not after its start in 3 rows"),
        ("Surv(stop, event + 5 * (id < 1)) ~ s(x)", "cox", "not 0 or 1 .* in 3 rows"),
        ("Surv(stop) ~ s(x)", "cox", r"Write Surv\(time, event\)"),
        ("stop ~ s(x)", "cox", r"needs the response Surv"),
        ("Surv(stop, event) ~ s(x)", "gaussian", "needs family='cox'"),
        ("cbind(yes, no) ~ s(x)", "poisson", "needs family='binomial'"),
        ("count ~ s(x) + strata(g)", "poisson", "belongs to family='cox'"),
        ("Surv(stop, event) ~ s(x) + v:strata(g)", "cox", "on its own"),
        ("g ~ s(x)", "binomial", "two levels, .* it has 3"),
        ("count ~ s(x)", "tweedie", "family must be 'gaussian', 'binomial'"),
        ("count ~ s(x)", None, "family must be"),
    ],
)
def test_a_response_that_cannot_be_fitted_is_refused(formula, family, message):
    with pytest.raises(AddcompError, match=message):
        addcomp.fit(formula, DATA, family=family)
