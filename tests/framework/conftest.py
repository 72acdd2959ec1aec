import definitions
import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

import addcomp

ROWS = 24


def matrix_free(matrix):
    return LinearOperator(matrix.shape, matvec=lambda v: matrix @ v, rmatvec=lambda v: matrix.T @ v)


def noise_forms():
    rng = np.random.default_rng(7)
    scales = rng.uniform(0.2, 2, ROWS)
    gapped = scales * (np.arange(ROWS) % 7 > 0)
    dense = np.eye(ROWS) + 0.1 * rng.standard_normal((ROWS, ROWS))
    banded = np.diag(scales) + 0.2 * np.eye(ROWS, k=1)
    A, B = rng.standard_normal((2, ROWS, 15)) / 4
    E, F = rng.standard_normal((ROWS, 14)), rng.standard_normal((ROWS, 4))
    return {
        "identity": (None, np.eye(ROWS)),
        "diagonal": (scales, np.diag(scales)),
        "singular diagonal": (gapped, np.diag(gapped)),
        "dense": (dense, dense),
        "singular dense": (A @ B.T, A @ B.T),
        "rectangular": (A, A),
        "sparse": (sparse.dia_array(banded), banded),
        "singular sparse": (sparse.coo_matrix(banded * gapped), banded * gapped),
        "sparse diagonal": (sparse.diags_array(gapped), np.diag(gapped)),
        "low rank": ((A, B), A @ B.T),
        "operator": (matrix_free(dense), dense),
        "singular operator": (matrix_free(A @ B.T), A @ B.T),
        "oblique": (addcomp.oblique_projector(E, F), definitions.oblique_projector(E, F)),
    }


@pytest.fixture(params=noise_forms().values(), ids=noise_forms().keys())
def noise(request):
    """P as a caller gives it, and as a dense matrix, on 24 rows."""
    return request.param
