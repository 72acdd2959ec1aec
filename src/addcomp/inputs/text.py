"""Telling a measurement that was read as text from a factor."""

import re

from addcomp.errors import AddcompError
from addcomp.inputs.constants import FEW_WORDS, MANY_NUMBERS, MISSING_MARKS
from addcomp.inputs.factors import Levels

_NUMBER = re.compile(r"[\s(]*[-+\u2212]?[$€£]?(\d+([.,'\s]\d+)*\.?|[.,]\d+)([eE][-+]?\d+)?[\s)%$€£-]*")
"""A number as spreadsheets show it: perhaps with separators, a currency, a percent sign or brackets."""


class Label(str):
    """A level of a factor that its user asked for outside the formula, as R's users do."""


def refuse_numbers_as_text(label: str, levels: Levels) -> None:
    """Raise an error if a column of text would evidently be numbers, but for a few values or its type.

    Whole numbers alone, such as postcodes, are labels.
    """
    if not any(isinstance(value, str) and not isinstance(value, Label) for value in levels.values.values()):
        return
    numbers, words = list[str](), list[str]()
    for name in levels.ordered():
        (numbers if _NUMBER.fullmatch(name) else words).append(name)
        if len(words) > FEW_WORDS:
            return
    many = len(numbers) >= MANY_NUMBERS
    marks = len(numbers) > 1 and all(word.strip().lower() in MISSING_MARKS for word in words)
    fraction = next((name for name in numbers if "." in name or "," in name), None)
    if words and (many or marks):
        found = f"numbers, but is text because of {' and '.join(map(repr, words))}"
    elif many and fraction:
        found = f"numbers as text, such as {fraction!r}"
    else:
        return
    raise AddcompError(
        f"{label!r} holds {found}. Convert it to numbers, with missing values as NaN or NA. "
        f"If each value is a level, write factor({label}) in a formula, or give fit_arrays a categorical."
    )
