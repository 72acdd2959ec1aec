"""The default variance under awkward noise matrices, and responses far larger than their noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import addcomp
from addcomp import Complete, Nested, Partitions, Spaces
from addcomp.framework import variance

N = 256
X = (np.arange(N) + 0.5) / N
COSINES = np.cos(np.pi * np.outer(X, np.arange(30)))
WALK = np.tri(N)
WIDE = 10 ** np.random.default_rng(0).uniform(-4, 4, N)
LOUD_ROW = np.r_[1e8, np.ones(N - 1)]
LOW_RANK = np.cos(np.pi * np.outer(X, np.arange(150))) / np.arange(1, 151) ** 2
LOUD_BAND = sparse.diags_array([LOUD_ROW, 0.3 * LOUD_ROW[:-1]], offsets=[0, 1])
AWKWARD = {
    "random walk": (WALK, WALK),
    "integrated walk": (WALK @ WALK, WALK @ WALK),
    "wide diagonal": (WIDE, np.diag(WIDE)),
    "one loud row": (LOUD_ROW, np.diag(LOUD_ROW)),
    "low rank": ((LOW_RANK, np.eye(150)), LOW_RANK),
    "singular": (WALK[:, ::2], WALK[:, ::2]),
    "sparse diagonal": (sparse.diags_array(WIDE), np.diag(WIDE)),
    "sparse walk": (sparse.csr_array(WALK), WALK),
    "sparse with a loud row": (LOUD_BAND, LOUD_BAND.toarray()),
    "operator": (aslinearoperator(WALK), WALK),
}
COLLECTIONS = {
    "nested": Nested(COSINES),
    "complete": Complete(COSINES),
    "spaces": Spaces([COSINES[:, :2], COSINES[:, :7], COSINES]),
    "free": Partitions(X, cells=32),
    "dyadic": Partitions(X, degree=2, cuts="dyadic", cells=32),
    "union": [Nested(COSINES), Partitions(X, degree=1, cells=32)],
}


def errors(dense, draws):
    return 0.3 * dense @ np.random.default_rng(1).standard_normal((dense.shape[1], draws))


@pytest.mark.parametrize("form", AWKWARD)
def test_the_default_variance_is_unbiased_and_precise(form):
    P, dense = AWKWARD[form]
    Y = 50 * COSINES[:, [3]] + errors(dense, 300)
    ratios = addcomp.Selector(N, Nested(COSINES), P=P).variance(Y) / 0.09
    assert ratios.mean() == pytest.approx(1, abs=0.035)
    assert 0.8 < ratios.std() / np.sqrt(2 / (np.linalg.matrix_rank(dense) - 30)) < 1.4


@pytest.mark.parametrize("form", ["wide diagonal", "sparse walk", "operator"])
@pytest.mark.parametrize("kind", ["nested", "free"])
def test_a_sample_of_the_rows_gives_an_unbiased_variance(form, kind, monkeypatch):
    monkeypatch.setattr(variance, "WHITENED_ROWS", 128)
    P, dense = AWKWARD[form]
    ratios = addcomp.Selector(N, COLLECTIONS[kind], P=P).variance(1e3 + errors(dense, 300)) / 0.09
    assert ratios.mean() == pytest.approx(1, abs=0.035)
    assert 0.12 < ratios.std() < 0.2


def test_a_misfit_on_quiet_rows_is_not_magnified():
    Y = 1.5 * (X > 0.3)[:, None] + errors(np.diag(WIDE), 200)
    assert addcomp.Selector(N, Nested(COSINES), P=WIDE).variance(Y).mean() == pytest.approx(0.09, rel=0.1)


def test_under_a_random_walk_the_estimate_is_as_good_as_with_the_variance_known():
    s = 20 * np.sin(7 * X)
    Y, selector = s[:, None] + errors(WALK, 200), addcomp.Selector(N, Nested(COSINES), P=WALK)
    unknown, known = (np.mean((selector.select(Y, sigma2=v).estimate.T - s) ** 2) for v in (None, 0.09))
    assert unknown == pytest.approx(known, rel=0.03)


def test_a_signal_far_above_the_noise_in_every_quiet_direction_is_kept():
    s, (P, dense) = 2 * X - 1.5 * (X > 0.3), AWKWARD["low rank"]
    Y, selector = s[:, None] + errors(dense, 100), addcomp.Selector(N, Nested(COSINES), P=P)
    unknown, known = (np.mean((selector.select(Y, sigma2=v).estimate.T - s) ** 2) for v in (None, 0.09))
    assert 0.9 < unknown / known < 2


@pytest.mark.parametrize("kind", COLLECTIONS)
@pytest.mark.parametrize("P", [np.eye(N), WALK / 10], ids=["identity", "random walk"])
def test_a_large_constant_only_shifts_the_estimate(kind, P):
    Y = 3 * np.sin(7 * X) + errors(P, 1)[:, 0]
    near, far = (addcomp.select(Y + shift, COLLECTIONS[kind], P=P) for shift in (100, 1e8))
    assert far.model == near.model
    assert far.dimension > 3
    assert (far.sigma2, far.criterion) == pytest.approx((near.sigma2, near.criterion), rel=1e-5)
    assert_allclose(far.estimate - 1e8, near.estimate - 100, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "shape"), [("union", COSINES[:, 1]), ("free", X > 0.5), ("dyadic", X > 0.25)]
)
def test_a_large_wave_or_jump_hides_no_small_feature(kind, shape):
    Y = 3 * np.sin(7 * X) + errors(np.eye(N), 1)[:, 0]
    near, far = (addcomp.select(Y + size * shape, COLLECTIONS[kind], sigma2=0.09) for size in (1e3, 1e9))
    assert far.model == near.model
    assert_allclose(far.estimate - 1e9 * shape, near.estimate - 1e3 * shape, atol=1e-3)


def test_rounding_buys_no_cut():
    assert addcomp.select(np.pi + (X > 0.5), Partitions(X, degree=1)).dimension == 4
