import tracemalloc

import definitions
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import addcomp
from addcomp import Complete, Nested, Partitions, Spaces
from addcomp.design.marginal import Marginal

RNG = np.random.default_rng(3)
X = RNG.uniform(size=24)
POWERS = np.vander(X - 0.5, 6, increasing=True)
SIGNAL = 2 * np.sin(5 * X) + 3 * (X > 0.6)
KINDS = ["nested", "blocks", "complete", "spaces", "union", "free 0", "free 2", "dyadic 1", "dyadic 3"]

# Partitions cannot lie in the image of a singular P; their search is exact all the same.
partitions_may_leave_the_image = pytest.mark.filterwarnings("ignore:The selected model reaches outside")


def collection(kind, dense):
    """A collection, the bases of all its models, and their weights."""
    basis = definitions.projector(dense) @ POWERS
    if kind == "nested":
        return Nested(basis, weights=np.arange(7) / 5), definitions.nested(basis), np.arange(7) / 5
    if kind == "blocks":
        return Nested(basis, blocks=[2, 1, 3]), [basis[:, :m] for m in (0, 2, 3, 6)], np.zeros(4)
    if kind == "complete":
        vectors = np.linalg.qr(basis)[0]
        return Complete(3 * vectors), definitions.subsets(vectors), np.full(64, np.log(6))
    if kind == "spaces":
        bases = [basis[:, [0, 2]], basis[:, [1, 1, 3]], basis[:, :4], basis[:, :0]]
        return Spaces(bases, weights=[0, 1, 2, 0]), bases, np.array([0, 1, 2, 0])
    if kind == "union":
        parts, models, weights = zip(
            *(collection(k, dense) for k in ("blocks", "complete", "free 0")), strict=True
        )
        return list(parts), [model for some in models for model in some], np.concatenate(weights)
    cuts, degree = kind.split()
    models = definitions.partitions(X, Marginal.of(X).quantile_edges(7), int(degree), cuts)
    return (
        Partitions(X, degree=int(degree), cuts=cuts, cells=7, weight=0.5),
        models,
        np.full(len(models), 0.5),
    )


