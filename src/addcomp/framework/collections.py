"""The collections of models that `select` takes. A list of them is their union."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from addcomp.design.marginal import Marginal
from addcomp.errors import AddcompError
from addcomp.framework.arguments import columns, finite, non_negative, one_of, whole
from addcomp.framework.noise import NoiseMatrix
from addcomp.framework.partitions import Grid, PartitionSearch, cell_grams
from addcomp.framework.search import CompleteSearch, NestedSearch, Search, counted
from addcomp.framework.steps import Steps
from addcomp.limits import MAX_CELLS, MAX_FREE_CELLS
from addcomp.tolerances import RANK


@dataclass(frozen=True, eq=False)
class Nested:
    """The spans of the first 0, 1, ... D columns of `basis`, shape (n, D).

    With `blocks`, a list of sizes that add up to D, the columns enter a block at a time. `weights`
    is L: one number, or one for each model, the zero space first.
    """

    basis: ArrayLike
    _: KW_ONLY
    blocks: ArrayLike | None = None
    weights: ArrayLike = 0.0

    def searches(self, noise: NoiseMatrix) -> list[Search]:
        """Return the search by incremental QR."""
        basis = columns(self.basis, "The basis", noise.rows)
        count = basis.shape[1]
        sizes = np.ones(count) if self.blocks is None else finite(self.blocks, "blocks", axes=(1,))
        if sizes.sum() != count or np.any((sizes < 1) | (sizes % 1 != 0)):
            raise AddcompError(f"blocks must be positive whole numbers that add up to the {count} columns.")
        stops = np.r_[0, sizes.cumsum()].astype(np.intp)
        weights = non_negative(self.weights, "weights", len(stops))
        names = [f"first {counted(stop, 'column')}" for stop in stops]
        return [NestedSearch(Steps.of(basis, noise), stops, names, weights)]


@dataclass(frozen=True, eq=False)
class Complete:
    """The spans of every subset of the orthogonal columns of `basis`. `weight` is L, by default log D."""

    basis: ArrayLike
    _: KW_ONLY
    weight: float | None = None

    def searches(self, noise: NoiseMatrix) -> list[Search]:
        """Return the search by thresholding."""
        basis = columns(self.basis, "The basis", noise.rows)
        steps = Steps.of(basis, noise)
        vectors, kept = steps.vectors, steps.kept
        lengths = np.einsum("ij,ij->j", vectors, basis[:, kept])
        if len(kept) < basis.shape[1] or np.square(basis / lengths - vectors).max(initial=0) > RANK:
            raise AddcompError(
                "A complete collection needs orthogonal columns, none of them zero. "
                "Orthogonalise them first, for example with numpy.linalg.qr."
            )
        return [CompleteSearch(steps, "columns", _weight(self.weight))]


@dataclass(frozen=True, eq=False)
class Partitions:
    """Piecewise polynomials in `x` of `degree` 0 to 3, cut anywhere on a grid or at its dyadic points.

    Parameters
    ----------
    x
        The position of each row, shape (n,), in any order.
    cuts
        "free" for every partition of the grid; "dyadic" for those that repeated halving gives.
    cells
        The grid has at most this many cells, of about equal counts. No tie is split.
    weight
        L; by default the calibrated value.
    """

    x: ArrayLike
    _: KW_ONLY
    degree: int = 0
    cuts: str = "free"
    cells: int = 128
    weight: float | None = None

    def searches(self, noise: NoiseMatrix) -> list[Search]:
        """Return the search by dynamic programming."""
        from scipy.sparse import csc_array

        x = finite(self.x, "x", axes=(1,), rows=noise.rows)
        one_of(self.cuts, "cuts", "free", "dyadic")
        order = whole(self.degree, "degree", 0, 3) + 1
        cells = whole(self.cells, "cells", 1, MAX_FREE_CELLS if self.cuts == "free" else MAX_CELLS)
        if x.min() == x.max():
            raise AddcompError("x is constant, so it cannot be partitioned.")
        edges = Marginal.of(x).quantile_edges(cells)
        cell = edges[1:-1].searchsorted(x, "right")
        powers = np.vander((x - edges[cell]) / np.diff(edges)[cell], order, increasing=True)
        places = np.arange(len(x)).repeat(order), (order * cell[:, None] + np.arange(order)).ravel()
        carrier = csc_array((powers.ravel(), places), shape=(len(x), order * (len(edges) - 1)))
        grid = Grid(edges, cell_grams(carrier, order, np.ones(len(x))), carrier)
        return [PartitionSearch(grid, self.cuts, _weight(self.weight), noise)]


@dataclass(frozen=True, eq=False)
class Spaces:
    """A list of spaces, each given by a matrix (n, d) whose columns span it.

    `weights` is L: one number, or one for each space. `names` labels them in the path.
    """

    bases: Sequence[ArrayLike]
    _: KW_ONLY
    weights: ArrayLike = 0.0
    names: Sequence[str] | None = None

    def searches(self, noise: NoiseMatrix) -> list[Search]:
        """Return a search of one model for each space."""
        if not (isinstance(self.bases, list | tuple) and self.bases):
            raise AddcompError("Spaces takes a list of one or more matrices, each a basis of one space.")
        names = [f"space {m + 1}" for m in range(len(self.bases))] if self.names is None else self.names
        if len(names) != len(self.bases):
            raise AddcompError(f"There are {len(self.bases)} spaces, but {len(names)} names.")
        weights = non_negative(self.weights, "weights", len(names))
        found: list[Search] = []
        for basis, name, weight in zip(self.bases, map(str, names), weights, strict=True):
            steps = Steps.of(columns(basis, f"The basis of {name}", noise.rows), noise)
            found.append(NestedSearch(steps, np.array([steps.kept.max(initial=0) + 1]), [name], weight))
        return found


def searches(collection: Any, noise: NoiseMatrix) -> list[Search]:
    """Make a collection, or a list of them, ready for one design."""
    if isinstance(collection, Nested | Complete | Partitions | Spaces):
        return collection.searches(noise)
    if isinstance(collection, list | tuple) and collection:
        return [search for member in collection for search in searches(member, noise)]
    raise AddcompError(
        "The collection must be Nested, Complete, Partitions, Spaces or a list of these, "
        f"not {type(collection).__name__}. For the columns of a matrix in order, use Nested(matrix)."
    )


def _weight(value: float | None) -> float | None:
    return None if value is None else float(non_negative(value, "weight"))
