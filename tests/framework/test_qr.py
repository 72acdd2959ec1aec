import definitions
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import addcomp
from addcomp._kernels.incremental_qr import extend, replay


def test_the_path_equals_the_definition_for_each_form_of_P(noise):
    P, dense = noise
    rng = np.random.default_rng(0)
    Y, basis = rng.standard_normal(24), rng.standard_normal((24, 20)) + 2
    basis[:, 3], basis[:, 5], basis[:, 18] = basis[:, 0] - basis[:, 2], 0, basis[:, 17]
    path, models = addcomp.nested_path(Y, basis, P), definitions.nested(basis)
    assert_allclose(path.norm2, [Y @ definitions.projector(model) @ Y for model in models], atol=1e-10)
    assert_allclose(path.trace, [definitions.trace(model, dense) for model in models], atol=1e-10)
    assert path.dimension[-1] == 17


@pytest.mark.parametrize("block", [1, 7, 60])
def test_Q_stays_orthogonal_on_a_basis_of_condition_number_1e10(block):
    rng = np.random.default_rng(1)
    left, right = (
        np.linalg.qr(rng.standard_normal((400, 60)))[0],
        np.linalg.qr(rng.standard_normal((60, 60)))[0],
    )
    basis = left * np.logspace(0, -10, 60) @ right
    qr = addcomp.IncrementalQR(np.ones(400))
    for start in range(0, 60, block):
        qr.append(basis[:, start : start + block])
    assert qr.dimension == 60
    assert np.abs(qr.Q.T @ qr.Q - np.eye(60)).max() < 1e-12
    assert np.abs(basis - qr.Q @ (qr.Q.T @ basis)).max() < 1e-14


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(1, 40), st.lists(st.integers(0, 25), min_size=1, max_size=4), st.integers(0, 999))
def test_any_blocks_of_any_scale_give_the_path_of_the_whole_basis(rows, blocks, seed):
    rng = np.random.default_rng(seed)
    pool = rng.standard_normal((rows, 30))
    basis, Y = pool[:, rng.integers(30, size=sum(blocks))], rng.standard_normal((rows, 2))
    qr = addcomp.IncrementalQR(Y)
    for block in np.split(
        basis * 10.0 ** rng.integers(-200, 200, sum(blocks)), np.cumsum(blocks)[:-1], axis=1
    ):
        qr.append(block)
    projectors = [definitions.projector(model) for model in definitions.nested(basis)]
    assert_allclose(qr.path.dimension, [np.trace(pi) for pi in projectors], atol=1e-8)
    assert_allclose(qr.path.norm2, [np.sum((pi @ Y) ** 2, axis=0) for pi in projectors], atol=1e-8)
    assert_allclose(qr.projection, projectors[-1] @ Y, atol=1e-8)


def test_the_callers_arrays_are_neither_changed_nor_kept():
    Y, basis = np.arange(5.0), np.asfortranarray(np.vander(np.arange(5.0), 3))
    basis.flags.writeable = False
    qr = addcomp.IncrementalQR(Y)
    Y[:] = 0
    qr.append(basis)
    assert qr.path.norm2[-1] == pytest.approx(30)
    with pytest.raises(ValueError, match="read-only"):
        qr.Q[0, 0] = 1


def test_a_refused_column_leaves_the_factorisation_as_it_was():
    qr = addcomp.IncrementalQR([1.0, 2.0])
    for column, message in [([1, 2, 3], "3 rows, but 2"), ([1, np.nan], "missing or infinite")]:
        with pytest.raises(addcomp.AddcompError, match=message):
            qr.append(column)
    assert qr.path.dimension.tolist() == [0]


@pytest.mark.parametrize("form", ["identity", "diagonal", "dense", "low rank", "rank 1"])
@pytest.mark.parametrize(("count", "responses"), [(1, 1), (1, 3), (20, 1), (20, 3)])
def test_the_kernel_returns_the_increments_of_norm_and_trace(form, count, responses):
    rng = np.random.default_rng(2)
    basis, Y = rng.standard_normal((31, 4 + count)), rng.standard_normal((31, responses))
    scales, dense = rng.uniform(size=31), rng.standard_normal((31, 31))
    P = {"identity": np.eye(31), "diagonal": np.diag(scales), "dense": dense}.get(form)
    P = dense[:, : 1 if form == "rank 1" else 5].copy() if P is None else P
    given = {"identity": {}, "diagonal": {"variances": scales**2}}.get(form, {"factor": P})
    vectors, Q = basis.T.copy(), np.linalg.qr(basis)[0]
    extend(vectors[:4], 0, 0.0, Y)
    _, gains, traces = extend(vectors, 4, 0.0, Y, **given)
    assert_allclose(gains, (Q.T @ Y)[4:] ** 2, atol=1e-12)
    assert_allclose(traces, np.sum((Q.T @ P)[4:] ** 2, axis=1), atol=1e-12)
    again, remainder = replay(vectors, Y)
    assert_allclose(again, (Q.T @ Y) ** 2, atol=1e-12)
    assert_allclose(remainder, np.sum((Y - Q @ (Q.T @ Y)) ** 2, axis=0), atol=1e-12)


def test_a_P_of_rank_zero_has_no_trace():
    assert addcomp.nested_path(np.ones(3), np.eye(3), np.empty((3, 0))).trace.tolist() == [0, 0, 0, 0]
