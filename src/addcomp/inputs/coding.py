"""From a formula to positions in `Rows`: first the variables, then, once the levels are known, the terms."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from addcomp import limits
from addcomp.errors import AddcompError
from addcomp.inputs.columns import CATEGORY, LOGICAL, NUMBER, TIME, Column
from addcomp.inputs.expressions import Name, Node, Variable
from addcomp.inputs.formula import Formula
from addcomp.inputs.grouped import RandomCall
from addcomp.inputs.outcome import trials
from addcomp.inputs.recipe import Recipe
from addcomp.inputs.smooths import Predictor, SmoothCall
from addcomp.inputs.tables import Table
from addcomp.inputs.terms import INTERCEPT, Parametric, Random, Smooth, Terms


@dataclass(frozen=True)
class _Interaction:
    """A parametric term. `factors` has the position of each predictor that is a factor, else None."""

    labels: tuple[str, ...]
    factors: tuple[int | None, ...]
    value: int | None

    @property
    def members(self) -> tuple[int, ...]:
        return tuple(position for position in self.factors if position is not None)


@dataclass(frozen=True)
class _Random:
    """A random term: the factors that are crossed into its groups, and what varies between them."""

    label: str
    members: tuple[int, ...]
    intercept: bool
    slopes: tuple[_Interaction, ...]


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
        for observed in formula.outcome or (formula.response,):
            self._register(observed)
        self._smooths = [self._smooth(call) for call in formula.smooths]
        self._target = self._smooths.pop(target)
        by_effects = [(call.by,) for call in formula.smooths if call.by]
        interactions: dict[object, _Interaction] = {}
        for term in map(self._interaction, sorted([*formula.parametric, *by_effects], key=len)):
            interactions.setdefault((term.value, frozenset(term.members)), term)
        self._interactions = list(interactions.values())
        self._absorbed = [self._interaction(grouping) for grouping in formula.absorbed]
        self._random = list(dict.fromkeys(map(self._random_term, formula.random)))
        slopes = [slope for term in self._random for slope in term.slopes]
        crossable: list[_Interaction | _Random] = [
            *self._interactions,
            *self._absorbed,
            *self._random,
            *slopes,
        ]
        named: dict[str, Any] = {role: Variable.named(name) for role, name in roles.items()}
        for variable in (*formula.offsets, *named.values()):
            self._register(variable)
        if formula.form == "cbind":
            named["weights"] = trials(formula.outcome, named.get("weights"))
        strata = tuple(self._position(self._factors, variable) for variable in formula.strata)
        recipe = Recipe(
            (),
            tuple(self._numeric.values()),
            tuple(self._factors.values()),
            tuple(dict.fromkeys(term.members for term in crossable if len(term.members) > 1)),
            formula.offsets,
            None if formula.outcome else formula.response,
            outcome=formula.outcome,
            strata=strata,
            form=formula.form,
            **named,
        )
        self.recipe = replace(recipe, columns=self._columns_as_read(recipe))
        asked = {p.variable.node for term in formula.parametric for p in term if p.coded}
        asked |= {p.variable.node for term in formula.absorbed for p in term}
        asked |= {p.variable.node for call in formula.random for p in call.group}
        asked |= {by.variable.node for (by,) in by_effects}
        asked |= {variable.node for variable in formula.strata}
        self.inferred = frozenset(i for i, node in enumerate(self._factors) if node not in asked)

    @property
    def response_label(self) -> str:
        """The response as typed, with the unit of any dates and durations in it."""
        response = self._response
        timed = [] if self.recipe.outcome else response.counted_in_days(self._columns)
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
        absorbed = self._absorbed_factors(by, [len(each) for each in levels])
        listed = [
            term
            for term in self._interactions
            if term.value is not None or not any(set(term.members) <= members for members in absorbed)
        ]
        terms = Terms(
            self._target,
            tuple(self._smooths),
            tuple(self._coded(term, plain, crossed, self._interactions) for term in listed),
            tuple(absorbed.values()),
            tuple(variable.label for variable in recipe.numeric),
            (*labels, *(":".join(labels[member] for member in members) for members in recipe.crossings)),
            (*plain, *(tuple(map(":".join, combinations)) for combinations in crossed)),
            tuple(self._coded_random(term, plain, crossed) for term in self._random),
        )
        return terms, crossed

    def _factor(self, members: tuple[int, ...]) -> int:
        """Return the position of a factor, or of a crossing of several."""
        return members[0] if len(members) == 1 else len(self._factors) + self.recipe.crossings.index(members)

    def _absorbed_factors(self, by: set[int], counts: list[int]) -> dict[frozenset[int], int]:
        """Return the positions, by their members, of the factors after ``|`` and of the large ones before.

        A factor with a curve a level keeps its columns, which give the curves their heights.
        """
        asked = [
            term.members for term in self._absorbed if len(term.members) > 1 or term.members[0] not in by
        ]
        large = [
            term.members
            for term in self._interactions
            if term.value is None
            and by.isdisjoint(term.members)
            and counts[self._factor(term.members)] >= limits.ABSORB_FROM
        ]
        return {frozenset(members): self._factor(members) for members in (*asked, *large)}

    def _coded_random(
        self, term: _Random, plain: list[tuple[str, ...]], crossed: tuple[tuple[tuple[str, ...], ...], ...]
    ) -> Random:
        columns = [self._coded(slope, plain, crossed, term.slopes, term.intercept) for slope in term.slopes]
        columns = [INTERCEPT] * term.intercept + columns
        if not 0 < (width := sum(len(column.kept) for column in columns)) <= limits.MAX_RANDOM_WIDTH:
            raise AddcompError(
                f"{term.label} has {width} effects for each group, and may have 1 to "
                f"{limits.MAX_RANDOM_WIDTH}. For a factor within the groups, write (1 | id/factor)."
            )
        return Random(term.label, self._factor(term.members), tuple(columns))

    def _random_term(self, call: RandomCall) -> _Random:
        """Number the variables. As in mgcv's ``s(id, t, bs="re")``, a numeric one in the group is a slope."""
        numeric = tuple(predictor for predictor in call.group if not self._is_factor(predictor))
        if len(numeric) == len(call.group):
            names = ", ".join(predictor.variable.label for predictor in numeric)
            raise AddcompError(f"None of {names} is a factor, to group a random effect. Write (0 + t | id).")
        if numeric:
            call = RandomCall(tuple(p for p in call.group if p not in numeric), False, (numeric,))
        members = self._interaction(call.group).members
        return _Random(call.label, members, call.intercept, tuple(map(self._interaction, call.slopes)))

    def _coded(
        self,
        term: _Interaction,
        plain: list[tuple[str, ...]],
        crossed: tuple[tuple[tuple[str, ...], ...], ...],
        among: Sequence[_Interaction],
        constant: bool = True,
    ) -> Parametric:
        """Apply treatment contrasts: a factor loses its first level if the term without it is spanned."""
        label, members = ":".join(term.labels), term.members
        if not members:
            return Parametric(label, term.value, None, (0,), (label,))
        factor = self._factor(members)
        cells = [(level,) for level in plain[factor]] if len(members) == 1 else crossed[factor - len(plain)]
        earlier = among[: among.index(term)]
        spanned = [set(other.members) for other in earlier if other.value == term.value]
        spanned += [set()] if term.value is None and constant else []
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
        cuts = (
            call.places(call.variables[0].describe(self._columns)) if call.jumps or call.kinks else ((), ())
        )
        return Smooth(call.label, variables, by_position, call.k, call.df, call.period, *cuts)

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
        computed += recipe.outcome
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
