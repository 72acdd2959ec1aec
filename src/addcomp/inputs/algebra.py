"""R's algebra of terms: ``+ - * / : ^ %in%`` and parentheses, over numbered variables."""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import product

from addcomp import limits
from addcomp.errors import AddcompError
from addcomp.inputs.constants import MAX_PRODUCTS

Term = frozenset[int]
"""The variables that interact."""

BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "%in%": 3, ":": 4, "^": 6, "**": 6}
"""How tightly each operator binds in R."""

_SIGN_BINDING = 5


def expand(words: Sequence[int | str], text: str) -> list[list[int]]:
    """Return the terms in R's order, each as its increasing variables. `text` is shown in errors."""
    terms, constant = terms_and_constant(words, text)
    if not constant:
        raise AddcompError(f"The constant is always fitted. Remove the -1 or 0 from {text!r}.")
    return terms


def terms_and_constant(words: Sequence[int | str], text: str) -> tuple[list[list[int]], bool]:
    """Return what `expand` does, and whether the constant is among the terms."""
    reader = _Reader(words, text)
    try:
        terms = reader.expression(0, removing=False)
    except RecursionError as error:
        raise reader.unreadable() from error
    if reader.words:
        raise reader.unreadable()
    return sorted(map(sorted, terms), key=len), reader.constant


def too_many_terms() -> AddcompError:
    """Return the error for a model beyond the limit."""
    return AddcompError(
        f"The model has more than {limits.MAX_TERMS} terms, the limit. If many are the 0/1 dummies of one "
        "variable, give that variable itself: a factor is one term, however many levels it has. "
        "Otherwise leave some out."
    )


class _Reader:
    """Evaluates the words by precedence climbing. 0 and 1 are no terms: they only set `constant`."""

    def __init__(self, words: Sequence[int | str], text: str) -> None:
        self.words, self.text, self.constant = deque(words), text, True

    def expression(self, above: int, *, removing: bool) -> list[Term]:
        """Read on while the operators bind more tightly than `above`."""
        terms = self._operand(removing)
        while self.words and (binding := BINDING.get(str(self.words[0]), 0)) > above:
            operator = str(self.words.popleft())
            if operator in ("^", "**"):
                terms = self._power(terms)
            else:
                right = self.expression(binding, removing=removing != (operator == "-"))
                terms = self._combine(terms, operator, right)
        return terms

    def unreadable(self) -> AddcompError:
        return AddcompError(
            f"Cannot read the formula {self.text!r}. Join terms with +, : or *, match the parentheses, "
            "and put names with spaces in backticks."
        )

    def _next(self) -> int | str:
        if not self.words:
            raise self.unreadable()
        return self.words.popleft()

    def _operand(self, removing: bool) -> list[Term]:
        match word := self._next():
            case int():
                return [Term([word])]
            case "(":
                terms = self.expression(0, removing=removing)
                if self._next() == ")":
                    return terms
            case "+":
                return self.expression(_SIGN_BINDING, removing=removing)
            case "-":  # Removes its operand from nothing.
                self.expression(_SIGN_BINDING, removing=not removing)
                return []
            case "0" | "1":
                self.constant = (word == "1") != removing
                return []
            case _ if word.isdecimal():
                raise AddcompError(
                    f"A number cannot be part of a term in {self.text!r}. Write arithmetic in I()."
                )
        raise self.unreadable()

    def _combine(self, left: list[Term], operator: str, right: list[Term]) -> list[Term]:
        if operator == "+":
            return _distinct([*left, *right])
        if operator == "-":
            removed = set(right)
            return [term for term in left if term not in removed]
        if not left or not right:
            raise AddcompError(
                f"One side of {operator} holds no variable in {self.text!r}. Write arithmetic in I()."
            )
        if operator == "%in%":
            return _products(left, [Term().union(*right)])
        if operator == "/":
            return _distinct([*left, *_products([Term().union(*left)], right)])
        return _products(left, right) if operator == ":" else _distinct(left + right + _products(left, right))

    def _power(self, base: list[Term]) -> list[Term]:
        exponent = self._next()
        if isinstance(exponent, int) or not exponent.isdecimal() or float(exponent) < 1:
            raise self.unreadable()
        if len(base) == 1:
            raise AddcompError("Outside I(), ^ means interactions. For a power, write I(x^2).")
        terms = base
        for _ in range(1, int(min(float(exponent), limits.MAX_TERMS))):
            terms, previous = _products(base, terms), terms
            if terms == previous:
                break
        return terms


def _products(left: list[Term], right: list[Term]) -> list[Term]:
    if len(left) * len(right) > MAX_PRODUCTS:
        raise too_many_terms()
    return _distinct(first | second for first, second in product(left, right))


def _distinct(terms: Iterable[Term]) -> list[Term]:
    return list(dict.fromkeys(terms))
