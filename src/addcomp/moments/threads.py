"""Rows in memory as a source: chunks on a thread pool, with BLAS kept out of the way."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property, partial, reduce
from operator import add
from threading import Lock, local
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from addcomp.arrays import Indices
from addcomp.inputs.chunks import usable_cores
from addcomp.inputs.constants import CHUNK_ROWS
from addcomp.inputs.rows import Each, Grouping, Item, Result, Rows, Statistic

THREAD_ROWS = 10_000
"""Rows a thread must have to repay its start and its own table of products."""

SLOW_COLUMNS = 4
"""With fewer columns than this to work on, it needs more rows in proportion. Tied variables do not count."""

THREAD_COLUMNS = 700
"""Columns from which the matrices take longer than the rows, and BLAS's own threads repay their spinning."""


_OWN = local()


@contextmanager
def kept_threads() -> Iterator[dict[int, ThreadPoolExecutor]]:
    """Let this thread's passes share pools, by their size, until the outermost such context ends.

    Starting threads for each pass takes as long as a pass over 10,000 rows.
    """
    if hasattr(_OWN, "pools"):
        yield _OWN.pools
        return
    _OWN.pools = pools = dict[int, ThreadPoolExecutor]()
    try:
        yield pools
    finally:
        vars(_OWN).pop("pools", None)
        for pool in pools.values():
            pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class InMemory:
    """A source over `rows`, read by up to `workers` threads."""

    rows: Rows
    workers: int | None
    keeps_together = True

    @cached_property
    def threads(self) -> int:
        """The number of threads worth using."""
        rows = self.rows
        slow = 1 + len(rows.numeric) - sum(each is not None for each in rows.ties) + 2 * len(rows.outcome)
        shares = len(rows) * min(slow, SLOW_COLUMNS) // (SLOW_COLUMNS * THREAD_ROWS)
        return max(1, min(self.workers or usable_cores(), shares))

    def chunks(self) -> list[slice]:
        """Return equal ranges of rows, the same number for each thread."""
        size, threads = len(self.rows), self.threads
        count = threads * -(-size // (threads * CHUNK_ROWS))
        return [slice(i * size // count, (i + 1) * size // count) for i in range(count)]

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Map `function` over `items` in order. The calling thread takes its share, since it is awake."""
        if (threads := self.threads) == 1:
            yield from map(function, items)
            return
        with kept_threads() as pools:
            if threads not in pools:
                pools[threads] = ThreadPoolExecutor(threads - 1)
            waiting = deque[Callable[[], Result]]()
            for index, item in enumerate(items):
                work = partial(function, item)
                waiting.append(pools[threads].submit(work).result if index % threads else work)
            while waiting:
                yield waiting.popleft()()

    def total(
        self, statistic: Callable[[Rows], Statistic], description: str, *, together: Grouping | None = None
    ) -> Statistic:
        """Add up `statistic` over the chunks, or over runs of the groups that `together` gives."""
        chunks: Sequence[slice | Indices] = self.chunks()
        if together is not None and len(chunks) > 1:
            groups = together(self.rows)
            counts = np.bincount(groups)
            owner = ((counts.cumsum() - counts) * len(chunks) // len(groups)).astype(np.int16)
            by_row = owner[groups]
            chunks = [_run(np.flatnonzero(by_row == chunk)) for chunk in np.unique(owner[counts > 0])]
        return reduce(add, self.each(lambda chunk: statistic(self.rows.take(chunk)), chunks))

    def whole(self, statistic: Callable[[Rows, Each], Statistic], description: str) -> Statistic:
        """Return `statistic` of all the rows."""
        return statistic(self.rows, self.each)


def _run(index: Indices) -> slice | Indices:
    """Return increasing row numbers as a slice if they are adjacent, which spares a copy of the rows."""
    return slice(index[0], index[-1] + 1) if index[-1] - index[0] < len(index) else index


@dataclass
class _BlasLimit:
    """One thread for some BLAS libraries, from the first of its overlapping users to the last."""

    controller: Any
    lock: Lock = field(default_factory=Lock)
    users: int = 0
    lowered: list[tuple[Any, int]] = field(default_factory=list)

    def __enter__(self) -> None:
        with self.lock:
            counts = [(library, library.num_threads) for library in self.controller.lib_controllers]
            if threaded := [(library, count) for library, count in counts if count != 1]:
                self._set([(library, 1) for library, _ in threaded])
                self.lowered += [pair for pair in threaded if pair[0].num_threads == 1]
            self.users += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users and self.lowered:  # A limit that the user has set meanwhile stays.
                self._set([pair for pair in dict(self.lowered).items() if pair[0].num_threads == 1])
                self.lowered = []

    def _set(self, counts: list[tuple[Any, int]]) -> None:
        for library, count in counts:
            library.set_num_threads(count)
        # threadpoolctl ignores every other thread until the one that set a limit leaves a context.
        with self.controller.select(filepath=[]).limit():
            pass


@cache
def _blas_libraries() -> tuple[_BlasLimit, Any]:
    """Return the limit that all threads share, and the libraries whose limit is each thread's own."""
    blas = ThreadpoolController().select(user_api="blas")
    own = blas.select(internal_api="mkl", threading_layer="openmp")
    shared = [library.filepath for library in blas.lib_controllers if library not in own.lib_controllers]
    return _BlasLimit(blas.select(filepath=shared)), own


@contextmanager
def serial_blas() -> Iterator[None]:
    """Run BLAS on one thread: on small matrices its idle workers only spin against ours."""
    shared, own = _blas_libraries()
    with ExitStack() as limits:
        limits.enter_context(shared)
        limits.enter_context(_BlasLimit(own))
        held = vars(_OWN).setdefault("limits", [])
        held.append(limits)
        try:
            yield
        finally:
            held.remove(limits)


def widen_blas(columns: int, workers: int | None) -> None:
    """End this thread's `serial_blas` early for a model of so many `columns`, unless `workers` is a limit."""
    if columns >= THREAD_COLUMNS and (workers is None or workers >= usable_cores()):
        for limits in getattr(_OWN, "limits", ()):
            limits.close()
