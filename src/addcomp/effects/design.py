"""The sparse design Z of the effects: a few columns for each level of each term's factor."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from addcomp.arrays import Codes, Floats
from addcomp.inputs.rows import Rows
from addcomp.inputs.terms import INTERCEPT, Parametric, Terms

Sparse = Any
"""A SciPy sparse array."""


@dataclass(frozen=True)
class Effect:
    """One term. Its effects are numbered from `start`, level by level, with `width` to each level."""

    label: str
    factor: int
    levels: int
    start: int
    columns: tuple[Parametric, ...]
    random: bool

    @property
    def width(self) -> int:
        """The number of effects of one level."""
        return sum(len(column.kept) for column in self.columns)

    @property
    def size(self) -> int:
        """The number of effects."""
        return self.levels * self.width

    @property
    def own(self) -> slice:
        """The term's place among all effects."""
        return slice(self.start, self.start + self.size)

    def codes(self, rows: Rows) -> Codes:
        """Return each row's level. In new data, -1 is a group that was not fitted."""
        return rows.codes[self.factor]

    def places(self, j: int, rows: Rows) -> Codes:
        """Return where in the term each row has its level's effect number `j`."""
        return self.codes(rows) if self.width == 1 else self.codes(rows) * self.width + j

    def times(self, j: int, rows: Rows, values: Floats) -> Floats:
        """Return `values` times what multiplies a level's effect number `j` in each row."""
        column, level = [(column, level) for column in self.columns for level in column.kept][j]
        values = values if column.value is None else values * rows.numeric[column.value]
        return values if column.factor is None else values * (rows.codes[column.factor] == level)


@dataclass(frozen=True)
class Effects:
    """The absorbed factors, then the random terms."""

    terms: tuple[Effect, ...]

    @classmethod
    def of(cls, terms: Terms) -> "Effects":
        """Number the effects of a model."""
        listed: list[tuple[str, int, tuple[Parametric, ...], bool]]
        listed = [(terms.factor_labels[factor], factor, (INTERCEPT,), False) for factor in terms.absorbed]
        listed += [(term.label, term.factor, term.columns, True) for term in terms.random]
        found: list[Effect] = []
        for label, factor, columns, random in listed:
            start = found[-1].own.stop if found else 0
            found.append(Effect(label, factor, len(terms.levels[factor]), start, columns, random))
        return cls(tuple(found))

    @property
    def size(self) -> int:
        """The number of effects."""
        return sum(term.size for term in self.terms)

    @cached_property
    def fixed(self) -> tuple[Effect, ...]:
        """The absorbed factors."""
        return tuple(term for term in self.terms if not term.random)

    @cached_property
    def random(self) -> tuple[Effect, ...]:
        """The random terms."""
        return tuple(term for term in self.terms if term.random)

    def values(self, effects: Floats, rows: Rows) -> Floats:
        """Return ``Z @ effects``, in which a group that was not fitted has none."""
        total = np.zeros(len(rows))
        for term in self.terms:
            codes, table = term.codes(rows), effects[term.own].reshape(-1, term.width)
            for j in range(term.width):
                part = term.times(j, rows, table[:, j].take(codes))
                total += part * (codes >= 0) if term.random else part
        return total


def matrix(terms: tuple[Effect, ...], rows: Rows, scale: Floats | None = None) -> Sparse:
    """Return the columns of Z that belong to `terms`, side by side, with each row times its `scale`."""
    width, start, slot = sum(term.width for term in terms), 0, 0
    kind = np.int32 if len(rows) * width < 2**31 else np.int64
    columns, values = np.empty((len(rows), width), kind), np.empty((len(rows), width))
    for term in terms:
        for j in range(term.width):
            columns[:, slot] = term.places(j, rows) + start
            values[:, slot] = term.times(j, rows, np.ones(len(rows)) if scale is None else scale)
            slot += 1
        start += term.size
    starts = np.arange(len(rows) + 1, dtype=kind) * width
    return scipy.sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(len(rows), start))
