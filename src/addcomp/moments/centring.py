"""Sums under the user's weights, by which curves are centred when the fit has working weights."""

from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from addcomp._kernels.moments import SUBCELLS
from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.inputs.rows import Grouping, Rows, Source
from addcomp.moments.groups import RowScale


@dataclass(frozen=True)
class Centring:
    """The weighted `totals` of the raw columns, and the weight in each of the target's `subcells`."""

    totals: Floats
    subcells: Floats

    @classmethod
    def of(cls, source: Source, layout: Layout) -> "Centring":
        """Pass over rows that have the user's weights."""
        return source.total(partial(_centring, layout), "centring")

    def __add__(self, other: "Centring") -> "Centring":
        return Centring(self.totals + other.totals, self.subcells + other.subcells)


class RowCentring(Protocol):
    """Sums of the design's rows less means of their own, as Cox's risk sets give them."""

    def gram(self, source: Source, scale: RowScale) -> Floats:
        """Return ``B' diag(scale) B`` for the centred rows B."""

    def sums(self, source: Source, grouping: Grouping, scale: RowScale) -> Floats:
        """Return each group's sum of the centred rows times their `scale`."""


def _centring(layout: Layout, rows: Rows) -> Centring:
    design, weights, totals = layout.design(rows), layout.weights(rows), np.zeros((1, layout.size + 3))
    design.add_group_sums(np.zeros(len(rows), np.int32), weights, totals)
    count = len(layout.curve_slices) * layout.basis.cells * SUBCELLS
    return Centring(totals[0, :-3], np.asarray(np.bincount(design.subcells(), weights, count), np.float64))
