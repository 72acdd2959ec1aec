"""Oracle ratios in the general framework, and the calibration of its constants.

A ratio is the mean loss over 500 draws divided by the exact risk of the best model. In the main study
E holds 63 Haar vectors of x, and F the constant and cubics in K other covariates. The nuisance lies in
F, so that Y = P Z = P s + P eps. Each curve has standard deviation 1, as has the noise.
"""

from itertools import product
from time import perf_counter

import numpy as np
import pandas as pd
from scipy.special import ndtr

import addcomp
from addcomp.framework.penalty import THETA

N, DRAWS = 512, 500
THETAS = (0, 0.5, 1, THETA, 2, 3, 4, 5)
ORDINARY = {
    "half sine": lambda u: np.sin(4 * np.pi * np.minimum(u, 0.5)),
    "exponential": lambda u: np.exp(3 * u),
    "bell": lambda u: np.exp(-20 * (u - 0.6) ** 2),
}
BROKEN = {
    "stairs": lambda u: np.floor(3.7 * u),
    "saw": lambda u: (2.6 * u) % 1,
    "notch": lambda u: np.cos(3 * u) - (np.abs(u - 0.3) < 0.05),
    "cusp": lambda u: np.sqrt(np.abs(u - 0.55)),
}
NOISES = {
    "Gaussian": lambda rng: rng.standard_normal((N, DRAWS)),
    "Student": lambda rng: rng.standard_t(5, (N, DRAWS)) * np.sqrt(3 / 5),
}


def standardised(values):
    return (values - values.mean()) / values.std()


