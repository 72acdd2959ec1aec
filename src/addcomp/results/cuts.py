"""The sizes of a curve's jumps and kinks, and bands that allow for the doubt about where they are."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from addcomp.arrays import Floats
from addcomp.estimate import Cut
from addcomp.inference.bands import CHUNK
from addcomp.inference.uncertainty import Uncertainty
from addcomp.results import curves
from addcomp.results.estimands import Band, Estimand
from addcomp.results.model import Curve, Model

LEVEL = 0.95
"""The coverage of a size's interval."""

REACH, MARGIN = (0.02, 0.08), 0.15
"""The least share of the range over which a side of a jump and of a kink is read, less a share of that next
to the cut, where the curve is a blend of both sides."""

SPILL = 0.01
"""The share of the range beside a jump's zone in which traces of the jump can show in a derivative."""

MISFIT = 0.07
"""A found kink's size is allowed the change of slope that each side's curvature makes over this share of the
range. A cubic piece that follows a more intricate curve errs by about that at its end."""

DISTINCT = 3.0
"""Standard errors from which a found kink is listed: more than 2, since its place was searched for."""

COLUMNS = ("x", "estimate", "se", "lower", "upper", "x_lower", "x_upper")


@dataclass(frozen=True)
class Zone:
    """A stretch from `low` to `high` that may hold a cut, and the free room `below` and `above` it."""

    low: float
    high: float
    below: float
    above: float

    def continued(self, function: Estimand, x: Floats, *, upper: bool) -> tuple[Floats, Floats]:
        """Return the values and errors at `x` of one side of the function, continued as a line."""
        end, room = (self.high, self.above) if upper else (self.low, -self.below)
        points, run = np.array([end, end + room]), (x - end) / room if room else 0 * x
        weights = np.column_stack([1 - run, run])
        return weights @ function.value(points), weights @ function.error(points)


def zones(stretches: Iterable[tuple[float, float]], ends: tuple[float, float]) -> list[Zone]:
    """Return zones, joined where they overlap. Each side's slope is taken over a zone's width."""
    joined: list[list[float]] = []
    for low, high in sorted(stretches):
        if joined and low <= joined[-1][1]:
            joined[-1][1] = max(joined[-1][1], high)
        else:
            joined.append([low, high])
    room = np.diff([ends[0], *np.ravel(joined), ends[1]])[::2].clip(0).tolist()
    return [
        Zone(low, high, min(high - low, below), min(high - low, above))
        for (low, high), below, above in zip(joined, room, room[1:], strict=False)
    ]


