"""The sizes of a curve's jumps and kinks, and bands that allow for the doubt about where they are."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from addcomp.arrays import Floats, Mask
from addcomp.estimate import Cut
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

MISFIT = 0.06
"""The share of the range over which the curvature beside a found kink counts as error in its size."""

DISTINCT = 3.0
"""Standard errors from which a found kink is listed: more than 2, since its place was searched for."""

COLUMNS = ("x", "estimate", "se", "lower", "upper", "x_lower", "x_upper")


@dataclass(frozen=True)
class Zone:
    """A stretch from `low` to `high` that may hold a cut. Slopes are read over `below` and `above` it."""

    low: float
    high: float
    below: float
    above: float

    def holds(self, x: Floats) -> Mask:
        """Mark the points inside."""
        return (self.low < x) & (x < self.high)

    def continued(self, function: Estimand, x: Floats, *, upper: bool) -> tuple[Floats, Floats]:
        """Return one side of the function continued as a line to `x`, and its error where it enters."""
        end, run = (self.high, self.above) if upper else (self.low, -self.below)
        value, further = function.value(np.array([end, end + run]))
        slope = (further - value) / run if run else 0.0
        return value + slope * (x - end), function.error(np.array([end]))[0]


def zones(stretches: Iterable[tuple[float, float]], ends: tuple[float, float], *, sloped: bool) -> list[Zone]:
    """Join the stretches that overlap. A side's slope is read over a zone's width, if there is half that."""
    joined: list[list[float]] = []
    for low, high in sorted(stretches):
        if joined and low <= joined[-1][1]:
            joined[-1][1] = max(joined[-1][1], high)
        else:
            joined.append([low, high])
    room = np.diff([ends[0], *np.ravel(joined), ends[1]])[::2].tolist()
    return [
        Zone(low, high, *(min(high - low, free) * (sloped and free > (high - low) / 2) for free in beside))
        for (low, high), beside in zip(joined, pairwise(room), strict=True)
    ]


@dataclass(frozen=True)
class Doubt:
    """Widens a band to hold wherever in its zone a cut may be: a point there may be on either side.

    A pointwise band's variance weighs the two sides by their probability already. So it is widened only
    for a `derivative`, which has no jumps to weigh, and between a `reference` and a point in the same zone.
    """

    zones: list[Zone]
    reference: Floats | None
    derivative: bool

    def __call__(self, function: Estimand, band: Band, *, simultaneous: bool) -> Band:
        """Return the `band` of a `function`, with its limits moved out to those of each possibility."""
        lower, upper = band.lower.copy(), band.upper.copy()
        for zone in self.zones:
            index = np.flatnonzero(zone.holds(band.x) & (band.se > 0))
            critical = (band.upper - band.estimate)[index] / band.se[index]
            for values, error in self._possibilities(function, zone, band.x[index], simultaneous):
                half = critical * np.linalg.norm(error)
                lower[index] = np.fmin(lower[index], values - half)
                upper[index] = np.fmax(upper[index], values + half)
        return band._replace(lower=lower, upper=upper)

    def _possibilities(
        self, function: Estimand, zone: Zone, x: Floats, simultaneous: bool
    ) -> Iterator[tuple[Floats, Floats]]:
        """Yield the values at `x`, or NaN, and their error, if those points are below the cut; then above."""
        reference = self.reference
        for upper in (False, True) if len(x) else ():
            if reference is not None and zone.holds(reference)[0]:
                values, error = zone.continued(function, x, upper=upper)
                base, base_error = zone.continued(function, reference, upper=not upper)
                yield np.where((x > reference) == upper, values - base, np.nan), error - base_error
                yield values - zone.continued(function, reference, upper=upper)[0], 0 * error
            elif simultaneous or self.derivative:
                yield zone.continued(function, x, upper=upper)


def with_doubt(found: Estimand, drawn: list[Curve], quantity: curves.Quantity) -> Estimand:
    """Return a function of the `drawn` curves, whose bands allow for their possible cuts."""
    derivative, stretches = quantity.derivative, []
    first, last = min(curve.ends[0] for curve in drawn), max(curve.ends[1] for curve in drawn)
    for cut in (cut for curve in drawn for cut in curve.finding.cuts if cut.order <= derivative):
        low, high = cut.interval if derivative and not cut.given else cut.zone
        margin = SPILL * (last - first) * (cut.order < derivative and not cut.given)
        stretches.append((max(low - margin, first), min(high + margin, last)))
    doubt = Doubt(zones(stretches, (first, last), sloped=not derivative), quantity.reference, derivative > 0)
    return replace(found, doubt=doubt)


def size(model: Model, uncertainty: Uncertainty, index: int, cut: Cut) -> Band:
    """Return the curve, or for a kink its slope, just above the cut less that just below it."""
    curve = model.curves[index]
    function = curves.curve(model, uncertainty, index, cut.order if cut.given else 0)
    points, weights = (np.array(cut.zone), np.array([-1.0, 1.0])) if cut.given else _across(curve, cut)
    values = function.value(points)
    seen = 0 < cut.rows_below < curve.counts.sum()
    value, error = weights @ values if seen else np.nan, weights @ function.error(points)
    if cut.order and not cut.given:
        error = np.append(error, _misfit(curve, cut))
    difference = Estimand(lambda _: np.array([value]), lambda _: error[None], function.degrees)
    return difference.band(np.array([cut.place]), LEVEL, simultaneous=False)


def _misfit(curve: Curve, cut: Cut) -> float:
    """Return a standard error for a kink's size: pieces that follow a curved side err most at their ends."""
    span, curvature = curve.ends[1] - curve.ends[0], 0.0
    first, last = _room(curve, cut, REACH[1] * span)  # a vaguer kink may only stand for curvature
    low, high = cut.interval
    for start, stop in ((max(first, low - span / 3), low), (high, min(last, high + span / 3))):
        if stop - start > REACH[1] * span:
            values = curve.function.values(np.linspace(start, stop, 5))
            curvature += np.abs(np.diff(values, 2)).max() / ((stop - start) / 4) ** 2
    return MISFIT * span * curvature


def _room(curve: Curve, cut: Cut, widest: float = np.inf) -> tuple[float, float]:
    """Return the stretch around a cut that holds no other reported one with an interval up to `widest`."""
    others = [each for each in curve.finding.cuts if each.reported and np.ptp(each.interval) <= widest]
    return (
        max([curve.ends[0]] + [each.interval[1] for each in others if each.place < cut.place]),
        min([curve.ends[1]] + [each.interval[0] for each in others if each.place > cut.place]),
    )


def _across(curve: Curve, cut: Cut) -> tuple[Floats, Floats]:
    """Return points and weights that measure a found cut from outside the stretch in which it may lie.

    Each side is continued to the place: as a line through two points, or for a slope as a parabola.
    """
    low, high = cut.interval if cut.order else cut.zone
    first, last = _room(curve, cut)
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
