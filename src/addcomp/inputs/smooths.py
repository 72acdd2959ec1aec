"""The arguments of ``s()`` and ``te()``, with mgcv's spellings."""

import math
from dataclasses import dataclass

import numpy as np

from addcomp.errors import AddcompError
from addcomp.inputs.columns import DURATION, TIME, Column, as_values
from addcomp.inputs.expressions import Scope, Variable
from addcomp.inputs.tokens import pieces, split, split_call, unquote

_OPTIONS = ("k", "df", "fx", "bs", "period", "by", "jump", "kink")
_PLAIN_BASES = frozenset(["cr", "cs", "tp", "ts", "ps", "bs", "ad", "ds", "gp"])
_CYCLIC_BASES = frozenset(["cc", "cp"])
_BASIS_ADVICE = {
    "re": "Write random effects as (1 | id) or (1 + t | id)",
    "fs": "Write s(x, by=g) for one curve a level",
    "sz": "Write s(x, by=g) for one curve a level",
}


@dataclass(frozen=True)
class Predictor:
    """A variable outside the smooth part of a term. It is a factor if `coded`, or if its values say so."""

    variable: Variable
    coded: bool = False

    @classmethod
    def parse(cls, text: str) -> "Predictor":
        """Read ``x``, ``log(x)`` or ``factor(g)``."""
        if [kind for kind, _ in pieces(text)] == ["call"]:
            function, positional, named = split_call(text)
            if function in ("factor", "as.factor", "C"):
                if len(positional) != 1 or named:
                    raise AddcompError(
                        f"{text} must have one argument. To choose the order of the levels, "
                        "make the column a categorical."
                    )
                return cls(Variable(variable(positional[0]).source, unquote(text)), coded=True)
        return cls(variable(text))


