"""Coded categories, and their levels across chunks."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from addcomp.arrays import Codes, Mask

Level: TypeAlias = str | tuple[str, ...]
"""The name of a level; in a crossing, the name in each factor."""


def level_name(value: object) -> Level:
    """Name a level as R does, so that 3, 3.0 and "3" are the same level."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, tuple):
        return value
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.15g}"
    return str(value).removesuffix(" 00:00:00")


@dataclass(frozen=True)
class Factor:
    """For each row a position in `values`, or -1 where it is missing. Some values may not occur."""

    codes: Codes
    values: list[Any]

    @classmethod
    def of(cls, column: NDArray[Any]) -> "Factor":
        """Code an array of numbers by increasing value."""
        import pandas as pd

        codes, values = pd.factorize(column.astype(column.dtype.newbyteorder("="), copy=False), sort=True)
        return cls(codes.astype(np.int32), values.tolist())

    def __getitem__(self, kept: Mask) -> "Factor":
        return Factor(self.codes[kept], self.values)

    @cached_property
    def names(self) -> list[Level]:
        """The name of each value."""
        if set(map(type, self.values)) <= {int, str}:  # Identifiers come by the million.
            return list(map(str, self.values))
        return [level_name(value) for value in self.values]

    @cached_property
    def occurs(self) -> Mask:
        """Whether each value occurs. No row may be missing."""
        occurs = np.zeros(len(self.values), np.bool_)
        occurs[self.codes] = True
        return occurs

    def renumbered(self, numbers: NDArray[Any]) -> Codes:
        """Return the codes with value j numbered ``numbers[j]``."""
        if np.array_equal(numbers, np.arange(len(numbers))):
            return self.codes
        return numbers.astype(np.int32).take(self.codes)


def cross(factors: list[Factor]) -> Factor:
    """Return the factor of the combinations that occur, whose values are tuples of level names."""
    crossing = Factor(factors[0].codes, [(name,) for name in factors[0].names])
    for factor in factors[1:]:
        count = len(factor.values)
        pairs = Factor.of(crossing.codes.astype(np.int64) * count + factor.codes)
        values = [(*crossing.values[pair // count], factor.names[pair % count]) for pair in pairs.values]
        crossing = Factor(pairs.codes, values)
    return crossing


@dataclass(frozen=True)
class Levels:
    """The levels of a factor in some rows.

    Chunks that list the same values agree on their order, as those of a categorical do. Otherwise
    the values are sorted.
    """

    values: dict[Level, Any]
    seen: frozenset[Level]

    @classmethod
    def of(cls, factor: Factor) -> "Levels":
        """Collect the levels of a factor without missing rows."""
        seen = frozenset(compress(factor.names, factor.occurs.tolist()))
        return cls(dict(zip(factor.names, factor.values, strict=True)), seen)

    def __add__(self, other: "Levels") -> "Levels":
        if not self.seen or not other.seen:
            return self if self.seen else other
        values = self.values
        if list(values) != list(other.values):
            values = dict(sorted((values | other.values).items(), key=_rank))
        return Levels(values, self.seen | other.seen)

    def ordered(self) -> tuple[Any, ...]:
        """Return the names of the levels that occur."""
        return tuple(
            self.values if len(self.seen) == len(self.values) else filter(self.seen.__contains__, self.values)
        )


def _rank(level: tuple[Level, Any]) -> tuple[float, str]:
    name, value = level
    return (value, "") if isinstance(value, int | float) else (np.inf, str(name))
