"""The exact search over piecewise polynomials whose cuts lie on a grid."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from addcomp._kernels.partition_search import (
    cheapest_tiling,
    orthonormal_powers,
    piece_functions,
    piece_grams,
    piece_norms,
)
from addcomp.arrays import Floats, Indices
from addcomp.framework.noise import Diagonal, NoiseMatrix
from addcomp.framework.penalty import Penalty
from addcomp.framework.search import RESOLUTION, Candidates, Regular, Subspace, counted
from addcomp.tolerances import NEGLIGIBLE

PATH_SCALES = 2.0 ** np.arange(12, -5.5, -0.5)
"""The path shows the best partition under the penalty times each of these, of which 1 is one.

Steps of sqrt(2) over this range lead from one piece to nearly all cuts. Only the path depends on them.
"""

DYADIC_WEIGHT = 1.5
"""L for dyadic cuts; free ones get log(cells). Both are near the best in benchmarks/study.py."""

SHAPES = ("constant", "linear", "quadratic", "cubic")


@dataclass(frozen=True)
class Grid:
    """Cells with the powers of u, the position in a cell from 0 to 1, as vectors.

    Column ``order * j + k`` of `carrier` is u**k on cell j, and `grams` (cells, order, order) holds
    each cell's Gram matrix. If `centred`, the carrier's columns have had their means removed.
    """

    edges: Floats
    grams: Floats
    carrier: Any
    centred: bool = False


def bisections(cuts: list[int]) -> list[list[int]]:
    """Return `cuts` and what halving every interval makes of them, until all have length 1."""
    finer = sorted({*cuts, *((low + high) // 2 for low, high in pairwise(cuts))})
    return [cuts] if len(finer) == len(cuts) else [cuts, *bisections(finer)]


class PartitionSearch:
    """Both terms of the criterion add over pieces, so the best partition is a shortest path.

    Piece i runs from edge ``starts[i]`` to ``stops[i]``. With Q its orthonormal polynomials, it costs
    ``sigma2 * price - |Q'Y|**2``, and its `trace` is ``|P'Q|**2``. A tiling is an array of pieces.
    """

    def __init__(self, grid: Grid, cuts: str, weight: float | None, noise: NoiseMatrix) -> None:
        cells = len(grid.grams)
        self.grid, self.levels = grid, bisections([0, cells])
        if cuts == "dyadic":
            starts, stops = np.array(sorted({piece for level in self.levels for piece in pairwise(level)})).T
            calibrated = DYADIC_WEIGHT
        else:
            starts, stops = np.triu_indices(cells + 1, 1)
            calibrated = np.log(cells)
        self.weight = calibrated if weight is None else weight
        self.starts, self.stops = np.array(starts, dtype=np.intp), np.array(stops, dtype=np.intp)
        self.polynomials = orthonormal_powers(self._add_up(grid.grams))
        self.dimension = np.count_nonzero(np.einsum("ikk->ik", self.polynomials), axis=1).astype(np.float64)
        self.trace = self._traces(noise)

    def candidates(self, responses: Floats, sigma2: Floats, penalty: Penalty) -> Candidates:
        """Return each response's best partition; for a lone response, those under other scales too."""
        price = penalty.of_parts(self.dimension, self.trace, self.weight)
        tilings, table = self._search(responses, sigma2, price)
        if self.grid.centred:
            table[0] -= 1
            table[3] = penalty.of(table[0], table[2], self.weight)
        shape = SHAPES[self.grid.grams.shape[1] - 1]
        return Candidates(
            table,
            lambda m, k: self._model(tilings[k][m]),
            lambda m, k: f"piecewise {shape} with {counted(len(tilings[k][m]) - 1, 'cut')}",
        )

    def regular(self) -> Regular:
        """Return the partitions that halving every piece gives."""
        tilings = [self._pieces(level) for level in self.levels]
        dimension = np.array([self.dimension[pieces].sum() for pieces in tilings], dtype=np.intp)
        trace = np.array([self.trace[pieces].sum() for pieces in tilings])
        return Regular(dimension, trace, lambda m: self._model(tilings[m]))

    def _search(self, responses: Floats, sigma2: Floats, price: Floats) -> tuple[list[list[Indices]], Floats]:
        """Return the cheapest tilings for each column of `responses` (n, k), and their `Candidates.table`."""
        prices = (PATH_SCALES if len(sigma2) == 1 else np.ones(1))[:, None] * price
        parts = np.stack([self.dimension, self.dimension, self.trace, price])
        # Every model holds the one-piece polynomial, so taking it out changes no residual.
        residuals = responses - self._model(self._pieces(self.levels[0])).project(responses)
        totals, moments = np.einsum("ij,ij->j", responses, responses), self.grid.carrier.T @ residuals
        # Each piece also pays the squared rounding error of Y, so that rounding alone buys no cut.
        blurs, units = RESOLUTION**2 * totals, sigma2 * price.sum() / self.dimension.sum()
        tilings, sums, left = [], [], np.empty(len(sigma2))
        for k, residual in enumerate(residuals.T):
            left[k], parts[1] = self._without_large_jumps(residual, moments[:, k], units[k], blurs[k])
            found = map(self._cheapest, sigma2[k] * prices + (blurs[k] - parts[1]))
            tilings.append(list({pieces.tobytes(): pieces for pieces in found}.values()))
            sums.append([parts.take(pieces, axis=1).sum(axis=1) for pieces in tilings[-1]])
        dimension, gain, trace, cost = np.array(sums).T
        table = np.stack([dimension, totals - left + gain, trace, cost, np.maximum(left - gain, 0)])
        return tilings, table

    def _without_large_jumps(
        self, residual: Floats, moments: Floats, unit: float, blur: float
    ) -> tuple[float, Floats]:
        """Fix the plainest cuts while the rounding error of ``|r|**2`` exceeds `unit`, a dimension's penalty.

        The `residual` r (n,) has the `moments` ``carrier' r``. Returns ``|r|**2`` once the model of those
        cuts is taken out of it, and ``|Q'r|**2`` by piece: -inf for a piece across such a cut.
        """
        count, norms = 1, self._norms(moments)
        while RESOLUTION * (size := float(residual @ residual)) > unit:
            pieces = self._cheapest(NEGLIGIBLE * size + blur - norms)
            if len(pieces) == count:
                break
            count, cuts = len(pieces), self.stops[pieces]
            residual = residual - self._model(pieces).project(residual)
            norms = self._norms(self.grid.carrier.T @ residual)
            norms[cuts[cuts.searchsorted(self.starts, "right")] < self.stops] = -np.inf
        return size, norms

    def _cheapest(self, costs: Floats) -> Indices:
        return cheapest_tiling(self.starts, self.stops, costs)

    def _pieces(self, cuts: list[int]) -> Indices:
        """Return the tiling with these edge numbers, both ends among them."""
        base, edges = len(self.grid.edges), np.array(cuts)
        pieces: Indices = (self.starts * base + self.stops).searchsorted(edges[:-1] * base + edges[1:])
        return pieces

    def _traces(self, noise: NoiseMatrix) -> Floats:
        """Return ``Tr(Q'PP'Q)`` for each piece."""
        if not isinstance(noise, Diagonal):
            return self._norms(noise.seen_through(self.grid.carrier))
        # Cells are then independent, and their covariances add up as their Gram matrices do.
        covariances = self._add_up(cell_grams(self.grid.carrier, self.grid.grams.shape[1], noise.variances))
        traces: Floats = np.einsum("iab,ibc,iac->i", self.polynomials, covariances, self.polynomials)
        return traces

    def _model(self, pieces: Indices) -> Subspace:
        functions = piece_functions(
            self.grid.edges, self.starts[pieces], self.stops[pieces], self.polynomials[pieces]
        )
        return Subspace(functions[:, functions.any(axis=0)], self.grid.carrier)

    def _add_up(self, blocks: Floats) -> Floats:
        """Return each piece's Gram matrix (pieces, order, order) from the cells' (cells, order, order)."""
        return piece_grams(self.grid.edges, self.starts, self.stops, np.ascontiguousarray(blocks))

    def _norms(self, moments: Floats) -> Floats:
        """Return ``|Q'A|**2`` for each piece, from the `moments` ``carrier' A`` of a vector or matrix A."""
        by_cell = np.ascontiguousarray(moments).reshape(*self.grid.grams.shape[:2], -1)
        return piece_norms(self.grid.edges, self.starts, self.stops, self.polynomials, by_cell)


def cell_grams(carrier: Any, order: int, weights: Floats) -> Floats:
    """Return each cell's weighted Gram matrix, shape (cells, order, order), from a sparse `carrier`."""
    powers = [carrier[:, k::order] for k in range(order)]
    return np.array([[weights @ left.multiply(right) for left in powers] for right in powers]).T
