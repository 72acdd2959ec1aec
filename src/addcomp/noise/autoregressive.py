"""AR(1) noise, by generalised least squares."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from addcomp.arrays import Floats, Mask
from addcomp.design.columns import Columns
from addcomp.design.layout import Layout
from addcomp.errors import AddcompError
from addcomp.inputs.rows import Rows, Source, gathered
from addcomp.inputs.streams import StreamedRows
from addcomp.inputs.terms import Terms
from addcomp.moments.gram import Moments
from addcomp.moments.threads import InMemory
from addcomp.noise.correction import quadratic
from addcomp.noise.excess import FIRST_BAND
from addcomp.noise.model import FittedNoise, NoiseModel
from addcomp.noise.order import gaps, in_steps
from addcomp.noise.serial_effects import SerialEffects
from addcomp.projection.adjustment import Adjustment
from addcomp.projection.slow import shrinkable
from addcomp.tolerances import TINY

FEWEST_DEGREES = 3.0
"""Near rho = 1 the delta method overstates the doubt, since a finite series bounds the variance."""

EXACT_GAPS = 8
"""Gaps of up to this many steps are counted exactly. Each length of gap costs two Gram matrices."""

INDEPENDENT_GAP = 1024
"""Steps beyond which rows count as independent: a correlation of 0.995 has then fallen below 0.01."""


@dataclass(frozen=True)
class AR1(NoiseModel):
    """Noise in which each row is correlated with the one before it.

    Parameters
    ----------
    order : str or array_like, optional
        The column that orders the rows, or one value a row. By default, the order of the table.
        Gaps count: rows d steps apart have correlation ``rho**d``, where a step is the usual gap.
    rho : float, optional
        The correlation of neighbours, in (-1, 1). By default it is estimated.
    series : str or array_like, optional
        Labels of separate series, whose noise is independent.
    """

    order: ArrayLike | None = None
    rho: float | None = None
    series: ArrayLike | None = None

    def __post_init__(self) -> None:
        if self.rho is not None and not (isinstance(self.rho, Real) and -1 < self.rho < 1):
            raise AddcompError(f"The AR(1) coefficient rho must lie in (-1, 1), but it is {self.rho!r}.")

    def roles(self) -> dict[str, ArrayLike | None]:
        """Return the series and the order."""
        return {"groups": self.series, "order": self.order}

    def arrange(self, source: Source, terms: Terms) -> Source:
        """Put the rows in order, one series after another."""
        if terms.grouped and isinstance(source, StreamedRows):
            raise AddcompError(
                "AR1 beside absorbed or random effects needs all rows at once, and this data is read in "
                "chunks. Use Clustered, or read the data into memory."
            )
        if self.order is None and self.series is None:
            return source
        if isinstance(source, StreamedRows):
            raise AddcompError(
                "AR1 with order= or series= needs all rows at once, and this data is read in chunks. "
                "Use Serial, or read the data into memory."
            )
        return InMemory(in_steps(gathered(source)), source.workers)

    def whitening(self, source: Source, layout: Layout, moments: Moments) -> SerialEffects | None:
        """Return the equations of any effects, with which rho is then estimated."""
        if moments.absorbed is None:
            return None
        rows = gathered(source)
        steps = np.zeros(len(rows) - 1)
        for gap, linked in gap_classes(gaps(rows)).items():
            steps[linked] = gap
        return SerialEffects(layout, rows, moments.absorbed, steps, self.rho)

    def correlation(self, source: Source, layout: Layout, moments: Moments) -> "Neighbours":
        """Sum over the pairs of neighbours."""
        sums = source.total(partial(Neighbours.of, layout), "neighbours")
        if moments.absorbed is None:
            return replace(sums, rho=self.rho)
        return Whitened(layout, None, sums.by_gap, moments.absorbed.rho)

    def fitted(self, source: Source, adjustment: Adjustment, known: float | None) -> FittedNoise:
        """Return white noise, since the joint fit's rows are whitened."""
        sums, rho = adjustment.correlation, adjustment.rho or 0.0
        assert isinstance(sums, Neighbours)
        variance, degrees = adjustment.variance(known)
        # At worst, the share of a column that neighbours have in common is at the noise's own frequency.
        alike = adjustment.slow_ratios(sums.lagged(rho) / 2, adjustment.moments.raw)
        blurred = variance * (1 + 2 * alike.max(initial=0.0) / (1 - abs(rho)))
        if self.rho is None and not isinstance(sums, Whitened):
            degrees = 1 / (1 / degrees + 1 / sums.degrees(adjustment))
        return FittedNoise(
            f"AR(1) with coefficient {rho:.3f}", variance, adjustment.everywhere(blurred), degrees
        )


