"""The joint least-squares fit of all terms, from which the sizes or penalties of the other terms come."""

from dataclasses import dataclass, replace

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.columns import Columns
from addcomp.linear_algebra import cholesky, invert, submatrix

VARIANCE_FLOOR = 1e-15
"""Rounding error of the residual variance, in units of the response's half range squared."""

AMPLITUDES = np.linspace(0, 1, 26)[:, None]
"""Steps on the log scale between the least and the greatest prior variance."""

ROUNDS = 2
"""Rounds of re-estimating the penalties. More move the risk by under 0.5%."""


@dataclass(frozen=True)
class Joint:
    """Penalised least squares on `columns`.

    Attributes
    ----------
    gram : ndarray
        Of the columns and, last, the response.
    penalty : ndarray
        The ridge on each column: the noise variance over its prior variance.
    inverse_factor : ndarray
        ``L^-1``, where ``L L' = gram + diag(penalty)``.
    spread : ndarray
        The diagonal of ``(L L')^-1``.
    spare : float
        Residual degrees of freedom.
    variance : float
        The residual variance.
    """

    columns: Columns
    gram: Floats
    penalty: Floats
    inverse_factor: Floats
    coefficients: Floats
    spread: Floats
    spare: float
    variance: float

    @classmethod
    def of(cls, columns: Columns, gram: Floats, penalty: Floats, rows: int) -> "Joint":
        """Solve for the coefficients; `rows` is the number of rows less absorbed levels."""
        inverse = invert(penalised_factor(gram[:-1, :-1], penalty))
        rotated = inverse @ gram[-1, :-1]
        coefficients = rotated @ inverse
        spread = np.einsum("ij,ij->j", inverse, inverse)
        spare = max(rows - len(penalty) + penalty @ spread, 1.0)
        squares = gram[-1, -1] - rotated @ rotated - penalty @ coefficients**2
        return cls(
            columns, gram, penalty, inverse, coefficients, spread, spare, max(squares / spare, VARIANCE_FLOOR)
        )

    @property
    def leverage(self) -> Floats:
        """The effective degrees of freedom of each column."""
        return 1 - self.penalty * self.spread


def penalised_factor(gram: Floats, penalty: Floats) -> Floats:
    """Return the Cholesky factor of `gram` with `penalty` added to its diagonal."""
    matrix = gram.copy()
    matrix.reshape(-1)[:: len(matrix) + 1] += penalty
    return cholesky(matrix)


def truncate(columns: Columns, gram: Floats, rows: int) -> Joint:
    """Keep of each other smooth term the leading columns that minimise Mallows' Cp.

    Each term is judged with all other columns still in the model, the whole of the target's among them.
    """
    full = Joint.of(columns, gram, np.zeros(len(columns)), rows)
    kept = np.ones(len(columns) + 1, dtype=np.bool_)
    root, coefficients = full.inverse_factor, full.coefficients
    for block, own in zip(columns.blocks, columns.slices, strict=True):
        if block.term != 0 and (free := np.count_nonzero(block.frequency)):
            backwards = slice(own.stop - 1, own.stop - 1 - free, -1)
            part = root[:, backwards]
            # The rise in the residual sum of squares as the last columns go, one by one.
            whitening = invert(cholesky(part.T @ part))
            scores = whitening @ coefficients[backwards]
            saving = (2 * full.variance - scores**2).cumsum()
            if saving.max() > 0:
                gone = 1 + int(saving.argmax())
                kept[own.stop - gone : own.stop] = False
                # Later terms are judged without these columns, or two that overlap would both go.
                directions = part @ whitening[:gone].T
                overlap = directions.T @ root
                root, coefficients = root - directions @ overlap, coefficients - scores[:gone] @ overlap
    if kept.all():
        return full
    smaller = Joint.of(
        columns.keep(kept), submatrix(gram, np.flatnonzero(kept)), np.zeros(kept.sum() - 1), rows
    )
    # The choice favours columns that fit the noise, so only the full model's variance is unbiased.
    return replace(smaller, variance=full.variance, spare=full.spare)


def first_penalty(columns: Columns, gram: Floats, rows: int) -> Floats:
    """Return light penalties, which still leave most of the rows for the residuals."""
    frequency = columns.frequency
    terms = max(1, int(np.count_nonzero(frequency == 1)))
    left = max(rows - int(np.count_nonzero(frequency == 0)), 1)
    return np.asarray(left / 2 * (frequency / min(left / (4 * terms), 12.0)) ** 4)


def shrink(columns: Columns, gram: Floats, rows: int, penalty: Floats) -> Joint:
    """Improve `penalty` by averaging each term's prior variances over their marginal likelihood.

    Each coefficient's estimate and precision without its own prior are read off the joint fit.
    Treating these as independent makes the likelihood a sum, whose slope is that of REML.
    """
    free = np.flatnonzero(columns.frequency)
    joint = Joint.of(columns, gram, penalty, rows)
    if not len(free):
        return joint
    left = max(rows - len(columns) + len(free), 1)
    owner = columns.owner[free]
    first = np.diff(owner, prepend=-1) > 0
    starts, term = np.flatnonzero(first), first.cumsum() - 1
    frequency = columns.frequency[free]
    shape = (frequency / frequency[starts][term]) ** -4  # that of a cubic smoothing spline
    highest = np.maximum(1 / np.minimum.reduceat(shape, starts), 30)[term]
    floor = 1e-11 * np.maximum(gram.diagonal()[free], 1.0)
    for _ in range(ROUNDS):
        ridge = joint.penalty[free]
        spread = joint.spread[free]
        precision = np.maximum(1 / spread - ridge, 1e-9 * ridge)
        signal = (joint.coefficients[free] / spread) ** 2 / joint.variance
        # From a third of the noise in one coefficient up to the response's range in the fastest.
        low = 0.1 / left
        prior = shape * low * np.exp(np.log(highest / joint.variance / low) * AMPLITUDES)
        gain = 1 + prior * precision
        posterior = prior / gain
        evidence = np.add.reduceat(signal * posterior - np.log(gain), starts, axis=1) / 2
        weight = np.exp(evidence - evidence.max(0))
        weight = (weight / weight.sum(0))[:, term]
        penalty = joint.penalty.copy()
        averaged = np.einsum("cj,cj->j", weight, 1 / gain) / np.einsum("cj,cj->j", weight, posterior)
        penalty[free] = np.clip(averaged, floor, 1e6 * left)
        joint = Joint.of(columns, gram, penalty, rows)
    return joint
