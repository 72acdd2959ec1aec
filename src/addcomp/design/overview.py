"""A first look at the rows: their number, ranges and quantiles, from which the layout is planned."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from addcomp.arrays import Floats
from addcomp.design.basis import Basis
from addcomp.design.cuts import with_cuts
from addcomp.design.few_values import MOST_VALUES, ROWS_A_VALUE, Exposure, value_edges
from addcomp.design.knots import covering, smooth_edges
from addcomp.design.layout import Layout, Units
from addcomp.design.marginal import FEW_QUANTILES, QUANTILES, Marginal
from addcomp.errors import AddcompError, NotIdentifiableError
from addcomp.inputs.recipe import counted_rows
from addcomp.inputs.rows import Each, Rows
from addcomp.inputs.terms import Parametric, Smooth, Terms
from addcomp.inputs.tied import Tied
from addcomp.limits import MAX_CELLS

EXTREME = 1e130
"""Range of the response beyond which, or below whose inverse, its variances leave the range of doubles."""

MOST_CYCLES = 1e12
"""Periods from zero within which a double still gives the phase to four digits."""

Wrapped = tuple[int, tuple[float, float] | None]
"""A position in ``Rows.numeric``, and the period by which its values are wrapped."""

Known = dict[tuple[Wrapped, int], Marginal]
"""Marginals by their variable and their number of quantiles."""


CURVE_COLUMNS = 1500
"""Columns that all the curves of ``s(x, by=g)`` start from: their joint fit then takes under a second."""


class Room(NamedTuple):
    """What each curve of the target has to itself: `rows` that other terms leave, and `cells`."""

    rows: int
    cells: int


class TargetBasis(Protocol):
    """An estimator's choice of basis for the target."""

    def __call__(
        self, term: Smooth, marginal: Marginal, rows: int, room: Room, edges: Floats | None, /
    ) -> Basis: ...


@dataclass(frozen=True)
class Overview:
    """Row count, total weight, marginals of the smooth variables, and ranges of the other columns.

    `low` and `high` hold the response, then the value of each parametric term. `dates` are the variables
    that hold dates or times. `exposures` is for the covariates of few values.
    """

    rows: int
    weight: float
    marginals: dict[Wrapped, Marginal]
    low: Floats
    high: Floats
    dates: frozenset[int]
    exposures: dict[Wrapped, Exposure]

    @classmethod
    def of(
        cls, terms: Terms, dates: frozenset[int], rows: Rows, each: Each = map, *, known: Known | None = None
    ) -> "Overview":
        """Look over `rows`; `each` maps over the variables, perhaps on threads.

        `known` holds marginals of these very rows, and gains those that are computed.
        """
        found = {} if known is None else known

        def marginal(variable: Wrapped) -> Marginal:
            values, period = rows.numeric[variable[0]], variable[1]
            if period is not None and np.abs(values).max() > MOST_CYCLES * (period[1] - period[0]):
                raise AddcompError(
                    f"{terms.numeric_labels[variable[0]]} lies so many periods from zero that rounding hides "
                    "its place in the cycle. Check that period= is in its units."
                )
            key = variable, QUANTILES if variable[0] in detailed else FEW_QUANTILES
            if key not in found:
                wrapped = values if period is None else period[0] + (values - period[0]) % np.ptp(period)
                found[key] = Marginal.of(wrapped, key[1], None if period else rows.tied(variable[0]))
            return found[key]

        smooths = (terms.target, *terms.smooths)
        variables = list({(v, term.period): 0 for term in smooths for v in term.variables})
        detailed = {
            v for term in smooths if term is terms.target or term.k or term.df for v in term.variables
        }
        columns = [
            rows.response,
            *(np.ones(1) if t.value is None else rows.numeric[t.value] for t in terms.parametric),
        ]
        marginals, x = dict(zip(variables, each(marginal, variables), strict=True)), terms.target.variables[0]
        exposures = {
            (v, period): Exposure.of(rows.numeric[x], rows.tied(v) or Tied.of(rows.numeric[v]))
            for (v, period), own in marginals.items()
            if v != x and own.is_whole and own.distinct <= MOST_VALUES
        }
        return cls(
            len(rows),
            len(rows) if rows.weights is None else float(rows.weights.sum()),
            marginals,
            np.array([column.min() for column in columns]),
            np.array([column.max() for column in columns]),
            dates,
            exposures,
        )

    def __add__(self, other: "Overview") -> "Overview":
        return Overview(
            self.rows + other.rows,
            self.weight + other.weight,
            {key: marginal + other.marginals[key] for key, marginal in self.marginals.items()},
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.dates,
            {
                key: own.plus(other.exposures[key])
                for key, own in self.exposures.items()
                if key in other.exposures
            },
        )

    @cached_property
    def times(self) -> frozenset[int]:
        """The variables that may count time: dates, and those that are evenly spaced with no ties."""
        untied = {
            v: each for (v, period), each in self.marginals.items() if not period and each.unique == self.rows
        }
        return self.dates | {variable for variable, marginal in untied.items() if marginal.step}

    def value_edges(self, term: Smooth, levels: int) -> Floats | None:
        """Return `value_edges` for a covariate's curves in so many `levels`, if they may have them."""
        key = term.variables[0], term.period
        marginal, exposure = self.marginals[key], self.exposures.get(key)
        most = min(MOST_VALUES, self.rows / levels / ROWS_A_VALUE)
        if len(term.variables) > 1 or marginal.distinct > most or not (exposure and exposure.varies_within):
            return None
        return value_edges(term, marginal)

    def range(self, terms: Terms, variable: int) -> tuple[float, float]:
        """Return the least and the greatest value of a linear term's variable, or of a smooth one's."""
        for term, low, high in zip(terms.parametric, self.low[1:], self.high[1:], strict=True):
            if term.value == variable:
                return float(low), float(high)
        values = next(marginal.values for (own, _), marginal in self.marginals.items() if own == variable)
        return float(values[0]), float(values[-1])

    def distinct(self, term: Smooth) -> list[int]:
        """Return the number of distinct values of each variable of `term`."""
        return [self.marginals[v, term.period].distinct for v in term.variables]


