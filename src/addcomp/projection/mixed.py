"""The variances of random effects, found together with the smooth terms' penalties."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Protocol

import numpy as np

from addcomp.arrays import Floats, Mask
from addcomp.design.columns import Columns, Kind
from addcomp.design.layout import Layout
from addcomp.effects.variances import Equations, Likelihood, Parameters
from addcomp.inputs.rows import Source
from addcomp.linear_algebra import independent, submatrix
from addcomp.moments.absorbed import Absorbed
from addcomp.moments.gram import Moments
from addcomp.projection.between import contrasts
from addcomp.projection.joint import Joint
from addcomp.projection.screening import screen
from addcomp.projection.shrinking import Shrinking
from addcomp.projection.slow import shrinkable

ROUNDS = 3
"""Turns of the penalties and the variances, after which neither moves in its third digit."""

FAINT_LEVERAGE = 0.01
"""Columns that are shrunk to less keep their coefficients while the variances move."""

SLOW_COLUMNS = 3
"""The leading columns of a curve whose variances set the degrees of freedom."""


class Whitening(Protocol):
    """The equations of the raw columns under serial noise, for any correlation of neighbours."""

    @property
    def rho(self) -> float | None:
        """The correlation, if it is known."""

    def __call__(self, rho: float) -> Equations: ...


@dataclass(frozen=True)
class _Independent:
    equations: Equations
    rho = 0.0

    def __call__(self, rho: float) -> Equations:
        return self.equations


@dataclass(frozen=True)
class Mixed:
    """REML on the `moments` of a model with effects. `known` is the noise variance, if it is."""

    source: Source
    moments: Moments
    whitening: Whitening
    parameters: Parameters
    known: float | None

    @classmethod
    def of(
        cls, source: Source, moments: Moments, known: float | None, whitening: Whitening | None = None
    ) -> "Mixed":
        """Prepare the search."""
        absorbed = moments.absorbed
        assert absorbed is not None
        if whitening is None:
            assert absorbed.sums is not None
            whitening = _Independent(Equations(absorbed.products, absorbed.sums, moments.raw))
        parameters = Parameters.of(absorbed.products, moments.raw[-2, -2], whitening.rho)
        return cls(source, moments, whitening, parameters, known)

    def at(self, values: Floats) -> Moments:
        """Return the moments at these parameters."""
        rho = self.parameters.rho(values)
        equations = self.whitening(rho)
        absorbed = self._absorbed.at(equations, self.parameters.roots(values), self.source.each)
        return replace(
            self.moments, gram=equations.raw - absorbed.explained, absorbed=replace(absorbed, rho=rho)
        )

    def joint(self, columns: Columns, moments: Moments, start: Floats | None = None) -> Joint:
        """Fit the `columns`, and improve their penalties."""
        return Shrinking(self.known).fit(columns, columns.reduce(moments.gram), moments.spare, start)

    def likelihood(self, joint: Joint) -> Likelihood:
        """Return the likelihood at the joint fit's penalties.

        Its response is less the fit of the columns without a ridge, which changes nothing but rounding.
        """
        active = _active(joint)
        matrix = joint.columns.from_raw(np.eye(len(self.moments.raw)))
        matrix[-1] -= (joint.coefficients * (~active | (joint.penalty == 0))) @ matrix[:-1]
        matrix = matrix[np.append(active, True)]
        return Likelihood(
            lru_cache(maxsize=3)(lambda rho: self.whitening(rho).combined(matrix)),
            self._absorbed.redundancy.dependent,
            self.parameters,
            joint.penalty[active],
            self.moments.spare - int(np.count_nonzero(joint.penalty == 0)),
            self.known,
        )

    def solve(self, layout: Layout, columns: Columns) -> Moments:
        """Return the moments at the estimates, in the model with these `columns`.

        The response's square loses the effects' penalty, and the spare rows their effective number. At the
        maximum that leaves the residual variance as it is, and both then describe the rows' residuals.
        """
        if not len(values := self.parameters.start):
            return self.at(values)
        # The many columns of a curve that is yet to be selected could take the groups' place.
        columns = shrinkable(columns, self.moments.raw) if layout.terms.target.df is None else columns
        columns = screen(columns, self.moments, layout.terms, Shrinking()).columns
        joint = self.joint(columns, self.moments)
        if _is_exact(joint):
            return self.at(np.zeros(len(values)))
        self.likelihood(joint).check_identified(self.moments.rows)
        for _ in range(ROUNDS - 1 if columns.optional.any() else 0):
            values = self.likelihood(joint).improved(values, roughly=True)
            joint = self.joint(columns, self.at(values), joint.penalty)
        optimum = self.likelihood(joint).maximum(values)
        degrees = max(float(optimum.degrees(_reported(joint)).min()), 1.0)
        moments = self.at(optimum.best)
        joint, absorbed, gram = self.joint(columns, moments, joint.penalty), moments.absorbed, moments.gram
        assert absorbed is not None
        spent = int(effective_number(absorbed, joint))
        gram[-1, -1] -= spent * joint.variance
        found = contrasts(layout, absorbed, self.whitening(absorbed.rho), joint)
        absorbed = replace(absorbed, spent=spent, degrees=degrees, contrasts=found)
        return replace(moments, spare=moments.spare - spent, absorbed=absorbed)

    @property
    def _absorbed(self) -> Absorbed:
        assert self.moments.absorbed is not None
        return self.moments.absorbed


def effective_number(absorbed: Absorbed, joint: Joint) -> float:
    """Return the random effects' penalty over the noise variance: at REML's maximum, their leverage."""
    residual = np.append(-joint.columns.to_raw(joint.coefficients)[:-1], 1.0)
    penalty = sum(residual @ each @ residual for each in absorbed.penalties.values())
    return float(min(penalty / joint.variance, joint.spare - 1))


def _is_exact(joint: Joint) -> bool:
    """Tell whether the other terms leave only rounding error, which gives the effects nothing to explain."""
    free = np.append(np.flatnonzero(joint.penalty == 0), len(joint.penalty))
    return len(free) - 1 not in independent(submatrix(joint.gram, free))[0]


def _active(joint: Joint) -> Mask:
    active = joint.leverage > FAINT_LEVERAGE
    active[[own.start for own in joint.columns.curve_slices]] = True
    return active


def _reported(joint: Joint) -> Floats:
    """Return unit vectors, among the active columns, for the parametric terms and the curves' slow waves."""
    columns, active = joint.columns, _active(joint)
    reported = np.array([block.kind is Kind.PARAMETRIC for block in columns.blocks])[columns.owner]
    for own in columns.curve_slices:
        reported[own][:SLOW_COLUMNS] = True
    return np.asarray(np.eye(np.count_nonzero(active))[:, reported[active]])
