"""Factors whose levels lie within clusters."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from addcomp.arrays import Codes
from addcomp.design.layout import Layout
from addcomp.inputs.rows import Grouping, Rows, Source
from addcomp.linear_algebra import independent, submatrix
from addcomp.projection.adjustment import Adjustment


@dataclass(frozen=True)
class _Nesting:
    """The cluster of each level of a factor, or -1 if it has no rows; None once a level is seen in two."""

    clusters: Codes | None

    @classmethod
    def of(cls, grouping: Grouping, factor: int, levels: int, rows: Rows) -> "_Nesting":
        clusters, groups = np.full(levels, -1, dtype=np.int32), grouping(rows)
        clusters[rows.codes[factor]] = groups
        return cls(clusters if (clusters[rows.codes[factor]] == groups).all() else None)

    def __add__(self, other: "_Nesting") -> "_Nesting":
        if self.clusters is None or other.clusters is None:
            return _Nesting(None)
        agree = (self.clusters == other.clusters) | (np.minimum(self.clusters, other.clusters) < 0)
        return _Nesting(np.maximum(self.clusters, other.clusters) if agree.all() else None)


def nested_factors(source: Source, layout: Layout, grouping: Grouping) -> set[int]:
    """Return the factors with an effect for each level, whose every level lies within one cluster."""
    terms = layout.terms
    return {
        factor
        for factor in (*terms.absorbed, *(term.factor for term in terms.parametric if term.value is None))
        if factor is not None
        and source.total(partial(_Nesting.of, grouping, factor, layout.levels(factor)), "clusters").clusters
        is not None
    }


def nested_parameters(adjustment: Adjustment, nested: set[int]) -> int:
    """Count the effects that lie within clusters: as is usual, they cost no degree of freedom.

    They are the rank of the `nested` factors' indicators, less the constant.
    """
    layout, moments = adjustment.layout, adjustment.moments
    indicators = [layout.constant]
    for term, own in zip(layout.terms.parametric, layout.parametric_slices, strict=True):
        indicators += range(own.start, own.stop) if term.value is None and term.factor in nested else []
    absorbed = not nested.isdisjoint(layout.terms.absorbed)
    gram = submatrix(moments.gram if absorbed else moments.raw, np.array(indicators))
    rank = len(independent(gram, moments.raw.diagonal()[indicators])[0])
    if moments.absorbed is not None:
        rank += moments.absorbed.rank_of(nested) + moments.absorbed.spent
    return rank - 1


def nested_terms(layout: Layout, nested: set[int]) -> set[int]:
    """Return the terms that hold the effects of the `nested` factors, the constant among them."""
    terms = enumerate(layout.terms.parametric, len(layout.smooths))
    found = {number for number, term in terms if term.value is None and term.factor in nested}
    return found | {len(layout.slices)} if nested else found
