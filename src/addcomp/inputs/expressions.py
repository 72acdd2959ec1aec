"""The arithmetic inside terms, such as ``log(x)`` or ``I(x^2)``.

Python's parser only builds the tree. It is then interpreted with a fixed table of row-wise functions,
so that no formula, typed or loaded from a file, can run code, and chunks give the same values as the
whole table.
"""

import ast
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from addcomp.arrays import Floats
from addcomp.errors import AddcompError
from addcomp.inputs.columns import DURATION, LOGICAL, NUMBER, TIME, Column, as_values, text_error
from addcomp.inputs.factors import Factor, Level, level_name
from addcomp.inputs.tokens import quote, tokenize, unquote


class Name(NamedTuple):
    """A column."""

    name: str


class Call(NamedTuple):
    """A function or operator and its arguments."""

    function: str
    arguments: tuple["Node", ...]


Node: TypeAlias = Name | Call | float | str

_LOGICAL: dict[str, Callable[..., Any]] = {
    "Eq": np.equal,
    "NotEq": np.not_equal,
    "Lt": np.less,
    "LtE": np.less_equal,
    "Gt": np.greater,
    "GtE": np.greater_equal,
    "And": lambda *values: reduce(np.logical_and, values),
    "Or": lambda *values: reduce(np.logical_or, values),
    "Not": np.logical_not,
    "In": np.equal,  # with each choice in turn
}
_OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mult": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "USub": np.negative,
    "UAdd": np.positive,
    **_LOGICAL,
}
_ELEMENTARY = ("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign", "floor", "sin", "cos", "tan")
_FUNCTIONS: dict[str, tuple[Callable[..., Any], tuple[int, ...]]] = {
    **{name: (getattr(np, name), (1,)) for name in _ELEMENTARY},
    "log": (lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base), (1, 2)),
    "asinh": (np.arcsinh, (1,)),
    "ceiling": (np.ceil, (1,)),
    "as.numeric": (np.asarray, (1,)),
    "pmin": (np.minimum, (2,)),
    "pmax": (np.maximum, (2,)),
    "ifelse": (lambda test, yes, no: np.where(np.isnan(test), np.nan, np.where(test, yes, no)), (3,)),
}
"""Each function with the numbers of arguments that it takes."""

