"""The default estimator: smooth curves and curves of pieces, weighted by their evidence."""

from functools import partial

import numpy as np
from scipy.special import expit

from addcomp.arrays import Floats
from addcomp.averaging.pieces import PiecewiseAverage, piecewise_average
from addcomp.averaging.points import Points
from addcomp.averaging.priors import FEW_VALUES
from addcomp.averaging.smooth import SmoothAverage
from addcomp.design.piecewise import Piecewise
from addcomp.estimate import Error, Estimate, Finding
from addcomp.linear_algebra import root
from addcomp.projection.target import Target

LEAST_WEIGHT = 0.02
"""Pieces with less weight are left out, so that a smooth curve has no trace of a corner."""

CAUTION = 2.2
"""Factor on the variance that a band allows for bias, for features too small to have been detected.

At 1 the bands are Bayesian, and covered 87% of some rough curves in simulations.
"""

BREAK_WINDOW = 0.025
"""A break is reported where a jump within this share of the cells has probability above one half."""


def average(target: Target, variance: Floats | None) -> Estimate:
    """Estimate the curve. `variance` is that of the noise at each filled sub-cell; None rules out pieces."""
    smooth = SmoothAverage(target)
    curve = Piecewise.of(target.basis, target.span @ smooth.mean)
    weight = 0.0
    if variance is not None and len(target.filled) >= FEW_VALUES and not target.basis.periodic:
        floor = 1e-12 * target.rows * smooth.size
        points = Points.of(target, smooth.mean, smooth.degrees, np.maximum(variance, floor))
        cost = smooth.cost - _handicap(target, smooth, points)
        pieces = piecewise_average(points, smooth.size, cost)
        weight = float(expit(pieces.evidence + cost))
    if weight < LEAST_WEIGHT:
        finding = _finding(smooth.kinds, smooth.degrees, ())
        return Estimate(curve, smooth.mean, finding, partial(smooth_error, target, smooth, smooth.mean))
    rough = _centred(pieces.curve(), target)
    degrees = (1 - weight) * smooth.degrees + weight * pieces.degrees
    kinds, breaks = (1 - weight) * smooth.kinds + weight * pieces.kinds, _breaks(pieces, weight)
    kinds[2] = max(kinds[2], weight * pieces.abrupt.max().clip(max=1))
    finding = _finding(kinds, degrees, breaks)
    error = partial(_mixed_error, target, smooth, pieces, weight, rough + curve * -1.0)
    # The pieces were fitted beside the joint fit's other terms, so their share must keep those.
    coefficients = (1 - weight) * smooth.mean + weight * target.pilot
    return Estimate(curve * (1 - weight) + rough * weight, coefficients, finding, error)


def _handicap(target: Target, smooth: SmoothAverage, points: Points) -> float:
    """Return what pieces must make up when they see the curve less sharply, as under correlated noise.

    Blurred data charge less for each parameter, by half the log of the loss in precision, and the
    pieces' estimate is the noisier by as much.
    """
    sharp = smooth.mean @ target.projection.precision @ smooth.mean
    level = points.precision @ points.smooth / points.precision.sum()
    blurred = points.precision @ (points.smooth - level) ** 2
    return float((1 + smooth.degrees) * np.log(sharp / blurred)) if sharp > 1.2 * blurred > 0 else 0.0


def smooth_error(target: Target, smooth: SmoothAverage, estimate: Floats) -> Error:
    """Return the error of the coefficients `estimate` under the smooth posterior."""
    within, between = smooth.covariances
    projection = target.projection
    smoother = within @ projection.weigh(np.eye(len(within))) * smooth.damping
    noise = within @ projection.precision @ within * smooth.damping
    bias = CAUTION * (within - noise + between)
    return Error(smoother, bias + np.outer(estimate - smooth.mean, estimate - smooth.mean))


def _mixed_error(
    target: Target, smooth: SmoothAverage, pieces: PiecewiseAverage, weight: float, gap: Piecewise
) -> Error:
    """Mix the two posteriors.

    The pieces take the other terms as the joint fit has them, so they get the variance that not
    knowing those adds to that fit's curve.
    """
    error, projection = smooth_error(target, smooth, smooth.mean), target.projection
    within = np.linalg.inv(projection.precision + np.diag(target.penalty / projection.variance))
    known = target.mean_squares * target.tallies.weight.sum() / projection.variance
    lost = root(known - projection.information / projection.variance, 1e-9)
    pulled = within @ lost
    added = pulled @ np.linalg.solve(np.eye(lost.shape[1]) + lost.T @ pulled, pulled.T)
    draws = pieces.draws()
    draws = (draws - draws.mean(1, keepdims=True)) * np.sqrt(
        weight * (1 + CAUTION) / 2 / (draws.shape[1] - 1)
    )
    values = pieces.basis.evaluate(pieces.points.x, draws)
    share = target.tallies.weight[target.filled] / target.tallies.weight.sum()
    level = share @ values
    # Directions that matter nowhere along the curve are dropped, which keeps a saved fit small.
    values = (values - level) / (values.std(1, keepdims=True) + 1e-300)
    kept = root(values.T @ values, 1e-5)
    scatter = Piecewise.of(pieces.basis, draws).shifted(-level)
    scatter = Piecewise.of(
        pieces.basis, scatter.parts[0].coefficients @ (kept / np.linalg.norm(kept, axis=0))
    )
    return Error(
        error.smoother * np.sqrt(1 - weight),
        error.rest * (1 - weight) + added * weight,
        (scatter, gap * np.sqrt(weight * (1 - weight))),
        passed_on=(within - added) * weight,
    )


def _centred(curve: Piecewise, target: Target) -> Piecewise:
    weight = target.tallies.weight[target.filled]
    return curve.shifted(-(weight @ curve(target.marginal.values)) / weight.sum())


def _breaks(pieces: PiecewiseAverage, weight: float) -> tuple[float, ...]:
    jumps, place = weight * pieces.abrupt, pieces.points.place[pieces.starts]
    found = []
    while jumps.max() > 0.05:
        best = jumps.argmax()
        near = np.abs(place - place[best]) <= (BREAK_WINDOW if jumps[best] < 0.9 else 0)
        near |= np.abs(pieces.starts - pieces.starts[best]) <= 2
        if jumps[near].sum() > 0.5:
            found.append(float(pieces.basis.edges[best]))
        jumps[near] = 0
    return tuple(sorted(found))


def _finding(kinds: Floats, degrees: float, breaks: tuple[float, ...]) -> Finding:
    """Name the curve, from the weights of flat curves, lines and curves with a jump."""
    flat, linear, broken = kinds.tolist()
    curved = max(1 - flat - linear - broken, 0.0)
    weights = (("flat", flat), ("linear", linear), ("smooth", curved), ("with breaks", broken))
    kind = "with breaks" if breaks else max(weights[:3], key=lambda pair: pair[1])[0]
    return Finding(kind, float(degrees), weights, breaks)
