"""A family's fit: a pilot by reweighting, then the one fitting path on its working rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from addcomp.design.layout import Layout
from addcomp.design.overview import Overview, plan_layout
from addcomp.errors import AddcompError
from addcomp.estimators import Method
from addcomp.families.census import Outcomes
from addcomp.families.dispersion import DispersionRule
from addcomp.families.family import Family, prior_weights
from addcomp.families.reweighting import EXACT, Pilot, fit_pilot, scaled
from addcomp.families.separation import barren_places, least_information, with_prior
from addcomp.families.working import Between, Constant, Linear, WithCurves, Working, stepped
from addcomp.inputs.rows import Rows, Source
from addcomp.moments.centring import Centring
from addcomp.moments.gram import Moments, Residuals
from addcomp.noise.autoregressive import AR1
from addcomp.noise.independent import Equal
from addcomp.noise.survey import Survey
from addcomp.projection.adjustment import Adjustment
from addcomp.solution import Request, Solution, plan_of, solve_on

MOST_PRIORS = 6
"""Times that a prior may be added, as one separated direction after another shows."""

LAST_ROUND = 30
"""Rounds after which an estimate that its own likelihood contradicts is an error."""

CONTRADICTED = 30.0
"""Rise in deviance over dispersion, beyond twice what the approximation allows, that contradicts it."""

MOST_ROUNDS = 4
"""Times that the estimators may run, each about the estimate before. One is nearly always enough."""

SHARES = (1.0, 0.7, 0.4, 0.15)
"""How far the next round may go towards the estimate, which overshoots where it rises far above the last."""

CURVATURE = 2.0
"""How far the deviance may be from its quadratic approximation at the estimate, over the dispersion."""


@dataclass(frozen=True)
class Solved:
    """A solution on working rows, with the family as estimated.

    Attributes
    ----------
    dispersion : float or None
        The factor on the family's variance, unless the residuals gave it.
    barren : tuple of str
        The places without events, and the terms that separate the response.
    separated : bool
        Whether a prior was needed to keep the fit finite.
    """

    solution: Solution
    adjustment: Adjustment
    family: Family
    outcomes: Outcomes
    dispersion: float | None
    barren: tuple[str, ...]
    separated: bool


def solve_family(source: Source, request: Request, family: Family) -> Solved:
    """Fit a model whose response has the `family`."""
    schema, terms = request.schema, request.schema.terms
    outcomes = Outcomes.of(source, family, schema.response_label)
    if isinstance(request.noise, Survey) and outcomes.weighted:  # Sampling weights have no scale.
        source = stepped(source, partial(_reweighted, outcomes.rows / outcomes.weight))
        outcomes = Outcomes.of(source, family, schema.response_label)
    if not family.rowwise and isinstance(request.noise, AR1):
        raise AddcompError(
            f"noise=AR1 whitens rows, which family={family.name!r} does not allow. Use Serial."
        )
    source = request.noise.arrange(source, terms)
    family = family.bound(source, schema.recipe.strata)
    rule = DispersionRule.of(family, outcomes, request.sigma2, nominal=isinstance(request.noise, Equal))
    overview = source.whole(partial(Overview.of, terms, schema.dates, known=request.marginals), "quantiles")
    layout = plan_layout(terms, overview, request.method.estimator.basis, request.knots)
    start = Working(source, family, Constant(family.start(outcomes)))
    places = list(barren_places(source, family, layout, schema, outcomes)) if family.event else []
    stretch = any(
        place.startswith(term.label) for place in places for term in layout.smooths if term.df is None
    )
    pilot, separating = _finite_pilot(
        start, request, overview, rule, least_information(outcomes), stretch=stretch
    )
    solution, adjustment, dispersion = _estimate(source, pilot, request, overview, layout, rule)
    if unnamed := [term for term in separating if not any(p.startswith(f"{term} has") for p in places)]:
        places.append(f"{' + '.join(unnamed)} separates rows with events from rows without")
    family = pilot.working.family
    return Solved(solution, adjustment, family, outcomes, dispersion, tuple(places), bool(separating))


def _reweighted(factor: float, rows: Rows) -> Rows:
    return replace(rows, weights=factor * prior_weights(rows))


def _finite_pilot(
    start: Working, request: Request, overview: Overview, rule: DispersionRule, least: float, *, stretch: bool
) -> tuple[Pilot, list[str]]:
    """Return the pilot, and the terms that needed a prior. It is a smooth curve, whatever the method.

    After a drift, or with a `stretch` that has no events, no row's information may fall below `least`.
    """
    terms = request.schema.terms
    if terms.target.df is None:
        request = replace(request, method=Method.named("average", {}, terms.target))
    layout = plan_layout(terms, overview, request.method.estimator.basis, request.knots)
    separating: list[str] = []
    for _ in range(MOST_PRIORS):
        pilot = fit_pilot(start, layout, plan_of(request, overview), rule)
        if pilot.drift is None:
            if stretch or separating:
                pilot = fit_pilot(replace(start, least=least), layout, plan_of(request, overview), rule)
            return pilot, list(dict.fromkeys(separating))
        separating += pilot.drift.terms
        start = Working(*with_prior(start.given, start.family, pilot.drift), start.predictor)
    raise AddcompError(
        f"The response is separated by {' + '.join(dict.fromkeys(separating))} in too many ways for a "
        "finite fit. Merge levels or drop terms."
    )


def _estimate(
    source: Source, pilot: Pilot, request: Request, overview: Overview, layout: Layout, rule: DispersionRule
) -> tuple[Solution, Adjustment, float | None]:
    """Run the estimators about the pilot, and again about their estimate while it is far from that."""
    working, edf, rows = pilot.working, pilot.edf, overview.rows
    for count in range(1, LAST_ROUND + 1):
        dispersion, own = rule.known(working, rows, edf), scaled(layout, working, rows)
        asked = replace(request, sigma2=dispersion)
        plan = plan_of(asked, overview)
        policy = plan.policy.given(dispersion and dispersion / own.mean_weight)
        plan = replace(plan, policy=policy, moments=partial(_moments, source, working))
        solution, adjustment = solve_on(working.source, asked, own, plan)
        goal = _predictor(solution, adjustment)
        unit = solution.noise.marginal * own.mean_weight
        distance, error = working.approximation(goal) / unit
        exact = _is_fixed(solution) and not working.least
        if distance < 100 * EXACT if exact else error < CURVATURE:
            return solution, adjustment, dispersion
        rise = (replace(working, predictor=goal).sums.deviance - working.sums.deviance) / unit
        last = LAST_ROUND if exact else MOST_ROUNDS
        if count >= last and rise < CONTRADICTED + 2 * min(distance, rows):
            return solution, adjustment, dispersion
        trials = (replace(working, predictor=Between(working.predictor, goal, share)) for share in SHARES)
        working = min(trials, key=lambda trial: np.nan_to_num(trial.sums.deviance, nan=np.inf))
        edf = rows - adjustment.moments.spare + solution.edf
    raise AddcompError(
        f"The estimate of {layout.terms.target.label} has not settled after {LAST_ROUND} rounds. Look for "
        "outlying responses or offsets, or limit the term's size with k= or df=."
    )


def _predictor(solution: Solution, adjustment: Adjustment) -> WithCurves:
    residuals = Residuals.of(solution.joint.columns.to_raw(solution.coefficients), adjustment.moments)
    residuals.combination[solution.layout.slices[0]] = 0
    return WithCurves(Linear(solution.layout, residuals), tuple(each.curve for each in solution.estimates))


def _is_fixed(solution: Solution) -> bool:
    """Tell whether nothing was chosen or shrunk, so that the estimate is that of maximum likelihood."""
    alone = all(e.path is not None and len(next(iter(e.path.values()))) == 1 for e in solution.estimates)
    alone &= not solution.layout.terms.random
    return alone and all(term.df is not None for term in solution.layout.terms.smooths)


def _moments(given: Source, working: Working, source: Source, layout: Layout, rows: int) -> Moments:
    unevenness = rows * working.sums.squared_information / working.sums.information**2
    return replace(working.moments(layout, rows), centring=Centring.of(given, layout), unevenness=unevenness)
