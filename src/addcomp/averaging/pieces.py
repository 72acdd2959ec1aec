"""The average over curves made of polynomial pieces that meet in jumps or corners."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from addcomp._kernels.partition_average import Pieces
from addcomp.arrays import Floats, Indices
from addcomp.averaging.points import Points
from addcomp.design.basis import Basis
from addcomp.design.piecewise import Piecewise


@dataclass(frozen=True)
class Habit:
    """A prior on partitions: its weight, the expected jumps and corners, and each degree's chance."""

    weight: float
    jumps: float
    corners: float
    degrees: tuple[float, float, float, float]


NEVER = 1e-300
HABITS = [
    Habit(0.15, NEVER, 1.5, (0.3, 0.45, 0.2, 0.05)),
    Habit(0.05, NEVER, 6, (0.15, 0.25, 0.3, 0.3)),
    Habit(0.04, 1.2, 0.8, (0.3, 0.3, 0.2, 0.2)),
    Habit(0.01, 7, NEVER, (0.94, 0.04, 0.01, 0.01)),
]
"""A few corners, many corners, a few jumps, and a staircase; chosen as the smooth priors were."""

SPREAD = np.array([1.6, 1.1, 0.8])
"""Prior standard deviations of a piece's coefficients of degree 1 to 3, over that of the whole curve."""

FIRST_INTERVALS, MOST_INTERVALS = 32, 160
"""The recursion costs the square of the intervals, so it starts coarse and refines where cuts are likely."""

LIKELY, CORNER_URGENCY = 0.1, 0.3
"""The probability from which a jump is located closely and drawn as a step; a corner counts for less."""

CLIFF = 30.0
"""How many times as steep as its surroundings, and as the whole curve, a short piece is a break."""

HOPELESS = 4.0
"""A deficit in log evidence that closer cuts seldom make up."""

FEWEST_ROWS = 4
"""Rows in the shortest piece."""

DRAWS = 256
"""Curves drawn for a band, which gives its width to about 4%."""


