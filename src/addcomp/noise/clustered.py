"""Noise that is correlated within clusters."""

from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter

import numpy as np
from numpy.typing import ArrayLike

from addcomp.arrays import Codes, Floats
from addcomp.design.columns import Columns
from addcomp.design.layout import Layout
from addcomp.errors import AddcompError
from addcomp.inputs.rows import Rows, Source
from addcomp.linear_algebra import independent, submatrix
from addcomp.moments.gram import Moments, Residuals
from addcomp.moments.groups import RowScale, group_sums, outer_sum
from addcomp.noise.model import FittedNoise, NoiseModel
from addcomp.projection.adjustment import Adjustment

SIZE_CLASSES = 8
"""Clusters are pooled into this many classes of like weight when their correlation is estimated."""

_CLUSTER = attrgetter("groups")


@dataclass(frozen=True)
class Clustered(NoiseModel):
    """Noise that may be correlated in any way within a cluster, and is independent between clusters.

    Parameters
    ----------
    by : str or array_like
        The column that holds each row's cluster, or one label a row.
    """

    by: ArrayLike

    def roles(self) -> dict[str, ArrayLike | None]:
        """Return the clusters."""
        return {"groups": self.by}

    def correlation(self, source: Source, layout: Layout, moments: Moments) -> "RandomIntercepts":
        """Sum the design over the clusters."""
        sums, totals = cluster_sums(source, layout, moments, Layout.weights)
        if len(sums) < 2:
            raise AddcompError("Clustered noise needs at least two clusters, but all rows are in one.")
        # A factor within the clusters removes whatever they share.
        return RandomIntercepts.of(
            source, sums, totals, 0.0 if layout.terms.random or _nested_factors(source, layout) else None
        )

    def fitted(self, source: Source, adjustment: Adjustment, known: float | None) -> FittedNoise:
        """Model the scores' covariance as ``own * (B' W B + rho / (1 - rho) * sum of s s')``."""
        sums, gram, rho = adjustment.correlation, adjustment.moments.gram, adjustment.rho or 0.0
        assert isinstance(sums, RandomIntercepts)
        count, own = int(sums.counts.sum()), adjustment.joint.variance if known is None else known * (1 - rho)
        working = own * (gram + rho / (1 - rho) * sums.shared)
        blurred = adjustment.everywhere(adjustment.slow_ratios(working).max(initial=own / (1 - rho)))
        description = f"{count:,} clusters, with a correlation of {rho:.2f} within them"
        return FittedNoise(description, own, blurred, count - 1, adjustment.reduced(working), True, rho)

    def sandwich(self, source: Source, adjustment: Adjustment, residuals: Residuals, edf: float) -> Floats:
        """Return CR1: the sum of s s' over G clusters' scores, times ``G / (G - 1) (n - 1) / (n - edf)``."""
        layout, moments = adjustment.layout, adjustment.moments
        sums = cluster_sums(source, layout, moments, residuals.scores)[0]
        spare = max(moments.spare - edf, 1.0) + _nested_parameters(
            adjustment, _nested_factors(source, layout)
        )
        factor = len(sums) / (len(sums) - 1) * (moments.rows - 1) / spare
        return outer_sum(source, sums, np.full(len(sums), factor))


def cluster_sums(source: Source, layout: Layout, moments: Moments, scale: RowScale) -> tuple[Floats, Floats]:
    """Return each cluster's sum of scaled rows, less absorbed means, and its sum of `scale`."""
    sums = group_sums(source, layout, _CLUSTER, scale)
    totals = sums[:, layout.constant]
    if moments.absorbed is not None:
        sums = moments.absorbed.centre_sums(source, layout, sums, _CLUSTER, scale)
    return sums, totals


@dataclass(frozen=True)
class RandomIntercepts:
    """Noise with a part shared within each cluster, of which `rho` is the share of the variance.

    For each class of clusters: their number, their mean weight, and the sum of s s' / w, where s is
    a cluster's weighted sum of rows and w its weight. `shared` is the sum of s s' over all.
    """

    counts: Floats
    weights: Floats
    products: Floats
    shared: Floats
    rho: float | None
    bounds = (0.0, 0.999)
    generalised = False

    @classmethod
    def of(cls, source: Source, sums: Floats, totals: Floats, rho: float | None) -> "RandomIntercepts":
        """Pool the clusters' `sums` (clusters, columns) by their `totals` of weight."""
        size = np.log(totals / totals.min())
        label = np.floor(size / max(size.max() / (SIZE_CLASSES - 0.5), 0.25) + 0.01)
        classes = [label == value for value in np.unique(label)]
        return cls(
            np.array([member.sum() for member in classes], dtype=np.float64),
            np.array([totals[member].mean() for member in classes]),
            np.array([outer_sum(source, sums, member / totals) for member in classes]),
            outer_sum(source, sums, np.ones(len(sums))),
            rho,
        )

    def reduce(self, columns: Columns) -> "RandomIntercepts":
        """Return the same for the model's columns."""
        products = np.array([columns.reduce(product) for product in self.products])
        return replace(self, products=products, shared=columns.reduce(self.shared))

    def whiten(self, gram: Floats, rho: float) -> tuple[Floats, float]:
        """Return ``B' C^-1 B`` and ``log det C``, where C is the identity plus the shared part."""
        excess = rho / (1 - rho) * self.weights
        between = np.tensordot(excess / (1 + excess), self.products, 1)
        return gram - between, float(self.counts @ np.log1p(excess))

    def blur(self, rho: float) -> float:
        """Return a row's whole variance over that of its own part."""
        return 1 / (1 - rho)


@dataclass(frozen=True)
class _Nesting:
    """The cluster of each level of a factor, or -1 if it has no rows; None once a level is seen in two."""

    clusters: Codes | None

    @classmethod
    def of(cls, factor: int, levels: int, rows: Rows) -> "_Nesting":
        clusters = np.full(levels, -1, dtype=np.int32)
        clusters[rows.codes[factor]] = _CLUSTER(rows)
        return cls(clusters if (clusters[rows.codes[factor]] == rows.groups).all() else None)

    def __add__(self, other: "_Nesting") -> "_Nesting":
        if self.clusters is None or other.clusters is None:
            return _Nesting(None)
        agree = (self.clusters == other.clusters) | (np.minimum(self.clusters, other.clusters) < 0)
        return _Nesting(np.maximum(self.clusters, other.clusters) if agree.all() else None)


def _nested_factors(source: Source, layout: Layout) -> set[int]:
    """Return the factors with an effect for each level, whose every level lies within one cluster."""
    terms = layout.terms
    return {
        factor
        for factor in (*terms.absorbed, *(term.factor for term in terms.parametric if term.value is None))
        if factor is not None
        and source.total(partial(_Nesting.of, factor, layout.levels(factor)), "clusters").clusters is not None
    }


def _nested_parameters(adjustment: Adjustment, nested: set[int]) -> int:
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
