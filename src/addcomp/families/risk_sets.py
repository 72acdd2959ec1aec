"""Who is at risk at each event time, and the sums of Cox's partial likelihood under Efron's rule.

A *slot* is a time at which a stratum has events. With relative risks r, a slot has the sums S of
``w r`` over its risk set and D over its d events. Efron's rule takes those events one by one, each with
their mean weight, from risk sets with the sums ``S - (l / d) D`` for l = 0, ..., d - 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from addcomp._kernels.windows import accumulate
from addcomp.arrays import Floats, Indices, Mask
from addcomp.design.layout import Layout
from addcomp.inputs.rows import Rows

BLOCK_SLOTS = 2048
"""Slots whose sums of the design are held at once: a few megabytes, however many rows there are."""


@dataclass(frozen=True)
class Baseline:
    """The cumulative `hazard` at the event `times` of one `stratum`, which is a level of each factor."""

    stratum: tuple[int, ...]
    times: Floats
    hazard: Floats


class Hazards(NamedTuple):
    """For each slot, sums over its steps, with weight v, share ``f = l / d`` and total ``T = S - f D``.

    `step` is the sum of ``v / T`` and `spared` that of ``v f / T``, which the slot's own events escape.
    `squares` holds those of ``v / T**2`` times 1, f and ``f**2``. `log_totals` is that of ``v log T``.
    """

    step: Floats
    spared: Floats
    squares: Floats
    log_totals: float


@dataclass(frozen=True)
class RiskSets:
    """Row i is at risk in the slots from ``first[i]`` to ``last[i]``, and any `event` is in the last.

    Attributes
    ----------
    times, strata : ndarray, shape (slots,)
        In order of stratum, then of time.
    """

    first: Indices
    last: Indices
    event: Mask
    times: Floats
    strata: Indices

    @classmethod
    def of(cls, start: Floats | None, stop: Floats, event: Mask, stratum: Indices) -> "RiskSets":
        """Sort the events. A row is at risk after its `start`, up to and including its `stop`."""
        times = np.unique(stop[event])
        base = stratum * (len(times) + 1)
        ends = base + times.searchsorted(stop, "right")
        slots = np.unique(ends[event])
        first = slots.searchsorted(
            base if start is None else base + times.searchsorted(start, "right"), "right"
        )
        strata, place = np.divmod(slots, len(times) + 1)
        return cls(first, slots.searchsorted(ends, "right") - 1, event, times[place - 1], strata)

    @property
    def at_risk(self) -> Mask:
        """Whether each row is in any risk set."""
        return self.last >= self.first

    def _by_slot(self, slots: Indices, values: Floats) -> Floats:
        """Sum by slot. Slot -1 is left out."""
        return np.asarray(np.bincount(slots + 1, values, len(self.times) + 1)[1:], np.float64)

    def hazards(self, risk: Floats, weights: Floats, added: Floats | None) -> Hazards:
        """Return the sums, for rows with ``risk = w r``. `added` events fall in their rows' last slots."""
        changes = self._by_slot(self.last, risk) - self._by_slot(self.first - 1, risk)
        slot = np.sort(self.last[self.event])
        tied, counts = self._by_slot(self.last, risk * self.event), np.bincount(slot)
        totals = np.maximum(changes[::-1].cumsum()[::-1], tied)
        share = (np.arange(len(slot)) - (counts.cumsum() - counts)[slot]) / counts[slot]
        weight = (self._by_slot(self.last, weights * self.event) / counts)[slot]
        if added is not None:
            slot, share = np.append(slot, np.arange(len(counts))), np.append(share, np.zeros(len(counts)))
            weight = np.append(weight, self._by_slot(self.last, added))
        total = totals[slot] - share * tied[slot]
        step = weight / total
        squares = np.array([self._by_slot(slot, step / total * share**power) for power in range(3)])
        return Hazards(
            self._by_slot(slot, step),
            self._by_slot(slot, step * share),
            squares,
            float(weight @ np.log(total)),
        )

    def exposure(self, hazards: Hazards) -> Floats:
        """Return each row's cumulative baseline hazard over its time at risk."""
        cumulative = np.append(0, hazards.step.cumsum())
        return np.asarray(
            cumulative[self.last + 1] - cumulative[self.first] - self.event * hazards.spared[self.last]
        )

    def between(self, layout: Layout, rows: Rows, risk: Floats, hazards: Hazards) -> Floats:
        """Return the sum over all steps of ``v m m'``, where m is the mean of the design in the risk set."""
        total = np.zeros((layout.size,) * 2)
        for slots, sums, tied in self.design_sums(layout, rows, risk):
            plain, mixed, square = hazards.squares[:, slots]
            if (ties := np.flatnonzero(square)).size:
                slope = (mixed / plain)[ties]
                sums[ties] -= slope[:, None] * tied[ties]
                rest = tied[ties] * np.sqrt(np.maximum(square[ties] - slope * mixed[ties], 0))[:, None]
                total += rest.T @ rest
            sums *= np.sqrt(plain)[:, None]
            total += sums.T @ sums
        return total

    def design_sums(self, layout: Layout, rows: Rows, risk: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """Yield blocks of slots from the last back, with the sums of ``risk * design`` that S and D have."""
        leaving = _Blocks(layout, rows, self.last, self.at_risk)
        entering = _Blocks(layout, rows, self.first - 1, self.at_risk & (self.first > 0))
        tied = _Blocks(
            layout, rows, self.last, self.event & (np.bincount(self.last[self.event]) > 1)[self.last]
        )
        later = np.zeros(layout.size)
        for start in reversed(range(0, len(self.times), BLOCK_SLOTS)):
            slots = slice(start, min(start + BLOCK_SLOTS, len(self.times)))
            changes = leaving.sums(slots, risk)
            if entering:
                changes -= entering.sums(slots, risk)
            accumulate(changes[::-1], np.ones(len(changes)), later)
            yield slots, changes, tied.sums(slots, risk)


class _Blocks:
    """The `chosen` rows, in order of their `slots`."""

    def __init__(self, layout: Layout, rows: Rows, slots: Indices, chosen: Mask) -> None:
        index = np.flatnonzero(chosen)
        self._layout, self._rows, self._index = layout, rows, index[np.argsort(slots[index])]
        self._slots = slots[self._index]

    def __len__(self) -> int:
        return len(self._index)

    def sums(self, slots: slice, scale: Floats) -> Floats:
        """Return the sums of ``scale * design`` in a range of slots."""
        own = slice(*self._slots.searchsorted([slots.start, slots.stop]))
        sums, index = np.zeros((slots.stop - slots.start, self._layout.size + 3)), self._index[own]
        if len(index):
            groups = (self._slots[own] - slots.start).astype(np.int32)
            self._layout.design(self._rows.take(index)).add_group_sums(groups, scale[index], sums)
        return sums[:, :-3]
