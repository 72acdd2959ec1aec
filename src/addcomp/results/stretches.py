"""Where a variable has rows, when a far value or a wide gap leaves most of its range empty."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from addcomp.arrays import Floats, Indices

WIDE = 3
"""A gap is wide if it is this many times as long as all narrower ones together: 3/4 of an even grid."""

MOST_GAPS = 4
"""Wide gaps that an axis can skip and still be read."""

LARGE = 0.1
"""Share of the rows from which a stretch stays apart when there are more gaps than that."""

GAP_SHARE = 0.05
"""Share of an axis, or of the default points, for a wide gap; also the least for a stretch with a length."""


@dataclass(frozen=True)
class Stretch:
    """An interval of x with no wide gap, and the number of rows in it."""

    low: float
    high: float
    rows: float


def stretches_of(values: Floats, rows: Floats) -> tuple[Stretch, ...]:
    """Split increasing `values`, with so many `rows` at each, at their wide gaps."""
    # A few spaced-out values, such as doses, are a design and not a bulk with strays.
    return _split(values, values, rows, 0.0, most=(len(values) - 1) // 4)


def joined(stretches: Iterable[Stretch]) -> tuple[Stretch, ...]:
    """Return the stretches of several samples taken together."""
    low, high, rows = np.array(sorted((s.low, s.high, s.rows) for s in stretches)).T
    high = np.maximum.accumulate(high)
    low, high, rows = _gathered(low, high, rows, np.flatnonzero(np.append(True, low[1:] > high[:-1])))
    # A thin scatter of far values may be long itself, so gaps are held against the fullest stretch.
    bulk = np.argmax(rows * (high > low))
    return _split(low, high, rows, high[bulk] - low[bulk], most=len(low) - 1)


def positions(stretches: Sequence[Stretch]) -> tuple[Floats, Floats]:
    """Return the stretches' distinct ends, and their places from 0 to 1 on an axis that shortens the gaps.

    The stretches share what the gaps leave, in proportion to their rows.
    """
    ends = np.array([(s.low, s.high) for s in stretches]).ravel()
    rows = np.array([s.rows * (s.high > s.low) for s in stretches])
    lengths = np.full(len(ends) - 1, GAP_SHARE)
    lengths[::2] = np.maximum((1 - lengths[1::2].sum()) * rows / (rows.sum() or 1), GAP_SHARE)
    distinct = np.diff(ends) > 0
    places = np.append(0.0, lengths[distinct].cumsum())
    return ends[np.append(True, distinct)], places / (places[-1] or 1)


def spread_over(stretches: Sequence[Stretch], count: int) -> Floats:
    """Return `count` points that are evenly spaced by `positions`, with one on each end of each stretch."""
    if len(stretches) == 1:
        return np.linspace(stretches[0].low, stretches[0].high, count)
    ends, places = positions(stretches)
    return np.interp(np.arange(count), np.rint(places * (count - 1)), ends)


def _split(low: Floats, high: Floats, rows: Floats, bulk: float, most: int) -> tuple[Stretch, ...]:
    """Cut a run of disjoint intervals at the largest set of wide gaps that will do, of up to `most`.

    A gap is measured against the narrower ones together with the length `bulk`.
    """
    gaps = low[1:] - high[:-1]
    rising = np.sort(gaps)
    narrower = bulk + np.append(0, rising.cumsum())[:-1]
    for first in np.flatnonzero((rising > WIDE * narrower) & (narrower > 0)):
        starts = _starts(np.flatnonzero(gaps >= rising[first]) + 1, rows)
        if len(gaps) - first <= most and 1 < len(starts) <= 1 + MOST_GAPS:
            break
    else:
        starts = np.zeros(1, np.intp)
    return tuple(map(Stretch, *(column.tolist() for column in _gathered(low, high, rows, starts))))


def _gathered(low: Floats, high: Floats, rows: Floats, starts: Indices) -> tuple[Floats, Floats, Floats]:
    """Make one interval of each run from one of `starts` to the next."""
    return low[starts], np.maximum.reduceat(high, starts), np.add.reduceat(rows, starts)


def _starts(cuts: Indices, rows: Floats) -> Indices:
    """Return where each stretch starts. If there are too many, small neighbours become one."""
    starts = np.append(0, cuts)
    if len(cuts) <= MOST_GAPS:
        return starts
    large = np.add.reduceat(rows, starts) >= LARGE * rows.sum()
    return np.append(0, cuts[large[:-1] | large[1:]])
