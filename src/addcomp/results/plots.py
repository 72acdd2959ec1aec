"""Drawing a curve and the residuals. Users' names are never read as mathematics."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import ndtri

from addcomp.arrays import Floats, Indices
from addcomp.inputs.factors import level_name
from addcomp.results.axis import PLAIN, label_target, on_axis, shorten_gaps, shown
from addcomp.results.curves import Band, BandSettings
from addcomp.results.model import Curve, Model
from addcomp.results.sample import Sample
from addcomp.results.stretches import Stretch

MOST_POINTS = 10_000
"""Residuals drawn. Beyond this, a seeded random sample shows the same picture."""

RUG_TICKS = 1500
"""Places along the axis at which the rug may have a tick: more than a printed figure resolves."""

RUG_HEIGHT = 0.025


@dataclass(frozen=True)
class View:
    """What `plot_curve` shows: which band, whether partial residuals and a rug, and whether all of x."""

    settings: BandSettings
    residuals: bool
    rug: bool
    whole_range: bool


def plot_curve(
    model: Model, bands: dict[int, Band], view: View, sample: Sample | None, ax: Axes | None
) -> Axes:
    """Draw the `bands`, which are keyed by the number of their curve."""
    ax = ax or _bare(plt.subplots(figsize=(6.4, 4.2), layout="constrained")[1])
    ax.axhline(0, color="0.6", linewidth=0.6, zorder=1)
    label_target(ax, model)
    if view.whole_range:
        shorten_gaps(ax, model, (model.curves[index] for index in bands))
    lines = []
    for row, (index, band) in enumerate(bands.items()):
        curve = model.curves[index]
        lines.append(_band(ax, model, band, curve.stretches if view.whole_range else ()))
        colour = lines[-1].get_color()
        own = slice(None) if sample is None or sample.levels is None else sample.levels == index
        if view.residuals and sample is not None:
            drawn = _thinned(len(sample.x[own]), MOST_POINTS // len(bands))
            at = sample.x[own][drawn]
            reference = view.settings.reference
            base = 0.0 if reference is None else curve.function.values(reference)
            partial = curve.function.values(at) - base + sample.residuals[own][drawn]
            _scatter(ax, on_axis(model, at), partial, colour if len(bands) > 1 else "0.3")
        if view.rug:
            height = min(RUG_HEIGHT, 0.08 / len(bands))
            strip = (row * height, (row + 1) * height)
            if sample is None:
                _density(ax, model, curve, strip, colour)
            else:
                _rug(ax, model, sample.x[own], strip, colour)
    if view.rug:
        ax.set_ymargin(0.12 if len(bands) > 1 else 0.07)
    ax.set_ylabel(_effect_label(model, view.settings), **PLAIN)
    terms = model.layout.terms
    if (by := terms.target.by) is not None:
        legend = ax.legend(lines, ["level"] * len(lines), frameon=False, ncols=1 + len(lines) // 9)
        for handle in legend.get_lines():
            handle.set_marker("none")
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
    drawn = np.union1d(_thinned(count, MOST_POINTS), [residuals.argmin(), residuals.argmax()])
    for ax, x in zip(axes[:2], (on_axis(model, sample.x[drawn]), sample.fitted[drawn]), strict=True):
        ax.axhline(0, color="C3", linewidth=0.8)
        _scatter(_bare(ax), x, residuals[drawn], "0.2")
    label_target(axes[0], model)
    shorten_gaps(axes[0], model, model.curves)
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


def _band(ax: Axes, model: Model, band: Band, stretches: tuple[Stretch, ...]) -> Line2D:
    """Draw a curve with its band: only over the `stretches` if there are any, and a lone value as a dot."""
    x = on_axis(model, band.x)
    inside = np.any([(s.low <= band.x) & (band.x <= s.high) for s in stretches], axis=0) | (not stretches)
    lone = np.isin(band.x, [s.low for s in stretches if s.low == s.high])
    dots: dict[str, Any] = {"marker": "o", "markersize": 4, "markevery": lone} if lone.any() else {}
    (line,) = ax.plot(x, np.where(inside, band.estimate, np.nan), linewidth=1.8, zorder=3, **dots)
    shade: dict[str, Any] = {"color": line.get_color(), "alpha": 0.22, "zorder": 2}
    ax.fill_between(x, np.where(inside, band.lower, np.nan), band.upper, linewidth=0, **shade)
    if lone.any():
        ax.vlines(x[lone], band.lower[lone], band.upper[lone], linewidth=6, **shade)
    return line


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


def _effect_label(model: Model, band: BandSettings) -> str:
    response = model.schema.response_label
    unit = model.schema.unit(model.layout.terms.target.variables[0]) or f"unit of {model.target}"
    if band.derivative:
        what = f"Slope of {response}" if band.derivative == 1 else f"Curvature of {response}"
        label = f"{what}, per {unit}" + " squared" * (band.derivative == 2)
    elif band.reference is None:
        label = f"Effect on {response}"
    else:
        value = shown(model, band.reference)[0]
        value = value.tz_localize(None) if getattr(value, "tzinfo", None) else value
        label = f"Effect on {response}\nrelative to {model.target} = {level_name(value)}"
    return f"{label}\nwith {100 * band.level:g}% {'simultaneous' if band.simultaneous else 'pointwise'} band"
