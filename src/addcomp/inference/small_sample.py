"""A noise model's small-sample correction, applied to the results and to the tests."""

import numpy as np
from scipy.linalg import block_diag

from addcomp.arrays import Floats
from addcomp.inference.tests import LEAST_SHARE, alternatives
from addcomp.linear_algebra import independent, whiten
from addcomp.noise.correction import equivalent_degrees, quadratic
from addcomp.projection.oblique import Projection
from addcomp.projection.target import Target
from addcomp.solution import Solution

PROBES = np.linspace(0.04, 0.96, 12)
"""Quantiles of x at which a curve's correction is found. Its bands take the mean."""

SLOW_TESTS = 3
"""The alternatives that have most of a test's level."""


def corrected(
    solution: Solution, maps: Floats, modelled: Floats, conventional: Floats | None
) -> tuple[Floats, float, Floats]:
    """Return the results' robust covariance, the curves' degrees of freedom, and each later result's.

    `maps` takes the scores to the curves' coefficients and then to other results, whose covariance is
    `modelled` under the noise model. `conventional` is their uncorrected sandwich, for a fixed model.
    """
    correction, most = solution.correction, solution.noise.degrees
    assert correction is not None
    probes = _probes(solution)
    size = probes.shape[1]
    (missed, degrees), (own_missed, own) = (
        correction.pooled(probes @ maps[:size]),
        correction.each(maps[size:]),
    )
    share = np.sqrt(np.append(np.full(size, missed), own_missed))
    robust = maps @ correction.covariance @ maps.T + share[:, None] * modelled * share
    # A two-way sandwich can give a factor's effect a negative variance.
    robust += np.diag(
        (modelled - robust).diagonal() * (robust.diagonal() < 0) * (np.arange(len(maps)) >= size)
    )
    degrees, own = min(degrees, most), np.minimum(own, most)
    if conventional is None or not correction.conventional:
        return robust, degrees, own
    void = conventional.diagonal() < LEAST_SHARE * robust.diagonal()
    conventional = conventional + np.diag((robust - conventional).diagonal() * void)
    wanted, reported = (
        np.asarray(quadratic(probes, each[:size, :size]).sum()) for each in (robust, conventional)
    )
    degrees = float(equivalent_degrees(np.array(degrees), wanted, reported))
    own = equivalent_degrees(own, robust.diagonal()[size:], conventional.diagonal()[size:])
    return conventional, min(degrees, most), np.minimum(own, most)


def _probes(solution: Solution) -> Floats:
    """Return the map from all curves' coefficients to their values at `PROBES`."""
    return np.asarray(block_diag(*(t.basis.evaluate(_quantiles(t), t.span) for t in solution.targets)))


def _quantiles(target: Target) -> Floats:
    return np.asarray(target.marginal.values[np.searchsorted(target.marginal.ranks, PROBES * target.rows)])


def for_tests(solution: Solution, target: Target) -> tuple[Floats | None, float]:
    """Return the robust covariance of a curve's score, if there is one, and its degrees of freedom.

    The correction is the mean over those of the slowest alternatives that were fitted.
    """
    projection = target.projection
    if solution.correction is None:
        return robust_scores(solution, projection, projection.information[:, :0])
    count = int(np.clip(round(np.mean([each.finding.edf for each in solution.estimates])), 1, SLOW_TESTS))
    slow = target.coordinates(target.basis.interpolate(lambda x: alternatives(target, x)[:, :count]))
    kept, factor = independent(slow.T @ projection.information @ slow)
    return robust_scores(solution, projection, whiten(factor, slow[:, kept].T).T if len(kept) else slow)


def robust_scores(solution: Solution, projection: Projection, probes: Floats) -> tuple[Floats | None, float]:
    """Return the same for any `projection`, corrected along the combinations of its score in `probes`."""
    correction, noise = solution.correction, solution.noise
    if solution.sandwich is None:
        return None, noise.degrees
    if correction is None:
        return projection.score_covariance(solution.sandwich), noise.degrees
    assert noise.working is not None
    missed, degrees = correction.pooled((projection.adjusted @ probes).T)
    return projection.score_covariance(correction.covariance + missed * noise.working), min(
        degrees, noise.degrees
    )
