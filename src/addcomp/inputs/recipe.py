"""What to compute from each row of a table, and doing so."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from addcomp.arrays import Floats, Mask
from addcomp.errors import AddcompError
from addcomp.inputs.columns import LOGICAL, NUMBER, Column, seems_finite
from addcomp.inputs.expressions import Name, Scope, Variable
from addcomp.inputs.factors import Factor, Levels, cross
from addcomp.inputs.tables import Table


@dataclass(frozen=True)
class Census:
    """What must be known of all the rows before any can be coded. It adds up over chunks.

    Attributes
    ----------
    count, dropped : int
        Rows kept, and rows dropped for missing values.
    missing, infinite : Counter
        Rows by column that lack a value, and kept rows by variable that are not finite.
    negative : int
        Rows with a negative weight.
    levels : tuple of Levels
        For each factor, then each crossing.
    groupings : tuple of Levels
        For the groups and the blocks, in data that is read in chunks.
    """

    count: int
    dropped: int
    missing: Counter[str]
    infinite: Counter[str]
    negative: int
    levels: tuple[Levels, ...] = ()
    groupings: tuple[Levels, ...] = ()

    def __add__(self, other: "Census") -> "Census":
        return Census(
            self.count + other.count,
            self.dropped + other.dropped,
            self.missing + other.missing,
            self.infinite + other.infinite,
            self.negative + other.negative,
            tuple(mine + theirs for mine, theirs in zip(self.levels, other.levels, strict=True)),
            tuple(mine + theirs for mine, theirs in zip(self.groupings, other.groupings, strict=True)),
        )

    def check(self) -> None:
        """Raise an error if a weight is negative or a value is not finite."""
        if self.negative:
            raise AddcompError(f"The weights are negative in {counted_rows(self.negative)}. Give 0 or more.")
        if self.infinite:
            found = ", ".join(f"{label} in {counted_rows(count)}" for label, count in self.infinite.items())
            raise AddcompError(
                f"Values are infinite or undefined, as log(0) and sqrt(-1) are: {found}. "
                "Drop those rows or change the transform."
            )


@dataclass(frozen=True)
class Evaluated:
    """The variables on the rows that have every value and a weight other than zero."""

    response: Floats
    numeric: tuple[Floats, ...]
    factors: tuple[Factor, ...]
    offset: Floats | None
    weights: Floats | None
    groupings: dict[str, Factor]
    order: Floats | None
    kept: Mask | None
    faults: Census
    outcome: tuple[Floats, ...] = ()

    def census(self) -> Census:
        """Return the faults together with the levels."""
        return replace(self.faults, levels=tuple(map(Levels.of, self.factors)))


@dataclass(frozen=True)
class Recipe:
    """The variables of a model, in the order of ``Rows.numeric`` and ``Rows.codes``.

    Attributes
    ----------
    columns : tuple of Column
        The columns that the variables use.
    crossings : tuple of tuple of int
        Positions in `factors` of the members of each crossing. Crossings follow the factors.
    outcome : tuple of Variable
        Under a family, these take the place of `response`. They are the arguments of `form`, if any.
    strata : tuple of int
        Positions in `factors` of those within whose levels a baseline hazard is shared.
    excluded : tuple
        Positions of factors or crossings, each with the levels whose rows are left out of the fit. A level
        has a name for each member.
    """

    columns: tuple[Column, ...]
    numeric: tuple[Variable, ...]
    factors: tuple[Variable, ...] = ()
    crossings: tuple[tuple[int, ...], ...] = ()
    offsets: tuple[Variable, ...] = ()
    response: Variable | None = None
    weights: Variable | None = None
    groups: Variable | None = None
    order: Variable | None = None
    blocks: Variable | None = None
    outcome: tuple[Variable, ...] = ()
    strata: tuple[int, ...] = ()
    form: str = ""
    excluded: tuple[tuple[int, tuple[tuple[str, ...], ...]], ...] = ()

    @property
    def groupings(self) -> dict[str, Variable]:
        """The variables that label groups for the noise model, by their fields in `Rows`."""
        return {role: found for role, found in (("groups", self.groups), ("blocks", self.blocks)) if found}

    @cached_property
    def by_name(self) -> dict[str, Column]:
        """The columns by their names."""
        return {column.name: column for column in self.columns}

    def for_prediction(self) -> "Recipe":
        """Return the recipe without the response, weights, groups and order."""
        used = {name for variable in (*self.numeric, *self.factors, *self.offsets) for name in variable.names}
        columns = tuple(column for column in self.columns if column.name in used)
        return Recipe(columns, self.numeric, self.factors, self.crossings, self.offsets)

    def evaluate(self, table: Table) -> Evaluated:
        """Compute the variables. Faults in the values are counted, not raised."""
        with np.errstate(all="ignore"):
            raw = table.select(list(self.by_name))
            values = {column.name: column.read(data) for column, data in zip(self.columns, raw, strict=True)}
            doubtful = {name for name in values.keys() - table.finite if not _is_clean(values[name])}
            weights = Scope(values, self.by_name).numbers(self.weights.node) if self.weights else None
            kept, missing, dropped = _complete_rows({n: values[n] for n in values if n in doubtful}, weights)
            if kept is not None:
                values = {name: column[kept] for name, column in values.items()}
            if self.excluded:
                wanted = self._wanted(_Computer(Scope(values, self.by_name), doubtful, Counter()))
                values = {name: column[wanted] for name, column in values.items()}
                kept = np.ones(len(wanted), np.bool_) if kept is None else kept.copy()
                kept[kept] = wanted
            count = len(raw[0]) if kept is None else int(np.count_nonzero(kept))
            computer = _Computer(Scope(values, self.by_name), doubtful, Counter())

            numeric = tuple(map(computer.numbers, self.numeric))
            offset = np.sum([computer.numbers(v) for v in self.offsets], axis=0) if self.offsets else None
            response = computer.numbers(self.response) if self.response else np.zeros(count)
            weights = computer.numbers(self.weights) if self.weights else None
            negative = 0 if weights is None else int(np.count_nonzero(weights < 0))
            return Evaluated(
                response - offset if self.response and offset is not None else response,
                numeric,
                self._factors(computer),
                offset,
                weights,
                {role: computer.factor(variable) for role, variable in self.groupings.items()},
                computer.numbers(self.order) if self.order else None,
                kept,
                Census(count, dropped, missing, computer.infinite, negative),
                tuple(map(computer.numbers, self.outcome)),
            )

    def _factors(self, computer: "_Computer") -> tuple[Factor, ...]:
        factors = [computer.factor(variable) for variable in self.factors]
        return (*factors, *(cross([factors[member] for member in members]) for members in self.crossings))

    def _wanted(self, computer: "_Computer") -> Mask:
        """Mark the rows that are in no excluded level."""
        factors, marks = self._factors(computer), []
        for position, levels in self.excluded:
            names, factor = {level[0] if len(level) == 1 else level for level in levels}, factors[position]
            marks.append(np.array([name in names for name in factor.names], np.bool_)[factor.codes])
        return np.asarray(~np.any(marks, axis=0))


@dataclass(frozen=True)
class _Computer:
    """Evaluates variables on complete rows, and counts in `infinite` those that are not finite."""

    scope: Scope
    doubtful: set[str]
    infinite: Counter[str]

    def numbers(self, variable: Variable) -> Floats:
        node = variable.node
        values: Floats = self.scope.numbers(node)
        known_finite = isinstance(node, Name) and node.name not in self.doubtful
        if not known_finite and not _is_clean(values) and (count := np.count_nonzero(~np.isfinite(values))):
            self.infinite[variable.label] = int(count)
            return np.nan_to_num(values)
        return values

    def factor(self, variable: Variable) -> Factor:
        node, column = variable.node, variable.describe(self.scope.columns)
        if isinstance(node, Name) and isinstance(values := self.scope.values[node.name], Factor):
            return values
        if column.kind == LOGICAL:
            return Factor((self.numbers(variable) != 0).astype(np.int32), [False, True])
        factor = Factor.of(self.numbers(variable))
        if column.kind == NUMBER:
            return factor
        return Factor(factor.codes, list(column.restore(np.array(factor.values))))


def counted_rows(rows: int) -> str:
    """Return "1 row" or "1,234 rows"."""
    return f"{rows:,} row{'' if rows == 1 else 's'}"


def _is_clean(values: Floats | Factor) -> bool:
    return bool(values.codes.min(initial=0) >= 0) if isinstance(values, Factor) else seems_finite(values)


def _complete_rows(
    doubtful: dict[str, Floats | Factor], weights: Floats | None
) -> tuple[Mask | None, Counter[str], int]:
    """Return the rows to keep, the missing values by column, and the rows dropped for them."""
    weighted = np.True_ if weights is None else weights != 0
    kept, missing = weighted, Counter[str]()
    for name, values in doubtful.items():
        absent = (values.codes < 0 if isinstance(values, Factor) else np.isnan(values)) & weighted
        missing[name] = int(np.count_nonzero(absent))
        kept = kept & ~absent
    if kept.all():
        return None, Counter(), 0
    return np.asarray(kept), +missing, int(np.count_nonzero(weighted & ~kept))
