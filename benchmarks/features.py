"""The time of each kind of model, with its summary, through Python, R and a Parquet file.

    python benchmarks/features.py [--rows 500 20000 1000000] [--cases TEXT]

The data are like a survey's: a skewed exposure, covariates with and without ties, and unequal noise. Each
figure is the best of up to three calls. The R package must be installed.
"""

import argparse
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from timing import duration, print_table

import addcomp

RUNS, MOST_SECONDS = 3, 2.0
WAYS = "Python", "R", "Parquet"
FACTORS = ["sex", "region", "firm"]
TERMS = "s(income) + s(age) + s(bmi) + region"
CASES = {  # The formula, and the options in Python and in R.
    "plain": (f"y ~ {TERMS}", {}, ""),
    '`method="select"`': (f"y ~ {TERMS}", {"method": "select"}, "method = 'select'"),
    "weights": (f"y ~ {TERMS}", {"weights": "w"}, "weights = w"),
    "`by=`": ("y ~ s(income, by=sex) + sex + s(age) + s(bmi) + region", {}, ""),
    "`te()`": ("y ~ s(income) + te(age, bmi) + region", {}, ""),
    "a cycle": (f"y ~ s(hour, bs='cc', period=24) + {TERMS}", {}, ""),
    "`jump=`": ("y ~ s(bmi, jump=25) + s(income) + s(age) + region", {}, ""),
    "a jump to be found": (f"stepped ~ {TERMS}", {}, ""),
    "absorbed factor": (f"y ~ {TERMS} | firm", {}, ""),
    "random intercepts": (f"y ~ {TERMS} + (1 | firm)", {}, ""),
    "`Clustered`": (f"y ~ {TERMS}", {"noise": addcomp.Clustered("firm")}, "noise = noise_clustered(firm)"),
    "`Survey`": (
        f"y ~ {TERMS}",
        {"noise": addcomp.Survey(clusters="firm"), "weights": "w"},
        "noise = noise_survey(clusters = firm), weights = w",
    ),
    "`Serial`": (f"y ~ {TERMS}", {"noise": addcomp.Serial("t")}, "noise = noise_serial(t)"),
    "`AR1`": (f"y ~ {TERMS}", {"noise": addcomp.AR1("t")}, "noise = noise_ar1(t)"),
    "binomial": (f"event ~ {TERMS}", {"family": "binomial"}, "family = binomial"),
    "Poisson": (f"count ~ {TERMS}", {"family": "poisson"}, "family = poisson"),
    "negative binomial": (f"count ~ {TERMS}", {"family": "negbin"}, "family = 'negbin'"),
    "gamma": (f"time ~ {TERMS}", {"family": "gamma"}, "family = 'gamma'"),
    "Cox": (f"Surv(time, event) ~ {TERMS}", {"family": "cox"}, "family = 'cox'"),
}

R_SIDE = f"""
library(addcomp)
given <- commandArgs(TRUE)
names <- strsplit(given[2], ",")[[1]]
data <- readBin(given[1], "double", file.size(given[1]) / 8)
data <- stats::setNames(as.data.frame(matrix(data, ncol = length(names))), names)
data[c{tuple(FACTORS)}] <- lapply(data[c{tuple(FACTORS)}], factor)
invisible(summary(addcomp(dist ~ s(speed), cars)))
for (call in readLines(file("stdin"))) {{
  times <- NULL
  while (length(times) < {RUNS} && sum(times) < {MOST_SECONDS}) {{
    start <- Sys.time()
    suppressWarnings(summary(eval(str2lang(call))))
    times <- c(times, as.double(Sys.time() - start, units = "secs"))
  }}
  cat(min(times), "")
}}
"""


def simulate(rows):
    rng = np.random.default_rng(0)
    age, bmi, firm = rng.integers(18, 80, rows), rng.normal(26, 4, rows), rng.integers(rows // 20, size=rows)
    level = 0.01 * (age - 50) + 0.7 * rng.standard_normal(rows)
    signal = np.tanh(level) / 2 + ((age - 50) / 40) ** 2 + np.sin(bmi / 4) / 4
    y = signal + rng.standard_normal(rows) * np.exp(level / 4)
    columns = {
        "income": np.exp(level),
        "age": age,
        "bmi": bmi,
        "hour": rng.uniform(0, 24, rows),
        "firm": firm,
    }
    columns |= {"sex": rng.integers(2, size=rows), "region": rng.integers(9, size=rows), "t": np.arange(rows)}
    columns |= {"y": y, "stepped": y + (level > 0.3), "w": rng.uniform(0.5, 2, rows)}
    columns |= {"event": rng.logistic(size=rows) < signal, "time": rng.exponential(np.exp(-signal))}
    return pd.DataFrame(
        columns | {"count": rng.poisson(np.exp(signal) * rng.gamma(5, 0.2, rows))}, dtype=float
    )


def in_python(name, data):
    formula, options, _ = CASES[name]
    times = []
    while len(times) < RUNS and sum(times) < MOST_SECONDS:
        start = time.perf_counter()
        try:
            str(addcomp.fit(formula, data, **options).summary())
        except addcomp.AddcompError as error:
            print(f"{name}: {error}", file=sys.stderr)
            return "refused"
        times.append(time.perf_counter() - start)
    return duration(min(times))


def in_r(names, data, folder):
    data.to_numpy().T.tofile(path := Path(folder, "columns"))
    (script := Path(folder, "time.R")).write_text(R_SIDE)
    calls = "".join(f"addcomp({CASES[n][0]}, data{', ' * bool(CASES[n][2])}{CASES[n][2]})\n" for n in names)
    done = subprocess.run(
        ["Rscript", script, path, ",".join(data.columns)],
        input=calls,
        env=os.environ | {"RETICULATE_PYTHON": sys.executable},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return [duration(float(seconds)) for seconds in done.stdout.split()]


def columns_for(rows, names):
    numbers = simulate(rows)
    data = numbers.assign(
        **{name: numbers[name].astype(int).astype(str).astype("category") for name in FACTORS}
    )
    with TemporaryDirectory() as folder:
        data.to_parquet(path := Path(folder, "data.parquet"), row_group_size=250_000)
        python, streamed = ([in_python(name, each) for name in names] for each in (data, path))
        return python, in_r(names, numbers, folder), streamed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", nargs="+", type=int, default=[500, 20_000, 1_000_000])
    parser.add_argument("--cases", default="", help="only the cases whose name holds this text")
    options = parser.parse_args()
    warnings.simplefilter("ignore", addcomp.AddcompWarning)
    names = [name for name in CASES if options.cases in name]
    header = [f"{rows:,} rows: {way}" if way == "Python" else way for rows in options.rows for way in WAYS]
    columns = [column for rows in options.rows for column in columns_for(rows, names)]
    print_table("A fit with its summary", ["", *header], zip(names, *columns, strict=True))


if __name__ == "__main__":
    main()
