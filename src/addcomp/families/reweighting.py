"""The pilot: all terms fitted by penalised Fisher scoring, with step control.

Only the moments and the joint fit are repeated. The estimators then work on the pilot's working rows.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import eigh

from addcomp.arrays import Floats
from addcomp.design.columns import Kind
from addcomp.design.layout import Layout
from addcomp.errors import AddcompError
from addcomp.families.dispersion import DispersionRule
from addcomp.families.random_effects import SETTLED, RandomSteps
from addcomp.families.working import Constant, Linear, Working, at_nodes, shortened
from addcomp.inputs.rows import Rows
from addcomp.linear_algebra import submatrix
from addcomp.moments.gram import Moments, Residuals
from addcomp.moments.working import WorkingRows
from addcomp.projection.adjustment import Plan, model_columns
from addcomp.projection.joint import Joint
from addcomp.projection.screening import NAMED_SHARE, screen
from addcomp.projection.shrinking import Shrinking
from addcomp.tolerances import ROUNDING, TINY

MOST_STEPS = 200
"""Steps after which the fit is given up. Separation takes about 25 to show, and most fits take 4 to 6."""

TUNED_STEPS = 6
"""Steps in which the penalties are estimated again. After them, every step lowers one objective."""

CLOSE, EXACT = 0.05, 1e-13
"""The fall in deviance over dispersion at which to stop: with penalties, and without any."""

STALLED, MOVING = 1e-6, 0.5
"""The fit drifts if a step gains less than the first, yet moves some row's predictor by the second."""

DRIFT_RANGE = 1e3
"""A direction drifts if it has kept at most this many times the share of information that the step has."""

LEAST_DISPERSION = 1e-4
"""Gains are judged by at least this share of the first dispersion, since a perfect fit leaves none."""


@dataclass(frozen=True)
class Drift:
    """Predictors along which the likelihood rises without end, and the terms that they are made of."""

    directions: tuple[Linear, ...]
    terms: tuple[str, ...]


@dataclass(frozen=True)
class Pilot:
    """The likelihood expanded about the pilot, with the latter's degrees of freedom and any `drift`."""

    working: Working
    edf: float
    drift: Drift | None = None


def scaled(layout: Layout, working: Working, rows: int) -> Layout:
    """Return the layout in which the working weights have a mean of 1."""
    return replace(layout, mean_weight=working.sums.information / rows)


def fit_pilot(working: Working, layout: Layout, plan: Plan, rule: DispersionRule) -> Pilot:
    """Minimise the penalised deviance from the constant predictor of `working`, or stop at a drift."""
    scoring = _Scoring(working, layout, plan, rule)
    enough, previous = CLOSE if scoring.columns.optional.any() or working.least else EXACT, np.inf
    enough = SETTLED if layout.terms.random else enough
    for count in range(MOST_STEPS):
        gain = scoring.advance(tune=count < TUNED_STEPS)
        if gain < CLOSE or (count > 1 and scoring.working.family.theta != np.inf):
            gain = max(gain, scoring.improve_family())
        if count and gain < max(enough, STALLED):
            if not scoring.is_moving():
                if gain < enough or gain >= previous:  # or rounding allows no more
                    return Pilot(scoring.working, scoring.edf)
            elif gain < STALLED:
                return Pilot(scoring.working, scoring.edf, scoring.drift())
        previous = gain
    raise AddcompError(
        f"The fit has not settled after {MOST_STEPS} steps. Look for outlying responses or offsets, "
        "or try a family whose variance suits the data better."
    )


def null_deviance(working: Working) -> float:
    """Return the least deviance of a constant predictor, from that of `working`."""
    for _ in range(MOST_STEPS):
        sums = working.sums
        if sums.score**2 <= ROUNDING * sums.information * sums.deviance:
            break
        assert isinstance(working.predictor, Constant)
        working = replace(
            working,
            predictor=Constant(working.predictor.value + np.clip(sums.score / sums.information, -1, 1)),
        )
    return working.sums.deviance


