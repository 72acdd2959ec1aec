"""Simulated binary, count and survival data with a known component on the scale of the link."""

from dataclasses import dataclass
from itertools import product
from zlib import crc32

import numpy as np
from scipy.special import expit, ndtr
from suites import SHAPES

SHAPES = SHAPES | {
    "narrow peak": lambda u: np.exp(-np.abs(u - 0.72) / 0.025),
    "narrow dip": lambda u: 0.3 * u - np.exp(-(((u - 0.3) / 0.04) ** 2)),
}
SMOOTH = ["line", "slight bend", "J curve", "bell", "threshold", "damped wave"]
ROUGH = ["V", "plateau", "notch", "stairs", "narrow peak", "narrow dip"]
NUISANCE = ["bell", "line", "exponential"]
DESIGNS = {  # The family, and the mean of the link.
    "binary, common": ("binomial", -0.8),
    "binary, rare": ("binomial", -3.0),
    "counts, small": ("poisson", -1.3),
    "counts, large": ("poisson", 1.8),
    "survival": ("cox", -0.5),
}


@dataclass(frozen=True)
class Case:
    design: str
    shape: str
    rows: int
    signal: float = 0.55

    @property
    def family(self):
        return DESIGNS[self.design][0]


CASES = [Case(*each) for each in product(DESIGNS, SMOOTH + ROUGH, (1200, 5000))]


def unit(shape, u):
    """Return the shape, with mean 0 and standard deviation 1 on [0, 1]."""
    grid = SHAPES[shape]((np.arange(4096) + 0.5) / 4096)
    return (SHAPES[shape](u) - grid.mean()) / (grid.std() or 1)


def covariates(random, rows):
    """Return four correlated uniform columns, and the effect of the last three."""
    X = ndtr(
        np.sqrt(0.35) * random.standard_normal((rows, 1)) + np.sqrt(0.65) * random.standard_normal((rows, 4))
    )
    return X, sum(0.3 * unit(shape, X[:, j]) for j, shape in enumerate(NUISANCE, 1))


def respond(family, link, random):
    """Return the response: one column, or the time and the event."""
    if family == "binomial":
        return (random.random(len(link)) < expit(link)).astype(float)
    if family == "poisson":
        return random.poisson(np.exp(link)).astype(float)
    time, censoring = random.exponential(np.exp(-link)) ** 0.7, random.exponential(1.5, len(link))
    return np.column_stack([np.ceil(200 * np.minimum(time, censoring)), time <= censoring])


def simulate(case, draw):
    """Return covariates with the target first, the response, and the true centred component."""
    random = np.random.default_rng([crc32(repr(case).encode()), draw])
    X, others = covariates(random, case.rows)
    truth = case.signal * unit(case.shape, X[:, 0])
    return X, respond(case.family, truth + others + DESIGNS[case.design][1], random), truth - truth.mean()
