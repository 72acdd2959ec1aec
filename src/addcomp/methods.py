"""The two estimators behind one interface: a basis for the target, its columns, and the estimate."""

from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

import numpy as np

from addcomp.arrays import Floats
from addcomp.averaging.average import average
from addcomp.averaging.error import smooth_error
from addcomp.averaging.smooth import SmoothAverage
from addcomp.design.basis import Basis
from addcomp.design.columns import centred, smooth_columns
from addcomp.design.jumps import STEP_FREQUENCY, step_columns
from addcomp.design.knots import smooth_edges
from addcomp.design.marginal import Marginal
from addcomp.design.overview import Room
from addcomp.design.piecewise import Piecewise
from addcomp.errors import AddcompError
from addcomp.estimate import Error, Estimate, Finding
from addcomp.inputs.terms import Smooth
from addcomp.linear_algebra import cholesky, solve
from addcomp.projection.target import Target
from addcomp.selection.plan import Selection
from addcomp.selection.space import Space


class Averaging:
    """``method="average"``: the other terms are shrunk, and the curve is an average."""

    shrinks = True

    def basis(self, term: Smooth, marginal: Marginal, rows: int, room: Room, edges: Floats | None) -> Basis:
        """Return splines fine enough for any smooth candidate."""
        edges = smooth_edges(term, marginal, rows, target=True, most=room.cells) if edges is None else edges
        return Basis.splines(edges, periodic=term.period is not None)

    def columns(
        self, level: int, term: Smooth, basis: Basis, gram: Floats, budget: int
    ) -> tuple[Floats, Floats]:
        """Return the target's centred columns and their frequencies."""
        matrix, frequency = smooth_columns(term, [basis], [basis.size])
        if term.k is None and not basis.periodic and (steps := step_columns(basis)).size:
            matrix = np.hstack([matrix, steps])
            frequency = np.append(frequency, [STEP_FREQUENCY] * steps.shape[1])
        return centred(matrix, gram.sum(0)), frequency

    def estimate(self, level: int, term: Smooth, target: Target, variance: Floats) -> Estimate:
        """Return the average. An upper limit on the dimension rules out pieces."""
        return average(target, variance if term.k is None else None)


@dataclass(frozen=True)
class Selecting:
    """``method="select"``: the other terms are truncated, and the curve is one model's projection."""

    selection: Selection
    shrinks: bool
    spaces: dict[int, Space] = field(default_factory=dict)

    def basis(self, term: Smooth, marginal: Marginal, rows: int, room: Room, edges: Floats | None) -> Basis:
        """Return the basis that holds every model."""
        budget = _budget(
            term, min(marginal.distinct - 1, min(room.rows // 2, room.cells + 2) if term.df is None else rows)
        )
        return self.selection.basis(marginal, budget=budget, period=term.period, df=term.df, edges=edges)

    def columns(
        self, level: int, term: Smooth, basis: Basis, gram: Floats, budget: int
    ) -> tuple[Floats, Floats]:
        """Return an orthonormal basis of E, of dimension at most `budget` unless the term fixes it."""
        budget = _budget(term, budget if term.df is None else term.df)
        self.spaces[level] = space = self.selection.space(basis, gram, budget=budget, df=term.df)
        return space.span, np.zeros(space.span.shape[1])

    def estimate(self, level: int, term: Smooth, target: Target, variance: Floats) -> Estimate:
        """Return the projection of Y on the model that minimises the penalised criterion."""
        projection = target.projection
        choice = self.spaces[level].choose(*projection.observed(), projection.variance, int(target.rows))
        curve = Piecewise.of(target.basis, target.span @ choice.coefficients)
        finding = Finding(choice.description, float(choice.model.shape[1]))
        fixed = choice.model if choice.only_model else None
        error = partial(_selection_error, target, choice.coefficients, fixed)
        return Estimate(curve, choice.coefficients, finding, error, choice.path)


Method = Averaging | Selecting


def method_named(name: str, options: dict[str, Any], target: Smooth) -> Method:
    """Return the estimator that a user's `method` and its options ask for."""
    if name not in ("average", "select"):
        raise AddcompError(f"method must be 'average' or 'select', not {name!r}.")
    known = [option.name for option in fields(Selection) if option.init]
    if unknown := [option for option in options if name == "average" or option not in known]:
        hint = " It belongs to method='select'." if unknown[0] in known else ""
        raise AddcompError(f"{unknown[0]!r} is not an option of method={name!r}.{hint}")
    if name == "average" and target.df is None:
        return Averaging()
    return Selecting(Selection(**options), shrinks=name == "average")


def _budget(term: Smooth, most: int) -> int:
    return max(1, most if term.k is None else min(most, term.k - 1))


def _selection_error(target: Target, coefficients: Floats, fixed: Floats | None) -> Error:
    """Return least-squares error for a `fixed` model; else the expected error under the smooth posterior."""
    if fixed is None:
        return smooth_error(target, SmoothAverage(target), coefficients)
    smoother = fixed @ solve(cholesky(target.projection.information), fixed).T
    return Error(smoother, np.zeros_like(smoother), exact=True)
