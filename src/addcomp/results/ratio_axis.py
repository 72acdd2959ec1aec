"""The logarithmic axis on which ratios are drawn."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

NARROW, WIDE = 4, 1000
"""Ranges below which ticks are evenly spaced, and above which they are powers of ten."""


def ratio_axis(ax: Axes) -> None:
    """Make the vertical axis logarithmic, with plain numbers on it."""
    ax.set_yscale("log")
    ax.yaxis.set_major_locator(_RoundRatios())
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_locator(NullLocator())


class _RoundRatios(LogLocator):
    def tick_values(self, vmin: float, vmax: float) -> Any:
        if vmax < NARROW * vmin:
            return MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(vmin, vmax)
        return LogLocator(subs=(1, 2, 5) if vmax < WIDE * vmin else (1,), numticks=9).tick_values(vmin, vmax)
