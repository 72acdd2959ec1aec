"""The likelihood about a linear predictor, as rows for least squares.

A row with score u and information w has the working weight w and the working response
``predictor + u / w``. Least squares on these rows is one step of Fisher scoring.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.design.piecewise import Piecewise, curve_values
from addcomp.families.family import Expansion, Family, prior_weights
from addcomp.inputs.rows import Rows, Source
from addcomp.moments.gram import Moments, Residuals
from addcomp.moments.threads import InMemory
from addcomp.moments.working import Step, WorkingRows
from addcomp.tolerances import ROUNDING, TINY

Predictor: TypeAlias = Callable[[Rows], Floats]
"""From rows, whose `response` is 0, to their linear predictor without the offset. It pickles."""

SHORTENINGS = 30
"""Times that a step may be cut to a third, which leaves 5e-15 of it."""

NODES = 5
"""Of the quadrature over a row's random effects, which is exact for polynomials of degree 9."""

BLOCK_ROWS = 1 << 15
"""Rows in memory that are expanded at once, so that the dozen temporaries stay in the cache."""


@dataclass(frozen=True)
class Constant:
    """The predictor of a model without terms."""

    value: float

    def __call__(self, rows: Rows) -> Floats:
        """Return the value for each row."""
        return np.full(len(rows), self.value)


@dataclass(frozen=True)
class Linear:
    """The predictor of a fit, which is the negative of its residuals where the response is 0."""

    layout: Layout
    residuals: Residuals

    def __call__(self, rows: Rows) -> Floats:
        """Return the sum of the terms for each row."""
        return -self.residuals.values(self.layout, rows)


@dataclass(frozen=True)
class WithCurves:
    """The predictor of the `others`, plus the estimated `curves`, which may have pieces."""

    others: Linear
    curves: tuple[Piecewise, ...]

    def __call__(self, rows: Rows) -> Floats:
        """Return the sum of the terms for each row."""
        return self.others(rows) + curve_values(self.others.layout.terms.target, self.curves, rows)


@dataclass(frozen=True)
class Between:
    """The predictor that lies a `share` of the way from `first` to `second`."""

    first: Predictor
    second: Predictor
    share: float

    def __call__(self, rows: Rows) -> Floats:
        """Return the weighted mean of the two."""
        return (1 - self.share) * self.first(rows) + self.share * self.second(rows)


def link_of(predictor: Predictor, rows: Rows) -> Floats:
    """Return the linear predictor with the offset."""
    return _with_offset(predictor(rows), rows)


def _with_offset(values: Floats, rows: Rows) -> Floats:
    return values if rows.offset is None else values + rows.offset


class Sums(NamedTuple):
    """Sums over the rows, with score u, information w and skew k.

    ``u**2 - k u`` has the mean w times the dispersion. Unlike ``u**2`` it has the variance ``2 w**2``
    however rare the events are, and it is exactly w for a single trial.
    """

    deviance: float
    information: float  # w
    squared_information: float  # w**2
    squares: float  # u**2 - k u
    pearson: float  # (u**2 - k u) / w
    score: float  # u


@dataclass(frozen=True)
class Working:
    """The likelihood of the rows of `given`, expanded about `predictor`.

    `doubt` gives the variance of each row's random effects, over which the likelihood is averaged.
    Where a row's information would fall below `least`, the likelihood is continued as a parabola.
    """

    given: Source
    family: Family
    predictor: Predictor
    doubt: Predictor | None = None
    least: float = 0.0

    @property
    def source(self) -> Source:
        """The working rows."""
        return self._expanded[0]

    @property
    def sums(self) -> Sums:
        """The deviance, and the sums that tell the dispersion."""
        return Sums(*self._expanded[1].tolist())

    def moments(self, layout: Layout, rows: int) -> Moments:
        """Return the moments of the working rows."""
        return self.family.moments(self.source, layout, rows, self.predictor)

    def approximation(self, goal: Predictor) -> Floats:
        """Return how far `goal` is, as the sum of ``w d**2``, and the sum of ``w |d|**3 / 3``.

        The latter bounds the first term that the quadratic approximation of the deviance leaves out.
        """
        return self.source.total(partial(_approximation, self.predictor, goal), "steps")

    @cached_property
    def _expanded(self) -> tuple[Source, Floats]:
        """Expand rows in memory once, and chunks whenever they are read."""
        source, expand = self.given, partial(_expand, self.family, self.predictor, self.doubt, self.least)
        if not isinstance(source, InMemory):
            return WorkingRows(source, partial(_step, expand)), source.total(
                partial(_sums, expand), "deviance"
            )
        rows = source.rows
        response, weights = np.empty(len(rows)), np.empty(len(rows))

        def fill(block: slice) -> Floats:
            response[block], weights[block], sums = expand(rows.take(block))
            return sums

        sums = np.sum(list(source.each(fill, blocks(self.family, len(rows)))), axis=0)
        return replace(source, rows=_working_rows(rows, response, weights)), sums


