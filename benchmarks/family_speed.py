"""Time and peak memory of binary and Cox fits beside mgcv's, on the same data and cores.

    python benchmarks/family_speed.py [binary] [cox]

Every model has six smooth terms. addcomp runs with its defaults. mgcv gets its quick settings, 10 cubic
regression splines a term, and all cores for bam. Memory is what a fit adds to its process, beyond the data.
Needs Linux, and R with mgcv.
"""

import argparse
import os
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import timing
from family_suites import respond
from timing import duration, megabytes, print_table

TERMS, WARM_UP_ROWS = 6, 2000
MODELS = {  # The family, mgcv's call, the rows at which it is run, and those at which addcomp is.
    "binary": ("binomial", "bam(discrete = TRUE)", 1_000_000, [1_000_000]),
    "cox": ("cox", "gam(family = cox.ph)", 100_000, [100_000, 300_000, 1_000_000]),
}

PEER = """
arguments <- commandArgs(trailingOnly = TRUE)
values <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
data <- as.data.frame(matrix(values, as.numeric(arguments[2])))
suppressPackageStartupMessages(library(mgcv))
model <- reformulate(sprintf("s(V%d, bs = 'cr')", 1:6), "V7")
fit <- function(data) {
  if (ncol(data) == 8) return(gam(model, cox.ph(), data, weights = V8))
  bam(model, binomial(), data, discrete = TRUE, nthreads = as.numeric(arguments[3]))
}
status <- function() grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)
peak <- function() 1024 * as.numeric(gsub("[^0-9]", "", status()))
invisible(c(fit(head(data, 2000)), gc()))
cat("5", file = "/proc/self/clear_refs")
before <- peak()
cat(system.time(fit(data))[["elapsed"]], peak() - before)
"""


def simulate(family, rows):
    """Return the covariates and the response. Survival times have no ties, addcomp's slowest case."""
    X, random = timing.simulate(rows, TERMS)[0], np.random.default_rng(1)
    link = sum(timing.SHAPES[j % len(timing.SHAPES)](X[:, j]) for j in range(TERMS)) / 2
    z = respond(family, link - link.mean() - 1, random)
    return X, z if z.ndim == 1 else z - random.uniform(size=z.shape) * [1, 0]


def ours(family, rows):
    import addcomp

    X, z = simulate(family, rows)
    addcomp.fit_arrays(X[:WARM_UP_ROWS], z[:WARM_UP_ROWS], family=family)
    return timing.measure(lambda: addcomp.fit_arrays(X, z, family=family))


def theirs(family, rows):
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack(simulate(family, rows)).T.tofile(columns := Path(folder, "columns.bin"))
        (script := Path(folder, "peer.R")).write_text(PEER)
        command = ["Rscript", script, columns, str(rows), str(len(os.sched_getaffinity(0)))]
        return tuple(map(float, subprocess.run(command, capture_output=True, check=True).stdout.split()))


def rows_of(name):
    family, peer, shared, sizes = MODELS[name]
    for rows in sizes:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            seconds, memory = fresh.submit(ours, family, rows).result()
        yield ["addcomp", f"{rows:,}", duration(seconds), megabytes(memory), ""]
        if rows == shared:
            slower, more = theirs(family, rows)
            yield [peer, f"{rows:,}", duration(slower), megabytes(more), f"{slower / seconds:.1f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="*", default=list(MODELS))
    for name in parser.parse_args().models:
        print_table(name, ["", "Rows", "Time", "Memory", "Times addcomp's"], rows_of(name))
