"""Dropping the columns that repeat others, and checking that the target is not one of them."""

from dataclasses import dataclass

import numpy as np

from addcomp.arrays import Floats, Indices, Mask
from addcomp.design.columns import Columns
from addcomp.errors import AddcompError, NotIdentifiableError
from addcomp.inputs.terms import Terms
from addcomp.linear_algebra import RANK_TOLERANCE, independent, solve, submatrix

SPARE_ROWS = 2
"""The fewest residual degrees of freedom with which a fit is made."""

DETERMINED = 1e-6
"""Share of the target's variance, left by the other terms, below which they determine it."""

FAINT_SHARE, FAINT_ROWS = 1e-6, 1e-3
"""A wave is dropped when others leave less than this share of it, and less than this much of one row.

Overlapping terms, as in ``s(a) + te(a, b)``, have many such waves, which defeat a Cholesky factor.
"""


@dataclass(frozen=True)
class Screened:
    """The columns that remain, their Gram matrix with the response, and the labels of dropped blocks."""

    columns: Columns
    gram: Floats
    dropped: tuple[str, ...]


def screen(
    columns: Columns, gram: Floats, norms: Floats, rows: int, terms: Terms, *, shrunk: bool
) -> Screened:
    """Drop dependent columns of the other terms, and refuse a target that they determine.

    `norms` are the columns' squared norms before a factor was absorbed. If the terms will be
    `shrunk`, they may have more columns than there are rows; otherwise they are cut to fit.
    """
    count, frequency = columns.nuisance_size, columns.frequency[: columns.nuisance_size]
    target_size = sum(_unshrunk(columns, index) for index in columns.targets)
    fixed = int(np.count_nonzero(frequency == 0))
    # Lower frequencies go first, so that a line is never lost to another term's waves.
    order = np.argsort(frequency, kind="stable")[: fixed + max(rows - fixed - target_size, 0) // 2]
    faint = np.minimum(FAINT_SHARE * norms[order], FAINT_ROWS) * (frequency[order] > 0)
    found, factor = independent(submatrix(gram, order), norms[order] + faint / RANK_TOLERANCE)
    usable = order[found]
    absorbed = None if terms.absorbed is None else terms.factor_labels[terms.absorbed]
    _check_rows(columns, usable, fixed, rows, target_size, terms)
    kept = np.ones(len(columns) + 1, dtype=np.bool_)
    kept[:count] = False
    kept[usable] = True
    if shrunk:
        kept[:count] |= (frequency > 0) & _has_own_shape(columns, order, usable)[columns.owner[:count]]
    _check_target(columns, gram, norms, usable, factor, absorbed)
    dropped = tuple(
        block.label
        for block, own in zip(columns.blocks[1:], columns.slices[1:], strict=True)
        if not kept[own].any()
    )
    if kept.all():
        return Screened(columns, gram, dropped)
    return Screened(columns.keep(kept), submatrix(gram, np.flatnonzero(kept)), dropped)


def _unshrunk(columns: Columns, index: int) -> int:
    """Return how many leading columns of a curve the data alone must determine: at least its first."""
    return max(int(np.count_nonzero(columns.blocks[index].frequency == 0)), 1)


def _has_own_shape(columns: Columns, tried: Indices, usable: Indices) -> Mask:
    """Mark the blocks that kept a column, or whose waves there were too few rows to try."""
    blocks = len(columns.blocks)
    return np.asarray(
        (np.bincount(columns.owner[usable], minlength=blocks) > 0)
        | (np.bincount(columns.owner[tried], minlength=blocks) == 0)
    )


def _check_rows(
    columns: Columns, usable: Indices, fixed: int, rows: int, target_size: int, terms: Terms
) -> None:
    rank = np.count_nonzero(columns.frequency[usable] == 0)
    if rows < rank + target_size + SPARE_ROWS:
        levels = 0 if terms.absorbed is None else len(terms.levels[terms.absorbed])
        needed = (rank if rank < rows else fixed) + max(target_size, 1) + SPARE_ROWS + levels
        raise AddcompError(
            f"Too few rows: the model needs at least {needed:,} complete rows, "
            f"and has {rows + levels:,}. Add rows or drop terms."
        )


def _check_target(
    columns: Columns,
    gram: Floats,
    norms: Floats,
    usable: Indices,
    factor: Floats,
    absorbed: str | None,
) -> None:
    for index in columns.targets:
        own = np.arange(columns.slices[index].start, columns.slices[index].stop)[: _unshrunk(columns, index)]
        names = []
        if len(own):
            cross = submatrix(gram, usable, own)
            regression = solve(factor, cross)
            left = submatrix(gram, own) - cross.T @ regression
            variance = gram[own, own] - (gram[0, own] ** 2 / gram[0, 0] if 0 in usable else 0.0)
            floor = np.maximum(
                DETERMINED * variance * (np.arange(len(own)) == 0), RANK_TOLERANCE * norms[own]
            )
            found = independent(left, floor / RANK_TOLERANCE)[0]
            if len(found) == len(own):
                continue
            size = 1 + int(np.setdiff1d(np.arange(len(own)), found)[0])
            weights = regression[:, :size] @ np.linalg.eigh(left[:size, :size])[1][:, 0]
            names = _taking_part(columns, usable, weights**2 * gram[usable, usable])
            names = names or ([absorbed] if absorbed else [])
        cause = "its variable is constant, or nearly so, on its rows."
        if names:
            cause = f"it is determined by {' and '.join(names)}. Remove or coarsen what determines it."
        raise NotIdentifiableError(
            f"The component {columns.blocks[index].label} cannot be identified: {cause}"
        )


def _taking_part(columns: Columns, usable: Indices, squares: Floats) -> list[str]:
    """Name the terms whose columns carry a real share of the `squares` of a dependence."""
    shares = np.bincount(columns.owner[usable], squares, len(columns.blocks))[1:]
    return [columns.blocks[1 + i].label for i in np.flatnonzero(shares > 1e-3 * shares.max() + 1e-12)]