class _Scoring:
    """The state of Fisher scoring on fixed columns."""

    def __init__(self, working: Working, layout: Layout, plan: Plan, rule: DispersionRule) -> None:
        self.working, self._rule, self._rows = working, rule, plan.overview.rows
        self._layout = layout = scaled(layout, working, self._rows)
        self._first = working.moments(layout, self._rows)
        screened = screen(model_columns(layout, self._first, plan)[1], self._first, layout.terms, Shrinking())
        self.columns, self._initial = screened.columns, screened.gram[:-1, :-1]
        self._coefficients = self._step = np.zeros(len(self.columns))
        self._joint: Joint | None = None
        self._least, self.edf = 0.0, 0.0
        self._random = RandomSteps(working.given, layout) if layout.terms.random else None

    def advance(self, *, tune: bool) -> float:
        """Take a step, and return the fall in penalised deviance that it promised, over the dispersion."""
        layout, before, start = self._layout, self.working, self._coefficients
        moments = self._first if self._joint is None else before.moments(layout, self._rows)
        if self._random is not None:
            if not tune and self._joint is not None:
                self._rule = self._rule.decided(self._joint.variance * layout.mean_weight)
            moments = self._random.moments(moments, self._joint, self._variance())
        self._joint = joint = self._fit(moments, tune)
        self._step = step = joint.coefficients - start
        self._least = self._least or LEAST_DISPERSION * joint.variance
        self.edf = self._rows - moments.spare + float(joint.leverage.sum())
        goal = Linear(layout, Residuals.of(self.columns.to_raw(joint.coefficients), moments))
        ridge = layout.mean_weight * joint.penalty

        def price(share: float) -> float:
            return float(ridge @ (start + share * step) ** 2)

        if self._random is not None:
            self.working, share, moved = self._random.step(before, goal, price, moments, joint)
            self._coefficients, self.edf = start + share * step, self.edf + self._random.edf
            return moved
        self.working, share = shortened(before, goal, price)
        self._coefficients = start + share * step
        promised = float(step @ joint.gram[:-1, :-1] @ step + joint.penalty @ step**2)
        # Absorbed effects move too, which only the deviance shows.
        fall = (before.sums.deviance * (1 - ROUNDING) - self.working.sums.deviance) / layout.mean_weight
        gain = promised if moments.absorbed is None else max(promised, fall)
        return float(share * gain / max(joint.variance, self._least))

    def _variance(self) -> float | None:
        known = self._rule.known(self.working, self._rows, self.edf)
        return known and known / self._layout.mean_weight

    def _fit(self, moments: Moments, tune: bool) -> Joint:
        variance, gram = self._variance(), self.columns.reduce(moments.gram)
        penalty = None if self._joint is None else self._joint.penalty
        if tune or penalty is None:
            return Shrinking(variance).fit(self.columns, gram, moments.spare, penalty)
        return Joint.of(self.columns, gram, penalty, moments.spare, variance)

    def improve_family(self) -> float:
        """Improve the family's own parameter, and return a bound on what its change does to the deviance."""
        working = self.working
        source = working.given
        if working.doubt is not None and working.family.theta != np.inf:
            source = WorkingRows(source, partial(at_nodes, working.doubt))
        family = working.family.improved(source, working.predictor, self.edf)
        if family is working.family or family.theta is None or working.family.theta is None:
            return 0.0
        self.working = replace(working, family=family)
        return float(self._rows * np.log(working.family.theta / family.theta) ** 2)

    def is_moving(self) -> bool:
        """Tell whether the last step changed any row's predictor by much."""
        if (
            self.working.least
            or not self.working.family.event
            or self._step @ self._initial @ self._step < STALLED
        ):
            return False
        return self.working.given.total(partial(_moved, self._linear(self._step)), "steps") > 0

    def drift(self) -> Drift:
        """Return the unpenalised directions that have lost nearly all of their first information."""
        assert self._joint is not None
        free = np.flatnonzero(~self.columns.optional)
        now, initial, step = (
            submatrix(self._joint.gram, free),
            submatrix(self._initial, free),
            self._step[free],
        )
        shares, vectors = eigh(now, initial)
        lost = shares <= DRIFT_RANGE * max(
            (step @ now @ step) / (step @ initial @ step + TINY), shares[0], ROUNDING
        )
        directions = np.zeros((np.count_nonzero(lost), len(self.columns)))
        directions[:, free] = vectors[:, lost].T
        sizes = np.bincount(self.columns.owner, self._step**2 * self._initial.diagonal())
        named = [
            block.label
            for block, size in zip(self.columns.blocks, sizes, strict=False)
            if block.kind is not Kind.CONSTANT and size > NAMED_SHARE * sizes[1:].max()
        ]
        return Drift(tuple(map(self._linear, directions)), tuple(named))

    def _linear(self, coefficients: Floats) -> Linear:
        return Linear(self._layout, Residuals.centred(self.columns.to_raw(-coefficients), self._first))


def _moved(step: Linear, rows: Rows) -> int:
    return int(np.count_nonzero(np.abs(step(rows)) > MOVING))
