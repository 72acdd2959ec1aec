"""Fit six smooth terms from Parquet: time, peak memory, accuracy, and how soon Ctrl-C stops the fit.

    python benchmarks/large_data.py [ROWS]

The files go to a temporary folder, and take about 58 bytes a row. Every fit runs in a process of its own.
Needs Linux or macOS.
"""

import argparse
import json
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

TERMS = 6
FORMULA = "z ~ " + " + ".join(f"s(x{j})" for j in range(TERMS))
ROWS_A_GROUP = 500_000
GROUPS_A_FILE = 20
INTERRUPT_AT = (0.1, 0.3, 0.5, 0.7)
"""Fractions of the fit's time, which fall in different passes."""


def truth(x):
    return np.sin(2 * np.pi * x)


def write(folder, rows):
    import pyarrow as pa
    import pyarrow.parquet as pq

    rng = np.random.default_rng(0)
    schema = pa.schema([(name, pa.float64()) for name in ["z", *(f"x{j}" for j in range(TERMS))]])
    starts = range(0, rows, ROWS_A_GROUP)
    for first in range(0, len(starts), GROUPS_A_FILE):
        with pq.ParquetWriter(folder / f"{first:06}.parquet", schema, use_dictionary=False) as writer:
            for start in starts[first : first + GROUPS_A_FILE]:
                x = rng.uniform(size=(TERMS, min(ROWS_A_GROUP, rows - start)))
                x[1:] = (x[1:] + x[0]) / 2
                z = truth(x[0]) + np.cos(5 * x[1:]).sum(axis=0) + rng.normal(size=x.shape[1])
                writer.write_table(pa.table([z, *x], schema=schema))


def fit(folder):
    """Fit, and print one line when the work starts and one when it ends."""
    import pyarrow.dataset  # noqa: F401  (imported before the clock starts)

    import addcomp

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    print("started", flush=True)
    start = time.perf_counter()
    try:
        result = addcomp.fit(FORMULA, folder, progress=False)
    except KeyboardInterrupt:
        print("interrupted", flush=True)
        return
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    grid = np.linspace(0.01, 0.99, 99)
    print(
        json.dumps([seconds, peak, np.sqrt(np.mean((result.component(grid) - truth(grid)) ** 2))]), flush=True
    )


def run(folder, interrupt_after=None):
    """Return the fit's last line, and the seconds from the interrupt to that line."""
    with subprocess.Popen(
        [sys.executable, __file__, "--fit", folder], stdout=subprocess.PIPE, text=True
    ) as child:
        child.stdout.readline()
        if interrupt_after is not None:
            time.sleep(interrupt_after)
            child.send_signal(signal.SIGINT)
        sent = time.perf_counter()
        return child.stdout.readline().strip(), time.perf_counter() - sent


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="?", type=lambda text: int(float(text)), default=100_000_000)
    parser.add_argument("--fit", help=argparse.SUPPRESS)
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.fit:
        return fit(arguments.fit)
    if arguments.write:
        return write(arguments.write, arguments.rows)
    with tempfile.TemporaryDirectory() as folder:
        # A child inherits its parent's peak memory, so the parent does not write the files itself.
        subprocess.run([sys.executable, __file__, str(arguments.rows), "--write", folder], check=True)
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        seconds, peak, error = json.loads(run(folder)[0])
        stops = [run(folder, fraction * seconds) for fraction in INTERRUPT_AT]
    waits = [wait for line, wait in stops if line == "interrupted"]
    slowest = f"{max(waits):.2f} s, slowest of {len(waits)}" if waits else "the fit ended first"
    print("| Rows | On disk | Fit | Peak memory | RMS error of the curve | Ctrl-C to stop |")
    print("|---|---|---|---|---|---|")
    cells = f"{size / 1e9:.1f} GB | {seconds:.1f} s | {peak / 1e6:.0f} MB | {error:.5f}"
    print(f"| {arguments.rows:,} | {cells} | {slowest} |")
    return None


if __name__ == "__main__":
    main()
