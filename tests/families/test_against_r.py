"""With fixed spaces, a family's fit is that of glm, MASS::glm.nb and survival::coxph."""

import numpy as np
import pytest
from family_data import table

import addcomp

pytestmark = pytest.mark.r

DATA = table()
AT = np.array([0.1, 0.35, 0.6, 0.9])
CONTROL = "control = glm.control(1e-15, 200)"
COX = "control = coxph.control(1e-13, 1e-14, 100)"


def in_r(call, fit, extra="NULL"):
    """Fit `call`, in which B is the fit's spline basis, and return what both programs report."""
    import rpy2.robjects as ro
    from rpy2.robjects import pandas2ri

    code = f"""function(d, knots, at) {{
      suppressMessages(library(survival))
      basis <- function(x) splines::bs(x, knots = knots[-c(1, length(knots))], Boundary.knots = range(knots))
      d$B <- scale(basis(d$x), apply(basis(d$x), 2, weighted.mean, d$given), FALSE)
      fit <- suppressWarnings({call})
      own <- startsWith(names(coef(fit)), "B")
      change <- sweep(basis(at), 2, basis(0.5))
      list(
        coef(fit)[!own], vcov(fit)[!own, !own], change %*% coef(fit)[own],
        sqrt(diag(change %*% vcov(fit)[own, own] %*% t(change))), as.numeric({extra})
      )
    }}"""
    given = fit._sample.weights
    with (ro.default_converter + pandas2ri.converter).context() as converter:
        data = converter.py2rpy(DATA.assign(given=1.0 if given is None else given))
    return [np.asarray(each) for each in ro.r(code)(data, ro.FloatVector(fit.knots["x"]), ro.FloatVector(AT))]


