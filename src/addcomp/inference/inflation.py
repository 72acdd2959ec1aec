"""How much the other terms inflate the variance of the curve."""

import numpy as np

from addcomp.arrays import Floats, Indices
from addcomp.averaging.priors import cycles
from addcomp.linear_algebra import independent, submatrix, whiten
from addcomp.projection.joint import Joint
from addcomp.projection.oblique import others_factor
from addcomp.projection.target import Target


def variance_inflation(
    joint: Joint, target: Target, labels: dict[int, str], absorbed: str | None
) -> tuple[tuple[str, float], ...]:
    """Return the inflation from each term alone, then from all together.

    Each is the largest over cubic curves of the variance with the term over that without: the
    squared norm of the oblique projector on them. An `absorbed` factor is in every comparison.
    """
    edges, own = target.basis.edges, target.projection.own

    def slow(x: Floats) -> Floats:
        if target.basis.periodic:
            return cycles((x - edges[0]) / (edges[-1] - edges[0]), 2)
        return (2 * target.unit(x)[:, None] - 1) ** np.arange(1, 4)

    functions = target.coordinates(target.basis.interpolate(slow))
    count, owner = (
        joint.columns.nuisance_size,
        np.array([block.term for block in joint.columns.blocks])[joint.columns.owner],
    )
    cross = joint.gram[:count, own] @ functions
    alone = functions.T @ joint.gram[own, own] @ functions
    constant = np.flatnonzero(joint.columns.owner[:count] == 0)

    def left(others: Indices) -> Floats:
        explained = whiten(others_factor(joint, others), cross[others])
        return alone - explained.T @ explained

    def largest(without: Floats, within: Floats) -> float:
        kept, factor = independent(without, 1e4 * without.diagonal())
        ratios = np.linalg.eigvalsh(whiten(factor, whiten(factor, submatrix(within, kept)).T))
        return float(1 / max(ratios.min(initial=1.0), 1e-12))

    base = left(constant)
    results = [
        (label, largest(base, left(np.union1d(constant, np.flatnonzero(owner[:count] == term)))))
        for term, label in labels.items()
        if (owner[:count] == term).any()
    ]
    if absorbed is not None:
        raw = functions.T @ target.mean_squares @ functions * target.tallies.weight.sum()
        results.append((absorbed, largest(raw, base)))
        base = raw
    return (*results, ("all other terms", largest(base, left(np.arange(count)))))
