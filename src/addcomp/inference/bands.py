"""Pointwise and simultaneous bands from the error of a curve."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import chdtri, stdtrit

from addcomp.arrays import Floats
from addcomp.design.piecewise import Piecewise

DRAWS = 4000
"""Simulated errors behind a simultaneous band: its critical value is then good to about 1%."""

POINTS = 300
"""Most points over which their maximum is taken."""

CHUNK = 2048


@dataclass(frozen=True)
class Spread:
    """A curve's error, as functions with independent standard normal coefficients.

    The coefficients of `shared` are the same for every curve of a fit. `offset` is what they add to
    the error of the curve's mean level.
    """

    shared: Piecewise
    own: tuple[Piecewise, ...]
    offset: Floats

    def __call__(self, x: Floats, derivative: int = 0) -> Floats:
        """Return the functions at `x`, a column each, the shared ones first."""
        return np.hstack([functions(x, derivative) for functions in (self.shared, *self.own)])


def half_widths(
    error: Callable[[Floats], Floats], x: Floats, level: float, degrees: float, *, simultaneous: bool
) -> tuple[Floats, Floats]:
    """Return the standard errors and the band's half widths at `x`; `error` is like a `Spread`."""
    chunks = np.array_split(x, 1 + len(x) // CHUNK)
    errors = np.concatenate([np.linalg.norm(error(chunk), axis=1) for chunk in chunks])
    critical = float(stdtrit(degrees, (1 + level) / 2))
    points = np.unique(x[errors > 0])
    if simultaneous and len(points) > 1:
        if len(points) > POINTS:
            points = points[np.linspace(0, len(points) - 1, POINTS).astype(np.intp)]
        columns = error(points)
        columns /= np.linalg.norm(columns, axis=1, keepdims=True)
        # The symmetric root does not depend on how the columns were rotated, so neither does the band.
        values, vectors = np.linalg.eigh(columns @ columns.T)
        kept = values > 1e-9 * values[-1]
        normal, scale = standard_normals(POINTS, DRAWS)[: len(points)], scale_errors(DRAWS, degrees)
        draws = (vectors[:, kept] * np.sqrt(values[kept])) @ (vectors[:, kept].T @ normal)
        critical = max(critical, float(np.quantile(np.abs(draws).max(0) / scale, level)))
    return errors, critical * errors


@lru_cache(maxsize=2)
def standard_normals(size: int, count: int) -> Floats:
    """Return seeded standard normal draws. They are shared between calls, so must not be changed."""
    return np.random.default_rng(0).standard_normal((size, count))


def scale_errors(count: int, degrees: float) -> Floats:
    """Return ratios of an estimated to a true standard deviation, at 200 evenly spaced quantiles in turn."""
    degrees = min(degrees, 1e6)
    return np.resize(np.sqrt(chdtri(degrees, np.arange(0.5, 200) / 200) / degrees), count)
