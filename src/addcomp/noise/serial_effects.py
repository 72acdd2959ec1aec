"""AR(1) noise beside absorbed or random effects, whose own equations change with the correlation.

The inverse of the noise's correlation matrix is tridiagonal. A pair of neighbours with the correlation r has
``-r / (1 - r^2)`` between them, and adds ``r^2 / (1 - r^2)`` to the diagonal of both.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.effects.design import Effect, Sparse, matrix
from addcomp.effects.products import NO_LEAD, Products
from addcomp.effects.variances import Equations
from addcomp.inputs.rows import Rows
from addcomp.moments.absorbed import Absorbed


@dataclass(frozen=True)
class SerialEffects:
    """A `Whitening` of `rows` that are in order. `steps` holds the gap after each but the last, or 0."""

    layout: Layout
    rows: Rows
    absorbed: Absorbed
    steps: Floats
    rho: float | None

    def __call__(self, rho: float) -> Equations:
        """Pass over the rows."""
        links, weights = np.where(self.steps > 0, rho**self.steps, 0.0), self.layout.weights(self.rows)
        odds = links**2 / (1 - links**2)
        diagonal = weights * (1 + np.append(odds, 0) + np.append(0, odds))
        beside = np.append(-links / (1 - links**2) * np.sqrt(weights[:-1] * weights[1:]), 0)
        design = self.layout.design(self.rows)
        raw = design.gram(diagonal) + design.gram(beside, True)
        offset = float(np.log1p(-(links**2)).sum())
        return Equations(self._products(diagonal, beside), self._sums(diagonal, beside), raw, offset)

    def _sums(self, diagonal: Floats, beside: Floats) -> Floats:
        """Add each row of the design to its own level, and to those of its two neighbours."""
        effects, rows, design = self.absorbed.effects, self.rows, self.layout.design(self.rows)
        sums = np.zeros((effects.size, self.layout.size + 3))
        for term in effects.terms:
            for j in range(term.width):
                values, places = term.times(j, rows, np.ones(len(rows))), term.places(j, rows) + term.start
                own, later = values * diagonal, np.roll(values * beside, 1)
                earlier = np.roll(values, -1) * beside
                if self._holds_series(term):
                    design.add_group_sums(places, own + later + earlier, sums)
                    continue
                for shift, scale in ((0, own), (1, later), (-1, earlier)):
                    design.add_group_sums(np.roll(places, shift), scale, sums)
        return sums[:, :-3]

    def _products(self, diagonal: Floats, beside: Floats) -> Products:
        """Keep the lead term only if no neighbours differ in it, so that its part stays block diagonal."""
        effects, rows = self.absorbed.effects, self.rows
        lead = self.absorbed.products.lead if self._holds_series(self.absorbed.products.lead) else NO_LEAD
        above: Sparse = scipy.sparse.diags_array(beside[:-1], offsets=1)
        inverse = (above + above.T + scipy.sparse.diags_array(diagonal)).tocsr()
        blocks = np.empty((lead.levels, lead.width, lead.width))
        for i, j in np.ndindex(blocks.shape[1:]) if lead.levels else ():
            product = lead.times(i, rows, inverse @ lead.times(j, rows, np.ones(len(rows))))
            blocks[:, i, j] = np.bincount(lead.codes(rows), product, lead.levels)
        products = Products(effects, lead, blocks, None, None)
        if not products.others:
            return products
        others = matrix(products.others, rows)
        white, own = inverse @ others, matrix((lead,) if lead.levels else (), rows)
        return replace(products, cross=own.T.tocsr() @ white, inner=others.T.tocsr() @ white)

    def _holds_series(self, term: Effect) -> bool:
        return term.factor in self._constant_in_series

    @cached_property
    def _constant_in_series(self) -> set[int]:
        terms = self.absorbed.effects.terms
        return {term.factor for term in terms if not np.diff(term.codes(self.rows))[self.steps > 0].any()}
