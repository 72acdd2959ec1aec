"""Serial correlation of any form, by Newey and West's sandwich. The estimate stays that of least squares."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from numbers import Real
from operator import add, attrgetter

import numpy as np
from numpy.typing import ArrayLike

from addcomp.arrays import Floats, Indices
from addcomp.design.layout import Layout
from addcomp.errors import AddcompError
from addcomp.inputs.rows import Rows, Source, gathered
from addcomp.inputs.streams import StreamedRows
from addcomp.inputs.terms import Terms
from addcomp.moments.gram import Moments, Residuals
from addcomp.moments.groups import BLOCK_GROUPS
from addcomp.moments.threads import InMemory
from addcomp.noise.autoregressive import Neighbours, Pairs, gap_classes
from addcomp.noise.cells import Cells
from addcomp.noise.clustered import cluster_sums
from addcomp.noise.correction import Correction
from addcomp.noise.excess import raised
from addcomp.noise.hat import Hat, has_few_effects
from addcomp.noise.model import FittedNoise, NoiseModel
from addcomp.noise.order import Timeline, refuse_ties, whole_steps
from addcomp.projection.adjustment import Adjustment
from addcomp.tolerances import TINY

BANDWIDTH = 1.3
"""Lags over the root of the rows. A test needs far more of them than a variance estimate would take."""


@dataclass(frozen=True)
class Serial(NoiseModel):
    """Noise that may be correlated in any way between rows that are near in time.

    Parameters
    ----------
    order : str or array_like, optional
        The column that orders the rows, or one value a row. By default, the order of the table.
        Gaps count, in steps of the usual gap.
    series : str or array_like, optional
        Labels of separate series, whose noise is independent.
    lags : int, optional
        The most steps between two rows in the sandwich. If given, a fixed model reports Newey and West's
        covariance as it is. By default ``1.3 sqrt(rows)``, and the covariance is corrected for its bias.
    """

    order: ArrayLike | None = None
    series: ArrayLike | None = None
    lags: int | None = None

    def __post_init__(self) -> None:
        if self.lags is not None and not (
            isinstance(self.lags, Real) and self.lags >= 0 and self.lags % 1 == 0
        ):
            raise AddcompError(f"lags must be a whole number, 0 or more, not {self.lags!r}.")

    def roles(self) -> dict[str, ArrayLike | None]:
        """Return the series and the order."""
        return {"groups": self.series, "order": self.order}

    def arrange(self, source: Source, terms: Terms) -> Source:
        """Give the rows their places in their series as an order, if they have none."""
        if terms.random:
            raise AddcompError(
                "noise=Serial cannot be combined with random effects. Absorb them, or use AR1 or Clustered."
            )
        if self.order is not None:
            return source
        if isinstance(source, StreamedRows):
            raise AddcompError("With data read in chunks, Serial needs order= to name a column.")
        rows = gathered(source)
        places = np.arange(len(rows)) if rows.groups is None else rows.groups.argsort(kind="stable").argsort()
        return InMemory(replace(rows, order=places.astype(np.float64)), source.workers)

    def correlation(self, source: Source, layout: Layout, moments: Moments) -> "Ordered":
        """Lay out the design in order, and sum over its neighbours."""
        cells = Cells.of(source, attrgetter("groups", "order"))
        refuse_ties(moments.rows - len(cells))
        steps = whole_steps(np.where(np.diff(cells.first) == 0, np.diff(cells.second), np.inf))
        design, weights = cluster_sums(source, layout, moments, Layout.weights, cells)
        design /= np.sqrt(weights)[:, None]
        by_gap = {
            gap: _pairs(source, design, np.flatnonzero(linked)) for gap, linked in gap_classes(steps).items()
        }
        usual = np.median(steps[np.isfinite(steps)]) if np.isfinite(steps).any() else 0.0
        lags = round(BANDWIDTH * np.sqrt(len(cells)) * usual) if self.lags is None else int(self.lags)
        return Ordered(
            layout,
            None,
            by_gap,
            None if moments.risk_sets is None else 0.0,  # Martingale residuals have no AR(1) form.
            False,
            cells=cells,
            design=design,
            timeline=Timeline(steps, lags),
        )

    def fitted(self, source: Source, adjustment: Adjustment, known: float | None) -> FittedNoise:
        """Model the scores' covariance as that under AR(1) noise, raised to the sandwich."""
        rows, rho = _ordered(adjustment), adjustment.rho or 0.0
        variance, degrees = adjustment.variance(known)
        degrees = min(degrees, rows.degrees(adjustment), rows.timeline.degrees(np.ones(len(rows.design))))
        modelled = variance * rows.timeline.correlated_form(rho, rows.design)
        sandwich = partial(self.sandwich, source, adjustment)
        working, ratio = raised(adjustment, modelled, sandwich, degrees)
        blurred = adjustment.everywhere(ratio * adjustment.slow_ratios(modelled).max(initial=variance))
        description = (
            f"serial over {rows.timeline.lags:,} lags, with a correlation of {rho:.2f} between neighbours"
        )
        return FittedNoise(description, variance, blurred, degrees, working, True)

    def sandwich(self, source: Source, adjustment: Adjustment, residuals: Residuals, edf: float) -> Floats:
        """Return the sum of ``(1 - d / (lags + 1)) s_i s_j'`` over rows that are d <= lags steps apart."""
        rows, moments = _ordered(adjustment), adjustment.moments
        if moments.risk_sets is not None:
            cells = Cells.of(source, attrgetter("groups", "order"))
            scores = moments.risk_sets.sums(source, cells, residuals.scores)
            return rows.timeline.smoothed_form(scores, np.ones(len(scores)), source.each)
        return rows.timeline.smoothed_form(rows.design, rows.design @ residuals.combination, source.each)

    def correction_of(
        self, source: Source, adjustment: Adjustment, residuals: Residuals, edf: float
    ) -> Correction:
        """Return the sandwich with its law under AR(1) noise."""
        rows, hat = _ordered(adjustment), Hat.of(adjustment, edf)
        sandwich = self.sandwich(source, adjustment, hat.removed_from(residuals, adjustment), edf)
        hat = hat.with_effects(source, adjustment) if has_few_effects(adjustment) else hat
        design = hat.sums(source, adjustment, rows.design, rows.cells, _root_weights)
        law = _Law(hat, design, rows.timeline, adjustment.rho or 0.0)
        return Correction(adjustment.reduced(sandwich), [law], self.lags is not None)


