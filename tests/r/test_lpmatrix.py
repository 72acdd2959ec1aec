"""With fixed spaces, every report equals what a user of mgcv computes from its prediction matrix."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import addcomp

pytestmark = pytest.mark.r

AT = np.array([0.15, 0.5, 0.8])
MGCV = """function(data, x, w, family) {
  pad <- function(edges) c(edges[1] - 3:1, edges, edges[length(edges)] + 1:3)
  data$g <- factor(data$g)
  family <- list(gaussian = gaussian(), binomial = binomial(), poisson = poisson())[[family]]
  formula <- z ~ s(x, bs = "bs", k = 6, fx = TRUE, by = g) + s(w, bs = "bs", k = 5, fx = TRUE) + g + offset(o)
  mgcv::gam(formula, family, data, weights = weight, knots = list(x = pad(x), w = pad(w)), epsilon = 1e-13)
}"""


def in_r(data):
    from rpy2.robjects import DataFrame, FloatVector, StrVector

    return DataFrame({name: (StrVector if name == "g" else FloatVector)(data[name]) for name in data})


@pytest.fixture(scope="module", params=["gaussian", "poisson", "binomial"])
def case(request, tmp_path_factory):
    from rpy2.robjects import FloatVector, r

    family, random = request.param, np.random.default_rng(0)
    x, w, o = random.uniform(size=(3, 900))
    data = pd.DataFrame({"x": x, "w": x + w, "o": o, "g": random.choice(["a", "b"], 900)})
    link = np.sin(4 * x) + np.cos(3 * data.w) + o + (data.g == "b") * x
    drawn = {"gaussian": random.normal(link), "poisson": random.poisson(np.exp(link))}
    data = data.assign(
        z=drawn.get(family, random.binomial(1, expit(link))), weight=random.integers(1, 4, 900)
    )
    formula = "z ~ s(x, df=5, by=g) + s(w, df=4) + offset(o)"
    fit = addcomp.fit(formula, data, family=family, weights="weight", noise="equal")
    peer = r(MGCV)(in_r(data), *(FloatVector(fit.knots[name]) for name in "xw"), family)
    fit.save(path := tmp_path_factory.mktemp("fits") / "fit")
    return SimpleNamespace(
        fit=addcomp.load(path),
        data=data,
        shares=data.weight.to_numpy() / data.weight.sum(),
        matrix=lambda new: np.array(r("predict")(peer, in_r(new), type="lpmatrix")),
        beta=np.array(r("coef")(peer)),
        covariance=np.array(r("vcov")(peer)),
        link=fit._model.family.link,
        # Two iterations that stop on the deviance agree to about its root.
        tolerance=1e-8 if family == "gaussian" else 1e-5,
    )


def check(case, table, estimates, gradient):
    assert_allclose(table["estimate"], estimates, rtol=case.tolerance)
    assert_allclose(table["se"] ** 2, np.diag(gradient @ case.covariance @ gradient.T), rtol=case.tolerance)


def adjusted(case, **values):
    matrix = case.matrix(case.data.assign(**values))
    link = matrix @ case.beta + case.data.o.to_numpy()
    return case.shares @ case.link.inverse(link), (case.shares * case.link.slope(link)) @ matrix


def test_predictions(case):
    new = case.data[:20]
    matrix = case.matrix(new)
    link = matrix @ case.beta + new.o.to_numpy()
    check(case, case.fit.predict(new, se=True, scale="link"), link, matrix)
    check(
        case, case.fit.predict(new, se=True), case.link.inverse(link), case.link.slope(link)[:, None] * matrix
    )


def test_adjusted_means_with_their_contrasts_and_covariance(case):
    (a, rows_a), (b, rows_b) = (
        map(np.array, zip(*(adjusted(case, x=x, g=g) for x in AT), strict=True)) for g in "ab"
    )
    check(case, case.fit.curve(AT, group="b", scale="response"), b, rows_b)
    check(case, case.fit.difference("b", "a", AT, scale="response"), b - a, rows_b - rows_a)
    contrast = case.fit.curve(AT[1:], reference=AT[0], group="a", scale="response")
    check(case, contrast, a[1:] - a[0], rows_a[1:] - rows_a[0])
    expected = rows_b @ case.covariance @ rows_b.T
    found = case.fit.curve_covariance(AT, group="b", scale="response")
    assert_allclose(found, expected, atol=case.tolerance * expected.max())


def test_the_derivative_of_an_adjusted_mean(case):
    (up, rows_up), (down, rows_down) = (adjusted(case, x=0.45 + step, g="a") for step in (1e-6, -1e-6))
    table = case.fit.curve([0.45], derivative=1, group="a", scale="response")
    check(case, table, (up - down) / 2e-6, (rows_up - rows_down)[None] / 2e-6)


def test_the_mean_slope(case):
    own = case.data[case.data.g == "b"]
    step = np.where(own.x < 0.5, 1e-5, -1e-5)  # inwards, since the curve is only a line beyond its ends
    rows = [case.matrix(own.assign(x=own.x + multiple * step)) for multiple in range(4)]
    derivatives = np.tensordot([-11 / 6, 3, -3 / 2, 1 / 3], rows, 1) / step[:, None]
    row = np.average(derivatives, axis=0, weights=own.weight)
    check(case, case.fit.slope(group="b"), row @ case.beta, row[None])


def test_another_term(case):
    rows = case.matrix(case.data[:3].assign(x=0.5, g="a", w=[1.0, 0.5, 1.5]))
    check(
        case,
        case.fit.term("w").curve([0.5, 1.5], reference=1),
        (rows[1:] - rows[0]) @ case.beta,
        rows[1:] - rows[0],
    )
