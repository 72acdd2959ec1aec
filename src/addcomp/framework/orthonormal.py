"""Orthonormal bases of columns."""

import numpy as np

from addcomp._kernels.incremental_qr import extend
from addcomp.arrays import Floats


def orthonormalise(columns: Floats, floor: float = 0.0) -> Floats:
    """Return an orthonormal Q (n, d) whose leading columns span the leading `columns` (n, D).

    A column is skipped if it depends on the earlier ones, or adds a part no longer than `floor`.
    """
    vectors = np.array(columns.T, order="C")
    kept, _, _ = extend(vectors, 0, floor, np.empty((len(columns), 0)))
    return vectors[: len(kept)].T
