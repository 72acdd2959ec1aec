"""Where each term lies among the raw columns of the design, and in what units."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from math import prod

import numpy as np

from addcomp._kernels.moments import Design
from addcomp.arrays import Floats
from addcomp.design.basis import Basis
from addcomp.errors import AddcompError
from addcomp.inputs.rows import Rows
from addcomp.inputs.terms import Parametric, Smooth, Terms
from addcomp.limits import MAX_COLUMNS


@dataclass(frozen=True)
class Units:
    """A column enters the design as ``(value - centre) / spread``, to keep the Gram matrix well scaled."""

    centre: float = 0.0
    spread: float = 1.0


@dataclass(frozen=True)
class Layout:
    """The raw columns: the target, the other smooths, the parametric terms, the constant, the response.

    Attributes
    ----------
    bases : tuple of tuple of Basis
        For each of `smooths`, the basis of each of its variables.
    units : tuple of Units
        For each of `parametric`.
    mean_weight : float
        Weights are divided by it.
    """

    terms: Terms
    bases: tuple[tuple[Basis, ...], ...]
    units: tuple[Units, ...]
    response: Units
    mean_weight: float

    def __post_init__(self) -> None:
        if self.size > MAX_COLUMNS:
            raise AddcompError(
                f"The model needs {self.size:,} columns, and the limit is {MAX_COLUMNS:,}. "
                "Lower k or df, or merge factor levels."
            )

    @cached_property
    def smooths(self) -> tuple[Smooth, ...]:
        """The smooth terms, the target first."""
        return (self.terms.target, *self.terms.smooths)

    @cached_property
    def slices(self) -> tuple[slice, ...]:
        """The columns of each smooth term, then of each parametric term."""
        widths = [
            prod(basis.size for basis in bases) * self.levels(term.by)
            for term, bases in zip(self.smooths, self.bases, strict=True)
        ] + [self.levels(term.factor) for term in self.terms.parametric]
        return tuple(slice(*ends) for ends in pairwise(accumulate(widths, initial=0)))

    @cached_property
    def size(self) -> int:
        """The number of columns; the last two are the constant and the response."""
        return int(self.slices[-1].stop) + 2

    @property
    def constant(self) -> int:
        """The position of the constant's column."""
        return self.size - 2

    @property
    def basis(self) -> Basis:
        """The target's basis."""
        return self.bases[0][0]

    @cached_property
    def curve_slices(self) -> list[slice]:
        """The target's columns for each level of its factor."""
        size = self.basis.size
        return [slice(start, start + size) for start in range(0, self.slices[0].stop, size)]

    @property
    def parametric_slices(self) -> tuple[slice, ...]:
        """The columns of each parametric term."""
        return self.slices[len(self.smooths) :]

    def levels(self, factor: int | None) -> int:
        """Return the number of levels of a factor, or 1 for none."""
        return 1 if factor is None else len(self.terms.levels[factor])

    def weights(self, rows: Rows) -> Floats:
        """Return the weights of `rows`, scaled to a mean of 1 over the fitted rows."""
        return np.ones(len(rows)) if rows.weights is None else rows.weights / self.mean_weight

    def design(self, rows: Rows) -> Design:
        """Return the kernels' view of `rows`."""
        design = Design(len(rows), len(self.slices) + 1)
        for term, bases in zip(self.smooths, self.bases, strict=True):
            codes = None if term.by is None else rows.codes[term.by]
            variables = [rows.numeric[v] for v in term.variables]
            design.add_smooth(bases, variables, codes, self.levels(term.by), rows.tied(term.variables[0]))
        # Neighbouring one-column terms share a slot, four to each.
        dense: list[tuple[Floats | None, float, float]] = []
        for parametric, units in zip(self.terms.parametric, self.units, strict=True):
            column = (_values(parametric, rows), units.centre, 1 / units.spread)
            if parametric.factor is None:
                dense.append(column)
            else:
                _flush(design, dense)
                design.add_levels(rows.codes[parametric.factor], self.levels(parametric.factor), *column)
        dense += [(None, 0.0, 1.0), (rows.response, self.response.centre, 1 / self.response.spread)]
        _flush(design, dense)
        return design


def _values(term: Parametric, rows: Rows) -> Floats | None:
    return None if term.value is None else rows.numeric[term.value]


def _flush(design: Design, dense: list[tuple[Floats | None, float, float]]) -> None:
    while dense:
        design.add_dense(dense[:4])
        del dense[:4]
