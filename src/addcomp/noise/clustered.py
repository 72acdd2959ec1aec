"""Noise that is correlated within clusters, in one way or two."""

from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from addcomp.arrays import Floats
from addcomp.design.columns import Columns
from addcomp.design.layout import Layout
from addcomp.errors import AddcompError
from addcomp.inputs.rows import Grouping, Source
from addcomp.moments.gram import Moments, Residuals, weighted_gram
from addcomp.moments.groups import RowScale, group_sums, outer_sum
from addcomp.noise.cells import Cells
from addcomp.noise.correction import Correction, quadratic
from addcomp.noise.excess import raised
from addcomp.noise.hat import Hat, has_few_effects
from addcomp.noise.leverage import Leverages
from addcomp.noise.model import FittedNoise, NoiseModel
from addcomp.noise.nesting import nested_factors, nested_parameters, nested_terms
from addcomp.projection.adjustment import Adjustment
from addcomp.projection.correlated import estimated

SIZE_CLASSES = 8
"""Clusters are pooled into this many classes of like weight when their correlation is estimated."""

MANY_CLUSTERS = 30
"""Clusters from which a fixed model reports CR1. With balanced clusters it is then within a few per cent."""

CORRECTIONS = ("auto", "CR1", "CR2")

_CLUSTER = attrgetter("groups")


