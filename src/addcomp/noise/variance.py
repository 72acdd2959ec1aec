"""How the variance of independent rows changes: along the target, with the weights, or with anything.

A row of weight w has ``var(e) = variance * v(x) * ((1 - b) / w + b)``. With b = 0 the weights are
precisions, and with b = 1 they say nothing about the noise, as sampling weights do.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.inputs.rows import Rows
from addcomp.linear_algebra import independent, submatrix, whiten
from addcomp.moments.profile import Tallies
from addcomp.projection.adjustment import Adjustment
from addcomp.tolerances import NEGLIGIBLE, TINY

CHANGE, TREND = 14.0, 11.0
"""Chi-squares from which the variance is taken to jump, or to drift. Noise reaches each in under 1%."""

LEVEL_CHANGE = 6.6
"""That from which a level of the target's factor has a variance of its own: the 1% point."""

PRIOR_EVENTS = 1.5
"""A quiet stretch is drawn towards the variance around it by the rows that hold this many events."""

LOWEST = 0.01
"""The least local variance, relative to the mean: a stretch without visible noise is not trusted further."""

RUN_ROWS = 4
"""Sub-cells are pooled into runs of this many rows, whose scatter about their mean misfit hardly touches."""

SAMPLING_SHARE, SAMPLING_EVIDENCE = 0.3, 1.5
"""From this estimate and this many standard errors, b is 1: that is safe, and the estimate is noisy."""

LEVEL_OF_TESTS = 0.001
"""At which the variance is taken to change with another term, or a little with the weights."""


@dataclass(frozen=True)
class RowVariance:
    """v for each sub-cell of each curve, with mean 1 over the rows, and b as the `sampling` share.

    `ceiling` is an upper confidence limit for the mean variance among close neighbours. If the variance is
    `nominal`, known beforehand or from a family, no row is taken to have less.
    """

    relative: list[Floats]
    sampling: float
    ceiling: float
    nominal: bool = False

    @classmethod
    def of(cls, adjustment: Adjustment, *, between: bool = False) -> "RowVariance":
        """Estimate b, then v. That is from the noise within runs, unless that `between` them counts too."""
        sampling = _sampling_share(adjustment.profile.overall)
        runs = [_Runs.of(tallies, sampling, between) for tallies in adjustment.tallies]
        if (
            len(runs) > 1
        ):  # A small and noisy level is shrunk too little, and its residuals are small for that.
            leverage, slices = adjustment.joint.leverage, adjustment.joint.columns.curve_slices
            left = [
                (1 - leverage[own].sum() / each.rows.sum()) ** 2
                for own, each in zip(slices, runs, strict=True)
            ]
            runs = [
                each._replace(degrees=each.degrees * share) for each, share in zip(runs, left, strict=True)
            ]
        pooled = _Runs(*np.concatenate(runs, axis=1))
        if pooled.degrees.sum() < 1 or pooled.squares.sum() <= 0:
            return cls(adjustment.everywhere(1.0), sampling, np.inf)
        levels = []
        for index, (own, tallies) in enumerate(zip(runs, adjustment.tallies, strict=True)):
            level = _levels(own, _level_of_curve(index, runs, pooled)) / pooled.mean
            levels.append(np.maximum(level[own.ends.searchsorted(tallies.count.cumsum())], LOWEST))
        mean = sum(level @ each.count for level, each in zip(levels, adjustment.tallies, strict=True))
        error = np.sqrt(pooled.dispersion / pooled.degrees.sum())
        return cls(
            [level * (pooled.rows.sum() / mean) for level in levels], sampling, pooled.mean * (1 + 2 * error)
        )

    @property
    def ratio(self) -> float:
        """The largest v over the least."""
        return float(max(each.max() for each in self.relative) / min(each.min() for each in self.relative))

    @property
    def is_constant(self) -> bool:
        """Whether the scores have the covariance of precision weights and one variance."""
        return self.ratio < 1 + NEGLIGIBLE and not self.sampling

    def __call__(self, layout: Layout, rows: Rows) -> Floats:
        """Return each row's ``var(w e) / variance``."""
        weights = layout.weights(rows)
        local = np.concatenate(self.relative)[layout.design(rows).subcells()]
        return weights * self._at_least_nominal(local * (1 + self.sampling * (weights - 1)))

    def of_means(self, tallies: list[Tallies]) -> list[Floats]:
        """Return, for each sub-cell, its weight times the variance of its mean, over ``variance``."""
        return [
            self._at_least_nominal(
                local * (1 + self.sampling * (each.squared_weight / (each.weight + TINY) - 1))
            )
            for local, each in zip(self.relative, tallies, strict=True)
        ]

    def _at_least_nominal(self, relative: Floats) -> Floats:
        return np.maximum(relative, 1) if self.nominal else relative


