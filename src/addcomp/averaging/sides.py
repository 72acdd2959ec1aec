"""What jumps and kinks at given places add to the smooth average. The notation is that of `candidates`."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from addcomp._kernels.moments import SUBCELLS
from addcomp.arrays import Floats
from addcomp.averaging import spectra
from addcomp.averaging.priors import Family, Priors
from addcomp.design.basis import Basis
from addcomp.design.cuts import by_side, cut_polynomials, last_knots
from addcomp.design.jumps import JUMP_KNOTS, step_columns
from addcomp.estimate import Cut
from addcomp.inputs.terms import Smooth
from addcomp.projection.target import Target
from addcomp.tolerances import NEGLIGIBLE

WIDE = 1e6
"""A free coefficient's prior variance over the curve's: it is not shrunk, yet defined without rows."""

NEAR_CUTS = ((3.0, ((0.5, 0.1), (1.5, 0.5), (2.5, 0.5))), (8.0, ((2.5, 1.0),)))
"""Scales, by how much faster a curve may change at a cut than a whole range away, and on each the smoothness
and weight of Matern priors. Smoother priors, or one curve for both sides, carry a shape from afar up to the
cut: with them an interval covered half the jumps of one design. From benchmarks/discontinuities.py."""


def sided_dictionary(target: Target) -> tuple[Floats, Priors]:
    """Return functions and priors as `dictionary` does, under which neighbouring sides are independent."""
    basis, count = target.basis, min(target.basis.size, 24 + int(2 * target.degrees))
    line = (basis.centres - basis.edges[0]) / np.ptp(basis.edges)
    functions = [line[:, None]]
    families: list[Family] = [(NEGLIGIBLE, [(0, np.ones(1))])]
    for scale, (stretch, members) in enumerate(NEAR_CUTS):
        sines = basis.interpolate(partial(_sines_near_cuts, target, stretch, count))
        functions.append(by_side(basis, sines, 2))
        for smoothness, weight in members:
            spreads = spectra.matern(spectra.frequencies(count), smoothness).repeat(2)
            families.append((weight, [(1 + 2 * count * scale, spreads)]))
    return np.hstack(functions), Priors.of(families)


def _sines_near_cuts(target: Target, stretch: float, count: int, x: Floats) -> Floats:
    """Return sines on the scale whose slope is ``1 / (1 + stretch * distance to the nearest cut)``."""
    cuts, unit = target.unit(np.array([place for place, _ in target.basis.cuts])), target.unit(x)
    middles = (cuts[:-1] + cuts[1:]) / 2
    nearest = middles.searchsorted(unit)
    starts, distance = (
        np.append(0, 2 * np.log1p(stretch * (middles - cuts[:-1])).cumsum()),
        unit - cuts[nearest],
    )
    scale = starts[nearest] + np.sign(distance) * np.log1p(stretch * np.abs(distance))
    return spectra.sines(((scale - scale.min()) / np.ptp(scale))[:, None], count)


def given_cuts(target: Target, term: Smooth) -> tuple[Cut, ...]:
    """Return the term's jumps and kinks. Each zone runs from just below the cut's knots to its place."""
    basis, cuts = target.basis, []
    for last, (place, lowest) in zip(last_knots(basis), basis.cuts, strict=True):
        zone = _just_below(basis, last, lowest), place
        rows = float(target.tallies.count[: last * SUBCELLS].sum())
        orders = [order for order, places in enumerate((term.jumps, term.kinks)) if place in places]
        cuts += [Cut(order, place, (place, place), zone, 1.0, rows, True, given=True) for order in orders]
    return tuple(cuts)


def _just_below(basis: Basis, last: int, order: int) -> float:
    return float(np.nextafter(basis.edges[last + 1 + order - JUMP_KNOTS], -np.inf))


def lowered_at_cuts(target: Target, allowance: Floats, expected: Floats) -> Floats:
    """Return the `allowance` A for bias, lowered so that each cut's size gets only the `expected`.

    The priors expect more detail near a cut than most curves have, so nothing need be added there.
    With l'b the size, the part of the bias that is correlated with it is ``A l l'b / l'A l``.
    """
    basis = target.basis
    for last, (place, order) in zip(last_knots(basis), basis.cuts, strict=True):
        below, above = basis.evaluate(np.array([_just_below(basis, last, order), place]), target.span, order)
        size = above - below
        along = allowance @ size
        if (variance := size @ along) > (wanted := max(size @ expected @ size, 0)):
            allowance = allowance - (1 - wanted / variance) * np.outer(along, along) / variance
    return allowance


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
