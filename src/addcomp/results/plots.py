"""Drawing a curve and the residuals. Users' names are never read as mathematics."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import ndtri

from addcomp.arrays import Floats, Indices
from addcomp.errors import AddcompError
from addcomp.inputs.factors import level_name
from addcomp.results.axis import PLAIN, label_target, on_axis, shorten_gaps, shown
from addcomp.results.bins import binned
from addcomp.results.curves import Quantity
from addcomp.results.estimands import Band, Estimand
from addcomp.results.grid import drawing_points, occupied
from addcomp.results.model import Curve, Model
from addcomp.results.ratio_axis import ratio_axis
from addcomp.results.raw import RawColumn
from addcomp.results.sample import Sample
from addcomp.results.stretches import Stretch, joined

MOST_POINTS = 10_000
"""Residuals drawn. Beyond this they are binned, or else a seeded random sample shows the same picture."""

RUG_TICKS = 1500
"""Places along the axis at which the rug may have a tick: more than a printed figure resolves."""

RUG_HEIGHT = 0.025


@dataclass(frozen=True)
class View:
    """What a plot shows: which band, at which `points` if not over all of x, and in what `style`."""

    quantity: Quantity
    level: float
    simultaneous: bool
    points: Floats | None
    style: dict[str, Any]
    residuals: bool | str = False
    rug: bool = False

    def __post_init__(self) -> None:
        if self.residuals not in (False, True, "points", "binned"):
            raise AddcompError(
                f"residuals must be True, False, 'points' or 'binned', not {self.residuals!r}."
            )
        if self.residuals and self.quantity.derivative:
            raise AddcompError(
                "Partial residuals belong to the curve, not to its derivative; drop one of the two."
            )

    def band(self, estimand: Estimand, x: Floats) -> Band:
        """Return the band to draw."""
        return estimand.band(x, self.level, simultaneous=self.simultaneous)

    def line(self, row: int, count: int) -> dict[str, Any]:
        """Return the properties of line number `row` of `count`."""
        style = normalize_kwargs(self.style, Line2D)
        return {
            name: value[row % len(value)] if isinstance(value, list) and count > 1 else value
            for name, value in style.items()
        }


def plot_curve(
    model: Model, estimands: dict[int, Estimand], view: View, sample: Sample | None, ax: Axes | None
) -> Axes:
    """Draw the `estimands`, which are keyed by the number of their curve."""
    quantity, several, lines = view.quantity, len(estimands) > 1, []
    ax = _open(model, [model.curves[index] for index in estimands], view, ax)
    if quantity.scale != "response" or quantity.derivative or quantity.reference is not None:
        _baseline(ax, quantity)
    for row, (index, estimand) in enumerate(estimands.items()):
        curve = model.curves[index]
        band = view.band(estimand, drawing_points(curve) if view.points is None else view.points)
        stretches = curve.stretches if view.points is None else ()
        lines.append(_band(ax, model, band, stretches, view.line(row, len(estimands))))
        colour = lines[-1].get_color()
        if view.residuals and sample is not None:
            _residuals(
                ax,
                model,
                sample.of_curve(index),
                estimand,
                view,
                colour if several else "0.3",
                len(estimands),
            )
        if view.rug:
            height = min(RUG_HEIGHT, 0.08 / len(estimands))
            strip = (row * height, (row + 1) * height)
            if sample is None:
                _density(ax, model, curve, strip, colour)
            else:
                _rug(ax, model, sample.of_curve(index).x, strip, colour)
    if view.rug:
        ax.set_ymargin(0.12 if several else 0.07)
    ax.set_ylabel(_effect_label(model, view), **PLAIN)
    _legend(ax, model, dict(zip(estimands, lines, strict=True)), own_labels="label" in view.style)
    return ax


def plot_gap(
    model: Model, pair: tuple[int, int], estimand: Estimand, x: Floats, view: View, ax: Axes | None
) -> Axes:
    """Draw the first curve of `pair` less the second, at `x`."""
    curves, terms = [model.curves[index] for index in pair], model.layout.terms
    assert terms.target.by is not None
    ax = _open(model, curves, view, ax)
    _baseline(ax, view.quantity)
    stretches = joined(stretch for curve in curves for stretch in occupied(curve))
    shortened = view.points is None and len(stretches) > 1
    _band(ax, model, view.band(estimand, x), stretches if shortened else (), view.line(0, 1))
    first, second = (terms.levels[terms.target.by][index] for index in pair)
    groups = f"{terms.factor_labels[terms.target.by]} = {first} against {second}"
    ax.set_ylabel(_effect_label(model, view, groups), **PLAIN)
    return ax


def _open(model: Model, curves: list[Curve], view: View, ax: Axes | None) -> Axes:
    ax = ax or bare(plt.subplots(figsize=(6.4, 4.2), layout="constrained")[1])
    label_target(ax, model)
    if view.points is None:
        shorten_gaps(ax, model, curves)
    return ax


def _baseline(ax: Axes, quantity: Quantity) -> None:
    ax.axhline(int(quantity.scale == "ratio"), color="0.6", linewidth=0.6, zorder=1)
    if quantity.scale == "ratio":
        ratio_axis(ax)


def _legend(ax: Axes, model: Model, lines: dict[int, Line2D], *, own_labels: bool) -> None:
    terms = model.layout.terms
    if (by := terms.target.by) is None:
        return
    legend = ax.legend(lines.values(), ["level"] * len(lines), frameon=False, ncols=1 + len(lines) // 9)
    for handle, line in zip(legend.get_lines(), lines.values(), strict=True):
        if line.get_markevery() is not None:
            handle.set_marker("none")
    legend.set_title(terms.factor_labels[by])
    legend.get_title().set(**PLAIN)
    for text, (index, line) in zip(legend.get_texts(), lines.items(), strict=True):
        text.set(text=line.get_label() if own_labels else terms.levels[by][index], **PLAIN)


def _residuals(
    ax: Axes, model: Model, sample: Sample, estimand: Estimand, view: View, colour: Any, curves: int
) -> None:
    """Draw one curve's partial residuals, as points or as the means of bins.

    Under a family they are binned by default, since a single binary or count residual says little.
    """
    on_response, count = view.quantity.scale == "response", len(sample.x)
    values, weights = (None if on_response else sample.working) or (sample.residuals, sample.weights)

    def partial(x: Floats, residuals: Floats) -> Floats:
        inverse, centre = estimand.link.inverse, estimand.value(x)
        return inverse(centre) + residuals if on_response else inverse(centre + residuals)

    crowded = count * curves > MOST_POINTS or sample.working is not None
    if view.residuals == "binned" or (view.residuals != "points" and crowded):
        x, residuals = binned(sample.x, values, weights, curves)
        ax.scatter(on_axis(model, x), partial(x, residuals), s=16, color=colour, linewidths=0, zorder=4)
    else:
        drawn = _thinned(count, MOST_POINTS // curves)
        _scatter(ax, on_axis(model, sample.x[drawn]), partial(sample.x[drawn], values[drawn]), colour)


def plot_residuals(model: Model, sample: Sample) -> Figure:
    """Draw the residuals, scaled to a row of mean weight, in three panels."""
    figure, axes = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained", sharey=True)
    residuals, name = sample.residuals, "Residual"
    if sample.deviance is not None:
        residuals, name = sample.deviance, "Deviance residual"
    elif sample.weights is not None:
        residuals, name = residuals * np.sqrt(sample.weights / model.layout.mean_weight), "Weighted residual"
    count = len(residuals)
    # The extremes are what a reader looks for, so thinning keeps them.
    drawn = np.union1d(_thinned(count, MOST_POINTS), [residuals.argmin(), residuals.argmax()])
    for ax, x in zip(axes[:2], (on_axis(model, sample.x[drawn]), sample.fitted[drawn]), strict=True):
        ax.axhline(0, color="C3", linewidth=0.8)
        _scatter(bare(ax), x, residuals[drawn], "0.2")
    label_target(axes[0], model)
    shorten_gaps(axes[0], model, model.curves)
    axes[0].set_ylabel(name)
    axes[1].set_xlabel(f"Fitted {model.schema.response_label}", **PLAIN)
    tail = np.arange(min(count, 500))
    ranks = np.unique(np.r_[tail, np.linspace(0, count - 1, 1000).astype(np.intp), count - 1 - tail])
    normal, ordered = ndtri((ranks + 0.5) / count), np.sort(residuals)
    low, high = np.quantile(ordered, [0.25, 0.75])
    bare(axes[2]).plot(normal, ordered[ranks], ".", color="0.2", markersize=3)
    axes[2].plot(normal, (low + high) / 2 + normal * (high - low) / (2 * ndtri(0.75)), "C3", linewidth=0.8)
    axes[2].set_xlabel("Normal quantile")
    return figure


def _band(
    ax: Axes, model: Model, band: Band, stretches: tuple[Stretch, ...], style: dict[str, Any]
) -> Line2D:
    """Draw a curve with its band: only over the `stretches` if there are any, and a lone value as a dot."""
    x = on_axis(model, band.x)
    inside = np.any([(s.low <= band.x) & (band.x <= s.high) for s in stretches], axis=0) | (not stretches)
    lone = np.isin(band.x, [s.low for s in stretches if s.low == s.high])
    dots: dict[str, Any] = {"marker": "o", "markersize": 4, "markevery": lone} if lone.any() else {}
    style = {"linewidth": 1.8, "zorder": 3} | dots | style
    (line,) = ax.plot(x, np.where(inside, band.estimate, np.nan), **style)
    shade: dict[str, Any] = {"color": line.get_color(), "alpha": 0.22, "zorder": 2}
    ax.fill_between(x, np.where(inside, band.lower, np.nan), band.upper, linewidth=0, **shade)
    if lone.any():
        ax.vlines(x[lone], band.lower[lone], band.upper[lone], linewidth=6, **shade)
    return line


def bare(ax: Axes) -> Axes:
    """Take away the top and right of the frame."""
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _thinned(count: int, most: int) -> Indices:
    return np.arange(count) if count <= most else np.random.default_rng(0).choice(count, most, replace=False)


def _scatter(ax: Axes, x: Any, y: Floats, colour: Any) -> None:
    alpha = float(np.clip(12 / np.sqrt(len(y)), 0.12, 0.7))
    ax.scatter(x, y, s=7, color=colour, alpha=alpha, linewidths=0, zorder=1.5, rasterized=len(y) > 2000)


def _rug(ax: Axes, model: Model, x: Floats, strip: tuple[float, float], colour: Any) -> None:
    if len(x) > RUG_TICKS:
        ticks, place = np.full(RUG_TICKS + 1, np.nan), ax.xaxis.get_transform().transform(on_axis(model, x))
        ticks[((place - place.min()) / (np.ptp(place) or 1.0) * RUG_TICKS).astype(np.intp)] = x
        x = ticks[~np.isnan(ticks)]
    segments = [[(at, strip[0]), (at, strip[1])] for at in on_axis(model, x)]
    rug = LineCollection(segments, color=colour, linewidth=0.5, alpha=0.5, transform=ax.get_xaxis_transform())
    ax.add_collection(rug, autolim=False)


def _density(ax: Axes, model: Model, curve: Curve, strip: tuple[float, float], colour: Any) -> None:
    """Shade each cell by its density of rows, for a fit that holds no rows."""
    edges = model.layout.bases[0][0].edges
    density = np.sqrt(curve.counts / np.diff(edges))
    x = on_axis(model, edges.clip(*curve.ends))
    corners = [[(a, strip[0]), (b, strip[0]), (b, strip[1]), (a, strip[1])] for a, b in pairwise(x)]
    shades = [to_rgba(colour, 0.7 * share) for share in density / density.max()]
    cells = PolyCollection(corners, facecolors=shades, linewidths=0, transform=ax.get_xaxis_transform())
    ax.add_collection(cells, autolim=False)


def _effect_label(model: Model, view: View, groups: str = "") -> str:
    quantity, response = view.quantity, model.schema.response_label
    response = response if quantity.scale == "response" else model.family.link_label(response)
    unit = model.schema.unit(model.layout.terms.target.variables[0]) or f"unit of {model.target}"
    if quantity.derivative:
        what = f"Slope of {response}" if quantity.derivative == 1 else f"Curvature of {response}"
        lines = [f"{what}, per {unit}" + " squared" * (quantity.derivative == 2)]
    elif quantity.scale == "ratio":
        lines = [model.family.ratio.capitalize(), *filter(None, [groups])]
    elif groups:
        lines = [f"Difference in {response}", groups]
    elif quantity.scale == "response" and quantity.reference is None:
        lines = [f"Adjusted mean of {response}"]
    else:
        lines = [f"Effect on {response}"]
    if quantity.reference is not None:
        lines.append(f"relative to {_named_value(model, quantity.reference)}")
    kind = "simultaneous" if view.simultaneous else "pointwise"
    return "\n".join([*lines, f"with {100 * view.level:g}% {kind} band"])


def _named_value(model: Model, x: Floats) -> str:
    if raw := RawColumn.of(model):
        return f"{raw.name} = {raw.values(x)[0]:.6g}"
    value = shown(model, x)[0]
    value = value.tz_localize(None) if getattr(value, "tzinfo", None) else value
    return f"{model.target} = {level_name(value)}"
