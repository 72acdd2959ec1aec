"""More knots for the terms that have a misfit."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from addcomp._kernels.moments import SUBCELLS
from addcomp.arrays import Floats, Indices, Mask
from addcomp.design.basis import Basis
from addcomp.design.few_values import MOST_VALUES, value_edges
from addcomp.design.jumps import on_edges
from addcomp.design.layout import Layout
from addcomp.design.overview import Overview
from addcomp.limits import MAX_CELLS, MAX_COLUMNS
from addcomp.moments.profile import Totals
from addcomp.projection.features import fastest_cycle, steps
from addcomp.projection.misfit import EXPOSURE, MATERIAL, PARTS, RESPONSE, Evidence, Misfit, misfits_of
from addcomp.tolerances import TINY

MOST_CELLS, MOST_SURFACE_COLUMNS = 512, 800
"""What a curve other than the target, and a surface, may reach unasked."""

CELLS_A_CYCLE = 5
"""Cubic splines then miss 0.5% of a wave's amplitude."""

VALUES_A_CELL = {"cycle": 2, "independent": 3, "groups": 8, "time": 30}
"""The fewest distinct values in a new cell. Along time, or over groups that share an exposure, noise looks
like misfit at every scale, and following it all would leave nothing of x. Thirty days a cell keep the
standard error of a daily series within about a tenth of that with seven degrees of freedom a year."""


