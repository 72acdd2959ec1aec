"""The fitted model as plain values: all that prediction and the summary need, and no rows."""

from dataclasses import dataclass, field
from math import isqrt

import numpy as np

from addcomp._kernels.moments import SUBCELLS
from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.design.marginal import QUANTILES
from addcomp.design.piecewise import Piecewise, curve_values
from addcomp.effects.design import Effects
from addcomp.estimate import Finding
from addcomp.families.fitted import GAUSSIAN, FittedFamily
from addcomp.inputs.rows import Rows
from addcomp.inputs.schema import Schema
from addcomp.moments.gram import Residuals
from addcomp.moments.profile import Totals
from addcomp.projection.adjustment import Adjustment
from addcomp.results.groups import Groups
from addcomp.results.population import Population
from addcomp.results.stretches import Stretch
from addcomp.solution import Solution

Path = tuple[tuple[str, tuple[str | int, ...] | Floats], ...]
"""The columns of a selection path, by name."""


@dataclass(frozen=True)
class Curve:
    """One centred curve in the response's units.

    `counts` holds the rows in each cell of the target's basis, and `ends` their range. `stretches` is
    empty unless wide gaps part them.
    """

    function: Piecewise
    finding: Finding
    counts: Floats
    ends: tuple[float, float]
    path: Path
    stretches: tuple[Stretch, ...] = ()


@dataclass(frozen=True)
class Model:
    """A fitted model.

    Attributes
    ----------
    others : ndarray
        Coefficients of the raw columns for everything but the curves, in the response's units.
    effects : ndarray or None
        Of the absorbed factors and the random terms, in the order of `Effects`.
    sigma2 : float
        The noise variance of a row of weight 1.
    edf : float
        Effective degrees of freedom of the whole model.
    residual_squares, total_squares : float
        Weighted sums of squares about the fit and about the mean. `of` takes the first from the moments,
        which leave out any pieces of a curve; `sample.with_residuals` then completes it.
        Under a family they are the deviance and the null deviance.
    population : Population or None
        For adjusted means. A file from version 0.1.0 has none.
    smooth_edf : tuple of (str, float)
        The effective degrees of freedom of each other smooth term.
    occupied : tuple of ndarray
        For each surface, 1 in each sub-cell of its grid that holds rows.
    family : FittedFamily
        The link, and what was estimated beside the terms. All curves are on the scale of the link.
    """

    schema: Schema
    layout: Layout
    method: str
    curves: tuple[Curve, ...]
    others: Floats
    effects: Floats | None
    rows: int
    noise: str
    rho: float | None
    sigma2: float
    edf: float
    residual_squares: float
    total_squares: float
    dropped_terms: tuple[str, ...]
    population: Population | None
    smooth_edf: tuple[tuple[str, float], ...]
    groups: Groups = field(default_factory=Groups)
    family: FittedFamily = GAUSSIAN
    occupied: tuple[Floats, ...] = ()

    @classmethod
    def of(cls, schema: Schema, method: str, solution: Solution, adjustment: Adjustment) -> "Model":
        """Gather the results, and return to the user's units."""
        layout, joint, moments = solution.layout, solution.joint, adjustment.moments
        unit = layout.response.spread
        squares = unit * unit * layout.mean_weight
        others = joint.columns.to_raw(solution.for_predictions)
        effects = Residuals.of(others, moments).effects
        misfit = others @ moments.gram @ others - 2 * others @ moments.gram[-1] + moments.gram[-1, -1]
        if effects is not None and moments.absorbed is not None:
            others[layout.constant] += moments.absorbed.redundancy.centre(effects, moments.absorbed.products)
        others[layout.slices[0]] = 0
        others *= unit
        others[-2] += layout.response.centre
        curves = tuple(
            Curve(
                estimate.curve * unit,
                estimate.finding,
                target.tallies.count.reshape(-1, SUBCELLS).sum(1),
                _ends(solution, level),
                _path(estimate.path or {}, squares),
            )
            for level, (estimate, target) in enumerate(zip(solution.estimates, solution.targets, strict=True))
        )
        raw, rows = moments.raw, solution.overview.rows
        return cls(
            schema,
            layout,
            method,
            curves,
            others,
            None if effects is None else unit * effects,
            rows,
            solution.noise.description,
            adjustment.rho,
            float(solution.noise.marginal * squares),
            rows - moments.spare + solution.edf,
            float(max(misfit, 0.0) * squares),
            float(max(raw[-1, -1] - raw[-1, -2] ** 2 / raw[-2, -2], 0.0) * squares),
            adjustment.dropped,
            Population.of(solution, others),
            joint.smooth_edf,
            occupied=_occupied(adjustment),
            groups=Groups.of(moments.absorbed, solution.noise.variance * unit * unit),
        )

    @property
    def target(self) -> str:
        """The variable that the curve is a function of, as typed."""
        return self.layout.terms.numeric_labels[self.layout.terms.target.variables[0]]

    def component(self, rows: Rows) -> Floats:
        """Return the curve at each row."""
        return curve_values(self.layout.terms.target, [curve.function for curve in self.curves], rows)

    def predict(self, rows: Rows) -> Floats:
        """Return the linear predictor without an offset."""
        return self.predict_others(rows, self.component(rows))

    def predict_others(self, rows: Rows, values: Floats | None = None) -> Floats:
        """Return the sum of all terms but the target, added in place to any `values`."""
        values = np.zeros(len(rows)) if values is None else values
        self.layout.design(rows).add_times(self.others, values)
        if self.effects is not None:
            values += Effects.of(self.layout.terms).values(self.effects, rows)
        return values


def _occupied(adjustment: Adjustment) -> tuple[Floats, ...]:
    side, grids = isqrt(SUBCELLS), []
    for bases, totals in zip(adjustment.layout.bases, adjustment.profile.totals, strict=True):
        if len(bases) == 2:
            weight = Totals(*totals.T).weight.reshape(bases[0].cells, bases[1].cells, side, side)
            grids.append(np.sign(weight.transpose(0, 2, 1, 3).reshape(side * bases[0].cells, -1)))
    return tuple(grids)


def _ends(solution: Solution, level: int) -> tuple[float, float]:
    term = solution.layout.terms.target
    if term.period is not None:
        return term.period
    values = solution.overview.marginals[term.variables[0], None].values
    if term.by is not None:
        edges, filled = solution.targets[level].basis.edges, solution.targets[level].filled
        low, high = np.interp(
            [filled[0] / SUBCELLS, (filled[-1] + 1) / SUBCELLS], np.arange(len(edges)), edges
        )
        # A small sample's overview holds every value, so the bounds can be drawn in to the nearest ones.
        slack = 1e-3 * np.diff(edges).min() / SUBCELLS
        inside = values[(low - slack <= values) & (values <= high)]
        if solution.overview.rows <= QUANTILES and len(inside) > 1:
            return float(inside[0]), float(inside[-1])
        return float(max(low, values[0])), float(min(high, values[-1]))
    return float(values[0]), float(values[-1])


def _path(columns: dict[str, Floats], scale: float) -> Path:
    def column(name: str, values: Floats) -> tuple[str | int, ...] | Floats:
        if values.dtype.kind != "f":
            return tuple(values.tolist())
        return values * scale if name in ("norm2", "penalty", "criterion") else values

    return tuple((name, column(name, np.asarray(values))) for name, values in columns.items())
