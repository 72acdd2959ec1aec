"""The random effects' covariances, and any serial correlation beside effects, by restricted likelihood."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
import scipy

from addcomp._kernels.ridge import invert
from addcomp.arrays import Floats, Mask
from addcomp.effects.design import Effect
from addcomp.effects.products import Products
from addcomp.effects.system import Roots, System
from addcomp.errors import AddcompError
from addcomp.linear_algebra import cholesky, independent, whiten
from addcomp.tolerances import ROUNDING, VARIANCE_FLOOR

LARGEST_RATIO = 3e3
"""Of an effect's standard deviation to the noise's. Beyond it, rounding hides what lies between groups."""

LARGEST_RHO = 0.995
"""Of neighbours. Nearer to 1, the noise cannot be told from the effects of its series."""

STEP = 1e-3
"""Of the parameters, in finite differences: central ones then err by about its square."""

MOST_RESTARTS = 5
"""Of a search that stopped short."""

FLAT = 1e-2
"""Curvature of the deviance below which the data say nothing about a combination of parameters."""

CONVERGED = 1e-3
"""The most that a Newton step may still promise to take off the deviance: a thirtieth of an error."""


class Equations(NamedTuple):
    """``Z'WZ``, ``Z'WB`` and ``B'WB``. Under serial noise W holds ``C^-1``, and `offset` is ``log det C``."""

    products: Products
    sums: Floats
    raw: Floats
    offset: float = 0.0

    def combined(self, matrix: Floats) -> "Equations":
        """Return those of other columns, one for each row of `matrix`."""
        return self._replace(sums=self.sums @ matrix.T, raw=matrix @ self.raw @ matrix.T)


