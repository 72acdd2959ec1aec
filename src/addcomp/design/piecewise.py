"""Curves as sums of piecewise cubics on different grids."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from addcomp._kernels.moments import Design
from addcomp.arrays import Floats
from addcomp.design.basis import Basis
from addcomp.inputs.rows import Rows
from addcomp.inputs.terms import Smooth


@dataclass(frozen=True)
class Part:
    """Several functions in one basis: a column of `coefficients` each."""

    basis: Basis
    coefficients: Floats


@dataclass(frozen=True)
class Piecewise:
    """Several functions of x, each the sum of its columns in all `parts`."""

    parts: tuple[Part, ...]

    @classmethod
    def of(cls, basis: Basis, coefficients: Floats) -> "Piecewise":
        """Return one function, or one for each column."""
        return cls((Part(basis, coefficients.reshape(basis.size, coefficients.size // basis.size)),))

    def __call__(self, x: Floats, derivative: int = 0) -> Floats:
        """Return the values, with a column for each function."""
        values = (part.basis.evaluate(x, part.coefficients, derivative) for part in self.parts[1:])
        return sum(values, self.parts[0].basis.evaluate(x, self.parts[0].coefficients, derivative))

    def values(self, x: Floats) -> Floats:
        """Return the first function at any number of points."""
        values = np.zeros(len(x))
        if len(x):
            design = Design(len(x), len(self.parts))
            for part in self.parts:
                design.add_smooth([part.basis], [x], None, 1)
            design.add_times(np.concatenate([part.coefficients[:, 0] for part in self.parts]), values)
        return values

    def __add__(self, other: "Piecewise") -> "Piecewise":
        return Piecewise(self.parts + other.parts)

    def __mul__(self, factor: float) -> "Piecewise":
        return Piecewise(tuple(Part(part.basis, part.coefficients * factor) for part in self.parts))

    def shifted(self, constant: float | Floats) -> "Piecewise":
        """Return the functions with a constant added to each."""
        first, *rest = self.parts
        moved = first.coefficients + np.outer(first.basis.constant, constant)
        return Piecewise((Part(first.basis, moved), *rest))


def curve_values(term: Smooth, curves: Sequence[Piecewise], rows: Rows) -> Floats:
    """Return for each row the value of its own level's curve of `term`."""
    x, tied = rows.numeric[term.variables[0]], rows.tied(term.variables[0])
    if term.by is None:
        return curves[0].values(x) if tied is None else curves[0].values(tied.values).take(tied.codes)
    values = np.empty(len(x))
    for level, curve in enumerate(curves):
        index = np.flatnonzero(rows.codes[term.by] == level)
        values[index] = curve.values(x[index])
    return values
