"""Clean numeric rows, and the sources that hand them out in chunks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self, TypeVar

from addcomp.arrays import Codes, Floats, Indices


@dataclass(frozen=True)
class Rows:
    """Rows with finite values and positive weights. Arrays may be strided or read-only.

    Attributes
    ----------
    response : ndarray
        The response less any offset.
    numeric, codes : tuple of ndarray
        Values and level numbers, at the positions that the terms give.
    weights : ndarray or None
        Precision weights.
    groups : ndarray or None
        Level numbers of the clusters, or of the series under serial noise. Every level occurs.
    order : ndarray or None
        The ordering column under serial noise.
    """

    response: Floats
    numeric: tuple[Floats, ...]
    codes: tuple[Codes, ...] = ()
    weights: Floats | None = None
    groups: Codes | None = None
    order: Floats | None = None

    def __len__(self) -> int:
        return len(self.response)

    def take(self, index: slice | Indices) -> "Rows":
        """Return the rows at `index`; a slice gives views."""
        return Rows(
            self.response[index],
            tuple(column[index] for column in self.numeric),
            tuple(column[index] for column in self.codes),
            None if self.weights is None else self.weights[index],
            None if self.groups is None else self.groups[index],
            None if self.order is None else self.order[index],
        )


class Additive(Protocol):
    """A statistic whose values on two sets of rows add up to its value on their union."""

    def __add__(self, other: Self, /) -> Self: ...


Statistic = TypeVar("Statistic", bound=Additive)


class Source(Protocol):
    """Rows that can be read again and again, a chunk at a time."""

    def total(self, statistic: Callable[[Rows], Statistic], description: str) -> Statistic:
        """Add up `statistic` over all chunks, none of them empty.

        `statistic` pickles, and releases the GIL for its heavy part. `description` labels the
        progress bar.
        """
        ...
