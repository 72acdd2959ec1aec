"""Residuals tallied on a fine grid along each smooth term."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from addcomp._kernels.moments import SUBCELLS
from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.inputs.rows import Rows, Source
from addcomp.moments.gram import Residuals


class Totals(NamedTuple):
    """Sums in each sub-cell of a term, of the response's residuals e and the exposure's r, with weights w."""

    weight: Floats
    total: Floats  # w e
    total_variance: Floats  # (w e)**2
    exposure: Floats  # w r


class Tallies(NamedTuple):
    """Sums in each sub-cell of the target, of residuals e with weights w at positions u within the cell."""

    count: Floats  # type: ignore[assignment]
    weight: Floats
    total: Floats  # w e
    squares: Floats  # w e**2
    total_variance: Floats  # (w e)**2
    fourth: Floats  # (w e**2)**2
    position: Floats  # w u
    squared_weight: Floats  # w**2
    reweighted_total: Floats  # w**2 e
    exposure_variance: Floats  # (w r)**2

    @property
    def within(self) -> Floats:
        """The weighted sum of squares about each sub-cell's own mean; none may be empty."""
        return np.maximum(self.squares - self.total**2 / self.weight, 0)


@dataclass(frozen=True)
class Profile:
    """What one pass over the residuals gives.

    Attributes
    ----------
    totals : list of ndarray
        For each smooth term, the `Totals` of each sub-cell, shape (sub-cells, 4).
    tallies : ndarray
        The `Tallies` of the target's sub-cells, one level after another, shape (10, sub-cells).
    squares_by_column : ndarray
        Each raw column's product with w e**2.
    in_order : ndarray
        For u = w r e and a fading sum m of the u before it: the sums of u**2, u m and (u m)**2.
    """

    totals: list[Floats]
    tallies: Floats
    squares_by_column: Floats
    in_order: Floats

    @classmethod
    def of(cls, source: Source, layout: Layout, response: Residuals, exposure: Residuals) -> "Profile":
        """Pass over the rows, in O(rows * terms)."""
        return source.total(partial(_profile, layout, response, exposure), "residuals")

    def __add__(self, other: "Profile") -> "Profile":
        totals = [mine + theirs for mine, theirs in zip(self.totals, other.totals, strict=True)]
        return Profile(
            totals,
            self.tallies + other.tallies,
            self.squares_by_column + other.squares_by_column,
            self.in_order + other.in_order,
        )

    def target(self, level: int, cells: int) -> Tallies:
        """Return the tallies along the target, for one level of its factor."""
        size = cells * SUBCELLS
        return Tallies(*self.tallies[:, level * size : (level + 1) * size])

    @cached_property
    def overall(self) -> Tallies:
        """The tallies of all the rows, as numbers."""
        return Tallies(*self.tallies.sum(1))


def _profile(layout: Layout, response: Residuals, exposure: Residuals, rows: Rows) -> Profile:
    sums = layout.design(rows).profile(
        layout.weights(rows),
        response.combination,
        response.start(layout, rows),
        exposure.combination,
        exposure.start(layout, rows),
    )
    return Profile(*sums)
