"""Solvers for what is left of the effects' equations once the largest term is eliminated.

That matrix is ``C = P - F'F``, positive semidefinite. For two absorbed factors it is the Laplacian of the
graph in which the larger one's levels link the smaller one's. A graph with few links has a sparse factor,
and on one with many, conjugate gradients converge quickly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import scipy

from addcomp._kernels.conjugate_gradients import PANEL, iterate
from addcomp.arrays import Floats, Mask
from addcomp.effects.design import Sparse
from addcomp.errors import AddcompError
from addcomp.inputs.rows import Each
from addcomp.linear_algebra import cholesky, solve
from addcomp.tolerances import RANK

ACCURACY = 1e-8
"""Norm of the scaled residual, relative to the column's, at which a solution is accepted.

The error of a Gram matrix is of the order of its square.
"""

MOST_STEPS, STEPS_AT_ONCE = 20_000, 50
"""Steps of conjugate gradients before they are given up, and between two chances for Ctrl-C."""

MOST_REFINEMENTS = 20
"""Corrections of a direct solution. One or two remove what its ridge did."""

SMALL, MOST_DENSE, DENSE_SPEED = 300, 8000, 10
"""Sizes up to which C is always, and may be, factored as a dense matrix, and how much faster that works."""

QUICK_FACTOR, SLOWEST_FACTOR = 3e9, 1e11
"""Multiplications of a sparse factor that beat conjugate gradients, and that take minutes."""

FEW_LINKS, MOST_PRODUCTS = 4, 2e7
"""A row of F with so few entries is cheaper multiplied out; so are all rows, up to this many products."""


class Solver(Protocol):
    """A way to solve ``C x = b``, for any b in the range of C."""

    def solve(self, right: Floats, norms: Floats, each: Each) -> tuple[Floats, Floats]:
        """Return x and its residual, for columns whose squared `norms` set the accuracy."""


class NoConvergenceError(AddcompError):
    """The equations of the effects were not solved."""

    def __init__(self) -> None:
        super().__init__(
            "The solver for the absorbed factors did not converge: their levels are linked too weakly, or "
            "the weights differ too much. Keep a well connected part of the data, or absorb fewer factors."
        )


def solver_for(plain: Sparse, factor: Sparse, dependent: Mask, *, direct: bool) -> Solver:
    """Choose a solver. The `dependent` effects may be set to zero; `direct` asks for a determinant too."""
    own, size = plain.diagonal(), plain.shape[0]
    multiplied = np.ones(factor.shape[0], np.bool_) if direct or size <= SMALL else _multiplied_out(factor)
    if multiplied.any():
        part = factor if multiplied.all() else factor[multiplied]
        plain = (plain - part.T.tocsr() @ part).tocsr()
    if multiplied.all():
        kept = plain[~dependent][:, ~dependent] if dependent.any() else plain
        work = _factor_work(kept) if size > SMALL else np.inf
        dense_work = size**3 / 3 / DENSE_SPEED if size <= MOST_DENSE else np.inf
        if min(work, dense_work) <= (SLOWEST_FACTOR if direct else QUICK_FACTOR):
            return Direct.of(kept, ~dependent, own[~dependent], dense=dense_work < work)
    if direct:
        raise AddcompError(
            f"Beside the largest grouping, the model has {size:,} effects that are crossed too densely for "
            "REML. Absorb the large factors after | instead, or use coarser groups."
        )
    return ConjugateGradients.of(plain, factor[~multiplied], own)


def _multiplied_out(factor: Sparse) -> Mask:
    """Mark the rows of F whose outer products are cheaper to hold than to apply.

    Entries in columns that many rows share, such as years, add next to nothing to the product.
    """
    if (np.diff(factor.indptr).astype(np.float64) ** 2).sum() <= MOST_PRODUCTS:
        return np.ones(factor.shape[0], np.bool_)
    rare = np.bincount(factor.indices, minlength=factor.shape[1]) < factor.nnz / SMALL
    return np.asarray(np.diff(np.append(0, rare[factor.indices].cumsum())[factor.indptr]) <= FEW_LINKS)


def _factor_work(matrix: Sparse) -> float:
    """Bound the multiplications of a Cholesky factor by those within the envelope of a banded order.

    Rows that meet many others are put last, as minimum degree orders do.
    """
    hubs = np.diff(matrix.indptr) > 10 * np.sqrt(matrix.shape[0])
    size = int(np.count_nonzero(~hubs))
    if size < 2:
        return float(matrix.shape[0] ** 3 / 3)
    matrix = matrix[~hubs][:, ~hubs] if hubs.any() else matrix
    place = np.argsort(scipy.sparse.csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True))
    first = place.copy()
    np.minimum.at(first, np.repeat(np.arange(size), np.diff(matrix.indptr)), place[matrix.indices])
    front = np.bincount(first, minlength=size).cumsum() - np.arange(size) + hubs.sum()
    return float((front.astype(np.float64) ** 2).sum() + float(hubs.sum()) ** 3 / 3)


@dataclass(frozen=True)
class Direct:
    """A factor of the `kept` part of C plus a faint ridge, which lets it be singular.

    The solution is corrected until the ridge has left no trace.
    """

    matrix: Sparse
    kept: Mask
    scale: Floats
    inverse: Callable[[Floats], Floats]
    log_determinant: float

    @classmethod
    def of(cls, matrix: Sparse, kept: Mask, own: Floats, *, dense: bool) -> "Direct":
        """Factor `matrix`, whose diagonal was `own` before the largest term was eliminated."""
        if dense:
            ridged = matrix.toarray()
            ridged[np.diag_indices(len(own))] += RANK * own
            factor = cholesky(ridged) if len(own) else ridged
            return cls(matrix, kept, 1 / own, partial(solve, factor), 2 * np.log(factor.diagonal()).sum())
        ridged = (matrix + scipy.sparse.diags_array(RANK * own)).tocsc()
        lower_upper = scipy.sparse.linalg.splu(ridged, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
        return cls(matrix, kept, 1 / own, lower_upper.solve, np.log(np.abs(lower_upper.U.diagonal())).sum())

    def solve(self, right: Floats, norms: Floats, each: Each) -> tuple[Floats, Floats]:
        """Solve and correct."""
        solution, left = np.zeros(right.shape), np.zeros(right.shape)
        wanted = residual = right[self.kept]
        for _ in range(MOST_REFINEMENTS):
            solution[self.kept] += self.inverse(residual)
            residual = wanted - self.matrix @ solution[self.kept]
            if (self.scale @ residual**2 <= (ACCURACY / 100) ** 2 * norms).all():
                left[self.kept] = residual
                return solution, left
        raise NoConvergenceError


@dataclass(frozen=True)
class ConjugateGradients:
    """Conjugate gradients with the diagonal of C as preconditioner, whose inverse is `scale`."""

    plain: Sparse
    factor: Sparse
    scale: Floats

    @classmethod
    def of(cls, plain: Sparse, factor: Sparse, own: Floats) -> "ConjugateGradients":
        """Leave at zero any effect of which the largest term leaves nothing of the `own` diagonal."""
        diagonal = plain.diagonal() - np.bincount(factor.indices, factor.data**2, len(own))
        for matrix in (plain, factor):
            matrix.indptr, matrix.indices = matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32)
        return cls(plain, factor, (diagonal > RANK * own) / np.maximum(diagonal, RANK * own))

    def solve(self, right: Floats, norms: Floats, each: Each) -> tuple[Floats, Floats]:
        """Solve a panel of columns at a time."""
        solution, residual = np.empty(right.shape), np.empty(right.shape)

        def panel(first: int) -> None:
            own = slice(first, first + PANEL)
            solution[:, own], residual[:, own] = self._panel(right[:, own], norms[own])

        list(each(panel, range(0, right.shape[1], PANEL)))
        return solution, residual

    def _panel(self, right: Floats, norms: Floats) -> tuple[Floats, Floats]:
        size, count = right.shape
        storage = np.zeros((4 * size + 1) * PANEL)
        state = storage[-storage.ctypes.data // 8 % PANEL :][: 4 * size * PANEL].reshape(4, size, PANEL)
        state[1, :, :count] = right
        state[2] = self.scale[:, None] * state[1]
        squares, goal = self.scale @ state[1] ** 2, np.pad(ACCURACY**2 * norms, (0, PANEL - count))
        for _ in range(MOST_STEPS // STEPS_AT_ONCE):
            if iterate(self.plain, self.factor, self.scale, goal, state, squares, STEPS_AT_ONCE):
                break
        # The recurrence can drift from the true residual, so the check starts afresh.
        solution = state[0, :, :count].copy()
        residual = right - self.plain @ solution + self.factor.T @ (self.factor @ solution)
        if not (self.scale @ residual**2 <= 4 * goal[:count]).all():
            raise NoConvergenceError
        return solution, residual
