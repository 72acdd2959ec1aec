"""From the points to the mixed error: each step of the average over pieces against its definition."""

from itertools import pairwise, product

import numpy as np
import pytest
from scipy.ndimage import median_filter
from scipy.special import logsumexp, softmax

from addcomp.averaging import average as estimator
from addcomp.averaging import error, finding, outliers, partitions, pieces
from addcomp.averaging.points import Points
from addcomp.averaging.smooth import SmoothAverage
from addcomp.design.piecewise import Piecewise

STARTS = np.array([0, 5, 15, 22, 40])


def scatter(jump):
    random, edges = np.random.default_rng(0), np.linspace(0, 1, 41)
    x, precision = (edges[:-1] + edges[1:]) / 2, random.uniform(1, 3, 40)
    y = jump * (x > edges[15]) + random.standard_normal(40) / np.sqrt(precision)
    return Points(x, y, precision, jump * x, edges, edges, np.arange(41.0), np.tile(edges[1:-1, None], 2))


def log_marginal(y, precision):
    """Integrate the likelihood of a constant over a flat prior."""
    residuals = y - np.average(y, weights=precision)
    return (np.log(2 * np.pi / precision.sum()) - precision @ residuals**2) / 2


def test_staircases_are_weighed_by_bayes_rule(monkeypatch):
    priors = [
        partitions.PartitionPrior(0.1, 1, 0, (1, 0, 0, 0)),
        partitions.PartitionPrior(0.2, 5, 0, (1, 0, 0, 0)),
    ]
    monkeypatch.setattr(partitions, "PRIORS", priors)
    points, mean_square, logs, curves, cuts = scatter(0.7), 0.5, [], [], []
    y, precision, share = points.y, points.precision, (STARTS[2:] - STARTS[:-2]) / 80
    noise = np.diff(STARTS) / np.add.reduceat(precision, STARTS[:-1])
    noise = np.max([noise[:-1], noise[1:], np.full(3, 40 / precision.sum())], axis=0)
    log_level = -np.log(2 * np.pi * (mean_square + noise)) / 2
    for prior, cut in product(priors, map(np.array, product([False, True], repeat=3))):
        odds, runs = prior.jumps * share, [slice(*ends) for ends in pairwise([0, *STARTS[1:-1][cut], 40])]
        log_prior = np.log(prior.weight * np.prod(odds**cut / (1 + odds))) + cut @ log_level
        logs.append(log_prior + sum(log_marginal(y[run], precision[run]) for run in runs))
        levels = np.array([np.average(y[run], weights=precision[run]) for run in runs])
        curves.append(levels[np.append(0, cut.cumsum())] - np.average(y, weights=precision))
        cuts.append(cut)
    found, weights = partitions.Partitions(points, STARTS, mean_square), softmax(logs)
    expected = logsumexp(logs) - log_marginal(y - points.smooth, precision)
    assert found.log_evidence == pytest.approx(expected, abs=1e-4)
    np.testing.assert_allclose(found.means.powers[:, 0], weights @ curves, atol=1e-4)
    np.testing.assert_allclose(found.means.jumps[1:-1], weights @ cuts, atol=1e-4)
    assert found.means.edf == pytest.approx((weights @ cuts).sum(), abs=1e-4)
    flat = weights @ ~np.any(cuts, axis=1)
    broken = weights @ np.any(cuts & ~points.in_tail(STARTS[1:-1]), axis=1)
    assert broken < 1 - flat - 0.01
    assert found.kinds == pytest.approx((flat, 0, broken), abs=1e-4)
    draws = found.sample(20_000)
    np.testing.assert_allclose(draws[:, :, 0].mean(0), weights @ curves, atol=0.01)


def test_a_corner_is_not_counted_as_a_jump(monkeypatch):
    monkeypatch.setattr(partitions, "PRIORS", [partitions.PartitionPrior(1, 2, 2, (0, 1, 0, 0))])
    found = partitions.Partitions(scatter(0.7), np.array([0, 15, 40]), 0.5)
    assert min(found.means.jumps[1], found.means.corners[1]) > 0.05
    assert found.kinds == pytest.approx(
        (0, 1 - found.means.jumps[1] - found.means.corners[1], found.means.jumps[1]), abs=1e-4
    )


def test_an_unlikely_jump_is_one_straight_ramp_over_the_intervals_beside_it(monkeypatch):
    monkeypatch.setattr(partitions, "PRIORS", [partitions.PartitionPrior(1, 1, 0, (1, 0, 0, 0))])
    average, x = pieces.PiecewiseAverage(scatter(1.0), np.array([0, 15, 40]), 0.5), np.linspace(0, 1, 9)
    before, after = average.posterior.means.powers[:, 0]
    assert after - before > 0.3
    monkeypatch.setattr(pieces, "LIKELY", 2)
    np.testing.assert_allclose(average.curve()(x)[:, 0], before + (after - before) * x, atol=1e-12)
    monkeypatch.setattr(pieces, "LIKELY", 0)
    np.testing.assert_allclose(
        average.curve()(x + 0.01)[:-1, 0], np.where(x < 15 / 40, before, after)[:-1], atol=1e-12
    )