@dataclass(frozen=True)
class Clustered(NoiseModel):
    """Noise that may be correlated in any way within a cluster, and is independent between clusters.

    Parameters
    ----------
    by : str or array_like
        The column that holds each row's cluster, or one label a row.
    and_by : str or array_like, optional
        A second way of clustering, such as years beside firms. Rows that share either may be correlated.
    correction : {"auto", "CR1", "CR2"}
        By default, intervals and tests are those of CR2, with degrees of freedom found under the
        estimated correlation. "CR1" is the usual sandwich with t quantiles for G - 1 degrees of freedom,
        and "CR2" takes its degrees of freedom under independence, as Bell and McCaffrey do.
    """

    by: ArrayLike
    and_by: ArrayLike | None = None
    correction: Literal["auto", "CR1", "CR2"] = "auto"

    def __post_init__(self) -> None:
        if not (isinstance(self.correction, str) and self.correction in CORRECTIONS):
            raise AddcompError(f"correction must be 'auto', 'CR1' or 'CR2', not {self.correction!r}.")

    def roles(self) -> dict[str, ArrayLike | None]:
        """Return the clusters."""
        return {"groups": self.by, "blocks": self.and_by}

    @property
    def _groupings(self) -> list[Grouping]:
        return [_CLUSTER] if self.and_by is None else [_CLUSTER, attrgetter("blocks")]

    def correlation(self, source: Source, layout: Layout, moments: Moments) -> "Ways":
        """Sum the design over the clusters."""
        ways = [Way.of(source, layout, moments, grouping) for grouping in self._groupings]
        first, *second = sorted(ways, key=lambda way: (bool(way.nested), way.count))
        return Ways(**vars(first.intercepts), ways=(first, *second))

    def fitted(self, source: Source, adjustment: Adjustment, known: float | None) -> FittedNoise:
        """Model the scores' covariance as ``own * (B' W B + odds * sum of s s')``, raised to the sandwich."""
        ways, rho = _ways(adjustment), adjustment.rho or 0.0
        own, degrees = adjustment.joint.variance if known is None else known * (1 - rho), _degrees(ways)
        shared = sum(odds * way.intercepts.shared for way, odds in zip(ways, _odds(adjustment), strict=True))
        modelled = own * (adjustment.moments.gram + shared)
        sandwich = partial(self.sandwich, source, adjustment)
        working, ratio = raised(adjustment, modelled, sandwich, degrees)
        blurred = adjustment.everywhere(ratio * adjustment.slow_ratios(modelled).max(initial=own / (1 - rho)))
        description = " and ".join(f"{way.count:,}" for way in ways) + " clusters"
        description += f", with a correlation of {rho:.2f} within them" if len(ways) == 1 else ", two-way"
        return FittedNoise(description, own, blurred, degrees, working, True, rho)

    def sandwich(self, source: Source, adjustment: Adjustment, residuals: Residuals, edf: float) -> Floats:
        """Return CR1: the sum of s s' over G clusters' scores, times ``G / (G - 1) (n - 1) / (n - edf)``.

        Two ways give the sum of theirs, less that of their intersections.
        """
        layout, moments, factor = adjustment.layout, adjustment.moments, _row_factor(adjustment, edf)
        total = sum(
            _between(source, cluster_sums(source, layout, moments, residuals.scores, way)[0])
            for way in self._groupings
        )
        return np.asarray(factor * (total - self._overlap(source, adjustment, residuals)))

    def correction_of(
        self, source: Source, adjustment: Adjustment, residuals: Residuals, edf: float
    ) -> Correction | None:
        """Return CR2 for each way, less CR1 for their intersections."""
        if self.correction == "CR1":
            return None
        ways, factor, plain = _ways(adjustment), _row_factor(adjustment, edf), self.correction == "CR2"
        total, laws = np.zeros_like(adjustment.moments.gram), []
        for way, odds in zip(ways, _odds(adjustment), strict=True):
            scores, law = way.lifted(source, adjustment, residuals, edf, 0.0 if plain else odds)
            total += outer_sum(source, scores, np.ones(len(scores)))
            del scores
            laws.append(replace(law, exact=not plain))
        overlap = factor * self._overlap(source, adjustment, residuals)
        covariance = adjustment.reduced(total - overlap)
        if len(ways) > 1:
            # The difference can have negative variances. Apart from factors' effects, such a direction
            # gets the intersections' variance, since 0 would make any estimate there certain.
            layout = adjustment.layout
            hat = Hat.of(adjustment, edf, nested_terms(layout, set(range(len(layout.terms.levels)))))
            values, vectors = np.linalg.eigh(hat.basis.T @ covariance @ hat.basis)
            values, vectors = values[values < 0], vectors[:, values < 0]
            alone = quadratic((hat.basis @ vectors).T, adjustment.reduced(np.asarray(overlap)))
            negative = hat.coordinates @ vectors
            covariance += negative * (alone - values) @ negative.T
        return Correction(covariance, laws, not plain and _degrees(ways) + 1 >= MANY_CLUSTERS)

    def _overlap(self, source: Source, adjustment: Adjustment, residuals: Residuals) -> Floats | float:
        """Return what both ways count: the sandwich of their intersections."""
        if self.and_by is None:
            return 0.0
        layout, moments = adjustment.layout, adjustment.moments
        cells = Cells.of(source, attrgetter("groups", "blocks"))
        if len(cells) < moments.rows:
            return _between(source, cluster_sums(source, layout, moments, residuals.scores, cells)[0])
        return weighted_gram(source, layout, moments, residuals.squared_scores) / (1 - 1 / len(cells))


def _ways(adjustment: Adjustment) -> tuple["Way", ...]:
    assert isinstance(adjustment.correlation, Ways)
    return adjustment.correlation.ways


def _degrees(ways: tuple["Way", ...]) -> int:
    return min(way.count for way in ways) - 1


def _odds(adjustment: Adjustment) -> list[float]:
    """Return each way's shared variance over a row's own. The joint fit has estimated the first."""
    columns, gram = adjustment.joint.columns, adjustment.joint.gram
    later = [estimated(way.intercepts, columns, gram, adjustment.moments)[0] for way in _ways(adjustment)[1:]]
    return [rho / (1 - rho) for rho in (adjustment.rho or 0.0, *later)]


def _row_factor(adjustment: Adjustment, edf: float) -> float:
    """Return ``(n - 1) / (n - edf)``, where effects within clusters are not counted."""
    moments, nested = adjustment.moments, set[int]().union(*(way.nested for way in _ways(adjustment)))
    return (moments.rows - 1) / (max(moments.spare - edf, 1.0) + nested_parameters(adjustment, nested))