@dataclass(frozen=True)
class Pairs:
    """Sums over `count` pairs of rows a and b, each times the root of its weight.

    `lagged` sums ``a b' + b a'`` and `paired` sums ``a a' + b b'``.
    """

    lagged: Floats
    paired: Floats
    count: int

    @classmethod
    def of(cls, layout: Layout, rows: Rows, linked: Mask) -> "Pairs":
        """Sum over the rows that are `linked` to the next; that has one entry fewer than `rows`."""
        first = np.append(linked, False)
        if not (used := first | np.roll(first, 1)).all():
            rows, first = rows.take(np.flatnonzero(used)), first[used]
        weights, design = layout.weights(rows), layout.design(rows)
        lagged = design.gram(first * np.sqrt(weights * np.roll(weights, -1)), True)
        return cls(lagged, design.gram(weights * first + weights * np.roll(first, 1)), int(first.sum()))

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs(self.lagged + other.lagged, self.paired + other.paired, self.count + other.count)


def gap_classes(steps: Floats) -> dict[int, Mask]:
    """Return which of the gaps fall in each class. Long ones are rounded to powers of the root of 2."""
    coarse = np.sqrt(2) ** np.rint(2 * np.log2(np.maximum(steps, 1)))
    rounded = np.rint(np.where(steps <= EXACT_GAPS, np.maximum(steps, 1), coarse))
    return {int(gap): rounded == gap for gap in np.unique(rounded[rounded <= INDEPENDENT_GAP])}


@dataclass(frozen=True)
class Neighbours:
    """The `Pairs` of neighbouring rows of a series, by the gap d between them: their correlation is rho^d.

    The first and the last row are kept in `ends`, for the pair that joins one chunk to the next.
    """

    layout: Layout
    ends: Rows | None
    by_gap: dict[int, Pairs]
    rho: float | None = None
    generalised: bool = True
    bounds = (-0.995, 0.999)

    @classmethod
    def of(cls, layout: Layout, rows: Rows) -> "Neighbours":
        """Sum over rows as `in_steps` returns them."""
        by_gap = {gap: Pairs.of(layout, rows, linked) for gap, linked in gap_classes(gaps(rows)).items()}
        return cls(layout, rows.take(np.array([0, -1])), by_gap)

    def __add__(self, later: "Neighbours") -> "Neighbours":
        ends, by_gap = Rows.joined([part.ends for part in (self, later) if part.ends]), dict(self.by_gap)
        for part in (Neighbours.of(self.layout, ends.take(slice(1, 3))), later):
            for gap, pairs in part.by_gap.items():
                by_gap[gap] = by_gap[gap] + pairs if gap in by_gap else pairs
        return Neighbours(self.layout, ends.take(slice(None, None, 3)), by_gap)

    def lagged(self, rho: float) -> Floats:
        """Return the sum of ``rho^d (a b' + b a')``: what neighbours add to the covariance of the scores."""
        nothing = np.zeros((self.layout.size,) * 2)
        return sum((rho**gap * pairs.lagged for gap, pairs in self.by_gap.items()), nothing)

    def reduce(self, columns: Columns) -> "Neighbours":
        """Return the same for the model's columns."""
        by_gap = {
            gap: Pairs(columns.reduce(pairs.lagged), columns.reduce(pairs.paired), pairs.count)
            for gap, pairs in self.by_gap.items()
        }
        return replace(self, by_gap=by_gap)

    def whiten(self, gram: Floats, rho: float) -> tuple[Floats, float]:
        """Return ``B' C^-1 B`` and ``log det C``, where C is the correlation matrix."""
        log_determinant = 0.0
        for gap, pairs in self.by_gap.items():
            link = rho**gap
            gram = gram + (link**2 * pairs.paired - link * pairs.lagged) / (1 - link**2)
            log_determinant += pairs.count * np.log1p(-(link**2))
        return gram, log_determinant

    def degrees(self, adjustment: Adjustment) -> float:
        """Return the degrees of freedom that estimating rho leaves to the variance v of a slow curve.

        By the delta method they are ``2 / var(log v)``, where rho has variance ``(1 - rho^2) / pairs``.
        The innovations' variance is held fixed, since its estimate is independent of rho's.
        """
        rho, gram = adjustment.rho or 0.0, adjustment.moments.gram
        slow = shrinkable(adjustment.joint.columns, adjustment.moments.raw).curves
        vectors = [(block.raw, block.matrix[:, :FIRST_BAND]) for block in slow]
        logs, step = [], (1 - abs(rho)) / 10
        for near in (rho - step, rho + step):
            white = self.whiten(gram, near)[0] * (1 - near**2)
            logs.append(np.log(np.hstack([quadratic(v.T, white[own, own]) for own, v in vectors]).clip(TINY)))
        pairs = sum(pairs.count for pairs in self.by_gap.values())
        variance = np.max(((logs[1] - logs[0]) / (2 * step)) ** 2) * (1 - rho**2) / max(pairs, 1)
        return max(float(2 / (variance + TINY)), FEWEST_DEGREES)

    def blur(self, rho: float) -> float:
        """Return the long-run variance over that of a row."""
        return max((1 + rho) / (1 - rho), 1.0)


class Whitened(Neighbours):
    """The neighbours of a model with effects, whose moments are whitened already."""

    def whiten(self, gram: Floats, rho: float) -> tuple[Floats, float]:
        """Return the Gram matrix as it is."""
        return gram, 0.0