def _other_edges(terms: Terms, term: Smooth, marginal: Marginal, overview: Overview) -> Floats:
    """Return the edges for one variable of a term other than the target."""
    edges = smooth_edges(term, marginal, overview.rows)
    values = overview.value_edges(term, 1 if term.by is None else len(terms.levels[term.by]))
    if values is None or len(values) <= len(edges) or term.k is not None or term.df is not None:
        return edges
    return values if overview.exposures[term.variables[0], term.period].is_rough else edges


def plan_layout(
    terms: Terms, overview: Overview, target_basis: TargetBasis, knots: Mapping[str, ArrayLike]
) -> Layout:
    """Give every term its basis and units. `knots` maps the names from `knot_names` to fixed edges."""
    smooths = (terms.target, *terms.smooths)
    names = knot_names(terms)
    if unknown := set(knots).difference(*names):
        raise AddcompError(
            f"knots names {min(unknown, key=str)!r}, which is none of {[n for ns in names for n in ns]}."
        )
    if overview.distinct(terms.target) == [1]:
        raise NotIdentifiableError(
            f"The component {terms.target.label} cannot be identified: its variable is constant in the "
            f"{counted_rows(overview.rows)} used."
        )
    bases = []
    for term, labels in zip(smooths, names, strict=True):
        if max(term.k or 0, term.df or 0) > MAX_CELLS:
            raise AddcompError(f"{term.label} asks for more than the limit of {MAX_CELLS:,} dimensions.")
        own = []
        for variable, label in zip(term.variables, labels, strict=True):
            marginal = overview.marginals[variable, term.period]
            edges = None
            if label in knots:
                given = _checked_edges(label, knots[label], term)
                edges = covering(given, term, marginal, overview.rows, target=term is terms.target)
            if term is terms.target:
                own.append(target_basis(term, marginal, overview.rows, _room(terms, overview.rows), edges))
            else:
                edges = _other_edges(terms, term, marginal, overview) if edges is None else edges
                own.append(Basis.splines(edges, periodic=term.period is not None))
            own[-1] = with_cuts(own[-1], term, marginal)
        bases.append(tuple(own))
    response, *units = (
        _units(low, high) for low, high in zip(overview.low.tolist(), overview.high.tolist(), strict=True)
    )
    if not 1 / EXTREME < response.spread * sqrt(overview.weight / overview.rows) < EXTREME:
        raise AddcompError(
            f"The response runs from {overview.low[0]:.3g} to {overview.high[0]:.3g}, and its weighted "
            "squares do not fit in floating point. Rescale it or the weights, or drop codes that stand for "
            "missing values."
        )
    for i, parametric in enumerate(terms.parametric):
        if not _may_centre(parametric, terms):
            units[i] = Units(
                0.0, units[i].spread + abs(units[i].centre) if parametric.value is not None else 1.0
            )
    return Layout(terms, tuple(bases), tuple(units), response, overview.weight / overview.rows)


def knot_names(terms: Terms) -> list[list[str]]:
    """Name each variable of each smooth term: by its label, or ``"x in s(x, y)"`` if that is taken."""
    names: list[list[str]] = []
    for term in (terms.target, *terms.smooths):
        labels = (terms.numeric_labels[v] for v in term.variables)
        names.append([f"{x} in {term.label}" if any(x in taken for taken in names) else x for x in labels])
    return names


def _room(terms: Terms, rows: int) -> Room:
    """Return a lower bound on the rows that the unshrunk columns of the other terms leave to each curve."""

    def levels(factor: int | None) -> int:
        return 1 if factor is None else len(terms.levels[factor])

    taken = 1 + sum(len(term.kept) for term in terms.parametric)
    taken += terms.absorbed_levels
    taken += sum((((t.df or 1) + 1) ** len(t.variables) - 1) * levels(t.by) for t in terms.smooths)
    curves = levels(terms.target.by)
    return Room((rows - taken) // curves, MAX_CELLS if curves == 1 else CURVE_COLUMNS // curves - 3)


def _units(low: float, high: float) -> Units:
    return Units(low / 2 + high / 2, high / 2 - low / 2 or 1.0)


def _may_centre(term: Parametric, terms: Terms) -> bool:
    """Tell whether shifting the term's value leaves the model's space as it is."""
    if term.value is None:
        return False
    return term.factor is None or any(t.factor == term.factor and t.value is None for t in terms.parametric)


def _checked_edges(label: str, knots: ArrayLike, term: Smooth) -> Floats:
    edges = np.array(knots)
    if edges.dtype.kind not in "iuf" or edges.ndim != 1 or not 2 <= len(edges) <= MAX_CELLS + 1:
        raise AddcompError(f"knots[{label!r}] must be a list of 2 to {MAX_CELLS + 1:,} numbers.")
    if not (np.isfinite(edges).all() and (edges[1:] > edges[:-1]).all()):
        raise AddcompError(f"knots[{label!r}] must be finite and strictly increasing.")
    if term.period is not None and (len(edges) < 3 or (edges[0], edges[-1]) != term.period):
        raise AddcompError(
            f"knots[{label!r}] must start and end with the period {term.period}, with one between."
        )
    return edges.astype(np.float64)
