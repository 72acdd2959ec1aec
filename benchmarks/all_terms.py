"""The time for all the curves of a model, beside that for one. Times are the process's, on one thread.

python benchmarks/all_terms.py [--rows 1000000] [--terms 11]
"""

import argparse
import time

from timing import RUNS, duration, print_table, simulate

import addcomp


def best(call):
    times = []
    for _ in range(RUNS):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--terms", type=int, default=11)
    arguments = parser.parse_args()
    X, z = simulate(arguments.rows, arguments.terms)

    def one(target=0):
        return addcomp.fit_arrays(X, z, target, workers=1)

    def every():
        fit = one()
        return [fit.term(name).curve() for name in fit.terms]

    calls = {
        "one curve": lambda: one().curve(),
        "all curves, by term()": every,
        "all curves, by a fit each": lambda: [one(target).curve() for target in range(arguments.terms)],
    }
    times = {name: best(call) for name, call in calls.items()}
    rows = (
        [name, duration(seconds), f"{seconds / times['one curve']:.1f}"] for name, seconds in times.items()
    )
    print_table(f"{arguments.terms} curves of {arguments.rows:,} rows", ["", "time", "times one"], rows)
