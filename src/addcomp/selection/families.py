"""The families of models that ``fit(method="select", collection=...)`` takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from addcomp.arrays import Floats
from addcomp.design.basis import Basis
from addcomp.errors import AddcompError
from addcomp.framework.arguments import columns, non_negative, one_of, whole
from addcomp.framework.noise import NoiseMatrix
from addcomp.framework.orthonormal import orthonormalise
from addcomp.framework.partitions import Grid, PartitionSearch
from addcomp.framework.search import CompleteSearch, NestedSearch, Search
from addcomp.limits import MAX_CELLS, MAX_FREE_CELLS
from addcomp.selection import chains
from addcomp.selection.chains import Chain
from addcomp.selection.frame import Frame

SPLINE_PARTS = (1, 3, 5, 7)
"""Spline models halve this many runs of cells. Their sizes then step by at most a quarter."""

CELLS_PER_WAVE = 8
"""Cells for each half-wave of a function that splines stand in for. The error is then about 1e-4."""

MAX_DEGREE = 64
"""The highest polynomial degree: beyond it the waves near the ends are narrower than any cell."""


@dataclass(frozen=True, kw_only=True)
class ModelFamily:
    """A family of models. `weight` is the L in their penalty; None gives the calibrated value."""

    weight: float | None = None
    smooth: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.weight is not None:
            object.__setattr__(self, "weight", float(non_negative(self.weight, "weight")))

    @property
    def carrier_degree(self) -> int:
        """The degree that the carrier's pieces need."""
        return 3

    def cells_wanted(self, usual: int) -> int:
        """Return the cells that the carrier needs, where `usual` suits the number of rows."""
        raise NotImplementedError

    def chains(self, basis: Basis, budget: int) -> list[Chain]:
        """Return functions that span the models, of dimension at most `budget`."""
        raise NotImplementedError

    def search(self, chain: Chain, frame: Frame, noise: NoiseMatrix) -> Search:
        """Return the search over the models of one of this family's chains."""
        return NestedSearch(frame.steps(chain.columns, noise), chain.stops, chain.names, self.weight or 0.0)

    def _check_size(self, name: str, least: int, most: int) -> None:
        if getattr(self, name) is not None:
            object.__setattr__(self, name, whole(getattr(self, name), name, least, most))


