"""The column behind a transformed target, such as income in ``s(log(income))``."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from addcomp.arrays import Floats
from addcomp.errors import AddcompError
from addcomp.inputs.columns import NUMBER
from addcomp.inputs.expressions import Call, Name, Node, Scope, Variable, names_in
from addcomp.inputs.recipe import Recipe
from addcomp.inputs.tables import Table, is_frame
from addcomp.results.model import Model

Step = Callable[[Floats], Floats]

_INVERSES: dict[str, Step] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda y: 10**y,
    "log1p": np.expm1,
    "exp": np.log,
    "expm1": np.log1p,
    "sqrt": lambda y: np.where(y < 0, np.nan, y**2),
    "asinh": np.sinh,
    "USub": np.negative,
    "UAdd": np.positive,
}

_INVERSES_WITH_CONSTANT: dict[tuple[str, int], Callable[[Floats, float], Floats]] = {
    ("Add", 0): np.subtract,
    ("Add", 1): np.subtract,
    ("Sub", 0): np.add,
    ("Sub", 1): lambda y, c: c - y,
    ("Mult", 0): np.divide,
    ("Mult", 1): np.divide,
    ("Div", 0): np.multiply,
    ("Div", 1): lambda y, c: c / y,
    ("Pow", 0): lambda y, c: np.sign(y) * np.abs(y) ** (1 / c),
    ("Pow", 1): lambda y, c: np.log(y) / np.log(c),
    ("log", 0): lambda y, c: c**y,
}
"""By the operation, and by which of its two arguments holds the column."""

TICKS = 7
"""Ticks asked for along a whole axis."""

CLOSEST, THINNING = 0.6, 0.25
"""The least distance of ticks, as a share of their mean one; and the cost of leaving some out."""

_TAKEN = ("group", "x", "estimate", "se", "lower", "upper")


@dataclass(frozen=True)
class RawColumn:
    """A column of numbers, and the one-to-one `expression` of it that is fitted."""

    name: str
    expression: Node

    @classmethod
    def behind(cls, variable: Variable) -> "RawColumn | None":
        """Return the column of a transformed variable, if its values can be recovered."""
        if isinstance(variable.node, Name) or len(variable.names) != 1 or _undoing(variable.node) is None:
            return None
        return cls(variable.names[0], variable.node)

    @classmethod
    def of(cls, model: Model, variable: int | None = None) -> "RawColumn | None":
        """Return the column behind the target or another `variable`, if there is one of plain numbers."""
        recipe = model.schema.recipe
        raw = cls.behind(
            recipe.numeric[model.layout.terms.target.variables[0] if variable is None else variable]
        )
        return raw if raw and recipe.by_name[raw.name].kind == NUMBER else None

    def values(self, x: Floats) -> Floats:
        """Return the column's values at the transformed values `x`; NaN where there are none."""
        with np.errstate(all="ignore"):
            for step in _undoing(self.expression) or []:
                x = step(x)
        return x

    def transformed(self, values: Floats) -> Floats:
        """Return the transformed values."""
        with np.errstate(all="ignore"):
            return np.asarray(Scope({self.name: values}, {}).numbers(self.expression))

    def ticks(self, low: float, high: float, count: int) -> Floats:
        """Return about `count` transformed values from `low` to `high`, at which the column is round.

        Of even steps, powers of ten and their simple multiples, those that fill the axis best are taken.
        """
        values = self.values(np.linspace(low, high, 50 * count))
        values = values[np.isfinite(values)]
        if not len(values) or not np.ptp(values):
            return np.zeros(0)
        length, best, least = high - low, np.zeros(0), np.inf
        for rounded in _round_values(values):
            ticks = np.sort(self.transformed(rounded))
            ticks = ticks[(low <= ticks) & (ticks <= high)]
            kept = _apart(ticks, CLOSEST * length / count)
            widest = np.diff(kept, prepend=low, append=high).max() / length
            if (cost := widest + THINNING * (len(kept) < len(ticks))) < least:
                best, least = kept, cost
        return best


