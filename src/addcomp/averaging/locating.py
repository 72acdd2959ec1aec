"""Where the pieces put their jumps and corners, and how sure they are of each place."""

from collections.abc import Iterator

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

PLACE, ZONE, IGNORED = 0.95, 0.995, 0.03
"""The shares of a cut's probability in the interval for its place and in the zone that bands allow for,
and the probability that both leave out if the cut is more likely absent than present."""


def located_cuts(pieces: PiecewiseAverage, weight: float, marginal: Marginal) -> tuple[Cut, ...]:
    """Return the jumps and corners that are possible when the pieces have this `weight`, in order."""
    place, jumps = pieces.points.place[pieces.starts], weight * pieces.break_probabilities()
    # The slope changes at a jump too, so one that is too doubtful to be a break counts towards a corner.
    corners = weight * pieces.posterior.means.corners * pieces.open + jumps
    found = break_edges(jumps, place, pieces.starts)
    cuts = []
    for order, left in enumerate((jumps, corners)):
        for best, nearby in _peaks(left, place, [] if order else found, order):
            probability = min(float(nearby.sum()), 1.0)
            shares = (PLACE, ZONE) if probability > 0.5 else (1 - IGNORED / probability,) * 2
            (low, high), (first, last) = (_span(pieces, nearby, best, share) for share in shares)
            sure = probability >= SURE_CORNER and float(place[high] - place[low]) <= WIDEST_CORNER
            x, reported = float(pieces.basis.edges[best]), sure if order else best in found
            if reported or 0 < low < high < len(place) - 1:  # otherwise it is only a loose end
                interval, zone = _ends(pieces, low, high), _ends(pieces, first, last)
                cuts.append(Cut(order, x, interval, zone, probability, marginal.below(x), reported))
            left[first : last + 1] = 0
            if reported:
                corners[first : last + 1] = 0
    return tuple(sorted(cuts, key=lambda cut: cut.place))


def _peaks(left: Floats, place: Floats, found: list[int], order: int) -> Iterator[tuple[int, Floats]]:
    """Yield the edges `found` and then the likeliest others, each with the probabilities within its reach.

    The caller takes from `left` what each one accounts for.
    """
    waiting, tried = found.copy(), np.zeros(len(place), np.bool_)
    while waiting or (left * ~tried).max() > POSSIBLE[order] / 10:
        best = waiting.pop() if waiting else int((left * ~tried).argmax())
        near = np.abs(place - place[best]) <= REACH[order]
        for other in waiting:
            near &= np.abs(place - place[best]) < np.abs(place - place[other])
        tried |= near
        if left[near].sum() >= POSSIBLE[order]:
            yield best, left * near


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
