"""A curve, or the gap between two, with its band at given points."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from addcomp.arrays import Floats
from addcomp.errors import AddcompError
from addcomp.inference.bands import half_widths
from addcomp.inference.uncertainty import Uncertainty
from addcomp.limits import MAX_GRID
from addcomp.moments.threads import serial_blas
from addcomp.results.model import Model


@dataclass(frozen=True)
class BandSettings:
    """The arguments of `Fit.curve` that shape a band; `reference` holds one number."""

    level: float
    simultaneous: bool
    derivative: int
    reference: Floats | None

    @classmethod
    def of(
        cls, model: Model, level: float, simultaneous: bool, derivative: int, reference: Any
    ) -> "BandSettings":
        """Check a user's arguments."""
        if not (isinstance(level, Real) and 0 < level < 1):
            raise AddcompError(f"level must lie strictly between 0 and 1, such as 0.95, but it is {level!r}.")
        if derivative not in (0, 1, 2):
            raise AddcompError(f"derivative must be 0, 1 or 2, not {derivative!r}.")
        point = None
        if reference is not None:
            if derivative:
                raise AddcompError(
                    "A derivative does not depend on a reference value; give only one of the two."
                )
            point = model.schema.to_numbers(model.layout.terms.target.variables[0], reference)
            if len(point) != 1 or np.isnan(point[0]):
                raise AddcompError(f"reference must be one value of {model.target}, not {reference!r}.")
        return cls(float(level), bool(simultaneous), int(derivative), point)


class Band(NamedTuple):
    """The columns of `Fit.curve`, with x as plain numbers."""

    x: Floats
    estimate: Floats
    se: Floats
    lower: Floats
    upper: Floats


def curve_band(model: Model, uncertainty: Uncertainty, index: int, x: Floats, settings: BandSettings) -> Band:
    """Return curve number `index` at `x`."""
    function, spread, order = model.curves[index].function, uncertainty.spreads[index], settings.derivative
    return _band(lambda x: function(x, order), lambda x: spread(x, order), x, uncertainty.degrees, settings)


def gap_band(
    model: Model, uncertainty: Uncertainty, pair: tuple[int, int], x: Floats, settings: BandSettings
) -> Band:
    """Return the first curve of `pair` less the second, with their groups' main effects."""
    (a, b), curves, spreads, offsets = pair, model.curves, uncertainty.spreads, uncertainty.offsets
    shared = len(spreads[a].offset)

    def gap(x: Floats) -> Floats:
        return np.asarray(curves[a].function(x) - curves[b].function(x) + offsets[a] - offsets[b])

    def error(x: Floats) -> Floats:
        one, other = spreads[a](x), spreads[b](x)
        one[:, :shared] += spreads[a].offset - spreads[b].offset - other[:, :shared]
        return np.hstack([one, other[:, shared:]])

    return _band(gap, error, x, uncertainty.degrees, settings)


def _band(
    estimate: Callable[[Floats], Floats],
    error: Callable[[Floats], Floats],
    x: Floats,
    degrees: float,
    settings: BandSettings,
) -> Band:
    if len(x) > MAX_GRID:
        raise AddcompError(f"A band takes at most {MAX_GRID:,} points, not {len(x):,}.")
    base, base_error = np.zeros(1), np.zeros(1)
    if settings.reference is not None:
        base, base_error = estimate(settings.reference)[0], error(settings.reference)[0]
    with serial_blas():
        errors, half = half_widths(
            lambda x: error(x) - base_error, x, settings.level, degrees, simultaneous=settings.simultaneous
        )
    centre = np.where(np.isnan(x), np.nan, estimate(x)[:, 0] - base)
    return Band(x, centre, errors + 0 * centre, centre - half, centre + half)
