"""AR(1) noise, by generalised least squares."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from addcomp.arrays import Floats, Indices
from addcomp.design.columns import Columns
from addcomp.design.layout import Layout
from addcomp.errors import AddcompError
from addcomp.inputs.rows import Rows, Source, gathered
from addcomp.inputs.terms import Terms
from addcomp.moments.gram import Moments
from addcomp.moments.threads import InMemory
from addcomp.noise.model import FittedNoise, NoiseModel
from addcomp.projection.adjustment import Adjustment


@dataclass(frozen=True)
class AR1(NoiseModel):
    """Noise in which each row is correlated with the one before it.

    Parameters
    ----------
    order : str or array_like, optional
        The column that orders the rows, or one value a row. By default, the order of the table.
        Rows that follow each other count as one step apart.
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
        if terms.absorbed is not None:
            raise AddcompError(
                f"noise=AR1 cannot be combined with {terms.factor_labels[terms.absorbed]}, a factor with so "
                "many levels that it is absorbed. Clustered noise allows for serial correlation within its "
                "clusters."
            )
        if self.order is None and self.series is None:
            return source
        rows = gathered(source)
        return InMemory(rows.take(serial_order(rows)), source.workers)

    def correlation(self, source: Source, layout: Layout, moments: Moments) -> "Neighbours":
        """Sum over the pairs of neighbours."""
        return replace(source.total(partial(Neighbours.of, layout), "neighbours"), rho=self.rho)

    def fitted(self, source: Source, adjustment: Adjustment, known: float | None) -> FittedNoise:
        """Return white noise, since the joint fit's rows are whitened."""
        sums, rho = adjustment.correlation, adjustment.rho or 0.0
        assert isinstance(sums, Neighbours)
        variance, degrees = adjustment.variance(known)
        # At worst, the share of a column that neighbours have in common is at the noise's own frequency.
        alike = adjustment.slow_ratios(sums.lagged / 2) * rho
        blurred = variance * (1 + 2 * alike.max(initial=0.0) / (1 - abs(rho)))
        return FittedNoise(
            f"AR(1) with coefficient {rho:.3f}", variance, adjustment.everywhere(blurred), degrees
        )


@dataclass(frozen=True)
class Neighbours:
    """Sums over the `pairs` of neighbouring rows a and b of a series, each times the root of its weight.

    `lagged` sums ``a b' + b a'`` and `paired` sums ``a a' + b b'``. The first and the last row are kept
    in `ends`, for the pair that joins one chunk to the next.
    """

    layout: Layout
    ends: Rows
    lagged: Floats
    paired: Floats
    pairs: int
    rho: float | None = None
    bounds = (-0.995, 0.995)
    generalised = True

    @classmethod
    def of(cls, layout: Layout, rows: Rows) -> "Neighbours":
        """Sum over rows that are in order."""
        weights, design = layout.weights(rows), layout.design(rows)
        linked = np.append(np.ones(len(rows) - 1) if rows.groups is None else np.diff(rows.groups) == 0, 0.0)
        lagged = design.gram(linked * np.sqrt(weights * np.roll(weights, -1)), True)
        paired = design.gram(weights * (linked + np.roll(linked, 1)))
        return cls(layout, rows.take(np.array([0, -1])), lagged, paired, int(linked.sum()))

    def __add__(self, later: "Neighbours") -> "Neighbours":
        ends = Rows.joined([self.ends, later.ends])
        seam = Neighbours.of(self.layout, ends.take(slice(1, 3)))
        return Neighbours(
            self.layout,
            ends.take(slice(None, None, 3)),
            self.lagged + seam.lagged + later.lagged,
            self.paired + seam.paired + later.paired,
            self.pairs + seam.pairs + later.pairs,
        )

    def reduce(self, columns: Columns) -> "Neighbours":
        """Return the same for the model's columns."""
        return replace(self, lagged=columns.reduce(self.lagged), paired=columns.reduce(self.paired))

    def whiten(self, gram: Floats, rho: float) -> tuple[Floats, float]:
        """Return ``B' C^-1 B`` and ``log det C``, where C is the correlation matrix."""
        innovation = 1 - rho**2
        return gram + (rho**2 * self.paired - rho * self.lagged) / innovation, self.pairs * np.log(innovation)

    def blur(self, rho: float) -> float:
        """Return the long-run variance over that of a row."""
        return max((1 + rho) / (1 - rho), 1.0)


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
