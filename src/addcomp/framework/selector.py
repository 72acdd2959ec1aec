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
from addcomp.framework.penalty import THETA, Penalty, PenaltyFunction
from addcomp.framework.result import Oracle, Selected
from addcomp.framework.search import Ranking
from addcomp.framework.variance import Plain, Whitened, variance_estimator
from addcomp.tolerances import RANK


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
        self, n: int, collection: Any, *, P: Any = None, variance_space: ArrayLike | str | None = None
    ) -> None:
        self._noise = as_noise(P, whole(n, "n", 1, np.iinfo(np.intc).max))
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
        """Return the estimate of sigma2 that `select` would use, for Y (n,) or each column of Y (n, k)."""
        variances = self._variance(self._split(Y, "Y")[0])
        return float(variances[0]) if np.ndim(Y) == 1 else variances

    def oracle(self, s: ArrayLike, *, sigma2: float) -> Oracle:
        """Return the exact risks for a known mean `s`, and the least over the whole collection."""
        noisy = self._split(finite(s, "s", axes=(1,)), "s")[0]
        risk = Penalty(function=lambda _, trace: trace)
        found = Ranking(self._searches, noisy, non_negative(sigma2, "sigma2", 1), risk)
        path, best = found.path(len(noisy)), found.best[0]
        risks = path["criterion"]
        dimension, trace = int(path["dimension"][best]), float(path["trace"][best])
        return Oracle(float(risks[best]), found.name(0), dimension, trace, path["model"], risks)

    def _split(self, vectors: ArrayLike, name: str) -> tuple[Floats, Floats]:
        """Return the parts (n, k) in the image of P and orthogonal to it. Their squares must not overflow."""
        given = columns(vectors, name, self._noise.rows)
        if not given.size or np.abs(given).max() > 1e150:
            raise AddcompError(f"{name} must have at least one column, and values below 1e150 in size.")
        exact = self._noise.outside(given)
        return given - exact, exact

    @cached_property
    def _variance(self) -> Plain | Whitened:
        return variance_estimator(self._searches, self._noise, self._variance_space)

    def _check_inside(self, fitted: Floats) -> None:
        if np.square(self._noise.outside(fitted)).sum() > RANK * np.square(fitted).sum():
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
    variance_space: ArrayLike | str | None = None,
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
        The variance of the noise, or None to estimate it from the part of Y outside a space V.
    theta
        How heavily complexity is penalised. With L = 0, theta = 1 is the unbiased estimate of the risk.
    penalty
        A function of the arrays (dimension, trace) to use in place of ``(1 + theta + L) * trace``.
    assume
        "gaussian", or "moments" for noise that only has some finite moments. Exponentially large
        collections are then refused.
    variance_space
        By default V is the collection's largest regular model with at most half the rank of P, and the
        residuals are whitened where P is uneven. A basis of V, with at most half of Tr(P'P), gives the
        paper's ``|Y - pi_V Y|**2 / (Tr(P'P) - T_V)``. So does "half_trace", with the largest regular
        model within that bound.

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
