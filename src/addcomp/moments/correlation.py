"""Moments from which the Gram matrix can be whitened for any strength of correlated noise."""

from dataclasses import dataclass, replace

import numpy as np

from addcomp.arrays import Floats, Indices
from addcomp.design.columns import Columns
from addcomp.design.layout import Layout
from addcomp.errors import AddcompError
from addcomp.inputs.rows import Rows
from addcomp.moments.groups import Absorbed, group_sums, outer_sum
from addcomp.moments.threads import InMemory

SIZE_CLASSES = 8
"""Clusters are pooled into this many classes of like weight when their correlation is estimated."""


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

    @classmethod
    def of(cls, source: InMemory, layout: Layout, absorbed: Absorbed | None) -> "RandomIntercepts":
        """Sum the design over the clusters in ``Rows.groups``."""
        weights = layout.weights(source.rows)
        sums, totals = cluster_sums(source, layout, absorbed, weights)
        if len(sums) < 2:
            raise AddcompError("Clustered noise needs at least two clusters, but all rows are in one.")
        size = np.log(totals / totals.min())
        label = np.floor(size / max(size.max() / (SIZE_CLASSES - 0.5), 0.25) + 0.01)
        classes = [label == value for value in np.unique(label)]
        return cls(
            np.array([member.sum() for member in classes], dtype=np.float64),
            np.array([totals[member].mean() for member in classes]),
            np.array([outer_sum(source, sums, member / totals) for member in classes]),
            outer_sum(source, sums, np.ones(len(sums))),
            0.0 if nested_factors(source.rows, layout) else None,  # Such a factor removes the shared part.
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

    def colour(self, gram: Floats, rho: float) -> Floats:
        """Return ``B' C B``."""
        return gram + rho / (1 - rho) * self.shared


def nested_factors(rows: Rows, layout: Layout) -> set[int]:
    """Return the factors with an effect for each level, whose every level lies within one cluster."""
    assert rows.groups is not None
    terms, nested = layout.terms, set()
    for factor in (terms.absorbed, *(term.factor for term in terms.parametric if term.value is None)):
        if factor is not None:
            cluster = np.empty(layout.levels(factor), dtype=np.int32)
            cluster[rows.codes[factor]] = rows.groups
            if (cluster[rows.codes[factor]] == rows.groups).all():
                nested.add(factor)
    return nested


def cluster_sums(
    source: InMemory, layout: Layout, absorbed: Absorbed | None, scale: Floats
) -> tuple[Floats, Floats]:
    """Return each cluster's sum of scaled rows, less absorbed means, and its sum of `scale`."""
    groups = source.rows.groups
    assert groups is not None
    sums = group_sums(source, layout, groups, scale)
    return sums if absorbed is None else absorbed.centre_sums(sums, groups, scale), sums[:, -2]


@dataclass(frozen=True)
class Serial:
    """AR(1) noise with coefficient `rho`, along the rows as they are ordered.

    `lagged` sums the products of neighbours both ways round, and `paired` the squares of rows, once
    for each neighbour that they have. There are `pairs` pairs of neighbours.
    """

    lagged: Floats
    paired: Floats
    pairs: int
    rho: float | None
    bounds = (-0.995, 0.995)

    @classmethod
    def of(cls, source: InMemory, layout: Layout, rho: float | None) -> "Serial":
        """Sum over the neighbours within each series of ``Rows.groups``."""
        rows, weights = source.rows, layout.weights(source.rows)
        linked = np.append(np.ones(len(rows) - 1) if rows.groups is None else np.diff(rows.groups) == 0, 0.0)
        both = linked * np.sqrt(weights * np.roll(weights, -1))
        neighbours = weights * (linked + np.roll(linked, 1))

        def products(chunk: slice) -> Floats:
            reach = slice(chunk.start, chunk.stop + 1)
            lagged = layout.design(rows.take(reach)).gram(both[reach], True)
            return np.array([lagged, layout.design(rows.take(chunk)).gram(neighbours[chunk])])

        lagged, paired = sum(source.each(products, source.chunks()), np.zeros((2, 1, 1)))
        return cls(lagged, paired, int(linked.sum()), rho)

    def reduce(self, columns: Columns) -> "Serial":
        """Return the same for the model's columns."""
        return replace(self, lagged=columns.reduce(self.lagged), paired=columns.reduce(self.paired))

    def whiten(self, gram: Floats, rho: float) -> tuple[Floats, float]:
        """Return ``B' C^-1 B`` and ``log det C``, where C is the correlation matrix."""
        innovation = 1 - rho**2
        return gram + (rho**2 * self.paired - rho * self.lagged) / innovation, self.pairs * np.log(innovation)


Correlation = RandomIntercepts | Serial


def serial_order(rows: Rows) -> Indices:
    """Return the permutation that puts the rows in order, one series after another."""
    keys = [key for key in (rows.order, rows.groups) if key is not None]
    index = np.lexsort(keys) if keys else np.arange(len(rows))
    if rows.order is not None:
        tied = np.logical_and.reduce([key[index[1:]] == key[index[:-1]] for key in keys])
        if tied.any():
            raise AddcompError(
                f"The order of AR(1) noise repeats a value in {tied.sum():,} rows. "
                "Give each row its own position, or label separate series with series=."
            )
    return index
