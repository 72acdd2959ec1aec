"""How much the other terms inflate the variance of the curve."""

import numpy as np

from addcomp.arrays import Floats, Indices
from addcomp.averaging.priors import cycles
from addcomp.linear_algebra import independent, submatrix, whiten
from addcomp.projection.joint import Joint
from addcomp.projection.oblique import others_factor
from addcomp.projection.target import Target
from addcomp.tolerances import NEGLIGIBLE, RANK, ROUNDING


def variance_inflation(
    joint: Joint, target: Target, labels: dict[int, str], absorbed: str | None
) -> tuple[tuple[str, float], ...]:
    """Return the inflation from each term alone, then from all together.

    Each is the largest over cubic curves of the variance with the term over that without: the
    squared norm of the oblique projector on them. An `absorbed` factor is in every comparison.
    """
    own, functions = target.projection.own, _slow_curves(target)
    count, owner = (
        joint.columns.nuisance_size,
        np.array([block.term for block in joint.columns.blocks])[joint.columns.owner],
    )
    cross = joint.gram[:count, own] @ functions
    alone = functions.T @ joint.gram[own, own] @ functions
    constant = np.flatnonzero(joint.columns.owner[:count] == 0)

    def information(others: Indices) -> Floats:
        """Return ``X'X - X'W (W'W + penalty)^-1 W'X``, for the slow curves X and the columns W."""
        explained = whiten(others_factor(joint, others), cross[others])
        return alone - explained.T @ explained

    base = information(constant)
    results = [
        (
            label,
            _largest_ratio(base, information(np.union1d(constant, np.flatnonzero(owner[:count] == term)))),
        )
        for term, label in labels.items()
        if (owner[:count] == term).any()
    ]
    if absorbed is not None:
        raw = functions.T @ target.mean_squares @ functions * target.tallies.weight.sum()
        results.append((absorbed, _largest_ratio(raw, base)))
        base = raw
    return (*results, ("all other terms", _largest_ratio(base, information(np.arange(count)))))


def _slow_curves(target: Target) -> Floats:
    """Return powers 1 to 3, or a periodic curve's first harmonic, in the target's columns; (p, 3 or 2)."""
    basis = target.basis

    def curves(x: Floats) -> Floats:
        if basis.periodic:
            return cycles((x - basis.edges[0]) / (basis.edges[-1] - basis.edges[0]), 2)
        return np.asarray((2 * target.unit(x)[:, None] - 1) ** np.arange(1, 4))

    return target.coordinates(basis.interpolate(curves))


def _largest_ratio(before: Floats, after: Floats) -> float:
    """Return the largest ``b' before b / b' after b``: a generalised eigenvalue of two informations.

    Curves that the rows cannot tell from earlier ones, as when x has two values, are left out.
    """
    kept, factor = independent(before, 10 * NEGLIGIBLE / RANK * before.diagonal())
    shares = np.linalg.eigvalsh(whiten(factor, whiten(factor, submatrix(after, kept)).T))
    return float(1 / max(shares.min(initial=1.0), ROUNDING))
