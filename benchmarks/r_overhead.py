"""The time of one fit from R and from Python, on the same million rows. The R package must be installed."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from timing import duration, print_table, simulate

import addcomp

ROWS, RUNS = 1_000_000, 9

R_SIDE = """
arguments <- commandArgs(TRUE)
rows <- as.integer(arguments[3])
values <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
data <- as.data.frame(matrix(values, rows))
rm(values)
names(data) <- c("z", paste0("x", seq_len(ncol(data) - 1)))
while (length(readLines(input <- file("stdin"), 1))) {
  close(input)
  writeLines(format(system.time(eval(str2lang(arguments[2])), gcFirst = FALSE)[["elapsed"]]))
}
"""
"""Fits once for each line that it reads, so that the two languages take turns."""


def median_times(terms, path):
    X, z = simulate(ROWS, terms)
    data = pd.DataFrame({"z": z, **{f"x{j + 1}": X[:, j].copy() for j in range(terms)}})
    data.to_numpy().T.tofile(path)
    formula = "z ~ " + " + ".join(f"s({name})" for name in data.columns[1:])
    call = f"addcomp::component(addcomp::addcomp({formula}, data))"
    (script := path.with_suffix(".R")).write_text(R_SIDE)
    command, pipe = ["Rscript", script, path, call, str(ROWS)], subprocess.PIPE
    environment = os.environ | {"RETICULATE_PYTHON": sys.executable}
    times = []
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment) as r:
        for _ in range(1 + RUNS):
            print(file=r.stdin, flush=True)
            from_r = float(r.stdout.readline())
            start = time.perf_counter()
            addcomp.fit(formula, data).curve()
            times.append((time.perf_counter() - start, from_r))
    return pd.DataFrame(times[1:]).median()  # The first call starts Python inside R.


def rows():
    with TemporaryDirectory() as folder:
        for terms in (1, 5, 11):
            python, r = median_times(terms, Path(folder, "data"))
            yield str(terms), duration(python), duration(r), f"{r / python:.2f}"


if __name__ == "__main__":
    title = f"A fit and its band on {ROWS:,} rows, median of {RUNS}"
    print_table(title, ["Smooth terms", "Python", "R", "Ratio"], rows())