def _round_values(values: Floats) -> Iterator[Floats]:
    """Yield sets of round numbers over the range of `values`, the simplest first."""
    sizes = np.log10(np.abs(values[values != 0]))
    powers = np.arange(np.floor(sizes.min()), np.ceil(sizes.max()) + 1)
    for multiples in ([1], [1, 3], [1, 2, 5]):
        positive = np.outer(10**powers, multiples).ravel()
        yield np.concatenate([-positive, [0], positive])
    for step in 10 ** np.floor(np.log10(np.ptp(values))) * np.array([2, 1, 0.5, 0.2, 0.1]):
        yield np.arange(np.floor(values.min() / step), values.max() / step + 1) * step


def _apart(ticks: Floats, distance: float) -> Floats:
    kept: list[float] = []
    for tick in ticks:
        if not kept or tick - kept[-1] >= distance:
            kept.append(tick)
    return np.array(kept)


def _undoing(node: Node) -> list[Step] | None:
    """Return the steps that lead back from an expression to the one column in it, if all can be undone."""
    steps: list[Step] = []
    while isinstance(node, Call):
        side = next(i for i, argument in enumerate(node.arguments) if names_in(argument))
        if len(node.arguments) == 1 and node.function in _INVERSES:
            steps.append(_INVERSES[node.function])
        elif (inverse := _INVERSES_WITH_CONSTANT.get((node.function, side))) is not None:
            constant = float(Scope({}, {}).numbers(node.arguments[1 - side]))
            if (node.function, side) == ("Pow", 0) and constant % 2 == 0:  # An even power hides the sign.
                return None
            steps.append(lambda y, undo=inverse, c=constant: undo(y, c))  # type: ignore[misc]
        else:
            return None
        node = node.arguments[side]
    return steps


def target_numbers(model: Model, values: Any) -> Floats:
    """Return a user's values of the target: as they are, or computed from columns given by their names."""
    schema, position = model.schema, model.layout.terms.target.variables[0]
    if not _is_keyed(values):
        return schema.to_numbers(position, values)
    table, variable = Table.of(values), schema.recipe.numeric[position]
    columns = tuple(column for column in schema.recipe.columns if column.name in variable.names)
    if model.target in table.names and not set(variable.names) <= set(table.names):
        return schema.to_numbers(position, values[model.target])
    if isinstance(values, Mapping) and (extra := set(table.names) - set(variable.names)):
        raise AddcompError(
            f"The curve depends on {', '.join(column.name for column in columns)} alone, not on "
            f"{min(extra)!r}. To set other variables, use predict."
        )
    evaluated = Recipe(columns, (variable,)).evaluate(table)
    evaluated.faults.check()
    if evaluated.kept is None:
        return evaluated.numeric[0]
    numbers = np.full(len(evaluated.kept), np.nan)
    numbers[evaluated.kept] = evaluated.numeric[0]
    return numbers


def raw_columns(model: Model, x: Floats, at: Any = None) -> dict[str, Any]:
    """Return what a table at the points `x` shows of the columns behind a transformed target.

    Those that the user gave in `at` are shown as given.
    """
    recipe = model.schema.recipe
    variable, found = recipe.numeric[model.layout.terms.target.variables[0]], {}
    columns = [column for column in recipe.columns if column.name in variable.names]
    table = Table.of(at if _is_keyed(at) else {})
    if not isinstance(variable.node, Name) and all(column.name in table.names for column in columns):
        for column, given in zip(columns, table.select([column.name for column in columns]), strict=True):
            if isinstance(numbers := column.read(given), np.ndarray):
                found[column.name] = column.restore(numbers)
    elif raw := RawColumn.of(model):
        found[raw.name] = raw.values(x)
    return {heading(name): values for name, values in found.items()}


def heading(name: str) -> str:
    """Return the name of a raw column in a table whose own columns may have taken it."""
    return f"raw_{name}" if name in _TAKEN else name


def _is_keyed(values: Any) -> bool:
    return isinstance(values, Mapping) or is_frame(values)
