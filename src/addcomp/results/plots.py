"""Drawing a curve and the residuals. Users' names are never read as mathematics."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from scipy.special import ndtri

from addcomp.arrays import Floats, Indices
from addcomp.inputs.factors import level_name
from addcomp.results.curves import Band, BandSettings
from addcomp.results.model import Curve, Model
from addcomp.results.sample import Sample

MOST_POINTS = 10_000
"""Residuals drawn. Beyond this, a seeded random sample shows the same picture."""

RUG_TICKS = 1500
"""Places along the axis at which the rug may have a tick: more than a printed figure resolves."""

RUG_HEIGHT = 0.025
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


@dataclass(frozen=True)
class View:
    """What `plot_curve` shows: which band, and whether partial residuals and a rug."""

    settings: BandSettings
    residuals: bool
    rug: bool


def drawing_points(curve: Curve) -> Floats:
    """Return points that resolve every cell of a curve, with one on each side of any jump."""
    low, high = curve.ends
    points = [np.linspace(low, high, 300)]
    for part in curve.function.parts:
        edges = part.basis.edges
        middles = edges[:-1] + np.diff(edges) / 2
        points += [edges, middles if part.basis.is_spline else edges[1:] - 1e-6 * np.diff(edges)]
    return np.unique(np.concatenate(points).clip(low, high))


def plot_curve(
    model: Model, bands: dict[int, Band], view: View, sample: Sample | None, ax: Axes | None
) -> Axes:
    """Draw the `bands`, which are keyed by the number of their curve."""
    ax = ax or _bare(plt.subplots(figsize=(6.4, 4.2), layout="constrained")[1])
    ax.axhline(0, color="0.6", linewidth=0.6, zorder=1)
    lines = []
    for row, (index, band) in enumerate(bands.items()):
        x, curve = _on_axis(model, band.x), model.curves[index]
        lines += ax.plot(x, band.estimate, linewidth=1.8, zorder=3)
        colour = lines[-1].get_color()
        ax.fill_between(x, band.lower, band.upper, color=colour, alpha=0.22, linewidth=0, zorder=2)
        own = slice(None) if sample is None or sample.levels is None else sample.levels == index
        if view.residuals and sample is not None:
            shown = _thinned(len(sample.x[own]), MOST_POINTS // len(bands))
            at = sample.x[own][shown]
            reference = view.settings.reference
            base = 0.0 if reference is None else curve.function.values(reference)
            partial = curve.function.values(at) - base + sample.residuals[own][shown]
            _scatter(ax, _on_axis(model, at), partial, colour if len(bands) > 1 else "0.3")
        if view.rug:
            height = min(RUG_HEIGHT, 0.08 / len(bands))
            strip = (row * height, (row + 1) * height)
            if sample is None:
                _density(ax, model, curve, strip, colour)
            else:
                _rug(ax, model, sample.x[own], strip, colour)
    if view.rug:
        ax.set_ymargin(0.12 if len(bands) > 1 else 0.07)
    _label_target(ax, model)
    ax.set_ylabel(_effect_label(model, view.settings), **PLAIN)
    terms = model.layout.terms
    if (by := terms.target.by) is not None:
        legend = ax.legend(lines, ["level"] * len(lines), frameon=False, ncols=1 + len(lines) // 9)
        legend.set_title(terms.factor_labels[by])
        legend.get_title().set(**PLAIN)
        for text, index in zip(legend.get_texts(), bands, strict=True):
            text.set(text=terms.levels[by][index], **PLAIN)
    return ax


def plot_residuals(model: Model, sample: Sample) -> Figure:
    """Draw the residuals, scaled to a row of mean weight, in three panels."""
    figure, axes = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained", sharey=True)
    residuals, name = sample.residuals, "Residual"
    if sample.weights is not None:
        residuals, name = residuals * np.sqrt(sample.weights / model.layout.mean_weight), "Weighted residual"
    count = len(residuals)
    # The extremes are what a reader looks for, so thinning keeps them.
    shown = np.union1d(_thinned(count, MOST_POINTS), [residuals.argmin(), residuals.argmax()])
    for ax, x in zip(axes[:2], (_on_axis(model, sample.x[shown]), sample.fitted[shown]), strict=True):
        ax.axhline(0, color="C3", linewidth=0.8)
        _scatter(_bare(ax), x, residuals[shown], "0.2")
    _label_target(axes[0], model)
    axes[0].set_ylabel(name)
    axes[1].set_xlabel(f"Fitted {model.schema.response_label}", **PLAIN)
    tail = np.arange(min(count, 500))
    ranks = np.unique(np.r_[tail, np.linspace(0, count - 1, 1000).astype(np.intp), count - 1 - tail])
    normal, ordered = ndtri((ranks + 0.5) / count), np.sort(residuals)
    low, high = np.quantile(ordered, [0.25, 0.75])
    _bare(axes[2]).plot(normal, ordered[ranks], ".", color="0.2", markersize=3)
    axes[2].plot(normal, (low + high) / 2 + normal * (high - low) / (2 * ndtri(0.75)), "C3", linewidth=0.8)
    axes[2].set_xlabel("Normal quantile")
    return figure


def _bare(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _thinned(count: int, most: int) -> Indices:
    return np.arange(count) if count <= most else np.random.default_rng(0).choice(count, most, replace=False)


def _scatter(ax: Axes, x: Any, y: Floats, colour: Any) -> None:
    alpha = float(np.clip(12 / np.sqrt(len(y)), 0.12, 0.7))
    ax.scatter(x, y, s=7, color=colour, alpha=alpha, linewidths=0, zorder=1.5, rasterized=len(y) > 2000)


def _rug(ax: Axes, model: Model, x: Floats, strip: tuple[float, float], colour: Any) -> None:
    if len(x) > RUG_TICKS:
        ticks = np.full(RUG_TICKS + 1, np.nan)
        ticks[((x - x.min()) / (np.ptp(x) or 1.0) * RUG_TICKS).astype(np.intp)] = x
        x = ticks[~np.isnan(ticks)]
    segments = [[(at, strip[0]), (at, strip[1])] for at in _on_axis(model, x)]
    rug = LineCollection(segments, color=colour, linewidth=0.5, alpha=0.5, transform=ax.get_xaxis_transform())
    ax.add_collection(rug, autolim=False)


def _density(ax: Axes, model: Model, curve: Curve, strip: tuple[float, float], colour: Any) -> None:
    """Shade each cell by its density of rows, for a fit that holds no rows."""
    edges = model.layout.bases[0][0].edges
    density = np.sqrt(curve.counts / np.diff(edges))
    x = _on_axis(model, edges.clip(*curve.ends))
    corners = [[(a, strip[0]), (b, strip[0]), (b, strip[1]), (a, strip[1])] for a, b in pairwise(x)]
    shades = [to_rgba(colour, 0.7 * share) for share in density / density.max()]
    cells = PolyCollection(corners, facecolors=shades, linewidths=0, transform=ax.get_xaxis_transform())
    ax.add_collection(cells, autolim=False)


def _shown(model: Model, x: Floats) -> Any:
    return model.schema.from_numbers(model.layout.terms.target.variables[0], x)


def _on_axis(model: Model, x: Floats) -> Floats:
    """Return dates as Matplotlib numbers them. It has no axis for durations, so they stay in days."""
    shown = _shown(model, x)
    return dates.date2num(shown.to_numpy("datetime64[us]")) if shown.dtype.kind == "M" else x  # type: ignore[no-untyped-call]


def _label_target(ax: Axes, model: Model) -> None:
    shown = _shown(model, np.zeros(0))
    note = " (days)" if shown.dtype.kind == "m" else ""
    if shown.dtype.kind == "M":
        ax.xaxis_date(shown.tz)
        locator = dates.AutoDateLocator(shown.tz, maxticks=9)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, shown.tz))  # type: ignore[no-untyped-call]
        note = f" ({shown.tz})" if shown.tz else ""
    ax.set_xlabel(model.target + note, **PLAIN)


def _effect_label(model: Model, band: BandSettings) -> str:
    response = model.schema.response_label
    unit = model.schema.unit(model.layout.terms.target.variables[0]) or f"unit of {model.target}"
    if band.derivative:
        what = f"Slope of {response}" if band.derivative == 1 else f"Curvature of {response}"
        label = f"{what}, per {unit}" + " squared" * (band.derivative == 2)
    elif band.reference is None:
        label = f"Effect on {response}"
    else:
        value = _shown(model, band.reference)[0]
        value = value.tz_localize(None) if getattr(value, "tzinfo", None) else value
        label = f"Effect on {response}\nrelative to {model.target} = {level_name(value)}"
    return f"{label}\nwith {100 * band.level:g}% {'simultaneous' if band.simultaneous else 'pointwise'} band"
