"""Direct LAPACK calls for small symmetric matrices, where SciPy's checks cost more than the work."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dpstrf, dtrtrs

from addcomp._kernels.rank import ordered_cholesky
from addcomp._kernels.ridge import invert
from addcomp.arrays import Floats, Indices
from addcomp.errors import AddcompError
from addcomp.tolerances import RANK, ROUNDING

SMALLEST_HALVED = 128
"""Rows of half a triangle up to which halving it costs more calls than it saves."""


def cholesky(matrix: Floats, *, overwrite: bool = False) -> Floats:
    """Return the lower Cholesky factor of a positive definite matrix."""
    factor, failure = dpotrf(matrix, lower=1, overwrite_a=overwrite)
    if failure:
        raise AddcompError("The terms are too nearly dependent to solve for. Remove one that repeats others.")
    return np.asarray(factor)


def solve(factor: Floats, right: Floats) -> Floats:
    """Return ``(L L')^-1 right`` for the lower triangular `factor` L."""
    return np.asarray(dpotrs(factor, right, lower=1)[0]) if len(factor) else right


def whiten(factor: Floats, right: Floats, *, transposed: bool = False) -> Floats:
    """Return ``L^-1 right``, or ``L'^-1 right``."""
    return np.asarray(dtrtrs(factor, right, lower=1, trans=int(transposed))[0]) if len(factor) else right


def plus_diagonal(matrix: Floats, diagonal: Floats | float) -> Floats:
    """Return a square `matrix` with numbers added to its diagonal."""
    result = matrix.copy()
    result.reshape(-1)[:: len(result) + 1] += diagonal
    return result


def independent(gram: Floats, norms: Floats | None = None) -> tuple[Indices, Floats]:
    """Return the columns that earlier ones do not explain, and the Cholesky factor on them.

    `norms` are the squared norms that set the scale, by default the diagonal.
    """
    norms, half = gram.diagonal() if norms is None else norms, len(gram) // 2
    if half <= SMALLEST_HALVED:
        return ordered_cholesky(gram, RANK * norms)
    first, factor = independent(gram[:half, :half], norms[:half])
    cross = whiten(factor, gram[first, half:]).T
    second, corner = independent(gram[half:, half:] - cross @ cross.T, norms[half:])
    whole = np.block([[factor, np.zeros((len(first), len(second)))], [cross[second], corner]])
    return np.append(first, half + second), whole


def root(covariance: Floats, tolerance: float = ROUNDING) -> Floats:
    """Return a thin F such that ``F F'`` is the positive part of a symmetric matrix."""
    values, vectors = np.linalg.eigh(covariance)
    kept = values > tolerance * np.abs(values).max(initial=0.0)
    return np.asarray(vectors[:, kept] * np.sqrt(values[kept]))


def thin_root(covariance: Floats, tolerance: float = ROUNDING) -> Floats:
    """Return some F as `root` does, by Cholesky's method with pivots if the matrix is semi-definite."""
    least = tolerance * np.abs(covariance.diagonal()).max(initial=0.0)
    if least > 0:
        factor = gram_root(covariance, least)[0].T
        if np.abs(covariance - factor @ factor.T).max() <= max(10 * least, RANK * least / tolerance):
            return factor
    return root(covariance, tolerance)


def positive_root(difference: Floats, total: Floats, tolerance: float) -> Floats:
    """Return `root` of the `difference` of two covariances, within the span of their `total`.

    Directions in which that has less variance than `tolerance` are left out, which is often most.
    """
    span = gram_root(total, tolerance)[0]
    if not 0 < len(span) < 0.8 * len(total):
        return root(difference, tolerance)
    span = invert(cholesky(span @ span.T)) @ span
    return np.asarray(span.T @ root(span @ difference @ span.T, tolerance))


def gram_root(gram: Floats, tolerance: float = -1.0) -> tuple[Floats, Indices]:
    """Return R (rank, m) with ``R'R = gram`` (m, m), and the column order in which R is triangular.

    Pivots after the first, up to `tolerance`, count as zero; by default, those lost in rounding.
    """
    triangle, pivots, rank, _ = dpstrf(gram, tol=tolerance)
    order = pivots.astype(np.intp) - 1
    factor = np.empty((rank, len(gram)))
    factor[:, order] = np.triu(triangle[:rank])
    return factor, order


def submatrix(matrix: Floats, rows: Indices, columns: Indices | None = None) -> Floats:
    """Return the given rows and columns; by default the same ones."""
    return matrix.take(rows, 0).take(rows if columns is None else columns, 1)
