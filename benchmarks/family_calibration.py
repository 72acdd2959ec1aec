"""False findings under each family: the size of the tests, and breaks reported in smooth curves.

    python benchmarks/family_calibration.py [--draws 400]

"zero" is the share of 5% tests that reject when x has no effect, and "linear" when its effect is a line.
"breaks" is the share of fits that report one, in a flat, a straight and a bell-shaped curve. "coverage" is
the mean share of rows inside the 95% band in those. Overdispersion is threefold.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from family_suites import covariates, respond, unit
from scipy.special import expit, ndtr
from tables import show

import addcomp

ROWS = 600


def overdispersed(link, random):
    return random.negative_binomial(np.exp(link) / 2, 1 / 3)


def beta_binomial(link, random):
    yes = random.binomial(9, random.beta(3 * expit(link), 3 * expit(-link)))
    return np.column_stack([yes, 9 - yes])


def plain(family):
    return lambda link, random: respond(family, link, random)


DESIGNS = {  # The family, the mean of the link, and the response.
    "binary, 200 events": ("binomial", -0.8, plain("binomial")),
    "binary, 30 events": ("binomial", -3.15, plain("binomial")),
    "proportions, overdispersed": ("binomial", -1.0, beta_binomial),
    "counts, 30 events": ("poisson", -3.2, plain("poisson")),
    "counts, overdispersed": ("poisson", 0.5, overdispersed),
    "counts, overdispersed, 90 events": ("poisson", -2.1, overdispersed),
    "counts, overdispersed, 30 events": ("poisson", -3.2, overdispersed),
    "negative binomial": (
        "negbin",
        0.5,
        lambda link, random: random.poisson(np.exp(link) * random.exponential(size=ROWS)),
    ),
    "gamma": ("gamma", 0.0, lambda link, random: random.exponential(np.exp(link))),
    "survival, 290 events": ("cox", -0.5, plain("cox")),
    "survival, 30 events": ("cox", -4.15, plain("cox")),
    "binary, 200 events, confounded": ("binomial", -0.8, plain("binomial")),
    "survival, 290 events, confounded": ("cox", -0.5, plain("cox")),
}


def one(design, shape, draw):
    family, level, response = DESIGNS[design]
    random = np.random.default_rng([list(DESIGNS).index(design), draw, len(shape)])
    X, others = covariates(random, ROWS)
    if design.endswith("confounded"):
        wave = np.sin(4 * np.pi * X[:, 1])
        X[:, 0], others = ndtr(wave + 0.5 * random.standard_normal(ROWS)), others + 0.3 * wave
    truth = 0.4 * unit(shape, X[:, 0])
    fit = addcomp.fit_arrays(X, response(level + truth + others, random), family=family)
    band, truth = fit.curve(X[:100, 0]), (truth - truth.mean())[:100]
    found = {
        "breaks": bool(fit.finding().breaks),
        "coverage": ((band.lower <= truth) & (truth <= band.upper)).mean(),
    }
    hypothesis = {"flat": "zero", "line": "linear"}.get(shape)
    return found | ({hypothesis: fit.test(hypothesis).pvalue < 0.05} if hypothesis else {})


def rates(design, draws):
    shapes = {"flat": draws, "line": draws, "bell": draws // 4}
    with warnings.catch_warnings(action="ignore", category=addcomp.AddcompWarning):
        fits = [one(design, shape, draw) for shape, count in shapes.items() for draw in range(count)]
    return pd.DataFrame(fits, dtype=float).mean()[["zero", "linear", "breaks", "coverage"]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--draws", type=int, default=400)
    draws = parser.parse_args().draws
    show("False findings", pd.DataFrame({design: rates(design, draws) for design in DESIGNS}).T)
