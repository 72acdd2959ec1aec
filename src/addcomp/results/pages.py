"""Drawing a surface as a map, and all the terms of a model on one page."""

from math import ceil
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from addcomp.arrays import Floats
from addcomp.inputs.terms import Smooth
from addcomp.results.axis import PLAIN, label_axis, on_axis
from addcomp.results.model import Model
from addcomp.results.plots import bare

PANEL = 4.2, 3.2
"""Inches of one panel of a page."""

CONTOURS = 14
"""Most steps of colour in a map."""


def plot_map(
    model: Model, term: Smooth, grids: list[Floats], ax: Axes | None, style: dict[str, Any], *, se: bool
) -> Axes:
    """Draw the last of `grids` over the first two. An effect's colours are white at zero."""
    ax = ax or bare(plt.subplots(figsize=(6.4, 4.8), layout="constrained")[1])
    x, y = (on_axis(model, grid, v) for grid, v in zip(grids, term.variables, strict=False))
    values = np.ma.masked_invalid(grids[2])
    levels = MaxNLocator(CONTOURS).tick_values(values.min(), values.max())
    colours: dict[str, Any] = {}
    if not se and not style.keys() & {"norm", "colors"}:
        colours = {"cmap": "RdBu_r", "vmin": -np.abs(levels).max(), "vmax": np.abs(levels).max()}
    style = {"levels": levels} | colours | style
    filled = ax.contourf(x, y, values, **style)
    ax.contour(x, y, values, levels=filled.levels, colors="0.3", linewidths=0.3, linestyles="solid")
    for axis, variable in zip((ax.xaxis, ax.yaxis), term.variables, strict=True):
        label_axis(axis, model, variable)
    label = "Standard error" if se else f"Effect on {model.family.link_label(model.schema.response_label)}"
    ax.figure.colorbar(filled, ax=ax).set_label(label, **PLAIN)
    return ax


def page(count: int, columns: int | None) -> tuple[Figure, list[Axes]]:
    """Return a figure with `count` panels, in about a square unless the `columns` are given."""
    columns = columns or (count if count <= 3 else ceil(count**0.5))
    rows = ceil(count / columns)
    figure = plt.figure(figsize=(PANEL[0] * columns, PANEL[1] * rows), layout="constrained")
    return figure, [bare(figure.add_subplot(rows, columns, number + 1)) for number in range(count)]
