"""Intervals for jumps and kinks, by simulation: at a known cutoff beside rdrobust's, and where found.

python benchmarks/discontinuities.py [cutoff] [kink] [found] [false] [--draws 500]
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from numpy.polynomial.polynomial import polyval
from suites import SMOOTH, Case, simulate
from tables import show

import addcomp

METHODS = ("average", "select")


def sides(below, above):
    return lambda x: np.where(x < 0, polyval(x, below), polyval(x, above))


def beta(random, rows):
    return 2 * random.beta(2, 4, rows) - 1


def uniform(random, rows):
    return random.uniform(-1, 1, rows)


def normal(random, rows):
    return random.normal(0.1, 0.4, rows)


LEE = sides((0.48, 1.27, 7.18, 20.21, 21.54, 7.33), (0.52, 0.84, -3.00, 7.99, -9.01, 3.56))
LUDWIG_MILLER = sides((3.71, 2.30, 3.28, 1.45, 0.23, 0.03), (0.26, 18.49, -54.81, 74.30, -45.02, 9.83))
CURVED = sides((0.48, 1.27, -3.59, 14.147, 23.694, 10.995), (0.52, 0.84, -0.30, -2.397, -0.901, 3.56))
DESIGNS = {
    "Lee": (LEE, beta, 500, 0.1295),
    "Ludwig and Miller": (LUDWIG_MILLER, beta, 500, 0.1295),
    "Lee, more curved": (CURVED, beta, 500, 0.1295),
    "Lee, 5,000 rows": (LEE, beta, 5000, 0.1295),
    "two parabolas": (sides((0, 0, 3), (0, 0, 4)), beta, 500, 0.1295),
    "opposite parabolas": (sides((0, 0, -1), (0.2, 0, 1)), uniform, 500, 0.3),
    "line, 150 rows": (sides((0, 1), (0.5, 1)), normal, 150, 0.3),
    "wave": (lambda x: 0.5 * np.sin(6 * x) + 0.3 * (x >= 0), uniform, 1000, 0.3),
    "fading effect": (lambda x: x + (x >= 0) * np.exp(-5 * np.abs(x)), normal, 1000, 0.3),
    "steep, no jump": (lambda x: 0.5 * np.tanh(5 * x), uniform, 1000, 0.3),
    "corners nearby": (lambda x: np.abs(x + 0.2) - np.abs(x - 0.3) + 0.3 * (x >= 0), uniform, 2000, 0.3),
    "unequal noise": (LEE, beta, 1000, lambda x: 0.05 + 0.25 * np.exp(-8 * x**2)),
}
"""The curve, the law of x, the rows, and the noise's standard deviation. The cutoff is 0."""

KINKS = {
    "two lines": (sides((0, 1), (0, -0.5)), uniform, 500, 0.2),
    "Lee's curves": (lambda x: LEE(x) - 0.04 * (x >= 0), beta, 2000, 0.1295),
    "wave, no kink": (lambda x: 0.5 * np.sin(4 * x + 1), uniform, 1000, 0.2),
    "exponential": (lambda x: np.exp(x) + np.maximum(x, 0), normal, 3000, 0.2),
}
UNKNOWN = {"small jump": (0, 0.35), "large jump": (0, 1.5), "small kink": (1, 3.0), "large kink": (1, -12.0)}
"""The derivative that breaks, and by how much. The noise's standard deviation is 0.3."""


def sample(design, draw):
    curve, law, rows, sd = design
    random = np.random.default_rng([rows, draw])
    x = law(random, rows)
    return {"x": x, "y": curve(x) + (sd(x) if callable(sd) else sd) * random.standard_normal(rows)}


def scored(truth, estimate, lower, upper):
    return {
        "coverage": float(lower <= truth <= upper),
        "length": upper - lower,
        "rmse": (estimate - truth) ** 2,
    }


def ours(table):
    return table.loc[table["given"], ["estimate", "lower", "upper"]].iloc[0]


