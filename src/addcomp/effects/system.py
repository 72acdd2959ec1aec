"""The equations of the effects, ``(Z'WZ + ridge) u = Z'W b``, solved for many columns b at once.

As in lme4, a random term's effects are ``u = L v``, where ``L L'`` is one level's covariance over the noise
variance, and v has a ridge of 1. So a variance may be zero. An absorbed factor has ``L = 1`` and no ridge.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy

from addcomp.arrays import Floats, Mask
from addcomp.effects.design import Effect, Sparse
from addcomp.effects.products import Products, block_diagonal
from addcomp.effects.solvers import Direct, Solver, solver_for, subtract_linked
from addcomp.inputs.rows import Each

Roots = Mapping[Effect, Floats]
"""The matrix L of each random term."""


@dataclass(frozen=True)
class System:
    """``A = L'NL + ridge`` after the lead term is eliminated, level by level.

    Attributes
    ----------
    inverse : ndarray, shape (levels, width, width)
        The inverse Cholesky factor K of each of the lead's blocks of A.
    linked : sparse
        ``F = K A12``, so that the other terms are left with ``C = A22 - F'F``.
    rest_root : sparse
        L for all the other terms' effects.
    """

    products: Products
    roots: Roots
    inverse: Floats
    linked: Sparse = None
    rest_root: Sparse = None
    solver: Solver | None = None

    @classmethod
    def of(cls, products: Products, roots: Roots, dependent: Mask, *, direct: bool) -> "System":
        """Factor the equations. The `dependent` absorbed effects, among all, repeat others.

        Only `direct` solvers give a determinant.
        """
        lead = products.lead
        root = _root(roots, lead)
        blocks = root.T @ products.blocks @ root + np.eye(lead.width) if lead.random else products.blocks
        inverse = 1 / np.sqrt(blocks) if lead.width == 1 else np.linalg.inv(np.linalg.cholesky(blocks))
        if not products.others:
            return cls(products, roots, inverse)
        linked, inner, rest_root = block_diagonal(inverse @ root.T) @ products.cross, products.inner, None
        if any(term.random for term in products.others):
            parts = [block_diagonal(np.tile(_root(roots, t), (t.levels, 1, 1))) for t in products.others]
            rest_root = scipy.sparse.block_diag(parts, format="csr")
            ridge = np.concatenate([np.full(t.size, float(t.random)) for t in products.others])
            linked = linked @ rest_root
            inner = (rest_root.T @ inner @ rest_root + scipy.sparse.diags_array(ridge)).tocsr()
        solver = solver_for(inner, linked, dependent[products.rest], direct=direct)
        return cls(products, roots, inverse, linked, rest_root, solver)

    @property
    def log_determinant(self) -> float:
        """Of A without its dependent effects."""
        lead = -2 * np.log(np.einsum("gii->gi", self.inverse)).sum()
        return float(lead + (self.solver.log_determinant if isinstance(self.solver, Direct) else 0.0))

    def explained(self, sums: Floats, norms: Floats) -> Floats:
        """Return ``S' L A^-1 L' S`` for the `sums` ``S = Z'WB`` of columns with these squared `norms`."""
        return self._forward(sums.copy(), norms, map)[0]

    def solve(self, table: Floats, norms: Floats, each: Each = map) -> tuple[Floats, dict[Effect, Floats]]:
        """Overwrite a `table` of sums S with the effects ``L A^-1 L' S`` of each column.

        Return `explained`, and each random term's ``v'v``: its part of that which is penalty.
        """
        products, lead = self.products, self.products.lead
        explained, rest = self._forward(table, norms, each)
        root, count = _root(self.roots, lead), table.shape[1]

        if products.others:
            subtract_linked(self.linked, table[lead.own], rest, each, transposed=False)

        def back(run: tuple[slice, slice]) -> Floats | float:
            part = table[lead.own][run[1]]
            _multiply(self.inverse[run[0]].swapaxes(1, 2), part)
            if not lead.random:
                return 0.0
            penalty: Floats = part.T @ part
            _multiply(root[None], part)
            return penalty

        penalties = {lead: sum(each(back, products.runs()), np.zeros((count, count)))}
        for term in filter(self.roots.__contains__, products.others):
            penalties[term] = rest[products.among_others(term)].T @ rest[products.among_others(term)]
        table[products.rest] = rest if self.rest_root is None else self.rest_root @ rest
        return explained, {term: penalties[term] for term in self.roots}

    def _forward(self, table: Floats, norms: Floats, each: Each) -> tuple[Floats, Floats]:
        """Overwrite the lead's sums with ``U = K L' S1``, and return `explained` and the others' v.

        They solve ``C v = T = L'S2 - F'U``, and explain ``T'v + v'(T - C v)``, where the second part
        cancels the solver's error to first order.
        """
        products, lead = self.products, self.products.lead
        whitening = self.inverse @ _root(self.roots, lead).T if lead.random else self.inverse

        def whiten(run: tuple[slice, slice]) -> Floats:
            part = table[lead.own][run[1]]
            _multiply(whitening[run[0]], part)
            return np.asarray(part.T @ part)

        explained = sum(each(whiten, products.runs()), np.zeros((len(norms), len(norms))))
        right = table[products.rest]
        if self.solver is None:
            return explained, right
        right = right if self.rest_root is None else self.rest_root.T @ right
        subtract_linked(self.linked, table[lead.own], right, each, transposed=True)
        rest, residual = self.solver.solve(right, norms, each)
        more = rest.T @ (right + residual)
        return explained + (more + more.T) / 2, rest


def _root(roots: Roots, term: Effect) -> Floats:
    return roots[term] if term.random else np.ones((1, 1))


def _multiply(blocks: Floats, rows: Floats) -> None:
    """Multiply, in place, each level's `rows` by its one of the `blocks`, or all by the only one."""
    if (width := blocks.shape[1]) == 1:
        rows *= blocks[:, 0]
    else:
        rows[:] = (blocks @ rows.reshape(-1, width, rows.shape[1])).reshape(rows.shape)
