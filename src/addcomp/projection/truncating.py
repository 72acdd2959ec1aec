"""The paper's policy for the other smooth terms: each keeps some leading columns, unshrunk."""

from dataclasses import dataclass, replace

import numpy as np

from addcomp._kernels.ridge import invert
from addcomp.arrays import Floats, Mask
from addcomp.design.columns import Columns
from addcomp.linear_algebra import cholesky, submatrix
from addcomp.projection.joint import Joint

CP = 2.0
"""Mallows' price of a column, in units of the noise variance."""


@dataclass(frozen=True)
class Truncating:
    """Keep of each other smooth term the leading columns that minimise Mallows' Cp."""

    known: float | None = None
    penalises = False

    def given(self, variance: float | None) -> "Truncating":
        """Return the policy for a known noise variance."""
        return Truncating(variance)

    def fit(self, columns: Columns, gram: Floats, rows: int, start: Floats | None = None) -> Joint:
        """Return least squares on the columns kept."""
        full = Joint.of(columns, gram, np.zeros(len(columns)), rows, self.known)
        kept = _worth_keeping(full)
        if kept.all():
            return full
        index = np.flatnonzero(np.append(kept, True))
        smaller = Joint.of(columns.keep(kept), submatrix(gram, index), np.zeros(kept.sum()), rows)
        # The choice favours columns that fit the noise, so only the full model's variance is unbiased.
        return replace(smaller, variance=full.variance, spare=full.spare)


def _worth_keeping(full: Joint) -> Mask:
    """Judge each term with all other columns still in the model, the whole of the target's among them.

    The coefficients b have covariance ``variance * M'M``. Take a term's b from its last column
    backwards, and whiten them by the Cholesky factor of their part of M'M: the squares are the rises in
    the residual sum of squares as those columns go, one by one.
    """
    columns, root, coefficients = full.columns, full.inverse_factor, full.coefficients
    kept = np.ones(len(columns), dtype=np.bool_)
    # Later terms are judged without the columns that have gone, or two that overlap would both go.
    directions, along, count = np.empty(root.shape), np.empty(len(root)), 0
    for block, own in zip(columns.others, columns.slices, strict=False):
        if optional := np.count_nonzero(block.optional):
            backwards = np.arange(own.stop - 1, own.stop - 1 - optional, -1)
            overlap = directions[:count] @ root[:, backwards]
            part = root[:, backwards] - directions[:count].T @ overlap
            whitening = invert(cholesky(part.T @ part))
            scores = whitening @ (coefficients[backwards] - along[:count] @ overlap)
            saving = (CP * full.variance - scores**2).cumsum()
            if saving.max() > 0:
                gone = 1 + int(saving.argmax())
                kept[own.stop - gone : own.stop] = False
                directions[count:][:gone], along[count:][:gone] = whitening[:gone] @ part.T, scores[:gone]
                count += gone
    return kept
