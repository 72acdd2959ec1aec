"""The two estimators. Each gives the target a basis, and each curve a space in which it is estimated."""

from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from addcomp.arrays import Floats
from addcomp.averaging.average import average
from addcomp.averaging.error import smooth_error
from addcomp.averaging.smooth import SmoothAverage
from addcomp.design.basis import Basis
from addcomp.design.columns import centred, smooth_columns, wave_coordinates
from addcomp.design.jumps import STEP_FREQUENCY, splines_with_given_jumps, step_columns
from addcomp.design.knots import smooth_edges
from addcomp.design.marginal import Marginal
from addcomp.design.overview import Room
from addcomp.design.piecewise import Piecewise
from addcomp.errors import AddcompError
from addcomp.estimate import Cut, Error, Estimate, Finding
from addcomp.inputs.terms import Smooth
from addcomp.linear_algebra import cholesky, independent, solve
from addcomp.projection.adjustment import CurveSpace
from addcomp.projection.joint import Policy
from addcomp.projection.shrinking import Shrinking
from addcomp.projection.target import Target
from addcomp.projection.truncating import Truncating
from addcomp.selection.chains import STEPPED
from addcomp.selection.plan import Selection
from addcomp.selection.space import Space

RELATED = 0.1
"""Terms that explain less than this share of x can take over under 1% of a jump in its curve."""


class Estimator(Protocol):
    """A way to estimate the curves of one smooth term."""

    @property
    def refinable(self) -> bool:
        """Whether the basis may get more knots."""

    def basis(self, term: Smooth, marginal: Marginal, rows: int, room: Room, edges: Floats | None) -> Basis:
        """Return a basis that holds every candidate, on the user's `edges` if there are any."""

    def space(self, term: Smooth, basis: Basis, gram: Floats, budget: int) -> CurveSpace:
        """Return one curve's space, given the basis' Gram matrix on its rows and its most dimensions."""


@dataclass(frozen=True)
class Method:
    """What a user's `method` stands for: a policy for the other terms, and an estimator of the curve."""

    policy: Policy
    estimator: Estimator

    @classmethod
    def named(cls, name: str, options: dict[str, Any], target: Smooth) -> "Method":
        """Check the name and its options. A target of fixed size is a selection among one model."""
        if name not in ("average", "select"):
            raise AddcompError(f"method must be 'average' or 'select', not {name!r}.")
        known = [option.name for option in fields(Selection) if option.init]
        if unknown := [option for option in options if name == "average" or option not in known]:
            hint = " It belongs to method='select'." if unknown[0] in known else ""
            raise AddcompError(f"{unknown[0]!r} is not an option of method={name!r}.{hint}")
        if name == "select":
            return cls(Truncating(), Selecting(Selection(**options)))
        return cls(Shrinking(), Averaging() if target.df is None else Selecting(Selection()))


@dataclass(frozen=True)
class Averaging:
    """The curve is an average over smooth and broken candidates."""

    refinable = True

    def basis(self, term: Smooth, marginal: Marginal, rows: int, room: Room, edges: Floats | None) -> Basis:
        """Return splines fine enough for any smooth candidate."""
        if edges is not None and term.period is None and term.k is None:
            return splines_with_given_jumps(edges)
        edges = smooth_edges(term, marginal, rows, target=True, most=room.cells) if edges is None else edges
        return Basis.splines(edges, periodic=term.period is not None)

    def space(self, term: Smooth, basis: Basis, gram: Floats, budget: int) -> "_Averaged":
        """Return waves that span the basis, and a step at each of its jumps."""
        waves, frequency = smooth_columns(term, [basis], [basis.size])
        matrix = np.hstack([waves, step_columns(basis)])
        frequency = np.append(frequency, [STEP_FREQUENCY] * len(basis.jumps))
        matrix = centred(matrix, gram.sum(0))
        if basis.cuts:  # A level may have no rows on one side.
            free = matrix[:, frequency == 0]
            seen = independent(free.T @ gram @ free, np.full(free.shape[1], gram.sum()))[0]
            kept = (frequency > 0) | np.isin(np.arange(len(frequency)), seen)
            matrix, frequency = matrix[:, kept], frequency[kept]
        plain = not (basis.periodic or basis.cuts or basis.jumps) and len(frequency) + 1 == basis.size
        return _Averaged(matrix, frequency, term.k is None, basis if plain else None)


