"""Terms that take no columns: each column of the design is replaced by its residual from their effects.

With Z their sparse design and ``M = (Z'WZ + ridge)^-1 Z'WB`` the effects of each raw column, the centred
design is ``B - Z M``. Absorbed factors have no ridge, and one alone has its levels' means as M. For random
effects the ridge is their precision, and ``B'W (B - Z M)`` is the Gram matrix of generalised least squares.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import scipy

from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.effects.design import Effect, Effects, Sparse, matrix
from addcomp.effects.products import Products
from addcomp.effects.redundancy import Redundancy
from addcomp.effects.system import Roots, System
from addcomp.effects.variances import Equations, Parameters
from addcomp.inputs.rows import Each, Grouping, Rows, Source
from addcomp.moments.groups import RowScale, Scores, add_group_sums, check_entries, without_spare


@dataclass(frozen=True)
class Contrast:
    """By how much the target's slope between the groups of a random term exceeds that within them."""

    group: str
    estimate: float
    se: float
    pvalue: float


@dataclass(frozen=True)
class Absorbed:
    """The effects of the raw columns.

    Attributes
    ----------
    table : ndarray, shape (effects, columns)
        M.
    explained : ndarray
        What the effects take from the Gram matrix.
    penalties : dict
        For each random term, its part of ``M' ridge M``.
    sums : ndarray or None
        ``Z'WB``, which is kept while variances may change.
    spent : int
        The random effects' effective number.
    degrees : float
        Degrees of freedom for t and F quantiles, as far as the estimated variances limit them.
    rho : float
        The correlation of neighbours that M allows for.
    """

    products: Products
    redundancy: Redundancy
    roots: Roots
    table: Floats
    explained: Floats
    penalties: dict[Effect, Floats]
    sums: Floats | None = None
    spent: int = 0
    degrees: float = np.inf
    contrasts: tuple[Contrast, ...] = ()
    rho: float = 0.0

    @classmethod
    def of(cls, source: Source, layout: Layout, raw: Floats) -> "Absorbed":
        """Sum the design over the levels, and solve. Random effects start as large as the noise."""
        effects = Effects.of(layout.terms)
        check_entries(effects.size, layout.size)
        products = products_of(source, layout, effects, Layout.weights)
        redundancy = _redundancy(source, layout, products)
        table = effect_sums(source, layout, effects, Layout.weights)
        parameters = Parameters.of(products, raw[layout.constant, layout.constant])
        roots, sums = (parameters.roots(parameters.start), table.copy()) if effects.random else ({}, None)
        system = System.of(products, roots, redundancy.dependent, direct=bool(roots))
        solved = system.solve(table, raw.diagonal(), source.each)
        return cls(products, redundancy, roots, table, *solved, sums)

    def at(self, equations: Equations, roots: Roots, each: Each) -> "Absorbed":
        """Solve again, for other covariances of the random effects or the noise."""
        system = System.of(equations.products, roots, self.redundancy.dependent, direct=bool(roots))
        table = equations.sums.copy()
        explained, penalties = system.solve(table, equations.raw.diagonal(), each)
        return replace(self, roots=roots, table=table, explained=explained, penalties=penalties)

    @property
    def effects(self) -> Effects:
        """The terms."""
        return self.products.effects

    @cached_property
    def rank(self) -> int:
        """The degrees of freedom that the absorbed factors take."""
        return sum(term.levels for term in self.effects.fixed) - self.redundancy.count

    def rank_of(self, factors: Collection[int]) -> int:
        """Return the degrees of freedom of those absorbed factors that are among `factors`, taken alone."""
        some = [term for term in self.effects.fixed if term.factor in factors]
        if len(some) == len(self.effects.fixed):
            return self.rank
        return sum(term.levels for term in some) - Redundancy.of(self.products, some).count

    def means(self, coefficients: Floats) -> Floats:
        """Return the effects of a combination of the raw columns."""
        return self.table @ coefficients

    def centre_gram(self, source: Source, layout: Layout, gram: Floats, scale: RowScale) -> Floats:
        """Turn ``B' S B``, with S the diagonal of `scale`, into ``(B - Z M)' S (B - Z M)``.

        Random effects add their own variance to the scores': ``M' ridge M`` times the mean of S over W.
        """
        half = effect_sums(source, layout, self.effects, scale)
        products_of(source, layout, self.effects, scale).subtract_half(self.table, half)
        cross = half.T @ self.table
        centred: Floats = gram - cross - cross.T
        if not self.penalties:
            return centred
        weight = source.total(partial(_total, layout, Layout.weights), "noise")
        centred += gram[layout.constant, layout.constant] / weight * sum(self.penalties.values())
        return centred

    def centre_sums(
        self, source: Source, layout: Layout, sums: Floats, grouping: Grouping, scale: RowScale
    ) -> Floats:
        """Turn ``G' S B``, with G the indicators of other groups, into ``G' S (B - Z M)``.

        If S holds scores, a random level's penalty has one too, ``M' Z' S 1``. It goes to the group with
        most of the level, so that for a level within one group the two cancel.
        """
        crossed = source.total(
            partial(crossed_sums, layout, self.effects, grouping, scale, len(sums)), "groups"
        )
        if self.effects.random and isinstance(scale, Scores):
            shares = partial(crossed_sums, layout, self.effects, grouping, Layout.weights, len(sums))
            own = np.arange(self.effects.random[0].start, self.effects.size)
            homes = abs(source.total(shares, "groups")).tocsc().argmax(0)[own]
            crossed = crossed - scipy.sparse.csr_array((crossed.sum(0)[own], (homes, own)), crossed.shape)
        centred: Floats = crossed @ self.table
        np.subtract(sums, centred, out=centred)
        return centred


