"""What to report about an averaged curve: its kind, and where it breaks."""

from typing import NamedTuple

import numpy as np

from addcomp.arrays import Floats, Indices
from addcomp.estimate import Finding

BREAK_WINDOW = 0.025
"""Jumps within this share of the sub-cells are taken as one break whose place is uncertain."""

ADJACENT = 2
"""Cuts this many points apart can be the two sides of one jump that falls inside a sub-cell."""

POSSIBLE, CERTAIN = 0.05, 0.9
"""Below the first probability an edge is no break's place; from the second it needs no window."""


class Kinds(NamedTuple):
    """The probabilities of a flat curve, a line and a curve with a jump. The rest is smooth."""

    flat: float
    linear: float
    broken: float


def finding(kinds: Kinds, edf: float, breaks: tuple[float, ...] = ()) -> Finding:
    """Name the curve: "with breaks" if any was located, else the most probable other kind."""
    smooth = max(1 - kinds.flat - kinds.linear - kinds.broken, 0.0)
    unbroken = {"flat": kinds.flat, "linear": kinds.linear, "smooth": smooth}
    kind = "with breaks" if breaks else max(unbroken, key=unbroken.__getitem__)
    return Finding(kind, float(edf), (*unbroken.items(), ("with breaks", kinds.broken)), breaks)


def break_edges(probability: Floats, place: Floats, starts: Indices) -> list[int]:
    """Return the edges around which a jump is more probable than not, in order.

    Each edge has a `probability` of a jump, a `place` as a share of the sub-cells, and the point
    that `starts` after it. The likeliest edge takes its neighbours' probability, then the next.
    """
    left, found = probability.copy(), []
    while left.max() > POSSIBLE:
        best = int(left.argmax())
        near = np.abs(starts - starts[best]) <= ADJACENT
        if left[best] < CERTAIN:
            near |= np.abs(place - place[best]) <= BREAK_WINDOW
        if left[near].sum() > 0.5:
            found.append(best)
        left[near] = 0
    return sorted(found)
