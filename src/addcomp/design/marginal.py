"""The distribution of one variable, in the detail that placing knots needs."""

from dataclasses import dataclass

import numpy as np

from addcomp._kernels.order_statistics import order_statistics
from addcomp.arrays import Floats, Indices
from addcomp.inputs.tied import Tied

QUANTILES = 4096
"""Order statistics kept: two for each of the most cells that a term may have."""

FEW_QUANTILES = 256
"""Enough for a term that starts from the default number of cells."""

MERGED_SIZE = 1 << 16
"""Values that a sum of chunks may hold before it is thinned; the rank error stays below 1%."""

ROUNDING, SLIVER = 1e-14, 1e-10
"""Values are tied, as 0.3 and 0.1 + 0.2 should be, if closer than these shares of their size and range."""

GROUP_ROWS, UNEVEN = 4, 0.5
"""Rows a value, and the typical log ratio of neighbouring gaps: 0 on a grid, 1.1 between random values."""


@dataclass(frozen=True)
class Marginal:
    """Increasing distinct `values`, and in `ranks` the number of rows at or below each.

    It is exact up to `QUANTILES` rows, and for few values. Else it holds evenly spaced order statistics
    with the value that follows each, so that a cut between the two splits no tie. `unique` counts all the
    distinct values: exactly in one chunk, and roughly over several.
    """

    values: Floats
    ranks: Floats
    unique: int = 0

    @classmethod
    def of(cls, column: Floats, count: int = QUANTILES, tied: Tied | None = None) -> "Marginal":
        """Summarise a column that is not empty, by `count` order statistics if it has many values.

        `tied` may give its few values, which saves a pass if it counts these very rows.
        """
        if len(column) <= QUANTILES:
            return _merged(np.sort(column), np.arange(1.0, len(column) + 1))
        if tied := tied if tied and tied.counts.sum() == len(column) else Tied.of(column):
            order = tied.values.argsort()
            return _merged(tied.values[order], tied.counts[order].cumsum())
        ordered = np.sort(column)
        return _merged(
            *order_statistics(ordered, count), 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
        )

    def __add__(self, other: "Marginal") -> "Marginal":
        values, position = np.unique(np.concatenate([self.values, other.values]), return_inverse=True)
        counts = np.concatenate([np.diff(self.ranks, prepend=0), np.diff(other.ranks, prepend=0)])
        ranks = np.bincount(position, counts).cumsum(dtype=np.float64)
        # Chunks that overlap and are full of ties hold the same values; others hold different ones.
        overlap = self.values[0] < other.values[-1] and other.values[0] < self.values[-1]
        unique = self.unique + other.unique
        if overlap and unique < ranks[-1] / 2:
            unique = max(self.unique, other.unique)
        if len(values) <= MERGED_SIZE:
            return _merged(values, ranks, 0 if self.is_whole and other.is_whole else unique)
        kept = np.unique(ranks.searchsorted(np.linspace(0, ranks[-1], MERGED_SIZE // 4)))
        return Marginal(values[kept], ranks[kept], unique)

    @property
    def distinct(self) -> int:
        """The number of distinct values: exact when small, otherwise a lower bound."""
        return len(self.values)

    @property
    def is_whole(self) -> bool:
        """Whether `values` are all the distinct values."""
        return self.unique == len(self.values)

    @property
    def step(self) -> float | None:
        """The spacing of the values, if they lie on a regular grid and fill at least a third of it."""
        gaps = np.diff(self.values)
        if not len(gaps) or gaps.sum() > 3 * self.unique * (step := float(gaps.min())):
            return None
        return step if np.abs(gaps / step - np.rint(gaps / step)).max() < 0.01 else None

    @property
    def has_groups(self) -> bool:
        """Whether the values are heavily tied, and yet not by rounding, on this or any smooth scale."""
        if self.ranks[-1] < GROUP_ROWS * self.unique or self.distinct < 3:
            return False
        return bool(np.median(np.abs(np.diff(np.log(np.diff(self.values))))) > UNEVEN)

    def below(self, x: float) -> float:
        """Return the number of rows below `x`."""
        return float(np.append(0, self.ranks)[self.values.searchsorted(x)])

    def quantile_edges(self, cells: int) -> Floats:
        """Return the edges of at most `cells` cells of about equal counts.

        Inner edges lie midway between neighbouring values: no tie is split and no cell is empty.
        """
        values, ranks = self.values, self.ranks
        if cells >= len(values):
            below = np.arange(len(values) - 1)
        else:
            wanted = np.floor(np.arange(1, cells) * ranks[-1] / cells)
            below = np.unique(np.minimum(ranks.searchsorted(wanted), len(values) - 2))
        middle = values[below] + (values[below + 1] - values[below]) / 2
        return np.unique(np.concatenate([values[:1], middle, values[-1:]]))

    def uniform_edges(self, cells: int) -> Floats:
        """Return the edges of `cells` cells of equal width, some of which may be empty."""
        return np.unique(off_the_data(np.linspace(self.values[0], self.values[-1], cells + 1)))


def _starts(ordered: Floats) -> Indices:
    """Return where each run of tied values starts, and last their count."""
    count = len(ordered)
    size = max(-ordered.item(count // 10), ordered.item(-1 - count // 10))
    first = np.ones(count + 1, np.bool_)
    first[1:-1] = ordered[1:] - ordered[:-1] > min(
        ROUNDING * size, SLIVER * (ordered.item(-1) - ordered.item(0))
    )
    return first.nonzero()[0]


def _merged(values: Floats, ranks: Floats, unique: int = 0) -> Marginal:
    starts = _starts(values)
    return Marginal(values[starts[:-1]], ranks[starts[1:] - 1], max(unique, len(starts) - 1))


def off_the_data(edges: Floats) -> Floats:
    """Lower the inner edges a little, so that rounding never decides the cell of a value on a grid."""
    moved = edges.copy()
    moved[1:-1] -= 1e-6 * np.diff(edges)[:-1]
    return moved
