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
from addcomp.framework.search import Candidates, Subspace, counted

PATH_SCALES = 2.0 ** np.arange(12, -5.5, -0.5)
"""The path shows the best partition under the penalty times each of these; 1 is among them."""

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
    """Both terms of the criterion add over pieces, so the best partition is a shortest path."""

    def __init__(self, grid: Grid, cuts: str, weight: float | None, noise: NoiseMatrix) -> None:
        cells, order, _ = grid.grams.shape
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
        if isinstance(noise, Diagonal):
            # Cells are then independent, and their covariances add up as their Gram matrices do.
            covariances = self._add_up(cell_grams(grid.carrier, order, noise.variances))
            self.trace = np.einsum("iab,ibc,iac->i", self.polynomials, covariances, self.polynomials)
        else:
            self.trace = self._norms(noise.seen_through(grid.carrier))

    def candidates(self, responses: Floats, sigma2: Floats, penalty: Penalty) -> Candidates:
        """Return each response's best partition; for a lone response, those under other scales too."""
        price = penalty.of_parts(self.dimension, self.trace, self.weight)
        scales = PATH_SCALES if len(sigma2) == 1 else np.ones(1)
        tilings, tables = [], []
        for moments, variance in zip((self.grid.carrier.T @ responses).T, sigma2, strict=True):
            norms = self._norms(moments)
            found = [cheapest_tiling(self.starts, self.stops, s * variance * price - norms) for s in scales]
            tilings.append(list({pieces.tobytes(): pieces for pieces in found}.values()))
            parts = self.dimension, norms, self.trace, price
            tables.append([[part[pieces].sum() for part in parts] for pieces in tilings[-1]])
        table = np.array(tables).T
        if self.grid.centred:
            table[0] -= 1
            table[3] = penalty.of(table[0], table[2], self.weight)
        shape = SHAPES[self.grid.grams.shape[1] - 1]
        return Candidates(
            table,
            lambda m, k: self._model(tilings[k][m]),
            lambda m, k: f"piecewise {shape} with {counted(len(tilings[k][m]) - 1, 'cut')}",
        )

    def largest(self, limit: float) -> tuple[float, Subspace]:
        """Return the finest of the regular partitions within `limit`, or the zero space."""
        base = len(self.grid.edges)
        keys = self.starts * base + self.stops
        for level in map(np.array, reversed(self.levels)):
            pieces = keys.searchsorted(level[:-1] * base + level[1:])
            if (trace := self.trace[pieces].sum()) <= limit:
                return trace, self._model(pieces)
        return 0.0, self._model(np.empty(0, dtype=np.intp))

    def _model(self, pieces: Indices) -> Subspace:
        functions = piece_functions(
            self.grid.edges, self.starts[pieces], self.stops[pieces], self.polynomials[pieces]
        )
        return Subspace(functions[:, functions.any(axis=0)], self.grid.carrier)

    def _add_up(self, blocks: Floats) -> Floats:
        return piece_grams(self.grid.edges, self.starts, self.stops, np.ascontiguousarray(blocks))

    def _norms(self, moments: Floats) -> Floats:
        by_cell = np.ascontiguousarray(moments).reshape(*self.grid.grams.shape[:2], -1)
        return piece_norms(self.grid.edges, self.starts, self.stops, self.polynomials, by_cell)


def cell_grams(carrier: Any, order: int, weights: Floats) -> Floats:
    """Return each cell's weighted Gram matrix, shape (cells, order, order), from a sparse `carrier`."""
    powers = [carrier[:, k::order] for k in range(order)]
    return np.array([[weights @ left.multiply(right) for left in powers] for right in powers]).T