def _between(source: Source, sums: Floats) -> Floats:
    """Return ``G / (G - 1)`` times the sum of s s' over the G rows of `sums`."""
    return outer_sum(source, sums, np.full(len(sums), len(sums) / (len(sums) - 1)))


def cluster_sums(
    source: Source, layout: Layout, moments: Moments, scale: RowScale, grouping: Grouping = _CLUSTER
) -> tuple[Floats, Floats]:
    """Return each cluster's sum of scaled rows, less absorbed means, and its sum of `scale`."""
    sums = group_sums(source, layout, grouping, scale)
    totals = sums[:, layout.constant].copy()
    if moments.absorbed is not None:
        sums = moments.absorbed.centre_sums(source, layout, sums, grouping, scale)
    if moments.risk_sets is not None:
        sums = moments.risk_sets.sums(source, grouping, scale)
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
class Way:
    """One way of clustering the rows, with the factors that are `nested` in its clusters."""

    grouping: Grouping
    nested: set[int]
    intercepts: RandomIntercepts

    @classmethod
    def of(
        cls,
        source: Source,
        layout: Layout,
        moments: Moments,
        grouping: Grouping,
        scale: RowScale = Layout.weights,
    ) -> "Way":
        """Sum the design over the clusters, with the weights that `scale` gives."""
        sums, totals = cluster_sums(source, layout, moments, scale, grouping)
        if len(sums) < 2:
            raise AddcompError("Clustered noise needs at least two clusters, but all rows are in one.")
        nested = nested_factors(source, layout, grouping)
        # A factor within the clusters removes whatever they share.
        rho = 0.0 if nested or layout.terms.random else None
        return cls(grouping, nested, RandomIntercepts.of(source, sums, totals, rho))

    @property
    def count(self) -> int:
        """The number of clusters."""
        return int(self.intercepts.counts.sum())

    def lifted(
        self, source: Source, adjustment: Adjustment, residuals: Residuals, edf: float, odds: float
    ) -> tuple[Floats, Leverages]:
        """Return the clusters' raw scores under CR2, and their law if a cluster shares `odds` of noise."""
        layout, moments = adjustment.layout, adjustment.moments
        if has_few_effects(adjustment) and not self.nested.issuperset(layout.terms.absorbed):
            hat, crossing = Hat.of(adjustment, edf).with_effects(source, adjustment), 1.0
        else:
            # Absorbed levels that cross the clusters are taken to have an even leverage.
            within = 0 if moments.absorbed is None else moments.absorbed.rank_of(self.nested)
            hat, crossing = (
                Hat.of(adjustment, edf, nested_terms(layout, self.nested)),
                (moments.rows - within) / moments.spare,
            )
        sums, weights = cluster_sums(source, layout, moments, Layout.weights, self.grouping)
        totals = hat.sums(source, adjustment, sums, self.grouping, Layout.weights)
        del sums  # A table of clusters by columns is the fit's largest array.
        totals *= np.sqrt(odds)
        leverages = Leverages.of(source, adjustment, hat, self.grouping, totals, weights)
        del totals
        clean = hat.removed_from(residuals, adjustment)
        scores = cluster_sums(source, layout, moments, clean.scores, self.grouping)[0]
        along = hat.sums(source, adjustment, scores, self.grouping, clean.scores)
        factor = (
            self.count / (self.count - 1) * (moments.rows - 1) / max(moments.rows - hat.basis.shape[1], 1)
        )
        scores = leverages.lifted(scores, along, factor)
        scores *= np.sqrt(crossing)
        return scores, leverages


@dataclass(frozen=True)
class Ways(RandomIntercepts):
    """The random intercepts of the first of the `ways`: that whose noise is most like a curve."""

    ways: tuple[Way, ...] = ()
