"""Where the residuals, of the response or of the exposure, show that a term cannot follow them.

Arrays have the cells of all smooth terms along their last axis, or one entry a term.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from addcomp._kernels.moments import SUBCELLS
from addcomp.arrays import Floats, Indices, Mask
from addcomp.moments.profile import Profile, Totals
from addcomp.tolerances import TINY

RESPONSE, EXPOSURE = range(2)
"""The first axis of arrays that hold both kinds of residual."""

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

HIDING = 0.03
"""That of the exposure's, if its misfit is spread out. A confounder cannot hide behind less.

A bias of a third of a standard error would show in the response's residuals, at two.
"""

LEAK, LEAK_EVIDENCE = 0.2, 2.5
"""Or the bias that the two misfits cause together: in standard errors of the curve, and in its own."""

ROUGH, ROUGH_CELLS = 2.0, 32
"""A misfit is rough if sub-cells show this many times as much of it as `PARTS` do; and cells that end it.

The ratio is 4 for the effects of many groups, and 1.3 for a random walk. Such misfit is noise, and following
all of it would leave nothing of x. If x belongs to groups too, only a leak starts it.
"""

TIED, GROUP_LEVEL = 1.1, 0.3
"""Rows a value, and the correlation of the exposure's residual among them, from which they are groups."""


@dataclass(frozen=True)
class Misfit:
    """For one term and both residuals: the `suspect` and the `isolated` cells, shape (2, cells).

    Either residual may be `cyclic` or `rough`, and the term's values may be `grouped` with the exposure's.
    An `exhausted` term needs more cells everywhere, though they hold too few rows to show it.
    """

    suspect: Mask
    isolated: Mask
    cyclic: Mask
    rough: Mask
    grouped: bool
    exhausted: bool


@dataclass(frozen=True)
class Evidence:
    """The residuals' `profile`, the `variance` of the noise in a local mean, and sets as in `ExposureFit`."""

    profile: Profile
    variance: float
    predictive: frozenset[int]
    exhausted: frozenset[int]


