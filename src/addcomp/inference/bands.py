"""Pointwise and simultaneous bands from the error of a curve."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import chdtri, stdtrit

from addcomp.arrays import Floats
from addcomp.design.piecewise import Piecewise
from addcomp.tolerances import RANK, TINY

DRAWS = 4000
"""Simulated errors behind a simultaneous band: its critical value is then good to about 1%."""

POINTS = 300
"""Most points over which their maximum is taken. Its cost grows as their cube."""

CHUNK = 2048
"""Points at which the error's functions are held in memory at once."""

QUANTILES = 200
"""Quantiles that stand for the law of an estimated standard deviation. Each is slow to compute."""

MOST_DEGREES = 1e6
"""Degrees of freedom that stand for any more, infinity included: the scale is then known to 0.1%."""

WINDOW, HIGHEST = np.linspace(-0.2, 0.2, 9), 1.3
"""Places around a point, in units of `Spread.reach`, and the most that its error may be over their median."""


@dataclass(frozen=True)
class Spread:
    """A curve's error, as functions with independent standard normal coefficients.

    The coefficients of `shared` are the same for every curve of a fit. `offset` is what they add to
    the error of the curve's mean level. `reach` is the range that one degree of freedom spans, or 0 if
    derivatives are to be taken as they are.
    """

    shared: Piecewise
    own: tuple[Piecewise, ...]
    offset: Floats
    reach: float = 0.0

    def __call__(self, x: Floats, derivative: int = 0) -> Floats:
        """Return the functions at `x`, a column each, the shared ones first."""
        return self.without_needles(self._values(x, derivative), x, derivative)

    def without_needles(self, factor: Floats, x: Floats, derivative: int) -> Floats:
        """Scale a `factor` of a derivative's error at `x` down where that far exceeds its median nearby.

        The roughest candidates have no derivative, so theirs is as large as a cell or a piece is narrow.
        That says nothing about the slope on the scale that the data resolve.
        """
        if not (derivative and self.reach):
            return factor
        low, high = self.shared.parts[0].basis.edges[[0, -1]]
        nearby = x.clip(low, high) + self.reach * WINDOW[:, None]
        mirrored = 2 * nearby.clip(low, high) - nearby
        own, *sizes = (np.linalg.norm(self._values(each, derivative), axis=1) for each in (x, *mirrored))
        return np.asarray(factor * np.fmin(HIGHEST * np.median(sizes, 0) / (own + TINY), 1)[:, None])

    def _values(self, x: Floats, derivative: int) -> Floats:
        return np.hstack([functions(x, derivative) for functions in (self.shared, *self.own)])


def half_widths(
    error: Callable[[Floats], Floats], x: Floats, level: float, degrees: float, *, simultaneous: bool
) -> tuple[Floats, Floats]:
    """Return the standard errors and the band's half widths at `x`, both of shape (points,).

    `error`, like a `Spread`, gives a factor F of the covariance ``F F'`` at any points. A half width
    is the standard error times a t quantile, or times the quantile of the largest |t| over `x`.
    """
    factors = (error(x[first : first + CHUNK]) for first in range(0, max(len(x), 1), CHUNK))
    errors = np.sqrt(np.concatenate([np.einsum("ij,ij->i", factor, factor) for factor in factors]))
    critical = float(stdtrit(degrees, (1 + level) / 2))
    if simultaneous and len(points := np.unique(x[errors > 0])) > 1:
        if len(points) > POINTS:
            points = points[np.linspace(0, len(points) - 1, POINTS).astype(np.intp)]
        critical = max(critical, _maximum_quantile(error(points), level, degrees))
    return errors, critical * errors


def _maximum_quantile(factor: Floats, level: float, degrees: float) -> float:
    """Return the `level` quantile of ``max |Z_i| / S``, by simulation.

    Z is standard normal with the correlations R of ``factor factor'``, shape (points, points), and
    ``degrees S^2`` is chi-squared. Z is drawn through the symmetric root of R, which does not
    depend on how the factor's columns were rotated, so neither does the band.
    """
    unit = factor / np.linalg.norm(factor, axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(unit @ unit.T)
    kept = values > 10 * RANK * values[-1]
    values, vectors = values[kept], vectors[:, kept]
    draws = (vectors * np.sqrt(values)) @ (vectors.T @ standard_normals(POINTS, DRAWS)[: len(unit)])
    return float(np.quantile(np.abs(draws).max(0) / scale_errors(DRAWS, degrees), level))


@lru_cache(maxsize=2)
def standard_normals(size: int, count: int) -> Floats:
    """Return seeded standard normal draws. They are shared between calls, so must not be changed."""
    return np.random.default_rng(0).standard_normal((size, count))


def scale_errors(count: int, degrees: float) -> Floats:
    """Return `count` values of ``sqrt(chi-squared / degrees)``, at evenly spaced quantiles in turn.

    That is the ratio of an estimated to a true standard deviation.
    """
    degrees = min(degrees, MOST_DEGREES)
    return np.resize(np.sqrt(chdtri(degrees, np.arange(0.5, QUANTILES) / QUANTILES) / degrees), count)
