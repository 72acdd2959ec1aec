"""The covariance of the noise: a working model for the estimate, and a sandwich for the bands."""

from dataclasses import dataclass

import numpy as np

from addcomp.arrays import Codes, Floats
from addcomp.inputs.rows import Source
from addcomp.moments.correlation import RandomIntercepts, cluster_sums
from addcomp.moments.gram import LocalVariance, weighted_gram
from addcomp.moments.groups import outer_sum
from addcomp.moments.threads import InMemory
from addcomp.noise import AR1, Noise
from addcomp.projection.adjustment import Adjustment
from addcomp.projection.variance import NoiseLevel, varies_with_covariates


@dataclass(frozen=True)
class NoiseModel:
    """The noise, as it reaches the joint fit's columns.

    Attributes
    ----------
    variance : float
        Of a row of mean weight; under clustered noise, of its own part.
    working, sandwich : ndarray or None
        The covariance of the columns' products with the noise, from a model and from the squared
        residuals. None stands for ``variance`` times the Gram matrix, and for no sandwich.
    local : list of ndarray
        For each curve, the noise variance in each sub-cell.
    degrees : float
        Degrees of freedom for t and F quantiles.
    """

    description: str
    variance: float
    working: Floats | None
    sandwich: Floats | None
    local: list[Floats]
    degrees: float
    shared: float = 0.0

    @property
    def marginal(self) -> float:
        """The variance of a row, with the share `shared` that its cluster has in common."""
        return self.variance / (1 - self.shared)


def model_noise(source: Source, adjustment: Adjustment, noise: Noise, known: float | None) -> NoiseModel:
    """Model the noise of the joint fit; `known` is the user's variance in the design's units."""
    layout, moments, joint, profile = (
        adjustment.layout,
        adjustment.moments,
        adjustment.joint,
        adjustment.profile,
    )
    variance, columns, rho = known or joint.variance, joint.columns, adjustment.rho or 0.0
    tallies = [profile.target(level, layout.bases[0][0].cells) for level in range(len(columns.targets))]
    ones = [np.ones(len(each.count)) for each in tallies]
    degrees = np.inf if known else joint.spare
    if known and noise == "auto":
        noise = "equal"
    rows = sum(each.count.sum() for each in tallies)
    levels = [NoiseLevel.of(each) for each in tallies]
    # Misfit at a jump inflates the joint fit's variance, but not that among close neighbours.
    others = rows - joint.spare - joint.leverage[columns.nuisance_size :].sum()
    close = known or min(variance, max(level.ceiling for level in levels) * rows / (rows - others))

    if isinstance(noise, AR1):
        local = [variance * one for one in ones]
        return NoiseModel(f"AR(1) with coefficient {rho:.3f}", variance, None, None, local, degrees)
    if isinstance(moments.correlation, RandomIntercepts) and isinstance(source, InMemory):
        scores = layout.weights(source.rows) * adjustment.residuals.values(layout, source.rows)
        sums = cluster_sums(source, layout, moments.absorbed, scores)[0]
        count = len(sums)
        # Levels absorbed within clusters cost no degrees of freedom, as is usual for fixed effects.
        nested = moments.absorbed is not None and _is_nested(moments.absorbed.codes, source.rows.groups)
        spare = joint.spare + (rows - moments.spare - 1) * nested
        sandwich = outer_sum(source, sums, np.full(count, count / (count - 1) * (rows - 1) / spare))
        working = variance * columns.reduce(moments.correlation.colour(moments.gram, rho))
        return NoiseModel(
            f"{count:,} clusters, with a correlation of {rho:.2f} within them",
            variance,
            working[:-1, :-1],
            columns.reduce(sandwich)[:-1, :-1],
            [variance / (1 - rho) * one for one in ones],
            count - 1,
            rho,
        )
    if noise == "equal":
        return NoiseModel("equal variances", variance, None, None, [close * one for one in ones], degrees)

    relative = [
        one if level.relative is None else level.relative for one, level in zip(ones, levels, strict=True)
    ]
    robust = noise == "heteroscedastic" or varies_with_covariates(joint, moments.raw, profile)
    if robust and len(tallies) > 1:
        total = sum(each.squares.sum() for each in tallies) / rows
        relative = [
            r * max(each.squares.sum() / each.count.sum() / total, 0.01) if each.count.sum() > 30 else r
            for r, each in zip(relative, tallies, strict=True)
        ]
    working = sandwich = None
    notes = []
    if any((each != 1).any() for each in relative):
        scale = LocalVariance(np.concatenate(relative))
        working = variance * columns.reduce(weighted_gram(source, layout, moments, scale))[:-1, :-1]
        notes.append(
            f"standard deviation varies {np.sqrt(scale.variance.max() / scale.variance.min()):.1f}-fold along the curve"
        )
    if robust:
        squares = weighted_gram(source, layout, moments, adjustment.residuals)
        sandwich = rows / joint.spare * columns.reduce(squares)[:-1, :-1]
        notes.append("robust standard errors")
    description = "unequal variances: " + "; ".join(notes) if notes else "no sign of unequal variances"
    return NoiseModel(description, variance, working, sandwich, [close * each for each in relative], degrees)


def _is_nested(inner: Codes, outer: Codes | None) -> bool:
    owner = np.empty(inner.max() + 1, dtype=np.int32)
    owner[inner] = outer
    return bool((owner[inner] == outer).all())
