"""The incremental QR beside SciPy's QR routines. Each time is the best of several runs."""

from time import perf_counter

import numpy as np
from scipy.linalg import qr, qr_insert

import addcomp

RANK = 10
APPENDS = 8
rng = np.random.default_rng(0)


def seconds(function, *arguments, **options):
    start = perf_counter()
    function(*arguments, **options)
    return perf_counter() - start


def one_append(n, D):
    """Time the appends that follow column D. The first, which makes room for the rest, is timed apart."""
    basis, (first, *later) = rng.standard_normal((n, D)), rng.standard_normal((APPENDS + 1, n))
    ours = addcomp.IncrementalQR(rng.standard_normal(n))
    ours.append(basis)
    growing = seconds(ours.append, first)
    Q, R = qr(basis, mode="economic")
    return (
        min(seconds(ours.append, column) for column in later),
        min(seconds(qr_insert, Q, R, column, D, "col") for column in later),
        min(seconds(qr_insert, Q, R, column, D, "col", check_finite=False) for column in later),
        growing,
    )


def appends():
    print("| n | D | append, ms | ns / (n D) | qr_insert / append | unchecked / append | doubling, ms |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    for n, D in [(25_000, 200), (50_000, 200), (100_000, 50), (100_000, 100), (100_000, 200), (200_000, 200)]:
        ours, checked, unchecked, growing = one_append(n, D)
        times = (
            f"{1e3 * ours:.1f} | {1e9 * ours / (n * D):.2f} | {checked / ours:.1f} | {unchecked / ours:.1f}"
        )
        print(f"| {n:,} | {D} | {times} | {1e3 * growing:.0f} |")


def whole_path(n=100_000, D=200):
    print(f"\n| Basis, {n:,} by {D} | nested_path, P of rank {RANK}, s | scipy.linalg.qr, s |\n|---|--:|--:|")
    Y, P = rng.standard_normal(n), tuple(rng.standard_normal((2, n, RANK)))
    for name, shift in [("random columns", 0), ("correlated columns, each swept twice", 10)]:
        basis = rng.standard_normal((n, D)) + shift
        ours = min(seconds(addcomp.nested_path, Y, basis, P) for _ in range(3))
        theirs = min(seconds(qr, basis, mode="economic") for _ in range(3))
        print(f"| {name} | {ours:.2f} | {theirs:.2f} |")


if __name__ == "__main__":
    appends()
    whole_path()
