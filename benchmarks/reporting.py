"""Coverage of the intervals that are reported beside the curve, and the size of the test of equal shapes.

python benchmarks/reporting.py [intervals] [noise] [families] [equal] [pooled] [--draws 100]
"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from calibration import NOISES, noisy
from scipy.special import expit, ndtr
from suites import ROUGH, SHAPES, unit
from tables import show

import addcomp

FINE = np.linspace(0, 1, 20_001)


def inside(table, truth):
    return float(np.mean((table["lower"] <= truth + 1e-9) & (truth - 1e-9 <= table["upper"])))


def mean_slope(shape, x):
    """Return the mean derivative over the rows, plus the jumps: x is uniform, so its density is 1."""
    steps = np.diff(unit(shape, FINE))
    return np.mean(unit(shape, x + 1e-9) - unit(shape, x - 1e-9)) / 2e-9 + steps[np.abs(steps) > 0.3].sum()


def extremes(fit, shape, x):
    """Return whether the intervals hold the places of the least and greatest value, if there is one."""
    grid, found = np.interp(FINE, [0, 1], [x.min(), x.max()]), {}
    for name, values in (("minimum", unit(shape, grid)), ("maximum", -unit(shape, grid))):
        places = grid[values <= values.min() + 1e-12]
        if len(places) == 1 and shape not in ("chirp", "curved kink"):  # Those two have rival extremes.
            kind = "turning point" if grid[0] < places[0] < grid[-1] else "extreme at an end"
            found.setdefault(kind, []).append(inside(getattr(fit, name)(), places[0]))
    return {kind: np.mean(hits) for kind, hits in found.items()}


def coverage(X, z, shape, signal, **options):
    """Fit data from `noisy`, and return the share of each kind of interval that holds the truth."""
    fit, x = addcomp.fit_arrays(X, z, **options), X[:, 0]
    curve, others = signal * unit(shape, x), unit("bell", X[:, 1]) + unit("exponential", X[:, 2])
    slope = signal * mean_slope(shape, x)
    return {
        "adjusted mean": inside(fit.curve(x[:200], scale="response"), curve[:200] + others.mean()),
        "prediction": inside(fit.predict(X[:200], se=True), (curve + others)[:200]),
        "mean slope": inside(fit.slope(), slope),
        **extremes(fit, shape, x),
    }


def intervals(draws):
    rows = []
    for shape, size, draw in product(SHAPES, (100, 600, 5000), range(draws // 4)):
        signal = (0.5, 1.0, 2.0)[draw % 3]
        X, z, *_ = noisy("equal", shape, 100_000 * list(SHAPES).index(shape) + draw, signal, size)
        kind = "rough" if shape in ROUGH else "smooth"
        rows.append({"shape": shape, "rows": f"{size:,}, {kind}", **coverage(X, z, shape, signal)})
    table = pd.DataFrame(rows)
    for key in ("shape", "rows"):
        show(f"Coverage by {key}", table.groupby(key, sort=False).mean(numeric_only=True))


def noise(draws):
    rows = []
    for name, draw in product(NOISES, range(2 * draws)):
        shape = list(SHAPES)[draw % len(SHAPES)]
        X, z, _, model = noisy(name, shape, draw)
        rows.append({"noise": name, **coverage(X, z, shape, 1.0, noise=model)})
    show("Coverage by noise", pd.DataFrame(rows).groupby("noise", sort=False).mean())


def outcome(family, link, random):
    """Return a response with this linear predictor, and the function that gives its mean."""
    if family == "binomial":
        return random.binomial(1, expit(link)), expit
    if family == "gamma":
        return random.gamma(2, np.exp(link) / 2), np.exp
    frailty = random.gamma(2, 0.5, len(link)) if family == "negbin" else 1
    return random.poisson(np.exp(link) * frailty), np.exp


def families(draws):
    rows = []
    for family, size, draw in product(("binomial", "poisson", "negbin", "gamma"), (500, 3000), range(draws)):
        random, shape = np.random.default_rng([size, draw]), list(SHAPES)[draw % len(SHAPES)]
        X = ndtr((random.standard_normal((size, 1)) + random.standard_normal((size, 2))) / np.sqrt(2))
        x, curve, others = X[:, 0], unit(shape, X[:, 0]) / 2, unit("bell", X[:, 1]) / 2
        centre = np.mean(curve + others)
        z, mean = outcome(family, curve + others - centre, random)
        fit = addcomp.fit_arrays(X, z, family=family)
        adjusted = mean(curve[:100, None] + others - centre).mean(1)
        slope = mean_slope(shape, x) / 2
        found = {
            "adjusted mean": inside(fit.curve(x[:100], scale="response"), adjusted),
            "prediction": inside(fit.predict(X[:100], se=True), mean(curve + others - centre)[:100]),
            "mean slope": inside(fit.slope(), slope),
        }
        rows.append({"family": f"{family}, {size:,} rows", **found, **extremes(fit, shape, x)})
    show("Coverage by family", pd.DataFrame(rows).groupby("family", sort=False).mean())


GROUPED = {
    "2 groups of 30": {"groups": 2, "rows": 60},
    "3 groups of 200": {},
    "2 groups of 5,000": {"groups": 2, "rows": 10_000},
    "8 groups of 40": {"groups": 8, "rows": 320},
    "x differs by group": {"shift": 1.0},
    "strong signal, x differs": {"shift": 1.0, "signal": 10.0},
    "variance differs by group": {"noise": "unequal"},
    "48 clusters within groups": {"noise": "clustered"},
    "selection": {"shift": 1.0, "method": "select"},
    "binomial": {"family": "binomial", "rows": 1500},
    "poisson": {"family": "poisson"},
}


def equal_pvalue(draw, bend, groups=3, rows=600, shift=0.0, signal=1.0, noise="equal", **options):
    """Test curves of one shape at different heights, of which the first has a `bend` of its own."""
    random, shape = np.random.default_rng([groups, rows, draw]), list(SHAPES)[draw % len(SHAPES)]
    g, cluster = np.arange(rows) % groups, np.arange(rows) % 48
    x, w = ndtr(
        (random.standard_normal(rows) + random.standard_normal((2, rows))) / np.sqrt(2) + shift * (g - 1)
    )
    mean = signal * unit(shape, x) + unit("bell", w) + g / groups + bend * (g == 0) * np.sin(5 * x)
    error = random.standard_normal(rows) * (1 + g if noise == "unequal" else 1)
    if noise == "clustered":
        error += random.standard_normal(48)[cluster] * x + random.standard_normal(48)[cluster]
        options["noise"] = addcomp.Clustered(cluster)
    z = (
        outcome(options["family"], (mean - mean.mean()) / 2, random)[0]
        if "family" in options
        else mean + error
    )
    return (
        addcomp.fit("z ~ s(x, by=factor(g)) + s(w)", {"x": x, "w": w, "g": g, "z": z}, **options)
        .test("equal")
        .pvalue
    )


def equal(draws):
    rates = {
        name: {
            kind: np.mean([equal_pvalue(draw, bend, **design) < 0.05 for draw in range(count)])
            for kind, bend, count in (("size", 0.0, 4 * draws), ("power", 0.5, draws // 4))
        }
        for name, design in GROUPED.items()
    }
    show("The test of equal shapes at the 5% level", pd.DataFrame(rates).T)


def imputed(data, random):
    """Fill in w by a draw from its Bayesian linear regression on the true curve, x and the response."""
    known = data["w"].notna().to_numpy()
    design = np.column_stack([np.ones(len(data)), data[["x", "curve", "z"]]])
    inverse = np.linalg.pinv(design[known])
    estimate = inverse @ data["w"][known]
    sd = np.linalg.norm(data["w"][known] - design[known] @ estimate) / np.sqrt(
        random.chisquare(known.sum() - 4)
    )
    mean = design @ (estimate + sd * inverse @ random.standard_normal(known.sum()))
    return data.assign(w=data["w"].where(known, mean + sd * random.standard_normal(len(data))))


def pooled(draws):
    rows = []
    for size, draw in product((150, 1000), range(4 * draws)):
        random = np.random.default_rng([size, draw])
        shape = "flat" if draw % 2 else list(SHAPES)[draw // 2 % len(SHAPES)]
        x = random.uniform(size=size)
        w, curve = 2 * x + random.standard_normal(size), unit(shape, x)
        z = curve + 1.5 * w + random.standard_normal(size)
        missing = random.uniform(size=size) < expit((z - z.mean()) / 2)
        data = pd.DataFrame({"x": x, "w": np.where(missing, np.nan, w), "z": z, "curve": curve})
        fits = [addcomp.fit("z ~ s(x) + w", imputed(data, random)) for _ in range(5)]
        for name, fit in (("pooled", addcomp.pool(fits)), ("one imputation", fits[0])):
            slope = mean_slope(shape, x)
            found = {"band": inside(fit.curve(x[:100]), (curve - curve.mean())[:100])}
            found["mean slope"] = inside(fit.slope(), slope)
            size_of_test = float(fit.test().pvalue < 0.05) if shape == "flat" else np.nan
            rows.append({"fit": f"{name}, {size:,} rows", **found, "size of the test of zero": size_of_test})
    show("Half of a confounder missing, 5 imputations", pd.DataFrame(rows).groupby("fit").mean())


if __name__ == "__main__":
    warnings.simplefilter("ignore", addcomp.AddcompWarning)
    parts = {part.__name__: part for part in (intervals, noise, families, equal, pooled)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--draws", type=int, default=100)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.draws)
