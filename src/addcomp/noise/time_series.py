"""Noise that is correlated along a date or an evenly spaced index among the model's variables."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from addcomp.arrays import Floats, Indices
from addcomp.design.layout import Layout
from addcomp.design.marginal import Marginal
from addcomp.design.overview import Overview
from addcomp.inputs.rows import Rows, Source, gathered
from addcomp.inputs.terms import Terms
from addcomp.moments.groups import RowScale
from addcomp.moments.threads import InMemory
from addcomp.noise.order import whole_steps
from addcomp.noise.shared import Parts, Shared
from addcomp.noise.spectrum import Process, Spectrum
from addcomp.projection.adjustment import Adjustment

FEWEST_STEPS = 40
"""Times below which a spectrum says too little."""

MOST_ROWS = 5_000_000
"""Rows that are brought into memory and sorted. Of more, blocks of time are tried as clusters."""

STEPS_A_ROW = 4
"""Irregular times are put on a grid with at most this many steps a row."""

EVIDENCE = 2.5
"""The root of the deviance from which the correlation is allowed for. White noise reaches it in about 1%."""

FEWEST_DEGREES = 4.0
"""A finite series bounds the variance, however little is known about slower waves."""


@dataclass(frozen=True)
class TimeSeries(Shared):
    """An AR(1) `process` along the variable `name`. `rows` are sorted, with their steps as the order."""

    name: str
    process: Process
    rows: Rows

    def arrange(self, source: Source, terms: Terms) -> Source:
        """Return the sorted rows."""
        return InMemory(self.rows, source.workers)

    def along(self, adjustment: Adjustment) -> Literal["time"] | None:
        """Return "time" if that is the target."""
        terms = adjustment.layout.terms
        return "time" if terms.numeric_labels[terms.target.variables[0]] == self.name else None

    def parts(self, adjustment: Adjustment) -> Parts:
        """Return the variances that fit the spectrum."""
        degrees = np.clip(self.process.degrees, FEWEST_DEGREES, max(adjustment.joint.spare, FEWEST_DEGREES))
        return Parts(self.process.white, self.process.serial, float(degrees))

    def products(self, source: Source, adjustment: Adjustment, scale: RowScale) -> Floats:
        """Return ``B' U K U B`` for ``K = rho^|s - t|``. Absorbed effects stay in, and only add noise."""
        assert self.rows.order is not None
        layout, links = adjustment.layout, self.process.rho ** np.diff(self.rows.order, prepend=0)
        return layout.design(self.rows).serial_gram(scale(layout, self.rows), links)

    def describe(self, share: float) -> str:
        """Name the variable."""
        return (
            f"{share:.0%} of the variance is correlated along {self.name}, "
            f"by {self.process.rho:.2f} from one step to the next"
        )


def time_variables(layout: Layout, overview: Overview) -> list[int]:
    """Return the variables that may count time, among them linear terms whose range suits an index."""
    linear = zip(layout.terms.parametric, overview.low[1:], overview.high[1:], strict=True)
    counting = {
        term.value
        for term, low, high in linear
        if term.value is not None
        and (high - low).is_integer()
        and overview.rows <= high - low + 1 <= 3 * overview.rows
    }
    return sorted(overview.times | counting)


def time_series(source: Source, adjustment: Adjustment, overview: Overview) -> Iterator[TimeSeries]:
    """Yield each time along which the residuals' spectrum is not flat."""
    layout, variables = adjustment.layout, time_variables(adjustment.layout, overview)
    if not variables or not FEWEST_STEPS <= overview.rows <= MOST_ROWS:
        return
    given = gathered(source)
    for variable in variables:
        if variable not in overview.times and not Marginal.of(given.numeric[variable]).step:
            continue
        rows = given.take(np.argsort(given.numeric[variable]))
        steps = _steps(rows.numeric[variable])
        if np.count_nonzero(np.diff(steps)) < FEWEST_STEPS:
            continue
        residuals = adjustment.residuals.values(layout, rows)
        spectrum = Spectrum.of(steps, layout.weights(rows), residuals, _removed(adjustment, variable))
        process = spectrum.fitted(2.0 if layout.terms.target.variables == (variable,) else None)
        if process.evidence > EVIDENCE:
            name = layout.terms.numeric_labels[variable]
            yield TimeSeries(process.evidence, name, process, replace(rows, order=steps.astype(np.float64)))


def _steps(times: Floats) -> Indices:
    """Count sorted `times` in steps of the usual gap, or in coarser ones if that would take too many."""
    steps = np.append(0, np.minimum(whole_steps(np.diff(times)), len(times)).cumsum())
    return np.asarray(steps // np.ceil((steps[-1] + 1) / (STEPS_A_ROW * len(times))), dtype=np.intp)


def _removed(adjustment: Adjustment, variable: int) -> float:
    """Return the half cycles along `variable` that the joint fit may have taken from the residuals."""
    joint, smooths = adjustment.joint, adjustment.layout.smooths
    sizes = [
        joint.leverage[own].sum()
        for block, own in zip(joint.columns.blocks, joint.columns.slices, strict=True)
        if block.term < len(smooths)
        and variable in smooths[block.term].variables
        and not smooths[block.term].period
    ]
    return 2 + 1.3 * float(max(sizes, default=1.0))
