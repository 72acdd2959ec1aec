"""Direct LAPACK calls for small symmetric matrices, where SciPy's checks cost more than the work."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri, dtrtrs

from addcomp._kernels.rank import ordered_cholesky
from addcomp.arrays import Floats, Indices
from addcomp.errors import AddcompError
from addcomp.tolerances import RANK, ROUNDING


def cholesky(matrix: Floats) -> Floats:
    """Return the lower Cholesky factor of a positive definite matrix."""
    factor, failure = dpotrf(matrix, lower=1)
    if failure:
        raise AddcompError("The terms are too nearly dependent to solve for. Remove one that repeats others.")
    return np.asarray(factor)


def solve(factor: Floats, right: Floats) -> Floats:
    """Return ``(L L')^-1 right`` for the lower triangular `factor` L."""
    return np.asarray(dpotrs(factor, right, lower=1)[0]) if len(factor) else right


def whiten(factor: Floats, right: Floats, *, transposed: bool = False) -> Floats:
    """Return ``L^-1 right``, or ``L'^-1 right``."""
    return np.asarray(dtrtrs(factor, right, lower=1, trans=int(transposed))[0]) if len(factor) else right


def invert(factor: Floats) -> Floats:
    """Return ``L^-1``."""
    return np.asarray(dtrtri(factor, lower=1)[0]) if len(factor) else factor


def independent(gram: Floats, norms: Floats | None = None) -> tuple[Indices, Floats]:
    """Return the columns that earlier ones do not explain, and the Cholesky factor on them.

    `norms` are the squared norms that set the scale, by default the diagonal.
    """
    return ordered_cholesky(gram, RANK * (gram.diagonal() if norms is None else norms))


def root(covariance: Floats, tolerance: float = ROUNDING) -> Floats:
    """Return a thin F such that ``F F'`` is the positive part of a symmetric matrix."""
    values, vectors = np.linalg.eigh(covariance)
    kept = values > tolerance * np.abs(values).max(initial=0.0)
    return np.asarray(vectors[:, kept] * np.sqrt(values[kept]))


def submatrix(matrix: Floats, rows: Indices, columns: Indices | None = None) -> Floats:
    """Return the given rows and columns; by default the same ones."""
    return matrix.take(rows, 0).take(rows if columns is None else columns, 1)