_SYNONYMS = {"minimum": "pmin", "maximum": "pmax", "where": "ifelse", "ceil": "ceiling", "arcsinh": "asinh"}
_CONSTANTS = {"TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0, "np.pi": math.pi}
# Python's **, not, and, or bind just as R's ^, !, &, | do.
_SYMBOLS = {"^": "**", "!": "not", "&": "and", "|": "or", "%in%": "@"}
_ADVICE = {
    **dict.fromkeys(["poly", "bs", "ns", "cr", "rcs"], "Write s(x, df=3) for a curve of fixed size"),
    **dict.fromkeys(["lo", "pspline"], "Write s(x) for a smooth term"),
    **dict.fromkeys(["scale", "center", "standardize"], "Leave it out: units do not change the fit"),
    **dict.fromkeys(["ti", "t2"], "Write te(a, b), which holds the main effects too"),
    **dict.fromkeys(["s", "te", "factor", "C", "offset"], "It must stand on its own, right of the ~"),
    "cc": "Write s(x, bs='cc', period=(start, end))",
    "Q": "Put the column's name in backticks",
}


@dataclass(frozen=True)
class Variable:
    """An expression in the columns, with the `label` under which it is shown."""

    source: str
    label: str

    @classmethod
    def named(cls, name: str) -> "Variable":
        """Return the variable that is just a column."""
        return cls(quote(name), name)

    @property
    def node(self) -> Node:
        """The tree, which is the same however the expression is spelt."""
        return parse(self.source)

    @property
    def names(self) -> tuple[str, ...]:
        """The columns that it uses, and pi if it appears."""
        return names_in(self.node)

    def describe(self, columns: Mapping[str, Column]) -> Column:
        """Return the kind of its values."""
        node = self.node
        if isinstance(node, Name):
            return Column(self.label, columns[node.name].kind, columns[node.name].zone)
        return Column(self.label, LOGICAL if isinstance(node, Call) and node.function in _LOGICAL else NUMBER)

    def counted_in_days(self, columns: Mapping[str, Column]) -> list[str]:
        """Return the dates and durations whose unit its values depend on."""
        return list(dict.fromkeys(_in_days(self.node, columns)))


def _in_days(node: Node, columns: Mapping[str, Column]) -> list[str]:
    match node:
        case Name(name) if name in columns and columns[name].kind in (TIME, DURATION):
            return [name]
        case Call("as.numeric", (Name(name),)) if name in columns and columns[name].unit == "second":
            return []
        case Call(function, arguments) if function not in _LOGICAL:
            return [name for argument in arguments for name in _in_days(argument, columns)]
    return []


@lru_cache(maxsize=4096)
def parse(source: str) -> Node:
    """Return the tree of an expression, or raise an error if it uses anything outside the table."""
    leaves: dict[str, Node] = {}
    words = []
    for token in tokenize(source):
        if token.lastgroup == "symbol":
            words.append(_SYMBOLS.get(token[0], token[0]))
        else:
            words.append(f"_{len(leaves)}")
            leaves[words[-1]] = _leaf(str(token.lastgroup), token[0])
    try:
        if "#" in words:
            raise SyntaxError
        return _convert(ast.parse(" ".join(words), mode="eval").body, leaves)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise AddcompError(
            f"Cannot read {source!r} in the formula. Put names with spaces or symbols in backticks. "
            "For anything beyond arithmetic and comparisons, compute the column first."
        ) from error


def _leaf(kind: str, text: str) -> Node:
    if kind == "number":
        return float(text.removesuffix("L"))
    return text[1:-1] if kind == "string" else _CONSTANTS.get(text, Name(unquote(text)))


def _convert(tree: ast.expr, leaves: Mapping[str, Node]) -> Node:
    operator: ast.AST
    match tree:
        case ast.Name(id=placeholder):
            return leaves[placeholder]
        case ast.Call(func=ast.Name(id=placeholder), args=operands, keywords=keywords):
            arguments = tuple(_convert(operand, leaves) for operand in operands)
            return _call(leaves[placeholder], arguments, bool(keywords))
        case ast.BinOp(
            ast.BinOp(first, ast.Mult() | ast.Div() as operator, second) as left, ast.MatMult(), right
        ) if left.col_offset == tree.col_offset:
            operands = [
                first,
                ast.BinOp(second, ast.MatMult(), right, col_offset=-1),
            ]  # %in% binds before * and /.
        case ast.BinOp(left, ast.MatMult(), right):
            return Call(
                "In", tuple(_convert(operand, leaves) for operand in (left, *_choices(right, leaves)))
            )
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            operands = [left, right]
        case ast.UnaryOp(operator, operand):
            operands = [operand]
        case ast.BoolOp(operator, operands):
            pass
        case _:
            raise SyntaxError
    if type(operator).__name__ not in _OPERATORS:
        raise SyntaxError
    return Call(type(operator).__name__, tuple(_convert(operand, leaves) for operand in operands))


def _choices(tree: ast.expr, leaves: Mapping[str, Node]) -> list[ast.expr]:
    """Return the constants to the right of ``%in%``."""
    match tree:
        case ast.Call(ast.Name(callee), choices, []) if leaves[callee] == Name("c"):
            pass
        case ast.List(choices) | ast.Tuple(choices):
            pass
        case _:
            choices = [tree]
    if not choices or any(names_in(_convert(choice, leaves)) for choice in choices):
        raise AddcompError("Inside a function, %in% needs its values written out, as in g %in% c('a', 'b').")
    return choices


def _call(callee: Node, arguments: tuple[Node, ...], has_keywords: bool) -> Node:
    if not isinstance(callee, Name):
        raise SyntaxError
    name = callee.name.removeprefix("np.").removeprefix("numpy.")
    name = _SYNONYMS.get(name, name)
    if name != "I" and name not in _FUNCTIONS:
        advice = _ADVICE.get(name, f"Compute the column first, or use I, {', '.join(_FUNCTIONS)}")
        raise AddcompError(f"{callee.name}() cannot be used here in a formula. {advice}.")
    counts = (1,) if name == "I" else _FUNCTIONS[name][1]
    if has_keywords or len(arguments) not in counts:
        raise AddcompError(f"{callee.name}() takes {' or '.join(map(str, counts))} unnamed argument(s).")
    return arguments[0] if name == "I" else Call(name, arguments)


def _spellings(constant: Node) -> set[Level]:
    """Return the names of the levels that equal a constant. TRUE is 1, and FALSE is 0."""
    return {level_name(constant), level_name(bool(constant) if constant in (0, 1) else constant)}


def names_in(node: Node) -> tuple[str, ...]:
    """Return the columns in an expression, once for each use."""
    if isinstance(node, Call):
        return tuple(name for argument in node.arguments for name in names_in(argument))
    return (node.name,) if isinstance(node, Name) else ()


@dataclass(frozen=True)
class Scope:
    """The values of the columns, and how each was read. ``pi`` is 3.14... unless it is a column."""

    values: Mapping[str, Floats | Factor]
    columns: Mapping[str, Column]

    def numbers(self, node: Node) -> Any:
        """Return the value of an expression: floats, with 0 and 1 for logical values."""
        if isinstance(node, Name):
            values = self.values.get(node.name, math.pi)
            if isinstance(values, Factor) and values.values:
                raise text_error(node.name, values)
            return np.full(len(values.codes), np.nan) if isinstance(values, Factor) else values
        if isinstance(node, str):
            raise AddcompError(
                f"The text {node!r} in the formula can only be compared with a column of text or of dates. "
                "If it names a column, put it in backticks."
            )
        if isinstance(node, float):
            return node
        if node.function == "In":
            value, *choices = node.arguments
            return reduce(np.maximum, (self._logical(Call("Eq", (value, choice))) for choice in choices))
        if node.function == "as.numeric":
            return self._as_numeric(node.arguments[0])
        if node.function in _LOGICAL:
            return self._logical(node)
        function = _OPERATORS.get(node.function) or _FUNCTIONS[node.function][0]
        return function(*map(self.numbers, node.arguments))

    def _as_numeric(self, node: Node) -> Any:
        if isinstance(node, Name) and node.name in self.columns:
            return self.columns[node.name].as_numeric(self.numbers(node))
        if timed := [name for name in _in_days(node, self.columns) if self.columns[name].unit == "second"]:
            raise AddcompError(
                f"Arithmetic on {timed[0]!r} counts days here, and other units in R. For seconds, write "
                f"as.numeric({timed[0]}) inside the arithmetic; for days, drop as.numeric."
            )
        return self.numbers(node)

    def _logical(self, node: Call) -> Any:
        function, nodes = _LOGICAL[node.function], list(node.arguments)
        for side in range(2 if len(nodes) == 2 else 0):
            name, other = nodes[side], nodes[1 - side]
            if not isinstance(name, Name) or name.name not in self.columns or names_in(other):
                continue
            other = float(self.numbers(other)) if isinstance(other, Call) else other
            values, column = self.values[name.name], self.columns[name.name]
            if isinstance(values, Factor) and node.function in ("Eq", "NotEq"):
                equal = np.array([level in _spellings(other) for level in values.names], np.bool_)
                return function(equal, True).astype(np.float64)[values.codes]
            if isinstance(other, str) and column.kind in (TIME, DURATION):
                nodes[1 - side] = float(column.numbers(as_values(column.name, other))[0])
        operands = [self.numbers(operand) for operand in nodes]
        return np.where(reduce(np.logical_or, map(np.isnan, operands)), np.nan, function(*operands))