def haar(x, levels):
    """Return the Haar vectors of the ranks of x, whose number is a multiple of 2**levels."""
    rank = np.argsort(np.argsort(x))
    halves = [(rank * 2 ** (j + 1)) // len(x) - 2 * k for j in range(levels) for k in range(2**j)]
    return np.column_stack([1.0 * (half == 0) - (half == 1) for half in halves])


def design(K, levels, rng, correlation=0.3):
    """Return x, the basis of E, and P."""
    normal = np.sqrt(correlation) * rng.standard_normal(N) + np.sqrt(1 - correlation) * rng.standard_normal(
        (K + 1, N)
    )
    x, *others = ndtr(normal)
    E = haar(x, levels)
    return x, E, addcomp.oblique_projector(E, np.hstack([np.vander(w, 4) for w in others]))


def loss(selector, Y, s, **options):
    return np.mean((selector.select(Y, **options).estimate.T - s) ** 2)


def oracle_ratios(levels):
    rows = []
    for K in range(1, 7):
        rng = np.random.default_rng(K)
        x, E, P = design(K, levels, rng)
        errors = {name: P @ draw(rng) for name, draw in NOISES.items()}
        for name, collection in [("nested", addcomp.Nested(E)), ("complete", addcomp.Complete(E))]:
            selector = addcomp.Selector(N, collection, P=P)
            for curve, function in ORDINARY.items():
                s = P @ standardised(function(x))
                best = selector.oracle(s, sigma2=1).risk
                for noise, sigma2, theta in product(NOISES, (1, None), THETAS):
                    ratio = loss(selector, s[:, None] + errors[noise], s, sigma2=sigma2, theta=theta) / best
                    rows.append((name, "known" if sigma2 else "unknown", noise, curve, K, theta, ratio))
    return pd.DataFrame(rows, columns=["collection", "variance", "noise", "curve", "K", "theta", "ratio"])


def unequal_variances():
    """A noisy band of frequencies follows the signal. No multiple of the dimension suits both."""
    x, k = (np.arange(N) + 0.5) / N, np.arange(400)
    basis = np.linalg.qr(np.cos(np.pi * np.outer(x, k)))[0]
    scales = np.where(k < 200, 1.0, 5.0)
    s, factor = basis @ np.where(k < 200, 50 / np.sqrt(k + 1), 0), basis * scales
    Y = s[:, None] + factor @ np.random.default_rng(0).standard_normal((len(k), DRAWS))
    selector = addcomp.Selector(N, addcomp.Nested(basis), P=(factor, np.eye(len(k))))
    best = selector.oracle(s, sigma2=1).risk

    def linear(rate):
        return loss(selector, Y, s, sigma2=1, penalty=lambda dimension, _: rate * dimension) / best

    ratios = {
        "trace": loss(selector, Y, s, sigma2=1) / best,
        "dimension times the mean variance": linear((1 + THETA) * np.mean(scales**2)),
        "dimension times the best constant, in hindsight": min(map(linear, np.geomspace(0.1, 300, 30))),
    }
    return pd.DataFrame({"oracle ratio": ratios}).rename_axis("penalty")


def uneven_noise():
    """Print the estimated variance over the true one, by default and by the paper's formula."""
    rng, x = np.random.default_rng(0), (np.arange(N) + 0.5) / N
    cosines, walk = np.cos(np.pi * np.outer(x, np.arange(40))), np.tri(N)
    matrices = {
        "identity": np.eye(N),
        "random walk": walk,
        "random walk of rank n / 2": walk[:, ::2],
        "diagonal, 1e-4 to 1e4": np.diag(10 ** rng.uniform(-4, 4, N)),
        "diagonal, one row at 1e8": np.diag(np.r_[1e8, np.ones(N - 1)]),
        "diagonal, 1e-6 to 1": np.diag(10 ** rng.uniform(-6, 0, N)),
        "twice integrated noise": walk @ walk / N,
    }
    curves = {"wave": 10 * np.sin(7 * x), "jump": 2 * x - 1.5 * (x > 0.3)}
    print("\nEstimated over true variance: median (5% to 95%)\n")
    print("| P | Wave, default | Wave, paper | Jump, default | Jump, paper |\n|---|--:|--:|--:|--:|")
    for name, P in matrices.items():
        errors, cells = 0.3 * P @ rng.standard_normal((P.shape[1], DRAWS)), []
        for s, space in product(curves.values(), (None, "half_trace")):
            selector = addcomp.Selector(N, addcomp.Nested(cosines), P=P, variance_space=space)
            ratios = selector.variance(s[:, None] + errors) / 0.3**2
            cells.append("{:.2f} ({:.2f} to {:.2f})".format(*np.quantile(ratios, [0.5, 0.05, 0.95])))
        print("|", " | ".join([name, *cells]), "|")


def partition_weights(draws=40):
    """Return the geometric mean oracle ratio against L, over all the curves at two sizes."""
    rng, rows = np.random.default_rng(0), []
    x = rng.uniform(size=N)
    means = [size * standardised(f(x)) for f in (ORDINARY | BROKEN).values() for size in (0.5, 2)]
    errors = rng.standard_normal((N, draws))
    for cuts, cells, degree in product(("dyadic", "free"), (32, 128), (0, 1, 3)):
        for multiple in (0, 0.5, 1, 1.5, 2, 3):
            weight = multiple * (np.log(cells) if cuts == "free" else 1)
            selector = addcomp.Selector(
                N, addcomp.Partitions(x, degree=degree, cuts=cuts, cells=cells, weight=weight)
            )
            for s in means:
                ratio = loss(selector, s[:, None] + errors, s, sigma2=1) / selector.oracle(s, sigma2=1).risk
                rows.append((cuts, degree, multiple, np.log(ratio)))
    table = pd.DataFrame(rows, columns=["cuts", "degree", "multiple", "ratio"])
    return np.exp(table.pivot_table("ratio", ["cuts", "degree"], "multiple"))


def show(title, table):
    table = table.map("{:.2f}".format).reset_index()
    print(f"\n{title}\n")
    for cells in [table.columns, ["---"] * table.shape[1], *table.to_numpy()]:
        print("|", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    start = perf_counter()
    ratios, keys = oracle_ratios(levels=6), ["collection", "variance", "noise"]
    show("Mean over curves and K, by theta", ratios.pivot_table("ratio", keys, "theta"))
    default = ratios[ratios.theta == THETA]
    show(f"Worst curve at theta = {THETA}, by K", default.pivot_table("ratio", keys, "K", aggfunc="max"))
    small = oracle_ratios(levels=5).query("collection == 'nested' and theta == @THETA")
    show(
        "Nested, with only 31 vectors: worst K",
        small.pivot_table("ratio", "variance", "curve", aggfunc="max"),
    )
    show("Unequal variances", unequal_variances())
    uneven_noise()
    show("Partitions, by L for dyadic cuts and by L / log(cells) for free ones", partition_weights())
    print(f"\nThe study took {perf_counter() - start:.0f} s.")
