"""Everything that bands, tests and the summary need, reduced to small arrays."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from addcomp.arrays import Floats
from addcomp.design.piecewise import Piecewise
from addcomp.inference.bands import Spread
from addcomp.inference.coefficients import level_map, parametric_map
from addcomp.inference.inflation import variance_inflation
from addcomp.inference.tests import TestResult, adaptive_tests
from addcomp.linear_algebra import root, solve
from addcomp.solution import Solution


@dataclass(frozen=True)
class Uncertainty:
    """The curves' errors and the parametric coefficients, in the response's units.

    Attributes
    ----------
    spreads, offsets : one entry a curve
        Its error, and the mean level of its group relative to the others.
    degrees : float
        Degrees of freedom for t quantiles.
    """

    spreads: tuple[Spread, ...]
    offsets: Floats
    names: tuple[str, ...]
    estimates: Floats
    covariance: Floats
    degrees: float

    @classmethod
    def of(cls, solution: Solution) -> "Uncertainty":
        """Follow the noise through the curves and on into the other terms' coefficients."""
        joint, noise, layout = solution.joint, solution.noise, solution.layout
        count, unit = joint.columns.nuisance_size, layout.response.spread
        errors = [estimate.error() for estimate in solution.estimates]
        # Each result is a linear function of the columns' products with the noise.
        curves = np.vstack(
            [e.smoother @ t.projection.adjusted.T for e, t in zip(errors, solution.targets, strict=True)]
        )
        names, parametric = parametric_map(layout, joint.columns, solution.gram)
        reported = np.vstack([parametric, level_map(solution.schema, layout, joint.columns, solution.totals)])
        solved = solve(solution.others_factor, reported.T).T
        leak = solved @ joint.gram[:count, count:-1]
        others = -leak @ curves
        others[:, :count] += solved
        maps = np.vstack([curves, others])
        prior = maps[:, :count] * (noise.variance * joint.penalty[:count]) @ maps[:, :count].T
        working = noise.variance * joint.gram[:-1, :-1] if noise.working is None else noise.working
        covariance = maps @ working @ maps.T
        if solution.sandwich is not None:
            robust = maps @ solution.sandwich @ maps.T
            if not errors[0].exact:
                robust = _dominating(covariance, robust, len(curves))
            covariance = robust
        covariance += prior
        factor = _scaled_root(
            covariance[np.ix_(*[np.r_[: len(curves), len(curves) + len(names) : len(maps)]] * 2)]
        )
        spreads, first = [], 0
        for level, (error, target) in enumerate(zip(errors, solution.targets, strict=True)):
            shared = Piecewise.of(target.basis, unit * target.span @ factor[first : first + len(error.rest)])
            rest = Piecewise.of(target.basis, unit * target.span @ _scaled_root(error.rest))
            spreads.append(
                Spread(
                    shared,
                    (rest, *(other * unit for other in error.others)),
                    unit * factor[len(curves) + level],
                )
            )
            first += len(error.rest)
        values = unit * reported @ solution.coefficients[:count]
        values[0] += layout.response.centre
        own = slice(len(curves), len(curves) + len(names))
        passed_on = block_diag(*(error.rest + error.passed_on for error in errors))
        biased = leak[: len(names)] @ passed_on @ leak[: len(names)].T
        shown = slice(int(layout.terms.absorbed is not None), len(names))
        return cls(
            tuple(spreads),
            values[len(names) :],
            names[shown],
            values[shown],
            unit**2 * (covariance[own, own] + biased)[shown, shown],
            float(noise.degrees),
        )


@dataclass(frozen=True)
class Checks:
    """For each curve, its tests and its variance inflation by term."""

    tests: tuple[tuple[TestResult, ...], ...]
    inflation: tuple[tuple[tuple[str, float], ...], ...]

    @classmethod
    def of(cls, solution: Solution) -> "Checks":
        """Run the tests and diagnostics."""
        joint, noise, terms = solution.joint, solution.noise, solution.layout.terms
        labels = dict(enumerate([t.label for t in terms.smooths] + [t.label for t in terms.parametric], 1))
        absorbed = None if terms.absorbed is None else terms.factor_labels[terms.absorbed]
        tests = []
        for target in solution.targets:
            sandwich = (
                None if solution.sandwich is None else target.projection.score_covariance(solution.sandwich)
            )
            tests.append(adaptive_tests(target, sandwich, noise.degrees))
        return cls(
            tuple(tests), tuple(variance_inflation(joint, t, labels, absorbed) for t in solution.targets)
        )


def _dominating(working: Floats, robust: Floats, curves: int) -> Floats:
    """Return the `robust` covariance, raised for the curves wherever the `working` one exceeds it.

    Residuals are too small where a flexible curve follows them, and a sandwich inherits that.
    """
    lacking = _scaled_root((working - robust)[:curves, :curves], working.diagonal()[:curves])
    raised = robust.copy()
    raised[:curves, :curves] += lacking @ lacking.T
    return raised


def _scaled_root(covariance: Floats, variances: Floats | None = None) -> Floats:
    """Return `root` of a covariance whose coordinates may differ greatly in scale."""
    scale = np.sqrt(np.abs(covariance.diagonal() if variances is None else variances))
    scale = np.maximum(scale, 1e-8 * scale.max()) + 1e-150
    return np.asarray(scale[:, None] * root(covariance / scale / scale[:, None], 1e-13))
