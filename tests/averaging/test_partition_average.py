"""The partition recursion against a sum over every partition, in dense algebra."""

from itertools import pairwise, product

import numpy as np
import pytest
from numpy.polynomial.legendre import legvander
from scipy.linalg import block_diag, null_space
from scipy.special import logsumexp

from addcomp._kernels.partition_average import Pieces
from addcomp.design.basis import Basis

SPREAD = np.array([40.0, 25.0, 15.0])
MIXED, QUADRATIC = np.log([0.4, 0.3, 0.2, 0.1]), np.array([-700.0, -700, 0, -700])
NONE, JUMP, CORNER = range(3)


def problem(intervals, seed):
    random = np.random.default_rng(seed)
    x = (np.arange(6 * intervals) + random.uniform(0.1, 0.9, 6 * intervals)) / (6 * intervals)
    precision = random.uniform(0.5, 2, len(x))
    precision /= precision.sum()
    y = 30 * np.abs(x - 0.5) + 8 * (x > 0.7) + random.standard_normal(len(x)) / np.sqrt(precision)
    starts = 6 * np.arange(intervals + 1)
    edges = np.linspace(0, 1, intervals + 1)
    return x, y, precision, edges, Pieces(x, y, precision, starts, edges, starts * 1.0, SPREAD, 0)


def enumerated(x, y, precision, edges, cuts, by_degree):
    """Return the log evidence, and the posterior mean and variance at x."""
    logs, means, squares = [], [], []
    for kinds in product(range(3), repeat=len(edges) - 2):
        places = [i for i, kind in enumerate(kinds, 1) if kind != NONE]
        prior = sum(cuts[i, kinds[i - 1] - 1] for i in places)
        if prior < -600:
            continue
        bounds = list(pairwise(edges[[0, *places, -1]]))
        for degrees in product(range(4), repeat=len(bounds)):
            blocks = [
                legvander(2 * (x[(a <= x) & (x < b)] - a) / (b - a) - 1, d)
                for (a, b), d in zip(bounds, degrees, strict=True)
            ]
            design, first = block_diag(*blocks), np.cumsum([0, *(d + 1 for d in degrees)])
            ridge = np.concatenate([[0, *SPREAD[:d] ** -2] for d in degrees])
            joins = np.zeros((len(places), first[-1]))
            for j, place in enumerate(places):
                if kinds[place - 1] == CORNER:
                    joins[j, first[j] : first[j + 1]] = 1
                    joins[j, first[j + 1] : first[j + 2]] = -((-1.0) ** np.arange(degrees[j + 1] + 1))
            joins = joins[joins.any(1)]
            free = null_space(joins) if len(joins) else np.eye(first[-1])
            curvature = free.T @ (design.T * precision @ design + np.diag(ridge)) @ free
            reduced = design @ free
            solution = np.linalg.solve(curvature, reduced.T @ (precision * y))
            volume = np.linalg.slogdet(curvature / (2 * np.pi))[1] + np.linalg.slogdet(joins @ joins.T)[1]
            volume -= np.log(ridge[ridge > 0] / (2 * np.pi)).sum()
            logs.append(
                prior + by_degree[list(degrees)].sum() + (solution @ curvature @ solution - volume) / 2
            )
            means.append(reduced @ solution)
            squares.append(means[-1] ** 2 + (reduced * np.linalg.solve(curvature, reduced.T).T).sum(1))
    weights = np.exp(logs - logsumexp(logs))
    return logsumexp(logs), weights @ means, weights @ squares - (weights @ means) ** 2


def recursive(x, edges, pieces, cuts, by_degree):
    (forward, evidence), (backward, again) = (pieces.sweep(cuts, by_degree, back) for back in (False, True))
    powers, mass, *_ = pieces.average(forward, backward, by_degree, evidence)
    mean = Basis.piecewise(edges, 3).evaluate(x, (powers / mass[:, None]).reshape(-1, 1))[:, 0]
    return evidence, again, mean, forward


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("intervals", "cuts", "by_degree", "tolerance"),
    [(4, [-4, -700], MIXED, 1e-4), (2, [-4, -1], QUADRATIC, 1e-4), (4, [-4, -1], MIXED, 0.02)],
    ids=["jumps are exact", "a corner between known degrees is exact", "several corners are close"],
)
def test_the_recursion_equals_the_sum_over_partitions(intervals, cuts, by_degree, tolerance, seed):
    x, y, precision, edges, pieces = problem(intervals, seed)
    cuts = np.tile(np.array(cuts, dtype=float), (intervals + 1, 1))
    expected_evidence, expected, variance = enumerated(x, y, precision, edges, cuts, by_degree)
    evidence, again, mean, _ = recursive(x, edges, pieces, cuts, by_degree)
    assert (evidence, again) == pytest.approx((expected_evidence,) * 2, abs=5 * tolerance)
    assert np.abs((mean - expected) / np.sqrt(variance)).max() < 5 * tolerance


@pytest.mark.parametrize(("corner", "by_degree"), [(-700, MIXED), (-1, QUADRATIC)])
def test_draws_have_the_posterior_mean_and_variance(corner, by_degree):
    x, y, precision, edges, pieces = problem(2, 0)
    cuts, random = np.tile([-4.0, corner], (3, 1)), np.random.default_rng(0)
    _, mean, variance = enumerated(x, y, precision, edges, cuts, by_degree)
    forward = recursive(x, edges, pieces, cuts, by_degree)[3]
    numbers = np.column_stack([random.random(40_009), random.standard_normal((40_009, 5))])
    pieces.sample(forward, by_degree, numbers, 0, draws := np.zeros((20_000, 2, 4)))
    values = Basis.piecewise(edges, 3).evaluate(x, draws.reshape(20_000, -1).T)
    assert np.abs((values.mean(1) - mean) / np.sqrt(variance)).max() < 0.05
    np.testing.assert_allclose(values.var(1), variance, rtol=0.08)
