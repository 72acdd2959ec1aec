"""Seconds for models at the size limits, on 20,000 rows: the fit, its first band, and its summary.

python benchmarks/limits.py [WORDS IN THE NAME]
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from timing import duration, print_table

import addcomp

ROWS = 20_000


def table():
    random = np.random.default_rng(0)
    data = pd.DataFrame({f"x{j}": random.uniform(size=ROWS) for j in range(200)})
    x, noise = data["x0"], random.normal(size=ROWS)
    counts = {"g": 50, "h": 199, "id": 2000, "site": 500}
    return data.assign(
        **{name: random.integers(count, size=ROWS).astype(str) for name, count in counts.items()},
        y=np.sin(6 * x) + data["x1"] ** 2 + noise,
        cycles300=2 * np.sin(600 * np.pi * x) + noise,
        cycles500=3 * np.sin(1000 * np.pi * x) + noise,
        jump=3 * (x > 0.5) + noise,
        related=x + data["x1"],
        event=(noise + x > 0.5).astype(int),
        day=np.arange(ROWS),
    )


def smooths(count):
    return " + ".join(f"s(x{j})" for j in range(count))


MODELS = {
    "A curve of 300 cycles": ("cycles300 ~ s(x0) + s(x1)", {}),
    "A curve of 500 cycles": ("cycles500 ~ s(x0) + s(x1)", {}),
    "`s(x, k=2048)`": ("y ~ s(x0, k=2048) + s(x1)", {}),
    "50 levels of `by=`": ("y ~ s(x0, by=g) + s(x1)", {}),
    "50 levels, with 2,000 clusters": ("y ~ s(x0, by=g) + s(x1)", {"noise": addcomp.Clustered("id")}),
    "50 levels that jump": ("jump ~ s(x0, by=g) + s(x1)", {}),
    "50 levels that jump, beside a related term": ("jump ~ s(x0, by=g) + s(related)", {}),
    "`te(k=69)`": ("y ~ s(x0) + te(x1, x2, k=69)", {}),
    "200 smooth terms": (f"y ~ {smooths(200)}", {}),
    '200 smooth terms, `method="select"`': (f"y ~ {smooths(200)}", {"method": "select"}),
    "100 smooth terms, binomial": (f"event ~ {smooths(100)}", {"family": "binomial"}),
    "40 smooth terms, `Serial`": (f"y ~ {smooths(40)}", {"noise": addcomp.Serial("day")}),
    "8 correlated random effects": ("y ~ s(x0) + (1 + x1 + x2 + x3 + x4 + x5 + x6 + x7 | g)", {}),
    "Crossed random slopes, all of variance 0": ("y ~ s(x0) + (1 + x1 + x2 | id) + (1 | site)", {}),
}


def timed(name, formula, data, options):
    clock = [time.perf_counter()]
    fit = addcomp.fit(formula, data, **options)
    clock.append(time.perf_counter())
    for use in (fit.curve, fit.summary):
        use()
        clock.append(time.perf_counter())
    return [name, *map(duration, np.diff(clock))]


def rows(words):
    data = table()
    for name, (formula, options) in MODELS.items():
        if words in name:
            yield timed(name, formula, data, options)
    if words in (name := "50 levels on 150 rows"):
        yield timed(name, "y ~ s(x0, by=g)", data[:150].assign(g=(np.arange(150) % 50).astype(str)), {})


if __name__ == "__main__":
    warnings.simplefilter("ignore", addcomp.AddcompWarning)
    print_table("Models at the limits", ["Model", "Fit", "Band", "Summary"], rows(" ".join(sys.argv[1:])))
