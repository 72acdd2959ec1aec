"""The test that the curves of ``s(x, by=g)`` have one shape, whatever their heights."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from addcomp.arrays import Floats
from addcomp.framework.orthonormal import orthonormalise
from addcomp.inference.small_sample import robust_scores
from addcomp.inference.tests import DIMENSIONS, DISTINCT, TestResult, alternatives, minimum_p
from addcomp.moments.profile import Tallies
from addcomp.projection.oblique import Projection
from addcomp.solution import Solution
from addcomp.tolerances import TINY

MOST_SCORES = 150
"""Dimensions of the largest alternative: with 50 curves, three functions each. Its null draws take 50 ms."""

COMMON_FLOOR = 1e-6
"""Share of a common curve's length that may stay in the alternatives: too little for any signal to show."""


def equality_test(solution: Solution) -> TestResult:
    """Test against departures of each curve along a line, then along cosines of rising frequency.

    The null holds every common curve that the basis has, unshrunk, so a rough common shape does no harm.
    The G curves' whitened scores are projected off it, and each function adds G - 1 of them.
    """
    joint, noise, targets = solution.joint, solution.noise, solution.targets
    own = slice(joint.columns.nuisance_size, len(joint.columns))
    projection = Projection.of(joint, own, noise.variance, noise.working)
    to_means = projection.whitening @ projection.information
    widest = max(targets, key=lambda target: target.span.shape[1])
    common = np.vstack([target.coordinates(widest.span) for target in targets])
    vectors = orthonormalise(_unit_columns(to_means @ common), COMMON_FLOOR)
    pooled = replace(widest, tallies=Tallies(*np.sum([target.tallies for target in targets], axis=0)))
    functions = widest.basis.interpolate(lambda x: alternatives(pooled, x))
    first, sizes, start = vectors.shape[1], [], 0
    for stop in DIMENSIONS[(DIMENSIONS * (len(targets) - 1) <= MOST_SCORES)]:
        departures = block_diag(*(target.coordinates(functions[:, start:stop]) for target in targets))
        vectors = orthonormalise(np.hstack([vectors, _unit_columns(to_means @ departures)]), DISTINCT)
        sizes.append(vectors.shape[1] - first)
        start = stop
    rotation = vectors[:, first:].T @ projection.whitening
    if not len(rotation):
        return TestResult("equal", 0.0, 0, 1.0)
    sandwich, degrees = robust_scores(solution, projection, rotation[: max(sizes[0], 1)].T)
    covariance = None if sandwich is None else rotation @ sandwich @ rotation.T
    return minimum_p("equal", rotation @ projection.score, covariance, degrees, np.maximum(sizes, 1))


def _unit_columns(matrix: Floats) -> Floats:
    return np.asarray(matrix / (np.linalg.norm(matrix, axis=0) + TINY))
