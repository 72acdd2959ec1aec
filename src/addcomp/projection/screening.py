"""Dropping the columns that repeat others, and checking that the target is not one of them."""

from dataclasses import dataclass

import numpy as np

from addcomp.arrays import Floats, Indices, Mask
from addcomp.design.columns import Block, Columns, Kind
from addcomp.errors import AddcompError, NotIdentifiableError
from addcomp.inputs.terms import Terms
from addcomp.linear_algebra import independent, solve, submatrix
from addcomp.moments.gram import Moments
from addcomp.projection.joint import Policy
from addcomp.tolerances import RANK, ROUNDING

SPARE_ROWS = 2
"""The fewest residual degrees of freedom with which a fit is made."""

DETERMINED = 1e-6
"""Share of the target's variance, left by the other terms, below which they determine it."""

NAMED_SHARE = 1e-3
"""A term is named as a cause when its part in the dependence is this share of the largest."""

FAINT_SHARE, FAINT_ROWS = 1e-6, 1e-3
"""A wave is dropped when others leave less than this share of it, and less than this much of one row.

Overlapping terms, as in ``s(a) + te(a, b)``, have many such waves, which defeat a Cholesky factor.
"""

STEADYING = 1e-3
"""A ridge, as a share of that floor. Many waves can be singular together though each clears the floor."""


@dataclass(frozen=True)
class Screened:
    """The columns that remain, and their Gram matrix with the response.

    Attributes
    ----------
    usable, factor : ndarray
        The other terms' independent columns, slowest waves first, and the Cholesky factor on them.
    dropped : tuple of str
        The labels of blocks that have no column left.
    """

    columns: Columns
    gram: Floats
    usable: Indices
    factor: Floats
    dropped: tuple[str, ...]

    def keep(self, kept: Mask) -> "Screened":
        """Return the marked columns, among which are all the usable ones."""
        if kept.all():
            return self
        gram, usable = (
            submatrix(self.gram, np.flatnonzero(np.append(kept, True))),
            kept.cumsum()[self.usable] - 1,
        )
        return Screened(self.columns.keep(kept), gram, usable, self.factor, self.dropped)


def screen(columns: Columns, moments: Moments, terms: Terms, policy: Policy) -> Screened:
    """Drop dependent columns of the other terms, and refuse a target that they determine.

    If the `policy` penalises, the terms may have more columns than there are rows; otherwise their
    waves are cut to half of the rows that the required columns leave.
    """
    gram, norms, rows = columns.reduce(moments.gram), columns.norms(moments.raw), moments.spare
    count = columns.nuisance_size
    optional, target_size = columns.optional[:count], sum(map(_unshrunk, columns.curves))
    fixed = int(np.count_nonzero(~optional))
    # Lower frequencies go first, so that a line is never lost to another term's waves.
    order = np.argsort(columns.frequency[:count], kind="stable")
    order = order[: fixed + max(rows - fixed - target_size, 0) // 2]
    faint = np.minimum(FAINT_SHARE * norms[order], FAINT_ROWS) * optional[order]
    ridged = submatrix(gram, order) + np.diag(STEADYING * faint)
    found, factor = independent(ridged, norms[order] + faint / RANK)
    usable = order[found]
    _check_rows(columns, usable, fixed, rows, target_size, moments.rows - rows)
    for block, own in zip(columns.curves, columns.curve_slices, strict=True):
        needed = np.arange(own.start, own.stop)[: _unshrunk(block)]
        if (names := _determining(columns, gram, norms, usable, factor, needed)) is not None:
            raise _unidentified(block.label, names, terms if len(needed) else None)
    kept = np.arange(len(columns)) >= count
    kept[usable] = True
    if policy.penalises:
        kept[:count] |= optional & _has_own_shape(columns, order, usable)[columns.owner[:count]]
    dropped = tuple(
        block.label
        for block, own in zip(columns.blocks, columns.slices, strict=True)
        if block.kind is not Kind.CONSTANT and not kept[own].any()
    )
    return Screened(columns, gram, usable, factor, dropped).keep(kept)


def _unshrunk(curve: Block) -> int:
    """Return how many leading columns of a curve the data alone must determine: at least its first."""
    return max(int(np.count_nonzero(~curve.optional)), 1)


def _has_own_shape(columns: Columns, tried: Indices, usable: Indices) -> Mask:
    """Mark the blocks that kept a column, or whose waves there were too few rows to try."""
    blocks = len(columns.blocks)
    return np.asarray(
        (np.bincount(columns.owner[usable], minlength=blocks) > 0)
        | (np.bincount(columns.owner[tried], minlength=blocks) == 0)
    )


def _check_rows(
    columns: Columns, usable: Indices, fixed: int, rows: int, target_size: int, levels: int
) -> None:
    rank = np.count_nonzero(~columns.optional[usable])
    if rows < rank + target_size + SPARE_ROWS:
        needed = (rank if rank < rows else fixed) + max(target_size, 1) + SPARE_ROWS + levels
        raise AddcompError(
            f"Too few rows: the model needs at least {needed:,} complete rows, "
            f"and has {rows + levels:,}. Add rows or drop terms."
        )


def _determining(
    columns: Columns, gram: Floats, norms: Floats, usable: Indices, factor: Floats, own: Indices
) -> list[str] | None:
    """Name the terms whose `usable` columns W determine some combination of the columns `own`, X.

    None means that ``X'X - X'W (W'W)^-1 W'X`` has full rank; `factor` is the Cholesky factor of W'W.
    """
    if not len(own):
        return []
    cross = submatrix(gram, usable, own)
    regression = solve(factor, cross)
    left = submatrix(gram, own) - cross.T @ regression
    floor = RANK * norms[own]
    mean_part = gram[0, own[0]] ** 2 / gram[0, 0] if 0 in usable else 0.0
    floor[0] = max(floor[0], DETERMINED * (gram[own[0], own[0]] - mean_part))
    found = independent(left, floor / RANK)[0]
    if len(found) == len(own):
        return None
    size = 1 + int(np.setdiff1d(np.arange(len(own)), found)[0])
    weights = regression[:, :size] @ np.linalg.eigh(left[:size, :size])[1][:, 0]
    shares = np.bincount(columns.owner[usable], weights**2 * gram[usable, usable], len(columns.blocks))[1:]
    return [
        columns.blocks[1 + i].label for i in np.flatnonzero(shares > NAMED_SHARE * shares.max() + ROUNDING)
    ]


def _unidentified(label: str, names: list[str], terms: Terms | None) -> NotIdentifiableError:
    if not names and terms is not None and terms.absorbed:
        names = [terms.factor_labels[factor] for factor in terms.absorbed]
    cause = "its variable is constant, or nearly so, on its rows."
    if names:
        cause = f"it is determined by {' and '.join(names)}. Remove or coarsen what determines it."
    return NotIdentifiableError(f"The component {label} cannot be identified: {cause}")
