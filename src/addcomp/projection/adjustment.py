"""From rows to projections: size the other terms, check the residuals, and model the noise."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.columns import Columns, level_blocks, nuisance_blocks
from addcomp.design.layout import Layout
from addcomp.design.overview import Overview
from addcomp.inputs.rows import Source
from addcomp.moments.correlation import Serial
from addcomp.moments.gram import Moments, Residuals, collect
from addcomp.moments.profile import Profile
from addcomp.noise import Noise
from addcomp.projection.correlated import estimate_correlation
from addcomp.projection.joint import Joint, first_penalty, shrink, truncate
from addcomp.projection.refinement import refine
from addcomp.projection.screening import screen

REFINEMENTS = 3
"""Most rounds of adding knots. Each costs two passes, and divides a cell by four."""

TargetColumns = Callable[[int, Layout, Floats, int], tuple[Floats, Floats]]
"""From a level, the layout, its Gram matrix and its most dimensions, to its columns and frequencies."""


@dataclass(frozen=True)
class Adjustment:
    """The joint fit on the final knots, with its moments and residual profile.

    Attributes
    ----------
    rho : float or None
        The correlation of the noise, within clusters or between neighbours.
    dropped : tuple of str
        Terms that are constant or repeat others.
    """

    layout: Layout
    moments: Moments
    joint: Joint
    profile: Profile
    rho: float | None
    dropped: tuple[str, ...]


def adjust(
    source: Source,
    overview: Overview,
    layout: Layout,
    noise: Noise,
    target_columns: TargetColumns,
    *,
    shrunk: bool,
    fixed: list[bool],
) -> Adjustment:
    """Fit all terms jointly, adding knots to those not `fixed` until the residuals are clean."""
    for attempt in range(REFINEMENTS + 1):
        moments = collect(source, layout, overview.rows, noise)
        columns = _columns(layout, overview, moments, target_columns)
        gram, norms = columns.reduce(moments.gram), columns.norms(moments.raw)
        screened = screen(columns, gram, norms, moments.spare, layout.terms, shrunk=shrunk)
        rho, joint = _joint(screened.columns, screened.gram, moments, shrunk)
        profile = Profile.of(source, layout, Residuals.of(joint.columns.to_raw(joint.coefficients), moments))
        # Correlated residuals have larger local means: by the shared part, or by the long-run variance.
        alike = max(rho or 0.0, 0.0)
        variance = joint.variance * (1 + alike * isinstance(moments.correlation, Serial)) / (1 - alike)
        finer = None if attempt == REFINEMENTS or all(fixed) else refine(layout, profile, variance, fixed)
        if finer is None:
            break
        layout = finer
    return Adjustment(layout, moments, joint, profile, rho, screened.dropped)


def level_gram(layout: Layout, moments: Moments, level: int) -> Floats:
    """Return the Gram matrix of the target's basis on the rows of one level."""
    size = layout.bases[0][0].size
    own = slice(level * size, (level + 1) * size)
    return moments.raw[own, own]


def _columns(layout: Layout, overview: Overview, moments: Moments, target_columns: TargetColumns) -> Columns:
    blocks, levels = nuisance_blocks(layout, overview, moments.raw[-2]), layout.levels(layout.terms.target.by)
    room = moments.spare - sum(np.count_nonzero(block.frequency == 0) for block in blocks)
    budget = min(int(room) // (2 * levels), overview.distinct(layout.terms.target)[0] - 1)
    own = [
        target_columns(level, layout, level_gram(layout, moments, level), budget) for level in range(levels)
    ]
    return Columns((*blocks, *level_blocks(layout, 0, own)), layout.size)


def _joint(columns: Columns, gram: Floats, moments: Moments, shrunk: bool) -> tuple[float | None, Joint]:
    rows = moments.spare

    def choose(white: Floats) -> Joint:
        return _refit(columns, rows, white, None) if shrunk else truncate(columns, white, rows)

    if moments.correlation is None:
        return None, choose(gram)
    correlation = moments.correlation.reduce(columns)
    refit = partial(_refit, columns, rows)
    rho, joint = estimate_correlation(correlation, gram, rows, refit)
    white = correlation.whiten(gram, rho)[0]
    if isinstance(correlation, Serial):
        return rho, joint if shrunk else choose(white)
    # Clusters get least squares, which needs no model of their correlation; only its sizes use one.
    if shrunk:
        result = Joint.of(
            columns,
            gram,
            joint.penalty * np.maximum(gram.diagonal() / np.maximum(white.diagonal(), 1e-300), 1)[:-1],
            rows,
        )
    else:
        joint = choose(white)
        result = Joint.of(joint.columns, joint.columns.reduce(moments.gram), joint.penalty, rows)
    return rho, replace(result, variance=joint.variance)


def _refit(columns: Columns, rows: int, white: Floats, before: Joint | None) -> Joint:
    return shrink(
        columns, white, rows, first_penalty(columns, white, rows) if before is None else before.penalty
    )
