"""How fast the risk of ``method="select"`` falls with n, for curves of a smoothness that it is not told.

The curves are Weierstrass sums of waves of frequency f and amplitude f**-alpha, with random phases: of
Hölder smoothness alpha (in Zygmund's sense at 1 and 2) everywhere, and no smoother. The best possible slope
of log risk on log n is -2 alpha / (2 alpha + 1). All options are the defaults, and the variance is estimated.
"""

from itertools import product

import numpy as np
from scipy.special import ndtr
from study import BROKEN, ORDINARY, standardised

import addcomp

SIZES = 2 ** np.arange(9, 18)
FREQUENCIES = 1.5 ** np.arange(1, 26)
NUISANCE = [np.square, np.exp, lambda u: np.sin(6 * u), lambda u: np.tanh(6 * u - 3), np.cos, lambda u: u]
CORRELATION = 0.3


def weierstrass(alpha, x, rng):
    phases = rng.uniform(size=len(FREQUENCIES))
    return sum(f**-alpha * np.sin(2 * np.pi * (f * x + p)) for f, p in zip(FREQUENCIES, phases, strict=True))


def covariates(n, terms, rng):
    """Return uniform covariates, the target first, and the sum of the nuisance terms."""
    shared, own = rng.standard_normal((n, 1)), rng.standard_normal((n, terms + 1))
    X = ndtr(np.sqrt(CORRELATION) * shared + np.sqrt(1 - CORRELATION) * own)
    return X, sum(standardised(NUISANCE[j](X[:, j + 1])) for j in range(terms))


def loss(X, rest, truth, **options):
    fit = addcomp.fit_arrays(X, truth + rest, method="select", **options)
    return np.mean((fit.component(X[:, 0]) - truth) ** 2)


def risk(alpha, terms, n, draws):
    losses = []
    for draw in range(draws):
        rng = np.random.default_rng([n, terms, draw])
        X, others = covariates(n, terms, rng)
        losses.append(
            loss(X, others + rng.standard_normal(n), standardised(weierstrass(alpha, X[:, 0], rng)))
        )
    return np.mean(losses)


def slopes():
    print(
        "| alpha | Nuisance terms | Risk at 2^9 | Risk at 2^17 | Slope | Best possible |\n" + "|--:" * 6 + "|"
    )
    for alpha, terms in product((0.5, 1, 2), (0, 6)):
        risks = [risk(alpha, terms, n, draws=40 if n < 2**14 else 12) for n in SIZES]
        slope, best = np.polyfit(np.log(SIZES), np.log(risks), 1)[0], -2 * alpha / (2 * alpha + 1)
        print(
            f"| {alpha} | {terms} | {risks[0]:.2g} | {risks[-1]:.2g} | {slope:.3f} | {best:.3f} |", flush=True
        )


def thetas(values=(1, 1.5, 2, 2.5, 3, 4), draws=30):
    """Print the geometric mean, over curves, sizes and n, of the risk over that at the best theta."""
    curves, risks = [*(ORDINARY | BROKEN).values(), lambda u: u, np.square, lambda u: u / (u + 0.1)], []
    rng = np.random.default_rng(0)
    for curve, size, n in product(curves, (0.3, 1), (300, 3000)):
        X, others = covariates(n, 2, rng)
        truth, errors = size * standardised(curve(X[:, 0])), rng.standard_normal((draws, n))
        risks.append([np.mean([loss(X, others + e, truth, theta=theta) for e in errors]) for theta in values])
    means = np.exp(np.log(risks).mean(axis=0))
    print("\n| theta |", " | ".join(map(str, values)), "|\n" + "|--:" * (len(values) + 1) + "|")
    print("| Relative risk |", " | ".join(f"{ratio:.2f}" for ratio in means / means.min()), "|")


if __name__ == "__main__":
    slopes()
    thetas()
