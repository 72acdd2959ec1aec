"""Time and peak memory of each way to call addcomp, of each kind of model, and of each use of a fit.

    python benchmarks/interfaces.py [--rows 10000 100000 1000000] [--growth ...] [--cases TEXT]

Models have five smooth terms unless the row says otherwise. Each case has its own process. Needs Linux.
"""

import argparse
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from timing import duration, measure, megabytes, print_table, simulate

import addcomp

TERMS = 5
FORMULA = "z ~ " + " + ".join(f"s(x{j})" for j in range(TERMS))


def arrays(rows, terms=TERMS, **options):
    return partial(addcomp.fit_arrays, *simulate(rows, terms), **options)


def columns(rows):
    X, z = simulate(rows, TERMS)
    return {"z": z} | {f"x{j}": X[:, j].copy() for j in range(TERMS)}


def on_pandas(rows):
    return partial(addcomp.fit, FORMULA, pd.DataFrame(columns(rows)))


def on_polars(rows):
    import polars as pl

    return partial(addcomp.fit, FORMULA, pl.DataFrame(columns(rows)))


def regressor(rows):
    return partial(addcomp.ComponentRegressor().fit, *simulate(rows, TERMS))


def unequal_variances(rows):
    X, z = simulate(rows, TERMS)
    return partial(addcomp.fit_arrays, X, z + 4 * X[:, 0] * np.random.default_rng(1).standard_normal(rows))


def with_factors(rows, levels):
    """Add a factor for each count of `levels`, with at least ten rows a level on average."""
    data, rng = pd.DataFrame(columns(rows)), np.random.default_rng(1)
    for j, count in enumerate(np.minimum(levels, rows // 10)):
        codes = rng.integers(count, size=rows)
        data[f"g{j}"] = pd.Categorical(codes)
        data["z"] += rng.standard_normal(count)[codes]
    return partial(addcomp.fit, FORMULA + "".join(f" + g{j}" for j in range(len(levels))), data)


def later_use(rows, use):
    fit = on_pandas(rows)()
    use(fit)
    return partial(use, fit)


def first_use(rows, use):
    fit = on_pandas(rows)
    return lambda: use(fit())


def prediction(rows):
    data = pd.DataFrame(columns(rows))
    return partial(addcomp.fit(FORMULA, data).predict, data)


PLAIN, ABSORBED = "formula, pandas", "a factor of up to 50,000 levels"
CASES = {
    "`fit_arrays`": arrays,
    '`fit_arrays`, `method="select"`': partial(arrays, method="select"),
    PLAIN: on_pandas,
    "formula, Polars": on_polars,
    "scikit-learn": regressor,
    "weights": lambda rows: arrays(rows, weights=np.random.default_rng(1).uniform(0.8, 1.25, rows)),
    '`noise="equal"`': partial(arrays, noise="equal"),
    '`noise="heteroscedastic"`': partial(arrays, noise="heteroscedastic"),
    "default noise, unequal variances": unequal_variances,
    "`Clustered`, 20 rows a cluster": lambda rows: arrays(
        rows, noise=addcomp.Clustered(np.arange(rows) // 20)
    ),
    "`AR1`": partial(arrays, noise=addcomp.AR1()),
    "factors of 5, 12 and 50 levels": partial(with_factors, levels=[5, 12, 50]),
    ABSORBED: partial(with_factors, levels=[50_000]),
    "40 smooth terms": partial(arrays, terms=40),
    "formula, then the first band": partial(first_use, use=addcomp.Fit.curve),
    "formula, then the first test": partial(first_use, use=addcomp.Fit.test),
    "a further band, 200 points": partial(later_use, use=addcomp.Fit.curve),
    "a further simultaneous band": partial(later_use, use=partial(addcomp.Fit.curve, simultaneous=True)),
    "`predict` on as many rows": prediction,
}


def in_child(name, sizes):
    CASES[name](1000)()
    return [measure(CASES[name](rows)) for rows in sizes]


def measured(name, sizes):
    """Return the seconds and added bytes at each size, from a new process."""
    with ProcessPoolExecutor(max_tasks_per_child=1) as pool:
        return pool.submit(in_child, name, sizes).result()


def print_cases(names, sizes):
    results = {name: measured(name, sizes) for name in names}
    print_table(
        "Time of one call",
        ["", *(f"{rows:,} rows" for rows in sizes), f"Memory beyond the data, {sizes[-1]:,} rows"],
        (
            [name, *(duration(s) for s, _ in found), megabytes(found[-1][1])]
            for name, found in results.items()
        ),
    )
    if {PLAIN, ABSORBED} <= results.keys():
        ratio = results[ABSORBED][-1][0] / results[PLAIN][-1][0]
        print(f"\nAt {sizes[-1]:,} rows, {ABSORBED} multiplies the time by {ratio:.1f}.")


def print_growth(sizes):
    print_table(
        "Growth of `fit_arrays` with the rows",
        ["Rows", "Time", "A row", "Memory beyond the data"],
        (
            [f"{rows:,}", duration(seconds), f"{1e9 * seconds / rows:.0f} ns", megabytes(added)]
            for rows, (seconds, added) in zip(sizes, measured("`fit_arrays`", sizes), strict=True)
        ),
    )


def print_start_up():
    def seconds(code):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", code], check=True)
        return time.perf_counter() - start

    first_fit = "import addcomp, numpy as np; addcomp.fit_arrays(*np.split(np.random.rand(500, 6), [5], 1))"
    programs = {
        "`import numpy, scipy.linalg`": "import numpy, scipy.linalg",
        "`import addcomp`": "import addcomp",
        "`import addcomp` and a fit of 500 rows": first_fit,
    }
    rows = ([name, duration(min(seconds(code) for _ in range(3)))] for name, code in programs.items())
    print_table("A new Python process", ["", "Time"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", nargs="+", type=int, default=[10**4, 10**5, 10**6])
    parser.add_argument("--growth", nargs="+", type=int, default=[10**5, 10**6, 3 * 10**6, 10**7])
    parser.add_argument("--cases", default="", metavar="TEXT", help="only the cases whose name holds TEXT")
    options = parser.parse_args()
    print_cases([name for name in CASES if options.cases in name], sorted(options.rows))
    if not options.cases:
        print_growth(sorted(options.growth))
        print_start_up()


if __name__ == "__main__":
    main()
