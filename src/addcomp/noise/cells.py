"""The combinations of two keys that occur in the rows, numbered alike in all chunks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from addcomp._kernels.keys import mix, places
from addcomp.arrays import Codes, Floats
from addcomp.inputs.rows import Rows, Source

Keys = Callable[[Rows], tuple[Any, Any]]
"""From rows to two numbers for each, of which one may be None. It pickles."""


@dataclass(frozen=True)
class Cells:
    """A grouping by pairs of keys. `pairs` holds them as complex numbers, which sort by the first key."""

    keys: Keys
    pairs: NDArray[np.complex128]

    @classmethod
    def of(cls, source: Source, keys: Keys) -> "Cells":
        """Pass over the rows to find the pairs."""
        return source.total(partial(cls._in, keys), "groups")

    @classmethod
    def _in(cls, keys: Keys, rows: Rows) -> "Cells":
        return cls(keys, np.unique(_paired(keys, rows)))

    def __add__(self, other: "Cells") -> "Cells":
        return Cells(self.keys, np.union1d(self.pairs, other.pairs))

    def __len__(self) -> int:
        return len(self.pairs)

    def __call__(self, rows: Rows) -> Codes:
        """Return the number of each row's cell."""
        pairs, (hashes, numbers) = _paired(self.keys, rows), self._hashed
        if len(hashes) < len(self):  # Two pairs share a hash, once in 30 million fits of a million pairs.
            return np.searchsorted(self.pairs, pairs).astype(np.int32)
        return numbers.take(places(hashes, _hashes(pairs)), mode="clip")

    @cached_property
    def _hashed(self) -> tuple[NDArray[np.uint64], Codes]:
        """The pairs' distinct hashes in order, and the number of each. They are far quicker to search."""
        hashes, numbers = np.unique(_hashes(self.pairs), return_index=True)
        return hashes, numbers.astype(np.int32)

    @property
    def first(self) -> Floats:
        """The first key of each cell."""
        return self.pairs.real

    @property
    def second(self) -> Floats:
        """The second key of each cell."""
        return self.pairs.imag


def _hashes(pairs: NDArray[np.complex128]) -> NDArray[np.uint64]:
    hashes = np.zeros(len(pairs), np.uint64)
    mix(hashes, pairs.real)
    mix(hashes, pairs.imag)
    return hashes


def _paired(keys: Keys, rows: Rows) -> NDArray[np.complex128]:
    first, second = (np.zeros(len(rows)) if key is None else key for key in keys(rows))
    return np.asarray(first + 1j * second)
