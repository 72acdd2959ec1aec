"""The result of each smooth term of a model as its target: solved on demand, or read from a file."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from addcomp.errors import AddcompError, AddcompWarning
from addcomp.inputs.schema import Schema
from addcomp.inputs.tables import listing
from addcomp.inputs.terms import Smooth
from addcomp.inputs.tokens import unquote
from addcomp.results.model import Model
from addcomp.results.sample import Sampled
from addcomp.results.state import Inferred
from addcomp.solution import Solution

MOST_SAVED = 20
"""Smooth terms up to which a file gets them all unasked. Each costs a whole fit."""


class Result(NamedTuple):
    """What a `Component` holds."""

    model: Model
    inference: Solution | Inferred
    sample: Sampled


Solver = Callable[[Sequence[Smooth]], Iterator[Callable[[], Result]]]
"""From some terms to a call for each, which solves with it as the target. What they share is done once."""


class Smooths:
    """The `results` at hand by their targets, and a way to `solve` for more if the rows can be read."""

    def __init__(self, *results: Result, solve: Solver | None = None, in_memory: bool = False) -> None:
        self.results = {result.model.layout.terms.target: result for result in results}
        self.curves = [t for t in results[0].model.layout.terms.as_typed if len(t.variables) == 1]
        self._solve, self._in_memory = solve, in_memory

    def of(self, terms: Sequence[Smooth]) -> list[Result]:
        """Return the result of each of `terms`."""
        for term, solve in self._pending(terms):
            self.results[term] = solve()
        return [self.results[term] for term in terms]

    def identifiable(self) -> list[Smooth]:
        """Solve for every curve, and return those that the rows can tell from the other terms."""
        for term, solve in self._pending(self.curves) if self._solve else ():
            with suppress(AddcompError), warnings.catch_warnings():
                warnings.simplefilter("ignore", AddcompWarning)  # The first fit has given them.
                self.results[term] = solve()
        return [term for term in self.curves if term in self.results]

    def to_save(self, every: bool | None) -> list[Smooth]:
        """Return `every` curve, or those at hand; by default every one if that is quick and possible."""
        if every:
            return self.identifiable()
        if every is None and self._in_memory and len(self.curves) <= MOST_SAVED:
            with suppress(AddcompError):  # The rows have changed, which must not lose the fit.
                return self.identifiable()
        return [term for term in self.curves if term in self.results]

    def _pending(self, terms: Sequence[Smooth]) -> Iterable[tuple[Smooth, Callable[[], Result]]]:
        if not (missing := [term for term in terms if term not in self.results]):
            return ()
        if self._solve is None:
            raise AddcompError(
                f"This fit was saved without {missing[0].label}, and holds no rows to estimate it from. Fit "
                "again, and save with terms=True or ask for the term before pickling."
            )
        return zip(missing, self._solve(missing), strict=True)


def named_smooth(schema: Schema, name: str) -> Smooth:
    """Return the smooth term with this label; else the one with this variable, or with this column."""
    terms, numeric = schema.terms.as_typed, schema.recipe.numeric
    spellings: tuple[Callable[[Smooth], set[str]], ...] = (
        lambda term: {term.label},
        lambda term: {",".join(numeric[v].label for v in term.variables)},
        lambda term: {f"s({numeric[term.variables[0]].label})"} if len(term.variables) == 1 else set(),
        lambda term: {column for v in term.variables for column in numeric[v].names},
    )
    for spelling in spellings:
        found = [term for term in terms if _squeezed(str(name)) in map(_squeezed, spelling(term))]
        if len(found) == 1:
            return found[0]
        if found:
            raise AddcompError(f"{name!r} is in several terms. Name one: {listing([t.label for t in found])}")
    raise AddcompError(f"No smooth term is named {name!r}. Name one: {listing([t.label for t in terms])}")


def _squeezed(text: str) -> str:
    return "".join(unquote(text).split())
