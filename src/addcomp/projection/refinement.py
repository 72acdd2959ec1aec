"""More knots where the residuals, of the response or of the exposure, show that a term cannot follow them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from addcomp._kernels.moments import SUBCELLS
from addcomp.arrays import Floats, Indices, Mask
from addcomp.design.basis import Basis
from addcomp.design.jumps import on_edges
from addcomp.design.layout import Layout
from addcomp.design.overview import Overview
from addcomp.limits import MAX_CELLS, MAX_COLUMNS
from addcomp.moments.profile import Profile, Totals
from addcomp.projection.features import fastest_cycle, steps
from addcomp.tolerances import TINY

RESPONSE, EXPOSURE = range(2)
"""The first axis of arrays that hold both kinds of residual."""

MOST_CELLS, MOST_SURFACE_COLUMNS = 512, 800
"""What a curve other than the target, and a surface, may reach unasked."""

PARTS = 4
"""Parts into which an ill-fitted cell is split."""

CELL_THRESHOLDS = {PARTS: 26.0, SUBCELLS: 50.0}
"""For a cell in so many parts, the chi-square that noise exceeds about once in 30,000."""

SUGGESTIVE, WIDESPREAD = 3.0, 6.0
"""Standard deviations of a term's whole chi-square from which a cycle is sought, and misfit is everywhere."""

STANDS_OUT = 6.0
"""A cell whose chi-square is this many times its term's median holds a feature of its own, such as a step."""

MATERIAL = 0.003
"""Share of either sum of squares that more knots must stand to explain, to be worth another pass."""

LEAK = 0.2
"""Or the bias, in standard errors of the curve, that the two misfits together could cause."""

CELLS_A_CYCLE = 5
"""Cubic splines then miss 0.5% of a wave's amplitude."""

TIED, GROUP_LEVEL = 1.1, 0.3
"""Rows a value, and the correlation of the exposure's residual among them, from which they are groups."""

VALUES_A_CELL = {"cycle": 2, "independent": 3, "groups": 8, "time": 30}
"""The fewest distinct values in a new cell. Along time, or over groups that share an exposure, noise looks
like misfit at every scale, and following it all would leave nothing of x. Thirty days a cell keep the
standard error of a daily series within about a tenth of that with seven degrees of freedom a year."""


@dataclass(frozen=True)
class _Misfit:
    """For one term and both residuals: the `suspect` and the `isolated` cells, shape (2, cells).

    Either residual may be `cyclic`, and the term's values may be `grouped` with those of the exposure.
    """

    suspect: Mask
    isolated: Mask
    cyclic: Mask
    grouped: bool


@dataclass(frozen=True)
class Evidence:
    """The residuals' `profile`, the `variance` of the noise in a local mean, and the `exhausted` terms."""

    profile: Profile
    variance: float
    exhausted: frozenset[int]


