"""Rows in time: their order, and the gaps between them in whole steps."""

from dataclasses import replace

import numpy as np

from addcomp.arrays import Floats, Indices
from addcomp.errors import AddcompError
from addcomp.inputs.rows import Rows

STEP_QUANTILE = 0.1
"""The quantile of the gaps that is one step. It is low, so that most rows may be missing."""

LONGEST_GAP = 2.0**20
"""Steps that stand for any more. Positions then stay exact in floating point."""


def serial_order(rows: Rows) -> Indices:
    """Return the permutation that puts the rows in order, one series after another."""
    keys = [key for key in (rows.order, rows.groups) if key is not None]
    return np.lexsort(keys) if keys else np.arange(len(rows))


def gaps(rows: Rows) -> Floats:
    """Return the distance from each of the sorted `rows` to the next, which is infinite between series."""
    distance = np.ones(len(rows) - 1) if rows.order is None else np.diff(rows.order)
    return distance if rows.groups is None else np.where(np.diff(rows.groups) == 0, distance, np.inf)


def in_steps(rows: Rows, *, ties: bool = False) -> Rows:
    """Return the rows sorted, with their order counted in whole steps.

    Gaps are rounded, so months of 28 to 31 days are all one step. Only with `ties` may a gap be 0.
    """
    rows = rows.take(serial_order(rows))
    distance = gaps(rows)
    if not ties and (tied := np.count_nonzero(distance == 0)):
        raise AddcompError(
            f"The order of AR(1) noise repeats a value in {tied:,} rows. "
            "Give each row its own position, or label separate series with series=."
        )
    apart = distance[(distance > 0) & np.isfinite(distance)]
    step = np.quantile(apart, STEP_QUANTILE, method="lower") if len(apart) else 1.0
    steps = np.clip(np.rint(distance / step), distance > 0, LONGEST_GAP)
    return replace(rows, order=np.append(0.0, steps.cumsum()))
