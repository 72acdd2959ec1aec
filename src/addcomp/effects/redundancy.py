"""Which absorbed effects repeat others: through nesting, disconnected groups, or anything else."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import scipy

from addcomp.arrays import Codes, Floats, Indices, Mask
from addcomp.effects.design import Effect
from addcomp.effects.products import Products
from addcomp.effects.system import System
from addcomp.inputs.rows import Each

FIRST_PROBES = 4
"""Random vectors with which the search for further dependencies starts. Each round doubles them."""

PROBE_FLOOR = 1e-3
"""Share of a probe's entries above which what the solver leaves of them is a dependency, not its error."""


@dataclass(frozen=True)
class Components:
    """The connected groups of two factors' levels, where a row links its two.

    Within each group, a constant can move from the effects of `term` to those of its larger `partner`.
    """

    term: Effect
    partner: Effect
    count: int
    labels: Codes
    partner_labels: Codes

    @classmethod
    def of(cls, products: Products, term: Effect, partner: Effect) -> "Components":
        """Label the levels."""
        links, size = products.between(partner, term).tocsr(), partner.levels + term.levels
        starts = np.pad(links.indptr, (0, term.levels), "edge")
        graph = scipy.sparse.csr_array((links.data, links.indices + partner.levels, starts), (size, size))
        count, labels = scipy.sparse.csgraph.connected_components(graph, directed=False)
        return cls(term, partner, count, labels[partner.levels :], labels[: partner.levels])

    @property
    def firsts(self) -> Indices:
        """Among all effects, the first of `term` in each group."""
        return self.term.start + np.unique(self.labels, return_index=True)[1]

    def move(self, effects: Floats, constants: Floats) -> None:
        """Move each group's constant to the partner, which changes no fitted value."""
        effects[self.term.own] -= constants[self.labels]
        effects[self.partner.own] += constants[self.partner_labels]


@dataclass(frozen=True)
class Redundancy:
    """The null space of the absorbed factors' indicators.

    Attributes
    ----------
    pairs : tuple of Components
        For each factor but the largest, with the larger one that gives most groups. That is all of the
        null space for two factors.
    further : ndarray, shape (effects, count)
        A basis of the rest, which is zero at the pairs' first effects.
    """

    size: int
    pairs: tuple[Components, ...]
    further: Floats

    @classmethod
    def of(cls, products: Products, fixed: Collection[Effect]) -> "Redundancy":
        """Find what pairs of the `fixed` factors share."""
        ordered, size = sorted(fixed, key=lambda term: -term.levels), products.effects.size
        pairs = tuple(
            max((Components.of(products, term, other) for other in ordered[:i]), key=lambda c: c.count)
            for i, term in enumerate(ordered)
            if i
        )
        return cls(size, pairs, np.zeros((size, 0)))

    @property
    def may_have_more(self) -> bool:
        """Whether three factors are left once those are removed that are coarser than another."""
        return sum(pair.count < pair.term.levels for pair in self.pairs) > 1

    @property
    def count(self) -> int:
        """The dimension of the null space."""
        return sum(pair.count for pair in self.pairs) + int(self.further.shape[1])

    @property
    def dependent(self) -> Mask:
        """Effects without which the others are independent, and span the same."""
        dependent = np.zeros(self.size, np.bool_)
        for pair in self.pairs:
            dependent[pair.firsts] = True
        if count := self.further.shape[1]:
            dependent[scipy.linalg.qr(self.further.T, mode="r", pivoting=True)[1][:count]] = True
        return dependent

    def completed(self, system: System, each: Each) -> "Redundancy":
        """Find the rest with the `system` of the absorbed factors alone.

        For random r, the solution of ``N u = N r`` differs from r by a random null vector. Such vectors
        are drawn until they are dependent. The largest factor's effects follow from the others'.
        """
        products, generator = system.products, np.random.default_rng(0)
        found, count = np.zeros((products.effects.size, 0)), FIRST_PROBES
        while True:
            probes = np.zeros((len(found), count))
            probes[products.rest] = generator.standard_normal((len(products.rest), count))
            table = products.times(probes)
            system.solve(table, np.einsum("ij,ij->j", probes, table) * PROBE_FLOOR, each)
            probes -= table
            for pair in reversed(self.pairs):
                pair.move(probes, probes[pair.firsts])
            found = np.hstack([found, probes])
            _, sizes, directions = np.linalg.svd(found[products.rest], full_matrices=False)
            real = sizes > PROBE_FLOOR * np.sqrt(found.shape[1])
            if real.sum() <= found.shape[1] - FIRST_PROBES // 2:
                further = found @ (directions[real].T / sizes[real])
                return replace(self, further=np.pad(further, ((0, self.size - len(further)), (0, 0))))
            count = found.shape[1]

    def witness(self) -> Floats | None:
        """Return a generic null vector: a new row is estimable if its effects there add up to zero.

        It is None when every combination of levels is.
        """
        if self.count == len(self.pairs):
            return None
        generator = np.random.default_rng(0)
        vector = self.further @ generator.standard_normal(self.further.shape[1])
        for pair in self.pairs:
            pair.move(vector, generator.standard_normal(pair.count))
        return np.asarray(vector)

    def centre(self, effects: Floats, products: Products) -> float:
        """Give each factor's `effects` a weighted mean of zero, and return the constant that they lose.

        All but the largest factor's are centred within each connected group.
        """
        for pair in reversed(self.pairs):
            weights = products.own_blocks(pair.term).ravel()
            totals = np.bincount(pair.labels, weights * effects[pair.term.own])
            pair.move(effects, totals / np.bincount(pair.labels, weights))
        if not products.effects.fixed:
            return 0.0
        largest = max(products.effects.fixed, key=lambda term: term.levels)
        mean = float(np.average(effects[largest.own], weights=products.own_blocks(largest).ravel()))
        effects[largest.own] -= mean
        return mean