def products_of(source: Source, layout: Layout, effects: Effects, scale: RowScale) -> Products:
    """Return ``Z' S Z``."""
    return source.whole(partial(_products, layout, effects, scale), "groups")


def effect_sums(source: Source, layout: Layout, effects: Effects, scale: RowScale) -> Floats:
    """Return ``Z' S B``, shape (effects, columns)."""
    table = np.zeros((effects.size, layout.size + 3))
    for term in effects.terms:
        for j in range(term.width):
            own = table[term.own][j :: term.width]
            add_group_sums(source, layout, term.codes, partial(_times, term, j, scale), own)
    return without_spare(table)


def _redundancy(source: Source, layout: Layout, products: Products) -> Redundancy:
    effects = products.effects
    redundancy = Redundancy.of(products, effects.fixed)
    if not redundancy.may_have_more:
        return redundancy
    # Weights change no rank, and can only make it harder to find.
    if effects.random or layout.mean_weight != 1:
        products = products_of(source, layout, Effects(effects.fixed), _ones)
    dependent = redundancy.dependent[: products.effects.size]
    return redundancy.completed(System.of(products, {}, dependent, direct=False), source.each)


def _ones(layout: Layout, rows: Rows) -> Floats:
    return np.ones(len(rows))


def _total(layout: Layout, scale: RowScale, rows: Rows) -> float:
    return float(scale(layout, rows).sum())


def _times(term: Effect, j: int, scale: RowScale, layout: Layout, rows: Rows) -> Floats:
    return term.times(j, rows, scale(layout, rows))


def _products(layout: Layout, effects: Effects, scale: RowScale, rows: Rows, each: Each) -> Products:
    return Products.of(effects, rows, scale(layout, rows), each)


def crossed_sums(
    layout: Layout, effects: Effects, grouping: Grouping, scale: RowScale, groups: int, rows: Rows
) -> Sparse:
    """Return the sparse ``G' S Z``."""
    places = grouping(rows), np.arange(len(rows) + 1, dtype=np.int32)
    scaled = scipy.sparse.csc_array((scale(layout, rows), *places), shape=(groups, len(rows)))
    return scaled.tocsr() @ matrix(effects.terms, rows)
