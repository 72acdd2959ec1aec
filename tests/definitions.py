"""The method as it is defined, with n-by-n matrices and enumeration. The fast code is checked against it."""

from itertools import combinations, pairwise
from types import SimpleNamespace

import numpy as np
from scipy.linalg import orth


def projector(basis):
    """The orthogonal projector on the span of the columns."""
    vectors = orth(basis, rcond=1e-10) if basis.size else basis
    return vectors @ vectors.T


def oblique_projector(E, F):
    """The projector on E along F + (E + F)^perp."""
    E, F = orth(E, rcond=1e-10), orth(F, rcond=1e-10)
    return E @ np.linalg.pinv(np.hstack([E, F]))[: E.shape[1]]


def trace(basis, P):
    return np.trace(P.T @ projector(basis) @ P)


def nested(basis):
    return [basis[:, :m] for m in range(basis.shape[1] + 1)]


def subsets(basis):
    columns = range(basis.shape[1])
    return [basis[:, list(kept)] for size in range(len(columns) + 1) for kept in combinations(columns, size)]


def free_cuts(cells):
    inner = range(1, cells)
    return [[0, *cuts, cells] for size in range(cells) for cuts in combinations(inner, size)]


def dyadic_cuts(stop, start=0):
    if stop - start == 1:
        return [[start, stop]]
    middle = (start + stop) // 2
    halves = [left + right[1:] for left in dyadic_cuts(middle, start) for right in dyadic_cuts(stop, middle)]
    return [[start, stop], *halves]


def piecewise_polynomials(x, edges, degree):
    """The powers of x up to `degree` on each cell of `edges`."""
    cell = np.searchsorted(edges[1:-1], x, side="right")
    return np.column_stack(
        [
            (cell == j) * ((x - low) / (high - low)) ** power
            for j, (low, high) in enumerate(pairwise(edges))
            for power in range(degree + 1)
        ]
    )


def partitions(x, edges, degree, cuts):
    every = (free_cuts if cuts == "free" else dyadic_cuts)(len(edges) - 1)
    return [piecewise_polynomials(x, edges[chosen], degree) for chosen in every]


def splines(x, knots):
    """The cubic splines with these interior knots, as truncated powers."""
    return np.column_stack([np.vander(x, 4), *(np.maximum(x - knot, 0) ** 3 for knot in knots)])


def haar(x, edges):
    """The Haar vectors that are orthonormal on x, from coarse to fine."""
    cell = np.searchsorted(edges[1:-1], x, side="right")
    intervals, vectors = [(0, len(edges) - 1)], []
    for low, high in intervals:
        if high - low > 1:
            middle = (low + high) // 2
            left, right = (low <= cell) & (cell < middle), (middle <= cell) & (cell < high)
            vectors.append(left / left.sum() - right / right.sum())
            intervals += [(low, middle), (middle, high)]
    return np.column_stack(vectors) / np.linalg.norm(vectors, axis=1)


def centred(basis):
    return basis - basis.mean(axis=0)


def half_space_variance(Y, V, P):
    Y = projector(P) @ Y
    return np.sum((Y - projector(V) @ Y) ** 2) / (np.trace(P.T @ P) - trace(V, P))


def risk(s, basis, P, sigma2):
    s = projector(P) @ s
    return np.mean((s - projector(basis) @ s) ** 2) + sigma2 * trace(basis, P) / len(s)


def select(Y, models, P, sigma2, theta, weights=0.0):
    """Try every model. The part of Y outside the image of P is taken out first and added back."""
    noisy = projector(P) @ Y
    projectors = [projector(basis) for basis in models]
    fits = np.array([pi @ noisy for pi in projectors])
    traces = np.array([np.sum((pi @ P) ** 2) for pi in projectors])
    criteria = np.mean((noisy - fits) ** 2, axis=1) + (
        1 + theta + np.asarray(weights)
    ) * sigma2 * traces / len(Y)
    best = criteria.argmin()
    return SimpleNamespace(
        estimate=Y - noisy + fits[best],
        best=best,
        dimension=round(np.trace(projectors[best])),
        norm2=np.sum(fits**2, axis=1),
        trace=traces,
        criterion=criteria,
    )
