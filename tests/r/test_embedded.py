"""R inside Python, through rpy2."""

import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import addcomp
from addcomp.r import compare, expose

pytestmark = pytest.mark.r

LIMIT = {"bf.epsilon": 1e-13, "bf.maxit": 5000}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, a, b, w = rng.uniform(0.5, 2, (4, 600))
    g = rng.choice(["p", "q", "r"], 600)
    y = np.sin(4 * x) + (a + x) ** 2 + (g == "q") * b + rng.normal(0, 0.3, 600)
    return pd.DataFrame({"x": x, "a": a + x, "b": b, "w": w, "g": g, "y": y})


@pytest.fixture(scope="module")
def r():
    from rpy2.robjects import r

    expose()
    return r


@pytest.mark.parametrize("weights", [None, "w"])
def test_fixed_spaces_give_mgcvs_fit_and_the_limit_of_backfitting(data, weights):
    formula = "y ~ s(x, df=8) + s(a, df=6) + s(w, df=2) + g * b + offset(log(w))"
    result = compare(formula, data, weights=weights, backfitting=LIMIT)
    assert (result.table.loc[["mgcv::gam", "mgcv::bam"], "max"] < 1e-8).all()
    assert result.table.loc["gam::gam", "max"] < 1e-6
    assert result.table.loc["gam::gam", "sweeps"] > 2
    assert (result.curves.max(axis=1, skipna=False) - result.curves.min(axis=1) < 1e-6).all()


@pytest.mark.parametrize(
    "terms",
    [
        "s(x, df=6, period=1) + s(a, df=5)",
        "s(x, df=6) + s(b, df=5, period=(0.5, 2))",
        "s(x, df=6) + te(w, b, df=4)",
        "s(x, df=6) + s(a, df=4, by=g)",
    ],
)
def test_terms_that_only_mgcv_has_agree_with_it(data, terms):
    table = compare(f"y ~ {terms}", data).table
    assert table.loc["mgcv::gam", "max"] < 1e-8, table
    assert table.loc["gam::gam", "note"].startswith("gam has no")


def test_backfitting_that_stops_early_is_off_and_says_so(data):
    table = compare("y ~ s(x, df=8) + s(a, df=6)", data, backfitting={"bf.maxit": 2, "maxit": 1}).table
    assert table.loc["gam::gam", "max"] > 1e-4
    assert "convergence not obtained" in table.loc["gam::gam", "note"]


def test_names_are_never_code_and_dates_and_gaps_reach_every_peer(data):
    name = "$x^$ ); stop('run'"
    odd = data.assign(**{name: pd.Timestamp("2020") + pd.to_timedelta(100 * data.x, "D")})
    odd.loc[0, "a"] = np.nan
    with pytest.warns(addcomp.AddcompWarning, match="Dropped 1 row") as caught:
        result = compare(f"y ~ s(`{name}`) + s(a) + g", odd)
    assert len(caught) == 1
    assert result.curves.index.dtype.kind == "M"
    assert (result.table["rms"].iloc[1:] < 0.3 * result.curves["addcomp"].std()).all()
    assert result.table.loc["mgcv::gam", "inside"] > 0.8
    ax = result.plot((figure := Figure()).subplots())
    figure.draw_without_rendering()
    assert ax.get_xlabel() == name
    assert [line.get_label() for line in ax.lines] == list(result.curves)


def test_several_curves_are_refused(data):
    with pytest.raises(addcomp.AddcompError, match="one curve"):
        compare("y ~ s(x, by=g)", data)


def test_exposed_functions_give_pythons_numbers(r):
    data = {name: np.array(r["mtcars"].rx2(name)) for name in ("mpg", "wt", "cyl")}
    fit = addcomp.fit("mpg ~ s(wt) + factor(cyl)", data, method="select")
    r("coded <- transform(mtcars, cyl = factor(cyl))")
    r("fit <- addcomp_fit(mpg ~ s(wt) + cyl, coded, method = 'select', workers = 1)")
    np.testing.assert_allclose(r("addcomp_component(fit, 2:3)$upper"), fit.curve([2, 3])["upper"], atol=1e-12)
    np.testing.assert_allclose(r("addcomp_predict(fit, mtcars)"), fit.predict(data), atol=1e-12)
    assert r("addcomp_test(fit, 'linear')$pvalue")[0] == pytest.approx(fit.test("linear").pvalue)
    assert list(r("addcomp_member(fit, 'coefficients')$term")) == ["(Intercept)", "cyl6", "cyl8"]
    assert "Component s(wt)" in r("addcomp_summary(fit)")[0]


