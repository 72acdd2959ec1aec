"""Simulated additive data with a known component, for the accuracy benchmark."""

from dataclasses import dataclass
from itertools import product
from zlib import crc32

import numpy as np
from scipy.special import ndtr, ndtri

PI = np.pi
SMOOTH = {
    "flat": lambda u: 0 * u,
    "line": lambda u: -u,
    "slight bend": lambda u: u + 0.3 * u**2,
    "gentle wave": lambda u: u + 0.04 * np.sin(9 * u),
    "exponential": lambda u: np.exp(3.5 * u),
    "J curve": lambda u: np.exp(-9 * u) + u**3,
    "bell": lambda u: np.exp(-(((u - 0.6) / 0.17) ** 2)),
    "threshold": lambda u: ndtr((u - 0.3) / 0.07),
    "damped wave": lambda u: np.exp(-2.5 * u) * np.cos(17 * u),
    "root": lambda u: np.sqrt(u + 0.01),
}
ROUGH = {
    "V": lambda u: np.abs(u - 0.35),
    "plateau": lambda u: np.minimum(u, 0.45) + 0.6 * np.maximum(u - 0.8, 0),
    "curved kink": lambda u: np.abs(np.sin(4.5 * u + 0.3)),
    "notch": lambda u: np.sin(3 * u) - 0.6 * ((u > 0.55) & (u < 0.7)),
    "stairs": lambda u: np.floor(3.6 * u + 0.2),
    "cusp": lambda u: np.abs(u - 0.58) ** 0.5,
    "chirp": lambda u: np.sin(30 * u**2.5),
}
SHAPES = SMOOTH | ROUGH
NUISANCE = ["bell", "line", "exponential", "damped wave", "flat", "J curve", "slight bend"]
VARIED = ["slight bend", "J curve", "bell", "plateau", "notch"]
"""The shapes on which each departure from the base case is tried."""


@dataclass(frozen=True)
class Case:
    """`kind` names what the case is there to try."""

    kind: str
    shape: str
    rows: int = 800
    signal: float = 1.0
    terms: int = 3
    target: str = "uniform"
    noise: str = "normal"
    confounder_jumps: bool = False

    @property
    def draws(self):
        return (
            40
            if self.kind.startswith("noise")
            else 10
            if self.rows < 5000
            else 5
            if self.rows < 50_000
            else 2
        )


def kind_of(shape):
    near_linear, kinked = ("line", "slight bend", "gentle wave"), ("V", "plateau", "curved kink")
    return (
        "near-linear"
        if shape in near_linear
        else "kinked"
        if shape in kinked
        else "smooth"
        if shape in SMOOTH
        else "rough"
    )


DEPARTURES = {
    "100 rows": {"rows": 100},
    "20,000 rows": {"rows": 20_000},
    "100,000 rows": {"rows": 100_000},
    "weak signal": {"signal": 0.2},
    "strong signal": {"signal": 6.0},
    "15 nuisance terms": {"terms": 15},
    "confounder with a jump": {"confounder_jumps": True, "rows": 2000},
    "log-normal target": {"target": "log-normal"},
    "tied target": {"target": "tied"},
}
CASES = [Case(kind_of(shape), shape, rows) for shape, rows in product(list(SHAPES)[1:], (300, 3000))]
CASES += [Case(kind, shape, **change) for (kind, change), shape in product(DEPARTURES.items(), VARIED)]
NOISE_CASES = [
    Case(f"noise: {noise}", shape, 500, noise=noise)
    for noise, shape in product(("Student 3", "skewed", "fivefold"), ("flat", "slight bend", "bell"))
]


def unit(shape, u):
    """Return the shape, scaled to standard deviation 1 on [0, 1]."""
    return SHAPES[shape](u) / (SHAPES[shape]((np.arange(4096) + 0.5) / 4096).std() or 1)


def simulate(case, draw):
    """Return covariates with the target first, the response, and the true centred component."""
    random = np.random.default_rng([crc32(repr(case).encode()), draw])
    n = case.rows
    X = ndtr(
        np.sqrt(0.4) * random.standard_normal((n, 1))
        + np.sqrt(0.6) * random.standard_normal((n, case.terms + 1))
    )
    others = sum(unit(NUISANCE[j % len(NUISANCE)], X[:, j + 1]) for j in range(case.terms))
    if case.confounder_jumps:
        beyond = X[:, 1] > 0.43
        X[:, 0] = 0.75 * X[:, 0] + 0.25 * beyond
        others = others + 3 * beyond
    if case.target == "tied":
        X[:, 0] = np.round(np.maximum(X[:, 0] - 0.3, 0) / 0.7 * 24) / 24
    u = X[:, 0].copy()
    if case.target == "log-normal":
        X[:, 0] = np.exp(ndtri(u))
        u = X[:, 0] / (X[:, 0] + 2)
    truth = case.signal * unit(case.shape, u)
    noise = {
        "normal": lambda: random.standard_normal(n),
        "Student 3": lambda: random.standard_t(3, n) / np.sqrt(3),
        "skewed": lambda: (random.lognormal(0, 0.8, n) - np.exp(0.32)) / 1.3,
        "fivefold": lambda: random.standard_normal(n) * (1 + 4 * u) / 3.2,
    }[case.noise]()
    return X, truth + others + noise, truth - truth.mean()
