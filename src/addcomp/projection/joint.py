"""The joint least-squares fit of all terms, from which the sizes or penalties of the other terms come."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from addcomp._kernels.ridge import invert, solve_inverted
from addcomp.arrays import Floats
from addcomp.design.columns import Columns, Kind
from addcomp.linear_algebra import cholesky, plus_diagonal
from addcomp.tolerances import RANK, VARIANCE_FLOOR

LEAST_RIDGE = RANK / 10
"""The ridge that every wave has, as a share of its squared norm."""


@dataclass(frozen=True)
class Joint:
    """Penalised least squares on `columns`.

    Attributes
    ----------
    gram : ndarray
        Of the columns and, last, the response.
    penalty : ndarray
        The ridge on each column: the noise variance over its prior variance.
    factor, inverse_factor : ndarray
        L and ``L^-1``, where ``L L' = gram + diag(penalty)``.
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
    factor: Floats
    inverse_factor: Floats
    coefficients: Floats
    spread: Floats
    spare: float
    variance: float

    @classmethod
    def of(
        cls, columns: Columns, gram: Floats, penalty: Floats, rows: int, known: float | None = None
    ) -> "Joint":
        """Solve ``(B'B + diag(penalty)) b = B'z``; `rows` is the number of rows less absorbed levels.

        The residual sum of squares is ``z'z - b'B'z - b' diag(penalty) b``, and it has the rows less the
        columns' leverages as its degrees of freedom. A `known` variance takes the place of their ratio.
        """
        # Waves that are all but dependent on the rows would defeat the factor without this faint ridge.
        penalty = np.maximum(
            penalty, LEAST_RIDGE * np.maximum(gram.diagonal()[:-1], 1.0) * (columns.frequency > 0)
        )
        factor = penalised_factor(gram[:-1, :-1], penalty)
        inverse = invert(factor)
        coefficients, spread, explained = solve_inverted(inverse, gram[-1, :-1])
        spare = max(rows - len(penalty) + float(penalty @ spread), 1.0)
        squares = float(gram[-1, -1] - explained - penalty @ coefficients**2)
        return cls(
            columns,
            gram,
            penalty,
            factor,
            inverse,
            coefficients,
            spread,
            spare,
            known or max(squares / spare, VARIANCE_FLOOR),
        )

    @property
    def leverage(self) -> Floats:
        """The effective degrees of freedom of each column."""
        return 1 - self.penalty * self.spread

    @property
    def smooth_edf(self) -> tuple[tuple[str, float], ...]:
        """The label and the effective degrees of freedom of each smooth term but the target."""
        blocks, sums = self.columns.blocks, np.bincount(self.columns.owner, self.leverage)
        return tuple(
            (b.label, float(edf)) for b, edf in zip(blocks, sums, strict=False) if b.kind is Kind.SMOOTH
        )


def penalised_factor(gram: Floats, penalty: Floats | float) -> Floats:
    """Return the Cholesky factor of `gram` with `penalty` added to its diagonal."""
    return cholesky(plus_diagonal(gram, penalty).T, overwrite=True)


class Policy(Protocol):
    """How the joint fit keeps the smooth terms from following the noise."""

    @property
    def penalises(self) -> bool:
        """Whether the optional columns get a penalty, so that they may outnumber the rows."""

    def given(self, variance: float | None) -> "Policy":
        """Return the policy for a noise variance that a family fixes."""

    def fit(self, columns: Columns, gram: Floats, rows: int, start: Floats | None = None) -> Joint:
        """Fit `columns`, or some of them. `start` holds penalties from an earlier fit."""
