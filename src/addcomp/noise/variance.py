"""How the variance of independent rows changes: along the target, with the weights, or with anything.

A row of weight w has ``var(e) = variance * v(x) * ((1 - b) / w + b)``. With b = 0 the weights are
precisions, and with b = 1 they say nothing about the noise, as sampling weights do.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from addcomp._kernels import variance_levels
from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.inputs.rows import Rows
from addcomp.linear_algebra import independent, submatrix, whiten
from addcomp.moments.profile import Tallies
from addcomp.projection.adjustment import Adjustment
from addcomp.tolerances import NEGLIGIBLE, TINY

LEVEL_CHANGE = 6.6
"""The chi-square from which a level of the target's factor has a variance of its own: the 1% point."""

LOWEST = 0.01
"""The least local variance, relative to the mean: a stretch without visible noise is not trusted further."""

SAMPLING_SHARE, SAMPLING_EVIDENCE = 0.3, 1.5
"""From this estimate and this many standard errors, b is 1: that is safe, and the estimate is noisy."""

LEVEL_OF_TESTS = 0.001
"""At which the variance is taken to change with another term, or a little with the weights."""

_END, _DEGREES = 1, 2  # Columns of a table of runs.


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
        tallies, joint = adjustment.tallies, adjustment.joint
        runs = [_runs(each, sampling, between) for each in tallies]
        # A small and noisy level is shrunk too little, and its residuals are small for that.
        if len(runs) > 1:
            for own, table, each in zip(joint.columns.curve_slices, runs, tallies, strict=True):
                table[:, _DEGREES] *= (1 - joint.leverage[own].sum() / each.count.sum()) ** 2
        pooled = variance_levels.stretch(np.concatenate(runs))
        if pooled["degrees"] < 1 or pooled["squares"] <= 0:
            return cls(adjustment.everywhere(1.0), sampling, np.inf)
        levels = []
        for table, level, each in zip(runs, _levels_of_curves(runs, pooled), tallies, strict=True):
            by_run = np.maximum(variance_levels.levels(table, level) / pooled["mean"], LOWEST)
            levels.append(by_run[table[:, _END].searchsorted(each.count.cumsum())])
        mean = sum(level @ each.count for level, each in zip(levels, tallies, strict=True)) / pooled["rows"]
        error = np.sqrt(pooled["dispersion"] / pooled["degrees"])
        return cls([level / mean for level in levels], sampling, pooled["mean"] * (1 + 2 * error))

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
        local = np.concatenate(self.relative).take(layout.design(rows).subcells())
        if rows.weights is None:
            return self._at_least_nominal(local)
        weights = layout.weights(rows)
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


def _runs(tallies: Tallies, sampling: float, between: bool) -> Floats:
    """Pool sub-cells into runs of rows along x, and return the table that `variance_levels` reads."""
    filled = np.flatnonzero(tallies.count)
    table = np.array(tallies).take(filled, 1)
    run = (table[0].cumsum() - table[0]).astype(np.intp) // variance_levels.RUN_ROWS
    starts = np.flatnonzero(np.append(True, run[1:] != run[:-1]))
    runs = Tallies(*(table if len(starts) == len(run) else np.add.reduceat(table, starts, axis=1)))
    degrees = runs.count + sampling * (runs.weight - runs.count)
    if not between:
        degrees = np.maximum(degrees - 1 - sampling * (runs.squared_weight / runs.weight - 1), 0)
    squares = runs.squares if between else runs.within
    return np.array([runs.count, runs.count.cumsum(), degrees, squares, runs.squares, runs.fourth]).T.copy()


def _levels_of_curves(runs: list[Floats], pooled: "variance_levels.Stretch") -> list[float]:
    """Return each curve's mean variance if it differs from the others', and else that of all."""
    if len(runs) == 1:
        return [pooled["mean"]]
    # The dispersion is that within curves, which the difference itself does not inflate.
    curves = [variance_levels.stretch(table) for table in runs]
    dispersion = sum(each["dispersion"] * each["rows"] for each in curves) / pooled["rows"]
    return [
        variance_levels.drawn_to(each, pooled["mean"], dispersion)
        if variance_levels.difference(each, pooled) * pooled["dispersion"] > LEVEL_CHANGE * dispersion
        else pooled["mean"]
        for each in curves
    ]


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
