"""More knots where the residuals show that a smooth term cannot follow the data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from addcomp._kernels.moments import SUBCELLS
from addcomp.arrays import Floats, Mask
from addcomp.design.basis import Basis
from addcomp.design.layout import Layout
from addcomp.limits import MAX_CELLS, MAX_COLUMNS
from addcomp.moments.profile import Profile

MOST_CELLS = 512
"""Cells that a term other than the target may reach unasked."""

MATERIAL = 0.003
"""Share of the residual sum of squares that more knots must stand to explain, to be worth another pass."""

CELL_THRESHOLDS = {4: 26.0, SUBCELLS: 50.0}
"""For a cell in so many parts, the chi-square that noise exceeds about once in 30,000."""


def refine(layout: Layout, profile: Profile, variance: float, fixed: Sequence[bool]) -> Layout | None:
    """Return a layout with the ill-fitted cells split in four, or None if there are none.

    Terms marked `fixed` keep their knots. The target's are added only when most cells need them,
    since its local features belong to the estimator.
    """
    marks = _ill_fitted(profile.tables, variance)
    if not marks.any():
        return None
    bases, room, changed = list(layout.bases), MAX_COLUMNS - layout.size, False
    curves = [i for i, own in enumerate(bases) if len(own) == 1]
    ends = np.cumsum([len(table) // SUBCELLS for table in profile.tables])
    for i, marked in zip(curves, np.split(marks, ends[:-1]), strict=True):
        term, (basis,) = layout.smooths[i], bases[i]
        split = marked.reshape(-1, basis.cells).any(0) & (not fixed[i])
        added = 3 * int(split.sum())
        cost = added * layout.levels(term.by)
        if (
            added
            and basis.cells + added <= (MOST_CELLS if i else MAX_CELLS)
            and cost <= room
            and (i or split.mean() > 0.5)
        ):
            inner = basis.edges[:-1][split, None] + np.diff(basis.edges)[split, None] * np.arange(1, 4) / 4
            bases[i] = (Basis.splines(np.unique(np.append(basis.edges, inner)), periodic=basis.periodic),)
            room, changed = room - cost, True
    return replace(layout, bases=tuple(bases)) if changed else None


def _ill_fitted(tables: list[Floats], variance: float) -> Mask:
    """Mark cells whose parts have mean residuals too large for noise, be it heavy-tailed or unequal."""
    cells = np.array([len(table) // SUBCELLS for table in tables])
    starts, rows = cells.cumsum() - cells, tables[0][:, 0].sum()
    finest = np.concatenate(tables).T[[1, 2, 4]]
    split = np.zeros(cells.sum(), dtype=np.bool_)
    for parts, threshold in CELL_THRESHOLDS.items():
        weight, total, total_variance = finest.reshape(3, -1, SUBCELLS // parts) @ np.ones(SUBCELLS // parts)
        squares = total**2 / (np.maximum(total_variance, variance * weight) + (weight == 0))
        score, filled = np.array([squares, weight > 0]).reshape(2, -1, parts) @ np.ones(parts)
        excess = np.add.reduceat(score - filled, starts)
        everywhere = (excess > 6 * np.sqrt(2 * np.add.reduceat(filled, starts))).repeat(cells)
        suspect = (score > threshold) | (everywhere & (score - filled > np.sqrt(parts)))
        split |= suspect & (filled > 2) & (excess > MATERIAL * rows).repeat(cells)
    return split
