"""Each step of the adjustment equals its plain definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

from addcomp._kernels.moments import SUBCELLS
from addcomp._kernels.ridge import AMPLITUDES
from addcomp.design.columns import Block, Columns, Kind
from addcomp.projection import exposure, features, shrinking
from addcomp.projection.joint import Joint
from addcomp.projection.oblique import Projection
from addcomp.projection.truncating import Truncating

ROWS, OTHER, CURVE = 200, 13, 3
SIZE = OTHER + CURVE
COLUMNS = Columns(
    (
        Block(Kind.SMOOTH, 1, "s(w)", 0, np.eye(OTHER), np.arange(float(OTHER))),
        Block(Kind.CURVE, 0, "s(x)", OTHER, np.eye(CURVE), np.zeros(CURVE)),
    ),
    SIZE,
)


def problem(seed, orthogonal=False):
    """The design, a response whose waves fade, and their Gram matrix."""
    random = np.random.default_rng(seed)
    design = random.normal(size=(ROWS, SIZE)) + random.normal(size=(ROWS, 1))
    if orthogonal:
        design = np.linalg.qr(design)[0] * np.sqrt(ROWS)
    z = design @ (random.normal(size=SIZE) / np.arange(1, SIZE + 1) ** 1.5) + random.normal(size=ROWS)
    return design, z, np.c_[design, z].T @ np.c_[design, z]


@pytest.mark.parametrize("seed", range(5))
def test_truncation_minimises_cp_and_keeps_the_variance_of_the_full_model(seed):
    design, z, gram = problem(seed)
    sizes = np.arange(1, OTHER + 1)
    squares = np.ravel([np.linalg.lstsq(design[:, np.r_[:size, OTHER:SIZE]], z)[1] for size in sizes])
    variance = squares[-1] / (ROWS - SIZE)
    joint = Truncating().fit(COLUMNS, gram, ROWS)
    assert joint.columns.nuisance_size == sizes[(squares + 2 * variance * sizes).argmin()]
    assert (joint.variance, joint.spare) == pytest.approx((variance, ROWS - SIZE))


@pytest.mark.parametrize("seed", range(3))
def test_shrinking_orthogonal_waves_gives_their_posterior_mean(seed):
    design, z, gram = problem(seed, orthogonal=True)
    left, shape = ROWS - 1 - CURVE, np.arange(1.0, OTHER) ** -shrinking.ORDER
    priors = np.geomspace(shrinking.LEAST / left, 1 / shape[-1], AMPLITUDES)[:, None] * shape
    plain = (z @ design / ROWS)[1:OTHER]
    weights = softmax(stats.norm.logpdf(plain, scale=np.sqrt(priors + 1 / ROWS)).sum(1))
    joint = shrinking.Shrinking(known=1.0).fit(COLUMNS, gram, ROWS)
    assert_allclose(joint.coefficients[1:OTHER], weights @ (priors / (priors + 1 / ROWS)) * plain, rtol=1e-6)


def test_the_score_s_covariance_holds_the_noise_and_what_shrinking_leaves_of_the_other_terms():
    design, z, gram = problem(0)
    penalty, variances = 20 * COLUMNS.frequency**2, np.linspace(1, 5, ROWS)
    meat = design.T * variances @ design
    projection = Projection.of(Joint.of(COLUMNS, gram, penalty, ROWS), slice(OTHER, SIZE), 3.0, meat)
    W, X = np.split(design, [OTHER], axis=1)
    adjusted = X - W @ np.linalg.solve(W.T @ W + np.diag(penalty[:OTHER]), W.T @ X)
    of_response = np.diag(variances) + W[:, 1:] * (3.0 / penalty[1:OTHER]) @ W[:, 1:].T
    assert_allclose(projection.score, adjusted.T @ z)
    assert_allclose(projection.information, adjusted.T @ X)
    assert_allclose(projection.covariance, adjusted.T @ of_response @ adjusted)


@pytest.mark.parametrize(
    ("strong", "statistic", "required"),
    [([], 1, 0), ([1, 2, 3, 4], 5, 6), ([1, 2, 3, 4], 3, 0), ([8], 19, 11), ([8], 15, 0), ([12], 19, 13)],
)
def test_waves_are_required_to_a_little_beyond_the_last_that_predicts_the_exposure(
    strong, statistic, required
):
    statistics = np.zeros((OTHER, 2))
    statistics[strong, 0] = statistic
    assert exposure._required(COLUMNS, np.arange(OTHER), statistics)[0].tolist() == [required]


def test_a_step_is_placed_after_its_last_filled_sub_cell():
    weights = 20.0 * (np.arange(200) % 3 > 0)
    noise = np.random.default_rng(0).normal(size=200) * np.sqrt(weights)
    step, variance = weights * (np.arange(200) > 71), np.ones((1, 200))
    assert features.steps((noise + 3 * step)[None], weights, variance).tolist() == [71]
    assert not len(features.steps(noise[None], weights, variance))


def test_a_step_too_faint_for_either_residual_is_found_in_both():
    weights = np.full(200, 6.0)
    faint = 1.2 * weights * (np.arange(200) > 71)  # 3.6 standard errors
    assert not len(features.steps(faint[None], weights, np.ones((1, 200))))
    assert features.steps(np.array([faint, -faint]), weights, np.ones((2, 200))).tolist() == [71]


def test_the_fastest_cycle_is_in_cycles_a_unit_on_uneven_cells():
    edges = 10 * np.linspace(0, 1, 33) ** 1.2
    middles = np.interp((np.arange(32 * SUBCELLS) + 0.5) / SUBCELLS, np.arange(33), edges)
    noise = np.random.default_rng(0).normal(size=len(middles))
    waves = np.sin(2 * np.pi * np.outer(middles, [2, 6])).sum(1)
    assert features.fastest_cycle(edges, noise + waves) == pytest.approx(6, abs=0.15)
    assert features.fastest_cycle(edges, noise) == 0