def refine(layout: Layout, overview: Overview, evidence: Evidence, fixed: Sequence[bool]) -> Layout | None:
    """Return a layout with more knots, or None if no term that is not `fixed` needs them."""
    bases, room, changed = list(layout.bases), MAX_COLUMNS - layout.size, False
    unique = [
        max(overview.marginals[v, term.period].unique for v in term.variables) for term in layout.smooths
    ]
    target = layout.terms.target
    by_group = overview.marginals[target.variables[0], target.period].has_groups
    fixed = [given or _is_saturated(layout, index, overview) for index, given in enumerate(fixed)]
    misfits = dict(misfits_of(evidence, overview.rows / np.array(unique), fixed, by_group=by_group))
    surfaces = {index for index in evidence.exhausted if len(bases[index]) == 2 and not fixed[index]}
    for index in sorted(surfaces.union(i for i in misfits if len(bases[i]) == 1 or misfits[i].suspect.any())):
        levels = layout.levels(layout.smooths[index].by)
        if len(bases[index]) == 2:
            finer = _finer_surface(bases[index], int(np.count_nonzero(evidence.profile.totals[index][:, 0])))
        else:
            (basis,), totals = bases[index], Totals(*evidence.profile.totals[index].T)
            most = min(MOST_CELLS if index else MAX_CELLS, basis.cells + room // levels)
            places = _even_places(_parts(layout, index, overview, totals, misfits[index]), most)
            close = _close_to_steps(layout, index, overview, evidence, misfits[index]) if index else ()
            if len(close) <= most - len(places):
                places = np.unique(np.append(places, close).round(9))
            edges = np.unique(np.interp(places, np.arange(basis.cells + 1), basis.edges))
            edges = edges if len(places) > len(basis.edges) else basis.edges
            edges = _or_each_value(edges, layout, index, overview, misfits[index], most)
            if edges is basis.edges:
                continue
            finer = (on_edges(basis, edges),)
        cost = levels * (prod(each.size for each in finer) - prod(each.size for each in bases[index]))
        if 0 < cost <= room:
            bases[index], room, changed = finer, room - cost, True
    return replace(layout, bases=tuple(bases)) if changed else None


def _or_each_value(
    edges: Floats, layout: Layout, index: int, overview: Overview, misfit: Misfit, most: int
) -> Floats:
    """Return an edge at each of a covariate's few values, if the response misfits widely or `edges` near it.

    That reaches what small cells hide, and spares the rounds that would lead there.
    """
    term, (basis,) = layout.smooths[index], layout.bases[index]
    values = overview.value_edges(term, layout.levels(term.by)) if index and not basis.cuts else None
    if values is None or not len(basis.edges) < len(values) <= most + 1:
        return edges
    near = edges is not basis.edges and len(values) <= 2 * len(edges)
    return values if near or misfit.cyclic[RESPONSE] else edges


def _is_saturated(layout: Layout, index: int, overview: Overview) -> bool:
    """Tell whether a covariate's curve has a knot at each of its values, and so can follow anything."""
    term, bases = layout.smooths[index], layout.bases[index]
    marginal = overview.marginals[term.variables[0], term.period]
    few = index > 0 and len(bases) == 1 and marginal.distinct <= MOST_VALUES
    return few and np.array_equal(bases[0].edges, value_edges(term, marginal))


def _parts(layout: Layout, index: int, overview: Overview, totals: Totals, misfit: Misfit) -> Indices:
    """Return the number of parts that each cell of a curve needs: for a feature, a cycle, or all misfit."""
    term, (basis,) = layout.smooths[index], layout.bases[index]
    weight = totals.weight.reshape(-1, basis.cells, SUBCELLS).sum((0, 2))
    marginal = overview.marginals[term.variables[0], term.period]
    values, suspect = marginal.unique * weight / weight.sum(), misfit.suspect
    fewest, least = VALUES_A_CELL["independent"] * marginal.unique / overview.rows, np.ones(basis.cells)
    if term.period is None and term.variables[0] in overview.times:
        fewest, suspect = VALUES_A_CELL["time"], suspect[EXPOSURE:]
    elif misfit.grouped:
        fewest = VALUES_A_CELL["groups"]
    elif misfit.exhausted:
        least = np.minimum(np.rint(values / VALUES_A_CELL["cycle"]), 2)

    def in_any_level(marks: Mask) -> Mask:
        return np.asarray(marks.reshape(-1, basis.cells).any(0))

    parts = np.where(in_any_level(suspect), np.minimum(values // fewest, PARTS), 1)
    if index:
        parts[in_any_level(misfit.isolated)] = PARTS
    elif (parts > 1).mean() <= 0.5:  # The target's local features belong to the estimator.
        parts[:] = 1
    for total in np.array([totals.total, totals.exposure])[misfit.cyclic]:
        wanted = CELLS_A_CYCLE * fastest_cycle(basis.edges, total) * np.diff(basis.edges)
        parts = np.maximum(parts, np.minimum(np.rint(wanted), values // VALUES_A_CELL["cycle"]))
    return np.asarray(np.maximum(parts, least).clip(1), dtype=np.intp)


def _even_places(parts: Indices, most: int) -> Floats:
    """Return the new edges, counted in old cells, that split each cell into its `parts`; at `most` in all."""
    while parts.sum() > max(most, len(parts)):
        parts = np.minimum(parts, parts.max() - 1)
    return np.interp(np.arange(parts.sum() + 1), np.append(0, parts.cumsum()), np.arange(len(parts) + 1))


def _close_to_steps(
    layout: Layout, index: int, overview: Overview, evidence: Evidence, misfit: Misfit
) -> Floats:
    """Return edges, counted in old cells, that split the sub-cells around each step.

    Halving cells until no misfit shows would stop too soon: what is left is then too small to see in
    either residual, yet the product of the two can be a standard error of the curve.
    """
    term, cells, overall = layout.smooths[index], layout.bases[index][0].cells, evidence.profile.overall
    values = overview.marginals[term.variables[0], term.period].unique / overall.weight
    places, least = [np.empty(0)], 0.0 if misfit.suspect.any() else MATERIAL * overview.rows
    for table in evidence.profile.totals[index].reshape(-1, cells * SUBCELLS, len(Totals._fields)):
        totals = Totals(*table.T)
        noise = np.maximum(totals.total_variance / (totals.weight + TINY), evidence.variance)
        variances = np.array([noise, np.full(len(noise), overall.exposure_variance / overall.weight)])
        residuals, plain = np.array([totals.total, totals.exposure]), ~misfit.rough
        for before in steps(residuals[plain], totals.weight, variances[plain], least).tolist():
            parts = int(np.clip(values * totals.weight[before], 1, 2 * PARTS))
            places.append((before + np.arange(-parts, 3 * parts + 1) / parts) / SUBCELLS)
    return np.concatenate(places).clip(0, cells)


def _finer_surface(margins: tuple[Basis, ...], places: int) -> tuple[Basis, ...]:
    """Double the cells of each margin, as far as the `places` with data and `MOST_SURFACE_COLUMNS` allow."""
    most = int(np.sqrt(min(MOST_SURFACE_COLUMNS, places / VALUES_A_CELL["cycle"]))) - 3

    def finer(basis: Basis) -> Basis:
        edges = np.linspace(0, basis.cells, 1 + max(min(2 * basis.cells, most), basis.cells))
        return Basis.splines(np.interp(edges, np.arange(basis.cells + 1), basis.edges))

    return tuple(map(finer, margins))