def misfits_of(
    evidence: Evidence, ties: Floats, fixed: Sequence[bool], *, by_group: bool
) -> Iterator[tuple[int, Misfit]]:
    """Yield the terms that have a misfit which is both significant and large enough to matter.

    `ties` holds each term's rows a distinct value. Where the exposure belongs to those values rather than
    to the rows, noise alone can multiply the chi-squares by as much. `by_group` says that the exposure
    belongs to groups of some kind.
    """
    rows = float(evidence.profile.overall.count)
    cells = np.array([len(table) // SUBCELLS for table in evidence.profile.totals])
    starts, chi_squares = cells.cumsum() - cells, [_chi_squares(evidence, parts) for parts in CELL_THRESHOLDS]
    coarse, (_, exposure, filled, _) = (np.add.reduceat(table, starts, axis=1) for table in chi_squares)
    grouped = (ties > TIED) & ((exposure / filled - 1 > GROUP_LEVEL * (ties - 1)) | (starts == 0))
    design_effect = np.where(grouped, ties, 1)
    views = [
        _View.of(table, parts, design_effect, cells)
        for table, parts in zip(chi_squares, CELL_THRESHOLDS, strict=True)
    ]
    marks, worst = views[0].suspect | views[1].suspect, np.maximum(views[0].score, views[1].score)
    shares = np.maximum(views[0].excess, views[1].excess).clip(0) * design_effect / rows
    leaks = np.any([_leaks(table, marks.any(0), starts, rows) for table in chi_squares], 0)
    marks &= ((shares > MATERIAL) | (shares.prod(0) * rows > LEAK**2)).repeat(cells, 1)
    # A cycle is one peak in the spectrum, which shows long before it moves a chi-square of many parts.
    cyclic = coarse[:2] - coarse[2] > np.maximum(SUGGESTIVE * np.sqrt(2 * coarse[2]), MATERIAL * rows)
    cyclic |= views[0].widespread | views[1].widespread
    cyclic[EXPOSURE, 0] = False
    rough = views[1].widespread & (views[1].excess > ROUGH * views[0].excess)
    noise = rough & (cells >= ROUGH_CELLS)
    noise[EXPOSURE] |= ~leaks & ((rough[EXPOSURE] & by_group) | (shares[EXPOSURE] < HIDING))
    noise[:, 0] = False
    found = np.logical_or.reduceat(marks.any(0), starts) | cyclic.any(0)
    found[list(evidence.predictive)] = True  # A step can hide from every chi-square, and still make a break.
    for index in np.flatnonzero(found & ~np.array(fixed)).tolist():
        own = slice(starts[index], starts[index] + cells[index])
        ordered = np.sort(worst[:, own])
        typical = (ordered[:, (cells[index] - 1) // 2, None] + ordered[:, cells[index] // 2, None]) / 2
        isolated = marks[:, own] & (worst[:, own] > np.maximum(STANDS_OUT * typical, 1))
        local = (views[1].beyond[:, own] * isolated).sum(1) > views[1].excess[:, index] / 2
        kept = (local | ~noise[:, index])[:, None]
        exhausted = index in evidence.exhausted and not by_group
        kinds = cyclic[:, index], rough[:, index] & ~kept[:, 0]
        yield index, Misfit(marks[:, own] & kept, isolated & kept, *kinds, grouped[index], exhausted)


@dataclass(frozen=True)
class _View:
    """Both chi-squares, with the cells in some number of parts.

    Attributes
    ----------
    score, beyond, suspect : ndarray, shape (2, cells)
        Each over its threshold, each less its mean under noise, and whether it shows misfit.
    excess, widespread : ndarray, shape (2, terms)
        The sum of `beyond`, and whether that is far from zero.
    """

    score: Floats
    beyond: Floats
    suspect: Mask
    excess: Floats
    widespread: Mask

    @classmethod
    def of(cls, table: Floats, parts: int, design_effect: Floats, cells: Indices) -> "_View":
        starts, squares, filled = cells.cumsum() - cells, table[:2] / design_effect.repeat(cells), table[2]
        squares[EXPOSURE, : cells[0]] = 0  # The exposure is a function of the target's own variable.
        score, beyond = squares / CELL_THRESHOLDS[parts], squares - filled
        excess = np.add.reduceat(beyond, starts, axis=1)
        widespread = excess > WIDESPREAD * np.sqrt(2 * np.add.reduceat(filled, starts))
        suspect = (score > 1) | (widespread.repeat(cells, 1) & (beyond > np.sqrt(parts)))
        return cls(score, beyond, suspect & (filled > 2), excess, widespread)


def _leaks(table: Floats, marked: Mask, starts: Indices, rows: float) -> Mask:
    """Tell for each term whether the two residuals agree in its `marked` cells, by enough to bias the curve.

    The sum of the products of their z-scores, over the root of the rows, is that bias in standard errors.
    """
    _, squares, _, products = np.add.reduceat(table * marked, starts, axis=1)
    return np.asarray((products**2 > np.maximum(LEAK**2 * rows, LEAK_EVIDENCE**2 * squares)) & (starts > 0))


def _chi_squares(evidence: Evidence, parts: int) -> Floats:
    """Return, for all terms' cells in so many `parts`: both chi-squares, the parts filled, and their product.

    A part adds ``total**2 / var(total)``. For the response that variance is at least the part's own sum of
    squared scores, so that heavy tails and unequal noise do not count.
    """
    overall, finest = evidence.profile.overall, np.concatenate(evidence.profile.totals).T
    sums = Totals(*(finest.reshape(len(finest), -1, SUBCELLS // parts) @ np.ones(SUBCELLS // parts)))
    response = sums.total / np.sqrt(np.maximum(sums.total_variance, evidence.variance * sums.weight) + TINY)
    exposure = sums.exposure / np.sqrt(overall.exposure_variance / overall.weight * sums.weight + TINY)
    table = np.array([response**2, exposure**2, sums.weight > 0, response * exposure])
    return np.asarray(table.reshape(4, -1, parts) @ np.ones(parts))
