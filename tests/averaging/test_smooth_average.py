"""The smooth average against Gaussian-process regression on the rows, one candidate at a time."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from addcomp.averaging import error, priors, smooth

ROWS = 70


def candidates(target, X, mean_square):
    """Yield each candidate's prior weight, and the prior covariance of its coefficients."""
    coefficients, family = priors.dictionary(target)
    functions, variance = target.coordinates(coefficients), target.projection.variance
    grid = smooth.amplitudes(variance / ROWS, mean_square, variance)

    def kernel(columns):
        return columns @ columns.T * ROWS / np.sum((X @ columns) ** 2)

    line = kernel(functions[:, :1])
    yield priors.FLAT, 0 * line
    for k, weight in enumerate(family.weights / len(grid)):
        spreads = family.spreads[family.bounds[k] : family.bounds[k + 1]]
        shape = kernel(functions[:, family.first[k] :][:, : len(spreads)] * spreads)
        around = priors.AROUND_LINE[len(spreads) > 1] * (k > 0)
        for amplitude in grid:
            yield weight * (1 - around), amplitude * shape
            if k:
                yield weight * around, amplitude * shape + mean_square * line


@pytest.fixture(scope="module", params=[0.3, 2], ids=["faint", "clear"])
def case(request, target_of):
    random = np.random.default_rng(0)
    x = random.uniform(size=ROWS)
    z = request.param * (2 * x + np.sin(7 * x) / 2) + random.standard_normal(ROWS)
    target = target_of(x, z)
    found, variance = smooth.SmoothAverage(target), target.projection.variance
    X, z = target.basis.evaluate(x, target.span), z - z.mean()
    z *= np.linalg.norm(target.projection.score) / np.linalg.norm(X.T @ z)  # into the fit's units
    prior, kernels = map(np.array, zip(*candidates(target, X, found.mean_square), strict=True))
    marginal = X @ kernels @ X.T + variance * np.eye(ROWS)
    inverse = np.linalg.inv(marginal)
    gains = kernels @ X.T @ inverse
    logs = np.log(prior / prior.sum()) - (inverse @ z @ z + np.linalg.slogdet(marginal)[1]) / 2
    weights, means = softmax(logs), gains @ z
    log_likelihood = -(np.sum((z - X @ (weights @ means)) ** 2) / variance + ROWS * np.log(variance)) / 2
    dense = SimpleNamespace(
        X=X,
        weights=weights,
        edf=np.einsum("kij,ji->k", gains, X),
        mean=weights @ means,
        gain=np.tensordot(weights, gains, 1),
        within=np.tensordot(weights, kernels - gains @ X @ kernels, 1),
        between=np.cov(means.T, aweights=weights, ddof=0),
        occam_penalty=log_likelihood - logsumexp(logs),
    )
    return target, found, dense


def assert_close(found, expected, share):
    np.testing.assert_allclose(found, expected, rtol=0, atol=share * np.abs(expected).max())


def test_the_mean_and_the_evidence_are_those_of_the_mixture(case):
    _, found, dense = case
    assert_close(found.mean, dense.mean, 1e-8)
    assert found.weights.flat == pytest.approx(dense.weights[0])
    assert found.occam_penalty == pytest.approx(dense.occam_penalty)


def test_the_degrees_of_freedom_are_the_trace_of_the_hat_matrix(case):
    _, found, dense = case
    assert found.edf == pytest.approx(np.trace(dense.X @ dense.gain))


def test_faint_candidates_count_as_flat_or_as_a_line(case, monkeypatch):
    monkeypatch.setattr(smooth, "FAINT", 1.5)  # with no other term, no candidate is fainter than 2/3
    _, found, dense = case
    # After the zero curve come the lines, then each other candidate alone and around a line in turn.
    lines, start = slice(1, 1 + smooth.AMPLITUDES), 1 + smooth.AMPLITUDES
    weights, faint = dense.weights, dense.edf < smooth.FAINT
    flat = weights[:start] @ faint[:start] + weights[start::2] @ faint[start::2]
    linear = weights[lines] @ ~faint[lines] + weights[start + 1 :: 2] @ faint[start::2]
    assert found.kinds == pytest.approx((flat, linear, 0))


def test_a_periodic_curve_has_no_line(target_of):
    x, noise = np.random.default_rng(0).uniform(size=(2, 200))
    found = smooth.SmoothAverage(target_of(x, np.cos(2 * np.pi * x) + noise, "z ~ s(x, bs='cc', period=1)"))
    assert found.weights.around.sum() == found.kinds.linear == 0
    assert found.weights.alone.sum() == pytest.approx(1)


def test_the_covariances_are_those_of_the_mixture(case):
    _, found, dense = case
    for part, expected in zip(found.covariances, (dense.within, dense.between), strict=True):
        assert_close(part, expected, 1e-3)  # candidates of negligible weight are left out


def test_the_bias_allowance_scales_what_noise_leaves_of_the_posterior_covariance(case):
    target, found, dense = case
    noise = target.projection.variance * dense.gain @ dense.gain.T
    centred = error.smooth_error(target, found, found.mean)
    assert_close(centred.smoother @ dense.X.T, dense.gain, 1e-3)
    assert_close(centred.rest, error.SMOOTH_BIAS * (dense.within - noise) + dense.between, 1e-3)
    zero = error.smooth_error(target, found, 0 * found.mean)
    between = found.covariances[1]
    allowance = error.ROUGH_BIAS * ((centred.rest - between) / error.SMOOTH_BIAS + between)
    assert_close(zero.rest - allowance, np.outer(dense.mean, dense.mean), 1e-8)
