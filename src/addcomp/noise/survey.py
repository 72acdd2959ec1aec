"""A stratified sample of clusters with sampling weights, by Taylor linearisation."""

from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from addcomp._kernels.moments import SUBCELLS
from addcomp.arrays import Codes, Floats
from addcomp.design.columns import Columns
from addcomp.design.layout import Layout
from addcomp.errors import AddcompError
from addcomp.inputs.rows import Rows, Source
from addcomp.inputs.terms import Terms
from addcomp.moments.gram import Moments, Residuals, weighted_gram
from addcomp.moments.groups import RowScale, outer_sum
from addcomp.noise.cells import Cells
from addcomp.noise.clustered import RandomIntercepts, Way, cluster_sums
from addcomp.noise.correction import Correction
from addcomp.noise.excess import raised
from addcomp.noise.model import FittedNoise, NoiseModel
from addcomp.projection.adjustment import Adjustment


@dataclass(frozen=True)
class Survey(NoiseModel):
    """A survey's design. The fit's `weights` are then sampling weights, and imply nothing about variances.

    Clusters count as drawn with replacement. A stratum with one cluster is centred at the mean of all.

    Parameters
    ----------
    strata : str or array_like, optional
        The column that holds each row's stratum, or one label a row. By default there is one stratum.
    clusters : str or array_like, optional
        The primary sampling units, whose labels may repeat from one stratum to the next. By default, rows.
    correction : {"auto", "none"}
        By default the degrees of freedom are lowered where few clusters carry a result, as in `Clustered`.
        With "none" they are the clusters less the strata.
    """

    strata: ArrayLike | None = None
    clusters: ArrayLike | None = None
    correction: Literal["auto", "none"] = "auto"

    def __post_init__(self) -> None:
        if not (isinstance(self.correction, str) and self.correction in ("auto", "none")):
            raise AddcompError(f"correction must be 'auto' or 'none', not {self.correction!r}.")

    def roles(self) -> dict[str, ArrayLike | None]:
        """Return the clusters and the strata."""
        return {"groups": self.clusters, "blocks": self.strata}

    def arrange(self, source: Source, terms: Terms) -> Source:
        """Refuse random effects, whose variances would take sampling weights for precisions."""
        if terms.random:
            raise AddcompError("noise=Survey cannot be combined with random effects. Give them as clusters=.")
        return source

    def correlation(self, source: Source, layout: Layout, moments: Moments) -> "Sampled":
        """Sum the design without its weights, since they do not say how noisy a row is."""
        if self.clusters is None:
            sizes = cluster_sums(source, layout, moments, _ones, _stratum)[1]
            units, way = None, None
        else:
            units = Cells.of(source, attrgetter("blocks", "groups"))
            sizes = np.bincount(units.first.astype(np.intp)).astype(np.float64)
            way = Way.of(source, layout, moments, units, _unweighted)
        if sizes.max() < 2:
            raise AddcompError(
                "Every stratum has a single cluster, so no variance can be found. Merge strata."
            )
        gram = weighted_gram(source, layout, moments, _unweighted)
        squares = weighted_gram(source, layout, moments, _squared_weights)
        effect = max(float(squares.trace() / moments.gram.trace()), 1.0)
        return Sampled(gram, squares, effect, sizes, units, way, None if way is None else way.intercepts)

    def fitted(self, source: Source, adjustment: Adjustment, known: float | None) -> FittedNoise:
        """Model the scores' covariance as ``own * (B' W^2 B + odds * sum of s s')``, raised if need be."""
        design, layout, rho = _sampled(adjustment), adjustment.layout, adjustment.rho or 0.0
        own, modelled = adjustment.joint.variance if known is None else known * (1 - rho), design.squares
        if design.units is not None:
            sums = cluster_sums(source, layout, adjustment.moments, Layout.weights, design.units)[0]
            modelled = modelled + outer_sum(source, sums, np.full(len(sums), rho / (1 - rho)))
        sandwich = partial(self.sandwich, source, adjustment)
        working, ratio = raised(adjustment, own * modelled, sandwich, design.degrees)
        slow = own * ratio * adjustment.slow_ratios(modelled).max(initial=1 / (1 - rho))
        # Where a few heavy rows make up a sub-cell, its mean is no better than they are.
        squares = np.split(
            source.total(partial(_subcell_squares, layout), "weights"), len(adjustment.tallies)
        )
        local = [
            np.maximum(slow, own * ratio / (1 - rho) * each / np.where(tallies.count > 0, tallies.weight, 1))
            for each, tallies in zip(squares, adjustment.tallies, strict=True)
        ]
        return FittedNoise(design.description, own, local, design.degrees, working, True, rho)

    def sandwich(self, source: Source, adjustment: Adjustment, residuals: Residuals, edf: float) -> Floats:
        """Return the sum over strata of ``m / (m - 1)`` times the scatter of their m clusters' scores."""
        design, layout, moments = _sampled(adjustment), adjustment.layout, adjustment.moments
        if design.units is not None:
            return design.scatter(
                source, cluster_sums(source, layout, moments, residuals.scores, design.units)[0]
            )
        squares = weighted_gram(
            source, layout, moments, partial(_by_stratum, design.factors, residuals.squared_scores)
        )
        totals = cluster_sums(source, layout, moments, residuals.scores, _stratum)[0]
        return squares - outer_sum(source, totals, design.factors - 1)

    def correction_of(
        self, source: Source, adjustment: Adjustment, residuals: Residuals, edf: float
    ) -> Correction | None:
        """Return the scatter of the clusters' scores under CR2."""
        design, rho = _sampled(adjustment), adjustment.rho or 0.0
        if design.way is None or self.correction == "none":
            return None
        scores, law = design.way.lifted(source, adjustment, residuals, edf, rho / (1 - rho))
        # CR2 has made up for the overall mean already.
        return Correction(
            adjustment.reduced(design.scatter(source, scores)) * (1 - 1 / len(scores)), [law], True
        )