def test_the_exposed_framework_takes_matrices(r):
    assert list(r("addcomp_nested_path(1:3, diag(3)[, 3:2], P = c(1, 2, 3))$trace")) == [0, 9, 13]
    selected = r("addcomp_select(c(5, 4, 0.1), addcomp_option('Nested', diag(3)), sigma2 = 1)$estimate")
    assert list(selected) == pytest.approx([5, 4, 0])


def test_errors_and_warnings_of_exposed_functions_are_r_conditions(r):
    assert "speed" in r("tryCatch(addcomp_fit(dist ~ s(sped), cars), addcomp_error = conditionMessage)")[0]
    assert "37" in r("tryCatch(addcomp_fit(Ozone ~ s(Temp), airquality), warning = conditionMessage)")[0]


@pytest.fixture(scope="module")
def holds(r):
    """Assert that two R expressions are equal, where `d` is a table and `curve` fits it."""
    r("""
        set.seed(1)
        d <- data.frame(h = runif(300, 0, 24), id = sample(60, 300, TRUE))
        d$y <- sin(d$h * pi / 12) + rnorm(300)
        curve <- function(...) addcomp_component(suppressWarnings(addcomp_fit(...)))[-1]
    """)

    def check(found, wanted):
        assert list(r(f"as.character(all.equal({found}, {wanted}, tolerance = 1e-6))")) == ["TRUE"]

    return check


@pytest.mark.parametrize(
    ("found", "wanted"),
    [
        (
            "y ~ s(h, bs = 'cc'), d, knots = list(h = c(0, 24))",
            "'y ~ s(h, period=(0, 24))', d",
        ),
        (
            "y ~ s(h, bs = 'cc', period = 1), transform(d, h = hms::hms(hours = h))",
            "y ~ s(h, period = 24), d",
        ),
        (
            "y ~ s(h), transform(d, h = haven::labelled_spss(replace(h, 1:9, 99), na_values = 99))",
            "y ~ s(h), d[-(1:9), ]",
        ),
        (
            "y ~ s(h) + factor(id), transform(d, id = bit64::as.integer64('1234567890123456789') + id)",
            "y ~ s(h) + factor(id), d",
        ),
    ],
)
def test_exposed_functions_read_knots_and_classed_columns(holds, found, wanted):
    holds(f"curve({found})", f"curve({wanted})")


def test_exposed_functions_convert_units_and_keep_zones(r, holds):
    r("fit <- addcomp_fit(y ~ s(h), transform(d, h = units::set_units(h, 'm')))")
    r("cm <- units::set_units(100 * d$h, 'cm')")
    holds("addcomp_predict(fit, data.frame(h = cm))", "fit$fitted.values")
    holds("addcomp_component(fit, cm)", "addcomp_component(fit, d$h)")
    r("fit <- addcomp_fit(y ~ s(t), transform(d, t = as.POSIXct('2020-01-01', tz = 'UTC+3') + 3600 * h))")
    holds("format(addcomp_component(fit, '2020-01-01 12:30')$x, '%H:%M %z')", "'12:30 -0300'")


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("replace(d$id, 1, '.')", "'v' holds numbers, but is text because of '.'"),
        ("cbind(d$id, 1)", "a matrix"),
    ],
)
@pytest.mark.parametrize("term", ["v", "."])
def test_exposed_functions_name_a_column_that_would_be_misread(r, holds, column, message, term):
    r(f"odd <- d; odd$v <- {column}")
    assert message in r(f"tryCatch(addcomp_fit(y ~ s(h) + {term}, odd), addcomp_error = conditionMessage)")[0]


def test_a_process_that_used_both_directions_ends(run):
    code = """
import addcomp.r, numpy as np
x = np.linspace(0, 1, 50)
addcomp.r.compare("y ~ s(x)", {"x": x, "y": np.sin(99 * x)})
addcomp.r.expose()
from rpy2.robjects import r
print(r("addcomp_fit(dist ~ s(speed), cars)$nobs")[0])
"""
    assert float(run(sys.executable, "-c", code)) == 50
