"""Collections made ready for one design, and the minimum of the penalised criterion over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from addcomp.arrays import Floats, Indices
from addcomp.framework.penalty import Penalty
from addcomp.framework.steps import Steps, running_total
from addcomp.tolerances import ROUNDING

RESOLUTION = 4e-15
"""The error of a projection, as a share of ``|Y|``: some twenty units in the last place.

The general `ROUNDING` would be too coarse, since whatever lies below this is taken as no signal.
"""


@dataclass(frozen=True)
class Subspace:
    """A space with the orthonormal basis ``carrier @ vectors``, or `vectors` itself."""

    vectors: Floats
    carrier: Any = None

    @property
    def basis(self) -> Floats:
        """The basis as one dense matrix."""
        return self.vectors if self.carrier is None else self.carrier @ self.vectors

    def scores(self, y: Floats) -> Floats:
        """Return ``Q'y`` for the basis Q (n, d), and y (n,) or (n, k)."""
        return self.vectors.T @ (y if self.carrier is None else self.carrier.T @ y)

    def project(self, y: Floats) -> Floats:
        """Return ``Q Q'y``."""
        combination = self.vectors @ self.scores(y)
        return combination if self.carrier is None else self.carrier @ combination

    def on(self, rows: Indices | slice) -> "Subspace":
        """Return the basis on some `rows` only, where it is no longer orthonormal."""
        if self.carrier is None:
            return Subspace(self.vectors[rows])
        return Subspace(self.vectors, self.carrier[rows])


@dataclass(frozen=True)
class Candidates:
    """Models among which lies the best of a collection, for each response.

    `table` has shape (5, models, responses): dimension, ``|pi Y|**2``, trace, price and ``|Y - pi Y|**2``.
    The last is not found as ``|Y|**2 - |pi Y|**2``, in which a large mean would cancel every digit.
    `model` and `name` take the positions of a model and of a response.
    """

    table: Floats
    model: Callable[[int, int], Subspace]
    name: Callable[[int, int], str]


@dataclass(frozen=True)
class Regular:
    """Models fixed in advance, from small to large, with their `dimension` and `trace` (models,)."""

    dimension: Indices
    trace: Floats
    model: Callable[[int], Subspace]


class Search(Protocol):
    """A collection, with all that does not depend on the response worked out."""

    def candidates(self, responses: Floats, sigma2: Floats, penalty: Penalty) -> Candidates:
        """Return the models worth comparing, for `responses` (n, k) with variances `sigma2` (k,)."""

    def regular(self) -> Regular:
        """Return the models outside which a variance may be estimated."""


class NestedSearch:
    """Model m is spanned by the first ``stops[m]`` of the columns that gave `steps`."""

    def __init__(self, steps: Steps, stops: Indices, names: Sequence[str], weights: Floats | float) -> None:
        self.steps, self.names, self.weights = steps, names, weights
        self.sizes = steps.kept.searchsorted(stops)
        self.trace = running_total(steps.traces)[self.sizes]

    def candidates(self, responses: Floats, sigma2: Floats, penalty: Penalty) -> Candidates:
        """Return every model."""
        gains, remainder = self.steps.replay(responses)
        table = np.empty((5, len(self.sizes), len(sigma2)))
        table[0], table[2] = self.sizes[:, None], self.trace[:, None]
        table[1], table[4] = running_total(gains)[self.sizes], _misfits(gains, remainder)[self.sizes]
        table[3] = penalty.of(self.sizes.astype(np.float64), self.trace, self.weights)[:, None]
        return Candidates(table, lambda m, _: self._model(m), lambda m, _: self.names[m])

    def regular(self) -> Regular:
        """Return every model."""
        return Regular(self.sizes, self.trace, self._model)

    def _model(self, m: int) -> Subspace:
        return Subspace(self.steps.vectors[:, : self.sizes[m]])


class CompleteSearch:
    """The models spanned by any subset of the D vectors of `steps`. The `weight` L is log D unless given."""

    def __init__(self, steps: Steps, noun: str, weight: float | None) -> None:
        self.steps, self.noun = steps, noun
        self.weight = float(np.log(max(len(steps.kept), 1))) if weight is None else weight

    def candidates(self, responses: Floats, sigma2: Floats, penalty: Penalty) -> Candidates:
        """Return the D + 1 subsets that thresholding gives: q enters in order of ``(q'Y)**2 / price``."""
        (gains, remainder), traces = self.steps.replay(responses), self.steps.traces
        price = penalty.of_parts(np.ones_like(traces), traces, self.weight)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            order = np.argsort(-gains / price[:, None], axis=0, kind="stable")
        gains = np.take_along_axis(gains, order, 0)
        totals = map(running_total, (np.ones_like(gains), gains, traces[order], price[order]))
        return Candidates(
            np.stack([*totals, _misfits(gains, remainder)]),
            lambda m, k: Subspace(self.steps.vectors[:, np.sort(order[:m, k])]),
            lambda m, _: f"{m} of {len(order)} {self.noun}",
        )

    def regular(self) -> Regular:
        """Return the spans of the leading vectors."""
        traces = running_total(self.steps.traces)
        return Regular(np.arange(len(traces)), traces, lambda m: Subspace(self.steps.vectors[:, :m]))


class Ranking:
    """The criterion ``|Y - pi Y|**2 + sigma2 * price``, shape (models, k), over a union of searches.

    Of the models whose criterion is least up to rounding, the one of least dimension is `best`.
    """

    def __init__(
        self, searches: Sequence[Search], responses: Floats, sigma2: Floats, penalty: Penalty
    ) -> None:
        found = [search.candidates(responses, sigma2, penalty) for search in searches]
        self._owners = [(each, m) for each in found for m in range(each.table.shape[1])]
        table = np.concatenate([each.table for each in found], axis=1)
        self.dimension, self.norm2, self.trace, price, misfit = table
        self.penalty = sigma2 * price
        self.criterion = misfit + self.penalty
        # Rivals differ by squared scores of the size of the penalty, each score being off by `error`.
        error = RESOLUTION * np.sqrt(self.norm2[0] + misfit[0])
        least = self.criterion.argmin(axis=0), np.arange(len(sigma2))
        slack = ROUNDING * self.criterion[least] + error * (2 * np.sqrt(self.penalty[least]) + error)
        tied = self.criterion <= self.criterion[least] + slack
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


def _misfits(gains: Floats, remainder: Floats) -> Floats:
    """Return ``|Y - pi_m Y|**2 = remainder + sum(gains[m:])`` for m = 0 to d, shape (d + 1, k)."""
    return remainder + running_total(gains[::-1])[::-1]


def counted(count: int, noun: str) -> str:
    """Return "1 knot" or "2 knots"."""
    return f"{count} {noun}{'' if count == 1 else 's'}"
