"""``noise="auto"``: look for dependence wherever the model's own columns could show it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from addcomp._kernels.keys import group_tallies
from addcomp.arrays import Codes, Floats
from addcomp.design.layout import Layout
from addcomp.design.overview import Overview
from addcomp.inputs.rows import Grouping, Rows, Source
from addcomp.inputs.terms import Terms
from addcomp.moments.gram import Residuals
from addcomp.moments.working import WorkingRows
from addcomp.noise.clustered import Clustered
from addcomp.noise.independent import Equal, Unequal
from addcomp.noise.model import FittedNoise, NoiseModel
from addcomp.noise.pairs import GroupTallies
from addcomp.noise.ties import tied_groups
from addcomp.noise.time_series import MOST_ROWS, time_series, time_variables
from addcomp.projection.adjustment import Adjustment
from addcomp.tolerances import ROUNDING, TINY

FEWEST_CLUSTERS = 20
"""Levels from which a factor is tried as the clusters. Fewer are treatments more often than units."""

EVIDENCE, MATERIAL = 3.5, 1.3
"""The z statistic, and the factor on the slope's variance, from which clusters or the row order matter."""

TIME_BLOCKS = 500
"""Blocks into which the time of a very long series is cut."""

ORDER_WARNING = (
    "Neighbouring rows have like residuals, which makes the bands and tests too sure unless the rows are "
    "only sorted. If they are in time order, give noise=Serial(...) or put the date in the model; "
    "if they come in groups, give noise=Clustered(...)."
)


@dataclass(frozen=True)
class Automatic(Unequal):
    """Independent rows with whatever variances they show, unless they show dependence."""

    always: bool = False

    def revised(self, source: Source, adjustment: Adjustment, overview: Overview) -> NoiseModel:
        """Return clusters if the slope's scores show them; else the best supported kind of shared noise."""
        if adjustment.joint.variance < ROUNDING:  # Rounding errors are alike in many ways.
            return self
        if clusters := _clusters(source, adjustment, overview):
            return clusters
        shared = (*time_series(source, adjustment, overview), *tied_groups(source, adjustment, overview))
        return max(shared, key=lambda model: model.evidence) if shared else self

    def fitted(self, source: Source, adjustment: Adjustment, known: float | None) -> FittedNoise:
        """Model the variances. The order of the rows changes no number, and can only give a warning."""
        # Where a family fixes each row's variance, the residuals could only estimate it worse.
        if known and adjustment.moments.centring is not None:
            noise = Equal().fitted(source, adjustment, known)
            noise = replace(noise, description="independent rows", independent=noise.local)
        else:
            noise = super().fitted(source, adjustment, known)
        squares, products, variance = adjustment.profile.in_order
        # Effects fitted to runs of rows make their scores alike too.
        products -= squares * (adjustment.moments.rows / adjustment.joint.spare - 1) / 2
        matters = products > EVIDENCE * np.sqrt(variance) and products > (MATERIAL - 1) * squares
        return replace(noise, warning=ORDER_WARNING) if matters and noise.variance > ROUNDING else noise


@dataclass(frozen=True, kw_only=True)
class FoundClusters(Clustered):
    """The clusters of a `grouping` of the model's own columns, which `by` names."""

    grouping: Grouping
    refits = True

    def arrange(self, source: Source, terms: Terms) -> Source:
        """Give each row its cluster."""
        return WorkingRows(source, self._grouped)

    def _grouped(self, rows: Rows) -> Rows:
        return replace(rows, groups=self.grouping(rows))

    def fitted(self, source: Source, adjustment: Adjustment, known: float | None) -> FittedNoise:
        """Model the noise as for declared clusters."""
        noise = super().fitted(source, adjustment, known)
        count = noise.description.partition(" ")[0]
        return replace(noise, description=f"correlated within {self.by!s}; robust to these {count} clusters")


def _clusters(source: Source, adjustment: Adjustment, overview: Overview) -> FoundClusters | None:
    """Return the grouping within which the slope's scores ``w r e`` are most alike, if they are."""
    layout = adjustment.layout
    candidates = list(_groupings(layout, overview))
    if not candidates:
        return None
    tally = partial(_slope_scores, layout, adjustment.residuals, adjustment.exposure.residuals, candidates)
    tables = np.split(
        source.total(tally, "clusters"), np.cumsum([count for _, count, _ in candidates[:-1]]), axis=1
    )
    best, largest = None, MATERIAL
    for (name, _, grouping), table in zip(candidates, tables, strict=True):
        groups = GroupTallies(*table)
        # Centring both residuals in a group of m rows alone gives products of 1 / (m - 1) times the squares.
        centring = (
            groups.squares * groups.squared_weight / np.maximum(groups.pairs, groups.squared_weight + TINY)
        ).sum()
        excess = groups.products.sum() - centring
        effect = 1 + excess / (groups.squares.sum() + centring + TINY)
        if excess > EVIDENCE * np.sqrt(groups.variances.sum()) and effect > largest:
            numbers = ((groups.weight > 0).cumsum() - 1).astype(np.int32)
            best, largest = FoundClusters(name, grouping=partial(_renumbered, grouping, numbers)), effect
    return best


def _groupings(layout: Layout, overview: Overview) -> Iterator[tuple[str, int, Grouping]]:
    """Yield the name, count and grouping of each factor with an effect for many levels, and of long times."""
    terms = layout.terms
    grouping = (*terms.absorbed, *(term.factor for term in terms.random))
    for factor in sorted({*grouping, *(t.factor for t in terms.parametric if t.value is None)} - {None}):  # type: ignore[type-var]
        assert factor is not None
        if FEWEST_CLUSTERS <= layout.levels(factor) <= overview.rows / 3:
            yield (
                f"the levels of {terms.factor_labels[factor]}",
                layout.levels(factor),
                partial(_levels, factor),
            )
    for variable in time_variables(layout, overview) if overview.rows > MOST_ROWS else ():
        blocks = partial(
            _blocks, variable, np.linspace(*overview.range(terms, variable), TIME_BLOCKS + 1)[1:-1]
        )
        yield f"blocks of {terms.numeric_labels[variable]}", TIME_BLOCKS, blocks


def _levels(factor: int, rows: Rows) -> Codes:
    return rows.codes[factor]


def _blocks(variable: int, edges: Floats, rows: Rows) -> Codes:
    return edges.searchsorted(rows.numeric[variable]).astype(np.int32)


def _renumbered(grouping: Grouping, numbers: Codes, rows: Rows) -> Codes:
    return numbers[grouping(rows)]


def _slope_scores(
    layout: Layout,
    response: Residuals,
    exposure: Residuals,
    candidates: list[tuple[str, int, Grouping]],
    rows: Rows,
) -> Floats:
    weights, scores = layout.weights(rows), response.scores(layout, rows) * exposure.values(layout, rows)
    return np.hstack(
        [group_tallies(grouping(rows), count, weights, scores) for _, count, grouping in candidates]
    )
