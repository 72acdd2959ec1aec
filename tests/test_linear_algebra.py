"""The blocked factorisations against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from addcomp._kernels.ridge import invert
from addcomp.linear_algebra import cholesky, independent, positive_root, thin_root


@pytest.mark.parametrize("size", [1, 64, 65, 301])
def test_the_inverse_of_a_triangle(size):
    columns = np.random.default_rng(size).normal(size=(2 * size, size))
    factor = cholesky(columns.T @ columns)
    assert_allclose(invert(factor) @ factor, np.eye(size), atol=1e-12)


@pytest.mark.parametrize("size", [20, 300, 700])
def test_columns_that_repeat_earlier_ones_are_left_out(size):
    random = np.random.default_rng(size)
    columns, repeats = random.normal(size=(2 * size, size)), np.flatnonzero(random.random(size) < 0.2)
    for j in repeats:
        columns[:, j] = columns[:, :j] @ random.normal(size=j) / size
    kept, factor = independent(columns.T @ columns)
    np.testing.assert_array_equal(kept, np.setdiff1d(np.arange(size), repeats))
    assert_allclose(factor, np.linalg.cholesky(columns[:, kept].T @ columns[:, kept]), atol=1e-9)


@pytest.mark.parametrize("negative", [0, 3])
def test_a_thin_root_gives_the_positive_part(negative):
    vectors = np.linalg.qr(np.random.default_rng(0).normal(size=(30, 30)))[0]
    values = np.r_[np.arange(1.0, 9), -np.ones(negative), np.zeros(22 - negative)]
    factor = thin_root(vectors * values @ vectors.T)
    assert factor.shape == (30, 8)
    assert_allclose(factor @ factor.T, vectors * values.clip(0) @ vectors.T, atol=1e-10)


@pytest.mark.parametrize("rank", [0, 5, 40])
def test_the_positive_part_of_a_difference_is_found_within_a_thin_span(rank):
    random = np.random.default_rng(rank)
    span = random.standard_normal((40, rank))
    one, other = (each @ each.T for each in span @ random.standard_normal((2, rank, 60)))
    values, vectors = np.linalg.eigh(one - other)
    found = positive_root(one - other, one + other, 1e-9)
    assert_allclose(found @ found.T, vectors * values.clip(0) @ vectors.T, atol=1e-6)
