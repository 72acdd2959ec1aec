"""The random effects' covariances, by restricted maximum likelihood."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice

import numpy as np
import scipy

from addcomp.arrays import Floats, Mask
from addcomp.effects.design import Effect
from addcomp.effects.products import Products
from addcomp.effects.system import Roots, System
from addcomp.errors import AddcompError
from addcomp.linear_algebra import cholesky, independent, invert, whiten
from addcomp.tolerances import RANK, VARIANCE_FLOOR

LARGEST_RATIO = 3e3
"""Of an effect's standard deviation to the noise's. Beyond it, rounding hides what lies between groups."""

STEP = 1e-3
"""Of the parameters, in finite differences: central ones then err by about its square."""

MOST_NEWTON_STEPS = 5
"""Restarts of a search that stopped short."""

FLAT = 1e-2
"""Curvature of the deviance below which the data say nothing about a combination of parameters."""

CONVERGED = 1e-3
"""The most that a Newton step may still promise to take off the deviance: a thirtieth of an error."""


@dataclass(frozen=True)
class Parameters:
    """A vector that stands for each random term's ``L = T sinh(lower triangle)``.

    T makes the term's columns orthonormal over the rows, so that units do not matter. The hyperbolic sine
    is linear at a variance of zero, and its inverse is logarithmic for large ones.
    """

    scales: dict[Effect, Floats]

    @classmethod
    def of(cls, products: Products, weight: float) -> "Parameters":
        """Find T, given the rows' total `weight`."""
        scales = {}
        for term in products.effects.random:
            mean_squares = products.own_blocks(term).sum(0) / weight
            kept, factor = independent(mean_squares, mean_squares.diagonal() / 100)
            if len(kept) < term.width:
                raise AddcompError(f"In {term.label}, a slope's variable is constant or repeats another.")
            scales[term] = invert(factor).T
        return cls(scales)

    @property
    def start(self) -> Floats:
        """Independent effects, each as large as the noise."""
        return np.arcsinh([float(i == j) for t in self.scales for i in range(t.width) for j in range(i + 1)])

    def roots(self, values: Floats) -> Roots:
        """Return L for each term."""
        roots, entries = {}, iter(np.sinh(values))
        for term, scale in self.scales.items():
            lower = np.zeros(scale.shape)
            for i in range(term.width):
                lower[i, : i + 1] = list(islice(entries, i + 1))
            roots[term] = scale @ lower
        return roots


