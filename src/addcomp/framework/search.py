"""Collections made ready for one design, and the minimum of the penalised criterion over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from addcomp.arrays import Floats, Indices
from addcomp.framework.noise import NoiseMatrix
from addcomp.framework.penalty import Penalty

TIE = 4e-15
"""Criteria closer than this share of ``|Y|**2`` differ by rounding alone, and the smaller model wins."""


@dataclass(frozen=True)
class Subspace:
    """A space with the orthonormal basis ``carrier @ vectors``, or `vectors` itself."""

    vectors: Floats
    carrier: Any = None

    @property
    def basis(self) -> Floats:
        """The basis as one dense matrix."""
        return self.vectors if self.carrier is None else self.carrier @ self.vectors

    def project(self, y: Floats) -> Floats:
        """Return the orthogonal projection of a vector, or of each column."""
        if self.carrier is None:
            return self.vectors @ (self.vectors.T @ y)
        projection: Floats = self.carrier @ (self.vectors @ (self.vectors.T @ (self.carrier.T @ y)))
        return projection


@dataclass(frozen=True)
class Candidates:
    """Models among which lies the best of a collection, for each response.

    `table` has shape (4, models, responses): dimension, ``|pi Y|**2``, trace and price.
    `model` and `name` take the positions of a model and of a response.
    """

    table: Floats
    model: Callable[[int, int], Subspace]
    name: Callable[[int, int], str]


class Search(Protocol):
    """A collection, with all that does not depend on the response worked out."""

    def candidates(self, responses: Floats, sigma2: Floats, penalty: Penalty) -> Candidates:
        """Return the models worth comparing, for `responses` (n, k) with variances `sigma2` (k,)."""

    def largest(self, limit: float) -> tuple[float, Subspace]:
        """Return a large model, fixed in advance, whose trace is at most `limit`; and that trace."""


class NestedSearch:
    """The models spanned by the first ``sizes[m]`` of some orthonormal `vectors`."""

    def __init__(
        self,
        vectors: Floats,
        sizes: Indices,
        names: Sequence[str],
        weights: Floats | float,
        noise: NoiseMatrix,
    ) -> None:
        self.vectors, self.sizes, self.names, self.weights = vectors, sizes, names, weights
        self.trace = running_total(noise.traces(vectors))[sizes]

    def candidates(self, responses: Floats, sigma2: Floats, penalty: Penalty) -> Candidates:
        """Return every model."""
        table = np.empty((4, len(self.sizes), len(sigma2)))
        table[0], table[2] = self.sizes[:, None], self.trace[:, None]
        table[1] = running_total((self.vectors.T @ responses) ** 2)[self.sizes]
        table[3] = penalty.of(self.sizes.astype(np.float64), self.trace, self.weights)[:, None]
        return Candidates(
            table, lambda m, _: Subspace(self.vectors[:, : self.sizes[m]]), lambda m, _: self.names[m]
        )

    def largest(self, limit: float) -> tuple[float, Subspace]:
        """Return the last model within `limit`, or the zero space."""
        within = self.trace <= limit
        return self.trace[within].max(initial=0), Subspace(
            self.vectors[:, : self.sizes[within].max(initial=0)]
        )


class CompleteSearch:
    """The models spanned by any subset of some orthonormal `vectors`."""

    def __init__(self, vectors: Floats, noun: str, weight: float | None, noise: NoiseMatrix) -> None:
        self.vectors, self.noun, self.traces = vectors, noun, noise.traces(vectors)
        self.weight = float(np.log(max(len(self.traces), 1))) if weight is None else weight

    def candidates(self, responses: Floats, sigma2: Floats, penalty: Penalty) -> Candidates:
        """Return the subsets that thresholding gives: a vector enters by its gain over its price."""
        gains = (self.vectors.T @ responses) ** 2
        price = penalty.of_parts(np.ones_like(self.traces), self.traces, self.weight)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            order = np.argsort(-gains / price[:, None], axis=0, kind="stable")
        steps = np.ones_like(gains), np.take_along_axis(gains, order, 0), self.traces[order], price[order]
        return Candidates(
            np.stack([running_total(step) for step in steps]),
            lambda m, k: Subspace(self.vectors[:, np.sort(order[:m, k])]),
            lambda m, _: f"{m} of {len(order)} {self.noun}",
        )

    def largest(self, limit: float) -> tuple[float, Subspace]:
        """Return the span of as many leading vectors as `limit` allows."""
        traces = running_total(self.traces)
        size = np.count_nonzero(traces <= limit) - 1
        return traces[size], Subspace(self.vectors[:, :size])


class Ranking:
    """The criterion ``|Y - pi Y|**2 + sigma2 * price`` over a union of searches, and its minimum."""

    def __init__(
        self, searches: Sequence[Search], responses: Floats, sigma2: Floats, penalty: Penalty
    ) -> None:
        found = [search.candidates(responses, sigma2, penalty) for search in searches]
        self._owners = [(each, m) for each in found for m in range(each.table.shape[1])]
        self.dimension, self.norm2, self.trace, price = np.concatenate([each.table for each in found], axis=1)
        total = np.einsum("ij,ij->j", responses, responses)
        self.penalty = sigma2 * price
        self.criterion = total - self.norm2 + self.penalty
        tied = self.criterion <= self.criterion.min(axis=0) + TIE * total
        self.best: Indices = np.where(tied, self.dimension, np.inf).argmin(axis=0)

    def model(self, response: int) -> Subspace:
        """Return the model selected for one response."""
        owner, m = self._owners[int(self.best[response])]
        return owner.model(m, response)

    def name(self, response: int) -> str:
        """Return the name of the model selected for one response."""
        owner, m = self._owners[int(self.best[response])]
        return owner.name(m, response)

    def path(self, rows: int) -> dict[str, Any]:
        """Return the first response's table; penalty and criterion are means over `rows`."""
        return {
            "model": [owner.name(m, 0) for owner, m in self._owners],
            "dimension": self.dimension[:, 0].astype(np.int64),
            "norm2": self.norm2[:, 0],
            "trace": self.trace[:, 0],
            "penalty": self.penalty[:, 0] / rows,
            "criterion": self.criterion[:, 0] / rows,
        }


def running_total(steps: Floats) -> Floats:
    """Return the sums of the first 0, 1, 2, ... rows."""
    totals = np.zeros((len(steps) + 1, *steps.shape[1:]))
    steps.cumsum(axis=0, out=totals[1:])
    return totals


def counted(count: int, noun: str) -> str:
    """Return "1 knot" or "2 knots"."""
    return f"{count} {noun}{'' if count == 1 else 's'}"