def refine(layout: Layout, overview: Overview, evidence: Evidence, fixed: Sequence[bool]) -> Layout | None:
    """Return a layout with more knots, or None if no term that is not `fixed` needs them."""
    bases, room, changed = list(layout.bases), MAX_COLUMNS - layout.size, False
    unique = [
        max(overview.marginals[v, term.period].unique for v in term.variables) for term in layout.smooths
    ]
    misfits = dict(_misfits(evidence, overview.rows / np.array(unique), fixed))
    surfaces = {index for index in evidence.exhausted if len(bases[index]) == 2 and not fixed[index]}
    for index in sorted(surfaces.union(i for i in misfits if len(bases[i]) == 1 or misfits[i].suspect.any())):
        levels = layout.levels(layout.smooths[index].by)
        if len(bases[index]) == 2:
            finer = _finer_surface(bases[index], int(np.count_nonzero(evidence.profile.totals[index][:, 0])))
        else:
            (basis,), totals = bases[index], Totals(*evidence.profile.totals[index].T)
            most = min(MOST_CELLS if index else MAX_CELLS, basis.cells + room // levels)
            places = _even_places(_parts(layout, index, overview, totals, misfits[index]), most)
            if index and len(close := _close_to_steps(layout, index, overview, evidence)) <= most - len(
                places
            ):
                places = np.unique(np.append(places, close).round(9))
            edges = np.unique(np.interp(places, np.arange(basis.cells + 1), basis.edges))
            finer = (on_edges(basis, edges),)
        cost = levels * (prod(each.size for each in finer) - prod(each.size for each in bases[index]))
        if 0 < cost <= room:
            bases[index], room, changed = finer, room - cost, True
    return replace(layout, bases=tuple(bases)) if changed else None


def _misfits(evidence: Evidence, ties: Floats, fixed: Sequence[bool]) -> Iterator[tuple[int, _Misfit]]:
    """Yield the terms that have a misfit which is both significant and large enough to matter.

    `ties` holds each term's rows a distinct value. Where the exposure belongs to those values rather than
    to the rows, noise alone can multiply the chi-squares by as much.
    """
    profile, rows = evidence.profile, evidence.profile.overall.count
    cells = np.array([len(table) // SUBCELLS for table in profile.totals])
    starts, chi_squares = cells.cumsum() - cells, [_chi_squares(evidence, parts) for parts in CELL_THRESHOLDS]
    _, exposure, filled = np.add.reduceat(chi_squares[-1], starts, axis=1)
    grouped = (ties > TIED) & ((exposure / filled - 1 > GROUP_LEVEL * (ties - 1)) | (starts == 0))
    design_effect = np.where(grouped, ties, 1).repeat(cells)
    scores, suspect, excess, widespread = [], [], [], []
    for (parts, threshold), table in zip(CELL_THRESHOLDS.items(), chi_squares, strict=True):
        score, filled = table[:2] / design_effect, table[2]
        score[EXPOSURE, : cells[0]] = 0  # The exposure is a function of the target's own variable.
        excess.append(np.add.reduceat(score - filled, starts, axis=1))
        widespread.append(excess[-1] > WIDESPREAD * np.sqrt(2 * np.add.reduceat(filled, starts)))
        marked = (score > threshold) | (widespread[-1].repeat(cells, 1) & (score - filled > np.sqrt(parts)))
        suspect.append(marked & (filled > 2))
        scores.append(score / threshold)
    marks, largest = np.any(suspect, 0), np.maximum(np.max(excess, 0), 0) * design_effect[starts]
    marks &= ((largest > MATERIAL * rows) | (largest.prod(0) > LEAK**2 * rows)).repeat(cells, 1)
    # A cycle is one peak in the spectrum, which shows long before it moves a chi-square of many parts.
    totals = np.add.reduceat(chi_squares[0], starts, axis=1)
    cyclic = (
        totals[:2] - totals[2] > np.maximum(SUGGESTIVE * np.sqrt(2 * totals[2]), MATERIAL * rows)
    ) | np.any(widespread, 0)
    cyclic[EXPOSURE, 0] = False
    for index in np.flatnonzero(
        (np.logical_or.reduceat(marks.any(0), starts) | cyclic.any(0)) & ~np.array(fixed)
    ).tolist():
        own = slice(starts[index], starts[index] + cells[index])
        worst = np.max(scores, 0)[:, own]
        isolated = marks[:, own] & (worst > np.maximum(STANDS_OUT * np.median(worst, 1, keepdims=True), 1))
        yield index, _Misfit(marks[:, own], isolated, cyclic[:, index], grouped[index])


def _chi_squares(evidence: Evidence, parts: int) -> Floats:
    """Return, for all terms' cells in so many `parts`, both chi-squares and the parts filled: (3, cells).

    A part adds ``total**2 / var(total)``. For the response that variance is at least the part's own sum of
    squared scores, so that heavy tails and unequal noise do not count.
    """
    overall, finest = evidence.profile.overall, np.concatenate(evidence.profile.totals).T
    sums = Totals(*(finest.reshape(len(finest), -1, SUBCELLS // parts) @ np.ones(SUBCELLS // parts)))
    response = sums.total**2 / (np.maximum(sums.total_variance, evidence.variance * sums.weight) + TINY)
    exposure = sums.exposure**2 / (overall.exposure_variance / overall.weight * sums.weight + TINY)
    return np.asarray(np.array([response, exposure, sums.weight > 0]).reshape(3, -1, parts) @ np.ones(parts))


def _parts(layout: Layout, index: int, overview: Overview, totals: Totals, misfit: _Misfit) -> Indices:
    """Return the number of parts that each cell of a curve needs: for a feature, a cycle, or all misfit."""
    term, (basis,) = layout.smooths[index], layout.bases[index]
    weight = totals.weight.reshape(-1, basis.cells, SUBCELLS).sum((0, 2))
    marginal = overview.marginals[term.variables[0], term.period]
    values, suspect = marginal.unique * weight / weight.sum(), misfit.suspect
    fewest = VALUES_A_CELL["independent"] * marginal.unique / overview.rows
    if term.period is None and term.variables[0] in overview.times:
        fewest, suspect = VALUES_A_CELL["time"], suspect[EXPOSURE:]
    elif misfit.grouped:
        fewest = VALUES_A_CELL["groups"]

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
    return np.asarray(np.maximum(parts, 1), dtype=np.intp)


def _even_places(parts: Indices, most: int) -> Floats:
    """Return the new edges, counted in old cells, that split each cell into its `parts`; at `most` in all."""
    while parts.sum() > max(most, len(parts)):
        parts = np.minimum(parts, parts.max() - 1)
    return np.interp(np.arange(parts.sum() + 1), np.append(0, parts.cumsum()), np.arange(len(parts) + 1))


def _close_to_steps(layout: Layout, index: int, overview: Overview, evidence: Evidence) -> Floats:
    """Return edges, counted in old cells, that split the sub-cells around each step.

    Halving cells until no misfit shows would stop too soon: what is left is then too small to see in
    either residual, yet the product of the two can be a standard error of the curve.
    """
    term, cells, overall = layout.smooths[index], layout.bases[index][0].cells, evidence.profile.overall
    values = overview.marginals[term.variables[0], term.period].unique / overall.weight
    places = [np.empty(0)]
    for table in evidence.profile.totals[index].reshape(-1, cells * SUBCELLS, len(Totals._fields)):
        totals = Totals(*table.T)
        noise = np.maximum(totals.total_variance / (totals.weight + TINY), evidence.variance)
        found = np.union1d(
            steps(totals.total, totals.weight, noise),
            steps(totals.exposure, totals.weight, overall.exposure_variance / overall.weight),
        )
        for before in found.tolist():
            parts = int(np.clip(values * totals.weight[before] / VALUES_A_CELL["cycle"], 1, PARTS))
            places.append((before + np.arange(-parts, 3 * parts + 1) / parts) / SUBCELLS)
    return np.concatenate(places).clip(0, cells)


def _finer_surface(margins: tuple[Basis, ...], places: int) -> tuple[Basis, ...]:
    """Double the cells of each margin, as far as the `places` with data and `MOST_SURFACE_COLUMNS` allow."""
    most = int(np.sqrt(min(MOST_SURFACE_COLUMNS, places / VALUES_A_CELL["cycle"]))) - 3

    def finer(basis: Basis) -> Basis:
        edges = np.linspace(0, basis.cells, 1 + max(min(2 * basis.cells, most), basis.cells))
        return Basis.splines(np.interp(edges, np.arange(basis.cells + 1), basis.edges))

    return tuple(map(finer, margins))
