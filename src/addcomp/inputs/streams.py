"""The passes over a table that is read in chunks."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from addcomp.errors import AddcompError
from addcomp.extras import require
from addcomp.inputs.chunks import Chunks, PolarsChunks, Task, progress_bar
from addcomp.inputs.coding import Coding
from addcomp.inputs.factors import Level, Levels
from addcomp.inputs.recipe import Census, Recipe
from addcomp.inputs.rows import Each, Grouping, Item, Result, Rows, Statistic
from addcomp.inputs.schema import Schema
from addcomp.inputs.tables import Table

_IN_MEMORY = "or read the data into memory"

Numbers = tuple[dict[Level, int], ...]
"""For each grouping of the noise model, the number of each level."""


def chunks_of(data: Any, workers: int | None) -> Chunks | None:
    """Return the chunks of a path, data set or lazy frame, or None for data in memory."""
    library = type(data).__module__.partition(".")[0]
    paths = list(data) if isinstance(data, list | tuple) else [data]
    are_paths = bool(paths) and all(isinstance(path, str | os.PathLike) for path in paths)
    if are_paths or (library == "pyarrow" and hasattr(data, "get_fragments")):
        require("pyarrow")
        from addcomp.inputs.parquet import ArrowChunks

        if are_paths:
            return ArrowChunks.open([os.path.expanduser(path) for path in paths], workers)
        return ArrowChunks(data, workers)
    if library == "polars" and hasattr(data, "collect"):
        return PolarsChunks(data, workers)
    if hasattr(data, "to_delayed") and hasattr(data, "columns"):
        require("distributed")
        from addcomp.inputs.partitions import DaskChunks

        return DaskChunks(data, workers)
    return None


def check_roles(given: Mapping[str, object]) -> None:
    """Refuse weights, groups and orders that are given as values, which streamed data cannot have."""
    for role, value in given.items():
        if not isinstance(value, str):
            subject = "weights=" if role == "weights" else "each variable of the noise"
            raise AddcompError(
                f"With data read in chunks, {subject} must name a column. Name one, {_IN_MEMORY}."
            )


def group_numbers(census: Census) -> Numbers:
    """Number the levels of each grouping, alike for all chunks."""
    return tuple({name: number for number, name in enumerate(each.ordered())} for each in census.groupings)


def take_census(chunks: Chunks, coding: Coding, progress: bool | None) -> Census:
    """Make the first pass, which finds the levels and counts the faults."""
    recipe = coding.recipe
    census = _pass(chunks, recipe, partial(_census, recipe), "levels", progress)
    if census is None:
        return _census(recipe, Table.of(dict.fromkeys(recipe.by_name, ())))
    return census


@dataclass(frozen=True)
class StreamedRows:
    """A `Source` that codes every chunk by one schema."""

    chunks: Chunks
    schema: Schema
    progress: bool | None
    workers: int | None = None
    numbers: Numbers = ()

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Map `function` over `items`."""
        return map(function, items)

    def whole(self, statistic: Callable[[Rows, Each], Statistic], description: str) -> Statistic:
        """Add up `statistic` over the chunks."""
        return self.total(partial(_on_one_thread, statistic), description)

    keeps_together = False

    def total(
        self, statistic: Callable[[Rows], Statistic], description: str, *, together: Grouping | None = None
    ) -> Statistic:
        """Add up `statistic` over the chunks that have rows."""
        task = partial(_statistic, self.schema, self.numbers, statistic)
        result = _pass(self.chunks, self.schema.recipe, task, description, self.progress)
        if result is None:
            raise AddcompError("The data had rows in the first pass and now has none. It must not change.")
        return result


def _on_one_thread(statistic: Callable[[Rows, Each], Statistic], rows: Rows) -> Statistic:
    return statistic(rows, map)


def _pass(
    chunks: Chunks, recipe: Recipe, task: Task[Statistic], description: str, progress: bool | None
) -> Statistic | None:
    with progress_bar(description, progress) as advance:
        return chunks.total(list(recipe.by_name), task, advance)


def _census(recipe: Recipe, table: Table) -> Census:
    evaluated = recipe.evaluate(table)
    return replace(evaluated.census(), groupings=tuple(map(Levels.of, evaluated.groupings.values())))


def _statistic(
    schema: Schema, numbers: Numbers, statistic: Callable[[Rows], Statistic], table: Table
) -> Statistic | None:
    evaluated = schema.recipe.evaluate(table)
    rows = schema.rows(evaluated)
    for (role, factor), known in zip(evaluated.groupings.items(), numbers, strict=True):
        codes: Any = factor.renumbered(np.array([known.get(name, -1) for name in factor.names]))
        if (codes < 0).any():
            raise AddcompError("The data has a group that it lacked in the first pass. It must not change.")
        rows = replace(rows, **{role: codes})
    return statistic(rows) if len(rows) else None
