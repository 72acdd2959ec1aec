"""Which responses a family takes, and how one of two levels becomes 0 and 1."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from addcomp.errors import AddcompError
from addcomp.inputs.chunks import Chunks
from addcomp.inputs.columns import CATEGORY, Column
from addcomp.inputs.expressions import Name, Variable
from addcomp.inputs.factors import Factor, Levels
from addcomp.inputs.formula import Formula
from addcomp.inputs.outcome import USAGE
from addcomp.inputs.tables import Table, is_frame, listing
from addcomp.inputs.tokens import quote

_FAMILY_FOR = {"cbind": "binomial", "Surv": "cox"}


@dataclass(frozen=True)
class Accepted:
    """The responses that one family takes.

    Attributes
    ----------
    forms : tuple of str
        "cbind", "Surv", or "" for one column.
    two_levels : bool
        Whether the last column may be a factor, whose second level is the event.
    streams : bool
        Whether the rows may come in chunks.
    """

    forms: tuple[str, ...] = ("",)
    two_levels: bool = False
    streams: bool = True

    def read(self, formula: Formula, table: Table, chunks: Chunks | None) -> Formula:
        """Check the response's form, and return the formula with its `outcome` as numbers."""
        if formula.form not in self.forms:
            if formula.form:
                raise AddcompError(f"{formula.response.label} needs family={_FAMILY_FOR[formula.form]!r}.")
            raise AddcompError(f"This family needs the response {USAGE[self.forms[0]]}, with its columns.")
        if formula.strata and formula.form != "Surv":
            raise AddcompError("strata() belongs to family='cox'. In other families, add the factor itself.")
        if chunks and not self.streams:
            raise AddcompError("This family needs all rows at once. Read the data into memory.")
        if self is NUMBERS:
            return formula
        *first, last = formula.outcome or (formula.response,)
        if self.two_levels and formula.form != "cbind":
            last = _as_event(last, table, chunks)
        return replace(formula, outcome=(*first, last))

    def add_to(self, table: Table, z: Any) -> str:
        """Add the response of a fit from arrays to the table, and return it as a formula would have it."""
        if self.forms[-1] and (is_frame(z) or (np.ndim(z) == 2 and np.shape(z)[1] > 1)):
            own = Table.of(z) if is_frame(z) else Table.of_matrix(z)
            labels = own.names if is_frame(z) else [f"z{i}" for i in range(len(own.names))]
            names = [
                quote(table.add(label, own[name])) for label, name in zip(labels, own.names, strict=True)
            ]
            return names[0] if len(names) == 1 else f"{self.forms[-1]}({', '.join(names)})"
        label = getattr(z, "name", None)
        return quote(table.add(label if label and isinstance(label, str) else "z", z))


NUMBERS = Accepted()
"""The response of least squares, which is fitted as it is."""


def _as_event(variable: Variable, table: Table, chunks: Chunks | None) -> Variable:
    """Turn a column of two levels into a comparison with the second, as R does."""
    if not isinstance(node := variable.node, Name):
        return variable
    column = Column.of(node.name, table[node.name])
    if column.kind != CATEGORY:
        return variable
    found = chunks.total([node.name], partial(_levels, column), lambda *_: None) if chunks else None
    levels = (found or _levels(column, table)).ordered()
    if len(levels) != 2:
        raise AddcompError(
            f"{variable.label} must have two levels, of which the second is the event, and it has "
            f"{len(levels):,}: {listing(levels)} To name the event, write ({variable.source} == 'level')."
        )
    for operator, level in (("==", levels[1]), ("!=", levels[0])):
        for mark in "'\"":
            if mark not in level:
                return Variable(
                    f"{variable.source} {operator} {mark}{level}{mark}", f"{node.name} = {levels[1]}"
                )
    raise AddcompError(f"Both levels of {variable.label} hold both kinds of quotation mark. Rename one.")


def _levels(column: Column, table: Table) -> Levels:
    factor = column.read(table[column.name])
    assert isinstance(factor, Factor)
    return Levels.of(factor[factor.codes >= 0])
