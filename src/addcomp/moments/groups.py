"""Sums of the design's rows by group: for an absorbed factor, and for clusters."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from addcomp.arrays import Codes, Floats
from addcomp.design.layout import Layout
from addcomp.errors import AddcompError
from addcomp.limits import MAX_GROUP_ENTRIES
from addcomp.moments.threads import CHUNK_ROWS, InMemory


def group_sums(source: InMemory, layout: Layout, groups: Codes, scale: Floats) -> Floats:
    """Return, for each group, the sum of its rows of the design times their `scale`."""
    count = int(groups.max()) + 1
    if count * layout.size > MAX_GROUP_ENTRIES:
        raise AddcompError(
            f"{count:,} groups by {layout.size:,} columns exceed the limit of {MAX_GROUP_ENTRIES:,} "
            "group sums. Lower k, or use coarser groups."
        )
    sums = np.zeros((count, layout.size + 3))

    def add_range(bounds: tuple[int, int]) -> None:
        # Each thread owns a range of groups, so that none writes where another does.
        for first in range(0, len(groups), CHUNK_ROWS):
            part = groups[first : first + CHUNK_ROWS]
            index = first + np.flatnonzero((part >= bounds[0]) & (part < bounds[1]))
            if len(index):
                layout.design(source.rows.take(index)).add_group_sums(groups[index], scale[index], sums)

    list(source.each(add_range, pairwise(i * count // source.threads for i in range(source.threads + 1))))
    return sums[:, :-3]


def outer_sum(source: InMemory, sums: Floats, weights: Floats) -> Floats:
    """Return ``sums' diag(weights) sums`` for weights that are not negative."""

    def part(first: int) -> Floats:
        index = first + np.flatnonzero(weights[first : first + 2048])
        scaled = sums[index] * np.sqrt(weights[index, None])
        return scaled.T @ scaled

    parts: Iterator[Floats] = source.each(part, range(0, len(sums), 2048))
    return sum(parts, np.zeros((sums.shape[1],) * 2))


@dataclass(frozen=True)
class Absorbed:
    """A factor removed through its group means: its codes, and each level's weight and column sums."""

    codes: Codes
    weight: Floats
    sums: Floats

    @classmethod
    def of(cls, source: InMemory, layout: Layout, codes: Codes) -> "Absorbed":
        """Sum the design over the levels that `codes` gives."""
        sums = group_sums(source, layout, codes, layout.weights(source.rows))
        return cls(codes, sums[:, -2], sums)

    def means(self, coefficients: Floats) -> Floats:
        """Return each level's mean of a combination of the raw columns."""
        return self.sums @ coefficients / self.weight

    def centre_gram(self, source: InMemory, layout: Layout, gram: Floats, scale: Floats) -> Floats:
        """Turn ``B' diag(scale) B`` into the same for B less its group means."""
        scaled = group_sums(source, layout, self.codes, scale)
        share = scaled[:, -2] / self.weight
        cross = ((scaled - self.sums * (share / 2)[:, None]) / self.weight[:, None]).T @ self.sums
        return gram - cross - cross.T

    def centre_sums(self, sums: Floats, groups: Codes, scale: Floats) -> Floats:
        """Turn the result of `group_sums` into the same for B less its group means."""
        from scipy.sparse import csr_array

        shape = (len(sums), len(self.weight))
        shares = csr_array((scale / self.weight[self.codes], (groups, self.codes)), shape=shape)
        return np.asarray(sums - shares @ self.sums)
