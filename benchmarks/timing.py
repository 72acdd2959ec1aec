"""The data, clock and tables that speed.py and interfaces.py share. Memory is read from Linux's /proc."""

import ctypes
import re
import time
from pathlib import Path

import numpy as np

RUNS, LEAST_SECONDS, MOST_SECONDS = 3, 0.3, 3.0
"""A call is repeated `RUNS` times and for `LEAST_SECONDS`, but is not started again after `MOST_SECONDS`."""

SHAPES = [lambda u: np.sin(2 * np.pi * u), np.square, lambda u: np.tanh(6 * u - 3), np.exp, np.negative]


def simulate(rows, terms):
    """Return correlated covariates, the target first, and an additive response with noise of variance 1."""
    rng = np.random.default_rng(0)
    X, shared, z = np.empty((rows, terms)), rng.uniform(size=rows), rng.standard_normal(rows)
    for j in range(terms):
        X[:, j] = column = 0.35 * shared + 0.65 * rng.uniform(size=rows)
        z += SHAPES[j % len(SHAPES)](column)
    return X, z


def simulate_skewed(rows, terms):
    """The same with log-normal covariates that are correlated 0.5 on the log scale, and noise that grows."""
    rng = np.random.default_rng(0)
    logs = np.sqrt(0.5) * (rng.standard_normal((rows, 1)) + rng.standard_normal((rows, terms)))
    z = rng.standard_normal(rows) * np.exp(logs[:, 0] / 4)
    for j in range(terms):
        z += SHAPES[j % len(SHAPES)](1 / (1 + np.exp(-logs[:, j])))
    return np.exp(logs), z


def _peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(call):
    """Return the best time of `call`, and the most bytes that its first run added to the process."""
    ctypes.CDLL(None).malloc_trim(0)  # Or the call could reuse, uncounted, what earlier ones have freed.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to the present size.
    before, times = _peak_bytes(), []
    while (len(times) < RUNS or sum(times) < LEAST_SECONDS) and sum(times) < MOST_SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            added = _peak_bytes() - before
    return min(times), added


def duration(seconds):
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def megabytes(count):
    return f"{count / 1e6:,.0f} MB"


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    print("|", " | ".join(header), "|\n|---" + "|--:" * (len(header) - 1) + "|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