@dataclass(frozen=True)
class Doubt:
    """Widens a band to hold wherever in its zone a cut may be: a point there may be on either side.

    The plain pointwise band is left alone, since its variance weighs the two sides by their probability.
    """

    zones: list[Zone]
    reference: Floats | None
    pointwise: bool

    def __call__(self, function: Estimand, band: Band, *, simultaneous: bool) -> Band:
        """Return the `band` of a `function`, with its limits moved out to those of each possibility."""
        if not (simultaneous or self.pointwise):
            return band
        lower, upper, x = band.lower.copy(), band.upper.copy(), band.x
        critical = np.divide(band.upper - band.estimate, band.se, out=np.zeros(len(x)), where=band.se > 0)

        def admit(index: Any, values: Floats, errors: Floats) -> None:
            half = critical[index] * np.linalg.norm(errors, axis=1)
            lower[index] = np.minimum(lower[index], values - half)
            upper[index] = np.maximum(upper[index], values + half)

        for rows in np.array_split(np.flatnonzero(band.se > 0), 1 + len(x) // CHUNK):
            for zone in self.zones:
                self._admit_zone(function, zone, x, rows, admit)
        return band._replace(lower=lower, upper=upper)

    def _admit_zone(self, function: Estimand, zone: Zone, x: Floats, rows: Any, admit: Any) -> None:
        inside = (zone.low < x[rows]) & (x[rows] < zone.high)
        within, outside, reference = rows[inside], rows[~inside], self.reference
        for upper in (False, True):
            values, errors = zone.continued(function, x[within], upper=upper)
            if reference is None or not zone.low < reference[0] < zone.high:
                admit(within, values, errors)
                continue
            base, base_error = zone.continued(function, reference, upper=upper)
            admit(within, values - base, errors - base_error)
            admit(outside, function.value(x[outside]) - base, function.error(x[outside]) - base_error)
            across = within[(x[within] < reference[0]) == upper]  # the cut lies between the two
            values, errors = zone.continued(function, x[across], upper=not upper)
            admit(across, values - base, errors - base_error)


def with_doubt(found: Estimand, drawn: Iterable[Curve], quantity: curves.Quantity) -> Estimand:
    """Return a function of the `drawn` curves, whose bands allow for their possible cuts."""
    drawn, derivative = list(drawn), quantity.derivative
    cuts = [cut for curve in drawn for cut in curve.finding.cuts if cut.order <= derivative]
    if all(cut.given for cut in cuts):
        return found
    ends = min(curve.ends[0] for curve in drawn), max(curve.ends[1] for curve in drawn)
    pointwise = bool(derivative) or quantity.reference is not None
    stretches = []
    for cut in cuts:
        margin = SPILL * (ends[1] - ends[0]) * (cut.order < derivative and not cut.given)
        stretches.append((max(cut.zone[0] - margin, ends[0]), min(cut.zone[1] + margin, ends[1])))
    return replace(found, doubt=Doubt(zones(stretches, ends), quantity.reference, pointwise))


def size(model: Model, uncertainty: Uncertainty, index: int, cut: Cut) -> Band:
    """Return the curve, or for a kink its slope, just above the cut less that just below it."""
    curve = model.curves[index]
    function = curves.curve(model, uncertainty, index, cut.order if cut.given else 0)
    points, weights = (np.array(cut.zone), np.array([-1.0, 1.0])) if cut.given else _across(curve, cut)
    values = function.value(points)
    seen = 0 < cut.rows_below < curve.counts.sum()
    value, error = weights @ values if seen else np.nan, weights @ function.error(points)
    if cut.order and not cut.given:
        curvature = np.diff(values.reshape(2, 3), 2)[:, 0] / np.diff(points.reshape(2, 3))[:, 0] ** 2
        error = np.append(error, MISFIT * (curve.ends[1] - curve.ends[0]) * np.abs(curvature).sum())
    difference = Estimand(lambda _: np.array([value]), lambda _: error[None], function.degrees)
    return difference.band(np.array([cut.place]), LEVEL, simultaneous=False)


def _across(curve: Curve, cut: Cut) -> tuple[Floats, Floats]:
    """Return points and weights that measure a found cut from outside the stretch in which it may lie.

    Each side is continued to the place: as a line through two points, or for a slope as a parabola.
    """
    low, high = cut.interval if cut.order else cut.zone
    others = [each for each in curve.finding.cuts if each.reported]
    first = max([curve.ends[0]] + [each.interval[1] for each in others if each.place < cut.place])
    last = min([curve.ends[1]] + [each.interval[0] for each in others if each.place > cut.place])
    span, points, weights = curve.ends[1] - curve.ends[0], [], []
    for sign, end, room in ((-1, low, low - first), (1, high, last - high)):
        reach = max(min(max(high - low, REACH[cut.order] * span), room), (high - low) / 10)
        nodes = end + sign * reach * np.linspace(MARGIN, 1, cut.order + 2)
        powers = np.vander((nodes - cut.place) / reach, increasing=True)
        points.append(nodes)
        weights.append(sign * np.linalg.inv(powers)[cut.order] / reach**cut.order)
    return np.concatenate(points), np.concatenate(weights)


def sizes(model: Model, uncertainty: Uncertainty, index: int, order: int) -> list[tuple[Cut, Band]]:
    """Return the reported cuts of one `order` with their sizes. A found kink must differ from none."""
    cuts = (cut for cut in model.curves[index].finding.cuts if cut.reported and cut.order == order)
    sized = ((cut, size(model, uncertainty, index, cut)) for cut in cuts)
    return [(c, band) for c, band in sized if c.given or not order or abs(band.estimate) > DISTINCT * band.se]


def rows_beside(curve: Curve, cut: Cut) -> tuple[int, int]:
    """Return the rows below and above a cut, as far as the next jump or the end."""
    jumps = [each.rows_below for each in curve.finding.cuts if each.reported and not each.order]
    below = max([0.0] + [rows for rows in jumps if rows < cut.rows_below])
    above = min([curve.counts.sum()] + [rows for rows in jumps if rows > cut.rows_below])
    return round(cut.rows_below - below), round(above - cut.rows_below)


def table(model: Model, uncertainty: Uncertainty, index: int, order: int) -> dict[str, Any]:
    """Return the columns of `Fit.jumps` or `Fit.kinks` for one curve."""
    found, variable = sizes(model, uncertainty, index, order), model.layout.terms.target.variables[0]
    numbers = np.array([[*np.ravel(band), *cut.interval] for cut, band in found]).reshape(-1, len(COLUMNS))
    rows = np.array([rows_beside(model.curves[index], cut) for cut, _ in found], np.int64).reshape(-1, 2)
    columns: dict[str, Any] = {
        name: model.schema.from_numbers(variable, values) if name.startswith("x") else values
        for name, values in zip(COLUMNS, numbers.T, strict=True)
    }
    given = np.array([cut.given for cut, _ in found], np.bool_)
    return columns | {"rows_below": rows[:, 0], "rows_above": rows[:, 1], "given": given}
