"""An exposure with no effect, which the covariates predict: does their effect leak into the curve?

    python benchmarks/confounding.py [shapes|daily] [--draws 200]

`shapes` tries confounders of many shapes. `daily` tries seasonal series, beside 7 degrees of freedom a year.
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from tables import show

import addcomp

METHODS = ("average", "select")


def wave(cycles, u):
    return np.sqrt(2) * np.sin(2 * np.pi * cycles * u + 1)


def curve(shape, draw=lambda random, n: random.random(n), term="s(w)"):
    def confounder(random, n):
        w = draw(random, n)
        return term, {"w": w}, shape(w)

    return confounder


def several(random, n):
    a, b, c = random.random(n), random.lognormal(0, 2, n), random.normal(size=n)
    shared = (wave(8, a) + np.log(b) / 2 + 2 * (c > 0.5)) / 1.7
    return "s(a) + s(b) + s(c)", {"a": a, "b": b, "c": c}, shared


def spatial(random, n):
    a, b = random.random((2, n))
    hills = sum(np.exp(-((a - p) ** 2 + (b - q) ** 2) / 0.012) for p, q in random.random((12, 2)))
    return "te(a, b)", {"a": a, "b": b}, hills / hills.std()


def wandering(random, n):
    w = random.random(n)
    walk = np.interp(w, np.linspace(0, 1, 2000), random.normal(size=2000).cumsum())
    return "s(w)", {"w": w}, (walk - walk.mean()) / walk.std()


def by_level(random, n):
    w, g = random.random(n), random.choice(["a", "b"], n)
    return "s(w, by=g)", {"w": w, "g": g}, np.where(g == "a", wave(9, w), -wave(2, w))


CONFOUNDERS = {
    "3 waves": curve(lambda w: wave(3, w)),
    "20 waves": curve(lambda w: wave(20, w)),
    "50 waves": curve(lambda w: wave(50, w)),
    "waves in a normal covariate": curve(lambda w: wave(2, w), lambda random, n: random.normal(size=n)),
    "chirp": curve(lambda w: wave(18, w * w)),
    "fast chirp": curve(lambda w: wave(30, w * w)),
    "step": curve(lambda w: 2.0 * (w > 0.71)),
    "sawtooth": curve(lambda w: 3.4 * (4 * w % 1)),
    "narrow peak": curve(lambda w: 5 * np.exp(-(((w - 0.3) / 0.02) ** 2))),
    "log of a log-normal": curve(lambda w: np.log(w) / 2, lambda random, n: random.lognormal(0, 2, n)),
    "step at one age": curve(lambda w: 2.0 * (w >= 65), lambda random, n: random.integers(18, 90, n)),
    "heaped ages": curve(lambda w: 2.5 * (w % 5 == 0), lambda random, n: random.integers(100, size=n)),
    "degrees, in years of school": curve(
        lambda w: 2.0 * np.isin(w, (12, 16)) + w / 10, lambda random, n: random.integers(25, size=n)
    ),
    "cyclic, 15 waves": curve(lambda w: wave(15, w), term="s(w, bs='cc', period=1)"),
    "waves by level": by_level,
    "random walk": wandering,
    "three at once": several,
    "spatial": spatial,
}


def judged(fit, x):
    gap = fit.curve([np.quantile(x, 0.9)], reference=np.quantile(x, 0.1)).iloc[0]
    return {"rejected": fit.test("zero").pvalue < 0.05, "covered": gap.lower <= 0 <= gap.upper}


def slope_error(fit):
    return fit.curve([0.0], derivative=1).se.item()


def shapes(draws):
    rows = []
    for name, confounder in CONFOUNDERS.items():
        for seed in range(draws):
            random = np.random.default_rng([11, seed])
            n = int(random.choice([800, 2000, 6000]))
            terms, columns, shared = confounder(random, n)
            x = 0.9 * shared + 0.44 * random.normal(size=n)
            data = columns | {"x": x, "z": random.choice([0.1, 0.3, 1, 2]) * shared + random.normal(size=n)}
            for method in METHODS:
                fit = addcomp.fit(f"z ~ s(x) + {terms}", data, method=method)
                rows.append({"confounder": name, "method": method} | judged(fit, x))
    return pd.DataFrame(rows), "confounder"


def daily(draws):
    rows = []
    for years in (3, 7, 14, 30):
        for seed in range(draws):
            random, day = np.random.default_rng([12, seed]), np.arange(round(365.25 * years))
            season = wave(years, day / len(day))
            x = random.choice([1, 3]) * season + lfilter([0.6], [1, -0.8], random.normal(size=len(day)))
            z = random.choice([0.1, 0.3, 1]) * season + day / len(day) + random.normal(size=len(day))
            data = {"x": x, "z": z, "day": np.datetime64("1990-01-01") + day}
            usual = slope_error(addcomp.fit(f"z ~ s(x, df=1) + s(day, df={7 * years})", data))
            for method in METHODS:
                start = time.process_time()
                fit = addcomp.fit("z ~ s(x) + s(day)", data, method=method)
                seconds = time.process_time() - start
                line = addcomp.fit("z ~ s(x, df=1) + s(day)", data, method=method)
                row = {"se ratio": slope_error(line) / usual, "seconds": seconds}
                rows.append({"years": years, "method": method} | judged(fit, x) | row)
    return pd.DataFrame(rows), "years"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("study", choices=["shapes", "daily"], nargs="?", default="shapes")
    parser.add_argument("--draws", type=int, default=200)
    arguments = parser.parse_args()
    results, key = {"shapes": shapes, "daily": daily}[arguments.study](arguments.draws)
    table = results.groupby([key, "method"], sort=False).mean().unstack(sort=False)
    show(f"Share of {arguments.draws} draws", table)
