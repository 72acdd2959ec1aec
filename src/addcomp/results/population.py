"""The other terms over the fitted rows, as far as an adjusted mean needs them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.families.family import prior_weights
from addcomp.families.links import IDENTITY, LOG, Link
from addcomp.inference.coefficients import level_means
from addcomp.inputs.rows import Rows, Source
from addcomp.solution import Solution

STEP = 1 / 8
"""Between the nodes for log odds. Cubic interpolation then gives a probability to within 1e-6."""

REACH = 256
"""Nodes on each side of the mean. Beyond them the odds differ from those at the mean by 1e14."""

_LAGRANGE = np.linalg.inv(np.vander(np.arange(-1.0, 3), increasing=True))
"""Column j holds the cubic that is 1 at node j - 1, and 0 at the others of -1, 0, 1 and 2."""


@dataclass(frozen=True)
class Population:
    """A quadrature for means over the rows, of functions of the terms that the target leaves unchanged.

    With t a row's sum of those terms and its offset, and b its raw columns for them, the weighted mean
    of ``f(t)`` is ``shares @ f(nodes)``, and that of ``f(t) b`` is ``f(nodes) @ columns``. Here f is the
    inverse link, or its slope, of t plus any constant.

    Attributes
    ----------
    nodes, shares : ndarray
        Shape (nodes,). One is enough for the identity and the log link.
    columns : ndarray
        Shape (nodes, raw columns).
    heights : ndarray
        For each curve, the raw columns of the terms that involve its ``by`` factor: (curves, raw columns).
    """

    nodes: Floats
    shares: Floats
    columns: Floats
    heights: Floats

    @classmethod
    def of(cls, solution: Solution, others: Floats) -> "Population":
        """Take the means from the moments, which serve the identity link without an offset.

        `others` are the raw coefficients of the other terms.
        """
        layout = solution.layout
        heights = level_means(solution.schema, layout, solution.totals)
        means = solution.totals / solution.totals[layout.constant]
        response = layout.response.centre + layout.response.spread * means[-1]
        effects = response - others @ means if layout.terms.grouped else 0.0
        means *= _unchanged(layout, heights)
        return cls(np.array([others @ means + effects]), np.ones(1), means[None], heights)

    def completed(
        self, source: Source, layout: Layout, link: Link, predictor: Callable[[Rows], Floats]
    ) -> "Population":
        """Pass over the rows for what a link or an offset needs. `predictor` gives t without the offset."""
        if link is IDENTITY:
            offset, weight = source.total(_offset_sums, "offsets")
            return replace(self, nodes=self.nodes + offset / weight)
        centre = float(self.nodes[0])
        sums = source.total(partial(_node_sums, layout, link is LOG, predictor, centre), "means")
        weight, sums = sums[0, -1], sums[:, :-3]
        if link is LOG:
            total = sums[0, layout.constant]
            nodes, sums = np.array([centre + np.log(total / weight)]), sums / total
        else:
            used = np.flatnonzero(sums.any(1))
            nodes, sums = centre + (used - REACH) * STEP, sums[used] / weight
        return Population(nodes, sums[:, layout.constant], sums * self.unchanged(layout), self.heights)

    def unchanged(self, layout: Layout) -> Floats:
        """Return 1 for each raw column that is in t, and 0 for the rest."""
        return _unchanged(layout, self.heights)


def _unchanged(layout: Layout, heights: Floats) -> Floats:
    marks = 1.0 - heights.any(0)
    marks[layout.slices[0]] = marks[-1] = 0
    return np.asarray(marks)


def _offset_sums(rows: Rows) -> Floats:
    weights = prior_weights(rows)
    return np.array([0.0 if rows.offset is None else weights @ rows.offset, weights.sum()])


def _node_sums(
    layout: Layout, exponential: bool, predictor: Callable[[Rows], Floats], centre: float, rows: Rows
) -> Floats:
    """Return the raw columns' sums at each node. The kernel's padding carries the total weight."""
    design, weights = layout.design(rows), prior_weights(rows)
    rest = predictor(rows) - centre + (0.0 if rows.offset is None else rows.offset)
    sums = np.zeros((1 if exponential else 2 * REACH + 1, layout.size + 3))
    if exponential:
        design.add_group_sums(np.zeros(len(rows), np.int32), weights * LOG.inverse(rest), sums)
    else:
        position = np.clip(rest / STEP + REACH, 1, 2 * REACH - 2)
        cell = position.astype(np.int32)
        position -= cell
        for node, cubic in enumerate(_LAGRANGE.T, -1):
            design.add_group_sums(cell + node, weights * np.polyval(cubic[::-1], position), sums)
    sums[0, -1] = weights.sum()
    return sums
