"""Solvers for what is left of the effects' equations once the largest term is eliminated.

That matrix is ``C = P - F'F``, positive semidefinite. For two absorbed factors it is the Laplacian of the
graph in which the larger one's levels link the smaller one's. A graph with few links has a sparse factor,
and on one with many, conjugate gradients converge quickly.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np
import scipy

from addcomp._kernels.conjugate_gradients import PANEL, apply, iterate, subtract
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

EARLY_STEPS, EARLY_SLACK = 7, 10
"""What converges in so few steps is well conditioned: so many times the residual leaves as little error."""

QUICK_STEPS, MOST_STEPS, STEPS_AT_ONCE = 300, 20_000, 50
"""Steps of conjugate gradients before a factor is tried, before they are given up, and between Ctrl-C's."""

MOST_REFINEMENTS = 20
"""Corrections of a direct solution. One or two remove what its ridge did."""

SMALL, MOST_DENSE, DENSE_SPEED = 300, 8000, 10
"""Sizes up to which C is always, and may be, factored as a dense matrix, and how much faster that works."""

QUICK_FACTOR, SLOWEST_FACTOR = 1e10, 1e11
"""Multiplications of a sparse factor that beat slow conjugate gradients, and that take minutes."""

MOST_PRODUCTS = 1e8
"""Products of entries of F from which ``F'F`` could take gigabytes."""

FEW_LINKS = 4
"""A row of F with so few entries is cheaper multiplied out than applied twice in each step."""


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
    if not direct and plain.shape[0] > SMALL:
        return Iterative(plain, factor, dependent)
    if (solver := _factored(plain, factor, dependent, SLOWEST_FACTOR)) is None:
        raise AddcompError(
            f"Beside the largest grouping, the model has {plain.shape[0]:,} effects that are crossed too "
            "densely for REML. Absorb the large factors after | instead, or use coarser groups."
        )
    return solver


def _factored(plain: Sparse, factor: Sparse, dependent: Mask, most: float) -> "Direct | None":
    """Factor C, unless that takes more than the `most` multiplications."""
    own, size = plain.diagonal()[~dependent], plain.shape[0]
    if size > MOST_DENSE and (np.diff(factor.indptr).astype(np.float64) ** 2).sum() > MOST_PRODUCTS:
        return None
    matrix = (plain - factor.T.tocsr() @ factor).tocsr()
    matrix = matrix[~dependent][:, ~dependent] if dependent.any() else matrix
    work = _factor_work(matrix) if size > SMALL else np.inf
    dense_work = size**3 / 3 / DENSE_SPEED if size <= MOST_DENSE else np.inf
    return (
        Direct.of(matrix, ~dependent, own, dense=dense_work < work) if min(work, dense_work) <= most else None
    )


@dataclass(frozen=True)
class Iterative:
    """Conjugate gradients, unless they prove slow and a factor is within reach."""

    plain: Sparse
    factor: Sparse
    dependent: Mask

    def solve(self, right: Floats, norms: Floats, each: Each) -> tuple[Floats, Floats]:
        """Solve by the quicker way."""
        gradients = ConjugateGradients.of(self.plain, self.factor)
        try:
            return gradients.solve(right, norms, each)
        except NoConvergenceError:
            direct = _factored(self.plain, self.factor, self.dependent, QUICK_FACTOR)
        return (direct or replace(gradients, steps=MOST_STEPS)).solve(right, norms, each)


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
    steps: int

    @classmethod
    def of(cls, plain: Sparse, factor: Sparse) -> "ConjugateGradients":
        """Multiply out the short rows of F, not counting columns that many rows share, such as years.

        An effect of which the largest term leaves nothing stays at zero.
        """
        own = plain.diagonal()
        rare = np.bincount(factor.indices, minlength=len(own)) < factor.nnz / SMALL
        ends = factor.indptr if rare.all() else np.append(0, rare[factor.indices].cumsum())[factor.indptr]
        if (short := np.diff(ends) <= FEW_LINKS).sum() > len(short) / FEW_LINKS:
            part, factor = factor[short], factor[~short]
            plain = (plain - part.T.tocsr() @ part).tocsr()
        diagonal = plain.diagonal() - np.bincount(factor.indices, factor.data**2, len(own))
        plain, factor = _for_kernel(plain), _for_kernel(factor)
        return cls(plain, factor, (diagonal > RANK * own) / np.maximum(diagonal, RANK * own), QUICK_STEPS)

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
        state = _panels(4, size)
        state[1, :, :count] = right
        state[2] = self.scale[:, None] * state[1]
        squares, goal = self.scale @ state[1] ** 2, np.pad(ACCURACY**2 * norms, (0, PANEL - count))
        if iterate(self.plain, self.factor, self.scale, EARLY_SLACK**2 * goal, state, squares, EARLY_STEPS):
            return state[0, :, :count], state[1, :, :count]
        # A column that has paused must start afresh.
        state[2] = self.scale[:, None] * state[1]
        for _ in range(self.steps // STEPS_AT_ONCE):
            if iterate(self.plain, self.factor, self.scale, goal, state, squares, STEPS_AT_ONCE):
                break
        # The recurrence can drift from the true residual, so the check starts afresh.
        apply(self.plain, self.factor, state[0], state[3])
        solution, residual = state[0, :, :count], right - state[3, :, :count]
        if not (self.scale @ residual**2 <= 4 * goal[:count]).all():
            raise NoConvergenceError
        return solution, residual


def subtract_linked(factor: Sparse, table: Floats, rest: Floats, each: Each, *, transposed: bool) -> None:
    """Subtract ``F rest`` from the `table`, or if `transposed`, ``F' table`` from `rest`.

    A panel of `rest` at a time stays in the cache, which the whole does not.
    """
    factor = _for_kernel(factor)

    def part(first: int) -> None:
        own, (panel,) = rest[:, first : first + PANEL], _panels(1, len(rest))
        panel[:, : own.shape[1]] = own
        subtract(factor, table, first, panel, transposed)
        own[:] = panel[:, : own.shape[1]]

    list(each(part, range(0, rest.shape[1], PANEL)))


def _panels(count: int, size: int) -> Floats:
    """Return zeros of shape (count, size, PANEL), each row on a cache line."""
    storage = np.zeros((count * size + 1) * PANEL)
    return storage[-storage.ctypes.data // 8 % PANEL :][: count * size * PANEL].reshape(count, size, PANEL)


def _for_kernel(matrix: Sparse) -> Sparse:
    matrix.indptr, matrix.indices = (
        each.astype(np.int32, copy=False) for each in (matrix.indptr, matrix.indices)
    )
    return matrix
