"""Links between the mean of the response and the sum of the terms."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from addcomp.arrays import Floats

LARGEST_LOG = 300.0
"""Beyond this logarithm a mean is held, so that its square is still a double."""


@dataclass(frozen=True)
class Link:
    """A link: `of` the mean, its `inverse`, and the inverse's `slope`, both from the linear predictor."""

    name: str
    of: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]


def _exp(link: Floats) -> Floats:
    return np.exp(np.clip(link, -LARGEST_LOG, LARGEST_LOG))


def _logistic_density(link: Floats) -> Floats:
    return np.asarray(expit(link) * expit(-link))


IDENTITY = Link("identity", np.asarray, np.asarray, np.ones_like)
LOG = Link("log", np.log, _exp, _exp)
LOGIT = Link("logit", logit, expit, _logistic_density)
