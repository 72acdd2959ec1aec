"""All that a fit remembers of its inputs, so that it reads new data as it read the old."""

from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from addcomp.arrays import Codes, Floats, Mask
from addcomp.errors import AddcompError
from addcomp.inputs.columns import DURATION, TIME, Column, as_values
from addcomp.inputs.factors import Factor, Level
from addcomp.inputs.recipe import Evaluated, Recipe
from addcomp.inputs.rows import Rows
from addcomp.inputs.tables import Table, is_frame, listing, positional_names
from addcomp.inputs.terms import Terms

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Schema:
    """A model's terms and the way to compute its rows. It holds plain values only, and no data.

    Attributes
    ----------
    missing : tuple of (str, int)
        The rows that lacked a value, by column.
    dropped : int
        The rows dropped for missing values.
    crossed : tuple
        For each crossing, the combinations of levels that its codes number.
    matrix : tuple of str
        The names of the columns of X in a fit from arrays; empty in a fit from a formula.
    left_out : str
        Which complete rows were not fitted, in words.
    """

    formula: str
    response_label: str
    terms: Terms
    missing: tuple[tuple[str, int], ...]
    dropped: int
    recipe: Recipe
    crossed: tuple[tuple[tuple[str, ...], ...], ...] = ()
    matrix: tuple[str, ...] = ()
    left_out: str = ""

    def encode(self, new_data: Any) -> tuple[Rows, Mask | None, Floats | None]:
        """Return the complete rows of `new_data` with a response of 0, which they are, and their offset."""
        evaluated = self.evaluate(new_data)
        return self.rows(evaluated), evaluated.kept, evaluated.offset

    def evaluate(self, new_data: Any) -> Evaluated:
        """Compute the variables that a prediction needs."""
        return self.recipe.for_prediction().evaluate(self._table(new_data))

    def rows(self, evaluated: Evaluated) -> Rows:
        """Number the levels of evaluated variables as the terms do."""
        evaluated.faults.check()
        numbered = {
            role: each.renumbered(each.occurs.cumsum() - 1) for role, each in evaluated.groupings.items()
        }
        return Rows(
            evaluated.response,
            evaluated.numeric,
            tuple(self._codes(position, factor) for position, factor in enumerate(evaluated.factors)),
            evaluated.weights,
            numbered.get("groups"),
            evaluated.order,
            numbered.get("blocks"),
            evaluated.outcome,
            evaluated.offset,
        )

    def to_numbers(self, variable: int, values: Any) -> Floats:
        """Return a user's values of ``Rows.numeric[variable]`` as a 1-D array, with NaN where missing."""
        column = self._column(variable)
        numbers = column.numbers(as_values(column.name, values))
        if np.isinf(numbers).any():
            raise AddcompError(f"The values of {column.name} must be finite, and some are infinite.")
        return numbers

    def from_numbers(self, variable: int, numbers: Floats) -> "Floats | pd.Index[Any]":
        """Return numbers as the dates, times or durations that they stand for, or else unchanged."""
        return self._column(variable).restore(numbers)

    def unit(self, variable: int) -> str | None:
        """Return the unit of the numbers that stand for times and durations."""
        return "day" if self._column(variable).kind in (TIME, DURATION) else None

    @property
    def response_is_timed(self) -> bool:
        """Whether the response counts days, as `response_label` then says."""
        response = self.recipe.response
        return bool(response and response.counted_in_days(self.recipe.by_name))

    @cached_property
    def dates(self) -> frozenset[int]:
        """The positions in ``Rows.numeric`` that hold dates or times."""
        return frozenset(v for v in range(len(self.recipe.numeric)) if self._column(v).kind == TIME)

    def _column(self, variable: int) -> Column:
        return self.recipe.numeric[variable].describe(self.recipe.by_name)

    @cached_property
    def _numbering(self) -> list[dict[Level, int]]:
        levels: tuple[tuple[Level, ...], ...] = (
            *self.terms.levels[: len(self.recipe.factors)],
            *self.crossed,
        )
        return [{level: number for number, level in enumerate(names)} for names in levels]

    def _codes(self, position: int, factor: Factor) -> Codes:
        if position < len(self.recipe.factors) and tuple(factor.names) == self.terms.levels[position]:
            return factor.codes
        numbers = np.array(list(map(self._numbering[position].get, factor.names, repeat(-1))), np.int32)
        if position in self.terms.only_random:
            return factor.renumbered(numbers)
        if (numbers < 0).any() and len(unseen := np.flatnonzero((numbers < 0) & factor.occurs)):
            known = self.terms.levels[position]
            raise AddcompError(
                f"{self.terms.factor_labels[position]} has the level {factor.names[unseen[0]]!r}, which the "
                f"fitted rows did not have. Drop those rows, or use a fitted level: {listing(known)}"
            )
        return factor.renumbered(numbers)

    def _table(self, data: Any) -> Table:
        if not self.matrix:
            return Table.of(data)
        table = Table.of(data) if is_frame(data) else Table.of_matrix(data)
        unnamed = self.matrix == positional_names(len(self.matrix))
        if is_frame(data) and (not unnamed or set(self.matrix) <= set(table.names)):
            return table
        if len(table.names) != len(self.matrix):
            raise AddcompError(
                f"X must have {len(self.matrix)} columns as in the fit, not {len(table.names)}."
            )
        return table.renamed(self.matrix)
