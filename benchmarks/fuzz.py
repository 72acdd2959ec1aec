"""Fit odd data sets and formulas: each must give finite results or an AddcompError.

    python benchmarks/fuzz.py [--cases 5000] [--first 0]

Case number i depends on i alone, so ``--first i --cases 1`` repeats it and shows its traceback. Any
warning other than addcomp's own counts as a fault. The exit status is 1 if there is a fault.
Every tenth case goes through fit_arrays.
"""

import argparse
import faulthandler
import re
import tempfile
import traceback
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

import addcomp

ROWS = [1, 2, 3, 5, 8, 12, *[15, 20, 30, 45, 60, 100, 150, 250, 450] * 4, 5000, 5000]
COLUMNS = {
    "uniform": lambda r, n: r.uniform(size=n),
    "normal": lambda r, n: r.normal(size=n),
    "grid": lambda r, n: np.arange(n),
    "few values": lambda r, n: r.integers(r.choice([2, 3, 4, 5, 12, 60]), size=n),
    "tied at an end": lambda r, n: np.maximum(r.normal(size=n), r.choice([0, 1.5])),
    "tied inside": lambda r, n: r.normal(size=n) * (r.uniform(size=n) < r.choice([0.1, 0.5])),
    "outlier": lambda r, n: np.r_[r.uniform(size=n - 1), r.choice([-1e6, 1e3, 1e6, 1e12])],
    "log-normal": lambda r, n: r.lognormal(0, r.choice([1, 3, 6]), n),
    "cauchy": lambda r, n: r.standard_cauchy(n),
    "gap": lambda r, n: r.uniform(size=n) + r.choice([3, 1e2, 1e5]) * r.integers(2, size=n),
    "rounding apart": lambda r, n: r.integers(1, 6, size=n) * 0.1 * (1 + r.integers(3, size=n) * 2e-16),
    "far from zero": lambda r, n: r.choice([1e6, 1.7e9, 1e15]) + r.uniform(0, 100, n),
    "rescaled": lambda r, n: r.normal(size=n) * r.choice([1e-30, 1e-9, 1e9, 1e30]),
    "one differs": lambda r, n: 1.0 * (np.arange(n) == 0),
    "constant": lambda r, n: np.full(n, r.choice([0, 0.1, 7e8])),
}
SHAPES = [np.zeros_like, lambda u: u, lambda u: np.sin(7 * u), lambda u: 1.0 * (u > 0.4), lambda u: u**8]
TARGETS = [
    *["s(x)"] * 10,
    *["s(x, by=g)"] * 3,
    *("s(x, k=3)", "s(x, k=20)", "s(x, df=1)", "s(x, df=5)", "s(asinh(x))", "s(log(x))", "s(day)"),
    *("s(x, bs='cc', period=1)", "s(x, bs='cc', period=24, df=4)", "s(x, bs='cc', period=7, by=g)"),
]
OTHERS = [
    *("s(a)", "s(a)", "s(b)", "s(b)", "s(c)", "s(a, k=4)", "s(b, df=4)", "s(b, by=g)", "te(a, b)"),
    *("s(c, bs='cc', period=12)", "a", "c", "I(b^2)", "g", "h", "g*h", "g:a", "h*b", "a:b", "flag"),
    *("factor(id)", "offset(c)"),
]
COLLECTIONS = [
    *[None] * 7,
    *("haar", "polynomials", "trigonometric", "splines", "complete_haar"),
    *("dyadic_partitions", "free_partitions", ["haar", "splines"]),
]


def pick(random, options):
    """Return one of a list's items."""
    return options[random.integers(len(options))]


def odd_table(random):
    """Return a table whose columns are each awkward in some way."""
    n = pick(random, ROWS)
    table = pd.DataFrame({name: pick(random, list(COLUMNS.values()))(random, n) for name in "xabc"})
    if random.uniform() < 0.15:
        blur = pick(random, [0, 1e-8, 1e-3, 0.2]) * table.x.std(ddof=0) * random.normal(size=n)
        table["a"] = table.x ** pick(random, [1, 1, 2]) + blur
    if random.uniform() < 0.1:
        table["b"] = table.a
    table["g"] = random.choice(list("uvw"), n, p=pick(random, [None, None, [0.9, 0.08, 0.02], [1, 0, 0]]))
    table["h"] = pd.Categorical(random.integers(pick(random, [2, 6]), size=n), categories=range(8))
    table["flag"] = table.x > table.x.median() if random.uniform() < 0.3 else random.uniform(size=n) < 0.5
    table["id"] = random.permutation(n) // pick(random, [1, 2, 2, 10])
    table["day"] = pd.Timestamp("2020-03-01", tz="Europe/Paris") + pd.to_timedelta(table.x.rank(), unit="h")
    signal = sum(pick(random, SHAPES)(table[name].rank(pct=True).to_numpy()) for name in "xa")
    noise = pick(random, [0, 1e-9, 0.01, 0.3, 0.3, 1, 1]) * random.standard_t(pick(random, [1, 3, 50, 50]), n)
    z = signal + noise * table.x.rank(pct=True) ** pick(random, [0, 0, 3])
    table["z"] = pick(random, [z, z, z, z, z.round(), z + 1e9, z * 1e-30, z * 1e30])
    if random.uniform() < 0.15:
        name = pick(random, list("xagz"))
        table[name] = table[name].where(random.uniform(size=n) > 0.2)
    return table