@dataclass(frozen=True)
class Polynomials(ModelFamily):
    """Polynomials of each degree up to `max_degree`. Above degree 3 their spline interpolants are used."""

    max_degree: int = 12

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "max_degree", whole(self.max_degree, "max_degree", 1, MAX_DEGREE))

    def cells_wanted(self, usual: int) -> int:
        """Return one cell for cubics, and otherwise enough to follow the waves."""
        return 1 if self.max_degree <= 3 else CELLS_PER_WAVE * self.max_degree

    def chains(self, basis: Basis, budget: int) -> list[Chain]:
        """Return the one chain, by degree."""
        if basis.periodic:
            raise AddcompError(
                "Polynomials are not periodic. For a cyclic term use 'trigonometric' or 'splines'."
            )
        return [chains.polynomials(basis, min(self.max_degree, budget, basis.cells // 2 + 3))]


@dataclass(frozen=True)
class Trigonometric(ModelFamily):
    """The first waves, up to `max_dimension` of them, through their spline interpolants.

    They are cos(pi k u), with u from 0 to 1 over the data, which suit any curve. A cyclic term, or
    ``periodic=True``, takes the pairs cos(2 pi k u), sin(2 pi k u).
    """

    max_dimension: int | None = None
    periodic: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_size("max_dimension", 1, MAX_CELLS // 2)

    def cells_wanted(self, usual: int) -> int:
        """Return enough cells to follow the waves."""
        return CELLS_PER_WAVE * self.max_dimension if self.max_dimension else 2 * usual

    def chains(self, basis: Basis, budget: int) -> list[Chain]:
        """Return the one chain, by frequency."""
        count = min(self.max_dimension or basis.cells // 2, budget, max(basis.cells // 2, 2))
        return [(chains.harmonics if self.periodic or basis.periodic else chains.cosines)(basis, count)]


@dataclass(frozen=True)
class Functions(ModelFamily):
    """A list of the caller's own `spaces`, each a function from x, shape (n,), to its basis, (n, d).

    They are used through their spline interpolants on `cells` cells, so they should be smooth.
    """

    spaces: Sequence[Callable[[Floats], ArrayLike]]
    cells: int = field(default=256, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "cells", whole(self.cells, "cells", 1, MAX_CELLS))
        if not (isinstance(self.spaces, Sequence) and self.spaces and all(map(callable, self.spaces))):
            raise AddcompError(f"spaces must be a list of functions of x, not {self.spaces!r}.")

    def cells_wanted(self, usual: int) -> int:
        """Return `cells`."""
        return self.cells

    def chains(self, basis: Basis, budget: int) -> list[Chain]:
        """Return a chain of one model for each space."""
        return [self._chain(basis, position) for position in range(len(self.spaces))]

    def _chain(self, basis: Basis, position: int) -> Chain:
        name = f"space {position + 1} of the list"
        raw = basis.interpolate(lambda x: columns(self.spaces[position](x), f"The basis of {name}", len(x)))
        # Powers of a calendar year, say, differ only in their late digits, which a Gram matrix would lose.
        vectors = orthonormalise(np.column_stack([basis.constant, raw]))[:, 1:]
        return Chain(vectors * np.sqrt(basis.size), np.array([vectors.shape[1]]), [name])


@dataclass(frozen=True)
class Gridded(ModelFamily):
    """A family whose models are cut or joined at the edges of at most `cells` cells.

    The cells hold equal counts if `knots` is "quantile", and have equal widths if it is "uniform".
    By default their number grows with the cube root of the rows, from 32 at 500 rows.
    """

    cells: int | None = None
    knots: str = field(default="quantile", kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_size("cells", 1 if self.smooth else 2, MAX_CELLS)
        one_of(self.knots, "knots", "quantile", "uniform")

    def cells_wanted(self, usual: int) -> int:
        """Return `cells`, or the usual number."""
        return self.cells or usual


@dataclass(frozen=True)
class Splines(Gridded):
    """Cubic splines on 1, 2, ... 8, 10, 12, 14, 16, 20, ... near-equal runs of the `cells`."""

    def chains(self, basis: Basis, budget: int) -> list[Chain]:
        """Return a chain for each number of runs that the halving starts from."""
        found = [chains.splines(basis, p, basis.guards) for p in SPLINE_PARTS if p == 1 or p < basis.cells]
        return found if basis.periodic or budget >= 3 else [chains.polynomials(basis, budget)]


@dataclass(frozen=True)
class Haar(Gridded):
    """Haar wavelets from coarse to fine: a level at a time or, unless `by_level`, one at a time."""

    by_level: bool = field(default=True, kw_only=True)
    smooth: ClassVar[bool] = False

    @property
    def carrier_degree(self) -> int:
        """Steps are constant in each cell."""
        return 0

    def chains(self, basis: Basis, budget: int) -> list[Chain]:
        """Return the one chain, from coarse to fine."""
        return [chains.haar(basis, budget, by_level=self.by_level)]


@dataclass(frozen=True)
class CompleteHaar(Haar):
    """Every subset of the Haar vectors that are orthonormal on the observed design. L is log D."""

    by_level: bool = field(default=False, init=False, repr=False)

    def search(self, chain: Chain, frame: Frame, noise: NoiseMatrix) -> Search:
        """Return the search by thresholding."""
        return CompleteSearch(frame.steps(chain.columns, noise), "Haar wavelets", self.weight)


@dataclass(frozen=True, kw_only=True)
class PiecewisePolynomials(Gridded):
    """Polynomials of `degree` 0 to 3 on every partition of the cells, with "free" or "dyadic" `cuts`."""

    degree: int = 1
    cuts: str = "free"
    smooth: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "degree", whole(self.degree, "degree", 0, 3))
        one_of(self.cuts, "cuts", "free", "dyadic")
        self._check_size("cells", 2, MAX_FREE_CELLS if self.cuts == "free" else MAX_CELLS)

    @property
    def carrier_degree(self) -> int:
        """The pieces' own degree."""
        return self.degree

    def chains(self, basis: Basis, budget: int) -> list[Chain]:
        """Return the finest model, which holds all the others."""
        if self.cuts == "free":
            whole(basis.cells, "The number of cells for free cuts", 1, MAX_FREE_CELLS)
        powers = np.eye(basis.size)[:, np.arange(basis.size) % basis.stride <= self.degree]
        fills = basis.stride == self.degree + 1
        return [Chain(powers, np.array([powers.shape[1]]), ["every cut"], fills)]

    def search(self, chain: Chain, frame: Frame, noise: NoiseMatrix) -> Search:
        """Return the search by dynamic programming."""
        basis, order = frame.basis, self.degree + 1
        own = basis.stride * np.arange(basis.cells)[:, None] + np.arange(order)
        grams = frame.gram[own[:, :, None], own[:, None, :]]
        grid = Grid(basis.edges, grams, frame.coordinates[:, own.ravel()], centred=True)
        return PartitionSearch(grid, self.cuts, self.weight, noise)
