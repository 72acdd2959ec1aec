"""The summary says what was found, in the same words as text and as HTML."""

import html
import re

import numpy as np
import polars as pl
import pytest

import addcomp


def words(fit):
    return " ".join(str(fit.summary()).split())


def test_a_break_is_placed_in_the_variables_own_type(data):
    place = re.search(r"a break, near x = (\S+)", words(addcomp.fit("z ~ s(x) + s(w) + g", data)))
    assert float(place[1]) == pytest.approx(0.4, abs=0.005)
    assert re.search(
        r"near day = 2020-12-2\d Europe/Paris", words(addcomp.fit("z ~ s(day) + s(w) + g", data))
    )


@pytest.mark.parametrize(
    ("shape", "found"),
    [(np.zeros_like, "a flat line"), (lambda w: w, "a straight line"), (np.cos, "a smooth curve")],
)
def test_the_kind_of_curve_is_named(data, shape, found):
    w, noise = np.r_[data.w, data.w], np.r_[data.v, -data.v]  # The noise has no trend, even by chance.
    summary = words(addcomp.fit("z ~ s(w)", {"w": w, "z": shape(w) + noise}))
    assert found in re.search("Found (.*) Weights", summary)[1]


def test_a_selected_model_is_named(data):
    fit = addcomp.fit("z ~ s(w)", data.assign(z=data.w**2 + 0.1 * data.v), method="select")
    assert "Selected a parabola" in words(fit)


def test_on_a_fixed_model_the_figures_are_those_of_least_squares(data):
    import statsmodels.formula.api as smf

    weights = 1 + data.x
    expected = smf.wls("z ~ x + I(x**2) + I(x**3) + w + g", data, weights=weights).fit()
    summary = words(addcomp.fit("z ~ s(x, df=3) + w + g", data, weights=weights, noise="equal"))
    assert f"Residual sd {np.sqrt(expected.scale):.4g} on {expected.df_resid:.1f}" in summary
    assert f"R squared {expected.rsquared:.3f}, adjusted {expected.rsquared_adj:.3f}" in summary
    assert f"w {expected.params['w']:.4g} {expected.bse['w']:.4g}" in summary


def test_r_squared_may_be_negative():
    # The slope is -1 between the series and +1 within them, which is what AR1 weighs most.
    random, row = np.random.default_rng(0), np.arange(600)
    centre, within = random.normal(size=30)[row // 20], 0.3 * random.normal(size=600)
    z = within - centre + 0.05 * random.normal(size=600)
    data = {"x": centre + within, "z": z, "t": row, "series": row // 20}
    fit = addcomp.fit("z ~ s(x)", data, noise=addcomp.AR1("t", series="series", rho=0.99))
    expected = 1 - np.mean(fit.residuals**2) / z.var()
    assert expected < 0
    assert f"R squared {expected:.3f}," in words(fit)


@pytest.mark.parametrize("formula", ["z ~ s(x)", "z ~ s(x, by=g) + s(w) + offset(v)", "w ~ s(x) + v"])
@pytest.mark.parametrize("method", ["average", "select"])
def test_streamed_data_give_the_residual_sd_and_r_squared_of_the_predictions(data, formula, method):
    data = data.assign(weight=1 + data.x).drop(columns="day")
    streamed = addcomp.fit(formula, pl.from_pandas(data).lazy(), weights="weight", method=method)
    squares = data.weight @ (data[streamed.response] - streamed.predict(data)) ** 2
    assert streamed._model.residual_squares == pytest.approx(squares, rel=1e-9)
    in_memory = addcomp.fit(formula, data, weights="weight", method=method)
    assert re.search(r"Residual sd .* adjusted \S+", words(in_memory))[0] in words(streamed)


def test_a_long_factor_is_abridged(data):
    summary = words(addcomp.fit("z ~ s(x) + factor(h) + g", data))
    assert re.search(r"Coefficients Lowest Median Highest factor\(h\) 29 ", summary)
    assert "factor(h)1" not in summary
    assert "g_a" in summary


def test_html_has_the_words_of_the_text_and_escapes_them(data):
    fit = addcomp.fit("z ~ s(`<b>&`, by=g) + s(w) + v", data.rename(columns={"x": "<b>&"}))
    page = fit.summary()._repr_html_()
    assert "<b>" not in page
    assert "<c>" not in page
    assert html.unescape(re.sub("<[^>]*>", " ", page)).split() == words(fit).split()


def test_many_curves_take_a_line_each(data):
    summary = str(addcomp.fit("z ~ s(x, by=factor(h), k=6)", data).summary())
    assert len(summary.splitlines()) < 30 + 30
    assert "shapes are equal" in summary
