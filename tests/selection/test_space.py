"""The additive estimator, from the data to the curve, against the n-by-n definitions."""

import definitions
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import make_interp_spline
from scipy.special import ndtr

import addcomp
from addcomp.design.basis import Basis

ROWS, SIGMA2, THETA = 120, 0.09, 1.2
FORMULA = "z ~ s(x) + s(w, df=6) + v + g"


def simulate(correlation):
    rng = np.random.default_rng(5)
    normal = np.sqrt(correlation) * rng.standard_normal(ROWS)
    x, w, v = ndtr(normal + np.sqrt(1 - correlation) * rng.standard_normal((3, ROWS)))
    g = rng.choice(["a", "b", "c"], ROWS)
    z = (
        np.sin(7 * x)
        + (x > 0.5)
        + np.cos(4 * w)
        + v
        + (g == "b")
        + np.sqrt(SIGMA2) * rng.standard_normal(ROWS)
    )
    return pd.DataFrame({"x": x, "w": w, "v": v, "g": g, "z": z})


def interpolated(x, edges, function):
    """The cubic splines on `edges` that match a function of u in [0, 1] at Greville's abscissae."""
    knots = np.r_[[edges[0]] * 3, edges, [edges[-1]] * 3]
    centres = Basis.splines(edges).centres
    return make_interp_spline(centres, function((centres - edges[0]) / np.ptp(edges)), t=knots)(x)


def polynomials(x, edges):
    return definitions.nested(interpolated(x, edges, lambda u: (u[:, None] - 0.5) ** np.arange(1, 7)))


def cosines(x, edges):
    return definitions.nested(interpolated(x, edges, lambda u: np.cos(np.pi * np.outer(u, np.arange(1, 9)))))


def harmonics(x, edges):
    def waves(u):
        return np.column_stack([f(2 * np.pi * k * u) for k in (1, 2, 3) for f in (np.cos, np.sin)])

    return definitions.nested(interpolated(x, edges, waves))[::2]


def splines(x, edges):
    chains = [
        [[], [4], [2, 4, 6], range(1, 8)],
        [[3, 5], [1, 3, 4, 5, 6]],
        [[2, 3, 5, 6]],
        [[1, 2, 3, 5, 6, 7]],
    ]
    zero = np.zeros((len(x), 0))
    return [m for chain in chains for m in (zero, *(definitions.splines(x, edges[list(k)]) for k in chain))]


def haar_levels(x, edges):
    return [definitions.haar(x, edges)[:, :size] for size in (0, 1, 3, 7)]


OWN = [lambda x: x, lambda x: np.c_[x**2, x**3]]
LISTED = {
    "haar by level": (addcomp.Haar(8), haar_levels),
    "haar one by one": (
        addcomp.Haar(8, by_level=False, knots="uniform"),
        lambda x, edges: definitions.nested(definitions.haar(x, edges)),
    ),
    "polynomials": (addcomp.Polynomials(6), polynomials),
    "cosines": (addcomp.Trigonometric(8), cosines),
    "harmonics": (addcomp.Trigonometric(6, periodic=True), harmonics),
    "splines": (addcomp.Splines(8), splines),
    "uniform splines": (addcomp.Splines(8, knots="uniform"), splines),
    "own spaces": (addcomp.Functions(OWN), lambda x, _: [f(x).reshape(len(x), -1) for f in OWN]),
    "smooth union": (
        [addcomp.Polynomials(6), addcomp.Splines(8)],
        lambda x, edges: polynomials(x, edges) + splines(x, edges),
    ),
    "mixed union": (
        [addcomp.Haar(8), addcomp.Splines(8)],
        lambda x, edges: haar_levels(x, edges) + splines(x, edges),
    ),
}
SEARCHED = {
    "complete haar": (
        addcomp.CompleteHaar(8),
        lambda x, edges: definitions.subsets(definitions.haar(x, edges)),
        np.log(7),
    ),
    **{
        f"{cuts} degree {degree}": (
            addcomp.PiecewisePolynomials(6, degree=degree, cuts=cuts),
            lambda x, edges, degree=degree, cuts=cuts: definitions.partitions(x, edges, degree, cuts),
            weight,
        )
        for cuts, weight in [("free", np.log(6)), ("dyadic", 1.5)]
        for degree in (0, 1, 3)
    },
}


def compare(collection, models_of, weight, correlation):
    data = simulate(correlation)
    fit = addcomp.fit(
        FORMULA, data, method="select", collection=collection, theta=THETA, sigma2=SIGMA2, noise="equal"
    )
    x, w = data.x.to_numpy(), data.w.to_numpy()
    models = [definitions.centred(model) for model in models_of(x, fit.knots["x"])]
    F = np.column_stack([definitions.splines(w, fit.knots["w"][1:-1]), data.v, pd.get_dummies(data.g)])
    P = definitions.oblique_projector(np.hstack(models), F.astype(float))
    expected = definitions.select(P @ data.z.to_numpy(), models, P, SIGMA2, THETA, weight)
    assert_allclose(fit.component(x), expected.estimate, atol=1e-8)
    return fit.path, expected


@pytest.mark.parametrize("correlation", [0, 0.7])
@pytest.mark.parametrize(("collection", "models_of"), LISTED.values(), ids=LISTED.keys())
def test_the_path_and_the_estimate_equal_the_definition(collection, models_of, correlation):
    path, expected = compare(collection, models_of, 0.0, correlation)
    for column in ("norm2", "trace", "criterion"):
        assert_allclose(path[column], getattr(expected, column), rtol=0, atol=1e-8)


@pytest.mark.parametrize("correlation", [0, 0.7])
@pytest.mark.parametrize(("collection", "models_of", "weight"), SEARCHED.values(), ids=SEARCHED.keys())
def test_subsets_and_partitions_equal_enumeration(collection, models_of, weight, correlation):
    path, expected = compare(collection, models_of, weight, correlation)
    best = path.loc[path.criterion.idxmin()]
    assert best.dimension == expected.dimension
    for column in ("norm2", "trace", "criterion"):
        assert best[column] == pytest.approx(getattr(expected, column)[expected.best], abs=1e-8)
