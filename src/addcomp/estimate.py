"""What either estimator returns for one curve."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from addcomp.arrays import Floats
from addcomp.design.piecewise import Piecewise


@dataclass(frozen=True)
class Cut:
    """A place at which a curve may jump (`order` 0) or its slope may (`order` 1).

    Attributes
    ----------
    interval, zone : (float, float)
        A 95% interval for the place, and points that are all but surely on either side of it.
    reported, given : bool
        Whether it is listed, or else only allowed for in bands; and whether the user gave it.
    """

    order: int
    place: float
    interval: tuple[float, float]
    zone: tuple[float, float]
    probability: float
    rows_below: float
    reported: bool
    given: bool = False


@dataclass(frozen=True)
class Finding:
    """What was found about a curve.

    Attributes
    ----------
    description : str
        The selected model, or the kind of curve with the most weight.
    edf : float
        Effective degrees of freedom, without the constant.
    weights : tuple of (str, float)
        The weights of "flat", "linear", "smooth" and "with breaks"; empty after selection.
    breaks : tuple of float
        Where the curve probably jumps, apart from any given places.
    cuts : tuple of Cut
        Every given or possible jump and kink.
    """

    description: str
    edf: float
    weights: tuple[tuple[str, float], ...] = ()
    breaks: tuple[float, ...] = ()
    cuts: tuple[Cut, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class Error:
    """An estimate's error: ``smoother @ (noise in the score)``, plus independent parts.

    `rest` is the covariance of a part in the target's coordinates, and each of `others` has
    columns with independent standard normal coefficients. An `exact` estimate is least squares on a
    model that was fixed beforehand. `passed_on` adds to `rest` in the other terms' coefficients only.
    """

    smoother: Floats
    rest: Floats
    others: tuple[Piecewise, ...] = ()
    exact: bool = False
    passed_on: Floats | float = 0.0


@dataclass(frozen=True)
class Estimate:
    """A centred `curve` in the design's units, with the nearest `coefficients` of the target's columns.

    `error` is computed on demand, since a fit is often made without bands.
    """

    curve: Piecewise
    coefficients: Floats
    finding: Finding
    error: Callable[[], Error]
    path: dict[str, Any] | None = None