@dataclass(frozen=True)
class Sampled:
    """The design's sums. The joint fit takes its penalties and rho from the unweighted rows.

    Attributes
    ----------
    gram, squares : ndarray
        ``B'B`` and ``B' W^2 B``.
    effect : float
        Kish's design effect of the weights.
    sizes : ndarray
        The clusters in each stratum.
    units, way, intercepts
        The clusters and their sums, unless each row is one.
    """

    gram: Floats
    squares: Floats
    effect: float
    sizes: Floats
    units: Cells | None
    way: Way | None
    intercepts: RandomIntercepts | None
    bounds = RandomIntercepts.bounds
    generalised = False

    @property
    def rho(self) -> float | None:
        """The correlation in a cluster, if it is known."""
        return 0.0 if self.intercepts is None else self.intercepts.rho

    @property
    def degrees(self) -> float:
        """The design's degrees of freedom: the clusters less the strata."""
        return float((self.sizes - 1).sum())

    @property
    def factors(self) -> Floats:
        """``m / (m - 1)`` for each stratum of m clusters, or 1 if it has one."""
        return np.asarray(self.sizes / np.maximum(self.sizes - 1, 1))

    @property
    def description(self) -> str:
        """The design in words."""
        units, single = "rows" if self.units is None else "clusters", int((self.sizes == 1).sum())
        strata = f" in {len(self.sizes):,} strata" * (len(self.sizes) > 1)
        return f"survey of {int(self.sizes.sum()):,} {units}{strata}" + f", {single:,} with only one" * (
            single > 0
        )

    def scatter(self, source: Source, scores: Floats) -> Floats:
        """Return the covariance of the total of the clusters' `scores`, which are in order of stratum."""
        sizes = self.sizes.astype(np.intp)
        means = np.add.reduceat(scores, sizes.cumsum() - sizes) * ((sizes > 1) / sizes)[:, None]
        return outer_sum(source, scores - means.repeat(sizes, 0), self.factors.repeat(sizes))

    def reduce(self, columns: Columns) -> "Sampled":
        """Return the same for the model's columns."""
        intercepts = self.intercepts and self.intercepts.reduce(columns)
        return replace(self, gram=columns.reduce(self.gram), intercepts=intercepts)

    def whiten(self, gram: Floats, rho: float) -> tuple[Floats, float]:
        """Return the unweighted ``B' C^-1 B``, whatever the weighted `gram`, and ``log det C``."""
        return (self.gram, 0.0) if self.intercepts is None else self.intercepts.whiten(self.gram, rho)

    def blur(self, rho: float) -> float:
        """Return the variance of a weighted local mean over that of the rows' own noise."""
        return self.effect / (1 - rho)


def _sampled(adjustment: Adjustment) -> Sampled:
    assert isinstance(adjustment.correlation, Sampled)
    return adjustment.correlation


def _stratum(rows: Rows) -> Codes:
    return np.zeros(len(rows), np.int32) if rows.blocks is None else rows.blocks


def _ones(layout: Layout, rows: Rows) -> Floats:
    return np.ones(len(rows))


def _unweighted(layout: Layout, rows: Rows) -> Floats:
    """Return the rows' precisions: 1, or under a family the working weights without the user's."""
    return np.ones(len(rows)) if rows.given is None else layout.weights(rows) / rows.given


def _squared_weights(layout: Layout, rows: Rows) -> Floats:
    return layout.weights(rows) ** 2 / _unweighted(layout, rows)


def _by_stratum(factors: Floats, scale: RowScale, layout: Layout, rows: Rows) -> Floats:
    return factors[_stratum(rows)] * scale(layout, rows)


def _subcell_squares(layout: Layout, rows: Rows) -> Floats:
    count = len(layout.curve_slices) * layout.basis.cells * SUBCELLS
    return np.asarray(
        np.bincount(layout.design(rows).subcells(), _squared_weights(layout, rows), count), np.float64
    )
