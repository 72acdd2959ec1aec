"""The working model of the noise, which enters the penalty and the averaging weights."""

from dataclasses import dataclass

import numpy as np

from addcomp.arrays import Floats
from addcomp.inputs.rows import Source
from addcomp.moments.correlation import RandomIntercepts, Serial
from addcomp.moments.gram import LocalVariance, weighted_gram
from addcomp.moments.profile import Tallies
from addcomp.noise import Noise
from addcomp.projection.adjustment import Adjustment
from addcomp.projection.variance import LOWEST, NoiseLevel, varies_with_covariates

OWN_VARIANCE_ROWS = 30
"""Rows from which one level of the target's factor gets a noise level of its own."""


@dataclass(frozen=True)
class NoiseModel:
    """The noise, as it reaches the joint fit's columns.

    Attributes
    ----------
    variance : float
        Of a row of mean weight, without the share `shared` that its cluster has in common.
    local : list of ndarray
        For each curve, the noise variance in each sub-cell. Under correlated noise it is that of the
        white noise that would blur an unweighted slow curve as much.
    degrees : float
        Degrees of freedom for t and F quantiles.
    working : ndarray or None
        The covariance of the columns' products with the noise, unless it is ``variance`` times their
        Gram matrix.
    robust : bool
        Whether bands and tests use a sandwich covariance.
    """

    description: str
    variance: float
    local: list[Floats]
    degrees: float
    working: Floats | None = None
    robust: bool = False
    shared: float = 0.0

    @property
    def marginal(self) -> float:
        """The whole variance of a row."""
        return self.variance / (1 - self.shared)


def model_noise(source: Source, adjustment: Adjustment, noise: Noise, known: float | None) -> NoiseModel:
    """Model the noise of the joint fit; `known` is the user's variance in the design's units."""
    layout, moments, joint = adjustment.layout, adjustment.moments, adjustment.joint
    variance, degrees = (joint.variance, joint.spare) if known is None else (known, np.inf)
    cells, rho = layout.bases[0][0].cells, adjustment.rho or 0.0
    tallies = [adjustment.profile.target(level, cells) for level in range(len(joint.columns.targets))]

    def constant(value: float) -> list[Floats]:
        return [np.full(len(each.count), value) for each in tallies]

    if isinstance(moments.correlation, Serial):
        slow = _slow_columns(adjustment)
        # At worst, the share of a column that neighbours have in common is at the noise's own frequency.
        alike = _ratios(moments.correlation.lagged / 2, moments.gram, slow) * rho
        blurred = variance * (1 + 2 * alike.max(initial=0.0) / (1 - abs(rho)))
        return NoiseModel(f"AR(1) with coefficient {rho:.3f}", variance, constant(blurred), degrees)
    if isinstance(moments.correlation, RandomIntercepts):
        count, own = int(moments.correlation.counts.sum()), variance * (1 - rho if known else 1)
        raw = own * moments.correlation.colour(moments.gram, rho)
        working = joint.columns.reduce(raw)[:-1, :-1]
        blurred = _ratios(raw, moments.gram, _slow_columns(adjustment)).max(initial=own / (1 - rho))
        description = f"{count:,} clusters, with a correlation of {rho:.2f} within them"
        return NoiseModel(description, own, constant(blurred), count - 1, working, True, rho)

    levels = [NoiseLevel.of(each) for each in tallies]
    # Misfit at a jump inflates the joint fit's variance, but not that among close neighbours.
    left = joint.spare + joint.leverage[joint.columns.nuisance_size :].sum()
    rows = sum(each.count.sum() for each in tallies)
    close = known or min(variance, max(level.ceiling for level in levels) * rows / left)
    if noise == "equal" or (noise == "auto" and known):
        return NoiseModel("equal variances", variance, constant(close), degrees)
    robust = noise == "heteroscedastic" or varies_with_covariates(joint, moments, adjustment.profile)
    shares = _level_shares(tallies) if robust else [1.0] * len(tallies)
    relative = [share * level.relative for share, level in zip(shares, levels, strict=True)]
    scale, meat, notes = LocalVariance(np.concatenate(relative)), None, []
    if (ratio := scale.variance.max() / scale.variance.min()) > 1:
        meat = variance * joint.columns.reduce(weighted_gram(source, layout, moments, scale))[:-1, :-1]
        notes.append(f"standard deviation varies {np.sqrt(ratio):.1f}-fold along the curve")
    notes += ["robust standard errors"] * robust
    description = "unequal variances: " + "; ".join(notes) if notes else "no sign of unequal variances"
    return NoiseModel(description, variance, [close * each for each in relative], degrees, meat, robust)


def _slow_columns(adjustment: Adjustment) -> list[tuple[slice, Floats]]:
    """Return the raw columns of each curve, with the coefficients of its slowest waves."""
    columns = adjustment.joint.columns
    return [(columns.blocks[i].raw, columns.blocks[i].matrix[:, :12]) for i in columns.targets]


def _ratios(top: Floats, bottom: Floats, columns: list[tuple[slice, Floats]]) -> Floats:
    """Return the ratio of two quadratic forms along each column."""
    above, below = (
        np.concatenate([(matrix * (form[raw, raw] @ matrix)).sum(0) for raw, matrix in columns])
        for form in (top, bottom)
    )
    return np.asarray(above[below > 1e-9] / below[below > 1e-9])


def _level_shares(tallies: list[Tallies]) -> list[float]:
    """Return each curve's noise variance over the mean of all."""
    counts, squares = np.array([(each.count.sum(), each.squares.sum()) for each in tallies]).T
    shares = np.maximum(squares / counts * counts.sum() / max(squares.sum(), 1e-300), LOWEST)
    return list(np.where((counts >= OWN_VARIANCE_ROWS) & (len(counts) > 1), shares, 1.0))
