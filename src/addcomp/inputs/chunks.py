"""Tables that are read a chunk at a time: Parquet, Arrow data sets, Polars and Dask."""

import glob
import importlib
import os
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, Protocol, TypeAlias

from addcomp.errors import AddcompError
from addcomp.inputs.rows import Statistic
from addcomp.inputs.tables import Table

CHUNK_ROWS = 1 << 18
"""Rows in a chunk: 2 MB a column, and some tens of milliseconds of work between checks for Ctrl-C."""

MAX_THREADS = 8
"""Chunks worked on at once. Each holds its rows and one statistic in memory."""

FAN_IN = 8
"""Statistics that one Dask task adds up."""

BAR_DELAY = 2.0
"""Seconds that a pass runs before its progress bar appears."""

Task: TypeAlias = Callable[[Table], Statistic | None]
Advance: TypeAlias = Callable[[int, int | None], None]
"""Takes the steps just done, and the steps of the whole pass if they are known."""


class Chunks(Protocol):
    """A table that can be read again and again."""

    def header(self) -> Table:
        """Return the columns without any rows."""
        ...

    def total(self, columns: list[str], task: Task[Statistic], advance: Advance) -> Statistic | None:
        """Add up `task` over chunks of these columns. None stands for no rows."""
        ...


def chunks_of(data: Any) -> Chunks | None:
    """Return the chunks of a path, data set or lazy frame, or None for data in memory."""
    library = type(data).__module__.partition(".")[0]
    paths = list(data) if isinstance(data, list | tuple) else [data]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        return ArrowChunks.open([os.path.expanduser(path) for path in paths])
    if library == "pyarrow" and hasattr(data, "get_fragments"):
        return ArrowChunks(data)
    if library == "polars" and hasattr(data, "collect"):
        return PolarsChunks(data)
    return DaskChunks(data) if hasattr(data, "to_delayed") and hasattr(data, "columns") else None


@contextmanager
def progress_bar(description: str, progress: bool | None) -> Iterator[Advance]:
    """Show the progress of one pass: always, never, or by default on a terminal once it is long."""
    if progress is False:
        yield lambda steps, total: None
        return
    from tqdm.auto import tqdm

    disable, delay = (False, 0.0) if progress else (None, BAR_DELAY)
    with tqdm(desc=description, unit=" chunks", disable=disable, delay=delay, leave=False) as bar:

        def advance(steps: int, total: int | None) -> None:
            bar.total = total
            bar.update(steps)

        yield advance


class _LocalChunks:
    """Reads on the calling thread and computes on a pool. Sums are in order, so that they repeat exactly."""

    _count: int | None = None

    def frames(self, columns: list[str]) -> Generator[Any, None, None]:
        raise NotImplementedError

    def total(self, columns: list[str], task: Task[Statistic], advance: Advance) -> Statistic | None:
        threads = min(os.cpu_count() or 1, MAX_THREADS)
        pending: deque[Future[Statistic | None]] = deque()
        result: Statistic | None = None
        count = 0
        with ThreadPoolExecutor(threads) as pool, closing(self.frames(columns)) as frames:
            for frame in frames:
                if len(pending) == threads:
                    result = _add(result, pending.popleft().result())
                pending.append(pool.submit(task, Table.of(frame)))
                count += 1
                advance(1, self._count)
            self._count = count
            return _add(result, *(future.result() for future in pending))


class ArrowChunks(_LocalChunks):
    """A pyarrow data set."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    @classmethod
    def open(cls, paths: list[str]) -> "ArrowChunks":
        """Open a Parquet file, a folder of them with Hive partitions, or a list of files."""
        import pyarrow.dataset as ds

        with _reading(paths[0] if len(paths) == 1 else "the files"):
            dataset = ds.dataset(
                paths[0] if len(paths) == 1 else paths, format="parquet", partitioning="hive"
            )
        if not dataset.files:
            raise AddcompError(f"The folder {paths[0]} holds no Parquet files.")
        return cls(dataset)

    def header(self) -> Table:
        return Table.of(self._dataset.schema.empty_table())

    def frames(self, columns: list[str]) -> Generator[Any, None, None]:
        import pyarrow.dataset as ds

        with _reading("the data set"):
            try:
                fragments = self._dataset.get_fragments()
            except ValueError:  # A filtered data set does not give its fragments.
                yield from self._dataset.to_batches(columns, batch_size=CHUNK_ROWS, fragment_readahead=1)
                return
            for fragment in fragments:
                with _reading(getattr(fragment, "path", "the data set")):
                    if isinstance(fragment, ds.ParquetFileFragment):
                        yield from self._parquet_frames(fragment, columns)
                    else:
                        yield from fragment.to_batches(self._dataset.schema, columns, batch_size=CHUNK_ROWS)

    def _parquet_frames(self, fragment: Any, columns: list[str]) -> Iterator[Any]:
        """Read page by page. Arrow's scanner would decode a whole file ahead of a slower consumer."""
        import pyarrow as pa
        import pyarrow.dataset as ds
        import pyarrow.parquet as pq

        keys = ds.get_partition_keys(fragment.partition_expression)
        stored = [name for name in columns if name not in keys]
        groups = [group.id for group in fragment.row_groups]
        with fragment.open() as source, pq.ParquetFile(source, pre_buffer=False, buffer_size=1 << 20) as file:
            if lacking := [name for name in stored if name not in file.schema_arrow.names]:
                raise AddcompError(f"{fragment.path} has no column {lacking[0]!r}. Leave that file out.")
            for batch in file.iter_batches(CHUNK_ROWS, groups, stored) if groups else ():
                constants = {name: pa.repeat(keys[name], len(batch)) for name in columns if name in keys}
                yield {name: batch.column(name) for name in stored} | constants