@dataclass(frozen=True)
class _Averaged:
    matrix: Floats
    frequency: Floats
    may_break: bool
    spanned: Basis | None

    @cached_property
    def inverse(self) -> Floats | None:
        return None if self.spanned is None else wave_coordinates(self.spanned)

    def estimate(self, target: Target, variance: Floats) -> Estimate:
        return average(target, variance if self.may_break else None)

    def breaks(
        self, target: Target, variance: Floats, estimate: Estimate, predicted: float
    ) -> tuple[float, ...]:
        return estimate.finding.breaks


@dataclass(frozen=True)
class Selecting:
    """The curve is the projection on the model that minimises the penalised criterion."""

    selection: Selection
    refinable = False

    def basis(self, term: Smooth, marginal: Marginal, rows: int, room: Room, edges: Floats | None) -> Basis:
        """Return the basis that holds every model."""
        most = min(room.rows // 2, room.cells + 2) if term.df is None else rows
        budget = _within_k(term, min(marginal.distinct - 1, most))
        return self.selection.basis(marginal, budget=budget, period=term.period, df=term.df, edges=edges)

    def space(self, term: Smooth, basis: Basis, gram: Floats, budget: int) -> "_Selected":
        """Return an orthonormal basis of E, of dimension at most `budget` unless the term fixes it."""
        budget = _within_k(term, budget if term.df is None else term.df)
        space = self.selection.space(basis, gram, budget=budget, df=term.df)
        return _Selected(space.span, np.zeros(space.span.shape[1]), space, self.selection.collection is None)


@dataclass(frozen=True)
class _Selected:
    matrix: Floats
    frequency: Floats
    models: Space
    may_break: bool
    inverse = None

    def estimate(self, target: Target, variance: Floats) -> Estimate:
        projection = target.projection
        choice = self.models.choose(*projection.observed(), projection.variance, int(target.rows))
        curve = Piecewise.of(target.basis, target.span @ choice.coefficients)
        finding = Finding(choice.description, float(choice.model.shape[1]))
        fixed = choice.model if choice.only_model else None
        if target.basis.jumps and STEPPED in choice.description:
            finding = replace(finding, cuts=_held_cuts(target, variance))
        error = partial(_selection_error, target, choice.coefficients, fixed)
        if self.may_break and fixed is None and not (target.basis.jumps or target.basis.cuts):
            error = partial(_error_beside_average, target, choice.coefficients, variance)
        return Estimate(curve, choice.coefficients, finding, error, choice.path)

    def breaks(
        self, target: Target, variance: Floats, estimate: Estimate, predicted: float
    ) -> tuple[float, ...]:
        """Return the average's breaks, if no collection was given and another term could take over a jump."""
        return average(target, variance).finding.breaks if self.may_break and predicted > RELATED else ()


def _held_cuts(target: Target, variance: Floats) -> tuple[Cut, ...]:
    """Return the average's account of the jumps that a selected model holds."""
    cuts = (cut for cut in average(target, variance).finding.cuts if cut.reported and not cut.order)
    return tuple(cut for cut in cuts if any(cut.zone[0] < x < cut.zone[1] for x in target.basis.jumps))


def _within_k(term: Smooth, most: int) -> int:
    return max(1, most if term.k is None else min(most, term.k - 1))


def _error_beside_average(target: Target, coefficients: Floats, variance: Floats) -> Error:
    """Return the expected error of a smooth model where the curve may have jumps and corners."""
    averaged = average(target, variance)
    if len(averaged.curve.parts) == 1:
        return _selection_error(target, coefficients, None)
    error, distance = averaged.error(), coefficients - averaged.coefficients
    apart = Piecewise.of(target.basis, target.span @ coefficients) + averaged.curve * -1.0
    return replace(
        error, others=(*error.others, apart), passed_on=error.passed_on + np.outer(distance, distance)
    )


def _selection_error(target: Target, coefficients: Floats, fixed: Floats | None) -> Error:
    """Return least-squares error for a `fixed` model; else the expected error under the smooth posterior."""
    if fixed is None:
        return smooth_error(target, SmoothAverage(target, steps=True), coefficients)
    smoother = fixed @ solve(cholesky(target.projection.information), fixed).T
    return Error(smoother, np.zeros_like(smoother), exact=True)
