"""The Gram matrix of the raw columns, with what correlated noise needs to whiten it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.inputs.rows import Rows, Source
from addcomp.moments.correlation import Correlation, RandomIntercepts, Serial
from addcomp.moments.groups import Absorbed, outer_sum
from addcomp.moments.threads import InMemory
from addcomp.noise import AR1, Clustered, Noise


@dataclass(frozen=True)
class Moments:
    """Weighted products of the raw columns.

    Attributes
    ----------
    raw : ndarray
        The Gram matrix.
    gram : ndarray
        The same after an absorbed factor is removed.
    spare : int
        Rows less absorbed levels.
    """

    raw: Floats
    gram: Floats
    spare: int
    absorbed: Absorbed | None = None
    correlation: Correlation | None = None


def collect(source: Source, layout: Layout, rows: int, noise: Noise) -> Moments:
    """Pass over the rows, in O(rows * terms**2) whatever the number of knots."""
    raw = gram = source.total(partial(_gram, layout), "moments")
    if not isinstance(source, InMemory):
        return Moments(raw, gram, rows)
    absorbed = None
    if layout.terms.absorbed is not None:
        absorbed = Absorbed.of(source, layout, source.rows.codes[layout.terms.absorbed])
        gram = raw - outer_sum(source, absorbed.sums, 1 / absorbed.weight)
        rows -= len(absorbed.weight)
    correlation: Correlation | None = None
    if isinstance(noise, Clustered):
        correlation = RandomIntercepts.of(source, layout, absorbed)
    elif isinstance(noise, AR1):
        correlation = Serial.of(source, layout, noise.rho)
    return Moments(raw, gram, rows, absorbed, correlation)


def _gram(layout: Layout, rows: Rows) -> Floats:
    return layout.design(rows).gram(layout.weights(rows))


def weighted_gram(source: Source, layout: Layout, moments: Moments, scale: "RowScale") -> Floats:
    """Return ``B' diag(scale) B``, for B less the means of an absorbed factor."""
    gram = source.total(partial(_scaled_gram, layout, scale), "noise")
    if moments.absorbed is None or not isinstance(source, InMemory):
        return gram
    return moments.absorbed.centre_gram(source, layout, gram, scale(layout, source.rows))


def _scaled_gram(layout: Layout, scale: "RowScale", rows: Rows) -> Floats:
    return layout.design(rows).gram(scale(layout, rows))


@dataclass(frozen=True)
class Residuals:
    """The residuals of a fit, as a combination of the raw columns less the absorbed levels' `effects`."""

    combination: Floats
    effects: Floats | None

    @classmethod
    def of(cls, coefficients: Floats, moments: Moments) -> "Residuals":
        """Describe the residuals of the raw `coefficients`."""
        combination = -coefficients
        combination[-1] = 1
        return cls(combination, None if moments.absorbed is None else moments.absorbed.means(combination))

    def start(self, layout: Layout, rows: Rows) -> Floats:
        """Return the part that the design's columns do not hold."""
        if self.effects is None or layout.terms.absorbed is None:
            return np.zeros(len(rows))
        return -self.effects[rows.codes[layout.terms.absorbed]]

    def values(self, layout: Layout, rows: Rows) -> Floats:
        """Return the residuals of `rows`."""
        residuals = self.start(layout, rows)
        layout.design(rows).add_times(self.combination, residuals)
        return residuals

    def __call__(self, layout: Layout, rows: Rows) -> Floats:
        """Return the squared weighted residuals: the scale of a robust covariance."""
        return (layout.weights(rows) * self.values(layout, rows)) ** 2


@dataclass(frozen=True)
class LocalVariance:
    """The noise variance in each sub-cell of the target, relative to its mean."""

    variance: Floats

    def __call__(self, layout: Layout, rows: Rows) -> Floats:
        """Return the variance of each row's weighted noise."""
        return layout.weights(rows) * self.variance[layout.design(rows).subcells()]


RowScale = Residuals | LocalVariance
