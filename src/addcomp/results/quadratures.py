"""Points and shares that stand for a curve's rows in the mean of its derivative."""

from dataclasses import replace
from functools import partial

import numpy as np

from addcomp._kernels.moments import Design
from addcomp.arrays import Codes, Floats
from addcomp.design.basis import Basis
from addcomp.inputs.constants import CHUNK_ROWS
from addcomp.inputs.rows import Rows, Source
from addcomp.inputs.terms import Smooth
from addcomp.results.sample import Sample
from addcomp.solution import Solution

NODES = (np.arange(3) + 0.5) / 3
"""Places in a cell, which with the right shares give the mean of any quadratic there."""


def quadratures(solution: Solution, sample: Sample | None) -> list[tuple[Floats, Floats]]:
    """Return the points and their shares for each curve.

    They are exact for a quadratic in each cell of the curve's pieces. For smooth curves on many rows, or on
    rows that are gone, the sub-cells' means serve instead.
    """
    if solution.quadratures is not None:
        return solution.quadratures
    if sample is None or (len(sample.x) > CHUNK_ROWS and _is_smooth(solution)):
        return [(each.marginal.values, each.centring / each.centring.sum()) for each in solution.targets]
    basis = _cells(solution)
    return _from_moments(
        basis, _moments(basis, len(solution.targets), sample.x, sample.levels, sample.weights)
    )


def with_quadratures(solution: Solution, source: Source) -> Solution:
    """Pass over rows that will not be kept, unless the curves are smooth."""
    if _is_smooth(solution):
        return solution
    basis = _cells(solution)
    of_chunk = partial(_chunk_moments, basis, len(solution.targets), solution.layout.terms.target)
    return replace(solution, quadratures=_from_moments(basis, source.total(of_chunk, "slopes")))


def _is_smooth(solution: Solution) -> bool:
    """Tell whether no derivative can change much within a sub-cell, as it does at a jump or a corner."""
    basis = solution.layout.basis
    return not (basis.jumps or basis.cuts) and all(len(each.curve.parts) == 1 for each in solution.estimates)


def _cells(solution: Solution) -> Basis:
    edges = np.concatenate([part.basis.edges for each in solution.estimates for part in each.curve.parts])
    return Basis.piecewise(np.unique(edges), 2, periodic=solution.layout.basis.periodic)


def _chunk_moments(basis: Basis, curves: int, term: Smooth, rows: Rows) -> Floats:
    levels = None if term.by is None else rows.codes[term.by]
    return _moments(basis, curves, rows.numeric[term.variables[0]], levels, rows.weights)


def _moments(basis: Basis, curves: int, x: Floats, levels: Codes | None, weights: Floats | None) -> Floats:
    """Return the weighted sums of 1, u and u**2 in each cell, shape (curves, cells, 3)."""
    design, sums = Design(len(x), 1), np.zeros((1, curves * basis.size + 3))
    design.add_smooth([basis], [x], levels, curves)
    weights = np.ones(len(x)) if weights is None else np.ascontiguousarray(weights)
    design.add_group_sums(np.zeros(len(x), np.int32), weights, sums)
    return sums[0, :-3].reshape(curves, -1, len(NODES))


def _from_moments(basis: Basis, moments: Floats) -> list[tuple[Floats, Floats]]:
    shares = moments @ np.linalg.inv(np.vander(NODES, increasing=True))
    points = (basis.edges[:-1, None] + np.diff(basis.edges)[:, None] * NODES).ravel()
    return [(points, own.ravel() / own.sum()) for own in shares]
