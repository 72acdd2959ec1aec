"""The words of a formula, in R's spelling or Python's."""

import re
from collections.abc import Iterator

from addcomp.errors import AddcompError

Token = re.Match[str]

_LETTER = r"(?:[\w.]|[^\x00-\x7f\s])"
_QUOTED = r"`(?:\\.|[^`\\])+`"
_TOKEN = re.compile(
    rf"""(?P<quoted>{_QUOTED})
    |(?P<string>"[^"]*"|'[^']*')
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?(?!{_LETTER}))
    |(?P<name>{_LETTER}+)
    |(?P<symbol>\*\*|[<>=!]=|%\w*%|\S)""",
    re.VERBOSE,
)


def tokenize(text: str) -> list[Token]:
    """Split `text` into tokens whose ``lastgroup`` is quoted, string, number, name or symbol."""
    return list(_TOKEN.finditer(text))


def quote(name: str) -> str:
    """Return the spelling of a column's name in a formula."""
    if name.isidentifier() and name not in ("TRUE", "FALSE", "True", "False"):
        return name
    return "`" + re.sub(r"([`\\])", r"\\\1", name) + "`"


def unquote(text: str) -> str:
    """Remove the backticks round the names in `text`."""
    return re.sub(_QUOTED, lambda name: re.sub(r"\\([`\\])", r"\1", name[0][1:-1]), text)


def pieces(text: str) -> Iterator[tuple[str, str]]:
    """Yield the kind and the text of each token, with a whole ``f(...)`` as one piece of kind call."""
    tokens = tokenize(text)
    position = 0
    while position < len(tokens):
        first = tokens[position]
        kind = str(first.lastgroup)
        if kind == "name" and position + 1 < len(tokens) and tokens[position + 1][0] == "(":
            kind, position = "call", closing(tokens, position + 1)
        yield kind, text[first.start() : tokens[position].end()]
        position += 1


def split(text: str, separator: str) -> list[str]:
    """Split `text` at each `separator` outside parentheses and quotes."""
    parts, start, depth = [], 0, 0
    for token in tokenize(text):
        depth += (token[0] in ("(", "[")) - (token[0] in (")", "]"))
        if depth == 0 and token[0] == separator:
            parts.append(text[start : token.start()].strip())
            start = token.end()
    return [*parts, text[start:].strip()]


def split_call(call: str) -> tuple[str, list[str], dict[str, str]]:
    """Return the function, positional arguments and named arguments of a piece of kind call."""
    function, _, inside = call[:-1].partition("(")
    arguments = [split(argument, "=") for argument in split(inside, ",") if argument]
    positional = [parts[0] for parts in arguments if len(parts) == 1]
    named = {parts[0]: "=".join(parts[1:]) for parts in arguments if len(parts) > 1}
    if len(positional) + len(named) < len(arguments):
        raise AddcompError(f"{call} gives an argument twice. Keep one.")
    return function.strip(), positional, named


def closing(tokens: list[Token], opening: int) -> int:
    """Return the position of the parenthesis that closes the one at `opening`."""
    depth = 0
    for position in range(opening, len(tokens)):
        depth += (tokens[position][0] == "(") - (tokens[position][0] == ")")
        if depth == 0:
            return position
    unclosed = tokens[opening].string[tokens[max(opening - 1, 0)].start() :]
    raise AddcompError(f"The formula lacks a closing parenthesis in {unclosed!r}.")
