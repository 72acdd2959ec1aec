"""The one fitting path: from prepared rows to an estimate of each curve."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from addcomp.arrays import Floats
from addcomp.design.jumps import with_jumps
from addcomp.design.layout import Layout
from addcomp.design.overview import Overview, knot_names, plan_layout
from addcomp.estimate import Estimate
from addcomp.inputs.rows import Source
from addcomp.inputs.schema import Schema
from addcomp.limits import MAX_COLUMNS
from addcomp.linear_algebra import solve
from addcomp.methods import Averaging, Method
from addcomp.moments.threads import InMemory
from addcomp.noise import Noise
from addcomp.projection.adjustment import Adjustment, adjust, level_gram
from addcomp.projection.joint import Joint
from addcomp.projection.noise_model import NoiseModel, model_noise
from addcomp.projection.oblique import Projection, others_factor
from addcomp.projection.sandwich import sandwich
from addcomp.projection.target import Target

MOST_REFITTED_BREAKS = 40
"""Breaks for which the other terms are fitted again; each adds four knots."""


@dataclass(frozen=True)
class Solution:
    """An estimate for each level of the target's factor, with all that led to them but the rows."""

    schema: Schema
    overview: Overview
    layout: Layout
    gram: Floats
    totals: Floats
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
    schema: Schema,
    method: Method,
    noise: Noise,
    knots: Mapping[str, ArrayLike],
    sigma2: float | None,
) -> tuple[Solution, Adjustment]:
    """Run the stages in order."""
    terms = schema.terms
    if isinstance(source, InMemory):
        overview = Overview.of(terms, source.rows, source.each)
    else:
        overview = source.total(partial(Overview.of, terms), "quantiles")
    layout = plan_layout(terms, overview, method.basis, knots)
    fixed = [
        term.k is not None or term.df is not None or names[0] in knots
        for term, names in zip(layout.smooths, knot_names(terms), strict=True)
    ]
    fixed[0] |= not isinstance(method, Averaging)

    def target_columns(level: int, layout: Layout, gram: Floats, budget: int) -> tuple[Floats, Floats]:
        return method.columns(level, terms.target, layout.bases[0][0], gram, budget)

    def solve_on(layout: Layout) -> tuple[Solution, Adjustment]:
        adjustment = adjust(
            source, overview, layout, noise, target_columns, shrunk=method.shrinks, fixed=fixed
        )
        known = None if sigma2 is None else sigma2 / layout.mean_weight / layout.response.spread**2
        noise_model = model_noise(source, adjustment, noise, known)
        targets = [_target(adjustment, noise_model, level) for level in range(layout.levels(terms.target.by))]
        estimates = [
            method.estimate(level, terms.target, target, noise_model.local[level][target.filled])
            for level, target in enumerate(targets)
        ]
        return Solution(
            schema,
            overview,
            adjustment.layout,
            adjustment.moments.gram,
            adjustment.moments.raw[-2],
            adjustment.joint,
            noise_model,
            targets,
            estimates,
        ), adjustment

    solution, adjustment = solve_on(layout)
    breaks = np.unique([place for estimate in solution.estimates for place in estimate.finding.breaks])
    room = (MAX_COLUMNS - solution.layout.size) // (4 * len(solution.targets))
    if 0 < len(breaks) <= min(MOST_REFITTED_BREAKS, room) and len(layout.slices) > 1 and not fixed[0]:
        # A joint fit that cannot jump hands part of the jump to any other term that it is correlated with.
        (basis,), *others = solution.layout.bases
        solution, adjustment = solve_on(replace(layout, bases=((with_jumps(basis, breaks),), *others)))
    if solution.noise.robust:
        solution = replace(
            solution, sandwich=sandwich(source, adjustment, solution.coefficients, solution.edf)
        )
    return solution, adjustment


def _target(adjustment: Adjustment, noise: NoiseModel, level: int) -> Target:
    layout, joint = adjustment.layout, adjustment.joint
    basis, block = layout.bases[0][0], joint.columns.targets[level]
    own = joint.columns.slices[block]
    return Target(
        basis,
        joint.columns.blocks[block].matrix,
        level_gram(layout, adjustment.moments, level),
        Projection.of(joint, block, noise.variance, noise.working),
        joint.coefficients[own],
        joint.penalty[own],
        float(joint.leverage[own].sum()),
        adjustment.profile.target(level, basis.cells),
    )
