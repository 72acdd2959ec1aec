"""The family to try, when least squares is given a response of 0s and 1s or of counts."""

import numpy as np

from addcomp.design.overview import Overview
from addcomp.families.fitted import GAUSSIAN, FittedFamily
from addcomp.inputs.rows import Rows, Source


def least_squares(source: Source, overview: Overview) -> FittedFamily:
    """Return the Gaussian family, with a note if the response looks like that of another."""
    low, high = float(overview.low[0]), float(overview.high[0])
    if not (0 <= low < high and low.is_integer() and high.is_integer()) or source.total(
        _fractions, "response"
    ):
        return GAUSSIAN
    if high == 1:
        advice = "The response is 0 or 1: for odds ratios, try family='binomial'."
    else:
        advice = "If the response is a count, try family='poisson' for rate ratios."
    return FittedFamily(notes=(("Family", f"gaussian, by least squares. {advice}"),))


def _fractions(rows: Rows) -> int:
    return int(np.count_nonzero(rows.response != np.rint(rows.response)))
