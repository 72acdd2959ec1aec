"""Sums of the design's rows by group: for an absorbed factor, and for clusters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from addcomp.arrays import Floats, Indices
from addcomp.design.layout import Layout
from addcomp.errors import AddcompError
from addcomp.inputs.rows import Grouping, Rows, Source
from addcomp.limits import MAX_GROUP_ENTRIES

RowScale = Callable[[Layout, Rows], Floats]
"""A number for each row, such as its weight or its score. It pickles."""

BLOCK_GROUPS = 2048
"""Groups in one matrix product: a few megabytes, which stay in the cache."""


@dataclass(frozen=True)
class Scores:
    """The `RowScale` w e, for the `residuals` e of a fit."""

    residuals: RowScale

    def __call__(self, layout: Layout, rows: Rows) -> Floats:
        """Return each row's score."""
        return layout.weights(rows) * self.residuals(layout, rows)


def group_sums(source: Source, layout: Layout, grouping: Grouping, scale: RowScale) -> Floats:
    """Return, for each group, the sum of its rows of the design times their `scale`: (groups, columns)."""
    if not source.keeps_together:
        return _in_parts(source, layout, grouping, scale).dense()
    count = 1 + max(source.total(lambda rows: [int(grouping(rows).max())], "groups"))
    check_entries(count, layout.size)
    add_group_sums(source, layout, grouping, scale, table := np.zeros((count, layout.size + 3)))
    return without_spare(table)


def add_group_sums(
    source: Source, layout: Layout, grouping: Grouping, scale: RowScale, table: Floats
) -> None:
    """Add those sums to a `table` that has three spare columns, for the kernel."""

    def fill(rows: Rows) -> int:
        groups = np.ascontiguousarray(grouping(rows), np.int32)
        layout.design(rows).add_group_sums(groups, scale(layout, rows), table)
        return 0

    if source.keeps_together and table.flags.c_contiguous:
        # No two chunks then touch one row of the table, so all can fill it, and memory holds it once.
        source.total(fill, "groups", together=grouping)
    else:
        _in_parts(source, layout, grouping, scale).dense(table[:, :-3])


def _in_parts(source: Source, layout: Layout, grouping: Grouping, scale: RowScale) -> "_GroupSums":
    return source.total(partial(_GroupSums.of, layout, grouping, scale), "groups", together=grouping)


def without_spare(table: Floats) -> Floats:
    """Return a `table` less its three spare columns, moved up in place so that it is contiguous."""
    count, width = len(table), table.shape[1] - 3
    result = table.reshape(-1)[: count * width].reshape(count, width)
    for first in range(0, count, BLOCK_GROUPS):
        result[first : first + BLOCK_GROUPS] = table[first : first + BLOCK_GROUPS, :-3]
    return result


def check_entries(groups: int, columns: int) -> None:
    """Refuse a table of group sums beyond the limit."""
    if groups * columns > MAX_GROUP_ENTRIES:
        raise AddcompError(
            f"{groups:,} groups by {columns:,} columns exceed the limit of "
            f"{MAX_GROUP_ENTRIES:,} group sums. Lower k, or use coarser groups."
        )


@dataclass(frozen=True)
class _GroupSums:
    """Parts of a table of group sums: the numbers of some groups, with a row of sums for each."""

    parts: list[tuple[Indices, Floats]]

    @classmethod
    def of(cls, layout: Layout, grouping: Grouping, scale: RowScale, rows: Rows) -> "_GroupSums":
        groups = grouping(rows)
        present = np.bincount(groups) > 0
        check_entries(len(present), layout.size)
        numbers = np.flatnonzero(present)
        sums = np.zeros((len(numbers), layout.size + 3))
        layout.design(rows).add_group_sums(
            present.cumsum(dtype=np.int32)[groups] - 1, scale(layout, rows), sums
        )
        return cls([(numbers, sums[:, :-3])])

    @property
    def count(self) -> int:
        return 1 + max(int(numbers[-1]) for numbers, _ in self.parts)

    def __add__(self, other: "_GroupSums") -> "_GroupSums":
        both = _GroupSums(self.parts + other.parts)
        if sum(len(numbers) for numbers, _ in both.parts) <= 2 * both.count:
            return both
        return _GroupSums([(np.arange(both.count), both.dense())])

    def dense(self, out: Floats | None = None) -> Floats:
        """Return the whole table. The parts are used up, so that memory holds little more than one copy."""
        table = np.zeros((self.count, self.parts[0][1].shape[1])) if out is None else out
        while self.parts:
            numbers, sums = self.parts.pop()
            run = numbers[-1] - numbers[0] < len(numbers)
            table[slice(numbers[0], numbers[-1] + 1) if run else numbers] += sums
        return table


def outer_sum(source: Source, sums: Floats, weights: Floats) -> Floats:
    """Return ``sums' diag(weights) sums`` for weights that are not negative."""

    def part(first: int) -> Floats:
        index = first + np.flatnonzero(weights[first : first + BLOCK_GROUPS])
        scaled = sums[index] * np.sqrt(weights[index, None])
        return np.asarray(scaled.T @ scaled)

    return sum(source.each(part, range(0, len(sums), BLOCK_GROUPS)), np.zeros((sums.shape[1],) * 2))
