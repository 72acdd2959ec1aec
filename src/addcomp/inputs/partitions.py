"""A Dask DataFrame, whose partitions are added up in a tree."""

import glob
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from dask.callbacks import Callback
from dask.delayed import delayed
from distributed import as_completed, default_client

from addcomp.inputs import constants
from addcomp.inputs.chunks import Advance, Task, add_up, reading
from addcomp.inputs.columns import CATEGORY, LOGICAL, NUMBER, Column, as_values
from addcomp.inputs.parquet import ArrowChunks
from addcomp.inputs.rows import Statistic
from addcomp.inputs.tables import Table


class DaskChunks:
    """A Dask DataFrame, on the user's client or else on Dask's local scheduler."""

    def __init__(self, frame: Any, workers: int | None = None) -> None:
        self._frame, self._workers = frame, workers
        self._as_text: dict[Any, str] = {}

    def header(self) -> Table:
        labels = list(self._frame.columns)
        return Table(labels, lambda position: self._example(labels[position]))

    def _example(self, label: Any) -> Any:
        """Return values that show a column's kind, which the type of Python objects does not."""
        empty = self._frame._meta[label]
        with reading("the Dask DataFrame", pa.ArrowException), self._naming_the_file():
            if empty.dtype == object:
                return _first_value(self._frame[label])
            if isinstance(empty.dtype, pd.StringDtype):
                for original in _before_text(self._frame[label], label):
                    example = _first_value(original)
                    if (kind := Column.of(label, as_values(label, example)).kind) != CATEGORY:
                        self._as_text[label] = kind
                        return example
        return empty

    def total(self, columns: list[str], task: Task[Statistic], advance: Advance) -> Statistic | None:
        labels = [label for label in self._frame.columns if str(label) in columns]
        partition_total = delayed(partial(_partition_total, task, self._as_text))
        leaves = [partition_total(part) for part in self._frame[labels].to_delayed()]
        sums = leaves
        while len(sums) > 1:
            sums = [
                delayed(add_up)(*sums[start : start + constants.FAN_IN])
                for start in range(0, len(sums), constants.FAN_IN)
            ]
        with reading("the Dask DataFrame", pa.ArrowException), self._naming_the_file():
            result: Statistic | None = _compute(sums[0], leaves, advance, self._workers)
        return result

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        """Dask does not say which file failed, so read its local Parquet files until one does."""
        try:
            yield
        except (OSError, pa.ArrowException):
            for read in self._frame.optimize(fuse=False).expr.walk():
                if type(read).__name__.startswith("ReadParquet"):
                    patterns = read.path if isinstance(read.path, list) else [read.path]
                    for path in (path for pattern in patterns for path in glob.glob(str(pattern))):
                        deque(ArrowChunks.open([path]).frames(list(read.columns)), maxlen=0)
            raise


def _first_value(series: Any) -> Any:
    """Return the first value that is not missing, as a pandas Series. It is empty if there is none."""
    if isinstance(series, pd.Series):
        return series.dropna().head(1)
    for part in series.to_delayed():
        if len(found := delayed(_first_value)(part).compute()):
            break
    return found


def _before_text(series: Any, label: Any) -> Iterator[Any]:
    """Yield the column of objects that Dask made into this text, as it does with dates and decimals too."""
    for step in series.optimize(fuse=False).expr.walk():
        name = type(step).__name__
        if name in ("Assign", "AsType"):  # The user made it.
            return
        if name == "RenameFrame":
            label = dict(zip(step.columns, step.frame.columns, strict=True)).get(label, label)
        if name in ("FromPandas", "ArrowStringConversion"):
            collection: Any = dd.Series if step.ndim == 1 else dd.DataFrame
            source = step.operand("frame")._data if name == "FromPandas" else collection(step.frame)
            column = source if source.ndim == 1 else source[label] if label in source.columns else None
            if column is not None and column.dtype == object:
                yield column


def _from_text(text: Any, kind: str) -> Any:
    """Undo Dask's conversion. Dates and durations are read from their text later."""
    if kind == LOGICAL:
        return text == "True"
    return pd.to_numeric(text) if kind == NUMBER else text


def _compute(root: Any, leaves: list[Any], advance: Advance, workers: int | None) -> Any:
    try:
        client = default_client()  # type: ignore[no-untyped-call]
    except ValueError:
        client = None
    if client is None:
        keys = {leaf.key for leaf in leaves}
        with Callback(posttask=lambda key, *_: advance(key in keys, len(keys))):  # type: ignore[no-untyped-call]
            return root.compute(num_workers=workers) if workers else root.compute()
    # Small marks stand in for the leaves, whose futures would keep every statistic in memory.
    futures = client.compute([root, *(delayed(_mark)(leaf) for leaf in leaves)])
    try:
        for _ in as_completed(futures[1:], with_results=True):  # type: ignore[no-untyped-call]
            advance(1, len(leaves))
        return futures[0].result()
    finally:
        client.cancel(futures)


def _mark(statistic: object) -> None:
    """Finish when `statistic` has been computed."""


def _partition_total(task: Task[Statistic], as_text: dict[Any, str], frame: Any) -> Statistic | None:
    result: Statistic | None = None
    for start in range(0, len(frame), constants.CHUNK_ROWS):
        chunk = dict(frame.iloc[start : start + constants.CHUNK_ROWS].items())
        chunk |= {label: _from_text(chunk[label], kind) for label, kind in as_text.items() if label in chunk}
        result = add_up(result, task(Table.of(chunk)))
    return result
