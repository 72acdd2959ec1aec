"""The one fitting path: from prepared rows to an estimate of each curve."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.design.survey import Survey, knot_names, plan_layout
from addcomp.estimate import Estimate
from addcomp.inputs.rows import Source
from addcomp.inputs.terms import Terms
from addcomp.linear_algebra import solve
from addcomp.methods import Method
from addcomp.moments.threads import InMemory
from addcomp.noise import AR1, Clustered, Noise
from addcomp.projection.adjustment import Adjustment, adjust, level_gram
from addcomp.projection.joint import Joint
from addcomp.projection.noise_model import NoiseModel, model_noise
from addcomp.projection.oblique import Projection, others_factor
from addcomp.projection.sandwich import sandwich
from addcomp.projection.target import Target


@dataclass(frozen=True)
class Solution:
    """An estimate for each level of the target's factor, with all that led to them but the rows."""

    survey: Survey
    layout: Layout
    joint: Joint
    noise: NoiseModel
    targets: list[Target]
    estimates: list[Estimate]
    sandwich: Floats | None = None

    @property
    def edf(self) -> float:
        """The effective number of parameters, beside any absorbed levels."""
        others = self.joint.leverage[: self.joint.columns.nuisance_size].sum()
        return float(others + sum(estimate.finding.edf for estimate in self.estimates))

    @cached_property
    def others_factor(self) -> Floats:
        """The Cholesky factor of the other terms' penalised Gram matrix."""
        return others_factor(self.joint, np.arange(self.joint.columns.nuisance_size))

    @cached_property
    def coefficients(self) -> Floats:
        """Of all the joint fit's columns: the curves', and the other terms' given the curves."""
        count, gram = self.joint.columns.nuisance_size, self.joint.gram
        curves = np.concatenate([estimate.coefficients for estimate in self.estimates])
        others = solve(self.others_factor, gram[:count, -1] - gram[:count, count:-1] @ curves)
        return np.concatenate([others, curves])


def solve_model(
    source: Source,
    terms: Terms,
    method: Method,
    noise: Noise,
    knots: Mapping[str, ArrayLike],
    sigma2: float | None,
) -> tuple[Solution, Adjustment]:
    """Run the stages in order."""
    if isinstance(source, InMemory):
        survey = Survey.of(terms, source.rows, source.each)
    else:
        survey = source.total(partial(Survey.of, terms), "quantiles")
    layout = plan_layout(terms, survey, method.basis, knots)
    fixed = [
        term.k is not None or term.df is not None or names[0] in knots
        for term, names in zip(layout.smooths, knot_names(terms), strict=True)
    ]
    fixed[0] |= not method.shrinks

    def target_columns(level: int, layout: Layout, gram: Floats, budget: int) -> tuple[Floats, Floats]:
        return method.columns(level, terms.target, layout.bases[0][0], gram, budget)

    adjustment = adjust(source, survey, layout, noise, target_columns, shrunk=method.shrinks, fixed=fixed)
    layout, joint = adjustment.layout, adjustment.joint
    known = None if sigma2 is None else sigma2 / layout.mean_weight / layout.response.spread**2
    noise_model = model_noise(source, adjustment, noise, known)
    basis, targets, estimates = layout.bases[0][0], [], []
    for level, block in enumerate(joint.columns.targets):
        target = Target(
            basis,
            joint.columns.blocks[block].matrix,
            level_gram(layout, adjustment.moments, level),
            Projection.of(joint, block, noise_model.variance, noise_model.working),
            joint.coefficients[own := joint.columns.slices[block]],
            float(joint.leverage[own].sum()),
            adjustment.profile.target(level, basis.cells),
        )
        variance = noise_model.local[level][target.filled]
        if isinstance(noise, AR1 | Clustered):
            variance = np.maximum(variance, _slow_variance(target))
        targets.append(target)
        estimates.append(method.estimate(level, terms.target, target, variance))
    solution = Solution(survey, layout, joint, noise_model, targets, estimates)
    if noise_model.robust:
        solution = replace(
            solution, sandwich=sandwich(source, adjustment, solution.coefficients, solution.edf)
        )
    return solution, adjustment


def _slow_variance(target: Target) -> float:
    """Return the variance of white noise that blurs slow curves as much as the correlated noise does."""
    squares = target.mean_squares.diagonal()[:6] * target.tallies.weight.sum()
    return float(np.mean(squares / np.maximum(target.projection.precision.diagonal()[:6], 1e-300)))
