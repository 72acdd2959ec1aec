"""All that an estimator is told about one curve."""

from collections.abc import Callable
from dataclasses import dataclass, field
from operator import is_
from typing import Any, Generic, TypeVar

import numpy as np

from addcomp._kernels.moments import SUBCELLS
from addcomp._kernels.ridge import invert
from addcomp.arrays import Floats, Indices
from addcomp.design.basis import Basis
from addcomp.design.marginal import Marginal
from addcomp.design.scale import Scale, rank_shares
from addcomp.linear_algebra import cholesky, plus_diagonal, solve
from addcomp.moments.profile import Tallies
from addcomp.projection.oblique import Projection
from addcomp.tolerances import NEGLIGIBLE, ROUNDING

LARGEST_TIE = 0.1
"""Share of the rank scale that one value of x may take."""

Value = TypeVar("Value")


class _of_the_rows(Generic[Value]):
    """Like `cached_property`, but kept in `Target.cache`, which targets under other noise models share."""

    def __init__(self, method: Callable[["Target"], Value]) -> None:
        self.method, self.name, self.__doc__ = method, method.__name__, method.__doc__

    def __get__(self, target: "Target", owner: type) -> Value:
        if self.name not in target.cache:
            target.cache[self.name] = self.method(target)
        value: Value = target.cache[self.name]
        vars(target)[self.name] = value
        return value


@dataclass(frozen=True)
class Target:
    """One curve's projection, with its columns and its residual profile.

    Attributes
    ----------
    span : ndarray
        The curve's columns in `basis`, centred on its rows.
    gram : ndarray
        The Gram matrix of `basis` on its rows.
    pilot : ndarray
        The joint fit's coefficients of `span`, whose residuals `tallies` holds.
    penalty, degrees
        Their ridges, and their effective number.
    given_weights : ndarray or None
        The user's weight in each sub-cell, if `tallies` holds working weights.
    blur : float
        The factor by which random effects raise the variance of the best measured slow wave.
    own_variances : bool
        Whether the noise model lets the rows' variances differ, and the residuals can show by how much.
    inverse : ndarray or None
        That of `span` up to a constant, if it is at hand.
    cache : dict
        What has been worked out from `basis`, `span` and the rows. A copy with other tallies of the rows
        starts afresh; one with another `gram` must have them too.
    """

    basis: Basis
    span: Floats
    gram: Floats
    projection: Projection
    pilot: Floats
    penalty: Floats
    degrees: float
    tallies: Tallies
    given_weights: Floats | None = None
    blur: float = 1.0
    own_variances: bool = False
    inverse: Floats | None = None
    cache: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def __post_init__(self) -> None:
        rows = self.basis, self.span, self.tallies.count, self.tallies.weight
        if not all(map(is_, rows, self.cache.setdefault("of", rows))):
            object.__setattr__(self, "cache", {"of": rows})

    @property
    def centring(self) -> Floats:
        """The weight of each filled sub-cell in the mean that a curve is centred by."""
        return (self.tallies.weight if self.given_weights is None else self.given_weights)[self.filled]

    @_of_the_rows
    def filled(self) -> Indices:
        """The sub-cells that hold rows."""
        return np.flatnonzero(self.tallies.count)

    @_of_the_rows
    def marginal(self) -> Marginal:
        """The mean x of each filled sub-cell, with the rows up to it."""
        filled, edges = self.filled, self.basis.edges
        cell = filled // SUBCELLS
        position = self.tallies.position[filled] / self.tallies.weight[filled]
        x = edges[cell] + (edges[cell + 1] - edges[cell]) * position
        return Marginal(x, self.tallies.count[filled].cumsum())

    @_of_the_rows
    def rows(self) -> float:
        """The number of rows."""
        return float(self.marginal.ranks[-1])

    @_of_the_rows
    def shares(self) -> Floats:
        """The mid-ranks of the marginal's values, from 0 to 1, with large ties cut down."""
        return rank_shares(self.marginal, LARGEST_TIE) if len(self.filled) > 1 else np.zeros(1)

    @_of_the_rows
    def scale(self) -> Scale:
        """The scale on which outlying x are drawn in."""
        if len(self.filled) < 3:
            return Scale(-np.inf, np.inf, 1.0)
        return Scale.of(self.marginal.values, self.shares)

    def unit(self, x: Floats) -> Floats:
        """Return the increasing points `x` on `scale`, from 0 at the first edge to 1 at the last."""
        low, high = self.scale(self.basis.edges[[0, -1]])
        return np.asarray((self.scale(x) - low) / (high - low))

    @_of_the_rows
    def products(self) -> Floats:
        """``X'X``, the Gram matrix of `span`."""
        return np.asarray(self.span.T @ self.gram @ self.span)

    @_of_the_rows
    def mean_squares(self) -> Floats:
        """That over the total weight."""
        return np.asarray(self.products / self.tallies.weight.sum())

    def regress(self, products: Floats) -> Floats:
        """Return ``(X'X)^-1 products`` for the curve's columns X, with a faint ridge for empty cells."""
        return np.asarray(self._whitening.T @ (self._whitening @ products))

    @_of_the_rows
    def _whitening(self) -> Floats:
        return invert(cholesky(plus_diagonal(self.products, NEGLIGIBLE * self.products.diagonal().max())))

    def coordinates(self, coefficients: Floats) -> Floats:
        """Return the combinations of `span` nearest to the given functions, up to a constant."""
        return (coefficients.T @ self._coordinates.T).T  # in Fortran order

    @_of_the_rows
    def _coordinates(self) -> Floats:
        if self.inverse is not None:
            return self.inverse
        if self.span.shape[1] + 1 < self.basis.fold.shape[1]:
            # The rows decide what is nearest when the span is only a part of the basis.
            weighted = self.span.T @ self.gram
            inner = weighted @ self.span
            return solve(cholesky(plus_diagonal(inner, ROUNDING * inner.trace())), weighted)
        free = self.basis.fold.shape[1]  # columns beyond these are steps, which the others span
        if self.basis.cuts:  # the repeated columns come first, so take the shortest combination
            return np.linalg.pinv(np.column_stack([self.span, self.basis.constant]))[:-1]
        whole = np.column_stack([self.span[:free, : free - 1], self.basis.constant[:free]])
        inverse = np.zeros(self.span.shape[::-1])
        inverse[: free - 1, :free] = np.linalg.inv(whole)[:-1]
        return inverse
