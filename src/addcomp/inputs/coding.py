"""From a formula to positions in `Rows`: first the variables, then, once the levels are known, the terms."""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from addcomp import limits
from addcomp.errors import AddcompError
from addcomp.inputs.columns import CATEGORY, LOGICAL, NUMBER, TIME, Column
from addcomp.inputs.expressions import Name, Node, Variable
from addcomp.inputs.formula import Formula
from addcomp.inputs.recipe import Recipe
from addcomp.inputs.smooths import Predictor, SmoothCall
from addcomp.inputs.tables import Table
from addcomp.inputs.terms import Parametric, Smooth, Terms


@dataclass(frozen=True)
class _Interaction:
    """A parametric term. `factors` has the position of each predictor that is a factor, else None."""

    labels: tuple[str, ...]
    factors: tuple[int | None, ...]
    value: int | None

    @property
    def members(self) -> tuple[int, ...]:
        return tuple(position for position in self.factors if position is not None)


class Coding:
    """The variables of a formula, given the kinds of a table's columns.

    Parameters
    ----------
    roles : mapping
        The columns that serve as ``weights``, ``groups``, ``blocks`` and ``order``.

    Attributes
    ----------
    recipe : Recipe
    inferred : frozenset of int
        The positions of the factors that are so only by the type of their column.
    """

    def __init__(self, formula: Formula, target: int, table: Table, roles: Mapping[str, str]) -> None:
        self._table, self._response = table, formula.response
        self._columns: dict[str, Column] = {}
        self._numeric: dict[Node, Variable] = {}
        self._factors: dict[Node, Variable] = {}
        self._register(formula.response)
        self._smooths = [self._smooth(call) for call in formula.smooths]
        self._target = self._smooths.pop(target)
        by_effects = [(call.by,) for call in formula.smooths if call.by]
        interactions: dict[object, _Interaction] = {}
        for term in map(self._interaction, sorted([*formula.parametric, *by_effects], key=len)):
            interactions.setdefault((term.value, frozenset(term.members)), term)
        self._interactions = list(interactions.values())
        named = {role: Variable.named(name) for role, name in roles.items()}
        for variable in (*formula.offsets, *named.values()):
            self._register(variable)
        recipe = Recipe(
            (),
            tuple(self._numeric.values()),
            tuple(self._factors.values()),
            tuple(dict.fromkeys(term.members for term in self._interactions if len(term.members) > 1)),
            formula.offsets,
            formula.response,
            **named,
        )
        self.recipe = replace(recipe, columns=self._columns_as_read(recipe))
        asked = {p.variable.node for term in formula.parametric for p in term if p.coded}
        asked |= {by.variable.node for (by,) in by_effects}
        self.inferred = frozenset(i for i, node in enumerate(self._factors) if node not in asked)

    @property
    def response_label(self) -> str:
        """The response as typed, with the unit of any dates and durations in it."""
        response = self._response
        timed = response.counted_in_days(self._columns)
        if not timed:
            return response.label
        dated = all(self._columns[name].kind == TIME for name in timed)
        if isinstance(response.node, Name):
            return f"{response.label} (in days{' since 1970' if dated else ''})"
        return f"{response.label} ({' and '.join(timed)} in days)"

    def terms(self, levels: list[tuple[Any, ...]]) -> tuple[Terms, tuple[tuple[tuple[str, ...], ...], ...]]:
        """Return the terms and the ordered levels of the crossings, given the levels that occur."""
        recipe, plain = self.recipe, levels[: len(self._factors)]
        labels = [variable.label for variable in recipe.factors]
        by = {smooth.by for smooth in (self._target, *self._smooths) if smooth.by is not None}
        for position in by:
            if len(plain[position]) > limits.MAX_BY_LEVELS:
                raise AddcompError(
                    f"by={labels[position]} has {len(plain[position]):,} levels, and the limit is "
                    f"{limits.MAX_BY_LEVELS} curves. Merge levels, or fit them apart."
                )
        crossed = tuple(
            _first_fastest(combinations, [plain[member] for member in members])
            for members, combinations in zip(recipe.crossings, levels[len(plain) :], strict=True)
        )
        main = [term for term in self._interactions if len(term.labels) == 1 and term.members]
        largest = max(main, key=lambda term: len(plain[term.members[0]]), default=None)
        absorbed = largest if largest and len(plain[largest.members[0]]) >= limits.ABSORB_FROM else None
        terms = Terms(
            self._target,
            tuple(self._smooths),
            tuple(self._coded(term, plain, crossed) for term in self._interactions if term is not absorbed),
            absorbed.members[0] if absorbed else None,
            tuple(variable.label for variable in recipe.numeric),
            (*labels, *(":".join(labels[member] for member in members) for members in recipe.crossings)),
            (*plain, *(tuple(map(":".join, combinations)) for combinations in crossed)),
        )
        return terms, crossed

    def _coded(
        self,
        term: _Interaction,
        plain: list[tuple[str, ...]],
        crossed: tuple[tuple[tuple[str, ...], ...], ...],
    ) -> Parametric:
        """Apply treatment contrasts: a factor loses its first level if the term without it is spanned."""
        label, members = ":".join(term.labels), term.members
        if not members:
            return Parametric(label, term.value, None, (0,), (label,))
        cells: tuple[tuple[str, ...], ...]
        if len(members) == 1:
            factor, cells = members[0], tuple((level,) for level in plain[members[0]])
        else:
            crossing = self.recipe.crossings.index(members)
            factor, cells = len(plain) + crossing, crossed[crossing]
        earlier = self._interactions[: self._interactions.index(term)]
        spanned = [set(other.members) for other in earlier if other.value == term.value]
        spanned += [set()] if term.value is None else []
        references = [plain[m][0] if any(set(members) - {m} <= s for s in spanned) else None for m in members]
        kept = tuple(i for i, cell in enumerate(cells) if not any(map(operator.eq, cell, references)))
        return Parametric(label, term.value, factor, kept, tuple(_name(term, cells[i]) for i in kept))

    def _smooth(self, call: SmoothCall) -> Smooth:
        variables = tuple(self._position(self._numeric, variable) for variable in call.variables)
        if call.by and not self._is_factor(call.by):
            by = call.by.variable
            raise AddcompError(
                f"{call.label}: by= must be a factor, and {by.label} is numeric. "
                f"Write by=factor({by.source}) for one curve a value. Varying coefficients are not available."
            )
        by_position = self._position(self._factors, call.by.variable) if call.by else None
        return Smooth(call.label, variables, by_position, call.k, call.df, call.period)

    def _interaction(self, predictors: tuple[Predictor, ...]) -> _Interaction:
        factors = [
            self._position(self._factors, p.variable) if self._is_factor(p) else None for p in predictors
        ]
        values = [p.variable for p, position in zip(predictors, factors, strict=True) if position is None]
        if len(values) > 1:
            values = [Variable("*".join(f"({v.source})" for v in values), ":".join(v.label for v in values))]
        value = self._position(self._numeric, values[0]) if values else None
        return _Interaction(tuple(p.variable.label for p in predictors), tuple(factors), value)

    def _is_factor(self, predictor: Predictor) -> bool:
        self._register(predictor.variable)
        return predictor.coded or predictor.variable.describe(self._columns).kind in (CATEGORY, LOGICAL)

    def _position(self, variables: dict[Node, Variable], variable: Variable) -> int:
        self._register(variable)
        variables.setdefault(variable.node, variable)
        return list(variables).index(variable.node)

    def _register(self, variable: Variable) -> None:
        names = variable.names
        for name in names:
            is_constant = name == "pi" and len(set(names)) > 1 and name not in self._table.names
            if name not in self._columns and not is_constant:
                self._columns[name] = Column.of(name, self._table[name])

    def _columns_as_read(self, recipe: Recipe) -> tuple[Column, ...]:
        """Read numbers that only label groups as categories: long identifiers do not survive float64."""
        labelling = [*recipe.factors, *recipe.groupings.values()]
        computed = [variable for variable in labelling if not isinstance(variable.node, Name)]
        computed += filter(
            None, (*recipe.numeric, *recipe.offsets, recipe.response, recipe.weights, recipe.order)
        )
        only_labels = _names(labelling) - _names(computed) if labelling else set()
        return tuple(
            Column(name, CATEGORY) if name in only_labels and column.kind == NUMBER else column
            for name, column in self._columns.items()
        )


def _names(variables: Iterable[Variable]) -> set[str]:
    return {name for variable in variables for name in variable.names}


def _name(term: _Interaction, cell: tuple[str, ...]) -> str:
    levels = iter(cell)
    parts = zip(term.labels, term.factors, strict=True)
    return ":".join(label if factor is None else label + next(levels) for label, factor in parts)


def _first_fastest(
    combinations: tuple[tuple[str, ...], ...], levels: list[tuple[str, ...]]
) -> tuple[tuple[str, ...], ...]:
    """Order the combinations as R does."""
    ranks = [{level: rank for rank, level in enumerate(names)} for names in levels]
    return tuple(sorted(combinations, key=lambda cell: list(map(dict.__getitem__, ranks, cell))[::-1]))
