"""The one fitting path: from working rows to an estimate of each curve."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from addcomp.arrays import Floats
from addcomp.averaging.sides import given_cuts
from addcomp.design.jumps import JUMP_KNOTS, with_jumps
from addcomp.design.layout import Layout
from addcomp.design.overview import Known, Overview, knot_names, plan_layout
from addcomp.estimate import Error, Estimate
from addcomp.estimators import RELATED, Method
from addcomp.inputs.rows import Source
from addcomp.inputs.schema import Schema
from addcomp.inputs.terms import Smooth
from addcomp.limits import MAX_COLUMNS
from addcomp.linear_algebra import solve
from addcomp.moments.gram import Residuals
from addcomp.moments.splits import Search, best_splits
from addcomp.noise.correction import Correction
from addcomp.noise.hat import cautious_residuals
from addcomp.noise.model import FittedNoise, NoiseModel
from addcomp.projection.adjustment import Adjustment, Plan, adjust
from addcomp.projection.joint import Joint
from addcomp.projection.oblique import Projection
from addcomp.projection.predicting import resmoothed
from addcomp.projection.target import Target
from addcomp.projection.unshrunk import unshrunk
from addcomp.rivals import curve_explains
from addcomp.tolerances import VARIANCE_FLOOR

MOST_REFITTED_BREAKS = 40
"""Breaks for which the other terms are fitted again."""

MOST_UNRELATED_COLUMNS = 2000
"""Columns up to which they are, if no term could take over a jump. It then only cleans the residuals."""

SEARCHED = 6
"""Filled sub-cells on each side of a break in which its exact place is sought."""


@dataclass(frozen=True)
class Request:
    """A model, and how the user wants it fitted. `sigma2` is the noise variance, if it is known."""

    schema: Schema
    method: Method
    noise: NoiseModel
    knots: Mapping[str, ArrayLike]
    sigma2: float | None
    marginals: Known | None = None


@dataclass(frozen=True)
class Solution:
    """An estimate for each level of the target's factor, with all that led to them but the rows.

    Attributes
    ----------
    gram, totals : ndarray
        The raw columns' Gram matrix, less an absorbed factor, and their weighted sums.
    working_totals : ndarray
        Those sums under the working weights of a family.
    sandwich : ndarray or None
        The robust covariance of the joint fit's scores.
    correction : Correction or None
        What it needs in a small sample.
    workers : int or None
        The user's limit on threads.
    quadratures : list or None
        For each curve, points and their shares that stand for its rows, if those cannot be read again.
    """

    schema: Schema
    overview: Overview
    layout: Layout
    gram: Floats
    totals: Floats
    joint: Joint
    noise: FittedNoise
    targets: list[Target]
    estimates: list[Estimate]
    working_totals: Floats
    sandwich: Floats | None = None
    correction: Correction | None = None
    workers: int | None = None
    quadratures: list[tuple[Floats, Floats]] | None = None

    @property
    def edf(self) -> float:
        """The effective number of parameters, beside any absorbed levels."""
        others = self.joint.leverage[: self.joint.columns.nuisance_size].sum()
        return float(others + sum(estimate.finding.edf for estimate in self.estimates))

    @cached_property
    def errors(self) -> list[Error]:
        """The error of each estimate."""
        return [estimate.error() for estimate in self.estimates]

    @cached_property
    def others_factor(self) -> Floats:
        """The Cholesky factor of the other terms' penalised Gram matrix."""
        count = self.joint.columns.nuisance_size
        return np.asfortranarray(self.joint.factor[:count, :count])

    @cached_property
    def coefficients(self) -> Floats:
        """Of all columns: the curves' b, after the other terms' ``(W'W + penalty)^-1 W'(z - X b)``."""
        count, gram = self.joint.columns.nuisance_size, self.joint.gram
        curves = np.concatenate([estimate.coefficients for estimate in self.estimates])
        others = solve(self.others_factor, gram[:count, -1] - gram[:count, count:-1] @ curves)
        return np.concatenate([others, curves])

    @property
    def for_predictions(self) -> Floats:
        """The same, but beside an averaged curve the terms that protect it are shrunk like the rest."""
        if not self.joint.columns.curves[0].frequency.any():
            return self.coefficients
        return resmoothed(self.joint, self.coefficients, self.joint.variance)