def assert_agrees(fit, theirs):
    curve = fit.curve(AT, reference=0.5)
    ours = fit.coefficients["estimate"], fit.covariance, curve["estimate"], curve["se"]
    for mine, other in zip(ours, theirs, strict=False):
        np.testing.assert_allclose(np.ravel(mine), other.ravel(), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("method", ["average", "select"])
@pytest.mark.parametrize(
    ("family", "r_family", "response", "more", "weights"),
    [
        ("binomial", "binomial", "binary", "", None),
        ("binomial", "binomial", "cbind(yes, no)", "", None),
        ("binomial", "binomial", "share", "+ offset(exposure)", "trials"),
        ("quasibinomial", "quasibinomial", "share", "", "trials"),
        ("poisson", "poisson", "count", "+ offset(log(exposure))", None),
        ("quasipoisson", "quasipoisson", "count", "", "w"),
        ("gamma", "Gamma('log')", "amount", "+ offset(log(exposure))", "w"),
    ],
)
def test_it_equals_glm(family, r_family, response, more, weights, method):
    formula = f"{response} ~ s(x, df=5) + v + g {more}"
    noise = (
        "equal" if weights == "w" else "auto"
    )  # These weights are not precisions, and the default sees it.
    fit = addcomp.fit(formula, DATA, family=family, weights=weights, method=method, noise=noise)
    call = f"glm({response} ~ B + v + g {more}, {r_family}, d, weights = {weights or 'NULL'}, {CONTROL})"
    theirs = in_r(call, fit, "c(fit$deviance, fit$null.deviance, fitted(fit), residuals(fit))")
    assert_agrees(fit, theirs)
    ours = np.r_[fit.deviance, fit.null_deviance, fit.fitted, fit.deviance_residuals]
    np.testing.assert_allclose(ours, theirs[-1], rtol=1e-6, atol=1e-7)


def test_the_family_s_own_variance_can_be_asked_for():
    fit = addcomp.fit("spread ~ s(x, df=5) + v + g", DATA, family="poisson", noise="equal")
    assert_agrees(fit, in_r(f"glm(spread ~ B + v + g, poisson, d, {CONTROL})", fit))


@pytest.mark.parametrize("weights", [None, "w"])
def test_it_equals_glm_nb(weights):
    terms = "v + g + offset(log(exposure))"
    fit = addcomp.fit(f"spread ~ s(x, df=5) + {terms}", DATA, family="negbin", weights=weights, noise="equal")
    call = f"MASS::glm.nb(spread ~ B + {terms}, d, weights = {weights or 'NULL'}, {CONTROL})"
    theirs = in_r(call, fit, "c(fit$theta, fit$deviance)")
    assert_agrees(fit, theirs)
    np.testing.assert_allclose([fit.theta, fit.deviance], theirs[-1], rtol=1e-6)


@pytest.mark.parametrize(
    ("response", "more", "weights"),
    [
        ("Surv(stop, event)", "", None),
        ("Surv(amount, event + 1)", "+ offset(exposure)", None),
        ("Surv(start, stop, event)", "+ strata(centre)", None),
        ("Surv(start, stop, event)", "+ strata(centre, binary)", "w"),
    ],
)
def test_it_equals_coxph(response, more, weights):
    formula = f"{response} ~ s(x, df=5) + v + g {more}"
    fit = addcomp.fit(formula, DATA, family="cox", weights=weights, noise="equal" if weights else "auto")
    call = f"coxph({response} ~ B + v + g {more}, d, weights = {weights or 'NULL'}, {COX})"
    theirs = in_r(call, fit, "c(2 * diff(fit$loglik), residuals(fit), residuals(fit, 'deviance'))")
    assert_agrees(fit, theirs)
    np.testing.assert_allclose(fit.residuals, theirs[-1][1 : 1 + len(DATA)], atol=1e-7)
    np.testing.assert_allclose(fit.null_deviance - fit.deviance, theirs[-1][0], rtol=1e-8)
    if weights is None:
        np.testing.assert_allclose(fit.deviance_residuals, theirs[-1][1 + len(DATA) :], atol=1e-6)


@pytest.mark.parametrize(
    ("noise", "argument"),
    [
        ("heteroscedastic", "id = seq_along(x), robust = TRUE"),
        (addcomp.Clustered("id", correction="CR1"), "cluster = id"),
    ],
)
def test_the_robust_covariance_is_that_of_coxph_times_its_small_sample_factor(noise, argument):
    formula = "Surv(start, stop, event) ~ {} + v + g + strata(centre)"
    fit = addcomp.fit(formula.format("s(x, df=5)"), DATA, family="cox", noise=noise, weights="w")
    theirs = in_r(f"coxph({formula.format('B')}, d, weights = w, {argument}, {COX})", fit)
    factor = 600 / 591 if noise == "heteroscedastic" else 200 / 199 * 599 / 591
    np.testing.assert_allclose(fit.covariance, factor * theirs[1], rtol=1e-6)


def test_survival_curves_equal_survfit():
    fit = addcomp.fit("Surv(stop, event) ~ s(x, df=5) + v + g + strata(centre)", DATA, family="cox")
    call = f"coxph(Surv(stop, event) ~ B + v + g + strata(centre), d, {COX}, model = TRUE)"
    theirs = in_r(call, fit, "summary(survfit(fit, d[1:4, ]), c(0.5, 3, 12.5))$surv")
    np.testing.assert_allclose(
        fit.survival(DATA[:4], [0.5, 3, 12.5]).T.to_numpy().ravel(), theirs[-1], rtol=1e-6
    )


@pytest.mark.parametrize(
    ("family", "formula", "peers"),
    [
        ("binomial", "cbind(yes, no) ~ s(x, df=5) + g", 3),
        ("poisson", "count ~ s(x, df=5) + s(v, df=4) + offset(log(exposure))", 3),
        ("cox", "Surv(amount, event) ~ s(x, df=5) + v + strata(centre)", 1),
    ],
)
def test_compare_takes_families(family, formula, peers):
    from addcomp.r import compare

    table = compare(formula, DATA, family=family).table
    assert (table["max"].iloc[1 : 1 + peers] < 1e-3).all(), table