def theirs(data, derivative=0):
    from rdrobust import rdrobust

    result = rdrobust(data["y"], data["x"], deriv=derivative)
    return result.coef.iloc[0, 0], *result.ci.iloc[2]


def compare(title, rows):
    table = pd.DataFrame(rows).pivot_table(index="design", columns="method", sort=False)
    table["rmse"] **= 0.5
    show(title, table)


def cutoff(draws):
    rows = []
    for name, design in DESIGNS.items():
        truth = np.diff(design[0](np.array([-1e-12, 0])))[0]
        for draw in range(draws):
            data = sample(design, draw)
            found = {m: ours(addcomp.fit("y ~ s(x, jump=0)", data, method=m).jumps) for m in METHODS}
            for method, interval in (found | {"rdrobust": theirs(data)}).items():
                rows.append({"design": name, "method": method, **scored(truth, *interval)})
    compare("A jump at a known cutoff", rows)


def kink(draws):
    rows = []
    for name, design in KINKS.items():
        truth = np.diff(design[0](np.array([-1e-7, 0, 1e-7])), 2)[0] / 1e-7
        for draw in range(draws):
            data = sample(design, draw)
            found = {m: ours(addcomp.fit("y ~ s(x, kink=0)", data, method=m).kinks) for m in METHODS}
            for method, interval in (found | {"rdrobust": theirs(data, 1)}).items():
                rows.append({"design": name, "method": method, **scored(truth, *interval)})
    compare("A kink at a known place", rows)


def found(draws):
    """Score the cut that is listed nearest to the true one, whose place changes from draw to draw."""
    rows = []
    for (name, (order, size)), count, draw in product(UNKNOWN.items(), (300, 3000), range(draws)):
        random = np.random.default_rng([count, draw])
        x, place = random.random(count), random.uniform(0.25, 0.75)
        shape = ("flat", "line", "slight bend", "bell")[draw % 4]
        y = SMOOTH[shape](x) / 2 + size * (x >= place) * (x - place) ** order + random.normal(0, 0.3, count)
        fit = addcomp.fit("y ~ s(x)", {"x": x, "y": y})
        table = fit.kinks if order else fit.jumps
        near = table[(table["x"] - place).abs() < 0.1]
        row = {"case": f"{name}, {count:,} rows", "found": float(len(near) > 0)}
        if len(near):
            cut = near.loc[(near["x"] - place).abs().idxmin()]
            row["size"] = float(cut["lower"] <= size <= cut["upper"])
            row["place"] = float(cut["x_lower"] <= place <= cut["x_upper"])
            row["size, length"], row["place, length"] = (
                cut["upper"] - cut["lower"],
                cut["x_upper"] - cut["x_lower"],
            )
        at = np.array([place - 0.002, place + 0.002])
        truth = SMOOTH[shape](at) / 2 + size * (at >= place) * (at - place) ** order
        slope = np.diff(SMOOTH[shape](at[1] + np.array([0, 1e-7])))[0] / 2e-7 + order * size
        contrast, derivative = fit.curve(at[1:], reference=at[0]), fit.curve(at[1:], derivative=1)
        row["contrast"] = float(contrast["lower"][0] <= truth[1] - truth[0] <= contrast["upper"][0])
        rows.append(row | {"derivative": float(derivative["lower"][0] <= slope <= derivative["upper"][0])})
    show("Coverage where the place is unknown", pd.DataFrame(rows).groupby("case", sort=False).mean())


def false(draws):
    rows = []
    for shape, draw in product(SMOOTH, range(draws // 5)):
        fit = addcomp.fit_arrays(*simulate(Case("false", shape, 3000 if draw % 2 else 400), draw)[:2])
        rows.append({"shape": shape, "jumps": float(len(fit.jumps) > 0), "kinks": float(len(fit.kinks) > 0)})
    show("Smooth curves with a cut listed", pd.DataFrame(rows).groupby("shape", sort=False).mean())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cutoff, kink, found, false)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--draws", type=int, default=500)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.draws)