def solve_model(source: Source, request: Request) -> tuple[Solution, Adjustment]:
    """Run the stages in order."""
    terms = request.schema.terms
    source = request.noise.arrange(source, terms)
    overview = source.whole(
        partial(Overview.of, terms, request.schema.dates, known=request.marginals), "quantiles"
    )
    layout = plan_layout(terms, overview, request.method.estimator.basis, request.knots)
    return solve_on(source, request, layout, plan_of(request, overview))


def solve_on(source: Source, request: Request, layout: Layout, plan: Plan) -> tuple[Solution, Adjustment]:
    """Run the stages that depend on the response. A family enters here, with its working rows."""
    rows, noise, adjustment, solution = _solve_once(source, request, layout, plan)
    # A joint fit that cannot jump hands part of the jump to any other term that it is correlated with.
    if not _sizes_given(request)[0] and len(breaks := _breaks(solution, adjustment)):
        unbroken = solution.layout
        rows, noise, adjustment, solution = _solve_once(source, request, _with_breaks(unbroken, breaks), plan)
        # It does the same with any rows that are on the wrong side.
        if not np.array_equal(exact := _to_the_row(source, solution, adjustment, breaks), breaks):
            rows, noise, adjustment, solution = _solve_once(
                source, request, _with_breaks(unbroken, exact), plan
            )
    if solution.noise.robust:
        solution = _with_sandwich(rows, noise, adjustment, solution)
    return solution, adjustment


def _solve_once(
    source: Source, request: Request, layout: Layout, plan: Plan
) -> tuple[Source, NoiseModel, Adjustment, Solution]:
    """Make the joint fit, let the noise model revise itself, and estimate. Return its rows and model too."""
    rows, first = source, adjust(source, layout, plan)
    noise, adjustment = request.noise.revised(source, first, plan.overview), first
    if noise is not request.noise:
        rows = noise.arrange(source, layout.terms)
        if noise.refits:
            settled = replace(plan, correlation=noise.correlation, fixed=[True] * len(plan.fixed))
            adjustment = adjust(rows, first.layout, settled)
    fitted, targets = _projected(rows, noise, plan, adjustment)
    if (along := noise.along(first)) and layout.terms.target.df is None:
        plain, own = _projected(source, request.noise, plan, first)
        if curve_explains((own, plain.local), (targets, fitted.local), serial=along == "time"):
            rows, noise, adjustment, fitted, targets = (
                source,
                request.noise,
                first,
                replace(plain, warning=""),
                own,
            )
    estimates = [
        _with_given_cuts(space.estimate(target, local[target.filled]), target, layout.terms.target)
        for space, target, local in zip(adjustment.spaces, targets, fitted.local, strict=True)
    ]
    moments = adjustment.moments
    parts = adjustment.layout, moments.gram, moments.totals, adjustment.joint, fitted, targets, estimates
    totals = moments.raw[adjustment.layout.constant]
    solution = Solution(request.schema, plan.overview, *parts, totals, workers=source.workers)
    return rows, noise, adjustment, solution


def _sizes_given(request: Request) -> list[bool]:
    """Tell for each smooth term whether the user has set its size or its knots."""
    terms = request.schema.terms
    return [
        term.k is not None or term.df is not None or any(name in request.knots for name in names)
        for term, names in zip((terms.target, *terms.smooths), knot_names(terms), strict=True)
    ]


def plan_of(request: Request, overview: Overview) -> Plan:
    """Return how the terms are to be fitted."""
    terms, estimator, fixed = request.schema.terms, request.method.estimator, _sizes_given(request)
    fixed[0] |= not estimator.refinable
    space = partial(estimator.space, terms.target)
    return Plan(
        overview,
        request.method.policy,
        space,
        request.noise.correlation,
        fixed,
        request.noise.whitening,
        request.sigma2,
    )


def _projected(
    source: Source, model: NoiseModel, plan: Plan, adjustment: Adjustment
) -> tuple[FittedNoise, list[Target]]:
    """Return the noise, and what each curve's estimator is told under it."""
    layout, moments = adjustment.layout, adjustment.moments
    noise = model.fitted(source, adjustment, plan.known(layout))
    if moments.absorbed is not None:
        noise = replace(noise, degrees=min(noise.degrees, moments.absorbed.degrees))
    targets = [_target(adjustment, noise, level) for level in range(len(adjustment.spaces))]
    if layout.terms.random:
        for level, own in enumerate(layout.curve_slices):
            targets[level], noise.local[level] = unshrunk(targets[level], moments, own, noise.local[level])
    return noise, targets


def _with_given_cuts(estimate: Estimate, target: Target, term: Smooth) -> Estimate:
    cuts = sorted((*estimate.finding.cuts, *given_cuts(target, term)), key=lambda cut: cut.place)
    return replace(estimate, finding=replace(estimate.finding, cuts=tuple(cuts)))


