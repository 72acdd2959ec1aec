"""From rows to the joint fit of all terms, on knots that leave clean residuals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.basis import Basis
from addcomp.design.columns import Columns, Kind, level_blocks, nuisance_blocks
from addcomp.design.layout import Layout
from addcomp.design.overview import Overview
from addcomp.estimate import Estimate
from addcomp.inputs.rows import Source
from addcomp.moments.gram import Moments, Residuals
from addcomp.moments.profile import Profile, Tallies
from addcomp.moments.threads import widen_blas
from addcomp.projection.correlated import Correlation, correlated_fit
from addcomp.projection.exposure import ExposureFit
from addcomp.projection.joint import Joint, Policy
from addcomp.projection.misfit import Evidence
from addcomp.projection.mixed import Mixed, Whitening
from addcomp.projection.refinement import refine
from addcomp.projection.screening import screen
from addcomp.projection.target import Target
from addcomp.tolerances import RANK, VARIANCE_FLOOR

REFINEMENTS = 4
"""Most rounds of adding knots. Each costs two passes, and divides a cell by four."""

SLOW_COLUMNS = 12
"""The leading columns of a curve, which carry nearly all of a typical estimate's variance."""


class CurveSpace(Protocol):
    """The columns that an estimator takes for one curve, and its way of estimating the curve in them."""

    @property
    def matrix(self) -> Floats:
        """Centred functions in the target's basis, shape (basis.size, columns)."""

    @property
    def frequency(self) -> Floats:
        """As in `Block`."""

    @property
    def inverse(self) -> Floats | None:
        """The inverse of `matrix` up to a constant, if it spans the basis and that is cheap to give."""

    def estimate(self, target: Target, variance: Floats) -> Estimate:
        """Estimate the curve, given the noise `variance` at each filled sub-cell."""

    def breaks(
        self, target: Target, variance: Floats, estimate: Estimate, predicted: float
    ) -> tuple[float, ...]:
        """Return where the joint fit should be able to jump. Other terms explain that share of x."""


@dataclass(frozen=True)
class Plan:
    """How the terms are to be fitted.

    Attributes
    ----------
    space : callable
        From a basis, its Gram matrix on one curve's rows and the most dimensions, to a `CurveSpace`.
    correlation : callable
        The noise model's sums.
    fixed : sequence of bool
        For each smooth term, whether it keeps its knots.
    whitening : callable
        The noise model's equations for absorbed and random effects.
    sigma2 : float or None
        The noise variance, if it is known.
    moments : callable
        As `Moments.of`, to which a family adds.
    """

    overview: Overview
    policy: Policy
    space: Callable[[Basis, Floats, int], CurveSpace]
    correlation: Callable[[Source, Layout, Moments], Correlation | None]
    fixed: Sequence[bool]
    whitening: Callable[[Source, Layout, Moments], Whitening | None]
    sigma2: float | None
    moments: Callable[[Source, Layout, int], Moments] = Moments.of

    def known(self, layout: Layout) -> float | None:
        """Return `sigma2` in the units of the design, where it can be no less than rounding."""
        return self.sigma2 and max(
            self.sigma2 / layout.mean_weight / layout.response.spread**2, VARIANCE_FLOOR
        )


