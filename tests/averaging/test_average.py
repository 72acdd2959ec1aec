"""What the default estimator finds, and that its smooth part is the mixture that it claims to be."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import softmax

import addcomp
from addcomp.averaging import priors, smooth

GRID = np.linspace(0.02, 0.98, 400)


def sample(shape, rows=2000, seed=0, noise=None):
    random = np.random.default_rng(seed)
    X = random.uniform(size=(rows, 3))
    X[:, 1] = (X[:, 0] + X[:, 1]) / 2
    error = random.standard_normal(rows) if noise is None else noise(random, X[:, 0])
    return X, shape(X[:, 0]) + np.sin(5 * X[:, 1]) + error


def test_the_smooth_average_equals_the_mixture_in_dense_algebra():
    target = addcomp.fit_arrays(*sample(lambda x: x + np.sin(4 * x) / 3, rows=150))._inference.targets[0]
    found, projection = smooth.SmoothAverage(target), target.projection
    coefficients, family = priors.dictionary(target)
    functions, precision = target.coordinates(coefficients), projection.precision
    score, identity = projection.weigh(projection.score), np.eye(len(precision))
    grid = smooth.amplitudes(projection.variance / target.rows, found.mean_square, projection.variance)

    def normalised(columns):
        return columns @ columns.T / np.trace(columns.T @ target.mean_squares @ columns)

    candidates = [(priors.FLAT, 0 * identity)]
    for p, weight in enumerate(family.weights / len(grid)):
        spread = family.spreads[family.bounds[p] : family.bounds[p + 1]]
        kernel, share = (
            normalised(functions[:, family.first[p] :][:, : len(spread)] * spread),
            priors.AROUND_LINE * (p > 0),
        )
        for amplitude in grid:
            around = amplitude * kernel + found.mean_square * normalised(functions[:, :1])
            candidates += [(weight * (1 - share), amplitude * kernel)] + [(weight * share, around)] * (p > 0)
    covariances = np.array([np.linalg.solve(identity + prior @ precision, prior) for _, prior in candidates])
    means = covariances @ score
    volumes = [np.log(w) - np.linalg.slogdet(identity + prior @ precision)[1] / 2 for w, prior in candidates]
    weights = softmax(means @ score / 2 + volumes)
    np.testing.assert_allclose(found.mean, weights @ means, atol=1e-9)
    assert found.weights.flat == pytest.approx(weights[0])
    total = np.tensordot(weights, covariances, 1) + np.cov(means.T, aweights=weights, ddof=0)
    np.testing.assert_allclose(sum(found.covariances), total, atol=1e-3 * total.max())


@pytest.mark.parametrize(
    ("shape", "description", "breaks"),
    [
        (lambda x: 0 * x, "flat", []),
        (lambda x: 2 * x, "linear", []),
        (lambda x: np.sin(6 * x), "smooth", []),
        (lambda x: 5 * np.abs(x - 0.4), "smooth", []),
        (lambda x: x + 2 * (x > 0.3) - 2 * (x > 0.8), "with breaks", [0.3, 0.8]),
    ],
)
def test_the_kind_of_curve_is_named(shape, description, breaks):
    X, z = sample(shape)
    fit = addcomp.fit_arrays(X, z)
    finding = fit.finding()
    assert finding.description == description
    assert finding.breaks == pytest.approx(breaks, abs=0.005)
    assert sum(weight for _, weight in finding.weights) == pytest.approx(1)
    assert np.mean((fit.component(GRID) - shape(GRID) + shape(X[:, 0]).mean()) ** 2) < 0.02


def test_a_smooth_curve_has_no_steps():
    for seed in range(10):
        values = addcomp.fit_arrays(*sample(lambda x: np.sin(6 * x), 400, seed)).component(
            np.linspace(0.05, 0.95, 10**5)
        )
        assert np.abs(np.diff(values)).max() < 1e-3


@pytest.mark.parametrize(
    "noise",
    [
        lambda random, x: random.standard_t(2.5, len(x)),
        lambda random, x: random.lognormal(size=len(x)),
        lambda random, x: random.standard_normal(len(x)) * (0.2 + 3 * x**2),
    ],
    ids=["heavy tails", "skewed", "unequal"],
)
def test_awkward_noise_is_not_taken_for_breaks(noise):
    fits = [addcomp.fit_arrays(*sample(np.exp, 500, seed, noise)) for seed in range(20)]
    assert sum(bool(fit.finding().breaks) for fit in fits) <= 1


def test_rare_large_values_count_in_the_mean():
    random = np.random.default_rng(0)
    x = random.uniform(size=(20_000, 1))
    events = random.uniform(size=20_000) < 0.003 + 0.03 * (x[:, 0] > 0.5)
    rise = addcomp.fit_arrays(x, events).curve([0.8], reference=0.2)
    assert rise["estimate"].item() == pytest.approx(0.03, rel=0.2)


def test_a_jump_inside_a_gap_is_a_ramp():
    X, z = sample(lambda x: 5.0 * (x > 0.5))
    kept = np.abs(X[:, 0] - 0.5) > 0.1
    values = addcomp.fit_arrays(X[kept], z[kept]).component([0.39, 0.45, 0.5, 0.55, 0.61])
    np.testing.assert_allclose(values - values[0], [0, 1.25, 2.5, 3.75, 5], atol=0.4)


@pytest.mark.parametrize("seed", range(3))
def test_a_jump_is_not_handed_to_a_covariate_that_jumps_with_it(seed):
    random = np.random.default_rng(seed)
    x = random.uniform(size=5000)
    v = (x > 0.437) + 0.2 * random.standard_normal(5000)
    data = {"x": x, "v": v, "z": np.sin(4 * x) + 5 * (x > 0.437) + v + 0.3 * random.standard_normal(5000)}
    fit = addcomp.fit("z ~ s(x) + v", data)
    assert fit.coefficients.loc["v", "estimate"] == pytest.approx(1, abs=0.07)
    assert fit.coefficients.loc["v", "se"] == pytest.approx(0.3 / 0.2 / np.sqrt(5000), rel=0.15)
    np.testing.assert_allclose(
        addcomp.fit("z ~ s(x) + v", data, knots=fit.knots).fitted, fit.fitted, atol=1e-8
    )


def test_precise_rows_among_noisy_ones_are_not_outliers():
    for seed in range(5):
        random = np.random.default_rng(seed)
        x, weights = random.uniform(size=(1000, 1)), random.lognormal(0, 2.5, 1000)
        fit = addcomp.fit_arrays(
            x, np.sin(6 * x[:, 0]) + random.standard_normal(1000) / weights**0.5, weights=weights
        )
        assert not fit.finding().breaks


@pytest.mark.parametrize("clustered", [False, True])
def test_pieces_do_not_follow_correlated_noise(clustered):
    errors = []
    for seed in range(8):
        random, time = np.random.default_rng(seed), np.arange(1000)
        own, error = random.standard_normal((2, 1000))
        if clustered:
            x, z = (
                random.uniform(size=20)[time % 20] + 0.1 * own,
                random.standard_normal(20)[time % 20] + 0.3 * error,
            )
        else:
            x, z = 0.3 * np.sin(time / 100) + 0.1 * own, 0.3 * lfilter([1], [1, -0.97], error)
        fit = addcomp.fit_arrays(
            x[:, None], z, noise=addcomp.Clustered(time % 20) if clustered else addcomp.AR1()
        )
        errors.append(fit.component(x).std())
    assert np.mean(errors) < 0.06


def test_a_curve_of_hundreds_of_cycles_is_followed():
    random = np.random.default_rng(0)
    x = random.uniform(size=20_000)
    truth = np.sin(300 * np.pi * x)
    fit = addcomp.fit_arrays(x[:, None], truth + random.standard_normal(20_000))
    assert np.std(fit.component(x) - truth) < 0.15


def test_close_values_with_different_means_cause_no_swings_between_the_others():
    values, means = np.array([0, 10, 20, 21, 40, 70, 100.0]), np.array([0, 1, 1, 2, 2, 2, 2.0])
    index = np.arange(7000) % 7
    fit = addcomp.fit_arrays(
        values[index, None], means[index] + 0.3 * np.random.default_rng(0).standard_normal(7000)
    )
    np.testing.assert_allclose(fit.component(values), means - means.mean(), atol=0.04)
    assert np.ptp(fit.component(np.linspace(40, 100, 50))) < 0.3


@pytest.mark.parametrize("seed", range(3))
def test_a_jump_inside_a_sub_cell_is_one_break(seed):
    random = np.random.default_rng(seed)
    X = random.uniform(size=(200_000, 2))
    finding = addcomp.fit_arrays(X, (X[:, 0] > 0.37) + X[:, 1] + random.standard_normal(200_000)).finding()
    assert finding.breaks == pytest.approx([0.37], abs=0.001)
    assert dict(finding.weights)["with breaks"] > 0.5
