"""The place of a jump, to the row."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.inputs.rows import Rows, Source
from addcomp.moments.gram import Residuals

BINS = 4096
"""Equal parts of the stretch in which a jump is sought. Few hold two rows unless there are millions."""


@dataclass(frozen=True)
class Search:
    """A `level`'s jump from `below` to `above`, thought to be at `place`, between `low` and `high`."""

    level: int
    place: float
    low: float
    high: float
    below: float
    above: float


def best_splits(source: Source, layout: Layout, residuals: Residuals, searches: list[Search]) -> Floats:
    """Return for each search the place that leaves the least squares, midway between two rows.

    The `residuals` are those of the other terms. A row that moves from the upper side to the lower saves
    ``w (e - above)**2 - w (e - below)**2``, and the place is where the sum of the savings is largest.
    """
    savings, counts = source.total(partial(_savings, layout, residuals, searches), "jumps")
    places = []
    for search, saving, count in zip(searches, savings, counts, strict=True):
        filled = np.flatnonzero(count)
        best = int(np.append(0, saving[filled].cumsum()).argmax())
        share = (np.append(-1, filled)[best] + 1 + np.append(filled, BINS)[best]) / (2 * BINS)
        width = search.high - search.low
        stays = filled.searchsorted((search.place - search.low) / width * BINS - 0.5) == best
        places.append(search.place if stays else search.low + share * width)
    return np.array(places)


def _savings(layout: Layout, residuals: Residuals, searches: list[Search], rows: Rows) -> Floats:
    """Return the savings and the rows in each bin, shape (2, searches, BINS)."""
    term, sums = layout.terms.target, np.zeros((2, len(searches), BINS))
    x = rows.numeric[term.variables[0]]
    for i, search in enumerate(searches):
        inside = (search.low < x) & (x < search.high)
        index = np.flatnonzero(inside if term.by is None else inside & (rows.codes[term.by] == search.level))
        if len(index):
            near = rows.take(index)
            e = residuals.values(layout, near)
            saving = layout.weights(near) * ((e - search.above) ** 2 - (e - search.below) ** 2)
            bins = (
                ((x[index] - search.low) / (search.high - search.low) * BINS)
                .astype(np.intp)
                .clip(0, BINS - 1)
            )
            sums[:, i] = np.bincount(bins, saving, BINS), np.bincount(bins, minlength=BINS)
    return sums
