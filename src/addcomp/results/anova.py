"""A test for each term of a model."""

from collections.abc import Iterator

import numpy as np
from scipy.special import fdtrc

from addcomp.inference.bands import MOST_DEGREES
from addcomp.inference.uncertainty import Uncertainty
from addcomp.linear_algebra import independent, submatrix, whiten
from addcomp.results.model import Model


def wald_tests(model: Model, uncertainty: Uncertainty) -> Iterator[tuple[str, int, float, float]]:
    """Yield each parametric term with its q coefficients b, ``F = b' V^-1 b / q``, and the p-value.

    A covariance V from few clusters has its own d degrees of freedom, and then ``F (d - q + 1) / d`` has
    ``d - q + 1``, as Hotelling's statistic does. With too few for the term, the test is NaN.
    """
    position = {name: index for index, name in enumerate(uncertainty.names)}
    for term in model.layout.terms.parametric:
        own = np.array([position[name] for name in term.names if name in position], np.intp)
        if not len(own):
            continue
        kept, factor = independent(submatrix(uncertainty.covariance, own))
        statistic = float((whiten(factor, uncertainty.estimates[own[kept]]) ** 2).sum() / len(own))
        degrees = min(uncertainty.degrees, MOST_DEGREES)
        if uncertainty.own_degrees is not None:
            each = min(float(uncertainty.own_degrees[own].mean()), MOST_DEGREES)
            degrees = each - len(own) + 1
            statistic *= degrees / each
        if len(kept) < len(own) or degrees <= 0:
            statistic = np.nan
        yield term.label, len(own), statistic, float(fdtrc(len(own), degrees, statistic))
