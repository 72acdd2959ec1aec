"""The parametric coefficients, in the user's units."""

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.columns import Columns
from addcomp.design.layout import Layout


def parametric_map(layout: Layout, columns: Columns) -> tuple[tuple[str, ...], Floats]:
    """Return the coefficients' names, and the matrix that gives them from those of the other terms' columns.

    The intercept comes first, and lacks the centre of the response.
    """
    terms, count = layout.terms, columns.nuisance_size
    blocks = {block.term: (block, own) for block, own in zip(columns.blocks, columns.slices, strict=True)}

    def by_level(index: int) -> Floats:
        block, own = blocks[index]
        rows = np.zeros((len(block.matrix), count))
        rows[:, own] = block.matrix
        return rows

    first = len(layout.smooths)
    maps = [by_level(first + i) / units.spread for i, units in enumerate(layout.units)]
    present = [rows.any(1) for rows in maps]
    intercept = by_level(len(layout.slices))
    for term, units, slopes in zip(terms.parametric, layout.units, list(maps), strict=True):
        if term.factor is None:
            intercept = intercept - units.centre * slopes
        elif units.centre:
            # Undo the centring: it moved a multiple of each slope into the factor's main effect.
            main = next(
                i for i, t in enumerate(terms.parametric) if t.factor == term.factor and t.value is None
            )
            reference = slopes[np.setdiff1d(np.arange(len(slopes)), terms.parametric[main].kept)[:1]].sum(0)
            maps[main] = maps[main] - units.centre * (slopes - reference)
            intercept = intercept - units.centre * reference
    names, rows = ["(Intercept)"], [intercept[0]]
    for term, levels, used in zip(terms.parametric, maps, present, strict=True):
        names += [name for level, name in zip(term.kept, term.names, strict=True) if used[level]]
        rows += [levels[level] for level in term.kept if used[level]]
    return tuple(names), np.array(rows)