@dataclass(frozen=True)
class Parameters:
    """A vector that stands for each random term's ``L = T sinh(lower triangle)``, then ``artanh(rho)``.

    T makes the term's columns orthonormal over the rows, so that units do not matter. The hyperbolic sine
    is linear at a variance of zero, and its inverse is logarithmic for large ones. The correlation is
    among the parameters if it is not `given`.
    """

    scales: dict[Effect, Floats]
    given: float | None = 0.0

    @classmethod
    def of(cls, products: Products, weight: float, rho: float | None = 0.0) -> "Parameters":
        """Find T, given the rows' total `weight`."""
        scales = {}
        for term in products.effects.random:
            mean_squares = products.own_blocks(term).sum(0) / weight
            kept, factor = independent(mean_squares, mean_squares.diagonal() / 100)
            if len(kept) < term.width:
                raise AddcompError(f"In {term.label}, a slope's variable is constant or repeats another.")
            scales[term] = invert(factor).T
        return cls(scales, rho)

    @cached_property
    def owners(self) -> list[Effect]:
        """The term of each parameter but rho."""
        return [term for term in self.scales for _ in range(term.width * (term.width + 1) // 2)]

    @property
    def start(self) -> Floats:
        """Independent effects, each as large as the noise, which is not correlated."""
        diagonal = [float(i == j) for term in self.scales for i in range(term.width) for j in range(i + 1)]
        return np.arcsinh(np.array(diagonal + [0.0] * (self.given is None)))

    @property
    def bounds(self) -> Floats:
        """The largest size of each parameter."""
        serial = [np.arctanh(LARGEST_RHO)] * (self.given is None)
        return np.array([np.arcsinh(LARGEST_RATIO)] * len(self.owners) + serial)

    def roots(self, values: Floats) -> Roots:
        """Return L for each term."""
        roots, entries = {}, iter(np.sinh(values))
        for term, scale in self.scales.items():
            lower = np.zeros(scale.shape)
            for i in range(term.width):
                lower[i, : i + 1] = list(islice(entries, i + 1))
            roots[term] = scale @ lower
        return roots

    def rho(self, values: Floats) -> float:
        """Return the correlation of neighbours."""
        return float(np.tanh(values[-1])) if self.given is None else self.given


class Value(NamedTuple):
    """Minus twice the log-likelihood, the noise variance, and a Cholesky factor of the columns' precision."""

    deviance: float
    variance: float
    factor: Floats


@dataclass(frozen=True)
class Likelihood:
    """The restricted likelihood of a model with columns B, the last of which is the response.

    Attributes
    ----------
    equations : callable
        For a given rho.
    penalty : ndarray
        The ridge on each column but the response.
    spare : float
        The rows less all that is fitted without a ridge.
    known : float or None
        The noise variance, unless it is to be estimated.
    """

    equations: Callable[[float], Equations]
    dependent: Mask
    parameters: Parameters
    penalty: Floats
    spare: float
    known: float | None

    def at(self, values: Floats) -> Value:
        """Evaluate ``log det A + log det(B'V^-1 B + penalty) + spare log r``, with r the penalised squares.

        If the variance is known, the last part is ``r / known``.
        """
        products, sums, raw, offset = self.equations(self.parameters.rho(values))
        system = System.of(products, self.parameters.roots(values), self.dependent, direct=True)
        gram = raw - system.explained(sums, np.maximum(raw.diagonal(), ROUNDING * raw.trace()))
        factor = cholesky(gram[:-1, :-1] + np.diag(self.penalty + VARIANCE_FLOOR * raw.diagonal()[:-1]))
        rotated = whiten(factor, gram[-1, :-1])
        squares = max(gram[-1, -1] - rotated @ rotated, VARIANCE_FLOOR * self.spare)
        misfit = self.spare * np.log(squares / self.spare) if self.known is None else squares / self.known
        deviance = misfit + offset + system.log_determinant + 2 * np.log(factor.diagonal()).sum()
        return Value(float(deviance), self.known or float(squares / self.spare), factor)

    def deviance(self, values: Floats) -> float:
        """Return minus twice the log-likelihood, up to a constant."""
        return self.at(values).deviance

    def check_identified(self, rows: int) -> None:
        """Refuse a variance that the noise or the other terms can stand in for."""
        start = self.parameters.start
        deviance = self.deviance(start)
        for i in np.flatnonzero(start):
            term, halved = self.parameters.owners[i], np.where(np.arange(len(start)) == i, start / 2, start)
            if self.known is None and term.size >= rows:
                raise AddcompError(
                    f"{term.label} has {term.size:,} effects for {rows:,} rows, so their variance cannot be "
                    "told from that of the noise. Remove the term, or one of its slopes."
                )
            if abs(self.deviance(halved) - deviance) < CONVERGED / 100:
                raise AddcompError(
                    f"The variance of {term.label} cannot be identified: it has too few groups, or the other "
                    "terms already give each of them its own effect. Remove one or the other."
                )

    def improved(self, start: Floats, *, roughly: bool = False) -> Floats:
        """Return parameters near the best. A variance of zero is stationary, so none starts there."""
        bounds, size = self.parameters.bounds, np.sqrt(self.spare)
        start = np.where((self.parameters.start > 0) & (np.abs(start) < STEP), 100 * STEP, start)
        origin, least = self.deviance(start), CONVERGED * 10 if roughly else CONVERGED / 10
        best = scipy.optimize.minimize(  # type: ignore[call-overload]
            lambda values: (self.deviance(values) - origin) / size,
            start,
            method="SLSQP",
            jac="2-point" if roughly else "3-point",
            bounds=np.column_stack([-bounds, bounds]),
            options={"ftol": least / size, "maxiter": 500, "finite_diff_rel_step": STEP / 10},
        )
        for term, value, bound in zip(self.parameters.owners, best.x, bounds, strict=False):
            if abs(value) > bound - STEP:
                raise AddcompError(
                    f"The response hardly varies within the groups of {term.label}, so their variance cannot "
                    "be set against the noise. Fit one row a group, or absorb the factor after |."
                )
        return np.asarray(best.x)

    def maximum(self, start: Floats) -> "Optimum":
        """Search until a Newton step shows that next to nothing is left to gain."""
        for _ in range(MOST_RESTARTS):
            found = Optimum(self, self.improved(start))
            if found.step @ found.slope / 2 > CONVERGED:
                start = min((found.after(0.25**i) for i in range(4)), key=self.deviance)
            elif (lower := found.off_saddle()) is not None:
                start = lower
            else:
                return found
        labels = " and ".join(term.label for term in self.parameters.scales) or "the serial correlation"
        raise AddcompError(
            f"REML did not converge for {labels}. Remove a random slope, or a grouping that nearly repeats "
            "another."
        )


@dataclass(frozen=True)
class Optimum:
    """The likelihood around the parameters `values`, by central differences."""

    likelihood: Likelihood
    values: Floats

    @cached_property
    def _neighbours(self) -> list[list[Value]]:
        steps = STEP * np.eye(len(self.values))
        return [[self.likelihood.at(self.values + sign * step) for sign in (1, -1)] for step in steps]

    @cached_property
    def slope(self) -> Floats:
        """Of the deviance, in the parameters that are not at a bound."""
        free = np.abs(self.values) < self.likelihood.parameters.bounds - STEP
        return np.where(
            free, [(up.deviance - down.deviance) / (2 * STEP) for up, down in self._neighbours], 0.0
        )

    @cached_property
    def _curvature(self) -> tuple[Floats, Floats]:
        """The eigenvalues and eigenvectors of the deviance's second derivatives."""
        deviance, count = self.likelihood.deviance, len(self.values)
        centre, steps = deviance(self.values), STEP * np.eye(count)
        curvature = np.diag([up.deviance + down.deviance - 2 * centre for up, down in self._neighbours])
        for i, j in combinations(range(count), 2):
            both = sum(deviance(self.values + sign * (steps[i] + steps[j])) for sign in (1, -1))
            curvature[i, j] = curvature[j, i] = (both - 2 * centre - curvature[i, i] - curvature[j, j]) / 2
        return np.linalg.eigh(curvature / STEP**2)

    def off_saddle(self) -> Floats | None:
        """Return better parameters if the deviance curves downwards, as it can at a variance of zero."""
        sizes, directions = self._curvature
        if sizes[0] > -FLAT:
            return None
        deviance, bounds = self.likelihood.deviance, self.likelihood.parameters.bounds
        trials = (np.clip(self.values + directions[:, 0] * (-0.5) ** i, -bounds, bounds) for i in range(1, 9))
        best = min(trials, key=deviance)
        return best if deviance(best) < deviance(self.values) - CONVERGED else None

    @cached_property
    def inverse_curvature(self) -> Floats:
        """Half the parameters' covariance, without the directions in which the deviance is flat."""
        sizes, directions = self._curvature
        kept = np.abs(sizes) > FLAT
        return np.asarray(directions[:, kept] / np.abs(sizes[kept]) @ directions[:, kept].T)

    @cached_property
    def step(self) -> Floats:
        """What Newton's method would subtract."""
        return self.inverse_curvature @ self.slope

    def after(self, share: float) -> Floats:
        """Return the parameters after this `share` of the step, within their bounds."""
        bounds = self.likelihood.parameters.bounds
        return np.clip(self.values - share * self.step, -bounds, bounds)

    @property
    def best(self) -> Floats:
        """The parameters after a last Newton step, if it helps."""
        return min(self.after(1.0), self.values, key=self.likelihood.deviance)

    def degrees(self, contrasts: Floats) -> Floats:
        """Return Satterthwaite's ``2 / var(log v)`` for the variance v of each of these `contrasts`.

        They are the columns of an array with a row for each coefficient.
        """

        def logarithm(value: Value) -> Floats:
            return np.asarray(np.log(value.variance * (whiten(value.factor, contrasts) ** 2).sum(0)))

        slopes = np.array([logarithm(up) - logarithm(down) for up, down in self._neighbours]) / (2 * STEP)
        spread = np.einsum("ik,ij,jk->k", slopes, self.inverse_curvature, slopes)
        return np.asarray(1 / (spread + 1 / self.likelihood.spare))
