"""Coverage of the bands, and size and power of the tests, by simulation.

python benchmarks/calibration.py [bands] [noise] [size] [declared] [power] [--draws 2000]
"""

import argparse

import numpy as np
import pandas as pd
from dependence import DESIGNS, dependent
from scipy.signal import lfilter
from scipy.special import ndtr
from suites import ROUGH, SMOOTH, Case, simulate, unit
from tables import show

import addcomp

METHODS = ("average", "select")
NOISES = (
    "equal",
    "fivefold, default",
    "fivefold, robust",
    "along a covariate, default",
    "50 clusters",
    "50 clusters, exposure by cluster",
    "AR(1) 0.6",
    "AR(1) 0.6, slow exposure",
)


def noisy(noise, shape, draw, signal=1.0, rows=600):
    """Return covariates correlated 0.5, a response with the named noise, the truth, and its `noise=`."""
    random = np.random.default_rng([NOISES.index(noise), draw])
    latent = (random.standard_normal((rows, 1)) + random.standard_normal((rows, 4))) / np.sqrt(2)
    error, model, cluster = random.standard_normal(rows), "auto", np.arange(rows) % 50
    if "clusters" in noise:
        share = 1.0 if "exposure" in noise else 0.5
        latent[:, 0] = np.sqrt(share) * latent[cluster, 0] + np.sqrt(1 - share) * np.roll(latent[:, 0], 50)
        error, model = (
            np.sqrt(0.7) * error + np.sqrt(0.3) * random.standard_normal(50)[cluster],
            addcomp.Clustered(cluster),
        )
    elif "AR" in noise:
        if "exposure" in noise:
            latent[:, 0] = lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], latent[:, 0])
        error, model = lfilter([0.8], [1, -0.6], error), addcomp.AR1()
    elif noise != "equal":
        error = error * (1 + 4 * ndtr(latent[:, int("covariate" in noise)])) / 3.2
        model = "heteroscedastic" if "robust" in noise else "auto"
    X = ndtr(latent)
    truth = signal * unit(shape, X[:, 0])
    return (
        X,
        truth + unit("bell", X[:, 1]) + unit("exponential", X[:, 2]) + error,
        truth - truth.mean(),
        model,
    )


def covered(fit, x, truth):
    band, whole = (fit.curve(x, simultaneous=simultaneous) for simultaneous in (False, True))
    return {
        "pointwise": band["lower"].le(truth).mul(band["upper"].ge(truth)).mean(),
        "whole curve": (whole["lower"].le(truth) & whole["upper"].ge(truth)).all(),
    }


def bands(draws):
    rows = []
    for shape in [*SMOOTH, *ROUGH]:
        for draw in range(draws // 20):
            X, z, truth = simulate(Case("bands", shape, 3000 if draw % 2 else 400), draw)
            for method in METHODS:
                fit = addcomp.fit_arrays(X, z, method=method)
                rows.append({"shape": shape, "method": method, **covered(fit, X[:150, 0], truth[:150])})
    table = pd.DataFrame(rows)
    kinds = table.assign(shape=np.where(table["shape"].isin(list(SMOOTH)), "all smooth", "all rough"))
    show(
        "Coverage by shape",
        pd.concat([table, kinds]).pivot_table(index="shape", columns="method", sort=False),
    )


def noise(draws):
    rows = []
    for name in NOISES:
        for draw in range(draws // 8):
            X, z, truth, model = noisy(name, ("slight bend", "bell", "J curve", "plateau")[draw % 4], draw)
            for method in METHODS:
                fit = addcomp.fit_arrays(X, z, method=method, noise=model)
                rows.append({"noise": name, "method": method, **covered(fit, X[:100, 0], truth[:100])})
    show("Coverage by noise", pd.DataFrame(rows).pivot_table(index="noise", columns="method", sort=False))


def size(draws):
    rows = []
    for name, shape in [(name, "flat") for name in NOISES] + [("equal", "line")]:
        for draw in range(draws):
            X, z, _, model = noisy(name, shape, draw, rows=400)
            for method in METHODS:
                fit = addcomp.fit_arrays(X, z, method=method, noise=model)
                rejected = {test: float(fit.test(test).pvalue < 0.05) for test in ("zero", "linear")}
                rows.append({"noise": name + ", on a line" * (shape == "line"), "method": method, **rejected})
    show(
        "Rejections at the 5% level",
        pd.DataFrame(rows).pivot_table(index="noise", columns="method", sort=False),
    )


def findings(arguments, **options):
    """What a fit claims about a curve and a coefficient that are both zero."""
    fit, at = (
        addcomp.fit(**arguments, **options),
        np.quantile(arguments["data"]["x"], [0.5, 0.1, 0.3, 0.7, 0.9]),
    )
    contrasts = fit.curve(at[1:], reference=at[0])
    return {
        **{test: fit.test(test).pvalue < 0.05 for test in ("zero", "linear")},
        "coefficient": fit.coefficients.loc["t", "pvalue"] < 0.05,
        "contrasts": (contrasts["lower"].gt(0) | contrasts["upper"].lt(0)).mean(),
        "breaks": len(fit.finding().breaks) > 0,
    }


def declared(draws, names=DESIGNS):
    rows = [
        {"design": name, "method": method, **findings(dependent(name, draw), method=method)}
        for name in names
        for method in METHODS
        for draw in range(draws // 8)
    ]
    show("False findings", pd.DataFrame(rows).groupby(["design", "method"], sort=False).mean())


def power(draws):
    from mgcv_fits import pvalue

    rows = []
    for shape in [*SMOOTH, *ROUGH][1:]:
        for draw in range(draws // 20):
            X, z, *_ = noisy("equal", shape, draw, signal=0.14)
            ours = {method: addcomp.fit_arrays(X, z, method=method).test("zero").pvalue for method in METHODS}
            rows.append(
                {"alternatives": "smooth" if shape in SMOOTH else "rough", **ours, "mgcv": pvalue(X, z)}
            )
    table = pd.DataFrame(rows)
    table = pd.concat([table, table.assign(alternatives="all")]).set_index("alternatives")
    show("Power", table.lt(0.05).groupby(level=0, sort=False).mean())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (bands, noise, size, declared, power)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--draws", type=int, default=2000)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.draws)
