"""The other terms over the fitted rows, as far as an adjusted mean needs them."""

from dataclasses import dataclass

import numpy as np

from addcomp.arrays import Floats
from addcomp.inference.coefficients import level_means
from addcomp.solution import Solution


@dataclass(frozen=True)
class Population:
    """A quadrature for means over the rows, of functions of the terms that the target leaves unchanged.

    With t a row's sum of those terms and its offset, and b its raw columns for them, the weighted mean
    of ``f(t)`` is ``shares @ f(nodes)``, and that of ``f(t) b`` is ``f(nodes) @ columns``.

    Attributes
    ----------
    nodes, shares : ndarray
        Shape (nodes,). One is enough if f is a line.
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
        """Take the means from the moments. `others` are the raw coefficients of the other terms."""
        layout = solution.layout
        heights = level_means(solution.schema, layout, solution.totals)
        means = solution.totals / solution.totals[layout.constant]
        level = layout.response.centre + layout.response.spread * means[-1]
        absorbed = 0.0 if solution.joint.columns.slices[0].stop else level - others @ means
        means[heights.any(0)] = means[layout.slices[0]] = means[-1] = 0
        return cls(np.array([others @ means + absorbed]), np.ones(1), means[None], heights)
