"""Residuals tallied on a fine grid along each smooth variable."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from addcomp._kernels.moments import SUBCELLS
from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.inputs.rows import Rows, Source
from addcomp.moments.gram import Residuals


class Tallies(NamedTuple):
    """Sums in each sub-cell, of residuals e with weights w at positions u within the target's cell."""

    count: Floats  # type: ignore[assignment]
    weight: Floats
    total: Floats  # w e
    squares: Floats  # w e**2
    total_variance: Floats  # (w e)**2
    fourth: Floats  # (w e**2)**2
    position: Floats  # w u

    @property
    def within(self) -> Floats:
        """The weighted sum of squares about each sub-cell's own mean; none may be empty."""
        return np.maximum(self.squares - self.total**2 / self.weight, 0)


@dataclass(frozen=True)
class Profile:
    """A table of tallies for each smooth of one variable, and each raw column's product with w e**2."""

    tables: list[Floats]
    squares_by_column: Floats

    @classmethod
    def of(cls, source: Source, layout: Layout, residuals: Residuals) -> "Profile":
        """Pass over the rows, in O(rows * terms)."""
        return source.total(partial(_profile, layout, residuals), "residuals")

    def __add__(self, other: "Profile") -> "Profile":
        tables = [mine + theirs for mine, theirs in zip(self.tables, other.tables, strict=True)]
        return Profile(tables, self.squares_by_column + other.squares_by_column)

    def target(self, level: int, cells: int) -> Tallies:
        """Return the tallies along the target, for one level of its factor."""
        size = cells * SUBCELLS
        return Tallies(*self.tables[0][level * size : (level + 1) * size, :7].T)


def _profile(layout: Layout, residuals: Residuals, rows: Rows) -> Profile:
    start = residuals.start(layout, rows)
    return Profile(*layout.design(rows).profile(residuals.combination, layout.weights(rows), start))
