"""Bias-reduced cluster scores (CR2), with Satterthwaite's degrees of freedom.

Z is the orthonormal design of `Hat`, ``Z_g`` its rows in cluster g, and ``M_g = Z_g' Z_g``. CR2 replaces
a cluster's residuals by ``(I - Z_g Z_g')^(-1/2) e_g = e_g + Z_g F_g Z_g' e_g``, where F is the function
``((1 - m)^(-1/2) - 1) / m`` of the eigenvalues m of M. So only k-by-k matrices are needed.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from addcomp.arrays import Codes, Floats, Indices
from addcomp.design.layout import Layout
from addcomp.inputs.rows import Grouping, Rows, Source
from addcomp.moments.gram import Residuals
from addcomp.noise.correction import mixture_degrees, quadratic
from addcomp.noise.hat import Hat
from addcomp.projection.adjustment import Adjustment
from addcomp.tolerances import TINY

MOST_EXAMINED = 200
"""The heaviest clusters, whose leverage is computed. Each of the rest has under 0.5% of the weight."""

MOST_ENTRIES = 30_000_000
"""Numbers that their sums may take: 240 MB."""

EXACT_BELOW = 15.0
"""Satterthwaite's degrees of freedom from which the exact quantile is not worth its eigenvalues."""

FULL_LEVERAGE = 1e-6
"""A direction whose leverage in a cluster is this near to 1 has no residual to be raised."""


@dataclass(frozen=True)
class Leverages:
    """The leverage of some clusters, which is called as the `Law` of their sandwich.

    Attributes
    ----------
    examined : ndarray
        Their numbers, G of them. `others` counts the rest.
    products, leverage, lift : ndarray
        ``B_g' W Z_g`` in raw columns (G, k, columns), then M and F, both (G, k, k).
    totals, shared : ndarray
        ``Z_g' sqrt(w)`` (G, k), and the sum of its outer products over all clusters. Both are scaled for
        noise with covariance ``I + odds sqrt(w) sqrt(w)'`` in a cluster.
    exact : bool
        Whether few degrees of freedom come from the sandwich's exact law, where Satterthwaite's are too few.
    """

    hat: Hat
    examined: Indices
    others: int
    products: Floats
    leverage: Floats
    lift: Floats
    totals: Floats
    shared: Floats
    exact: bool = True

    @classmethod
    def of(
        cls,
        source: Source,
        adjustment: Adjustment,
        hat: Hat,
        grouping: Grouping,
        totals: Floats,
        weights: Floats,
    ) -> "Leverages":
        """Examine the clusters with the most `weights`; `totals` are those of all clusters."""
        size, width = hat.basis.shape[1], adjustment.layout.size
        most = min(MOST_EXAMINED, MOST_ENTRIES // (size * width))
        # Clusters that tie with the first one left out go with it, so that no label decides.
        least = np.sort(weights)[-most - 1] * (1 + 1e-9) if most < len(weights) else 0
        examined = np.flatnonzero(weights > least)
        places = np.full(len(weights), len(examined), np.int32)
        places[examined] = np.arange(len(examined))
        products, leverage = np.zeros((0, size, width)), np.zeros((0, size, size))
        if len(examined):
            products, leverage = _products(
                source, adjustment, hat, partial(_place, grouping, places), len(examined)
            )
        values, vectors = np.linalg.eigh(leverage)
        left = np.sqrt(np.clip(1 - values, FULL_LEVERAGE, 1))
        lifts = np.where(1 - values > FULL_LEVERAGE, 1 / (left * (1 + left)), -1.0)
        lift, others = (vectors * lifts[:, None]) @ vectors.swapaxes(1, 2), len(weights) - len(examined)
        return cls(hat, examined, others, products, leverage, lift, totals[examined], totals.T @ totals)

    def lifted(self, scores: Floats, along: Floats, factor: float) -> Floats:
        """Turn the clusters' raw `scores` into CR2's, given those `along` Z. The rest get root `factor`."""
        own = scores[self.examined] + (along[self.examined, None] @ self.lift @ self.products)[:, 0]
        scores *= np.sqrt(factor)
        scores[self.examined] = own
        return scores

    def __call__(self, maps: Floats) -> tuple[Floats, Floats]:
        """Match two moments of each result's ``sum of u_g^2``, where u_g is its lifted score in cluster g.

        With C the covariance of u, the mean is ``tr C`` and the degrees of freedom ``(tr C)^2 / tr C^2``.
        """
        results = maps @ self.hat.coordinates
        whole = np.eye(len(self.shared)) + self.shared
        rest = np.maximum(quadratic(results, whole - self.leverage.sum(0) - self.totals.T @ self.totals), 0)
        rest *= self.others > 0
        lifted = results.T + self.lift @ (self.leverage @ results.T)
        pairs = (np.ascontiguousarray(np.moveaxis(each, 2, 0)) for each in (lifted, self.leverage @ lifted))
        mean, square = np.array(list(map(self._traces, *pairs))).reshape(-1, 2).T
        mean, square = mean + rest, square + rest**2 / max(self.others, 1)
        true = quadratic(results, whole) + ((maps @ self.hat.apart) ** 2).sum(1)
        seen = mean > FULL_LEVERAGE * true
        return np.where(true > 0, 1 - mean / (true + TINY), 0), np.where(seen, mean**2 / (square + TINY), 1)

    def _traces(self, lifted: Floats, overlap: Floats) -> tuple[float, float]:
        """Return ``tr C`` and ``tr C^2`` for ``u_g = (Z_g lifted_g)' (I - Z Z') noise``.

        `overlap` holds ``M_g lifted_g``.
        """
        shared = np.diag((lifted * self.totals).sum(1)) - overlap @ self.totals.T
        covariance = np.diag((lifted * overlap).sum(1)) - overlap @ overlap.T + shared @ shared.T
        mean, square = float(covariance.trace()), float((covariance**2).sum())
        if self.exact and not self.others and mean**2 < EXACT_BELOW * square and mean > 0:
            square = mean**2 / mixture_degrees(np.maximum(np.linalg.eigvalsh(covariance), 0))
        return mean, square


def _place(grouping: Grouping, places: Codes, rows: Rows) -> Codes:
    return places[grouping(rows)]


def _products(
    source: Source, adjustment: Adjustment, hat: Hat, places: Grouping, count: int
) -> tuple[Floats, Floats]:
    """Return ``B_g' W Z_g`` and M for the first `count` `places`, in one pass unless B is centred."""
    layout, absorbed, columns = adjustment.layout, adjustment.moments.absorbed, hat.columns(adjustment)
    sums = source.total(partial(_chunk_products, layout, columns, places, count), "leverage")[..., :-3]
    if absorbed is not None:
        pairs = zip(sums, columns, strict=True)
        sums = np.array([absorbed.centre_sums(source, layout, each, places, z.scores) for each, z in pairs])
    leverage = [
        hat.sums(source, adjustment, each, places, z.scores) for each, z in zip(sums, columns, strict=True)
    ]
    return sums[:, :count].swapaxes(0, 1), np.array(leverage)[:, :count].swapaxes(0, 1)


def _chunk_products(
    layout: Layout, columns: list[Residuals], places: Grouping, count: int, rows: Rows
) -> Floats:
    sums = np.zeros((len(columns), count + 1, layout.size + 3))
    if len(rows := rows.take(np.flatnonzero(places(rows) < count))):
        design, groups = layout.design(rows), places(rows)
        for column, out in zip(columns, sums, strict=True):
            design.add_group_sums(groups, column.scores(layout, rows), out)
    return sums
