"""Penalised least squares in ``Y = s + sigma P eps``."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from addcomp.arrays import Floats
from addcomp.errors import AddcompError, AddcompWarning
from addcomp.framework.arguments import columns, finite, non_negative, whole
from addcomp.framework.collections import searches
from addcomp.framework.noise import as_noise
from addcomp.framework.orthonormal import orthonormalise
from addcomp.framework.penalty import THETA, Penalty, PenaltyFunction
from addcomp.framework.result import Oracle, Selected
from addcomp.framework.search import Ranking, Subspace

HALF = 0.5 + 1e-10
"""The share of Tr(P'P) that the variance space may take, with room for rounding at exactly one half."""


class Selector:
    """A collection and a noise matrix on n rows, worked out once for any number of responses.

    The arguments are those of `select`.

    Examples
    --------
    >>> from addcomp import Nested
    >>> selector = Selector(4, Nested(np.eye(4)))
    >>> selector.oracle([3.0, 2.0, 0.5, 0.0], sigma2=1.0).risk
    0.5625
    >>> selector.select([3.1, 1.8, 0.9, -0.4], sigma2=1.0).dimension
    2
    """

    def __init__(
        self, n: int, collection: Any, *, P: Any = None, variance_space: ArrayLike | None = None
    ) -> None:
        self._noise = as_noise(P, whole(n, "n", 1, 2**31 - 1))
        self._searches = searches(collection, self._noise)
        self._variance_space = variance_space

    def select(
        self,
        Y: ArrayLike,
        *,
        sigma2: ArrayLike | None = None,
        theta: float = THETA,
        penalty: PenaltyFunction | None = None,
        assume: str = "gaussian",
    ) -> Selected:
        """Select a model for Y (n,), or for each column of Y (n, k). See `select`."""
        price = Penalty(theta, penalty, assume)
        noisy, exact = self._split(Y, "Y")
        count = noisy.shape[1]
        variances = self._variance(noisy) if sigma2 is None else non_negative(sigma2, "sigma2", count)
        found = Ranking(self._searches, noisy, variances, price)
        fitted = np.column_stack([found.model(k).project(y) for k, y in enumerate(noisy.T.copy())])
        self._check_inside(fitted[:, :1])
        best = found.best, np.arange(count)
        fields: list[Any] = [
            [found.name(k) for k in range(count)],
            found.dimension[best].astype(np.intp),
            found.trace[best],
            found.criterion[best] / len(noisy),
            variances.copy(),
        ]
        estimate = exact + fitted
        if np.ndim(Y) == 1:
            estimate, fields = estimate[:, 0], [np.asarray(values).item() for values in fields]
        model, dimension, trace, criterion, variance = fields
        return Selected(estimate, model, dimension, trace, criterion, variance, found.path(len(noisy)))

    def variance(self, Y: ArrayLike) -> float | Floats:
        """Return ``|Y - pi_V Y|**2 / (Tr(P'P) - T_V)``: unbiased if s is in V, and too large otherwise."""
        variances = self._variance(self._split(Y, "Y")[0])
        return float(variances[0]) if np.ndim(Y) == 1 else variances

    def oracle(self, s: ArrayLike, *, sigma2: float) -> Oracle:
        """Return the exact risks for a known mean `s`, and the least over the whole collection."""
        noisy = self._split(finite(s, "s", axes=(1,)), "s")[0]
        risk = Penalty(function=lambda _, trace: trace)
        found = Ranking(self._searches, noisy, non_negative(sigma2, "sigma2", 1), risk)
        path, best = found.path(len(noisy)), found.best[0]
        risks = np.maximum(path["criterion"], 0)
        dimension, trace = int(path["dimension"][best]), float(path["trace"][best])
        return Oracle(float(risks[best]), found.name(0), dimension, trace, path["model"], risks)

    def _split(self, vectors: ArrayLike, name: str) -> tuple[Floats, Floats]:
        """Return the parts in the image of P and orthogonal to it."""
        given = columns(vectors, name, self._noise.rows)
        if not given.size or np.abs(given).max() > 1e150:
            raise AddcompError(f"{name} must have at least one column, and values below 1e150 in size.")
        exact = self._noise.outside(given)
        return given - exact, exact

    def _variance(self, noisy: Floats) -> Floats:
        trace, space = self._half_space
        variances: Floats = np.square(noisy - space.project(noisy)).sum(axis=0) / (self._noise.total - trace)
        return variances

    @cached_property
    def _half_space(self) -> tuple[float, Subspace]:
        total = self._noise.total
        if total == 0:
            raise AddcompError("P is zero, so Y has no noise to estimate a variance from. Give sigma2=0.")
        if self._variance_space is None:
            return max((search.largest(HALF * total) for search in self._searches), key=lambda pair: pair[0])
        vectors = orthonormalise(columns(self._variance_space, "variance_space", self._noise.rows))[0]
        trace = self._noise.traces(vectors).sum()
        if trace > HALF * total:
            raise AddcompError(
                f"variance_space takes {trace / total:.0%} of Tr(P'P), but at least half must be left for "
                "estimating the variance. Drop some of its columns."
            )
        return trace, Subspace(vectors)

    def _check_inside(self, fitted: Floats) -> None:
        if np.linalg.norm(self._noise.outside(fitted)) > 1e-6 * np.linalg.norm(fitted):
            warnings.warn(
                "The selected model reaches outside the image of P, where Y is exact, and adds error. "
                "Project the basis on that image first.",
                AddcompWarning,
                stacklevel=3,
            )


def select(
    Y: ArrayLike,
    collection: Any,
    *,
    P: Any = None,
    sigma2: ArrayLike | None = None,
    theta: float = THETA,
    penalty: PenaltyFunction | None = None,
    assume: str = "gaussian",
    variance_space: ArrayLike | None = None,
) -> Selected:
    """Estimate s in ``Y = s + sigma P eps`` by the projection of Y on a model chosen from the data.

    The model minimises ``|Y - pi_m Y|**2 + (1 + theta + L_m) sigma2 Tr(P' pi_m P)``. The part of Y
    orthogonal to the image of P has no noise: it is taken out first, and added back to the estimate.

    Parameters
    ----------
    Y
        The response, shape (n,), or k responses on the same design, shape (n, k).
    collection
        `Nested`, `Complete`, `Partitions`, `Spaces`, or a list of these for their union.
    P
        A dense or sparse matrix with n rows, a vector (the diagonal), a tuple ``(A, B)`` for
        ``A @ B.T``, a SciPy LinearOperator, or None for the identity. It may be singular.
    sigma2
        The variance of the noise, or None to estimate it outside `variance_space`.
    theta
        How heavily complexity is penalised. With L = 0, theta = 1 is the unbiased estimate of the risk.
    penalty
        A function of the arrays (dimension, trace) to use in place of ``(1 + theta + L) * trace``.
    assume
        "gaussian", or "moments" for noise that only has some finite moments. Exponentially large
        collections are then refused.
    variance_space
        A basis of a space V that nearly holds s, with at most half of Tr(P'P). By default it is
        the largest regular model of the collection within that bound.

    Examples
    --------
    >>> from addcomp import Nested
    >>> x = np.linspace(-1, 1, 200)
    >>> scale = 0.1 + x**2
    >>> Y = 3 * x**2 + scale * np.random.default_rng(0).standard_normal(200)
    >>> select(Y, Nested(np.vander(x, 10, increasing=True)), P=scale).model
    'first 3 columns'
    """
    selector = Selector(len(finite(Y, "Y", axes=(1, 2))), collection, P=P, variance_space=variance_space)
    return selector.select(Y, sigma2=sigma2, theta=theta, penalty=penalty, assume=assume)
