"""The passes over the rows equal the same algebra on a dense design matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

from addcomp._kernels.moments import SUBCELLS, Design
from addcomp.design.basis import Basis
from addcomp.inputs.tied import Tied
from addcomp.moments.groups import without_spare

EDGES = np.array([0, 0.1, 0.35, 0.4, 0.8, 1])


def splines(x):
    return BSpline.design_matrix(x, np.r_[[0] * 3, EDGES, [1] * 3], 3).toarray()


def cycle(x):
    return BSpline.design_matrix(x % 1, np.r_[EDGES[-4:-1] - 1, EDGES, EDGES[1:4] + 1], 3).toarray()


def located(x):
    cell = np.minimum(EDGES.searchsorted(x, "right"), 5) - 1
    return cell, (x - EDGES[cell]) / np.diff(EDGES)[cell]


def pieces(x, degree):
    cell, u = located(x)
    return products(np.eye(5)[cell], u[:, None] ** np.arange(degree + 1))


def products(left, right):
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


@pytest.fixture(
    params=[(1, 0, 0), (2, 1, 0), (1024, 2, 0), (1025, 3, 0), (2500, 1, 0), (2500, 2, 9), (2500, 3, 60)],
    ids=str,
)
def case(request):
    """A design with every kind of term, its dense matrix, its first variable and factor, and weights.

    With 9 steps to each variable all curves are summed by value. With 60, a Gram matrix has no room for all.
    """
    rows, degree, steps = request.param
    random = np.random.default_rng(rows)
    table = random.uniform(size=(rows, 4))
    table[:, :3] = np.rint(table[:, :3] * steps) / steps if steps else table[:, :3]
    x, a, b, weights = table.T  # Strided columns.
    x[:2], codes = [0, 1][:rows], random.integers(3, size=rows, dtype=np.int32)
    levels, basis, design, phase = np.eye(3)[codes], Basis.splines(EDGES), Design(rows, 8), 5 * b - 2
    design.add_smooth([basis], [x], codes, 3, Tied.of(x))
    design.add_smooth([Basis.piecewise(EDGES, degree)], [a], None, 1, Tied.of(a))
    design.add_smooth([Basis.splines(EDGES, periodic=True)], [phase], None, 1, Tied.of(phase))
    design.add_smooth([basis, basis], [a, b], None, 1, Tied.of(a))
    design.add_levels(codes, 3, a, 0.5, 2.0)
    design.add_levels(codes[::-1], 3, None, 0.0, 0.5)
    design.add_dense([(x, 0.0, 1.0), (a, 0.0, 2.0), (weights, 1.0, 1.0)])
    design.add_dense([(None, 0.0, 1.0), (b, 1.0, 3.0)])
    smooths = [
        products(levels, splines(x)),
        pieces(a, degree),
        cycle(5 * b - 2),
        products(splines(a), splines(b)),
    ]
    linear = [levels * (2 * a - 1)[:, None], levels[::-1] / 2, x, 2 * a, weights - 1]
    dense = np.column_stack([*smooths, *linear, np.ones(rows), 3 * (b - 1)])
    return design, dense, x, codes, weights.copy()


def test_the_gram_matrix(case):
    design, dense, _, _, weights = case
    assert_allclose(design.gram(weights), dense.T * weights @ dense, atol=1e-10)


def test_spare_columns_leave_the_rest_of_the_gram_matrix_as_it_is(case):
    design, dense, _, _, weights = case
    gram = design.gram(weights, spare=2)
    assert_allclose(gram[:-2, :-2], dense[:, :-2].T * weights @ dense[:, :-2], atol=1e-10)
    assert not gram[-2:].any()


def test_the_products_of_neighbouring_rows(case):
    design, dense, _, _, weights = case
    lagged = dense[:-1].T * weights[:-1] @ dense[1:]
    assert_allclose(design.gram(weights, True), lagged + lagged.T, atol=1e-10)


def test_a_combination_of_the_columns(case):
    design, dense, _, _, weights = case
    coefficients, total = np.sin(np.arange(dense.shape[1])), weights.copy()
    design.add_times(coefficients, total)
    assert_allclose(total, weights + dense @ coefficients, atol=1e-12)


def test_the_sums_by_group(case):
    design, dense, _, codes, weights = case
    sums = np.zeros((3, dense.shape[1] + 3))
    design.add_group_sums(codes, weights, sums)
    assert_allclose(sums[:, :-3], np.eye(3)[codes].T * weights @ dense, atol=1e-10)


def test_the_tallies_of_the_residuals(case):
    design, dense, x, codes, w = case
    coefficients, residuals = np.sin(np.arange(dense.shape[1])), np.zeros(len(x))
    totals, table, by_column, _ = design.profile(w, coefficients, residuals, coefficients**2, np.ones(len(x)))
    e, r, (cell, u) = dense @ coefficients, 1 + dense @ coefficients**2, located(x)
    subcell = SUBCELLS * (5 * codes + cell) + np.minimum(SUBCELLS * u + 1e-4, SUBCELLS - 1).astype(int)
    tallies = [w**0, w, w * e, w * e**2, (w * e) ** 2, (w * e**2) ** 2, w * u, w**2, w**2 * e, (w * r) ** 2]
    members, sums = np.eye(15 * SUBCELLS)[subcell], np.array([w, w * e, (w * e) ** 2, w * r])
    assert_allclose(design.subcells(), subcell)
    assert_allclose(table, tallies @ members, atol=1e-9)
    assert_allclose(totals[0].T, sums @ members, atol=1e-9)
    assert_allclose([each.sum(0) for each in totals], [sums.sum(1)] * len(totals))
    assert_allclose(by_column, dense.T @ (w * e**2), atol=1e-9)
    assert_allclose(residuals, e, atol=1e-12)


def test_the_serial_gram_matrix(case):
    design, dense, x, _, w = case
    time = np.arange(len(x)) // 2 * 1.5
    kernel = 0.9 ** np.abs(time[:, None] - time)
    expected = dense.T * w @ kernel @ (w[:, None] * dense)
    assert_allclose(design.serial_gram(w, 0.9 ** np.diff(time, prepend=0)), expected, atol=1e-8)


def test_columns_of_another_length_are_refused():
    with pytest.raises(ValueError, match="expected 3 rows"):
        Design(3, 1).add_dense([(np.ones(2), 0.0, 1.0)])


def test_the_gram_matrix_under_squared_scores(case):
    design, dense, x, _, weights = case
    coefficients, residuals = np.sin(np.arange(dense.shape[1])), x.copy()
    squares = (weights * (x + dense @ coefficients)) ** 2
    assert_allclose(
        design.gram(weights, False, coefficients, residuals), dense.T * squares @ dense, atol=1e-8
    )


@pytest.mark.parametrize("seed", range(30))
def test_every_value_finds_its_cell_however_uneven_the_edges(seed):
    random = np.random.default_rng(seed)
    draws = random.standard_cauchy(random.integers(2, 300)) ** random.choice([1, 2, 3, 7])
    edges = np.unique((draws + random.choice([0, 1e6])) * 10.0 ** random.integers(-100, 100))
    x = np.concatenate(
        [edges, np.nextafter(edges, -np.inf), edges[:-1] + np.diff(edges) / 3, [-1e300, 1e300]]
    )
    design = Design(len(x), 1)
    design.add_smooth([Basis.splines(edges)], [x], None, 1)
    expected = (edges.searchsorted(x, "right") - 1).clip(0, len(edges) - 2)
    np.testing.assert_array_equal(design.subcells() // SUBCELLS, expected)


@pytest.mark.parametrize("rows", [1, 7, 5000])
def test_a_table_loses_its_spare_columns_in_place(rows):
    table = np.random.default_rng(rows).standard_normal((rows, 9))
    expected, found = table[:, :-3].copy(), without_spare(table)
    assert found.flags.c_contiguous
    assert np.shares_memory(found, table)
    assert np.array_equal(found, expected)
