"""The average over curves of polynomial pieces, on a grid that is refined where cuts are likely."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from addcomp.arrays import Floats, Indices
from addcomp.averaging.finding import ADJACENT
from addcomp.averaging.partitions import DEGREE, Partitions
from addcomp.averaging.points import Points
from addcomp.design.basis import Basis
from addcomp.design.piecewise import Piecewise
from addcomp.tolerances import ROUNDING

FIRST_INTERVALS, MOST_INTERVALS = 32, 160
"""The recursion costs the square of the intervals, so it starts coarse and refines where cuts are likely."""

ROUNDS, PARTS = 3, 4
"""Rounds of refinement, and the parts that an interval is split into: down to 1/2048 of the range."""

LIKELY, CORNER_DISCOUNT = 0.1, 0.3
"""The probability from which a jump is located closely and drawn as a step; a corner counts for less."""

CLIFF, SHORT = 30.0, 1 / 200
"""How many times as steep as its surroundings a piece is a break, and the share of the range it may take."""

HOPELESS = 4.0
"""A deficit in log evidence that closer cuts seldom make up."""


class PiecewiseAverage:
    """The `posterior` over partitions with cuts before the points `starts`, as curves in `basis`.

    Shapes are in terms of the I intervals between the cuts.
    """

    def __init__(self, points: Points, starts: Indices, mean_square: float) -> None:
        self.points, self.starts = points, starts
        self.posterior = Partitions(points, starts, mean_square)

    @cached_property
    def basis(self) -> Basis:
        """Cubics on each interval."""
        return Basis.piecewise(self.points.edges[self.starts], DEGREE)

    @cached_property
    def open(self) -> NDArray[np.bool_]:
        """Whether a cut may be reported at each edge: it is neither given nor in a tail; (I + 1,)."""
        return np.asarray(
            ~self.points.in_tail(self.starts) & (self.starts[:, None] != list(self.points.cuts)).all(1)
        )

    def break_probabilities(self) -> Floats:
        """Return the probability at each edge of a jump, or half that of a cliff's corner; (I + 1,).

        With many rows a jump falls inside a sub-cell, whose point lies between the two levels. It
        then passes for a very short and steep piece.
        """
        means, away, place = self.posterior.means, ADJACENT + 1, self.points.place[self.starts]
        slope = np.abs(means.powers[:, 1:].sum(1)) / np.diff(self.basis.edges)
        index, padded = np.arange(len(slope)), np.append(slope, 0)
        below = np.minimum(index - away, place.searchsorted(place[:-1] - SHORT) - 1).clip(-1)
        above = np.maximum(index + away, place.searchsorted(place[1:] + SHORT)).clip(max=len(slope))
        whole = np.ptp(self.points.y) / np.ptp(self.points.x)
        short = (np.diff(self.starts) <= ADJACENT) | (np.diff(place) <= SHORT)
        cliff = short & (slope > CLIFF * np.maximum(np.maximum(padded[below], padded[above]), whole))
        beside = np.append(cliff, False) | np.append(False, cliff)
        return np.asarray(means.jumps + means.corners * beside / 2) * self.open

    def finer(self) -> Indices | None:
        """Return `starts` with the intervals beside the likeliest cuts split, or None if none can be."""
        means, lengths = self.posterior.means, np.diff(self.starts)
        at_edge = means.jumps + CORNER_DISCOUNT * means.corners
        at_edge[self.starts.searchsorted(list(self.points.cuts))] = 0
        beside = np.maximum(at_edge[:-1], at_edge[1:]) * (lengths > 1)
        room = (MOST_INTERVALS - len(lengths)) // (PARTS - 1)
        first_left_out = np.sort(beside)[-room - 1] if room < len(beside) else 0
        split = np.flatnonzero(beside > max(LIKELY, first_left_out))
        if not len(split):
            return None
        inner = self.starts[split, None] + lengths[split, None] * np.arange(1, PARTS) // PARTS
        return np.union1d(self.starts, inner)

    def curve(self) -> Piecewise:
        """Return the posterior mean, up to a constant.

        A jump could lie anywhere in the gap between two points, so its mean is a ramp across the gap.
        """
        powers, edges = self._without_unlikely_steps(self.posterior.means.powers), self.basis.edges
        curve, inner = Piecewise.of(self.basis, powers), edges[1:-1]
        low, high = self.points.gaps[self.starts[1:-1] - 1].T
        wide = self._likely & (low < inner) & (inner < high)
        if not wide.any():
            return curve
        # Ramp less step, as (level, rise): 0 before the gap, then 0 to 1/2, then -1/2 to 0.
        ramps = np.append(np.outer(_steps(powers)[wide], [0, 0, 0, 0.5, -0.5, 0.5]), [0, 0])
        knots = np.concatenate([edges[:1], np.column_stack([low, inner, high])[wide].ravel(), edges[-1:]])
        return curve + Piecewise.of(Basis.piecewise(knots, 1), ramps)

    def draws(self, count: int) -> Floats:
        """Return the coefficients of `count` posterior curves, with a fixed seed; (4 I, draws)."""
        powers = self.posterior.sample(count)
        return self._without_unlikely_steps(powers).reshape(-1, self.basis.size).T

    @property
    def _likely(self) -> NDArray[np.bool_]:
        """Whether a jump is likely at each inner edge, shape (I - 1,)."""
        return self.posterior.means.jumps[1:-1] >= LIKELY

    def _without_unlikely_steps(self, powers: Floats) -> Floats:
        """Turn each unlikely jump, whose place was not refined, into a ramp over the intervals beside it."""
        place = self.points.place[self.starts[1:-1]]
        refined = (np.abs(place[:, None] - place[self._likely]) <= SHORT).any(1)
        widths, step = np.diff(self.basis.edges), _steps(powers) * ~refined
        after = step * widths[1:] / (widths[:-1] + widths[1:])
        ramped = powers.copy()
        ramped[..., :-1, 1] += step - after
        ramped[..., 1:, 0] -= after
        ramped[..., 1:, 1] += after
        return ramped


def piecewise_average(points: Points, mean_square: float, occam_penalty: float) -> PiecewiseAverage:
    """Average over coarse cuts, then refine the likely ones while pieces can rival the smooth average.

    Their log odds against it are their log evidence plus its `occam_penalty`.
    """
    even = points.place.searchsorted(np.arange(FIRST_INTERVALS + 1) / FIRST_INTERVALS - ROUNDING)
    average = PiecewiseAverage(points, np.union1d(even, np.array(list(points.cuts), np.intp)), mean_square)
    for _ in range(ROUNDS):
        if average.posterior.log_evidence + occam_penalty < -HOPELESS or (starts := average.finer()) is None:
            break
        average = PiecewiseAverage(points, starts, mean_square)
    return average


def _steps(powers: Floats) -> Floats:
    """Return the step at each inner edge, from shape (..., I, 4) to (..., I - 1)."""
    return np.asarray(powers[..., 1:, 0] - (powers @ np.ones(DEGREE + 1))[..., :-1])