@dataclass(frozen=True)
class Likelihood:
    """The restricted likelihood of a model with columns B, the last of which is the response.

    Attributes
    ----------
    sums, raw : ndarray
        ``Z'WB`` and ``B'WB``.
    penalty : ndarray
        The ridge on each column but the response.
    spare : float
        The rows less all that is fitted without a ridge.
    known : float or None
        The noise variance, unless it is to be estimated.
    """

    products: Products
    dependent: Mask
    parameters: Parameters
    sums: Floats
    raw: Floats
    penalty: Floats
    spare: float
    known: float | None

    def system(self, roots: Roots) -> System:
        """Factor the equations of the effects."""
        return System.of(self.products, roots, self.dependent)

    def check_identified(self, rows: int) -> None:
        """Refuse a variance that the noise or the other terms can stand in for."""
        start = self.parameters.start
        owners = [term for term in self.parameters.scales for _ in np.tril_indices(term.width)[0]]
        deviance = self.deviance(start)
        for i in np.flatnonzero(start):
            term, halved = owners[i], start * np.where(np.arange(len(start)) == i, 0.5, 1.0)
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

    def fit(self, values: Floats) -> tuple[float, float, Floats]:
        """Return the deviance, the noise variance and the Cholesky factor of ``B'V^-1 B + penalty``.

        With r the penalised sum of squares, the deviance is ``log det A + log det(B'V^-1 B + penalty)``
        plus ``spare log r``, or plus ``r / known``.
        """
        system = self.system(self.parameters.roots(values))
        gram = self.raw - system.explained(self.sums, self.raw.diagonal())
        factor = cholesky(gram[:-1, :-1] + np.diag(self.penalty + RANK**1.5 * self.raw.diagonal()[:-1]))
        rotated = whiten(factor, gram[-1, :-1])
        squares = max(gram[-1, -1] - rotated @ rotated, VARIANCE_FLOOR * self.spare)
        misfit = self.spare * np.log(squares) if self.known is None else squares / self.known
        deviance = misfit + system.log_determinant + 2 * np.log(factor.diagonal()).sum()
        return float(deviance), self.known or float(squares / self.spare), factor

    def deviance(self, values: Floats) -> float:
        """Return minus twice the log-likelihood, up to a constant."""
        return self.fit(values)[0]

    def improved(self, start: Floats) -> Floats:
        """Return parameters near the best. A variance of zero is stationary, so none starts there."""
        bound, size = np.arcsinh(LARGEST_RATIO), np.sqrt(self.spare)
        start = np.where((self.parameters.start > 0) & (np.abs(start) < 100 * STEP), 100 * STEP, start)
        origin = self.deviance(start)
        best = scipy.optimize.minimize(  # type: ignore[call-overload]
            lambda values: (self.deviance(values) - origin) / size,
            start,
            method="SLSQP",
            jac="3-point",
            bounds=[(-bound, bound)] * len(start),
            options={"ftol": CONVERGED / 1000 / size, "maxiter": 500, "finite_diff_rel_step": STEP / 10},
        )
        if np.abs(best.x).max() > bound - STEP:
            raise AddcompError(
                f"The response hardly varies within the groups of {self._labels}, so their variance cannot "
                "be set against the noise. Fit one row a group, or absorb the factor after |."
            )
        return np.asarray(best.x)

    def maximum(self, start: Floats) -> "Optimum":
        """Finish with Newton steps, which also show that the search has converged."""
        found = Optimum(self, self.improved(start))
        for _ in range(MOST_NEWTON_STEPS):
            step = found.inverse_curvature @ found.slope
            if step @ found.slope / 2 <= CONVERGED:
                return found
            trials = [found.values - step / 4**i for i in range(4)]
            found = Optimum(self, self.improved(min(trials, key=self.deviance)))
        raise AddcompError(
            f"REML did not converge for {self._labels}. Remove a random slope, or a grouping that nearly "
            "repeats another."
        )

    @property
    def _labels(self) -> str:
        return " and ".join(term.label for term in self.parameters.scales)


@dataclass(frozen=True)
class Optimum:
    """The likelihood around the parameters `values`, by central differences."""

    likelihood: Likelihood
    values: Floats

    @cached_property
    def _neighbours(self) -> list[list[tuple[float, float, Floats]]]:
        steps = STEP * np.eye(len(self.values))
        return [[self.likelihood.fit(self.values + sign * step) for sign in (1, -1)] for step in steps]

    @cached_property
    def slope(self) -> Floats:
        """Of the deviance."""
        return np.array([(above[0] - below[0]) / (2 * STEP) for above, below in self._neighbours])

    @cached_property
    def inverse_curvature(self) -> Floats:
        """Half the parameters' covariance, without the directions in which the deviance is flat."""
        deviance, count = self.likelihood.deviance, len(self.values)
        centre, steps = deviance(self.values), STEP * np.eye(count)
        curvature = np.diag([above[0] + below[0] - 2 * centre for above, below in self._neighbours])
        for i, j in combinations(range(count), 2):
            both = sum(deviance(self.values + sign * (steps[i] + steps[j])) for sign in (1, -1))
            curvature[i, j] = curvature[j, i] = (both - 2 * centre - curvature[i, i] - curvature[j, j]) / 2
        sizes, directions = np.linalg.eigh(curvature / STEP**2)
        kept = np.abs(sizes) > FLAT
        return np.asarray(directions[:, kept] / np.abs(sizes[kept]) @ directions[:, kept].T)

    @property
    def best(self) -> Floats:
        """The parameters after a last Newton step, if it helps."""
        return min(
            self.values - self.inverse_curvature @ self.slope, self.values, key=self.likelihood.deviance
        )

    def degrees(self, contrasts: Floats) -> Floats:
        """Return Satterthwaite's ``2 / var(log v)`` for the variance v of each of these `contrasts`.

        They are the columns of an array with a row for each coefficient.
        """

        def logarithm(fit: tuple[float, float, Floats]) -> Floats:
            return np.asarray(np.log(fit[1] * (whiten(fit[2], contrasts) ** 2).sum(0)))

        slopes = np.array([logarithm(above) - logarithm(below) for above, below in self._neighbours])
        spread = np.einsum("ik,ij,jk->k", slopes, self.inverse_curvature, slopes) / (2 * STEP) ** 2
        return np.asarray(1 / (spread + 1 / self.likelihood.spare))
