"""Tests that a curve is zero or a line, adaptive to its smoothness."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import fdtrc, fdtri

from addcomp.arrays import Floats, Indices
from addcomp.averaging.priors import cycles
from addcomp.framework.orthonormal import orthonormalise
from addcomp.inference.bands import scale_errors, standard_normals
from addcomp.linear_algebra import cholesky, plus_diagonal, root, whiten
from addcomp.moments.profile import Tallies
from addcomp.projection.target import Target
from addcomp.tolerances import RANK, TINY

DIMENSIONS = np.array([1, 2, 3, 5, 8, 13, 21, 34, 55])
"""Dimensions beyond the null's of the nested alternatives."""

SHARES = np.array([3.0, 2.0, 2.0, 1.5, 1.0, 1.0, 0.7, 0.5, 0.3])
"""How the level is divided among them: slow departures are the more common."""

DISTINCT = 1e-3
"""Share of an alternative's length that earlier ones must leave, for it to count as a new direction."""

WIDEST_STEP = 0.05
"""Share of the range that a stretch without rows may take on the scale of the alternatives."""

STANDS_OUT = 2.0
"""A curve stands out where it exceeds this multiple of its upper quartile. A line never does."""

NEIGHBOURS = 15
"""Filled sub-cells whose common residual is signal. Noise gives few extreme rows, or rows of both signs."""

MOST_LEVERAGE = 0.9
"""A row's leverage on the null's line counts up to this: its square is then raised 10,000-fold."""

DRAWS = 10_000
"""Draws under the null: a p-value of 0.05 is then good to 0.002."""

LEAST_SHARE = 0.01
"""Share of the expected variance below which a sandwich's is void, as two-way ones can be."""


@dataclass(frozen=True)
class TestResult:
    """A test of the `hypothesis` "zero", "linear" or "equal".

    Attributes
    ----------
    statistic : float
        The F statistic of the alternative that speaks most against the hypothesis.
    df : int
        Its numerator degrees of freedom.
    pvalue : float
        Allows for the search over alternatives. Below 0.001 it is Bonferroni's bound.
    """

    __test__ = False

    hypothesis: str
    statistic: float
    df: int
    pvalue: float


def adaptive_tests(
    target: Target, sandwich: Floats | None, degrees: float, local: Floats | None = None
) -> tuple[TestResult, ...]:
    """Test along a line, then cosines of rising frequency. `sandwich` is the score's robust covariance.

    Given the modelled `local` variance of each sub-cell, a test must also hold under the variances that the
    rows themselves show. A model fails where one large residual meets a large leverage, and the rows
    fail where they happen to lack a rare event, so each direction gets the larger variance of the two.
    """
    projection, edges = target.projection, target.basis.edges
    if local is not None and target.rows < degrees < np.inf:  # The variance may be this curve's own.
        degrees = max(target.rows - target.degrees - 1, 2)
    functions = target.coordinates(target.basis.interpolate(lambda x: alternatives(target, x)))
    nulls = {"zero": functions[:, :0]}
    if not target.basis.periodic:
        nulls["linear"] = target.coordinates(
            target.basis.interpolate(lambda x: (x[:, None] - edges[0]) / np.ptp(edges))
        )
    results = []
    for hypothesis, null in nulls.items():
        # An orthonormal basis in whitened coordinates keeps the scores standard, even for like functions.
        means = projection.whitening @ projection.information @ np.hstack([null, functions])
        vectors = orthonormalise(means / (np.linalg.norm(means, axis=0) + TINY), DISTINCT)
        rotation = vectors[:, null.shape[1] : len(target.filled) - 1].T @ projection.whitening
        scores, robust = (
            rotation @ projection.score,
            [rotation @ sandwich @ rotation.T] if sandwich is not None else [],
        )
        if local is None or not len(scores):
            results.append(minimum_p(hypothesis, scores, robust[0] if robust else None, degrees))
        else:
            shown = [*robust, _as_the_rows_show(target, null, rotation, local)]
            guarded = partial(_guarded_sum, scores, shown, target.rows)
            results.append(minimum_p(hypothesis, scores, None, degrees, sum_of=guarded))
    return tuple(results)


def _guarded_sum(scores: Floats, covariances: list[Floats], rows: float, size: int) -> float:
    """Return the least ``s' C^-1 s`` of the first `size` scores, for C the identity raised to a covariance.

    An eigenvalue counts as far as it lies beyond the Marchenko-Pastur edge, which chance alone gives.
    """
    edge, sums = (1 + np.sqrt(size / rows)) ** 2, []
    for covariance in covariances:
        values, vectors = np.linalg.eigh(covariance[:size, :size])
        values = np.maximum(values, edge)
        sums.append((scores[:size] @ vectors) ** 2 @ (1 / (values - (edge - 1) * edge / values)))
    return float(min(sums))


