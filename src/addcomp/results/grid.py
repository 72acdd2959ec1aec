"""The points at which a curve is reported when none are given."""

from dataclasses import replace

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.marginal import Marginal
from addcomp.errors import AddcompError
from addcomp.projection.target import Target
from addcomp.results.model import Curve, Model
from addcomp.results.stretches import Stretch, joined, spread_over, stretches_of
from addcomp.solution import Solution

GRID = 200
"""Points of a curve when none are given."""

DRAWN = 300
"""Points of a drawn curve, beside those that resolve its cells."""


def with_stretches(model: Model, solution: Solution) -> Model:
    """Note where each curve has its rows, if wide gaps part them."""
    term = model.layout.terms.target
    if term.period is not None:
        return model
    marginal = solution.overview.marginals[term.variables[0], None]
    curves = (
        replace(curve, stretches=_stretches(curve, *_sample(marginal, target)))
        for curve, target in zip(model.curves, solution.targets, strict=True)
    )
    return replace(model, curves=tuple(curves))


def _sample(marginal: Marginal, target: Target) -> tuple[Floats, Floats]:
    """Return values of x that stand for one curve's rows, and about how many rows each stands for.

    The `marginal` is of all levels together, and thinned in a large sample. So take its values in the
    curve's filled sub-cells, and the mean of any filled sub-cell in which it has none.
    """
    edges, counts = target.basis.edges, target.tallies.count
    subcell = np.interp(marginal.values, edges, np.linspace(0, len(counts), len(edges))).astype(np.intp)
    subcell = np.minimum(subcell, len(counts) - 1)
    found, own = np.bincount(subcell, minlength=len(counts)), counts[subcell] > 0
    missed = found[target.filled] == 0
    return (
        np.append(marginal.values[own], target.marginal.values[missed]),
        np.append((counts[subcell] / found[subcell])[own], counts[target.filled[missed]]),
    )


def _stretches(curve: Curve, values: Floats, rows: Floats) -> tuple[Stretch, ...]:
    # In a large sample a level's ends are only bounds, and one may lie beyond a gap, with no rows.
    points, index = np.unique(np.append(values.clip(*curve.ends), curve.ends), return_inverse=True)
    found = stretches_of(points, np.bincount(index, np.append(rows, [0, 0])).astype(np.float64))
    return () if len(found) == 1 else tuple(stretch for stretch in found if stretch.rows)


def occupied(curve: Curve) -> tuple[Stretch, ...]:
    """Return the curve's stretches, or its whole range as one."""
    return curve.stretches or (Stretch(*curve.ends, float(curve.counts.sum())),)


def curve_points(curve: Curve) -> Floats:
    """Return points over the curve's range, few of them in wide gaps."""
    return spread_over(occupied(curve), GRID)


def shared_points(first: Curve, second: Curve, subject: str) -> Floats:
    """Return points over the range that two curves have in common. `subject` names them in an error."""
    one, other = occupied(first), occupied(second)
    low, high = max(one[0].low, other[0].low), min(one[-1].high, other[-1].high)
    if low >= high:
        raise AddcompError(
            f"{subject} do not overlap, so the data show no difference between the curves. To compare them "
            "where at least one is extrapolated, give the points as at=."
        )
    clipped = (Stretch(max(s.low, low), min(s.high, high), s.rows) for s in (*one, *other))
    return spread_over(joined(s for s in clipped if s.low <= s.high), GRID)


def drawing_points(curve: Curve) -> Floats:
    """Return points that resolve every cell of a curve, with one on each side of any jump."""
    points = [spread_over(occupied(curve), DRAWN)]
    for part in curve.function.parts:
        edges = part.basis.edges
        middles = edges[:-1] + np.diff(edges) / 2
        points += [edges, middles if part.basis.is_spline else edges[1:] - 1e-6 * np.diff(edges)]
    x = np.concatenate(points)
    for low, high in (cut.zone for cut in curve.finding.cuts if cut.given):
        x = np.append(x[(x < low) | (high < x)], [low, high])  # between these the splines do their jumping
    return np.unique(x.clip(points[0][0], points[0][-1]))