@dataclass(frozen=True)
class SmoothCall:
    """A smooth term before its variables have positions. See `addcomp.inputs.terms.Smooth`."""

    label: str
    variables: tuple[Variable, ...]
    by: Predictor | None = None
    k: int | None = None
    df: int | None = None
    period: tuple[float, float] | None = None
    jumps: tuple[float | str, ...] = ()
    kinks: tuple[float | str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "SmoothCall":
        """Read a call of ``s`` or ``te``."""
        label = unquote(text)
        function, positional, options = split_call(text)
        if unknown := [name for name in options if name not in _OPTIONS]:
            raise AddcompError(f"Remove {unknown[0]}= from {label}. The options are {', '.join(_OPTIONS)}.")
        if len(positional) == 2 and not Variable(positional[1], "").names:
            raise AddcompError(f"{label}: name the size, as in s({positional[0]}, df={positional[1]}).")
        variables = tuple(map(variable, positional))
        if len(variables) not in (1, 2) or len({v.node for v in variables}) < len(variables):
            raise AddcompError(f"{label} must have one variable, or two different ones.")
        period = _period(label, options)
        if len(variables) == 2 and (period or "by" in options):
            raise AddcompError(f"{label}: a smooth of two variables can be neither cyclic nor have by=.")
        k, df = _sizes(label, options, function, len(variables), period is not None)
        by = Predictor.parse(options["by"]) if "by" in options else None
        jumps, kinks = (_places(label, options, name) for name in ("jump", "kink"))
        if (jumps or kinks) and (period or len(variables) == 2):
            raise AddcompError(f"{label}: jump= and kink= need a smooth of one variable that is not cyclic.")
        return cls(label, variables, by, k, df, period, jumps, kinks)

    def places(self, column: Column) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """Return the jumps and the kinks as increasing numbers, given what the variable holds."""
        given, timed = (*self.jumps, *self.kinks), column.kind in (TIME, DURATION)
        if any(isinstance(place, str) != timed for place in given):
            kind = "in quotes, such as '2020-03-01' or '36 hours'" if timed else "as a number"
            raise AddcompError(f"{self.label}: write the place of a jump or kink {kind}.")
        numbers = np.array([column.numbers(as_values(column.name, [place]))[0] for place in given])
        if np.isnan(numbers).any():
            raise AddcompError(f"{self.label}: the place of a jump or kink is missing.")
        jumps, kinks = (tuple(np.unique(part).tolist()) for part in np.split(numbers, [len(self.jumps)]))
        return jumps, kinks


def variable(text: str) -> Variable:
    """Read an expression that uses at least one column."""
    result = Variable(text, unquote(text))
    if not result.names:
        raise AddcompError(f"{text} in the formula uses no column. If it names one, put it in backticks.")
    return result


def _period(label: str, options: dict[str, str]) -> tuple[float, float] | None:
    bases = {item.strip("\"'") for item in _items(options.get("bs", "tp"))}
    if unknown := sorted(bases - _PLAIN_BASES - _CYCLIC_BASES):
        advice = _BASIS_ADVICE.get(unknown[0], "Leave bs= out, or use bs='cc' for a cycle")
        raise AddcompError(f"{label}: the basis {unknown[0]!r} is not available. {advice}.")
    if "period" not in options:
        if bases & _CYCLIC_BASES:
            raise AddcompError(
                f"{label} is cyclic, and its period is never guessed from the data. "
                "Add it, as in s(hour, bs='cc', period=24) or period=(0.5, 12.5)."
            )
        return None
    ends = _numbers(label, options, "period")
    start, end = [0.0, *ends][-2:]
    if len(ends) > 2 or start >= end:
        raise AddcompError(f"{label}: period must be a positive length, or a pair (start, end).")
    return start, end


def _places(label: str, options: dict[str, str], name: str) -> tuple[float | str, ...]:
    """Return numbers, or the text of dates and durations."""
    if name not in options:
        return ()
    items = _items(options[name])
    if all(item[:1] + item[-1:] in ("''", '""') for item in items):
        return tuple(item[1:-1] for item in items)
    return tuple(_numbers(label, options, name))


def _sizes(
    label: str, options: dict[str, str], function: str, dimensions: int, cyclic: bool
) -> tuple[int | None, int | None]:
    """Return k and df, each for one margin."""
    fx = options.get("fx", "FALSE")
    if fx not in ("TRUE", "True", "T", "FALSE", "False", "F"):
        raise AddcompError(f"{label}: fx must be TRUE or FALSE.")
    fixed, lost = fx.startswith("T"), 1 + cyclic
    if "df" in options:
        if "k" in options:
            raise AddcompError(f"{label}: give k, an upper limit, or df, a fixed size, but not both.")
        return None, _size(label, options, "df", 1, alike=True)
    shared = function == "s" and dimensions == 2  # mgcv's k then counts the whole surface.
    if options.get("k", "-1").replace(" ", "") == "-1":
        mgcv_default = 10 if function == "s" and not shared else 5
        return None, mgcv_default - lost if fixed else None
    k = _size(label, options, "k", 4 if shared else 1 + lost, alike=fixed)
    k = math.isqrt(k) if shared else k
    return (None, k - lost) if fixed else (k, None)


def _size(label: str, options: dict[str, str], name: str, least: int, *, alike: bool) -> int:
    sizes = _numbers(label, options, name)
    if not all(size.is_integer() and size >= least for size in sizes):
        raise AddcompError(f"{label}: {name} must be a whole number of at least {least}.")
    if alike and len(set(sizes)) > 1:
        raise AddcompError(f"{label}: a fixed size applies to both margins. Give one number.")
    return int(max(sizes))


def _numbers(label: str, options: dict[str, str], name: str) -> list[float]:
    constants = [Variable(item, item) for item in _items(options[name])]
    if all(set(constant.names) <= {"pi"} for constant in constants):
        with np.errstate(all="ignore"):
            numbers = [float(Scope({}, {}).numbers(constant.node)) for constant in constants]
        if all(map(math.isfinite, numbers)):
            return numbers
    raise AddcompError(f"{label}: {name} must be written out as a finite number, not as {options[name]}.")


def _items(text: str) -> list[str]:
    """Return the items of ``c(a, b)``, ``(a, b)`` or ``[a, b]``; anything else is one item."""
    inside = text.removeprefix("c").strip()
    items = split(inside[1:-1], ",") if inside[:1] + inside[-1:] in ("()", "[]") else [text]
    return items if len(items) > 1 or text.startswith(("c", "[")) else [text]
