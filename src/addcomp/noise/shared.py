"""Noise of which a part is shared between rows, as `noise="auto"` finds it: in groups, or along time.

A row's noise is its own part plus a shared part with correlation matrix K. With V as in `RowVariance`, the
scores have covariance ``own * B' V B + shared * B' U K U B``, where U holds each row's weight.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.inputs.rows import Rows, Source
from addcomp.moments.gram import weighted_gram
from addcomp.moments.groups import RowScale
from addcomp.noise.independent import described
from addcomp.noise.model import FittedNoise, NoiseModel
from addcomp.noise.variance import RowVariance, varies_with_covariates
from addcomp.projection.adjustment import Adjustment


class Parts(NamedTuple):
    """The variance of a row's `own` noise and of the `shared`, and the `degrees` of freedom of both."""

    own: float
    shared: float
    degrees: float


@dataclass(frozen=True)
class Shared(NoiseModel):
    """What the kinds of shared noise have in common. `evidence` is a z statistic against independence."""

    evidence: float

    def parts(self, adjustment: Adjustment) -> Parts:
        """Return the two variances."""
        raise NotImplementedError

    def products(self, source: Source, adjustment: Adjustment, scale: RowScale) -> Floats:
        """Return ``B' U K U B``, where U holds `scale`."""
        raise NotImplementedError

    def describe(self, share: float) -> str:
        """Say what was found, given the shared part's `share` of the variance."""
        raise NotImplementedError

    def blur(self, source: Source, adjustment: Adjustment, products: Floats) -> list[Floats]:
        """Return for each sub-cell the white noise that blurs a slow curve as much as a shared part of 1."""
        return adjustment.everywhere(float(adjustment.slow_ratios(products).max(initial=1.0)))

    def fitted(self, source: Source, adjustment: Adjustment, known: float | None) -> FittedNoise:
        """Add the two parts. The shared one grows where the noise is high, but is not taken to fall."""
        own, shared, degrees = self.parts(adjustment)
        share = shared / (own + shared)
        own, shared = (own, shared) if known is None else (known * (1 - share), known * share)
        rows = replace(RowVariance.of(adjustment, between=True), nominal=known is not None)
        robust = known is None and varies_with_covariates(adjustment)
        products, gram = self.products(source, adjustment, _Raised(rows)), adjustment.moments.gram
        if not rows.is_constant:
            gram = weighted_gram(source, adjustment.layout, adjustment.moments, rows, response=False)
        means, blurs = rows.of_means(adjustment.tallies), self.blur(source, adjustment, products)
        local = [
            own * mean + shared * blur * np.maximum(relative, 1)
            for mean, blur, relative in zip(means, blurs, rows.relative, strict=True)
        ]
        description = "; ".join(filter(None, (self.describe(share), described(rows, robust))))
        between, independent = (
            shared * adjustment.reduced(products),
            [(own + shared) * each for each in means],
        )
        working, beside = own * adjustment.reduced(gram) + between, (1 - share, between)
        return FittedNoise(
            description, own + shared, local, degrees, working, robust, independent=independent, beside=beside
        )


@dataclass(frozen=True)
class _Raised:
    """Each row's weight, times the root of its relative variance where that exceeds 1."""

    rows: RowVariance

    def __call__(self, layout: Layout, rows: Rows) -> Floats:
        factors = np.sqrt(np.maximum(np.concatenate(self.rows.relative), 1))
        return np.asarray(layout.weights(rows) * factors[layout.design(rows).subcells()])
