"""Rows in memory as a source: chunks on a thread pool, with BLAS kept out of the way."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, reduce
from operator import add
from threading import Lock
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from addcomp.arrays import Indices
from addcomp.inputs.rows import Each, Grouping, Item, Result, Rows, Statistic

CHUNK_ROWS = 1 << 18
"""Most rows in one task: about 30 ms of work, so that Ctrl-C is prompt and temporaries stay small."""

THREAD_ROWS = 10_000
"""Rows a thread must have to repay its start and its own table of products."""


@dataclass(frozen=True)
class InMemory:
    """A source over `rows`, read by up to `workers` threads."""

    rows: Rows
    workers: int | None

    @property
    def threads(self) -> int:
        """The number of threads worth using."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return max(1, min(self.workers or cores, len(self.rows) // THREAD_ROWS))

    def chunks(self) -> list[slice]:
        """Return equal ranges of rows, the same number for each thread."""
        size, threads = len(self.rows), self.threads
        count = threads * -(-size // (threads * CHUNK_ROWS))
        return [slice(i * size // count, (i + 1) * size // count) for i in range(count)]

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Map `function` over `items` in order, on the threads."""
        if self.threads == 1:
            yield from map(function, items)
        else:
            with ThreadPoolExecutor(self.threads) as pool:
                yield from pool.map(function, items)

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
            chunks = [np.flatnonzero(by_row == chunk) for chunk in np.unique(owner[counts > 0])]
        return reduce(add, self.each(lambda chunk: statistic(self.rows.take(chunk)), chunks))

    def whole(self, statistic: Callable[[Rows, Each], Statistic], description: str) -> Statistic:
        """Return `statistic` of all the rows."""
        return statistic(self.rows, self.each)


@dataclass
class _BlasLimit:
    """The limit is global to the process, so overlapping fits share one and the last lifts it."""

    controller: Any
    lock: Lock = field(default_factory=Lock)
    users: int = 0
    limiter: Any = None


@cache
def _blas_limit() -> _BlasLimit:
    return _BlasLimit(ThreadpoolController().select(user_api="blas"))


@contextmanager
def serial_blas() -> Iterator[None]:
    """Run BLAS on one thread: on small matrices its idle workers only spin against ours."""
    limit = _blas_limit()
    with limit.lock:
        if not limit.users:
            limit.limiter = limit.controller.limit(limits=1)
        limit.users += 1
    try:
        yield
    finally:
        with limit.lock:
            limit.users -= 1
            if not limit.users:
                limit.limiter.restore_original_limits()
