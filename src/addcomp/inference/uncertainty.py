"""Everything that bands, tests and the summary need, reduced to small arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.piecewise import Piecewise
from addcomp.effects.design import Effects
from addcomp.estimate import Error, Finding
from addcomp.inference.bands import Spread
from addcomp.inference.coefficients import level_map, parametric_map
from addcomp.inference.equality import equality_test
from addcomp.inference.inflation import variance_inflation
from addcomp.inference.small_sample import corrected, for_tests
from addcomp.inference.tests import TestResult, adaptive_tests
from addcomp.linear_algebra import positive_root, solve, submatrix, thin_root
from addcomp.solution import Solution
from addcomp.tolerances import NEGLIGIBLE, ROUNDING, TINY

LEVEL = 0.05
"""The level of the tests that decide what a curve is called."""


@dataclass(frozen=True)
class Uncertainty:
    """The curves' errors and the parametric coefficients, in the response's units.

    Attributes
    ----------
    spreads, offsets : one entry a curve
        Its error, and the mean level of its group relative to the others.
    degrees : float
        Degrees of freedom for the curves' t quantiles.
    own_degrees : ndarray or None
        Those of each coefficient, if they differ.
    """

    spreads: tuple[Spread, ...]
    offsets: Floats
    names: tuple[str, ...]
    estimates: Floats
    covariance: Floats
    degrees: float
    own_degrees: Floats | None = None

    @classmethod
    def of(cls, solution: Solution) -> "Uncertainty":
        """Follow the noise through the curves and on into the other terms' coefficients.

        Each result's error is a linear map of the scores ``B' (w e)``, plus its bias. The results are
        stacked: the curves' coefficients, the parametric coefficients, then the curves' heights.
        """
        layout, columns = solution.layout, solution.joint.columns
        errors, unit = solution.errors, layout.response.spread
        names, parametric = parametric_map(layout, columns, solution.gram)
        reported = np.vstack([parametric, level_map(solution.schema, layout, columns, solution.totals)])
        maps, displaced = error_maps(solution, errors, reported)
        covariance, degrees, own_degrees = _covariance(solution, maps, exact=errors[0].exact)
        size = len(maps) - len(reported)
        named, shared = slice(size, size + len(names)), np.r_[:size, size + len(names) : len(maps)]
        spreads = _spreads(solution, errors, unit * _scaled_root(submatrix(covariance, shared)))
        values = unit * reported @ solution.coefficients[: columns.nuisance_size]
        values[0] += layout.response.centre
        displaced = displaced[: len(names)]
        by_curve = np.split(
            displaced, [own.start - columns.nuisance_size for own in columns.curve_slices], 1
        )[1:]
        bias = sum(
            each @ (error.rest + error.passed_on) @ each.T
            for each, error in zip(by_curve, errors, strict=True)
        )
        shown = slice(int(bool(layout.terms.absorbed) or solution.schema.recipe.form == "Surv"), len(names))
        return cls(
            spreads,
            values[len(names) :],
            names[shown],
            values[shown],
            unit**2 * (covariance[named, named] + bias)[shown, shown],
            degrees,
            None if own_degrees is None else own_degrees[shown],
        )


def error_maps(solution: Solution, errors: list[Error], reported: Floats) -> tuple[Floats, Floats]:
    """Return the map (results, columns) from the scores to the results, and ``R H W'X``.

    A curve's error is its smoother times its adjusted scores. With ``H = (W'W + penalty)^-1``, the other
    terms' coefficients are ``H W'(z - X b)``, and the rows R of `reported` combine them. So an error in b
    displaces them by ``-R H W'X`` times that error.
    """
    joint, count = solution.joint, solution.joint.columns.nuisance_size
    pairs = zip(errors, solution.targets, strict=True)
    curves = np.vstack([error.smoother @ target.projection.adjusted.T for error, target in pairs])
    direct = solve(solution.others_factor, reported.T).T
    displaced = direct @ joint.gram[:count, count:-1]
    others = -displaced @ curves
    others[:, :count] += direct
    return np.vstack([curves, others]), displaced


def mapped_covariance(solution: Solution, maps: Floats, *, exact: bool) -> Floats:
    """Return the covariance of the results of `error_maps`."""
    return _covariance(solution, maps, exact=exact)[0]


def _covariance(solution: Solution, maps: Floats, *, exact: bool) -> tuple[Floats, float, Floats | None]:
    """Return ``M V M'`` for the `maps` M, where V is the scores' covariance plus the other terms' prior.

    With it come the degrees of freedom of the curves, and of each later result if they differ.
    """
    joint, noise, count = solution.joint, solution.noise, solution.joint.columns.nuisance_size
    working = noise.variance * joint.gram[:-1, :-1] if noise.working is None else noise.working
    covariance, degrees, own_degrees = maps @ working @ maps.T, float(noise.degrees), None
    if solution.sandwich is not None:
        robust = maps @ solution.sandwich @ maps.T
        if solution.correction is not None:
            robust, degrees, own_degrees = corrected(solution, maps, covariance, robust if exact else None)
        covariance = robust if exact else _dominating(covariance, robust, len(joint.columns) - count)
    prior = maps[:, :count] * (noise.variance * joint.penalty[:count]) @ maps[:, :count].T
    return covariance + prior, degrees, own_degrees


def _spreads(solution: Solution, errors: list[Error], factor: Floats) -> tuple[Spread, ...]:
    """Return each curve's error, given a root of the covariance of the curves' coefficients and heights."""
    columns, unit = solution.joint.columns, solution.layout.response.spread
    spreads, heights = [], factor[len(columns) - columns.nuisance_size :]
    for error, estimate, target, own, height in zip(
        errors, solution.estimates, solution.targets, columns.curve_slices, heights, strict=True
    ):
        rows = slice(own.start - columns.nuisance_size, own.stop - columns.nuisance_size)
        shared = Piecewise.of(target.basis, target.span @ factor[rows])
        rest = Piecewise.of(target.basis, unit * target.span @ _scaled_root(error.rest))
        # Beside a given cut, a narrow peak in the error is real.
        bulk = np.ptp(np.interp((0.05, 0.95), target.shares, target.marginal.values))
        reach = 0.0 if error.exact or target.basis.cuts else float(bulk / (estimate.finding.edf + 2))
        spreads.append(Spread(shared, (rest, *(other * unit for other in error.others)), height, reach))
    return tuple(spreads)


@dataclass(frozen=True)
class Checks:
    """For each curve, its tests and its variance inflation by term; and the test that all are `equal`."""

    tests: tuple[tuple[TestResult, ...], ...]
    inflation: tuple[tuple[tuple[str, float], ...], ...]
    equal: TestResult | None
    name_the_kind: bool = True

    def finding(self, index: int, found: Finding) -> Finding:
        """Name an unbroken average as its tests do: flat or linear, unless they reject that.

        Fits that were saved without `name_the_kind` keep the name of their heaviest kind.
        """
        if not (self.name_the_kind and found.weights) or found.breaks or any(cut.given for cut in found.cuts):
            return found
        standing = [test.hypothesis for test in self.tests[index] if test.pvalue > LEVEL]
        return replace(
            found, description="flat" if "zero" in standing else "linear" if standing else "smooth"
        )

    @classmethod
    def of(cls, solution: Solution) -> "Checks":
        """Run the tests and diagnostics."""
        joint, terms = solution.joint, solution.layout.terms
        labels = dict(enumerate([t.label for t in terms.smooths] + [t.label for t in terms.parametric], 1))
        absorbed = " + ".join(term.label for term in Effects.of(terms).terms) if terms.absorbed else None
        local: Sequence[Floats | None] = solution.noise.independent or [None for _ in solution.targets]
        tests = [
            adaptive_tests(target, *for_tests(solution, target), own)
            for target, own in zip(solution.targets, local, strict=True)
        ]
        return cls(
            tuple(tests),
            tuple(variance_inflation(joint, t, labels, absorbed) for t in solution.targets),
            equality_test(solution) if len(solution.targets) > 1 else None,
        )


def _dominating(working: Floats, robust: Floats, curves: int) -> Floats:
    """Return the `robust` covariance, raised for the curves wherever the `working` one exceeds it.

    Residuals are too small where a flexible curve follows them, and a sandwich inherits that.
    """
    own, other = working[:curves, :curves], robust[:curves, :curves]
    scale = _scales(own.diagonal())
    unit = np.outer(1 / scale, 1 / scale)
    lacking = scale[:, None] * positive_root((own - other) * unit, (own + other) * unit, NEGLIGIBLE)
    raised = robust.copy()
    raised[:curves, :curves] += lacking @ lacking.T
    return raised


def _scaled_root(covariance: Floats) -> Floats:
    """Return `root` of a covariance whose coordinates may differ greatly in scale."""
    scale = _scales(covariance.diagonal())
    return np.asarray(scale[:, None] * thin_root(covariance / scale / scale[:, None], ROUNDING / 10))


def _scales(variances: Floats) -> Floats:
    scale = np.sqrt(np.abs(variances))
    return np.asarray(np.maximum(scale, NEGLIGIBLE / 10 * scale.max()) + TINY**0.5)
