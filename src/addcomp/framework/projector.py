"""The oblique projector that turns an additive model into the general framework."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from addcomp.errors import NotIdentifiableError
from addcomp.framework.arguments import columns
from addcomp.framework.orthonormal import orthonormalise
from addcomp.tolerances import NEGLIGIBLE

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator


def oblique_projector(E: ArrayLike, F: ArrayLike) -> "LinearOperator[np.float64]":
    """Return the projector on the columns of `E` along those of `F` and all that is orthogonal to both.

    With Q an orthonormal basis of E, and M the part of Q orthogonal to F, ``P = Q (M'M)^-1 M'``. The
    operator holds just the two n-by-D factors, as its attribute ``factors``, and `select` uses them.

    Examples
    --------
    >>> P = oblique_projector([1.0, 0.0, 0.0], [1.0, 1.0, 0.0])
    >>> (P @ [5.0, 2.0, 7.0]).round(9).tolist()
    [3.0, 0.0, 0.0]
    """
    from scipy.sparse.linalg import aslinearoperator

    target = orthonormalise(columns(E, "E"))
    nuisance = orthonormalise(columns(F, "F", len(target)))
    free = target - nuisance @ (nuisance.T @ target)
    free -= nuisance @ (nuisance.T @ free)
    left, sines, right = np.linalg.svd(free, full_matrices=False)
    if shared := np.count_nonzero(sines < NEGLIGIBLE):
        raise NotIdentifiableError(
            f"E meets F in a space of dimension {shared}, so no projector on E along F exists. Remove the "
            "shared directions from one of them: if both hold the constant, centre the columns of E."
        )
    dual = (left / sines) @ right
    projector: Any = aslinearoperator(target) @ aslinearoperator(dual.T)
    projector.factors = target, dual
    operator: LinearOperator[np.float64] = projector
    return operator