def odd_case(number):
    """Return the formula, table and options of a case."""
    random = np.random.default_rng(number)
    table = odd_table(random)
    others = random.choice(OTHERS, pick(random, [0, 1, 1, 2, 2, 3, 5]), replace=False)
    options = {"method": pick(random, ["average", "select"])}
    if options["method"] == "select":
        options["collection"] = pick(random, COLLECTIONS)
    correlated = [addcomp.Clustered("id"), addcomp.Clustered("h"), addcomp.AR1(), addcomp.AR1(rho=0.95)]
    options["noise"] = pick(random, [*["auto"] * 6, "equal", "heteroscedastic", *correlated])
    if random.uniform() < 0.2:
        spread, count = pick(random, [0.5, 5]), len(table)
        options["weights"] = random.lognormal(0, spread, count) * (random.uniform(size=count) > 0.1)
    if random.uniform() < 0.05:
        options["sigma2"] = pick(random, [1e-6, 1.0, 1e6])
    return "z ~ " + " + ".join([pick(random, TARGETS), *others]), table, options


def require_finite(name, values):
    """Raise an error unless all values are finite."""
    if not np.isfinite(np.asarray(values, dtype=float)).all():
        raise FloatingPointError(f"{name} is not finite")


def examine(fit, table, path):
    """Ask a fit for everything that it offers, and save and load it."""
    tables = [fit.curve(), fit.curve(derivative=1), fit.curve(derivative=2)]
    some = tables[0].x.iloc[:200:20]
    tables += [fit.curve(some, simultaneous=True), fit.curve(some, reference=some.iloc[3])]
    if len(fit.groups) > 1:
        tables.append(fit.difference(*fit.groups[:2], at=some))
    for curve in tables:
        require_finite("a band", curve[["estimate", "se", "lower", "upper"]])
    require_finite("a coefficient", fit.coefficients)
    require_finite("the inflation", fit.inflation["inflation"])
    for group in fit.groups or [None]:
        assert 0 <= fit.test("zero", group=group).pvalue <= 1
    used = ~np.isnan(fit.fitted)
    assert used.sum() == fit.nobs
    require_finite("a prediction", fit.predict(table[used]))
    text = str(fit.summary())
    assert not re.search(r"\b(nan|inf|NaT)\b", text), "the summary is not finite"
    fit.save(path)
    loaded = addcomp.load(path)
    assert str(loaded.summary()) == text
    assert np.array_equal(loaded.predict(table[used]), fit.predict(table[used]))


def run(number, folder):
    """Return "fitted", or the start of the message with which the fit is refused. A fault is raised."""
    formula, table, options = odd_case(number)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", addcomp.AddcompWarning)
        try:
            if number % 10:
                fit = addcomp.fit(formula, table, **options)
            else:
                fit = addcomp.fit_arrays(table[list("xabg")], table.z, method=options["method"])
        except addcomp.AddcompError as error:
            return "refused: " + " ".join(re.sub(r"\w+\(.*?\)+|[\d,]*\d", "_", str(error)).split()[:9])
        examine(fit, table, Path(folder) / "case.addcomp")
    return "fitted"


def main():
    """Run the cases, and print how many ended in each way."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=5000)
    parser.add_argument("--first", type=int, default=0)
    arguments = parser.parse_args()
    outcomes = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(arguments.first, arguments.first + arguments.cases):
            faulthandler.dump_traceback_later(120, exit=True)
            try:
                outcome = run(number, folder)
            except Exception as error:
                if arguments.cases == 1:
                    raise
                frames = traceback.extract_tb(error.__traceback__)
                own = [frame for frame in frames if "addcomp" in Path(frame.filename).parts] or frames
                place = f"{Path(own[-1].filename).name}:{own[-1].lineno}"
                outcome = (
                    f"FAULT at {place}: {type(error).__name__}: {re.sub(r'[0-9]+', '_', str(error))[:70]}"
                )
            outcomes[outcome].append(number)
    print("| Outcome | Cases | First cases |\n|---|---:|---|")
    for outcome, numbers in sorted(outcomes.items(), key=lambda item: (item[0][0], -len(item[1]))):
        print(f"| {outcome} | {len(numbers)} | {', '.join(map(str, numbers[:4]))} |")
    raise SystemExit(any(outcome.startswith("FAULT") for outcome in outcomes))


if __name__ == "__main__":
    main()