def _as_the_rows_show(target: Target, null: Floats, rotation: Floats, local: Floats) -> Floats:
    """Return the covariance of the standard scores, with each sub-cell's own squares for its variance.

    The residuals are the joint fit's e, plus any part d of its curve that stands out from the rest:
    the curve follows a few extreme rows, and would hide them. The part m that neighbours have in common is
    taken off, or a narrow bump would count as its own noise. A far row with leverage h pulls the null's line
    to itself, which is allowed for as in HC4. With a the scores' functions at each sub-cell, the result is
    the sum of ``(w (e + d - m))**2 / (1 - h)**4 a a'``, whitened by the same under the model.
    """
    tallies = Tallies(*(each[target.filled] for each in target.tallies))
    values = target.basis.evaluate(
        target.marginal.values, target.span @ np.c_[target.pilot, null, rotation.T]
    )
    curve, line, functions = values[:, 0], values[:, 1 : 1 + null.shape[1]], values[:, 1 + null.shape[1] :]
    curve = curve - line @ ((tallies.weight * curve) @ line / (tallies.weight @ line**2 + TINY))
    usual = STANDS_OUT * np.quantile(np.abs(curve), 0.75, weights=tallies.count, method="inverted_cdf")
    part = curve - curve.clip(-usual, usual)
    part -= _in_common(tallies.total / tallies.weight + part)
    squares = tallies.total_variance + part * (2 * tallies.reweighted_total + part * tallies.squared_weight)
    leverage = tallies.weight / tallies.count * (line**2 / (tallies.weight @ line**2 + TINY)).sum(1)
    squares /= (1 - np.minimum(leverage, MOST_LEVERAGE)) ** np.minimum(target.rows * leverage, 4)
    squares = np.maximum(squares * target.rows / max(target.rows - target.degrees, 1), 0)
    roots = (functions * np.sqrt(each)[:, None] for each in (local[target.filled] * tallies.weight, squares))
    modelled, shown = (each.T @ each for each in roots)
    factor = cholesky(plus_diagonal(modelled, RANK * modelled.trace()))
    return whiten(factor, whiten(factor, shown).T)


def _in_common(means: Floats) -> Floats:
    """Return the running median of `means` where three quarters of its window agree in sign, and else 0."""
    windows = np.sort(sliding_window_view(np.pad(means, NEIGHBOURS // 2), NEIGHBOURS))
    lower, median, upper = windows[:, [NEIGHBOURS // 4, NEIGHBOURS // 2, -1 - NEIGHBOURS // 4]].T
    return np.asarray(median * (lower * upper > 0))


def alternatives(target: Target, x: Floats) -> Floats:
    """Return a line that outlying x cannot steer, then ever faster cosines; or waves round a cycle."""
    edges, count = target.basis.edges, min(DIMENSIONS[-1], target.span.shape[1])
    if target.basis.periodic:
        return cycles((x - edges[0]) / (edges[-1] - edges[0]), count)
    # Halfway between rank and position, so that a skewed x has its bulk tested too. Gaps are closed up.
    values = target.marginal.values
    position = np.minimum(np.diff(target.unit(values), prepend=0), WIDEST_STEP).cumsum()
    blend = np.interp(x, values, (position - position[0]) / (np.ptp(position) + TINY) + target.shares)
    return np.column_stack([target.unit(x), np.cos(np.outer(blend * (np.pi / 2), np.arange(2, count + 2)))])


def minimum_p(
    hypothesis: str,
    scores: Floats,
    covariance: Floats | None,
    degrees: float,
    dimensions: Indices = DIMENSIONS,
    sum_of: Callable[[int], float] | None = None,
) -> TestResult:
    """Calibrate the least weighted p-value of the nested F tests by drawing it under the null.

    `sum_of` gives the sum of squares of the first so many scores, if that is not the plain one.
    """
    if not len(scores):
        return TestResult(hypothesis, 0.0, 0, 1.0)
    sizes, first = np.unique(np.minimum(dimensions, len(scores)), return_index=True)
    shares, degrees = SHARES[first] / SHARES[first].sum(), min(degrees, 1e9)
    means = numerator = drawn = sizes.astype(np.float64)
    denominator, drawn_degrees = np.full(len(sizes), degrees), degrees
    if covariance is not None:
        # Satterthwaite's match of two moments. Noise in the sandwich lowers the apparent degrees of
        # freedom: the statistic's are corrected for that, while the draws keep the sandwich's own.
        covariance = covariance[: sizes[-1], : sizes[-1]] + 1e-12 * np.eye(sizes[-1])
        # A two-way sandwich can vanish or be negative along a score, which then keeps its modelled variance.
        covariance += np.diag((1 - covariance.diagonal()) * (covariance.diagonal() < LEAST_SHARE))
        means = covariance.diagonal().cumsum()[sizes - 1]
        drawn = means**2 / (covariance**2).cumsum(0).cumsum(1).diagonal()[sizes - 1]
        numerator = 1 / np.maximum(1 / drawn - 1 / (degrees + 1), 1 / sizes)
        denominator, drawn_degrees = degrees * numerator, 1e9
    statistics = (
        (scores**2).cumsum()[sizes - 1] if sum_of is None else np.array([*map(sum_of, sizes)])
    ) / means
    weighted = fdtrc(numerator, denominator, statistics) / shares
    best = (
        int(weighted.argmin())
        if weighted.min() > 0
        else int(((statistics - 1) * np.sqrt(numerator)).argmax())
    )
    pvalue = bound = min(float(weighted[best]), 1.0)
    if len(sizes) > 1 and bound > 1e-3:
        limits = fdtri(drawn, min(drawn_degrees, 1e6), np.maximum(1 - weighted[best] * shares, 0)) * means
        sums = _null_sums(tuple(sizes)) if covariance is None else _sums(tuple(sizes), covariance)
        exceeded = sums >= limits[:, None] * scale_errors(DRAWS, drawn_degrees) ** 2
        pvalue = max(float(exceeded.any(0).mean()), 1e-3)
    return TestResult(hypothesis, float(statistics[best]), int(sizes[best]), pvalue)


def _sums(sizes: tuple[int, ...], covariance: Floats | None = None) -> Floats:
    """Draw the scores under the null, and return their nested sums of squares."""
    scores = standard_normals(max(DIMENSIONS[-1], sizes[-1]), DRAWS)[: sizes[-1]]
    if covariance is not None:
        factor = root(covariance)
        scores = factor @ (factor / np.linalg.norm(factor, axis=0)).T @ scores
    return np.asarray((np.arange(sizes[-1]) < np.array(sizes)[:, None]) @ scores**2)


_null_sums = lru_cache(maxsize=8)(_sums)
