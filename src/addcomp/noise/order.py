"""Rows in time: their order, and the gaps between them in whole steps."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from addcomp._kernels.windows import accumulate, tapered
from addcomp.arrays import Floats, Indices
from addcomp.errors import AddcompError
from addcomp.inputs.rows import Each, Rows
from addcomp.limits import MAX_GROUP_ENTRIES
from addcomp.tolerances import TINY

STEP_QUANTILE = 0.1
"""The quantile of the gaps that is one step. It is low, so that most rows may be missing."""

LONGEST_GAP = 2.0**20
"""Steps that stand for any more. Positions then stay exact in floating point."""

BLOCK_ROWS, LONGEST_BLOCK = 4096, 65_536
"""Rows whose sums over earlier rows are held at once. Many lags make a block longer."""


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
    refuse_ties(0 if ties else int(np.count_nonzero(distance == 0)))
    return replace(rows, order=np.append(0.0, np.minimum(whole_steps(distance), LONGEST_GAP).cumsum()))


def refuse_ties(tied: int) -> None:
    """Raise an error if any rows have the place of an earlier one."""
    if tied:
        raise AddcompError(
            f"The order of serial noise repeats a value in {tied:,} rows. "
            "Give each row its own position, or label separate series with series=."
        )


def whole_steps(distance: Floats) -> Floats:
    """Return gaps in steps of the usual gap. Only 0 is rounded to 0."""
    apart = distance[(distance > 0) & np.isfinite(distance)]
    step = np.quantile(apart, STEP_QUANTILE, method="lower") if len(apart) else 1.0
    return np.asarray(np.maximum(np.rint(distance / step), distance > 0))


@dataclass(frozen=True)
class Timeline:
    """Rows in order, with the `steps` between them, and Bartlett's kernel K over `lags` steps.

    The methods take values with a row for each row.
    """

    steps: Floats
    lags: int

    def correlated(self, rho: float, values: Floats) -> Floats:
        """Return ``C values``, where C holds ``rho^d``: one recursion forwards and one backwards."""
        links, both = self._links(rho), np.array([values, values[::-1]], order="C")
        accumulate(both[0], links[:-1], np.zeros(values.shape[1]))
        accumulate(both[1], links[:0:-1], np.zeros(values.shape[1]))
        return np.asarray(both[0] + both[1, ::-1] - values)

    def correlated_form(self, rho: float, values: Floats) -> Floats:
        """Return ``values' C values``."""
        links, carried = self._links(rho), np.zeros(values.shape[1])
        half = np.zeros((len(carried),) * 2)
        for block in self._blocks:
            accumulate(earlier := values[block].copy(), links[block], carried)
            half += values[block].T @ (earlier - values[block] / 2)
        return np.asarray(half + np.transpose(half))

    def _links(self, rho: float) -> Floats:
        """Return the correlation across each gap, with 0 before the first row and after the last."""
        return np.pad(np.where(np.isfinite(self.steps), rho ** np.minimum(self.steps, LONGEST_GAP), 0), 1)

    def smoothed_form(self, values: Floats, scale: Floats, each: Each = map) -> Floats:
        """Return ``X' K X``, where X is `values` with its rows scaled. `each` may map on threads."""

        def part(block: slice) -> Floats:
            earlier = self._earlier(values, scale, block)
            earlier *= scale[block, None]
            return np.asarray(values[block].T @ earlier)

        half = sum(each(part, self._blocks))
        return np.asarray(half + np.transpose(half))

    def smoothed_trace(self, one: Floats, other: Floats, scale: Floats) -> float:
        """Return the trace of ``X' K Y``, where X and Y are `one` and the `other` with their rows scaled."""
        return sum(
            float(np.einsum("ij,ij->i", left[block], self._earlier(right, scale, block)) @ scale[block])
            for block in self._blocks
            for left, right in ((one, other), (other, one))
        )

    def _earlier(self, values: Floats, scale: Floats, block: slice) -> Floats:
        """Return a `block` of the lower half of K times the scaled `values`."""
        reach, slope = len(self._kernel) - 1, 1 / (self.lags + 1)
        return tapered(values, scale, self._places, reach, slope, block.start, block.stop)

    @cached_property
    def _places(self) -> Floats:
        """The rows' places, with gaps cut to just beyond the kernel's reach."""
        return np.append(0.0, np.minimum(self.steps, len(self._kernel)).cumsum())

    @cached_property
    def _blocks(self) -> list[slice]:
        size = min(max(len(self._kernel), BLOCK_ROWS), LONGEST_BLOCK)
        return [slice(first, min(first + size, len(self))) for first in range(0, len(self), size)]

    def __len__(self) -> int:
        return len(self.steps) + 1

    def faded(self, values: Floats, rho: float) -> Floats:
        """Return ``K values``, with K multiplied elementwise by ``rho^d``."""
        return self._convolved(values, self._kernel * rho ** np.arange(len(self._kernel)))

    def degrees(self, influence: Floats) -> float:
        """Return Satterthwaite's degrees of freedom for the sandwich of ``influence' white noise``."""
        squares = influence[:, None] ** 2 / (influence @ influence + TINY)
        return float(1 / max((squares * self._convolved(squares, self._kernel**2)).sum(), TINY))

    @cached_property
    def _kernel(self) -> Floats:
        """The weights at 0, 1, ... steps, as far as any series reaches."""
        series = np.isinf(self.steps).cumsum()
        reach = np.bincount(series, np.where(np.isinf(self.steps), 0, self.steps)).max(initial=0)
        return np.asarray(1 - np.arange(min(self.lags, int(reach)) + 1) / (self.lags + 1))

    def _convolved(self, values: Floats, kernel: Floats) -> Floats:
        from scipy.signal import oaconvolve

        places = self._places.astype(np.intp)
        if (size := (places[-1] + 1) * values.shape[1]) > MAX_GROUP_ENTRIES:
            raise AddcompError(f"Serial noise would take {size:,} numbers with these gaps. Give fewer lags=.")
        grid = np.zeros((places[-1] + 1, values.shape[1]))
        grid[places] = values
        return np.asarray(oaconvolve(grid, np.append(kernel[:0:-1], kernel)[:, None], "same", axes=0)[places])
