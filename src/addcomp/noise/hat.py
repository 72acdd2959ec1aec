"""The directions that a fit takes out of its residuals, and which a sandwich therefore cannot see."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import block_diag

from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.effects.design import Effects, matrix
from addcomp.inputs.rows import Grouping, Rows, Source
from addcomp.limits import ABSORB_FROM
from addcomp.linear_algebra import independent, whiten
from addcomp.moments.absorbed import crossed_sums
from addcomp.moments.gram import Residuals
from addcomp.moments.groups import RowScale
from addcomp.projection.adjustment import Adjustment
from addcomp.projection.slow import slow_rotation

CLEAR_DETAIL = 50.0
"""The chi-squared from which detail counts as real. It is high, since the working covariance may be low."""

MOST_EFFECT_ROWS = 10_000_000
"""Absorbed effects times rows up to which their leverage is computed, at three passes an effect."""

FITTED_FROM = 0.5
"""The leverage from which a shrunk column counts as fitted."""


def curve_rotations(adjustment: Adjustment) -> list[Floats]:
    """Return for each curve the rotation of its columns that puts a line first, then ever faster waves."""
    basis = adjustment.layout.basis
    line = None if basis.periodic else basis.interpolate(lambda x: (x[:, None] - x.min()) / np.ptp(x))
    return [slow_rotation(block, adjustment.moments.raw, line) for block in adjustment.joint.columns.curves]


@dataclass(frozen=True)
class Hat:
    """The projection ``Z Z'`` that stands for the fit, where ``Z = sqrt(w) B U`` is orthonormal.

    Attributes
    ----------
    basis : ndarray
        U, in the joint fit's columns: (columns, k).
    coordinates : ndarray
        ``B' W B U``. A result ``c' scores`` is ``(c' coordinates) Z' noise``, as far as Z spans it.
    apart : ndarray
        The same for effects that are fitted within single groups. They are taken out first.
    effects : ndarray or None
        What absorbed effects add to each column of Z, if it holds them: (effects, k).
    """

    basis: Floats
    coordinates: Floats
    apart: Floats
    effects: Floats | None = None

    @classmethod
    def of(cls, adjustment: Adjustment, edf: float, within: Collection[int] = ()) -> "Hat":
        """Take the other terms' fitted columns, and the curves' slowest up to the whole model's `edf`.

        `within` holds the terms, as numbered in `Block`, that are to be `apart`.
        """
        joint, columns = adjustment.joint, adjustment.joint.columns
        count, gram = columns.nuisance_size, joint.gram[:-1, :-1]
        slow = max(round((edf - joint.leverage[:count].sum()) / len(columns.curves)), 1)
        first = np.isin(
            np.array([block.term for block in columns.others])[columns.owner[:count]], list(within)
        )
        fitted = np.flatnonzero(~first & (joint.leverage[:count] >= FITTED_FROM))
        others = np.eye(count)[:, np.append(np.flatnonzero(first), fitted)]
        chosen = block_diag(others, *(rotation[:, :slow] for rotation in curve_rotations(adjustment)))
        kept, factor = independent(chosen.T @ gram @ chosen)
        basis, apart = whiten(factor, chosen[:, kept].T).T, kept < first.sum()
        return cls(basis[:, ~apart], gram @ basis[:, ~apart], gram @ basis[:, apart])

    def columns(self, adjustment: Adjustment) -> list[Residuals]:
        """Return the columns of ``B U``, in the form that the passes over the rows take."""
        to_raw = adjustment.joint.columns.to_raw
        columns = [Residuals.centred(to_raw(column), adjustment.moments) for column in self.basis.T]
        if self.effects is None:
            return columns
        return [replace(z, effects=z.effects - more) for z, more in zip(columns, self.effects.T, strict=True)]

    def with_effects(self, source: Source, adjustment: Adjustment) -> "Hat":
        """Return the hat with columns for the absorbed effects, as if they were not absorbed."""
        gram = source.total(partial(_effects_gram, adjustment.layout), "groups")
        kept, factor = independent(gram)
        effects = whiten(factor, np.eye(len(gram))[kept]).T
        after, before = ((0, 0), (0, len(kept))), ((0, 0), (self.basis.shape[1], 0))
        return Hat(
            np.pad(self.basis, after), np.pad(self.coordinates, after), self.apart, np.pad(effects, before)
        )

    def sums(
        self, source: Source, adjustment: Adjustment, raw: Floats, grouping: Grouping, scale: RowScale
    ) -> Floats:
        """Turn the groups' sums of the `raw` columns times `scale` into those of ``B U``: (groups, k)."""
        sums: Floats = raw @ adjustment.joint.columns.to_raw(self.basis)
        if self.effects is not None:
            crossed = partial(
                crossed_sums,
                adjustment.layout,
                Effects.of(adjustment.layout.terms),
                grouping,
                scale,
                len(raw),
            )
            sums += source.total(crossed, "groups") @ self.effects
        return sums

    def removed_from(self, residuals: Residuals, adjustment: Adjustment) -> Residuals:
        """Return the residuals less their projection. Those of a fixed model do not change."""
        columns, moments = adjustment.joint.columns, adjustment.moments
        scores = columns.from_raw(moments.gram @ residuals.combination)[:-1]
        fitted = columns.to_raw(self.basis @ (scores @ self.basis))
        return Residuals.centred(residuals.combination - fitted, moments)


def has_few_effects(adjustment: Adjustment) -> bool:
    """Tell whether effects are absorbed that could have been columns, so that a `Hat` should hold them."""
    terms = adjustment.layout.terms
    if not terms.absorbed or terms.random:
        return False
    size = Effects.of(terms).size
    return size < ABSORB_FROM and size * adjustment.moments.rows <= MOST_EFFECT_ROWS


def _effects_gram(layout: Layout, rows: Rows) -> Floats:
    design = matrix(Effects.of(layout.terms).terms, rows)
    return np.asarray((design.T @ design.multiply(layout.weights(rows)[:, None])).toarray())


def cautious_residuals(
    adjustment: Adjustment, coefficients: Floats, edf: float, working: Floats
) -> Residuals:
    """Return the residuals of the joint fit's columns, with doubtful detail of the curves left in them.

    Detail beyond the `Hat` may be noise that the curve has followed, which a sandwich must see. The share
    ``CLEAR_DETAIL / chi-squared`` of it is put back, with chi-squared under the `working` covariance.
    """
    joint, hat = adjustment.joint, Hat.of(adjustment, edf)
    curves = coefficients * (np.arange(len(coefficients)) >= joint.columns.nuisance_size)
    detail = curves - hat.basis @ (curves @ hat.coordinates)
    squares, variance = detail @ joint.gram[:-1, :-1] @ detail, detail @ working @ detail
    doubt = 1.0 if squares**2 <= CLEAR_DETAIL * abs(variance) else CLEAR_DETAIL * variance / squares**2
    return Residuals.of(joint.columns.to_raw(coefficients - doubt * detail), adjustment.moments)