@dataclass(frozen=True, kw_only=True)
class Ordered(Neighbours):
    """The neighbours, with the rows themselves: `design` is ``sqrt(w) B`` in order, less absorbed means."""

    cells: Cells
    design: Floats
    timeline: Timeline


def _ordered(adjustment: Adjustment) -> Ordered:
    assert isinstance(adjustment.correlation, Ordered)
    return adjustment.correlation


def _root_weights(layout: Layout, rows: Rows) -> Floats:
    return np.sqrt(layout.weights(rows))


def _pairs(source: Source, design: Floats, firsts: Indices) -> Pairs:
    def products(part: Indices) -> Floats:
        first, second = design[part], design[part + 1]
        return np.array([first.T @ second, first.T @ first + second.T @ second])

    lagged, paired = reduce(
        add, source.each(products, np.array_split(firsts, 1 + len(firsts) // BLOCK_GROUPS))
    )
    return Pairs(lagged + lagged.T, paired, len(firsts))


@dataclass(frozen=True)
class _Law:
    """The `Law` of the sandwich, if the noise has the AR(1) correlations C. `design` is the hat's Z."""

    hat: Hat
    design: Floats
    timeline: Timeline
    rho: float

    def __call__(self, maps: Floats) -> tuple[Floats, Floats]:
        """Compare ``a' C a`` with the sandwich's mean ``a' (K * R) a``, for each result ``a' noise``.

        K holds the kernel's weights, and ``R = (I - Z Z') C (I - Z Z')`` is ``C - Z Y' - Y Z'`` for
        ``Y = C Z - Z Z'C Z / 2``.
        """
        design, timeline = self.design, self.timeline
        correlated = timeline.correlated(self.rho, design)
        inner = design.T @ correlated
        fitted, facts = correlated - design @ inner / 2, []
        for result in maps @ self.hat.coordinates:
            rows, true = design @ result[:, None], result @ inner @ result
            removed = 2 * timeline.smoothed_trace(fitted, design, rows[:, 0])
            mean = (rows * timeline.faded(rows, self.rho)).sum() - removed
            facts.append((1 - (mean + TINY) / (true + TINY), timeline.degrees(rows[:, 0])))
        missed, degrees = np.array(facts).reshape(-1, 2).T
        return missed, degrees
