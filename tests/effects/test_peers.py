"""With fixed spaces, the fits are those of fixest, lme4 and nlme."""

from itertools import product

import numpy as np
import pytest
from grouped import labour_market
from numpy.testing import assert_allclose

import addcomp
from addcomp import AR1, Clustered

pytestmark = pytest.mark.r

CUBIC = "x + I(x^2) + I(x^3) + v"
AT = np.array([-1.0, 0.5, 2.0])
CONTRASTS = AT[:, None] ** [1, 2, 3]


@pytest.fixture(scope="module")
def data():
    """One connected market, since under clustering fixest does not count the connected groups."""
    return labour_market(1800, 320)


@pytest.fixture(scope="module")
def r(data, tmp_path_factory):
    from rpy2.robjects import r

    data.to_csv(path := tmp_path_factory.mktemp("panel") / "d.csv", index=False)
    r(f'd <- read.csv("{path}")')
    return lambda code: np.array(r(code))


def assert_same_terms(fit, r, rtol, coefficients="coef(m)"):
    """Compare v's coefficient and three contrasts of the curve, with their errors."""
    beta, covariance = r(coefficients)[-4:], r("as.matrix(vcov(m))")[-4:, -4:]
    curve = fit.curve(AT, reference=0)
    assert_allclose(curve.estimate, CONTRASTS @ beta[:3], rtol=rtol)
    assert_allclose(curve.se, np.sqrt((CONTRASTS @ covariance[:3, :3] @ CONTRASTS.T).diagonal()), rtol=rtol)
    assert_allclose(fit.coefficients.loc["v"].iloc[:2], [beta[3], covariance[3, 3] ** 0.5], rtol=rtol)


@pytest.mark.parametrize(
    ("factors", "cluster"),
    [
        *product(["worker + firm", "worker + firm + year"], [None, "worker", "firm"]),
        ("worker + firm + industry^year", None),
    ],
)
@pytest.mark.parametrize("weights", [None, "w"])
def test_absorbed_factors_equal_fixest(data, r, factors, cluster, weights):
    noise = Clustered(cluster, correction="CR1") if cluster else "equal"
    fit = addcomp.fit(f"y ~ s(x, df=3) + v | {factors}", data, noise=noise, weights=weights)
    r(f"""m <- fixest::feols(y ~ {CUBIC} | {factors}, d, vcov = {f"~{cluster}" if cluster else '"iid"'},
        weights = {"~w" if weights else "NULL"}, fixef.rm = "none", fixef.tol = 1e-11, notes = FALSE,
        ssc = fixest::ssc(K.exact = {"F" if cluster else "T"})); 0""")
    assert_same_terms(fit, r, 1e-6)
    assert_allclose(fit.fitted, r("fitted(m)"), atol=1e-6)


@pytest.mark.parametrize(
    ("terms", "weights"),
    [
        ("(1 | worker)", None),
        ("(1 | worker)", "w"),
        ("(1 + year | worker)", None),
        ("(1 + year || worker)", None),
        ("(1 | worker) + (1 | firm)", None),
        ("(1 + year | worker) + (1 | firm)", "w"),
        ("(1 | firm/worker)", None),
    ],
)
def test_random_effects_equal_lme4(data, r, terms, weights):
    fit = addcomp.fit(f"y ~ s(x, df=3) + v + {terms}", data, noise="equal", weights=weights)
    r(f"""m <- lme4::lmer(y ~ {CUBIC} + {terms}, d, weights = {weights or "NULL"},
        control = lme4::lmerControl("bobyqa", optCtrl = list(rhoend = 1e-9))); 0""")
    assert_same_terms(fit, r, 1e-4, "lme4::fixef(m)")
    variances = r("as.data.frame(lme4::VarCorr(m))$vcov")
    assert_allclose(np.sort([*fit.variances.variance, fit.sigma2]), np.sort(variances), rtol=1e-4, atol=1e-6)
    assert_allclose(fit.fitted, r("fitted(m)"), atol=1e-4)


def test_predicted_effects_equal_lme4s(data, r):
    fit = addcomp.fit("y ~ s(x, df=3) + v + (year | worker)", data, noise="equal")
    theirs = r(f"as.matrix(lme4::ranef(lme4::lmer(y ~ {CUBIC} + (year | worker), d))$worker)")
    assert_allclose(fit.effects().estimate, theirs.ravel(), atol=1e-3)


def test_random_intercepts_with_serial_noise_equal_nlme(data, r):
    noise = AR1("year", series="worker")
    fit = addcomp.fit("y ~ s(x, df=3) + v + (1 | worker)", data, noise=noise)
    r(f"""m <- nlme::lme(y ~ {CUBIC}, d, ~ 1 | worker, nlme::corAR1(form = ~ year | worker),
        control = list(opt = "optim", msTol = 1e-14)); 0""")
    assert_same_terms(fit, r, 1e-4, "nlme::fixef(m)")
    theirs = r("c(coef(m$modelStruct$corStruct, FALSE), nlme::getVarCov(m), m$sigma^2)")
    assert_allclose([fit.rho, fit.variances.variance[0], fit.sigma2], theirs, rtol=1e-3)


@pytest.mark.parametrize(("family", "response"), [("poisson", "count"), ("binomial", "yes")])
def test_absorbed_factors_under_a_family_equal_fixest(r, tmp_path, family, response):
    data = labour_market(400, 20)
    data.to_csv(tmp_path / "e.csv", index=False)
    noise = Clustered("worker", correction="CR1")
    with pytest.warns(addcomp.AddcompWarning, match="Dropped"):
        fit = addcomp.fit(f"{response} ~ s(x, df=3) + v | worker + firm", data, family=family, noise=noise)
    r(f"""m <- fixest::feglm({response} ~ {CUBIC} | worker + firm, read.csv("{tmp_path}/e.csv"), "{family}",
        ~worker, fixef.rm = "infinite_coef", glm.tol = 1e-12, fixef.tol = 1e-11, notes = FALSE); 0""")
    assert_same_terms(fit, r, 1e-5)
    assert np.flatnonzero(np.isfinite(fit.fitted)).tolist() == (r("fixest::obs(m)") - 1).tolist()


@pytest.mark.parametrize(("family", "response"), [("poisson", "count"), ("binomial", "yes")])
def test_random_effects_under_a_family_are_near_those_of_quadrature(data, r, family, response):
    fit = addcomp.fit(f"{response} ~ s(x, df=3) + v + (1 | worker)", data, family=family, noise="equal")
    r(f"m <- lme4::glmer({response} ~ {CUBIC} + (1 | worker), d, {family}, nAGQ = 15); 0")
    curve = fit.curve(AT, reference=0)
    assert (np.abs(curve.estimate - CONTRASTS @ r("lme4::fixef(m)[2:4]")) < 0.2 * curve.se).all()
    assert fit.variances.variance[0] == pytest.approx(r("lme4::VarCorr(m)$worker").item(), rel=0.1)
