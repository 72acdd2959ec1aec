"""A formula, read into its response, smooth terms, parametric terms and offsets."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from addcomp import limits
from addcomp.errors import AddcompError
from addcomp.inputs.algebra import BINDING, expand, too_many_terms
from addcomp.inputs.expressions import Variable
from addcomp.inputs.grouped import Interaction, RandomCall, pieces_with_bars, random_calls, split_absorbed
from addcomp.inputs.outcome import parse_response, without_strata
from addcomp.inputs.smooths import Predictor, SmoothCall, variable
from addcomp.inputs.tables import suggestion
from addcomp.inputs.tokens import pieces, quote, split, split_call, unquote

_Atom = SmoothCall | Predictor | Variable | tuple[RandomCall, ...]
"""What the algebra combines. A bare variable is an offset."""


@dataclass(frozen=True)
class Formula:
    """The terms as typed. A parametric term lists the predictors that interact in it.

    A response such as ``Surv(time, event)`` has its function as `form`, and its arguments as `outcome`.
    """

    text: str
    response: Variable
    smooths: tuple[SmoothCall, ...]
    parametric: tuple[tuple[Predictor, ...], ...] = ()
    offsets: tuple[Variable, ...] = ()
    absorbed: tuple[Interaction, ...] = ()
    random: tuple[RandomCall, ...] = ()
    form: str = ""
    outcome: tuple[Variable, ...] = ()
    strata: tuple[Variable, ...] = ()

    def __post_init__(self) -> None:
        if (
            len(self.smooths) + len(self.parametric) + len(self.absorbed) + len(self.random)
            > limits.MAX_TERMS
        ):
            raise too_many_terms()

    @classmethod
    def parse(cls, text: str, available: Sequence[str] = ()) -> "Formula":
        """Read a formula, in which ``.`` stands for the `available` columns that no other term wraps."""
        if not isinstance(text, str):
            raise AddcompError(f"The formula must be a string such as 'y ~ s(x)', not {type(text).__name__}.")
        return _parse(text, tuple(available) if "." in text else ())

    def target(self, wanted: str | None) -> int:
        """Return the position in `smooths` of the term with this label, variable or column."""
        curves = {i: term for i, term in enumerate(self.smooths) if len(term.variables) == 1}
        if not curves:
            raise AddcompError("The formula has no curve to estimate. Write the exposure as s(x).")
        if wanted is None:
            return next(iter(curves))
        spellings = {i: (t.label, t.variables[0].label, *t.variables[0].names) for i, t in curves.items()}
        for simplify in (str, _squeezed):
            for tier in (slice(0, 1), slice(1, 2), slice(2, None)):
                found = [i for i in curves if simplify(str(wanted)) in map(simplify, spellings[i][tier])]
                if len(found) == 1:
                    return found[0]
                if found:
                    labels = " and ".join(curves[i].label for i in found)
                    raise AddcompError(f"The target {wanted!r} fits {labels}. Give the whole term.")
        hint = suggestion(str(wanted), [term.variables[0].label for term in curves.values()])
        raise AddcompError(f"The target {wanted!r} is not the variable of any term s(x). {hint}")


def _squeezed(text: str) -> str:
    return "".join(unquote(text).split())


@lru_cache(maxsize=256)
def _parse(text: str, available: tuple[str, ...]) -> Formula:
    sides = split(text, "~")
    if len(sides) != 2 or not all(sides):
        raise AddcompError(f"The formula must look like 'response ~ s(x) + ...', not {text!r}.")
    response, form, outcome = parse_response(sides[0])
    right, absorbed = split_absorbed(sides[1])
    words, strata = without_strata(list(pieces_with_bars(right)))
    available = tuple(name for name in available if name not in _names(absorbed))
    if ("name", ".") in words:
        words = list(_without_dot(words, (response, *outcome, *strata), available))
    atoms: dict[object, tuple[int, _Atom]] = {}
    algebra: list[int | str] = []
    for kind, word in words:
        if kind in ("name", "quoted", "call", "bar"):
            atom = _atom(kind, word)
            algebra.append(atoms.setdefault(_identity(atom), (len(atoms), atom))[0])
        elif word in (*BINDING, "(", ")") or word.isdecimal():
            algebra.append(word)
        else:
            raise AddcompError(
                f"Cannot read {word} in the formula {text!r}. Put names with spaces or symbols in backticks, "
                "arithmetic in I(), and groups in factor()."
            )
    listed = [atom for _, atom in atoms.values()]
    smooths, parametric, offsets, random = [], [], [], []
    for positions in expand(algebra, text):
        term = [listed[position] for position in positions]
        if predictors := tuple(atom for atom in term if isinstance(atom, Predictor)):
            parametric.append(predictors)
        if len(term) > 1 and len(predictors) < len(term):
            raise AddcompError(
                f"A smooth, a random term or an offset cannot be part of an interaction in {text!r}. "
                "Write s(x, by=g) for one curve a level, or te(a, b) for a surface."
            )
        smooths += [atom for atom in term if isinstance(atom, SmoothCall)]
        offsets += [atom for atom in term if isinstance(atom, Variable)]
        random += [call for atom in term if isinstance(atom, tuple) for call in atom]
    terms = tuple(smooths), tuple(parametric), tuple(offsets), absorbed, tuple(random)
    return Formula(text, response, *terms, form, outcome, strata)


def _names(groupings: Iterable[Interaction]) -> set[str]:
    return {name for grouping in groupings for predictor in grouping for name in predictor.variable.names}


def _atom(kind: str, text: str) -> _Atom:
    if random := random_calls(kind, text):
        return random
    function, positional, named = split_call(text) if kind == "call" else ("", [], {})
    if function in ("s", "te"):
        return SmoothCall.parse(text)
    if function != "offset":
        return Predictor.parse(text)
    if len(positional) != 1 or named:
        raise AddcompError(f"{text} must have one argument.")
    return Variable(variable(positional[0]).source, unquote(text))


def _identity(atom: _Atom) -> object:
    """Return a key under which two spellings of the same atom are equal."""
    if isinstance(atom, tuple):
        return atom
    if isinstance(atom, SmoothCall):
        by = atom.by and atom.by.variable.node
        return tuple(v.node for v in atom.variables), by, atom.k, atom.df, atom.period
    return (atom.variable.node, atom.coded) if isinstance(atom, Predictor) else (atom.node, "offset")


def _without_dot(
    words: list[tuple[str, str]], used: tuple[Variable, ...], available: tuple[str, ...]
) -> Iterator[tuple[str, str]]:
    taken = {name for each in used for name in each.names}
    for atom in (_atom(kind, word) for kind, word in words if kind in ("call", "bar")):
        if isinstance(atom, tuple):
            taken |= _names(call.group for call in atom)
        elif isinstance(atom, SmoothCall):
            taken.update(name for inner in atom.variables for name in inner.names)
        elif isinstance(atom, Variable) or atom.coded:
            taken.update((atom if isinstance(atom, Variable) else atom.variable).names)
    others = " + ".join(quote(name) for name in available if name and name not in taken)
    for word in words:
        yield from pieces(f"({others or 1})") if word == ("name", ".") else [word]
