"""The default estimator: smooth curves and curves of pieces, weighted by their evidence."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit

from addcomp.arrays import Floats
from addcomp.averaging.error import mixture_error, smooth_error
from addcomp.averaging.finding import Kinds, finding
from addcomp.averaging.locating import located_cuts
from addcomp.averaging.noisy_stretches import discounted
from addcomp.averaging.pieces import PiecewiseAverage, piecewise_average
from addcomp.averaging.points import Points, point_starts
from addcomp.averaging.priors import FEW_VALUES
from addcomp.averaging.smooth import SmoothAverage
from addcomp.design.piecewise import Piecewise
from addcomp.estimate import Cut, Estimate, Finding
from addcomp.projection.target import Target
from addcomp.tolerances import ROUNDING

LEAST_WEIGHT = 0.02
"""Pieces with less weight are left out, so that a smooth curve has no trace of a corner."""

LESS_PRECISE = 1.2
"""The ratio of precisions from which pieces pay. Less can come from estimating local noise levels."""


def average(target: Target, variance: Floats | None) -> Estimate:
    """Estimate the curve. `variance` is that of the noise at each filled sub-cell; None rules out pieces."""
    if variance is not None:
        target, variance = discounted(target, variance)
    smooth = SmoothAverage(target)
    curve = Piecewise.of(target.basis, target.span @ smooth.mean)
    if variance is not None and _may_break(target, variance):
        pieces, weight = _weighed_pieces(target, smooth, variance)
        if weight >= LEAST_WEIGHT:
            mixture = _mixture(target, smooth, curve, pieces, weight)
            # Whole polynomials up to a given cut understate the doubt about its size.
            if mixture.finding.breaks or not target.basis.cuts:
                return mixture
    error = partial(smooth_error, target, smooth, smooth.mean)
    return Estimate(curve, smooth.mean, finding(smooth.kinds, smooth.edf), error)


def log_factor(target: Target, smooth: SmoothAverage, variance: Floats) -> float:
    """Return all curves' log evidence, less the log-likelihood of the `smooth` average."""
    pieces = -np.inf
    if _may_break(target, variance):
        pieces = _weighed_pieces(target, smooth, variance)[0].posterior.log_evidence
    return float(np.logaddexp(-smooth.occam_penalty, pieces))


def _may_break(target: Target, variance: Floats) -> bool:
    return len(point_starts(target, variance)) >= FEW_VALUES and not target.basis.periodic


def _weighed_pieces(
    target: Target, smooth: SmoothAverage, variance: Floats
) -> tuple[PiecewiseAverage, float]:
    """Return the average over pieces, and its posterior probability against the smooth average.

    The two see different summaries of the data, so each evidence is taken relative to its own
    likelihood of the smooth mean. The log odds are the difference of those two.
    """
    variance = np.maximum(variance, ROUNDING * target.rows * smooth.mean_square)
    points = Points.of(_beside(target, smooth), smooth.mean, smooth.edf, variance)
    penalty = smooth.occam_penalty - _precision_correction(target, smooth, points)
    pieces = piecewise_average(points, smooth.mean_square, penalty)
    return pieces, float(expit(pieces.posterior.log_evidence + penalty))


def _follows_smooth(target: Target) -> bool:
    """Whether the pieces see the other terms as fitted beside the smooth average, which cannot jump."""
    return not (target.basis.jumps or target.basis.cuts) and target.given_weights is None


def _beside(target: Target, smooth: SmoothAverage) -> Target:
    """Return the target whose partial residuals take out the other terms as fitted beside the smooth mean.

    Pieces take those terms as known. Beside the joint fit, they would see its error in all that the terms can
    mimic as well-measured signal.
    """
    if not _follows_smooth(target):
        return target
    shared = (target.products - target.projection.information) @ (smooth.mean - target.pilot)
    return replace(target, pilot=target.pilot + target.regress(shared))


def _precision_correction(target: Target, smooth: SmoothAverage, points: Points) -> float:
    """Return ``(1 + edf) log(ratio)``, where the points measure the smooth mean `ratio` times less precisely.

    That happens under correlated noise. Less precise data charge less for each parameter, by half
    the log of the ratio, and the pieces' estimate is the noisier by as much.
    """
    full = smooth.mean @ target.projection.precision @ smooth.mean
    level = points.precision @ points.smooth / points.precision.sum()
    reduced = points.precision @ (points.smooth - level) ** 2
    return float((1 + smooth.edf) * np.log(full / reduced)) if full > LESS_PRECISE * reduced > 0 else 0.0


def _mixture(
    target: Target, smooth: SmoothAverage, curve: Piecewise, pieces: PiecewiseAverage, weight: float
) -> Estimate:
    """Return ``(1 - weight)`` times the smooth average's `curve`, plus `weight` times the pieces' mean."""
    piecewise, row_weights = pieces.curve(), target.centring
    piecewise = piecewise.shifted(-(row_weights @ piecewise(target.marginal.values)) / row_weights.sum())
    error = partial(mixture_error, target, smooth, pieces, weight, piecewise + curve * -1.0)
    # The pieces' share must keep the other terms beside which they were fitted.
    beside = smooth.mean if _follows_smooth(target) else target.pilot
    coefficients = (1 - weight) * smooth.mean + weight * beside
    mean, cuts = curve * (1 - weight) + piecewise * weight, located_cuts(pieces, weight, target.marginal)
    return Estimate(mean, coefficients, _mixture_finding(smooth, pieces, weight, cuts), error)


def _mixture_finding(
    smooth: SmoothAverage, pieces: PiecewiseAverage, weight: float, cuts: tuple[Cut, ...]
) -> Finding:
    """Mix the probabilities of the kinds and the degrees of freedom."""
    breaks = [cut for cut in cuts if cut.reported and not cut.order]
    mixed = (1 - weight) * np.array(smooth.kinds) + weight * np.array(pieces.posterior.kinds)
    flat, linear, jump = mixed.tolist()
    broken = max(
        [jump] + [min(cut.probability, weight) for cut in breaks]
    )  # a cliff is a break, though it has no jump
    edf = (1 - weight) * smooth.edf + weight * pieces.posterior.means.edf
    return replace(finding(Kinds(flat, linear, broken), edf, tuple(cut.place for cut in breaks)), cuts=cuts)
