"""The effects' own Gram matrix ``N = Z' S Z``, split at the term that has most of them."""

from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations, combinations_with_replacement
from operator import add

import numpy as np
import scipy

from addcomp.arrays import Floats, Indices
from addcomp.effects.design import Effect, Effects, Sparse
from addcomp.inputs.rows import Each, Rows
from addcomp.inputs.terms import INTERCEPT

NO_LEAD = Effect("", -1, 0, 0, (INTERCEPT,), random=False)
"""A lead without levels, for equations of which no part is block diagonal."""

BLOCK_LEVELS = 4096
"""Levels that are worked on at once: with all their columns, a few megabytes."""


@dataclass(frozen=True)
class Products:
    """N in three parts. A row has one level of the `lead` term, so that part is block diagonal.

    Attributes
    ----------
    blocks : ndarray, shape (levels, width, width)
        The lead with itself.
    cross, inner : sparse
        The lead with the other terms, and those with themselves. Both are None without other terms.
    """

    effects: Effects
    lead: Effect
    blocks: Floats
    cross: Sparse
    inner: Sparse

    @classmethod
    def of(cls, effects: Effects, rows: Rows, scale: Floats, each: Each = map) -> "Products":
        """Sum over `rows`, whose `scale` is the diagonal of S."""
        lead = max(effects.terms, key=lambda term: term.size)
        others = [term for term in effects.terms if term is not lead]
        if not others:
            return cls(effects, lead, _blocks(lead, rows, scale), None, None)
        pairs = list(combinations([lead, *others], 2))
        found = dict(
            zip(pairs, each(lambda pair: _crossed(pair[0], pair[1], rows, scale), pairs), strict=True)
        )
        found |= {(second, first): part.T for (first, second), part in found.items()}
        found |= {(term, term): block_diagonal(_blocks(term, rows, scale)) for term in others}
        cross, inner = (
            scipy.sparse.block_array(
                [[found[first, second] for second in others] for first in firsts], format="csr"
            )
            for firsts in ([lead], others)
        )
        return cls(effects, lead, _blocks(lead, rows, scale), cross, inner)

    def __add__(self, other: "Products") -> "Products":
        sparse = (self.cross + other.cross, self.inner + other.inner) if self.others else (None, None)
        return Products(self.effects, self.lead, self.blocks + other.blocks, *sparse)

    @cached_property
    def others(self) -> tuple[Effect, ...]:
        """The terms but the lead."""
        return tuple(term for term in self.effects.terms if term != self.lead)

    @cached_property
    def rest(self) -> Indices:
        """The places of the other terms' effects among all."""
        return np.append(np.arange(self.lead.start), np.arange(self.lead.own.stop, self.effects.size))

    def among_others(self, term: Effect) -> slice:
        """Return the place of a term's effects in `rest`."""
        start = term.start - self.lead.size * (term.start > self.lead.start)
        return slice(start, start + term.size)

    def between(self, first: Effect, second: Effect) -> Sparse:
        """Return the part of N where two different terms meet."""
        if second == self.lead:
            return self.between(second, first).T
        part = self.cross if first == self.lead else self.inner[self.among_others(first)]
        return part if len(self.others) == 1 else part[:, self.among_others(second)]

    def own_blocks(self, term: Effect) -> Floats:
        """Return each level's products with itself; (levels, width, width)."""
        if term == self.lead:
            return self.blocks
        index = np.arange(len(self.rest))[self.among_others(term)].reshape(-1, term.width)
        down, across = np.broadcast_arrays(index[:, :, None], index[:, None, :])
        return np.asarray(self.inner[down.ravel(), across.ravel()]).reshape(down.shape)

    def times(self, vectors: Floats) -> Floats:
        """Return ``N @ vectors`` for an array of shape (effects, columns)."""
        lead, result = self.lead, np.empty(vectors.shape)
        own = vectors[lead.own]
        result[lead.own] = (self.blocks @ own.reshape(-1, lead.width, own.shape[1])).reshape(own.shape)
        if self.others:
            result[lead.own] += self.cross @ vectors[self.rest]
            result[self.rest] = self.cross.T @ own + self.inner @ vectors[self.rest]
        return result

    def subtract_half(self, vectors: Floats, out: Floats) -> None:
        """Subtract from `out` a matrix H such that ``H' vectors`` and its transpose add up to the form in N.

        That is the block triangle of N, its diagonal halved, times `vectors`. No copy of them is made.
        """
        lead, rest = self.lead, vectors[self.rest]
        for levels, own in self.runs():
            part = self.blocks[levels] / 2 @ vectors[lead.own][own].reshape(-1, lead.width, out.shape[1])
            out[lead.own][own] -= part.reshape(-1, out.shape[1])
            if self.others:
                out[lead.own][own] -= self.cross[own] @ rest
        if self.others:
            out[self.rest] -= self.inner @ rest / 2

    def runs(self) -> list[tuple[slice, slice]]:
        """Split the lead into runs: of its levels, and of their effects."""
        width, levels = self.lead.width, self.lead.levels
        ends = [(first, min(first + BLOCK_LEVELS, levels)) for first in range(0, levels, BLOCK_LEVELS)]
        return [(slice(first, stop), slice(first * width, stop * width)) for first, stop in ends]


def _blocks(term: Effect, rows: Rows, scale: Floats) -> Floats:
    blocks = np.empty((term.levels, term.width, term.width))
    for i, j in combinations_with_replacement(range(term.width), 2):
        product = term.times(i, rows, term.times(j, rows, scale))
        blocks[:, i, j] = blocks[:, j, i] = np.bincount(term.codes(rows), product, term.levels)
    return blocks


def _crossed(first: Effect, second: Effect, rows: Rows, scale: Floats) -> Sparse:
    parts = (
        scipy.sparse.csr_array(
            (
                first.times(i, rows, second.times(j, rows, scale)),
                (first.places(i, rows), second.places(j, rows)),
            ),
            shape=(first.size, second.size),
        )
        for i, j in np.ndindex(first.width, second.width)
    )
    return reduce(add, parts)


def block_diagonal(blocks: Floats) -> Sparse:
    """Return the sparse matrix with the square `blocks`, shape (count, width, width), on its diagonal."""
    index, size = np.arange(len(blocks) + 1, dtype=np.int32), len(blocks) * blocks.shape[1]
    return scipy.sparse.bsr_array((blocks, index[:-1], index), (size, size)).tocsr()
