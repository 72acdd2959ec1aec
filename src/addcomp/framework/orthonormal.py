"""Orthonormal bases, from columns or from a Gram matrix."""

import numpy as np
from scipy.linalg.lapack import dpstrf

from addcomp._kernels.incremental_qr import extend
from addcomp.arrays import Floats, Indices


def orthonormalise(columns: Floats, floor: float = 0.0) -> Floats:
    """Return an orthonormal Q (n, d) whose leading columns span the leading `columns` (n, D).

    A column is skipped if it depends on the earlier ones, or adds a part no longer than `floor`.
    """
    vectors = np.array(columns.T, order="C")
    kept, _, _ = extend(vectors, 0, floor, np.empty((len(columns), 0)))
    return vectors[: len(kept)].T


def gram_root(gram: Floats, tolerance: float = -1.0) -> tuple[Floats, Indices]:
    """Return R (rank, m) with ``R'R = gram`` (m, m), and the column order in which R is triangular.

    Pivots after the first, up to `tolerance`, count as zero; by default, those lost in rounding.
    """
    triangle, pivots, rank, _ = dpstrf(gram, tol=tolerance)
    order = pivots.astype(np.intp) - 1
    root = np.empty((rank, len(gram)))
    root[:, order] = np.triu(triangle[:rank])
    return root, order
