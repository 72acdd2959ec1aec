"""Absorbed levels without events, or with nothing else, whose effects are infinite.

Their rows say nothing about any other term, so they are dropped before the fit.
"""

import warnings
from functools import partial

import numpy as np

from addcomp.arrays import Floats, Mask
from addcomp.errors import AddcompError, AddcompWarning
from addcomp.families.census import Outcomes
from addcomp.families.family import Family
from addcomp.families.links import LOGIT
from addcomp.inputs.prepare import Prepared
from addcomp.inputs.recipe import counted_rows
from addcomp.inputs.rows import Rows
from addcomp.moments.threads import InMemory


def without_barren_levels(prepared: Prepared, family: Family) -> Prepared:
    """Return the rows of the other levels.

    To drop the levels of one factor can leave those of another with only one kind of outcome.
    """
    schema, terms = prepared.schema, prepared.schema.terms
    if not (terms.absorbed and family.event and family.rowwise):
        return prepared
    source = InMemory(prepared.data, None) if isinstance(prepared.data, Rows) else prepared.data
    rows = Outcomes.of(source, family, schema.response_label).rows
    barren = {factor: np.zeros(len(terms.levels[factor]), np.bool_) for factor in terms.absorbed}
    ends = np.cumsum([len(marks) for marks in barren.values()])[:-1]
    while True:
        counts = source.total(partial(_counts, family, barren), "events")
        found = (counts[1] == 0) | ((counts[2] == 0) & (family.link is LOGIT))
        barren = dict(zip(barren, np.split(found, ends), strict=True))
        if not counts[0, found].any():
            break
    left, kind = (
        int(counts[0].sum()) // len(barren),
        "one kind of outcome" if family.link is LOGIT else "no events",
    )
    if left == rows:
        return prepared
    if not left:
        raise AddcompError(f"No rows are left to fit: each level of {terms.absorbed_label} has {kind}.")
    named = [
        f"{marks.sum():,} of {terms.factor_labels[factor]}" for factor, marks in barren.items() if marks.any()
    ]
    note = f"{counted_rows(rows - left)}, in levels with {kind} ({', '.join(named)})"
    warnings.warn(f"Dropped {note}. They say nothing about the curve.", AddcompWarning, stacklevel=4)
    return prepared.without(barren, note)


def _counts(family: Family, barren: dict[int, Mask], rows: Rows) -> Floats:
    """Count each level's rows, those with events, and those with others, outside the `barren` levels."""
    y, kept = family.observed(rows), ~np.any([marks[rows.codes[f]] for f, marks in barren.items()], axis=0)
    return np.array(
        [
            np.concatenate(
                [np.bincount(rows.codes[f], kept & marked, len(marks)) for f, marks in barren.items()]
            )
            for marked in (True, y != 0, y != 1)
        ]
    )
