"""The target's axis in a plot: its label, its dates, and the wide gaps that it shortens."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import Formatter, Locator, MaxNLocator
from scipy.interpolate import make_interp_spline

from addcomp.arrays import Floats
from addcomp.results.grid import occupied
from addcomp.results.model import Curve, Model
from addcomp.results.raw import TICKS, RawColumn
from addcomp.results.stretches import joined, positions

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Users' names are never read as mathematics."""

CHARACTERS = 55
"""Characters of tick labels that fit along an axis."""


def shown(model: Model, x: Floats, variable: int | None = None) -> Any:
    """Return values of the target, or of another `variable`, in its own type."""
    return model.schema.from_numbers(
        model.layout.terms.target.variables[0] if variable is None else variable, x
    )


def on_axis(model: Model, x: Floats, variable: int | None = None) -> Floats:
    """Return dates as Matplotlib numbers them. It has no axis for durations, so they stay in days."""
    values = shown(model, x.ravel(), variable)
    if values.dtype.kind != "M":
        return x
    return np.reshape(dates.date2num(values.to_numpy("datetime64[us]")), x.shape)  # type: ignore[no-untyped-call]


def label_target(ax: Axes, model: Model) -> None:
    """Name the target on the x axis."""
    label_axis(ax.xaxis, model, model.layout.terms.target.variables[0])


def label_axis(axis: Axis, model: Model, variable: int) -> None:
    """Name a variable on an axis, and give that its dates or the values of its raw column."""
    kind, label = shown(model, np.zeros(0), variable), model.layout.terms.numeric_labels[variable]
    if kind.dtype.kind == "m":
        label += " (days)"
    elif kind.dtype.kind == "M":
        axis.axis_date(kind.tz)
        locator = dates.AutoDateLocator(kind.tz, maxticks=9)  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator, kind.tz))  # type: ignore[no-untyped-call]
        label += f" ({kind.tz})" if kind.tz else ""
    elif raw := RawColumn.of(model, variable):
        axis.set_major_locator(_RawLocator(raw))
        axis.set_major_formatter(lambda x, _: _number(raw.values(np.array([x]))[0], 10))
        label = f"{raw.name}, on the scale of {label}"
    axis.set_label_text(label, **PLAIN)


class _RawLocator(Locator):
    """Ticks at round values of a raw column, on an axis whose coordinates are the transformed values."""

    def __init__(self, raw: RawColumn) -> None:
        self.raw = raw

    def __call__(self) -> Any:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        # Matplotlib counts room for labels of three characters, and these are longer.
        return self.raw.ticks(low, high, min(max(self.axis.get_tick_space() * 2 // 3, 2), TICKS))


def _number(value: float, digits: int) -> str:
    return Formatter.fix_minus(f"{value:z,.{digits}g}" if abs(value) >= 1e4 else f"{value:z.{digits}g}")


def shorten_gaps(ax: Axes, model: Model, curves: Iterable[Curve]) -> None:
    """Shorten and hatch any wide gaps between the curves' rows. The coordinates stay those of x."""
    stretches = joined(stretch for curve in curves for stretch in occupied(curve))
    if len(stretches) == 1 or ax.get_xscale() != "linear":
        return
    ends, places = positions(stretches)
    ends = on_axis(model, ends)
    forward = make_interp_spline(ends, places, k=1)
    ax.set_xscale("function", functions=(forward, make_interp_spline(places, ends, k=1)))
    bounds = [on_axis(model, np.array([s.low, s.high])) for s in stretches]
    for (_, start), (stop, _) in pairwise(bounds):
        ax.axvspan(start, stop, facecolor="0.96", edgecolor="0.8", hatch="///", linewidth=0, zorder=0)
    ticks = _spaced_ticks(model, bounds, forward)
    ax.set_xticks(sorted(ticks), [ticks[x] for x in sorted(ticks)], **PLAIN)
    ax.set_xlabel(f"{ax.get_xlabel()}, with hatched gaps shortened", **PLAIN)


def _spaced_ticks(model: Model, bounds: list[Floats], place: Callable[[float], Any]) -> dict[float, str]:
    """Return the stretches' ticks whose labels do not touch. Those of single values have the first claim."""
    ticks: dict[float, str] = {}
    for low, high in sorted(bounds, key=lambda pair: pair[1] > pair[0]):
        for x, label in _ticks(model, low, high, max(2, round(TICKS * float(place(high) - place(low))))):
            room = (abs(place(x) - place(at)) * CHARACTERS - len(label + t) / 2 for at, t in ticks.items())
            if min(room, default=1) >= 1:
                ticks[x] = label
    return ticks


def _ticks(model: Model, low: float, high: float, count: int) -> Iterator[tuple[float, str]]:
    """Yield about `count` round values of a stretch with their labels, or else its middle."""
    kind = shown(model, np.zeros(0))
    found: Any = []
    if raw := RawColumn.of(model):
        for x in raw.ticks(low, high, count) if high > low else [low]:
            yield x, _number(raw.values(np.array([x]))[0], 10 if high > low else 6)
        return
    if high > low and kind.dtype.kind == "M":
        locator = dates.AutoDateLocator(kind.tz, minticks=2, maxticks=count + 4)  # type: ignore[no-untyped-call]
        found = locator.tick_values(*dates.num2date([low, high], kind.tz))  # type: ignore[no-untyped-call]
    elif high > low:
        found = MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(low, high)
    for x in [x for x in found if low <= x <= high] or [(low + high) / 2]:
        if kind.dtype.kind == "M":
            time = dates.num2date(x, kind.tz)  # type: ignore[no-untyped-call]
            yield x, f"{time:%Y-%m-%d %H:%M:%S}".removesuffix(":00").removesuffix(" 00:00")
        else:
            yield x, Formatter.fix_minus(f"{x:z.{12 if high > low else 6}g}")
