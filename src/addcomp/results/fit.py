"""The result that users hold."""

import warnings
from collections.abc import Callable
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import stdtr

from addcomp.arrays import Floats
from addcomp.design.overview import knot_names
from addcomp.errors import AddcompError, AddcompWarning
from addcomp.estimate import Finding
from addcomp.inference.tests import TestResult
from addcomp.inference.uncertainty import Checks, Uncertainty
from addcomp.inputs.factors import level_name
from addcomp.moments.threads import InMemory, serial_blas
from addcomp.results.curves import Band, BandSettings, curve_band, gap_band
from addcomp.results.model import Model
from addcomp.results.sample import Sample, lined_up, predictions
from addcomp.solution import Solution

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from addcomp.results.summary import Summary

GRID = 200
"""Points of a curve when none are given."""


class Fit:
    """A fitted component, with the other terms of its model. `addcomp.fit` makes one.

    Where the target is ``s(x, by=factor)``, methods take the level as ``group=``.
    """

    def __init__(
        self, model: Model, inference: Solution | tuple[Uncertainty, Checks], sample: Sample | None
    ) -> None:
        self._model, self._inference, self._sample = model, inference, sample

    @cached_property
    def _uncertainty(self) -> Uncertainty:
        with serial_blas():
            return (
                Uncertainty.of(self._inference)
                if isinstance(self._inference, Solution)
                else self._inference[0]
            )

    @cached_property
    def _checks(self) -> Checks:
        with serial_blas():
            return Checks.of(self._inference) if isinstance(self._inference, Solution) else self._inference[1]

    def __reduce__(self) -> tuple[type["Fit"], tuple[Any, ...]]:
        return Fit, (self._model, (self._uncertainty, self._checks), self._sample)

    def __repr__(self) -> str:
        return (
            f"<addcomp.Fit of {self._model.layout.terms.target.label} in {self.formula}, {self.nobs:,} rows>"
        )

    @property
    def formula(self) -> str:
        """The model's formula."""
        return self._model.schema.formula

    @property
    def target(self) -> str:
        """The variable that the curve is a function of, such as ``log(x)``."""
        return self._model.target

    @property
    def response(self) -> str:
        """The response, as typed."""
        return self._model.schema.response_label

    @property
    def method(self) -> str:
        """The estimator: "average" or "select"."""
        return self._model.method

    @property
    def groups(self) -> tuple[str, ...]:
        """The levels that each have a curve; empty without ``by=``."""
        terms = self._model.layout.terms
        return () if terms.target.by is None else terms.levels[terms.target.by]

    @property
    def nobs(self) -> int:
        """The number of rows fitted."""
        return self._model.rows

    @property
    def sigma2(self) -> float:
        """The mean noise variance of a row of weight 1."""
        return self._model.sigma2

    @property
    def rho(self) -> float | None:
        """The noise correlation: between neighbours under `AR1`, within a cluster under `Clustered`."""
        return self._model.rho

    @property
    def edf(self) -> float:
        """The effective degrees of freedom of the component, without the constant."""
        return sum(curve.finding.edf for curve in self._model.curves)

    @property
    def knots(self) -> dict[str, Floats]:
        """The cell edges of each smooth variable. As ``knots=``, they give another fit the same bases."""
        layout = self._model.layout
        return {
            name: basis.edges.copy()
            for names, bases in zip(knot_names(layout.terms), layout.bases, strict=True)
            for name, basis in zip(names, bases, strict=True)
        }

    @property
    def fitted(self) -> Floats:
        """The fitted response for each input row, with NaN for rows that were dropped."""
        sample = self._rows("fitted values")
        return lined_up(sample.fitted, sample.kept)

    @property
    def residuals(self) -> Floats:
        """The response less `fitted`."""
        sample = self._rows("residuals")
        return lined_up(sample.residuals, sample.kept)

    @property
    def path(self) -> "pd.DataFrame":
        """The models that selection compared: dimension, ``|pi_m Y|^2``, trace, penalty and criterion."""
        if not self._model.curves[0].path:
            raise AddcompError("Only method='select' has a selection path.")
        return self._stacked(None, lambda index: dict(self._model.curves[index].path))

    @property
    def coefficients(self) -> "pd.DataFrame":
        """The parametric terms, by name: estimate, se, statistic and pvalue."""
        import pandas as pd

        found = self._uncertainty
        errors = np.sqrt(np.maximum(found.covariance.diagonal(), 0))
        statistic = found.estimates / np.maximum(errors, 1e-300 + 1e-100 * np.abs(found.estimates))
        pvalue = 2 * stdtr(found.degrees, -np.abs(statistic))
        table = {"estimate": found.estimates, "se": errors, "statistic": statistic, "pvalue": pvalue}
        return pd.DataFrame(table, index=pd.Index(found.names, name="term"))

    @property
    def covariance(self) -> "pd.DataFrame":
        """The covariance matrix of `coefficients`."""
        import pandas as pd

        names = list(self._uncertainty.names)
        return pd.DataFrame(self._uncertainty.covariance, index=names, columns=names, copy=True)

    @property
    def inflation(self) -> "pd.DataFrame":
        """How many times each other term, and all together, multiply the variance of the curve."""
        table = self._checks.inflation
        return self._stacked(
            None, lambda i: {"term": [t for t, _ in table[i]], "inflation": [v for _, v in table[i]]}
        )

    def finding(self, *, group: object = None) -> Finding:
        """Return the kind of curve that was found, the weight of each kind, and any breaks."""
        return self._model.curves[self._index(group)].finding

    def component(self, x: Any, *, group: object = None) -> Floats:
        """Return the curve at `x`. Its weighted mean over the fitted rows is 0."""
        index = self._index(group)
        numbers = self._numbers(x, [index])
        return self._model.curves[index].function.values(numbers)

    def curve(
        self,
        at: Any = None,
        level: float = 0.95,
        simultaneous: bool = False,
        derivative: int = 0,
        reference: Any = None,
        *,
        group: object = None,
    ) -> "pd.DataFrame":
        """Return the curve with a band that allows for the choice of model.

        Parameters
        ----------
        at : array_like, optional
            Values of the target; by default 200 over its range.
        level : float
            The band's coverage.
        simultaneous : bool
            Whether the band holds at all of `at` at once, rather than at each point.
        derivative : {0, 1, 2}
            A derivative ignores jumps. For dates and durations it is per day, as ``attrs["unit"]`` says.
        reference : scalar, optional
            Report ``s(x) - s(reference)`` in place of the centred curve.
        group : optional
            One level of the ``by`` factor; by default all, with a ``group`` column.

        Returns
        -------
        DataFrame
            Columns x, estimate, se, lower and upper.
        """
        settings = BandSettings.of(self._model, level, simultaneous, derivative, reference)
        given = None if at is None else self._numbers(at, self._indices(group))

        def columns(index: int) -> dict[str, Any]:
            x = np.linspace(*self._model.curves[index].ends, GRID) if given is None else given
            return self._columns(curve_band(self._model, self._uncertainty, index, x, settings))

        table = self._stacked(group, columns)
        if derivative and (unit := self._model.schema.unit(self._variable)):
            table.attrs["unit"] = f"per {unit}" + " squared" * (derivative == 2)
        return table

    def difference(
        self,
        first: object,
        second: object,
        at: Any = None,
        level: float = 0.95,
        simultaneous: bool = False,
        reference: Any = None,
    ) -> "pd.DataFrame":
        """Return the gap between two levels of the ``by`` factor, `first` less `second`, as `curve` does.

        The gap includes the levels' main effects. With a `reference` it is the change in the gap.
        """
        import pandas as pd

        settings = BandSettings.of(self._model, level, simultaneous, 0, reference)
        a, b = self._index(first), self._index(second)
        if a == b:
            raise AddcompError("A difference needs two different levels of the by= factor.")
        ends = sorted([*self._model.curves[a].ends, *self._model.curves[b].ends])
        x = np.linspace(ends[1], ends[2], GRID) if at is None else self._numbers(at, [a, b])
        return pd.DataFrame(self._columns(gap_band(self._model, self._uncertainty, (a, b), x, settings)))

    def test(self, hypothesis: str = "zero", *, group: object = None) -> TestResult:
        """Test that the curve is "zero" or "linear", against smooth and rough alternatives alike."""
        if hypothesis not in ("zero", "linear"):
            raise AddcompError(f"The hypothesis must be 'zero' or 'linear', not {hypothesis!r}.")
        for result in self._checks.tests[self._index(group)]:
            if result.hypothesis == hypothesis:
                return result
        raise AddcompError("A cyclic curve cannot be a line; test 'zero' instead.")

    def predict(self, new_data: Any) -> Floats:
        """Return the expected response for each row of `new_data`, with NaN where a value is missing."""
        rows, kept, offset = self._model.schema.encode(new_data)
        layout = self._model.layout
        beyond = [
            layout.terms.numeric_labels[variable]
            for term, bases in zip(layout.smooths, layout.bases, strict=True)
            for variable, basis in zip(term.variables, bases, strict=True)
            if not basis.periodic and _outside(rows.numeric[variable], basis.edges[0], basis.edges[-1])
        ]
        _warn_beyond(beyond, 3)
        values = predictions(self._model, InMemory(rows, None))
        return lined_up(values if offset is None else values + offset, kept)

    def summary(self) -> "Summary":
        """Return what was found, the tests and the parametric terms, to print or to show in a notebook."""
        from addcomp.results.summary import summarise

        return summarise(self._model, self._checks, self.coefficients)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        residuals: bool = False,
        rug: bool = True,
        at: Any = None,
        level: float = 0.95,
        simultaneous: bool = False,
        derivative: int = 0,
        reference: Any = None,
        group: object = None,
    ) -> "Axes":
        """Draw the curve, its band, a `rug` and, if asked, the partial `residuals`, on `ax` or a new figure.

        The other arguments are those of `curve`.
        """
        from addcomp.results.plots import View, drawing_points, plot_curve

        settings = BandSettings.of(self._model, level, simultaneous, derivative, reference)
        if residuals and derivative:
            raise AddcompError(
                "Partial residuals belong to the curve, not to its derivative; drop one of the two."
            )
        sample = self._rows("partial residuals") if residuals else self._sample
        indices = self._indices(group)
        given = None if at is None else self._numbers(at, indices)
        bands = {}
        for index in indices:
            x = drawing_points(self._model.curves[index]) if given is None else np.sort(given)
            bands[index] = curve_band(self._model, self._uncertainty, index, x, settings)
        return plot_curve(self._model, bands, View(settings, residuals, rug), sample, ax)

    def plot_residuals(self) -> "Figure":
        """Draw the residuals against the target and the fitted values, and their normal quantile plot."""
        from addcomp.results.plots import plot_residuals

        return plot_residuals(self._model, self._rows("residuals"))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit to one file, atomically and without any rows; `addcomp.load` reads it."""
        from addcomp.results.storage.archive import write
        from addcomp.results.storage.schema import Saved

        write(Saved(self._model, self._uncertainty, self._checks), path)

    @property
    def _variable(self) -> int:
        return self._model.layout.terms.target.variables[0]

    def _rows(self, wanted: str) -> Sample:
        if self._sample is None:
            raise AddcompError(
                f"A loaded or streamed fit holds no rows, so it has no {wanted}. Use predict(data)."
            )
        return self._sample

    def _index(self, group: object) -> int:
        if not self.groups:
            if group is not None:
                raise AddcompError("This fit has one curve. For a curve a level, write s(x, by=factor).")
            return 0
        name = level_name(group)
        if group is None or name not in self.groups:
            raise AddcompError(f"Give group= one of {', '.join(map(repr, self.groups))}, not {group!r}.")
        return self.groups.index(name)

    def _numbers(self, values: Any, indices: list[int]) -> Floats:
        numbers = self._model.schema.to_numbers(self._variable, values)
        if self._model.layout.terms.target.period is None:
            outside = any(_outside(numbers, *self._model.curves[index].ends) for index in indices)
            _warn_beyond([self.target] * outside, 4)
        return numbers

    def _indices(self, group: object) -> list[int]:
        return list(range(len(self._model.curves))) if group is None else [self._index(group)]

    def _columns(self, band: Band) -> dict[str, Any]:
        return band._asdict() | {"x": self._model.schema.from_numbers(self._variable, band.x)}

    def _stacked(self, group: object, columns: Callable[[int], dict[str, Any]]) -> "pd.DataFrame":
        """Return one curve's table, or all curves' with a ``group`` column."""
        import pandas as pd

        if group is not None or not self.groups:
            return pd.DataFrame(columns(self._index(group)))
        tables = [pd.DataFrame({"group": name, **columns(index)}) for index, name in enumerate(self.groups)]
        return pd.concat(tables, ignore_index=True)


def load(path: str | PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` wrote. Nothing in the file is run.

    The fit gives the same curves, bands, tests, summary and predictions as the one that was saved.
    It holds no rows, so it has no residuals or fitted values.
    """
    from addcomp.results.storage.archive import read

    saved = read(path)
    return Fit(saved.model, (saved.uncertainty, saved.checks), None)


def _outside(values: Floats, low: float, high: float) -> bool:
    slack = 1e-5 * (high - low)
    return bool(
        len(values) and (np.fmin.reduce(values) < low - slack or np.fmax.reduce(values) > high + slack)
    )


def _warn_beyond(labels: list[str], depth: int) -> None:
    if labels:
        message = f"Some values of {', '.join(labels)} lie outside the fitted range"
        warnings.warn(f"{message}; the curve is continued linearly.", AddcompWarning, stacklevel=depth)
