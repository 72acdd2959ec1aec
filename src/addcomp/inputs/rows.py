"""Clean numeric rows, and the sources that hand them out in chunks."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from addcomp.arrays import Codes, Floats, Indices
from addcomp.inputs.tied import Tied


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
    blocks : ndarray or None
        Level numbers of a second grouping: the strata of a survey, or the second way of clustering.
    outcome : tuple of ndarray
        Under a family, the response's columns as observed. `response` is then 0, or the working response.
    offset : ndarray or None
        The offset. Under least squares, `response` is already less it.
    given : ndarray or None
        The user's weights, if `weights` are working weights.
    ties : tuple of Tied or None
        For each of `numeric`, its values if they are few. It is empty until `with_ties` has looked.
    """

    response: Floats
    numeric: tuple[Floats, ...]
    codes: tuple[Codes, ...] = ()
    weights: Floats | None = None
    groups: Codes | None = None
    order: Floats | None = None
    blocks: Codes | None = None
    outcome: tuple[Floats, ...] = ()
    offset: Floats | None = None
    given: Floats | None = None
    ties: tuple[Tied | None, ...] = ()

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
            None if self.blocks is None else self.blocks[index],
            tuple(column[index] for column in self.outcome),
            None if self.offset is None else self.offset[index],
            None if self.given is None else self.given[index],
            tuple(each and each.take(index) for each in self.ties),
        )

    def with_ties(self, variables: Container[int], each: "Each" = map) -> "Rows":
        """Return the same rows, having looked for ties in these `variables`; `each` may use threads."""

        def tied(variable: int) -> Tied | None:
            return Tied.of(self.numeric[variable]) if variable in variables else None

        return replace(self, ties=tuple(each(tied, range(len(self.numeric)))))

    def tied(self, variable: int) -> Tied | None:
        """Return a variable's values, if they are known to be few."""
        return self.ties[variable] if self.ties else None

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        """Return the rows of all `parts`, one after another. Their ties are not kept."""

        def join(columns: Sequence[Any]) -> Any:
            if isinstance(columns[0], tuple):
                return tuple(map(join, zip(*columns, strict=True)))
            return None if columns[0] is None else np.concatenate(columns)

        if len(parts) == 1:
            return parts[0]
        return cls(*join([tuple(vars(replace(part, ties=())).values()) for part in parts]))


class Additive(Protocol):
    """A statistic whose values on two sets of rows add up to its value on their union."""

    def __add__(self, other: Self, /) -> Self: ...


Statistic = TypeVar("Statistic", bound=Additive)


Item = TypeVar("Item")
Result = TypeVar("Result")

Grouping = Callable[[Rows], Codes]
"""From rows to the number of each one's group. It pickles."""

Each = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""Like `map`, but perhaps on threads."""


class Source(Protocol):
    """Rows that can be read again and again, a chunk at a time."""

    @property
    def workers(self) -> int | None:
        """The most threads to use."""

    @property
    def keeps_together(self) -> bool:
        """Whether `total` keeps each group in one chunk, and runs in this process."""

    def total(
        self, statistic: Callable[[Rows], Statistic], description: str, *, together: Grouping | None = None
    ) -> Statistic:
        """Add up `statistic` over all chunks in order, none of them empty.

        `statistic` pickles, and releases the GIL for its heavy part. `description` labels the
        progress bar. If the source `keeps_together`, each group of `together` lies in one chunk.
        """

    def whole(self, statistic: Callable[[Rows, Each], Statistic], description: str) -> Statistic:
        """Add up, over as few chunks as possible, a `statistic` that loses detail in each addition."""

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Map `function` over `items` in order, perhaps on threads."""


def gathered(source: Source) -> Rows:
    """Return all the rows at once. Those in memory are not copied."""
    parts: Any = source.whole(_listed, "rows")
    return Rows.joined(parts)


def _listed(rows: Rows, each: Each) -> Any:
    return [rows]