class PiecewiseAverage:
    """The posterior over partitions whose cuts lie before the points `starts`.

    `evidence` is the log evidence, with the prior weights of the habits, less the log-likelihood
    of the smooth average.
    """

    def __init__(self, points: Points, starts: Indices, size: float) -> None:
        self.points, self.starts = points, starts
        edges, place = points.edges[starts], points.place[starts]
        self.basis = Basis.piecewise(edges, 3)
        # In units of the mean's standard error no density exceeds 1, as the kernel's pruning assumes.
        total = points.precision.sum()
        self._unit, share = total**-0.5, points.precision / total
        y, width = (points.y - share @ points.y) / self._unit, edges[-1] - edges[0]
        size *= total
        spread = np.sqrt(size) * SPREAD
        self._pieces = Pieces(
            (points.x - edges[0]) / width,
            y,
            share,
            starts,
            (edges - edges[0]) / width,
            points.rows[starts],
            spread,
            FEWEST_ROWS,
        )
        self._reach = np.concatenate([[1], (place[2:] - place[:-2]) / 2, [1]])
        self._jump_density = -np.log(2 * np.pi * (size + points.rows[-1])) / 2
        self._cuts = [self._log_cuts(habit.jumps, habit.corners) for habit in HABITS]
        self._degrees = [np.log(habit.degrees) for habit in HABITS]
        self._forward = [
            self._pieces.sweep(c, d, False) for c, d in zip(self._cuts, self._degrees, strict=True)
        ]
        logs = np.array(
            [
                log + np.log(habit.weight) - np.log1p((habit.jumps + habit.corners) * self._reach[1:-1]).sum()
                for habit, (_, log) in zip(HABITS, self._forward, strict=True)
            ]
        )
        weights = np.exp(logs - logs.max())
        smooth = (points.smooth - share @ points.smooth) / self._unit
        baseline = share @ (smooth * (y - smooth / 2)) + np.log(2 * np.pi) / 2
        self.evidence = float(logs.max() + np.log(weights.sum()) - baseline)
        weights[weights < 0.03 * weights.sum()] = 0
        self._weights = weights / weights.sum()

    def _log_cuts(self, jumps: float, corners: float) -> Floats:
        rates = np.array([np.log(jumps) + self._jump_density, np.log(corners)])
        return np.asarray(np.log(self._reach)[:, None] + rates)

    @cached_property
    def _posterior(self) -> tuple[Floats, Floats, float]:
        powers, cuts, degrees = np.zeros((self.basis.cells, 4)), np.zeros((self.basis.cells + 1, 2)), 0.0
        for i in np.flatnonzero(self._weights):
            backward = self._pieces.sweep(self._cuts[i], self._degrees[i], True)[0]
            forward, log = self._forward[i]
            sums, mass, chances, parameters = self._pieces.average(forward, backward, self._degrees[i], log)
            mass = np.maximum(mass, 1e-300)
            powers += self._weights[i] * sums / mass[:, None]
            cuts[:-1] += self._weights[i] * chances[:-1] / mass[:, None]
            degrees += self._weights[i] * (parameters / mass.mean() - 1)
        return powers, cuts, degrees

    @property
    def jumps(self) -> Floats:
        """The probability of a jump at each edge."""
        return self._posterior[1][:, 0]

    @cached_property
    def abrupt(self) -> Floats:
        """The probability at each edge of a jump, or of a corner that starts a cliff.

        With many rows a jump falls inside a sub-cell, whose point lies between the two levels. It
        then passes for a very short and steep piece.
        """
        powers, cuts, _ = self._posterior
        slope = np.abs(powers[:, 1:].sum(1)) / np.diff(self.basis.edges)
        around = np.pad(slope, 3)
        typical = np.maximum(
            np.maximum(around[:-6], around[6:]), np.ptp(self.points.y) / np.ptp(self.points.x)
        )
        cliff = (np.diff(self.starts) <= 2) & (slope > CLIFF * typical)
        return np.asarray(cuts[:, 0] + cuts[:, 1] * np.append(cliff, False))

    @property
    def degrees(self) -> float:
        """The expected number of parameters, without the constant."""
        return self._posterior[2]

    @property
    def kinds(self) -> Floats:
        """The probabilities of a single constant, of a single line, and of at least one jump."""
        kinds, uncut = np.zeros(3), self._log_cuts(NEVER, NEVER)
        single = [self._pieces.sweep(uncut, np.log(np.eye(4)[d] + NEVER), False)[1] for d in (0, 1)]
        for i in np.flatnonzero(self._weights):
            degrees, evidence = self._degrees[i], self._forward[i][1]
            unbroken = evidence
            if HABITS[i].jumps > NEVER:
                unbroken = self._pieces.sweep(self._log_cuts(NEVER, HABITS[i].corners), degrees, False)[1]
            chances = np.exp(np.minimum(np.append(single + degrees[:2], unbroken) - evidence, 0))
            kinds += self._weights[i] * np.append(chances[:2], 1 - chances[2])
        return kinds

    def finer(self) -> Indices | None:
        """Return `starts` with more cuts next to the likely ones, or None if none can be added."""
        cuts = self._posterior[1]
        chance = cuts[:, 0] + cuts[:, 1] * CORNER_URGENCY
        nearby = np.maximum(chance[:-1], chance[1:]) * (np.diff(self.starts) > 1)
        room = (MOST_INTERVALS - self.basis.cells) // 3
        split = np.flatnonzero(nearby > max(LIKELY, np.sort(nearby)[-room - 1] if room < len(nearby) else 0))
        if not len(split):
            return None
        inner = self.starts[split, None] + np.diff(self.starts)[split, None] * np.arange(1, 4) // 4
        return np.union1d(self.starts, inner)

    def _softened(self, powers: Floats) -> Floats:
        """Spread each unlikely jump, whose place was not refined, over the intervals beside it."""
        powers, widths = powers * self._unit, np.diff(self.basis.edges)
        step = (powers[..., 1:, 0] - powers[..., :-1, :].sum(-1)) * (self.jumps[1:-1] < LIKELY)
        after = step * widths[1:] / (widths[:-1] + widths[1:])
        powers[..., :-1, 1] += step - after
        powers[..., 1:, 0] -= after
        powers[..., 1:, 1] += after
        return powers

    def curve(self) -> Piecewise:
        """Return the posterior mean, up to a constant.

        A jump could lie anywhere in the gap between two points, so its mean is a ramp across the gap.
        """
        powers, edges = self._softened(self._posterior[0]), self.basis.edges
        step, likely = powers[1:, 0] - powers[:-1].sum(1), self.jumps[1:-1] >= LIKELY
        curve = Piecewise.of(self.basis, powers)
        low, high = self.points.gaps[self.starts[1:-1] - 1].T
        wide = likely & (low < edges[1:-1]) & (edges[1:-1] < high)
        if not wide.any():
            return curve
        corners = np.column_stack([low, edges[1:-1], high])[wide].ravel()
        ramps = np.append(np.outer(step[wide], [0, 0, 0, 0.5, -0.5, 0.5]), [0, 0])
        return curve + Piecewise.of(Basis.piecewise(np.r_[edges[0], corners, edges[-1]], 1), ramps)

    def draws(self) -> Floats:
        """Return the coefficients of curves drawn from the posterior with a fixed seed, a column each."""
        random, cells = np.random.default_rng(0), self.basis.cells
        draws = [
            self._pieces.sample(
                self._forward[i][0],
                self._degrees[i],
                random.random((count, cells)),
                random.standard_normal((count, cells, 5)),
            )
            for i, count in enumerate(np.rint(DRAWS * self._weights).astype(int))
        ]
        return self._softened(np.concatenate(draws)).reshape(-1, self.basis.size).T


def piecewise_average(points: Points, size: float, cost: float) -> PiecewiseAverage:
    """Average over coarse cuts, then refine the likely ones while pieces can rival the smooth `cost`."""
    even = points.place.searchsorted(np.arange(FIRST_INTERVALS + 1) / FIRST_INTERVALS - 1e-9)
    average = PiecewiseAverage(points, np.unique(even), size)
    for _ in range(3):
        if average.evidence + cost < -HOPELESS or (starts := average.finer()) is None:
            break
        average = PiecewiseAverage(points, starts, size)
    return average