def test_neighbouring_jumps_add_up_to_one_break():
    starts, probability = 10 * np.arange(1001), np.zeros(1001)
    probability[[200, 201, 202]] = 0.2, 0.3, 0.2
    probability[[500, 700]] = 0.4
    probability[[900, 901]] = 1
    assert finding.break_edges(probability, starts / starts[-1], starts) == [201, 900, 901]


def test_running_medians_and_means_are_those_of_their_windows():
    values, weight = np.random.default_rng(0).uniform(size=(2, 50))
    medians = np.pad(median_filter(values, 5)[2:-2], 2, mode="edge")
    np.testing.assert_array_equal(outliers.running_median(values), medians)
    means = [np.average(values, weights=weight * (np.abs(np.arange(50) - i) <= 3)) for i in range(50)]
    np.testing.assert_allclose(outliers.running_mean(values, weight, 3), means)


def test_a_spike_is_an_outlier_unless_its_rows_agree_and_a_jump_is_none():
    y, own_error = 50.0 * (np.arange(40) >= 30), np.full(40, np.inf)
    y[[10, 20]], own_error[20] = 50, 1
    expected = (50 - outliers.OUTLYING) * (np.arange(40) == 10)
    np.testing.assert_allclose(outliers.outlying_part(y, 0 * y, np.ones(40), own_error), expected)


def test_an_outlier_leaves_its_point_but_stays_in_the_mean(target_of):
    x, z = np.linspace(0, 1, 101), np.random.default_rng(0).standard_normal(101)
    z[50] = 40
    target = target_of(x, z)
    unit, zero = np.ptp(z) / 2, 0 * target.pilot
    plain, winsorised = (Points.of(target, zero, 5, np.full(101, v / unit**2)).y * unit for v in (1e9, 1))
    np.testing.assert_allclose(plain, z - z.mean(), atol=1e-3)
    assert 2 < winsorised[50] < 10
    assert winsorised.sum() == pytest.approx(plain.sum(), abs=0.5)


@pytest.mark.parametrize("weight", [0.3, 1])
def test_the_mixed_error_follows_the_law_of_total_variance(weight, target_of):
    x, own, noise = np.random.default_rng(0).standard_normal((3, 300))
    target = target_of(x, np.abs(x) + noise, "z ~ s(x) + s(w)", w=x + own)
    smooth, projection, x = SmoothAverage(target), target.projection, target.marginal.values
    points = Points.of(target, smooth.mean, smooth.edf, np.full(len(x), projection.variance))
    average = pieces.piecewise_average(points, smooth.mean_square, smooth.occam_penalty)
    X, difference = (
        target.basis.evaluate(x, target.span),
        Piecewise.of(target.basis, target.span @ smooth.mean),
    )

    def variance(error):
        noise = projection.variance * error.smoother @ projection.information @ error.smoother.T
        return np.diag(X @ (noise + error.rest) @ X.T) + sum((each(x) ** 2).sum(1) for each in error.others)

    draws = average.basis.evaluate(x, average.draws(error.draws_for(weight)))
    draws -= np.average(draws, axis=0, weights=points.precision)
    estimated, known = (
        projection.variance * np.linalg.inv(information + np.diag(target.penalty))
        for information in (projection.information, target.span.T @ target.gram @ target.span)
    )
    of_pieces = (1 + error.ROUGH_BIAS) / 2 * draws.var(1, ddof=1) + np.diag(X @ (estimated - known) @ X.T)
    of_smooth = variance(error.smooth_error(target, smooth, smooth.mean))
    expected = (
        (1 - weight) * of_smooth + weight * of_pieces + weight * (1 - weight) * difference(x)[:, 0] ** 2
    )
    found = error.mixture_error(target, smooth, average, weight, difference)
    np.testing.assert_allclose(variance(found), expected, rtol=5e-3)
    np.testing.assert_allclose(found.passed_on, weight * known, atol=1e-6 * known.max())


def test_the_estimate_mixes_two_centred_curves_by_their_weights(monkeypatch, target_of):
    x, noise = np.random.default_rng(0).standard_normal((2, 300))
    target = target_of(x, 5.0 * (x > 0) + noise)
    x, rows = target.marginal.values, target.tallies.count[target.filled]

    def at_weight(weight):
        monkeypatch.setattr(estimator, "expit", lambda _: weight)
        return estimator.average(target, target.projection.variance * (1 + np.exp(x / 2)))

    smooth, mixed, piecewise = map(at_weight, (0, 0.3, 1))
    difference = piecewise.curve(x) - smooth.curve(x)
    np.testing.assert_allclose(mixed.curve(x), smooth.curve(x) + 0.3 * difference, atol=1e-12)
    np.testing.assert_allclose(mixed.error().others[1](x), np.sqrt(0.3 * 0.7) * difference, atol=1e-12)
    assert rows @ piecewise.curve(x) == pytest.approx(0, abs=1e-9)
    assert mixed.finding.edf == pytest.approx(0.7 * smooth.finding.edf + 0.3 * piecewise.finding.edf)
    assert dict(mixed.finding.weights)["with breaks"] == pytest.approx(0.3, abs=1e-3)
    assert (mixed.finding.breaks, piecewise.finding.breaks) == ((), pytest.approx([0], abs=0.05))
