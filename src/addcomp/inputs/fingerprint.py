"""A digest of the rows, by which a later pass tells that they have not changed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

import numpy as np

from addcomp.inputs.rows import Grouping, Rows, Statistic
from addcomp.inputs.streams import StreamedRows

_MULTIPLIER, _MODULUS = 0x9E3779B97F4A7C15, 2**64
"""Knuth's odd constant for multiplicative hashing, and the wrap of NumPy's unsigned integers."""

_BLOCK = 1 << 14
"""Rows hashed at once, which stay in the cache."""


@dataclass(frozen=True)
class Fingerprint:
    """``sum_i h(row i) m^(i + 1)`` modulo 2^64. It depends on the rows' order, but not on their chunks."""

    value: int = 0
    count: int = 0

    @classmethod
    def of(cls, rows: Rows) -> "Fingerprint":
        """Digest every column of `rows`."""
        fields = (each if isinstance(each, tuple) else (each,) for each in vars(rows).values())
        columns = [column for each in fields for column in each if column is not None]
        powers, total = np.full(min(_BLOCK, len(rows)), _MULTIPLIER, np.uint64).cumprod(), cls()
        for start in range(0, len(rows), _BLOCK):
            hashes = np.zeros(min(_BLOCK, len(rows) - start), np.uint64)
            for column in columns:
                hashes += column[start : start + _BLOCK].view(f"u{column.itemsize}")
                hashes *= np.uint64(_MULTIPLIER)
                hashes ^= hashes >> np.uint64(32)
            total += cls(int(hashes @ powers[: len(hashes)]), len(hashes))
        return total

    def __add__(self, later: "Fingerprint") -> "Fingerprint":
        shifted = later.value * pow(_MULTIPLIER, self.count, _MODULUS)
        return Fingerprint((self.value + shifted) % _MODULUS, self.count + later.count)


@dataclass(frozen=True)
class Fingerprinted(StreamedRows):
    """Streamed rows whose first pass also leaves their fingerprint in `taken`."""

    taken: list[Fingerprint] = field(default_factory=list)

    def total(
        self, statistic: Callable[[Rows], Statistic], description: str, *, together: Grouping | None = None
    ) -> Statistic:
        """Add up `statistic` over the chunks."""
        if self.taken:
            return super().total(statistic, description, together=together)
        both = super().total(partial(_Both.of, statistic), description, together=together)
        self.taken.append(both.fingerprint)
        return cast("Statistic", both.statistic)


@dataclass(frozen=True)
class _Both:
    statistic: Any
    fingerprint: Fingerprint

    @classmethod
    def of(cls, statistic: Callable[[Rows], Any], rows: Rows) -> "_Both":
        return cls(statistic(rows), Fingerprint.of(rows))

    def __add__(self, later: "_Both") -> "_Both":
        return _Both(self.statistic + later.statistic, self.fingerprint + later.fingerprint)