@dataclass(frozen=True)
class Adjustment:
    """The joint fit on the final knots, with its moments and residual profile.

    Attributes
    ----------
    rho : float or None
        The strength of the noise's `correlation`.
    dropped : tuple of str
        Terms that are constant or repeat others.
    """

    layout: Layout
    moments: Moments
    spaces: list[CurveSpace]
    joint: Joint
    profile: Profile
    correlation: Correlation | None
    rho: float | None
    exposure: ExposureFit
    dropped: tuple[str, ...]

    @cached_property
    def tallies(self) -> list[Tallies]:
        """The residuals' tallies along each curve."""
        return [self.profile.target(level, self.layout.basis.cells) for level in range(len(self.spaces))]

    @cached_property
    def caches(self) -> list[dict[str, Any]]:
        """For each curve, the `Target.cache` that all its targets share."""
        return [{} for _ in self.spaces]

    @cached_property
    def residuals(self) -> Residuals:
        """Those of the joint fit."""
        return Residuals.of(self.joint.columns.to_raw(self.joint.coefficients), self.moments)

    def variance(self, known: float | None) -> tuple[float, float]:
        """Return the noise variance, as `known` or else from the residuals, and its degrees of freedom."""
        return (self.joint.variance, self.joint.spare) if known is None else (known, np.inf)

    def everywhere(self, value: float) -> list[Floats]:
        """Return one value for each sub-cell of each curve."""
        return [np.full(len(each.count), value) for each in self.tallies]

    def reduced(self, raw: Floats) -> Floats:
        """Turn a covariance of the raw columns' scores into that of the joint fit's columns."""
        return self.joint.columns.reduce(raw)[:-1, :-1]

    def slow_ratios(self, raw: Floats, gram: Floats | None = None) -> Floats:
        """Return ``v' raw v / v' gram v`` for the curves' slow columns v. `gram` defaults to the moments'."""
        curves = [(block.raw, block.matrix[:, :SLOW_COLUMNS]) for block in self.joint.columns.curves]
        above, below = (
            np.concatenate([(slow * (form[own, own] @ slow)).sum(0) for own, slow in curves])
            for form in (raw, self.moments.gram if gram is None else gram)
        )
        seen = below > 10 * RANK
        return np.asarray(above[seen] / below[seen])


def adjust(source: Source, layout: Layout, plan: Plan) -> Adjustment:
    """Fit all terms jointly, adding knots to those that are not fixed until the residuals are clean."""
    adjustment = _fit_on(source, layout, plan)
    for _ in range(0 if all(plan.fixed) else REFINEMENTS):
        blur = 1.0 if adjustment.correlation is None else adjustment.correlation.blur(adjustment.rho or 0.0)
        exposure, variance = adjustment.exposure, adjustment.joint.variance * blur
        # The fast waves of a curve that has shown no wide misfit predict x only as those of any bend do.
        pairs = enumerate(zip(layout.bases, adjustment.layout.bases, strict=True))
        plain = {i for i, (first, now) in pairs if len(now) == 1 and now[0].cells <= 2 * first[0].cells}
        evidence = Evidence(adjustment.profile, variance, exposure.predictive, exposure.exhausted - plain)
        finer = refine(adjustment.layout, plan.overview, evidence, plan.fixed)
        if finer is None:
            break
        adjustment = _fit_on(source, finer, plan)
    return adjustment


def _fit_on(source: Source, layout: Layout, plan: Plan) -> Adjustment:
    moments = plan.moments(source, layout, plan.overview.rows)
    widen_blas(layout.size, source.workers)
    spaces, every = model_columns(layout, moments, plan)
    whitening = plan.whitening(source, layout, moments)
    if layout.terms.random or whitening is not None:
        moments = Mixed.of(source, moments, plan.known(layout), whitening).solve(layout, every)
    correlation = plan.correlation(source, layout, moments)
    screened = screen(every, moments, layout.terms, plan.policy)
    exposure = ExposureFit.of(layout, moments, screened)
    screened = exposure.protect(screened)
    if correlation is None:
        rho, joint = None, plan.policy.fit(screened.columns, screened.gram, moments.spare)
    else:
        rho, joint = correlated_fit(correlation, plan.policy, screened.columns, screened.gram, moments)
    residuals = Residuals.of(joint.columns.to_raw(joint.coefficients), moments)
    profile = Profile.of(source, layout, residuals, exposure.residuals)
    return Adjustment(layout, moments, spaces, joint, profile, correlation, rho, exposure, screened.dropped)


def model_columns(layout: Layout, moments: Moments, plan: Plan) -> tuple[list[CurveSpace], Columns]:
    """Return each curve's space and all columns. The curves may take half of the rows that others leave."""
    others = nuisance_blocks(layout, plan.overview, moments.totals)
    left = moments.spare - sum(int(np.count_nonzero(~block.optional)) for block in others)
    budget = min(left // (2 * len(layout.curve_slices)), plan.overview.distinct(layout.terms.target)[0] - 1)
    spaces = [plan.space(layout.basis, moments.raw[own, own], budget) for own in layout.curve_slices]
    curves = level_blocks(layout, Kind.CURVE, 0, [(space.matrix, space.frequency) for space in spaces])
    if moments.centring is not None:
        curves = [block.centred_by(moments.totals, layout.basis.constant) for block in curves]
    return spaces, Columns((*others, *curves), layout.size)