class _Runs(NamedTuple):
    """Runs of rows along x. `squares` has mean ``v * degrees``, and `ends` counts the rows up to each."""

    rows: Floats
    ends: Floats
    degrees: Floats
    squares: Floats
    all_squares: Floats
    fourth: Floats

    @classmethod
    def of(cls, tallies: Tallies, sampling: float, between: bool) -> "_Runs":
        filled = np.flatnonzero(tallies.count)
        before = (tallies.count.cumsum() - tallies.count)[filled]
        starts = filled[np.flatnonzero(np.diff(before // RUN_ROWS, prepend=-1))]
        runs = Tallies(*np.add.reduceat(np.array(tallies), starts, axis=1))
        degrees = runs.count + sampling * (runs.weight - runs.count)
        if not between:
            degrees = degrees - 1 - sampling * (runs.squared_weight / runs.weight - 1)
        squares = runs.squares if between else runs.within
        return cls(runs.count, runs.count.cumsum(), degrees.clip(0), squares, runs.squares, runs.fourth)

    @property
    def mean(self) -> float:
        return float(self.squares.sum() / (self.degrees.sum() + TINY))

    @property
    def dispersion(self) -> float:
        """The variance of a squared residual over its squared mean: the kurtosis less 1, and at least 2."""
        return float(max(self.fourth.sum() * self.rows.sum() / (self.all_squares.sum() ** 2 + TINY) - 1, 2.0))

    def part(self, own: slice) -> "_Runs":
        return _Runs(*(each[own] for each in self))

    def drawn_to(self, level: float, dispersion: float) -> float:
        """Return the mean, shrunk towards a higher `level` as the noise in the squares warrants."""
        prior = PRIOR_EVENTS / _event_rate(dispersion)
        return max(self.mean, float((self.squares.sum() + prior * level) / (self.degrees.sum() + prior)))


def _difference(squares: Floats, degrees: Floats, whole: _Runs) -> Floats:
    """Return two chi-squares of some parts' variance against that of the rest of the `whole`: (2, parts).

    The second is the gamma deviance over the dispersion. It overrates a quiet side if the noise comes
    in rare events, so the first is -2 log of the chance that such a side has no event at all.
    """
    total, mean = whole.degrees.sum(), whole.mean + TINY
    sides = np.array([degrees, total - degrees]).clip(NEGLIGIBLE)
    means = np.array([squares, whole.squares.sum() - squares]).clip(TINY) / mean / sides
    deviance = -2 * (sides * np.log(means + TINY)).sum(0) / whole.dispersion
    no_event = -2 * np.where(means[0] < 1, *sides) * np.log1p(NEGLIGIBLE - _event_rate(whole.dispersion))
    return np.asarray(np.array([no_event, deviance]) * (sides.min(0) >= 1))


def _event_rate(dispersion: float) -> float:
    """Return about the share of rows that carry the noise: 1 if it is normal, and p for events of rate p."""
    return float((2 / dispersion) ** (4 / 3))


def _level_of_curve(index: int, curves: list[_Runs], pooled: _Runs) -> float:
    """Return one curve's mean variance if it differs from the others', and else that of all."""
    if len(curves) == 1:
        return pooled.mean
    # The dispersion is that within curves, which the difference itself does not inflate.
    own, dispersion = (
        curves[index],
        sum(each.dispersion * each.rows.sum() for each in curves) / pooled.rows.sum(),
    )
    change = _difference(own.squares.sum(keepdims=True), own.degrees.sum(keepdims=True), pooled).min()
    return (
        own.drawn_to(pooled.mean, dispersion)
        if change * pooled.dispersion > LEVEL_CHANGE * dispersion
        else pooled.mean
    )


def _levels(runs: _Runs, level: float, *, split: bool = False) -> Floats:
    """Return the variance in each run, by binary segmentation, with a log-linear drift within a segment.

    `level` is the stretch's own. A drift needs strong evidence, unless a `split` has shown a change already.
    """
    change = _difference(runs.squares.cumsum(), runs.degrees.cumsum(), runs)
    if (significant := change.min(0) > CHANGE).any():
        cut = 1 + int((change[1] * significant).argmax())
        parts = runs.part(slice(cut)), runs.part(slice(cut, None))
        levels = np.concatenate(
            [_levels(part, part.drawn_to(level, runs.dispersion), split=True) for part in parts]
        )
        # The cut is uncertain, and a noisy row among quiet ones would pass for a spike.
        near = np.abs(runs.ends - runs.rows / 2 - runs.ends[cut - 1]) < 2 * RUN_ROWS
        levels[near] = np.maximum(levels[near], levels[cut - 1 : cut + 1].max())
        return levels
    if np.count_nonzero(runs.degrees) < 2:  # A drift needs two runs that measure the variance.
        return np.full(len(runs.rows), level)
    place = runs.ends - runs.rows / 2
    place = place - place @ runs.degrees / runs.degrees.sum()
    information = place**2 @ runs.degrees
    slope = place @ runs.squares / (runs.mean + TINY) / information
    evidence = slope**2 * information / runs.dispersion
    if evidence < (1 if split else TREND):
        return np.full(len(place), level)
    drift = np.exp(np.clip(slope * (1 - 1 / evidence) * place, -1, 1))
    return np.asarray(level * drift * runs.degrees.sum() / (drift @ runs.degrees))


def _sampling_share(overall: Tallies) -> float:
    """Return b from the regression of ``w e**2`` on w, whose slope is ``variance * b``."""
    spread = float(overall.squared_weight - overall.weight**2 / overall.count)
    if spread < NEGLIGIBLE * overall.count or overall.squares <= 0:
        return 0.0
    mean = overall.squares / overall.count
    share = float((overall.total_variance - mean * overall.weight) / spread / mean)
    evidence = share * np.sqrt(spread / max(float(overall.fourth / overall.count / mean**2) - 1, 2.0))
    if share > SAMPLING_SHARE and evidence > SAMPLING_EVIDENCE:
        return 1.0
    return share if evidence > np.sqrt(chdtri(1, LEVEL_OF_TESTS)) else 0.0


def varies_with_covariates(adjustment: Adjustment) -> bool:
    """Test whether the squared residuals depend on the other terms' slow columns.

    This is Koenker's form of the Breusch-Pagan test.
    """
    joint, moments, overall = adjustment.joint, adjustment.moments, adjustment.profile.overall
    mean = overall.squares / overall.count
    spread = overall.fourth / overall.count - mean**2
    columns, gram, plain = joint.columns, moments.raw, moments.absorbed is None
    chosen = np.flatnonzero(columns.frequency[: columns.nuisance_size] <= 1)
    if spread <= 0 or len(chosen) < 2:
        return False
    kept, factor = independent(submatrix(joint.gram if plain else columns.reduce(gram), chosen))
    products = columns.from_raw(
        adjustment.profile.squares_by_column - mean * gram[adjustment.layout.constant]
    )
    scores = whiten(factor, products[chosen][kept])
    return bool(scores @ scores / spread > chdtri(max(len(kept) - 1, 1), LEVEL_OF_TESTS))
