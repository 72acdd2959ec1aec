"""The terms of a formula that group the rows: factors after ``|``, and random effects as lme4 writes them."""

from collections.abc import Iterator
from dataclasses import dataclass

from addcomp.errors import AddcompError
from addcomp.inputs.algebra import BINDING, terms_and_constant
from addcomp.inputs.smooths import Predictor
from addcomp.inputs.tokens import closing, pieces, split, split_call, tokenize, unquote

Interaction = tuple[Predictor, ...]


@dataclass(frozen=True)
class RandomCall:
    """Correlated effects for each combination of the factors in `group`."""

    group: Interaction
    intercept: bool
    slopes: tuple[Interaction, ...]

    @property
    def label(self) -> str:
        """The term in lme4's spelling."""
        parts = " + ".join([str(int(self.intercept)), *map(_label, self.slopes)])
        return f"({parts} | {_label(self.group)})"


def _label(interaction: Interaction) -> str:
    return ":".join(predictor.variable.label for predictor in interaction)


def split_absorbed(text: str) -> tuple[str, tuple[Interaction, ...]]:
    """Return the right side of a formula up to any ``|``, and the factors after it."""
    first, *rest = split(text, "|")
    if len(rest) > 1 or not (first and all(rest)):
        raise AddcompError(
            f"Cannot read {text!r}. One | may stand outside parentheses, with the absorbed factors after it, "
            "as in y ~ s(x) | firm + year."
        )
    return first, _groupings(rest[0]) if rest else ()


def pieces_with_bars(text: str) -> Iterator[tuple[str, str]]:
    """Yield `pieces`, with each ``(terms | group)`` as one piece of kind bar."""
    tokens, position, start = tokenize(text), 0, 0
    while position < len(tokens):
        token = tokens[position]
        is_call = position and tokens[position - 1].lastgroup == "name"
        if token[0] == "(" and (is_call or "|" in text[token.end() :]):
            last = tokens[end := closing(tokens, position)]
            if not is_call and len(split(text[token.end() : last.start()], "|")) > 1:
                yield from pieces(text[start : token.start()])
                yield "bar", text[token.start() : last.end()]
                position, start = end, last.end()
            elif is_call:
                position = end
        position += 1
    yield from pieces(text[start:])


def random_calls(kind: str, text: str) -> tuple[RandomCall, ...]:
    """Return the random terms that a piece stands for, if any: ``||`` and ``/`` give several."""
    if kind != "bar":
        return _from_mgcv(text) if kind == "call" else ()
    left, *bars, right = split(text[1:-1], "|")
    if bars not in ([], [""]) or not left:
        raise AddcompError(f"Cannot read {text}. Write random effects as (1 | id) or (1 + t | id).")
    slopes, intercept = _interactions(left, coded=False)
    if not (slopes or intercept):
        raise AddcompError(f"{text} holds no effect. For a random intercept write (1 | {right}).")
    parts = [(intercept, slopes)]
    if bars:
        parts = [(True, ())] * intercept + [(False, (slope,)) for slope in slopes]
    return tuple(RandomCall(group, *part) for group in _groupings(right) for part in parts)


def _from_mgcv(text: str) -> tuple[RandomCall, ...]:
    """Read ``s(id, bs="re")``. With more variables, the types of their columns say which are groups."""
    function, positional, options = split_call(text)
    if function != "s" or options.pop("bs", "").strip("\"'") != "re":
        return ()
    if options or not positional:
        raise AddcompError(
            f"{unquote(text)} must list variables, and have no option but bs. For a random slope write "
            "(0 + t | id)."
        )
    predictors = tuple(map(Predictor.parse, positional))
    if len(predictors) == 1:
        return (RandomCall((Predictor(predictors[0].variable, coded=True),), True, ()),)
    return (RandomCall(predictors, True, ()),)


def _groupings(text: str) -> tuple[Interaction, ...]:
    groupings, constant = _interactions(text, coded=True)
    if not groupings or not constant:
        raise AddcompError(f"After | come the factors that group the rows, not {text!r}.")
    return groupings


def _interactions(text: str, *, coded: bool) -> tuple[tuple[Interaction, ...], bool]:
    """Return the terms on one side of a bar, and whether it has a constant. Among factors, ^ crosses."""
    predictors: dict[Predictor, int] = {}
    words: list[int | str] = []
    for kind, word in pieces(text):
        if kind in ("name", "quoted", "call") and not word.startswith(("s(", "te(", "offset(")):
            predictor = Predictor.parse(word)
            predictor = Predictor(predictor.variable, coded or predictor.coded)
            words.append(predictors.setdefault(predictor, len(predictors)))
        elif word in (*BINDING, "(", ")") or word.isdecimal():
            words.append(":" if coded and word == "^" else word)
        else:
            raise AddcompError(
                f"Cannot read {word} in {text!r}. Absorbed factors are written as | firm + firm:year, and "
                "random effects as (1 + t | id), before any absorbed factors."
            )
    terms, constant = terms_and_constant(words, text)
    listed = list(predictors)
    return tuple(tuple(listed[position] for position in term) for term in terms), constant
