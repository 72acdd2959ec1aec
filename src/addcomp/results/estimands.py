"""A function of x that a fit estimates, with its error: a curve, a gap between two, an adjusted mean."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from addcomp.arrays import Floats
from addcomp.errors import AddcompError
from addcomp.families.links import IDENTITY, Link
from addcomp.inference.bands import CHUNK, half_widths
from addcomp.limits import MAX_GRID, MAX_MATRIX
from addcomp.moments.threads import serial_blas
from addcomp.tolerances import TINY


class Band(NamedTuple):
    """The columns of `Fit.curve`, with x as plain numbers."""

    x: Floats
    estimate: Floats
    se: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class Estimand:
    """An estimated function and its error.

    Attributes
    ----------
    value : callable
        From points to the estimates there, shape (points,).
    error : callable
        From points to F, shape (points, k), such that the estimates have the covariance ``F F'``.
    degrees : float
        Degrees of freedom for t quantiles.
    doubt : callable or None
        Widens a band near the function's possible jumps.
    link : Link
        The above are on its scale, and what is reported is its inverse of them. Limits and draws are
        transformed, and standard errors are by the delta method.
    """

    value: Callable[[Floats], Floats]
    error: Callable[[Floats], Floats]
    degrees: float
    link: Link = IDENTITY
    doubt: Callable[..., Band] | None = field(default=None, kw_only=True)

    def relative_to(self, reference: Floats | None) -> "Estimand":
        """Return the function less its value at the one point in `reference`, if there is any."""
        if reference is None:
            return self
        base, base_error = self.value(reference), self.error(reference)
        return replace(self, value=lambda x: self.value(x) - base, error=lambda x: self.error(x) - base_error)

    def through(self, link: Link) -> "Estimand":
        """Return the same function, with its band and draws made on the scale of `link`."""

        def error(x: Floats) -> Floats:
            return np.asarray(self.error(x) / (link.slope(link.of(self.value(x))) + TINY)[:, None])

        return (
            self
            if link is IDENTITY
            else Estimand(lambda x: link.of(self.value(x)), error, self.degrees, link)
        )

    def band(self, x: Floats, level: float, *, simultaneous: bool) -> Band:
        """Return the estimates at `x`, with a band."""
        if len(x) > MAX_GRID:
            raise AddcompError(f"A band takes at most {MAX_GRID:,} points, not {len(x):,}.")
        with serial_blas():
            errors, half = self.half_widths(x, checked_level(level), simultaneous=simultaneous)
        centre = np.where(np.isnan(x), np.nan, self.value(x))
        band = Band(x, centre, errors, centre - half, centre + half)
        if self.doubt is not None:
            band = self.doubt(self, band, simultaneous=simultaneous)
        estimate, lower, upper = map(self.link.inverse, (centre, band.lower, band.upper))
        return Band(x, estimate, errors * self.link.slope(centre) + 0 * centre, lower, upper)

    def half_widths(self, x: Floats, level: float, *, simultaneous: bool) -> tuple[Floats, Floats]:
        """Return the standard errors and the band's half widths."""
        return half_widths(self.error, x, level, self.degrees, simultaneous=simultaneous)

    def covariance(self, x: Floats) -> Floats:
        """Return the covariance of the estimates at `x`."""
        _check_entries(len(x), len(x))
        factor = self.error(x) * (self.link.slope(self.value(x)) + 0 * x)[:, None]
        return np.asarray(factor @ factor.T)

    def draws(self, x: Floats, size: int, random: np.random.Generator) -> Floats:
        """Return normal draws about the estimates, shape (size, points)."""
        if not (isinstance(size, Integral) and size > 0):
            raise AddcompError(f"size must be a positive whole number, not {size!r}.")
        count = self.error(x[:0]).shape[1]
        _check_entries(size, max(len(x), count))
        normals = random.standard_normal((size, count))
        chunks = np.array_split(x, 1 + len(x) // CHUNK)
        errors = np.hstack([normals @ self.error(chunk).T for chunk in chunks])
        return self.link.inverse(errors + self.value(x) + 0 * x)


def _check_entries(rows: int, columns: int) -> None:
    if rows * columns > MAX_MATRIX:
        raise AddcompError(
            f"{rows:,} by {columns:,} numbers exceed the limit of {MAX_MATRIX:,}. Ask for fewer."
        )


def checked_level(level: float) -> float:
    """Return the coverage that a user asked for."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise AddcompError(f"level must lie strictly between 0 and 1, such as 0.95, but it is {level!r}.")
    return float(level)
