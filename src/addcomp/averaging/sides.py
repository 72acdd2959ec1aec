"""What jumps and kinks at given places add to the smooth average. The notation is that of `candidates`."""

from dataclasses import dataclass

import numpy as np

from addcomp.arrays import Floats
from addcomp.averaging.priors import Priors
from addcomp.design.basis import Basis
from addcomp.design.cuts import by_side, cut_polynomials
from addcomp.design.jumps import step_columns
from addcomp.projection.target import Target

WIDE = 1e6
"""A free coefficient's prior variance over the curve's: it is not shrunk, yet defined without rows."""

SHARED = 0.2
"""The prior probability that both sides of a cut bend as one curve, with a level and a slope added."""


def with_sides(basis: Basis, functions: Floats, priors: Priors) -> tuple[Floats, Priors]:
    """Add a twin of each prior, under which neighbouring sides of the basis' cuts are independent."""
    if not basis.cuts:
        return functions, priors
    twins = Priors(
        np.append(priors.first, functions.shape[1] + 2 * priors.first),
        np.append(priors.bounds, priors.bounds[-1] + 2 * priors.bounds[1:]),
        np.append(priors.spreads, priors.spreads.repeat(2)),
        np.append(SHARED * priors.weights, (1 - SHARED) * priors.weights),
    )
    return np.hstack([functions, by_side(basis, functions, 2)]), twins


def free_columns(target: Target, *, steps: bool) -> Floats:
    """Return a level and a slope for each side of a cut, and if `steps`, a step at each found jump."""
    basis = target.basis
    columns = step_columns(basis) if steps else np.empty((basis.size, 0))
    if basis.cuts:
        columns = np.hstack([columns, cut_polynomials(basis, 1)])
    return target.coordinates(columns)


@dataclass(frozen=True)
class Free:
    """Columns S whose coefficients have a flat prior, integrated out of the likelihood.

    With ``M = S (S'HS)^-1 S'`` the rest b of the curve has the `precision` ``H - H M H`` and the `score`
    ``s - H M s``. Given b the whole curve is normal, with mean ``(I - M H) b + M s`` and covariance M.

    Attributes
    ----------
    covariance, transfer : ndarray, shape (p, p)
        M, and ``I - M H``.
    shift : ndarray, shape (p,)
        ``M s``.
    edf, occam_penalty : float
        What the columns add to each. The penalty is ``log det(I + v S'HS) / 2``, as under the density
        at 0 of a prior of variance v.
    """

    precision: Floats
    score: Floats
    covariance: Floats
    transfer: Floats
    shift: Floats
    edf: float
    occam_penalty: float

    @classmethod
    def of(cls, columns: Floats, precision: Floats, score: Floats, variance: float) -> "Free":
        """Integrate out the `columns` (p, q), whose coefficients have about this `variance`."""
        values, vectors = np.linalg.eigh(columns.T @ precision @ columns)
        values = np.maximum(values, 0)
        root = columns @ vectors / np.sqrt(values + 1 / (WIDE * variance))
        cross, fitted = precision @ root, root.T @ score
        return cls(
            precision - cross @ cross.T,
            score - cross @ fitted,
            root @ root.T,
            np.eye(len(score)) - root @ cross.T,
            root @ fitted,
            float(np.vdot(root, cross)),
            float(np.log1p(variance * values).sum() / 2),
        )

    def mean(self, rest: Floats) -> Floats:
        """Return the whole curve's mean, given that of the rest."""
        return np.asarray(self.transfer @ rest + self.shift)

    def covariances(self, within: Floats, between: Floats) -> tuple[Floats, Floats]:
        """Return the whole curve's covariances within and between candidates, given those of the rest."""
        transfer = self.transfer
        return transfer @ within @ transfer.T + self.covariance, transfer @ between @ transfer.T