class PolarsChunks(_LocalChunks):
    """A Polars LazyFrame, run by its streaming engine."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def header(self) -> Table:
        import polars as pl

        with _reading("the LazyFrame", pl.exceptions.PolarsError):
            return Table.of(pl.DataFrame(schema=self._frame.collect_schema()))

    def frames(self, columns: list[str]) -> Generator[Any, None, None]:
        import polars as pl

        if tuple(map(int, pl.__version__.split(".")[:2])) < (
            1,
            37,
        ):  # earlier ones end a failing query silently
            raise AddcompError(
                f"A LazyFrame needs Polars 1.37 or later, not {pl.__version__}. Upgrade, or collect it."
            )
        with _reading("the LazyFrame (pass its path to have the file named)", pl.exceptions.PolarsError):
            yield from self._frame.select(columns).collect_batches(chunk_size=CHUNK_ROWS)


class DaskChunks:
    """A Dask DataFrame, on the user's client or else on Dask's local scheduler."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def header(self) -> Table:
        return Table.of(self._frame._meta)

    def total(self, columns: list[str], task: Task[Statistic], advance: Advance) -> Statistic | None:
        from dask.delayed import delayed

        labels = [label for label in self._frame.columns if str(label) in columns]
        leaves = [delayed(partial(_partition_total, task))(part) for part in self._frame[labels].to_delayed()]
        sums = leaves
        while len(sums) > 1:
            sums = [delayed(_add)(*sums[start : start + FAN_IN]) for start in range(0, len(sums), FAN_IN)]
        with _reading("the Dask DataFrame"), self._naming_the_file():
            result: Statistic | None = _compute(sums[0], leaves, advance)
        return result

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        """Dask does not say which file failed, so read its local Parquet files until one does."""
        import pyarrow as pa

        try:
            yield
        except (OSError, pa.ArrowException):
            for read in self._frame.optimize(fuse=False).expr.walk():
                if type(read).__name__.startswith("ReadParquet"):
                    patterns = read.path if isinstance(read.path, list) else [read.path]
                    for path in (path for pattern in patterns for path in glob.glob(str(pattern))):
                        deque(ArrowChunks.open([path]).frames(list(read.columns)), maxlen=0)
            raise


def _compute(root: Any, leaves: list[Any], advance: Advance) -> Any:
    from dask.callbacks import Callback
    from dask.delayed import delayed
    from distributed import as_completed, default_client

    try:
        client = default_client()  # type: ignore[no-untyped-call]
    except ValueError:
        client = None
    if client is None:
        keys = {leaf.key for leaf in leaves}
        with Callback(posttask=lambda key, *_: advance(key in keys, len(keys))):  # type: ignore[no-untyped-call]
            return root.compute()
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


def _partition_total(task: Task[Statistic], frame: Any) -> Statistic | None:
    result: Statistic | None = None
    for start in range(0, len(frame), CHUNK_ROWS):
        result = _add(result, task(Table.of(frame.iloc[start : start + CHUNK_ROWS])))
    return result


def _add(*statistics: Statistic | None) -> Statistic | None:
    present = [statistic for statistic in statistics if statistic is not None]
    return sum(present[1:], present[0]) if present else None


@contextmanager
def _reading(what: str, failure: type[Exception] | None = None) -> Iterator[None]:
    """Turn a reader's failure, by default Arrow's, into an error that names `what` was being read."""
    failures = (OSError, failure or importlib.import_module("pyarrow").ArrowException)
    try:
        yield
    except FileNotFoundError as error:
        raise AddcompError(f"Cannot read {what}: there is no such file ({error}).") from error
    except failures as error:
        raise AddcompError(
            f"Cannot read {what}: {str(error).strip().rstrip('.')}. Repair it or leave it out; "
            "a file that is not Parquet must be read into a frame first."
        ) from error
