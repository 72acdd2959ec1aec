"""The time of one fit from R and from Python, on the same million rows. The R package must be installed."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from timing import duration, print_table, simulate

import addcomp

ROWS, RUNS = 1_000_000, 9

R_SIDE = """
library(addcomp)
arguments <- commandArgs(TRUE)
data <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
data <- as.data.frame(matrix(data, as.integer(arguments[3])))
names(data) <- c("z", paste0("x", seq_len(ncol(data) - 1)))
seconds <- function(work) system.time(work, gcFirst = FALSE)[["elapsed"]]
input <- file("stdin", "r")
while (length(readLines(input, 1))) {
  cat(cumsum(c(seconds(fit <- addcomp(arguments[2], data)), seconds(summary(fit)))), "\\n")
}
"""
"""Fits once for each line that it reads, so that the two languages take turns."""


def python_times(formula, data):
    start = time.perf_counter()
    fit = addcomp.fit(formula, data)
    fitted = time.perf_counter()
    str(fit.summary())
    return fitted - start, time.perf_counter() - start


def median_times(terms, path):
    """Return seconds by language, then for the fit alone and with its summary."""
    X, z = simulate(ROWS, terms)
    data = pd.DataFrame({"z": z, **{f"x{j + 1}": X[:, j].copy() for j in range(terms)}})
    data.to_numpy().T.tofile(path)
    formula = "z ~ " + " + ".join(f"s({name})" for name in data.columns[1:])
    (script := path.with_suffix(".R")).write_text(R_SIDE)
    command, pipe = ["Rscript", script, path, formula, str(ROWS)], subprocess.PIPE
    environment = os.environ | {"RETICULATE_PYTHON": sys.executable}
    times = []
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment) as r:
        for _ in range(1 + RUNS):
            print(file=r.stdin, flush=True)
            from_r = [float(seconds) for seconds in r.stdout.readline().split()]
            times.append((python_times(formula, data), from_r))
    return np.median(times[1:], axis=0)  # The first call starts Python inside R.


def rows():
    with TemporaryDirectory() as folder:
        for terms in (1, 5, 11):
            python, r = median_times(terms, Path(folder, "data"))
            yield str(terms), duration(python[0]), duration(r[0]), *(f"{ratio:.2f}" for ratio in r / python)


if __name__ == "__main__":
    header = ["Smooth terms", "Python", "R", "Ratio", "Ratio with the summary"]
    print_table(f"One fit on {ROWS:,} rows, median of {RUNS}", header, rows())
