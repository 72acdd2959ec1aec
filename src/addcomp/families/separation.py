"""Where the data have no events: a weak prior that keeps the fit finite, and words for the place."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from addcomp._kernels.moments import SUBCELLS
from addcomp.arrays import Floats, Mask
from addcomp.design.layout import Layout
from addcomp.families.census import Outcomes
from addcomp.families.family import Family
from addcomp.families.links import LOGIT
from addcomp.families.reweighting import Drift
from addcomp.families.working import Linear
from addcomp.inputs.factors import level_name
from addcomp.inputs.rows import Rows, Source, gathered
from addcomp.inputs.schema import Schema
from addcomp.moments.profile import Totals
from addcomp.moments.threads import InMemory
from addcomp.moments.working import WorkingRows
from addcomp.tolerances import ROUNDING

MISSED_EVENTS, FEWER_EVENTS, LONG_SHARE = 50, 12, 0.15
"""A stretch is named if the overall rate would give it the first number of events, or the second if it has
that share of the rows. Shorter ones come of any steep curve."""

LEAST_EVENTS = 0.1
"""No data can tell a lower rate from this one, so a curve gains nothing by falling further."""

NAMED_LEVELS = 5
"""Levels that are named, before the rest are only counted."""


def least_information(outcomes: Outcomes) -> float:
    """Return the information of a row if all rows together expected `LEAST_EVENTS`."""
    event = min(outcomes.weight / outcomes.rows, outcomes.total / (outcomes.rows - outcomes.zeros))
    return LEAST_EVENTS * event / outcomes.rows


def with_prior(source: Source, family: Family, drift: Drift) -> tuple[Source, Family]:
    """Add half an event for each drifting direction, shared among the rows by its squares.

    For a level without events this is Haldane's correction, and Firth's. Other rows are left as they are.
    """
    norms = source.total(partial(_norms, drift.directions), "separation")
    if isinstance(source, InMemory):
        family, rows = _padded(family, drift.directions, norms, source.rows)
        return replace(source, rows=rows), family
    return WorkingRows(source, partial(_padded_rows, family, drift.directions, norms)), family


def _norms(directions: tuple[Linear, ...], rows: Rows) -> Floats:
    return np.array([(direction(rows) ** 2).sum() for direction in directions])


def _padded(family: Family, directions: tuple[Linear, ...], norms: Floats, rows: Rows) -> tuple[Family, Rows]:
    shares = (direction(rows) ** 2 / norm for direction, norm in zip(directions, norms, strict=True))
    return family.padded(rows, sum(shares, np.zeros(len(rows))))


def _padded_rows(family: Family, directions: tuple[Linear, ...], norms: Floats, rows: Rows) -> Rows:
    return _padded(family, directions, norms, rows)[1]


@dataclass(frozen=True)
class _Events:
    """Tables of (rows, weight, weighted response): by sub-cell of each smooth, then by level."""

    tables: list[Floats]

    @classmethod
    def of(cls, family: Family, layout: Layout, rows: Rows) -> "_Events":
        y, weights = family.observed(rows), layout.weights(rows)
        none = np.zeros(layout.size)
        # With 1 / w in the exposure's place, its total counts the rows.
        tables = layout.design(rows).profile(weights, none, y.astype(np.float64), none, 1 / weights)[0]
        totals = [
            Totals(*table.T) for table, bases in zip(tables, layout.bases, strict=True) if len(bases) == 1
        ]
        by_subcell = [np.column_stack([np.rint(each.exposure), each.weight, each.total]) for each in totals]
        by_level: list[Any] = [
            np.array(
                [
                    np.bincount(rows.codes[factor], each, layout.levels(factor))
                    for each in (None, weights, weights * y)
                ]
            ).T
            for factor in _factors(layout)
        ]
        return cls(by_subcell + by_level)

    def __add__(self, other: "_Events") -> "_Events":
        return _Events([mine + theirs for mine, theirs in zip(self.tables, other.tables, strict=True)])


def _factors(layout: Layout) -> list[int]:
    return [term.factor for term in layout.terms.parametric if term.factor is not None and term.value is None]


def barren_places(
    source: Source, family: Family, layout: Layout, schema: Schema, outcomes: Outcomes
) -> Iterator[str]:
    """Name the levels, and the long stretches of smooth terms, that have no events, or nothing else."""
    if not outcomes.zeros and not (family.link is LOGIT and outcomes.ones):
        return
    statistic = partial(_Events.of, family, layout)
    tables = (source.total(statistic, "events") if family.rowwise else statistic(gathered(source))).tables
    curves = [index for index, bases in enumerate(layout.bases) if len(bases) == 1]
    kinds = [("no events", outcomes.rows - outcomes.zeros)]
    kinds += [("only events", outcomes.rows - outcomes.ones)] * (family.link is LOGIT)
    for words, others in kinds:
        marks = [
            t[:, 2] <= 0 if words == "no events" else t[:, 2] >= t[:, 1] * (1 - ROUNDING) for t in tables
        ]
        for index, table, barren in zip(curves, tables, marks, strict=False):
            enough = outcomes.rows * np.clip(LONG_SHARE, FEWER_EVENTS / others, MISSED_EVENTS / others)
            if place := _longest_stretch(layout, schema, index, table[:, 0], barren, enough):
                yield f"{layout.smooths[index].label} has {words} {place}"
        for factor, barren in zip(_factors(layout), marks[len(curves) :], strict=True):
            if names := [repr(layout.terms.levels[factor][level]) for level in np.flatnonzero(barren)]:
                more = f" and {len(names) - NAMED_LEVELS} more" if len(names) > NAMED_LEVELS else ""
                label = layout.terms.factor_labels[factor]
                yield f"{label} has {words} at {', '.join(names[:NAMED_LEVELS])}{more}"


def _longest_stretch(
    layout: Layout, schema: Schema, index: int, rows: Floats, barren: Mask, enough: float
) -> str:
    """Describe the run of `barren` sub-cells with the most `rows`, if it has `enough`."""
    term, (basis,) = layout.smooths[index], layout.bases[index]
    size = basis.cells * SUBCELLS
    runs = (~barren).cumsum() + np.arange(len(rows)) // size
    lengths = np.bincount(runs, rows * barren)
    if lengths.max() < enough:
        return ""
    run = np.flatnonzero((runs == lengths.argmax()) & barren & (rows > 0))
    ends = np.interp(
        np.array([run[0] % size, run[-1] % size + 1]) / SUBCELLS, np.arange(basis.cells + 1), basis.edges
    )
    dated = schema.unit(term.variables[0])
    low, high = (
        level_name(x) if dated else f"{x:z.4g}" for x in schema.from_numbers(term.variables[0], ends)
    )
    where = "" if term.by is None else f" at {layout.terms.levels[term.by][run[0] // size]!r}"
    return f"from about {low} to {high}{where}"