def shortened(working: Working, goal: Predictor, price: Callable[[float], float]) -> tuple[Working, float]:
    """Go the largest share of the way to `goal` that lowers the deviance plus the share's `price`."""
    limit = (working.sums.deviance + price(0.0)) * (1 + ROUNDING) + ROUNDING * working.sums.information
    for share in 3.0 ** -np.arange(SHORTENINGS):
        trial = replace(working, predictor=goal if share == 1 else Between(working.predictor, goal, share))
        if trial.sums.deviance + price(share) <= limit:
            return trial, float(share)
    return working, 0.0


def blocks(family: Family, rows: int) -> list[slice]:
    """Return the ranges of rows in memory that the family expands at once."""
    size = BLOCK_ROWS if family.rowwise else rows
    return [slice(first, first + size) for first in range(0, rows, size)]


def working_residuals(expansion: Expansion) -> tuple[Floats, Floats]:
    """Return ``u / w`` and w. A row that is all but impossible gets a weight that keeps u / w finite."""
    weights = np.maximum(expansion.information, ROUNDING * np.abs(expansion.score) + TINY**0.5)
    return expansion.score / weights, weights


def at_nodes(doubt: Predictor, rows: Rows) -> Rows:
    """Return each row once for each node of the quadrature over its random effects, as an offset."""
    nodes, shares = np.polynomial.hermite_e.hermegauss(NODES)
    shifts, weights = (
        np.outer(np.sqrt(doubt(rows)), nodes),
        np.outer(prior_weights(rows), shares / shares.sum()),
    )
    rows = rows.take(np.arange(len(rows)).repeat(NODES))
    return replace(rows, offset=_with_offset(shifts.ravel(), rows), weights=weights.ravel())


def _averaged(family: Family, rows: Rows, link: Floats, variance: Floats) -> Expansion:
    """Return the mean expansion over a normal `link`, by Gauss-Hermite quadrature."""
    nodes, shares = np.polynomial.hermite_e.hermegauss(NODES)
    parts = [family.expand(rows, link + node * np.sqrt(variance)) for node in nodes]
    means = (np.average(np.array(values), axis=0, weights=shares) for values in zip(*parts, strict=True))
    return Expansion(*means)


def _continued(expansion: Expansion, least: float) -> Expansion:
    """Replace each exponential tail w by ``least (1 - g + g**2 / 2)``, where g = log(least / w)."""
    score, information, skew, deviance = expansion
    low = np.flatnonzero((information < least) & (information > 0))
    tail, gap = information[low], np.log(least / information[low])
    score, information, deviance = score.copy(), information.copy(), deviance.copy()
    score[low] += np.copysign(1.0, np.broadcast_to(skew, len(score))[low]) * (tail - least * (1 - gap))
    deviance[low] += 2 * (least * (1 - gap + gap**2 / 2) - tail)
    information[low] = least
    return Expansion(score, information, skew, deviance)


def _expand(
    family: Family, predictor: Predictor, doubt: Predictor | None, least: float, rows: Rows
) -> tuple[Floats, Floats, Floats]:
    values = predictor(rows)
    with np.errstate(over="ignore", invalid="ignore"):  # A step that is too long is known by its deviance.
        link = _with_offset(values, rows)
        expansion = family.expand(rows, link) if doubt is None else _averaged(family, rows, link, doubt(rows))
        expansion = _continued(expansion, least) if least else expansion
        residuals, weights = working_residuals(expansion)
        score, centred = expansion.score, expansion.score - expansion.skew
        sums = [
            expansion.deviance.sum(),
            weights.sum(),
            weights @ weights,
            score @ centred,
            residuals @ centred,
            score.sum(),
        ]
    return values + residuals, weights, np.array(sums)


def _approximation(predictor: Predictor, goal: Predictor, rows: Rows) -> Floats:
    plain = replace(rows, response=np.zeros(len(rows)))
    distance = np.abs(goal(plain) - predictor(plain))
    squares = prior_weights(rows) * distance**2
    return np.array([squares.sum(), squares @ distance / 3])


def _step(expand: Callable[[Rows], tuple[Floats, Floats, Floats]], rows: Rows) -> Rows:
    response, weights, _ = expand(rows)
    return _working_rows(rows, response, weights)


def _working_rows(rows: Rows, response: Floats, weights: Floats) -> Rows:
    given = np.broadcast_to(1.0, len(rows)) if rows.weights is None else rows.weights
    return replace(rows, response=response, weights=weights, given=given)


def stepped(source: Source, step: Step) -> Source:
    """Return the rows after `step`, which is taken once for rows in memory."""
    return (
        replace(source, rows=step(source.rows)) if isinstance(source, InMemory) else WorkingRows(source, step)
    )


def _sums(expand: Callable[[Rows], tuple[Floats, Floats, Floats]], rows: Rows) -> Floats:
    return expand(rows)[2]
