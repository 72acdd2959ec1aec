"""Where a curve is lowest or highest."""

from typing import NamedTuple

import numpy as np

from addcomp.arrays import Floats, Indices
from addcomp.inference.bands import DRAWS, POINTS, scale_errors, standard_normals
from addcomp.linear_algebra import root
from addcomp.results.estimands import Estimand
from addcomp.results.grid import occupied
from addcomp.results.model import Curve
from addcomp.results.stretches import spread_over

ZOOMS = 4
"""Most times that the search is narrowed to the stretch in which the extreme may lie."""

SEARCHED = 2000
"""Points at which the estimate is searched, twice over: that finds its place to a millionth of the range."""


class Place(NamedTuple):
    """A value of x with its interval."""

    estimate: float
    lower: float
    upper: float


def lowest(curve: Curve, estimand: Estimand, sign: float, level: float, *, periodic: bool) -> Place:
    """Return where `sign` times the curve is least, and the quantiles of that place over draws of the curve.

    A cycle is cut open opposite the estimate, so the interval's ends may lie outside the period.
    """
    points = spread_over(occupied(curve), SEARCHED)
    for _ in range(2):
        best = int((sign * estimand.value(points)).argmin())
        place, points = float(points[best]), _between_neighbours(points, best, best, SEARCHED)
    if periodic:
        points = place + np.linspace(-0.5, 0.5, POINTS) * np.ptp(curve.ends)
    else:
        points = spread_over(occupied(curve), POINTS)
    for _ in range(ZOOMS):
        found = _lowest_of_draws(estimand, sign, points)
        if np.ptp(found) > POINTS // 5:
            break
        points = _between_neighbours(points, int(found.min()), int(found.max()), POINTS)
    else:
        found = _lowest_of_draws(estimand, sign, points)
    low, high = np.quantile(found, [(1 - level) / 2, (1 + level) / 2], method="nearest")
    lower, upper = _between_neighbours(points, low, high, 2)
    return Place(place, min(float(lower), place), max(float(upper), place))


def _between_neighbours(points: Floats, first: int, last: int, count: int) -> Floats:
    return np.linspace(points[max(first - 1, 0)], points[min(last + 1, len(points) - 1)], count)


def _lowest_of_draws(estimand: Estimand, sign: float, points: Floats) -> Indices:
    """Return the position of each draw's least value. A symmetric root makes them depend on F F' alone."""
    factor = estimand.error(points)
    thin = root(factor @ factor.T)
    normals = (thin / np.linalg.norm(thin, axis=0)).T @ standard_normals(POINTS, DRAWS)
    draws = sign * estimand.value(points)[:, None] + thin @ normals / scale_errors(DRAWS, estimand.degrees)
    return np.asarray(draws.argmin(0))
