"""Where the pieces put their jumps and corners, and how sure they are of each place."""

import numpy as np

from addcomp.arrays import Floats, Mask
from addcomp.averaging.finding import ADJACENT, break_edges
from addcomp.averaging.pieces import LIKELY, PiecewiseAverage
from addcomp.design.marginal import Marginal
from addcomp.estimate import Cut

REACH = 0.08, 0.12
"""For a jump and a corner, the share of the sub-cells on each side within which it is the same one."""

POSSIBLE = 0.05, 0.25
"""The probabilities from which bands allow for each. Smooth curves too are followed with faint corners."""

SURE_CORNER, WIDEST_CORNER = 0.9, 0.15
"""A corner is reported from this probability, if its interval takes at most this share of the sub-cells."""

PLACE, ZONE = 0.95, 0.995
"""The shares of a cut's probability in the interval for its place, and in the zone that bands allow for."""


def located_cuts(pieces: PiecewiseAverage, weight: float, marginal: Marginal) -> tuple[Cut, ...]:
    """Return the jumps and corners that are possible when the pieces have this `weight`, in order."""
    place, jumps = pieces.points.place[pieces.starts], weight * pieces.break_probabilities()
    # The slope changes at a jump too, so one that is too doubtful to be a break counts towards a corner.
    corners = weight * pieces.posterior.means.corners * pieces.open + jumps
    found = break_edges(jumps, place, pieces.starts)
    cuts = []
    for order, left in enumerate((jumps, corners)):
        waiting, tried = ([] if order else found.copy()), np.zeros(len(place), np.bool_)
        while waiting or (left * ~tried).max() > POSSIBLE[order] / 10:
            best = waiting.pop() if waiting else int((left * ~tried).argmax())
            near = np.abs(place - place[best]) <= REACH[order]
            for other in waiting:
                near &= np.abs(place - place[best]) < np.abs(place - place[other])
            tried |= near
            if (probability := min(float(left[near].sum()), 1.0)) < POSSIBLE[order]:
                continue
            spans = [_span(pieces, left * near, best, share) for share in (PLACE, ZONE)]
            (lower, upper), (before, after) = (_ends(pieces, *span) for span in spans)
            sure = probability >= SURE_CORNER and float(np.ptp(place[list(spans[0])])) <= WIDEST_CORNER
            x, reported = (
                float(pieces.basis.edges[best]),
                sure if order else best in found,
            )
            cuts.append(
                Cut(order, x, (lower, upper), (before, after), probability, marginal.below(x), reported)
            )
            zone = slice(spans[1][0], spans[1][1] + 1)
            left[zone] = 0
            if order or best in found:
                corners[zone] = 0
    return tuple(sorted(cuts, key=lambda cut: cut.place))


def _span(pieces: PiecewiseAverage, probability: Floats, best: int, share: float) -> tuple[int, int]:
    """Return the edges just outside the shortest run around `best` that holds a `share` of one cut.

    A cut inside a sub-cell shows on both sides of it, so likely neighbours are always in the run.
    """
    starts, place = pieces.starts, pieces.points.place[pieces.starts]
    twins: Mask = (np.abs(starts - starts[best]) <= ADJACENT) & (probability > LIKELY)
    core = np.append(np.flatnonzero(twins), best)
    first, last = np.arange(core.min() + 1)[:, None], np.arange(core.max(), len(starts))
    sums = np.append(0, probability.cumsum())
    enough = sums[last + 1] - sums[first] >= share * min(sums[-1], 1.0)
    lengths = np.where(enough, place[last] - place[first], np.inf)
    low, high = np.unravel_index(lengths.argmin(), lengths.shape)
    return max(int(low) - 1, 0), min(int(last[high]) + 1, len(starts) - 1)


def _ends(pieces: PiecewiseAverage, low: int, high: int) -> tuple[float, float]:
    """Return the x of two edges, each moved outwards to the next point, since the cut may lie in a gap."""
    x, starts = pieces.points.x, pieces.starts
    return float(x[max(starts[low] - 1, 0)]), float(x[min(starts[high], len(x) - 1)])