def _target(adjustment: Adjustment, noise: FittedNoise, level: int) -> Target:
    joint, block = adjustment.joint, adjustment.joint.columns.curves[level]
    own, centring = joint.columns.curve_slices[level], adjustment.moments.centring
    gram, given = adjustment.moments.raw[block.raw, block.raw], None
    if (
        centring is not None
    ):  # The columns have a mean under the working weights, which is no part of a shape.
        totals = gram @ adjustment.layout.basis.constant
        gram = gram - np.outer(totals, totals) / (totals @ adjustment.layout.basis.constant)
        given = centring.subcells.reshape(len(adjustment.spaces), -1)[level]
    return Target(
        adjustment.layout.basis,
        block.matrix,
        gram,
        Projection.of(joint, own, noise.variance, noise.working),
        joint.coefficients[own],
        joint.penalty[own],
        float(joint.leverage[own].sum()),
        adjustment.tallies[level],
        given,
        own_variances=noise.independent is not None and not adjustment.layout.terms.random,
        inverse=adjustment.spaces[level].inverse,
        cache=adjustment.caches[level],
    )


def _breaks(solution: Solution, adjustment: Adjustment) -> Floats:
    """Return the places at which the joint fit's curve should jump, if there is reason and room."""
    layout = solution.layout
    curves = zip(adjustment.spaces, solution.targets, solution.noise.local, solution.estimates, strict=True)
    breaks = np.unique(
        [
            place
            for space, target, local, estimate in curves
            for place in space.breaks(target, local[target.filled], estimate, adjustment.exposure.explained)
        ]
    )
    most = MAX_COLUMNS if adjustment.exposure.explained > RELATED else MOST_UNRELATED_COLUMNS
    room = min((most - layout.size) // (JUMP_KNOTS * len(solution.targets)), MOST_REFITTED_BREAKS)
    return breaks if len(breaks) <= room and len(layout.slices) > 1 else breaks[:0]


def _to_the_row(source: Source, solution: Solution, adjustment: Adjustment, breaks: Floats) -> Floats:
    """Return the `breaks` moved to where the rows put them, if other terms could take over a jump."""
    if adjustment.exposure.explained <= RELATED:
        return breaks
    searches, halfway = [], np.concatenate([[-np.inf], (breaks[:-1] + breaks[1:]) / 2, [np.inf]])
    for place, first, last in zip(breaks.tolist(), halfway, halfway[1:], strict=False):
        by_level = []
        for level, (target, estimate) in enumerate(zip(solution.targets, solution.estimates, strict=True)):
            x = target.marginal.values
            ends = x.take(x.searchsorted(place) + np.array([-SEARCHED - 1, SEARCHED]), mode="clip")
            ends = np.array([min(ends[0], place), max(ends[1], place)]).clip(first, last)
            by_level.append(Search(level, place, *ends, *estimate.curve.values(ends)))
        searches.append(max(by_level, key=lambda search: abs(search.above - search.below)))
    residuals = Residuals.of(solution.joint.columns.to_raw(solution.coefficients), adjustment.moments)
    residuals.combination[solution.layout.slices[0]] = 0
    return np.unique(best_splits(source, solution.layout, residuals, searches))


def _with_breaks(layout: Layout, breaks: Floats) -> Layout:
    return replace(layout, bases=((with_jumps(layout.basis, breaks),), *layout.bases[1:]))


def _with_sandwich(source: Source, noise: NoiseModel, adjustment: Adjustment, solution: Solution) -> Solution:
    moments = adjustment.moments
    residuals = Residuals.of(solution.joint.columns.to_raw(solution.coefficients), moments)
    # Without noise the residuals are smaller still than the rounding error of the scores.
    floor = VARIANCE_FLOOR * moments.gram
    sandwich = adjustment.reduced(noise.sandwich(source, adjustment, residuals, solution.edf) + floor)
    if solution.noise.beside is not None:
        share, modelled = solution.noise.beside
        sandwich = share * sandwich + modelled
    if adjustment.correlation is not None and (working := solution.noise.working) is not None:
        residuals = cautious_residuals(adjustment, solution.coefficients, solution.edf, working)
    if correction := noise.correction_of(source, adjustment, residuals, solution.edf):
        correction = replace(correction, covariance=correction.covariance + adjustment.reduced(floor))
    return replace(solution, sandwich=sandwich, correction=correction)
