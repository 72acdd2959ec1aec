"""Tables that are read a chunk at a time: Parquet, Arrow data sets, Polars and Dask."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, Protocol, TypeAlias

from addcomp.errors import AddcompError
from addcomp.extras import require
from addcomp.inputs import constants
from addcomp.inputs.rows import Statistic
from addcomp.inputs.tables import Table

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


def usable_cores() -> int:
    """Return the number of cores on which this process may run."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def progress_bar(description: str, progress: bool | None) -> Iterator[Advance]:
    """Show the progress of one pass: always, never, or by default on a terminal once it is long."""
    if progress is False:
        yield lambda steps, total: None
        return
    tqdm = require("tqdm.auto").tqdm
    disable, delay = (False, 0.0) if progress else (None, constants.BAR_DELAY)
    with tqdm(desc=description, unit=" chunks", disable=disable, delay=delay, leave=False) as bar:

        def advance(steps: int, total: int | None) -> None:
            bar.total = total
            bar.update(steps)

        yield advance


class LocalChunks:
    """Reads on the calling thread and computes on a pool. Sums are in order, so that they repeat exactly."""

    def __init__(self, workers: int | None) -> None:
        self.workers = workers
        self._count: int | None = None

    def frames(self, columns: list[str]) -> Generator[Any, None, None]:
        raise NotImplementedError

    def total(self, columns: list[str], task: Task[Statistic], advance: Advance) -> Statistic | None:
        threads = self.workers or min(usable_cores(), constants.MAX_THREADS)
        ahead = threads - 1 if self.workers else threads  # The reader counts among the workers asked for.
        pending: deque[Future[Statistic | None]] = deque()
        result: Statistic | None = None
        count = 0
        with ThreadPoolExecutor(threads) as pool, closing(self.frames(columns)) as frames:
            for frame in frames:
                pending.append(pool.submit(task, Table.of(frame)))
                if len(pending) > ahead:
                    result = add_up(result, pending.popleft().result())
                count += 1
                advance(1, self._count)
            self._count = count
            return add_up(result, *(future.result() for future in pending))


class PolarsChunks(LocalChunks):
    """A Polars LazyFrame, run by its streaming engine."""

    def __init__(self, frame: Any, workers: int | None = None) -> None:
        super().__init__(workers)
        self._frame = frame

    def header(self) -> Table:
        import polars as pl

        with reading("the LazyFrame", pl.exceptions.PolarsError):
            return Table.of(pl.DataFrame(schema=self._frame.collect_schema()))

    def frames(self, columns: list[str]) -> Generator[Any, None, None]:
        import polars as pl

        if tuple(map(int, pl.__version__.split(".")[:2])) < constants.OLDEST_POLARS:
            oldest = ".".join(map(str, constants.OLDEST_POLARS))
            raise AddcompError(
                f"A LazyFrame needs Polars {oldest} or later, not {pl.__version__}. Upgrade, or collect it."
            )
        with reading("the LazyFrame (pass its path to have the file named)", pl.exceptions.PolarsError):
            yield from self._frame.select(columns).collect_batches(chunk_size=constants.CHUNK_ROWS)


def add_up(*statistics: Statistic | None) -> Statistic | None:
    """Return the sum of those that are not None, if any."""
    present = [statistic for statistic in statistics if statistic is not None]
    return sum(present[1:], present[0]) if present else None


@contextmanager
def reading(what: str, failure: type[Exception]) -> Iterator[None]:
    """Turn a reader's failure into an error that names `what` was being read."""
    try:
        yield
    except FileNotFoundError as error:
        raise AddcompError(f"Cannot read {what}: there is no such file ({error}).") from error
    except (OSError, failure) as error:
        raise AddcompError(
            f"Cannot read {what}: {str(error).strip().rstrip('.')}. Repair it or leave it out; "
            "a file that is not Parquet must be read into a frame first."
        ) from error
