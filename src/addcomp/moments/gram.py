"""Weighted products of the raw columns, and the residuals of a combination of them."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.effects.design import Effects
from addcomp.inputs.rows import Rows, Source
from addcomp.moments.absorbed import Absorbed
from addcomp.moments.centring import Centring, RowCentring
from addcomp.moments.groups import RowScale, Scores


@dataclass(frozen=True)
class Moments:
    """Weighted products of the raw columns.

    Attributes
    ----------
    raw : ndarray
        The Gram matrix ``B' W B``.
    gram : ndarray
        The same after absorbed and random effects are removed.
    rows, spare : int
        The rows, and those less the degrees of freedom of these effects.
    centring : Centring or None
        The sums under the user's weights, if W holds working weights.
    risk_sets : RowCentring or None
        The means that `gram` has lost, in a Cox model.
    unevenness : float
        The mean square of working weights, which are the precisions of the response and of nothing else.
    """

    raw: Floats
    gram: Floats
    rows: int
    spare: int
    absorbed: Absorbed | None = None
    centring: Centring | None = None
    risk_sets: RowCentring | None = None
    unevenness: float = 1.0

    @property
    def totals(self) -> Floats:
        """The raw columns' sums under the user's weights, by which every smooth term is centred."""
        return self.raw[-2] if self.centring is None else self.centring.totals

    @classmethod
    def of(cls, source: Source, layout: Layout, rows: int) -> "Moments":
        """Pass over the rows, in O(rows * terms**2) whatever the number of knots."""
        raw = source.total(partial(_scaled_gram, layout, Layout.weights), "moments")
        if not layout.terms.grouped:
            return cls(raw, raw, rows, rows)
        absorbed = Absorbed.of(source, layout, raw)
        return cls(raw, raw - absorbed.explained, rows, rows - absorbed.rank, absorbed)


def weighted_gram(
    source: Source, layout: Layout, moments: Moments, scale: RowScale, *, response: bool = True
) -> Floats:
    """Return ``B' diag(scale) B``, for B less its absorbed and random effects.

    Without `response`, the last row and column mean nothing, and a whole slot's products are spared.
    """
    if moments.risk_sets is not None:
        return moments.risk_sets.gram(source, scale)
    gram = source.total(partial(_scaled_gram, layout, scale, spare=0 if response else 2), "noise")
    if not response:  # The constant shares that slot, but the target's functions add up to it.
        target = layout.slices[0]
        constant = np.concatenate([layout.basis.constant] * len(layout.curve_slices))
        gram[-2] = gram[:, -2] = constant @ gram[target]
        gram[-2, -2] = constant @ gram[target, -2]
    return gram if moments.absorbed is None else moments.absorbed.centre_gram(source, layout, gram, scale)


def _scaled_gram(layout: Layout, scale: RowScale, rows: Rows, spare: int = 0) -> Floats:
    design = layout.design(rows)
    if isinstance(scale, SquaredScores):  # The kernel works them out from the rows that it has expanded.
        combination, start = scale.residuals.combination, scale.residuals.start(layout, rows)
        return design.gram(layout.weights(rows), False, combination, start, spare)
    return design.gram(scale(layout, rows), spare=spare)


@dataclass(frozen=True)
class Residuals:
    """The residuals e of a fit, as a combination of the raw columns less the absorbed levels' `effects`."""

    combination: Floats
    effects: Floats | None

    @classmethod
    def of(cls, coefficients: Floats, moments: Moments) -> "Residuals":
        """Describe the response less the combination with the raw `coefficients`."""
        return cls.centred(np.append(-coefficients[:-1], 1.0), moments)

    @classmethod
    def centred(cls, combination: Floats, moments: Moments) -> "Residuals":
        """Describe any combination of the raw columns, less its absorbed and random effects."""
        return cls(combination, None if moments.absorbed is None else moments.absorbed.means(combination))

    def start(self, layout: Layout, rows: Rows) -> Floats:
        """Return the part that the design's columns do not hold."""
        return (
            np.zeros(len(rows))
            if self.effects is None
            else -Effects.of(layout.terms).values(self.effects, rows)
        )

    def values(self, layout: Layout, rows: Rows) -> Floats:
        """Return e for `rows`."""
        residuals = self.start(layout, rows)
        layout.design(rows).add_times(self.combination, residuals)
        return residuals

    @property
    def scores(self) -> Scores:
        """The function that gives w e."""
        return Scores(self.values)

    @property
    def squared_scores(self) -> "SquaredScores":
        """The function that gives ``(w e)**2``."""
        return SquaredScores(self)


@dataclass(frozen=True)
class SquaredScores:
    """The `RowScale` ``(w e)**2``."""

    residuals: Residuals

    def __call__(self, layout: Layout, rows: Rows) -> Floats:
        """Return each row's squared score."""
        return self.residuals.scores(layout, rows) ** 2
