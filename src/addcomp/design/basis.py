"""Bases of piecewise cubics with at most four functions alive in each cell."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from addcomp._kernels.cells import combine, interpolate, locate, spline_pieces
from addcomp._kernels.moments import guide
from addcomp.arrays import Floats, Indices


@dataclass(frozen=True)
class Basis:
    """Functions that are cubic in each cell ``[edges[j], edges[j + 1])``.

    With u the position inside cell j, from 0 to 1, function ``stride * j + r`` equals
    ``sum_k local[j, r, k] u**k`` there, for r < 4. Beyond the edges every function continues as a
    line or, if `periodic`, repeats. A periodic basis is used through `fold`. Splines can jump just after
    each edge in `jumps`, and the edges numbered in `guards` fence a wide gap in the data. `cuts`
    holds the places that the user gave, each with the lowest derivative that is free there.
    """

    edges: Floats
    local: Floats
    stride: int
    size: int
    periodic: bool = False
    jumps: tuple[float, ...] = ()
    guards: tuple[int, ...] = ()
    cuts: tuple[tuple[float, int], ...] = ()

    @classmethod
    def splines(cls, edges: Floats, *, periodic: bool = False) -> "Basis":
        """Return the cubic B-splines with a knot at each edge."""
        return cls(edges, spline_pieces(_knots(edges, periodic)), 1, len(edges) + 2, periodic)

    @classmethod
    def piecewise(cls, edges: Floats, degree: int, *, periodic: bool = False) -> "Basis":
        """Return the powers of u up to `degree` in each cell, free to jump at the edges."""
        cells = len(edges) - 1
        local = np.tile(np.diag((np.arange(4) <= degree).astype(np.float64)), (cells, 1, 1))
        return cls(edges, local, degree + 1, cells * (degree + 1), periodic)

    @cached_property
    def cells(self) -> int:
        """The number of cells."""
        return len(self.edges) - 1

    @property
    def is_spline(self) -> bool:
        """Whether the functions are cubic B-splines."""
        return self.size > self.cells * self.stride

    @cached_property
    def by_power(self) -> Floats:
        """`local` with the powers before the functions, as the row kernels read it."""
        return np.ascontiguousarray(self.local.transpose(0, 2, 1))

    @cached_property
    def guide(self) -> tuple[object, ...]:
        """How the row kernels find a value's cell."""
        return guide(self.edges)

    @cached_property
    def constant(self) -> Floats:
        """The coefficients of the function 1."""
        return np.asarray(np.arange(self.size) % self.stride == 0, np.float64)

    @cached_property
    def centres(self) -> Floats:
        """Greville's abscissae of a spline basis: the coefficients of the function x."""
        knots = _knots(self.edges, self.periodic)
        return knots[2:-2] + ((knots[1:-3] - knots[2:-2]) + (knots[3:-1] - knots[2:-2])) / 3

    @cached_property
    def fold(self) -> Floats:
        """Columns that span the admissible coefficients: periodic splines tie the last three to the first."""
        free = self.cells if self.periodic and self.is_spline else self.size
        return np.eye(free)[np.arange(self.size) % free]

    def pieces(self, coefficients: Floats) -> Floats:
        """Return the powers of u, shape (cells, 4, m), of functions with coefficients (size, m)."""
        return self.by_power @ coefficients[self._columns(np.arange(self.cells))]

    def evaluate(self, x: Floats, coefficients: Floats, derivative: int = 0) -> Floats:
        """Return the values, shape (len(x), m), of functions with coefficients (size, m)."""
        return combine(
            *self._alive(x, derivative), self.stride, np.ascontiguousarray(coefficients, np.float64)
        )

    def totals(self, x: Floats, weights: Floats) -> Floats:
        """Return each function's sum over the points `x` with these `weights`, shape (size,)."""
        cell, values = self._alive(x, 0)
        return np.bincount(self._columns(cell).ravel(), (values * weights[:, None]).ravel(), self.size)

    def _alive(self, x: Floats, derivative: int) -> tuple[Indices, Floats]:
        """Return each point's cell, and the values there of the cell's four functions."""
        return locate(self.edges, np.ascontiguousarray(self.local), x, self.periodic, derivative)

    def interpolate(self, functions: Callable[[Floats], Floats]) -> Floats:
        """Return coefficients (size, m) that match `functions`, which maps points to (points, m).

        A polynomial that the basis holds is reproduced exactly.
        """
        if not self.is_spline:
            nodes = (np.arange(self.stride) + 0.5) / self.stride
            points = self.edges[:-1, None] + np.diff(self.edges)[:, None] * nodes
            values = functions(points.ravel()).reshape(self.cells, self.stride, -1)
            return (np.linalg.inv(np.vander(nodes, increasing=True)) @ values).reshape(self.size, -1)
        if self.periodic:
            points = self.edges[:-1]
            return self.fold @ np.linalg.solve(self.evaluate(points, self.fold), functions(points))
        coefficients = np.array(functions(self.centres), np.float64, order="C")
        interpolate(*self._alive(self.centres, 0), coefficients)
        return coefficients

    def _columns(self, cell: Indices) -> Indices:
        # Below degree 3 a cell's spare functions are zero, so any valid column serves for them.
        return np.asarray(np.minimum(self.stride * cell[:, None] + np.arange(4), self.size - 1))


def _knots(edges: Floats, periodic: bool) -> Floats:
    if not periodic:
        return edges.take(np.arange(-3, len(edges) + 3), mode="clip")
    turn, position = np.divmod(np.arange(-3, len(edges) + 3), len(edges) - 1)
    knots: Floats = edges[position] + turn * (edges[-1] - edges[0])
    return knots
