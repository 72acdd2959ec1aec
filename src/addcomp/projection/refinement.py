"""More knots where the residuals show that a smooth term cannot follow the data."""

from dataclasses import replace

import numpy as np

from addcomp._kernels.moments import SUBCELLS
from addcomp.arrays import Floats, Mask
from addcomp.design.basis import Basis
from addcomp.design.layout import Layout
from addcomp.limits import MAX_COLUMNS
from addcomp.moments.profile import Profile

MOST_CELLS = 512
"""Cells that a term may reach unasked."""

MATERIAL = 0.003
"""Share of the residual sum of squares that more knots must stand to explain, to be worth another pass."""

CELL_THRESHOLDS = {4: 26.0, SUBCELLS: 50.0}
"""For a cell in so many parts, the chi-square that noise exceeds about once in 30,000."""


def refine(layout: Layout, profile: Profile, variance: float, fixed: list[bool]) -> Layout | None:
    """Return a layout with the ill-fitted cells split in four, or None if there are none.

    Terms marked `fixed` keep their knots. The target's are added only when most cells need them,
    since its local features belong to the estimator.
    """
    bases, room = list(layout.bases), MAX_COLUMNS - layout.size
    tables = iter(profile.tables)
    changed = False
    for i, term in enumerate(layout.smooths):
        if len(bases[i]) == 2:
            continue
        (basis,), table = bases[i], next(tables)
        if fixed[i]:
            continue
        split = _ill_fitted(table, variance).reshape(-1, basis.cells).any(0)
        added = 3 * int(split.sum())
        cost = added * layout.levels(term.by)
        if added and basis.cells + added <= MOST_CELLS and cost <= room and (i or split.mean() > 0.5):
            inner = basis.edges[:-1][split, None] + np.diff(basis.edges)[split, None] * np.arange(1, 4) / 4
            bases[i] = (Basis.splines(np.unique(np.append(basis.edges, inner)), periodic=basis.periodic),)
            room, changed = room - cost, True
    return replace(layout, bases=tuple(bases)) if changed else None


def _ill_fitted(table: Floats, variance: float) -> Mask:
    """Mark cells whose parts have mean residuals too large for noise, be it heavy-tailed or unequal."""
    cells = len(table) // SUBCELLS
    split = np.zeros(cells, dtype=np.bool_)
    for parts, threshold in CELL_THRESHOLDS.items():
        if parts < SUBCELLS:
            sums = (_merger(parts) @ table.reshape(cells, SUBCELLS, -1)).T
        else:
            sums = table.reshape(cells, parts, -1).T
        count, weight, total, _, total_variance = sums[:5]
        filled = count > 0
        score = (total**2 / (np.maximum(total_variance, variance * weight) + ~filled)).sum(0)
        excess = score - filled.sum(0)
        if excess.sum() > MATERIAL * count.sum():
            everywhere = excess.sum() > 6 * np.sqrt(2 * filled.sum())
            split |= ((score > threshold) | (everywhere & (excess > np.sqrt(parts)))) & (filled.sum(0) > 2)
    return split


def _merger(parts: int) -> Floats:
    return np.eye(parts).repeat(SUBCELLS // parts, axis=1)