@partitions_may_leave_the_image
@pytest.mark.parametrize("kind", KINDS)
def test_each_search_equals_enumeration(kind, noise):
    P, dense = noise
    ours, models, weights = collection(kind, dense)
    for seed, sigma2 in enumerate([0.02, 0.5]):
        Y = SIGNAL + np.sqrt(sigma2) * dense @ np.random.default_rng(seed).standard_normal(dense.shape[1])
        result = addcomp.select(Y, ours, P=P, sigma2=sigma2, theta=0.7)
        expected = definitions.select(Y, models, dense, sigma2, 0.7, weights)
        assert_allclose(result.estimate, expected.estimate, atol=1e-8)
        assert result.dimension == expected.dimension
        assert result.trace == pytest.approx(expected.trace[expected.best], abs=1e-8)
        assert result.criterion == pytest.approx(expected.criterion.min(), abs=1e-8)
        assert result.criterion == pytest.approx(result.path.criterion.min())
    oracle = addcomp.Selector(24, ours, P=P).oracle(SIGNAL, sigma2=0.3)
    assert oracle.risk == pytest.approx(
        min(definitions.risk(SIGNAL, m, dense, 0.3) for m in models), abs=1e-8
    )


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 3), st.sampled_from(["free", "dyadic"]), st.integers(1, 6), st.integers(0, 999))
def test_partitions_of_tied_positions_equal_enumeration(degree, cuts, cells, seed):
    rng = np.random.default_rng(seed)
    x, scales = np.r_[0, 9, rng.integers(10, size=14)].astype(float), rng.uniform(0.3, 2, 16)
    Y = 3 * np.sin(x) + scales * rng.standard_normal(16)
    ours = Partitions(x, degree=degree, cuts=cuts, cells=cells, weight=0)
    models = definitions.partitions(x, Marginal.of(x).quantile_edges(cells), degree, cuts)
    expected = definitions.select(Y, models, np.diag(scales), 1.0, 1.0)
    assert_allclose(
        addcomp.select(Y, ours, P=scales, sigma2=1, theta=1).estimate, expected.estimate, atol=1e-8
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sigma2", [None, 0.4])
def test_many_responses_give_what_each_gives_alone(kind, sigma2):
    scales = 0.5 + X
    Y = SIGNAL[:, None] + scales[:, None] * np.random.default_rng(0).standard_normal((24, 5))
    selector = addcomp.Selector(24, collection(kind, np.eye(24))[0], P=scales)
    together = selector.select(Y, sigma2=sigma2)
    alone = [selector.select(y, sigma2=sigma2) for y in Y.T]
    assert together.model == [each.model for each in alone]
    assert_allclose(together.estimate.T, [each.estimate for each in alone], atol=1e-10)
    assert_allclose(together.sigma2, [each.sigma2 for each in alone])


def test_exact_risks_are_the_means_of_simulated_losses():
    scales = 0.2 + 2 * X
    risks = addcomp.Selector(24, Nested(POWERS), P=scales).oracle(SIGNAL, sigma2=2.0).risks
    Y = SIGNAL + np.sqrt(2) * scales * np.random.default_rng(0).standard_normal((20_000, 24))
    losses = [np.mean((Y @ definitions.projector(m) - SIGNAL) ** 2) for m in definitions.nested(POWERS)]
    assert_allclose(risks, losses, rtol=0.02)


def test_the_papers_variance_is_estimated_outside_the_largest_model_within_half_the_trace(noise):
    P, dense = noise
    rng = np.random.default_rng(0)
    basis, Y = definitions.projector(dense) @ rng.standard_normal((24, 14)), rng.standard_normal(24)
    half = np.trace(dense.T @ dense) / 2 + 1e-9
    V = [model for model in definitions.nested(basis) if definitions.trace(model, dense) <= half][-1]
    result = addcomp.select(Y, Nested(basis), P=P, variance_space="half_trace")
    assert result.sigma2 == pytest.approx(definitions.half_space_variance(Y, V, dense), rel=1e-8)
    own = addcomp.select(Y, Nested(basis), P=P, variance_space=basis[:, 3:5])
    assert own.sigma2 == pytest.approx(definitions.half_space_variance(Y, basis[:, 3:5], dense), rel=1e-8)


@pytest.mark.parametrize("kind", ["nested", "complete", "free 0", "dyadic 1"])
def test_the_variance_is_unbiased_inside_the_space_and_too_large_outside(kind):
    scales = 0.5 + X
    selector = addcomp.Selector(24, collection(kind, np.eye(24))[0], P=scales)
    errors = 2 * scales[:, None] * np.random.default_rng(0).standard_normal((24, 5000))
    assert selector.variance(5 + errors).mean() == pytest.approx(4, rel=0.02)
    assert selector.variance(3 * np.sin(60 * X)[:, None] + errors).mean() > 5


def test_a_large_operator_gives_nearly_the_variance_of_its_matrix():
    band = sparse.diags_array([1.0, 0.5], offsets=[0, 1], shape=(5000, 5000))
    Y, constant = band @ np.random.default_rng(1).standard_normal(5000), Nested(np.ones(5000))
    exact = addcomp.select(Y, constant, P=band).sigma2
    assert addcomp.select(Y, constant, P=aslinearoperator(band)).sigma2 == pytest.approx(exact, rel=3e-3)


def test_the_part_of_Y_without_noise_is_kept_exactly():
    scales = np.r_[0, 0, np.ones(22)]
    result = addcomp.select(SIGNAL, Nested(POWERS * scales[:, None]), P=scales, sigma2=1e6)
    assert_allclose(result.estimate, SIGNAL * (scales == 0))


def test_a_model_that_leaves_the_image_of_P_is_reported():
    with pytest.warns(addcomp.AddcompWarning, match="outside the image of P"):
        addcomp.select(SIGNAL, Nested(POWERS), P=np.r_[0, np.ones(23)], sigma2=0.1)


def test_a_response_without_noise_gets_the_smallest_model_that_holds_it():
    assert addcomp.select(POWERS[:, :3] @ [1, 2, 3], Nested(POWERS)).dimension == 3
    assert addcomp.select(np.zeros(24), [Nested(POWERS), Partitions(X)]).dimension == 0


@pytest.mark.parametrize("kind", ["nested", "complete", "free 0"])
def test_an_own_penalty_replaces_the_trace_penalty(kind):
    ours, models, _ = collection(kind, np.eye(24))
    result = addcomp.select(SIGNAL, ours, P=0.1 + X, sigma2=0.5, penalty=lambda dimension, _: 3 * dimension)
    assert_allclose(
        result.estimate, definitions.select(SIGNAL, models, np.eye(24), 0.5, 2).estimate, atol=1e-8
    )


@pytest.mark.parametrize("kind", ["complete", "free 0", "dyadic 1", "union"])
def test_exponential_collections_need_gaussian_noise_and_an_additive_penalty(kind):
    ours = collection(kind, np.eye(24))[0]
    with pytest.raises(addcomp.AddcompError, match="exponentially many models"):
        addcomp.select(SIGNAL, ours, assume="moments")
    with pytest.raises(addcomp.AddcompError, match="adds over their parts"):
        addcomp.select(SIGNAL, ours, penalty=lambda dimension, _: dimension**2)


def test_a_nested_collection_is_allowed_under_the_moment_condition():
    result = addcomp.select(SIGNAL, Nested(POWERS), assume="moments")
    assert_allclose(result.estimate, addcomp.select(SIGNAL, Nested(POWERS)).estimate)


def test_the_trace_penalty_beats_one_linear_in_the_dimension_under_unequal_variances():
    scales = np.r_[np.full(40, 0.1), np.full(40, 3.0), np.full(120, 0.1)]
    s = np.r_[np.full(40, 2.0), np.zeros(160)]
    Y = s[:, None] + scales[:, None] * np.random.default_rng(0).standard_normal((200, 100))
    selector = addcomp.Selector(200, Nested(np.eye(200)), P=scales)

    def risk(**options):
        return np.mean((selector.select(Y, sigma2=1, **options).estimate.T - s) ** 2)

    assert all(risk(penalty=lambda d, _, c=c: c * d) > 5 * risk() for c in np.geomspace(0.01, 100, 9))


@pytest.mark.parametrize("form", ["diagonal", "low rank", "sparse", "operator"])
def test_a_structured_P_is_never_made_dense(form):
    n, rng = 20_000, np.random.default_rng(0)
    x, A = rng.uniform(size=n), rng.standard_normal((n, 4))
    band = sparse.diags_array([1.0, 0.3], offsets=[0, 1], shape=(n, n))
    P = {"diagonal": 1 + x, "low rank": (A, A), "sparse": band, "operator": aslinearoperator(band)}[form]
    models = Nested(A) if form == "low rank" else [Nested(A), Partitions(x, cells=16)]
    tracemalloc.start()
    addcomp.select(A[:, 0], models, P=P, sigma2=1e-9)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * n * n / 100


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"Y": np.ones((24, 2, 2))}, "Y must be a vector or a matrix"),
        ({"Y": []}, "Y is empty"),
        ({"Y": np.ones((24, 0))}, "at least one column"),
        ({"Y": ["a"] * 24}, "real numbers"),
        ({"Y": SIGNAL * 1j}, "real numbers"),
        ({"Y": SIGNAL * 1e200}, "below 1e150"),
        ({"Y": np.r_[np.nan, np.inf, SIGNAL[2:]]}, "Y has 2 missing or infinite"),
        ({"P": np.ones(23)}, "P has 23 rows, but 24"),
        ({"P": 2.0}, "P must be a vector or a matrix"),
        ({"P": np.full((24, 24), np.nan)}, "P has 576 missing"),
        ({"P": sparse.eye_array(23)}, "with 24 rows"),
        ({"P": sparse.eye_array(24) * np.inf}, "missing or infinite"),
        ({"P": (POWERS, POWERS[:, :2])}, "equally many columns"),
        ({"P": (POWERS,)}, "must be a pair"),
        ({"P": LinearOperator((24, 24), matvec=lambda v: v)}, "rmatvec"),
        ({"P": np.zeros(24)}, "P is zero"),
        ({"sigma2": -1}, "sigma2 cannot be negative"),
        ({"sigma2": [1, 2]}, "one number or 1"),
        ({"theta": -0.1}, "theta cannot be negative"),
        ({"theta": np.nan}, "theta has 1 missing"),
        ({"assume": "student"}, "'gaussian' or 'moments'"),
        ({"penalty": 2}, "must be a function"),
        ({"penalty": lambda d, t: -t}, "penalty cannot be negative"),
        ({"variance_space": np.eye(24)[:, :13]}, "at least half"),
        ({"variance_space": "paper"}, "must be 'half_trace'"),
        ({"collection": POWERS}, r"use Nested\(matrix\)"),
        ({"collection": []}, "must be Nested"),
        ({"collection": Nested(POWERS[1:])}, "basis has 23 rows"),
        ({"collection": Nested(POWERS, weights=-1)}, "weights cannot be negative"),
        ({"collection": Nested(POWERS, weights=[1, 2])}, "one number or 7"),
        ({"collection": Nested(POWERS, blocks=[2, 2])}, "add up to the 6 columns"),
        ({"collection": Complete(POWERS)}, "needs orthogonal columns"),
        ({"collection": Complete(np.eye(24), weight=-1)}, "weight cannot be negative"),
        ({"collection": Partitions(X, degree=4)}, "degree must be a whole number from 0 to 3"),
        ({"collection": Partitions(X, cells=10**6)}, "cells must be a whole number from 1 to 1024"),
        ({"collection": Partitions(np.ones(24))}, "x is constant"),
        ({"collection": Spaces([POWERS], names=["a", "b"])}, "1 spaces, but 2 names"),
    ],
)
def test_bad_input_is_refused_with_its_cause(changes, message):
    with pytest.raises(addcomp.AddcompError, match=message):
        addcomp.select(**{"Y": SIGNAL, "collection": Nested(POWERS)} | changes)


def test_the_plot_draws_fit_penalty_and_their_sum():
    from matplotlib.figure import Figure

    result = addcomp.select(SIGNAL, Nested(POWERS), sigma2=1)
    fit, penalty, criterion, selected = result.plot(Figure().subplots()).lines
    assert_allclose(fit.get_ydata() + penalty.get_ydata(), result.path.criterion)
    assert selected.get_xdata()[0] == criterion.get_xdata()[np.argmin(criterion.get_ydata())]
