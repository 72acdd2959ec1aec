"""The words that families add to a formula: ``cbind(yes, no)``, ``Surv(time, event)`` and ``strata(g)``."""

from addcomp.errors import AddcompError
from addcomp.inputs.expressions import Variable
from addcomp.inputs.smooths import Predictor, variable
from addcomp.inputs.tokens import pieces, split_call, unquote

USAGE = {"cbind": "cbind(yes, no)", "Surv": "Surv(time, event) or Surv(start, stop, event)"}
"""How each response of several columns is written."""

_SURV_NAMES = ("time", "time2", "event")


def parse_response(text: str) -> tuple[Variable, str, tuple[Variable, ...]]:
    """Return the response, and the function and arguments of one that has several columns."""
    is_call = [kind for kind, _ in pieces(text)] == ["call"]
    form, positional, named = split_call(text) if is_call else ("", [], {})
    if form not in USAGE:
        return variable(text), "", ()
    if form == "Surv":
        positional += [named.pop(name) for name in _SURV_NAMES[len(positional) :] if name in named]
    else:  # Names only label the columns.
        positional, named = ([*named.values()], {}) if not positional else (positional, named)
    if named or len(positional) not in ((2, 3) if form == "Surv" else (2,)):
        raise AddcompError(f"Cannot read the response {text}. Write {USAGE[form]}.")
    outcome = tuple(map(variable, positional))
    return Variable(outcome[0].source, unquote(text)), form, outcome


def without_strata(words: list[tuple[str, str]]) -> tuple[list[tuple[str, str]], tuple[Variable, ...]]:
    """Replace each ``strata(...)`` among a formula's words by the constant, and return their variables."""
    kept, strata = list(words), []
    for place, (kind, word) in enumerate(words):
        function, positional, named = split_call(word) if kind == "call" else ("", [], {})
        if function == "strata":
            beside = {text for _, text in words[max(place - 1, 0) : place] + words[place + 1 : place + 2]}
            if named or not positional or beside - {"+", "|"}:
                raise AddcompError(f"{word} must be added on its own, as in s(x) + strata(g, h).")
            strata += [Predictor.parse(argument).variable for argument in positional]
            kept[place] = ("number", "1")
    return kept, tuple(strata)


def trials(outcome: tuple[Variable, ...], weights: Variable | None) -> Variable:
    """Return the weight of a row of ``cbind(yes, no)``. A negative count is left for the family to report."""
    yes, no = outcome
    source = f"(abs({yes.source}) + abs({no.source}))" + (f" * {weights.source}" if weights else "")
    return Variable(source, f"{yes.label} + {no.label}" + (f", times {weights.label}" if weights else ""))
