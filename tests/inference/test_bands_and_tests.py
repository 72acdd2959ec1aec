"""Quick checks of tests and noise models. Their calibration is measured in benchmarks/."""

import numpy as np
import pytest
from scipy.signal import lfilter

import addcomp

METHODS = pytest.mark.parametrize("method", ["average", "select"])


def sample(shape, seed=0, rows=400):
    random = np.random.default_rng(seed)
    x, w = random.uniform(size=(2, rows))
    return np.column_stack([x, (x + w) / 2]), shape(x) + (x + w) ** 2, random.standard_normal(rows)


def wave(x):
    return np.sin(5 * x)


@METHODS
def test_tests_keep_their_level_and_see_a_narrow_bump(method):
    fits = [
        addcomp.fit_arrays(X, mean + noise, method=method)
        for X, mean, noise in (sample(np.negative, seed) for seed in range(150))
    ]
    pvalues = np.array([fit.test("linear").pvalue for fit in fits])
    assert 2 <= (pvalues < 0.05).sum() <= 14
    assert 0.4 < pvalues.mean() < 0.6
    X, mean, noise = sample(lambda x: 3 * np.exp(-(((x - 0.5) / 0.02) ** 2)))
    assert addcomp.fit_arrays(X, mean + noise, method=method).test("zero").pvalue < 1e-3


def test_the_default_is_robust_to_a_variance_that_depends_on_a_factor():
    X, mean, noise = sample(wave, rows=4000)
    treated = np.arange(4000) < 400
    data = {"x": X[:, 0], "w": X[:, 1], "treated": treated, "z": mean + noise * (1 + 3 * treated)}
    error = addcomp.fit("z ~ s(x) + s(w) + treated", data).coefficients.loc["treatedTRUE", "se"]
    assert error == pytest.approx(np.sqrt(16 / 400 + 1 / 3600), rel=0.1)


@METHODS
def test_correlated_noise_is_measured_and_not_taken_for_signal(method):
    time = np.arange(3000.0)
    noise = np.random.default_rng(0).standard_normal(3000)
    fit = addcomp.fit_arrays(
        time[:, None], lfilter([1], [1, -0.8], noise), noise=addcomp.AR1(), method=method
    )
    assert fit.rho == pytest.approx(0.8, abs=0.04)
    assert fit.edf < 8  # over 30 if the rows are taken as independent
    cluster = time // 50
    fit = addcomp.fit_arrays(
        cluster[:, None], noise + noise[cluster.astype(int)], noise=addcomp.Clustered(cluster), method=method
    )
    assert fit.rho == pytest.approx(0.5, abs=0.15)
    assert fit.edf < 8  # over 30 if the rows are taken as independent


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, z: addcomp.fit_arrays(X, z).curve(level=95), "between 0 and 1"),
        (lambda X, z: addcomp.fit_arrays(X, z).curve(derivative=3), "0, 1 or 2"),
        (lambda X, z: addcomp.fit_arrays(X, z).test("monotone"), "'zero', 'linear' or 'equal'"),
        (lambda X, z: addcomp.fit_arrays(X, z, noise="robust"), "noise must be"),
        (lambda X, z: addcomp.fit_arrays(X, z, noise=addcomp.Clustered(0 * z)), "two clusters"),
        (lambda X, z: addcomp.fit_arrays(X, z, noise=addcomp.AR1(rho=1)), r"\(-1, 1\)"),
        (lambda X, z: addcomp.fit_arrays(X, z, noise=addcomp.AR1(0 * z)), "repeats a value"),
    ],
)
def test_bad_requests_are_named(call, message):
    X, mean, noise = sample(wave)
    with pytest.raises(addcomp.AddcompError, match=message):
        call(X, mean + noise)
