"""The result that users hold: the target's component, and all that concerns the whole model."""

from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, cast, overload

import numpy as np
from scipy.special import stdtr, stdtrit

from addcomp.arrays import Floats
from addcomp.design.overview import knot_names
from addcomp.extras import require
from addcomp.inputs.tables import index_of
from addcomp.inputs.terms import Smooth
from addcomp.moments.threads import InMemory, serial_blas
from addcomp.results.component import Component
from addcomp.results.estimands import checked_level
from addcomp.results.family import FamilyResults
from addcomp.results.groups import effects_table
from addcomp.results.means import prediction_errors
from addcomp.results.model import Model
from addcomp.results.sample import Sampled, lined_up, predictions
from addcomp.results.smooths import Result, Smooths, named_smooth
from addcomp.results.state import Inferred, outside, warn_beyond
from addcomp.results.surface import Surface
from addcomp.solution import Solution

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from addcomp.results.storage.schema import Saved
    from addcomp.results.summary import Summary


class Fit(FamilyResults, Component):
    """A fitted component, with the other terms of its model. `addcomp.fit` makes one.

    Where the target is ``s(x, by=factor)``, methods take the level as ``group=``.
    """

    def __init__(
        self, model: Model, inference: Solution | Inferred, sample: Sampled, smooths: Smooths
    ) -> None:
        super().__init__(model, inference, sample)
        self._smooths = smooths
        self._components: dict[Smooth, Component] = {}

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        own = Result(self._model, self._inferred, self._sample)
        return _restored, (own, *self._others(self._smooths.to_save(False)))

    def __repr__(self) -> str:
        return (
            f"<addcomp.Fit of {self._model.layout.terms.target.label} in {self.formula}, {self.nobs:,} rows>"
        )

    @property
    def formula(self) -> str:
        """The model's formula."""
        return self._model.schema.formula

    @property
    def response(self) -> str:
        """The response, as typed."""
        return self._model.schema.response_label

    @property
    def method(self) -> str:
        """The estimator: "average" or "select"."""
        return self._model.method

    @property
    def nobs(self) -> int:
        """The number of rows fitted."""
        return self._model.rows

    @property
    def df_residual(self) -> float:
        """The degrees of freedom of the t quantiles in bands."""
        return float(self._uncertainty.degrees)

    @property
    def df_coefficients(self) -> Floats:
        """Those of each of `coefficients`. They differ from `df_residual` under a small-sample correction."""
        found = self._uncertainty
        return (
            np.full(len(found.names), found.degrees)
            if found.own_degrees is None
            else found.own_degrees.copy()
        )

    @property
    def sigma2(self) -> float:
        """The mean noise variance of a row of weight 1."""
        return self._model.sigma2

    @property
    def rho(self) -> float | None:
        """The noise correlation: between neighbours under `AR1`, within a cluster under `Clustered`."""
        return self._model.rho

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
    def coefficients(self) -> "pd.DataFrame":
        """The parametric terms, by name: estimate, se, statistic and pvalue."""
        import pandas as pd

        found = self._uncertainty
        errors = np.sqrt(np.maximum(found.covariance.diagonal(), 0))
        statistic = found.estimates / np.maximum(errors, 1e-300 + 1e-100 * np.abs(found.estimates))
        pvalue = 2 * stdtr(self.df_coefficients, -np.abs(statistic))
        table = {"estimate": found.estimates, "se": errors, "statistic": statistic, "pvalue": pvalue}
        return pd.DataFrame(table, index=pd.Index(found.names, name="term"))

    @property
    def covariance(self) -> "pd.DataFrame":
        """The covariance matrix of `coefficients`."""
        import pandas as pd

        names = list(self._uncertainty.names)
        return pd.DataFrame(self._uncertainty.covariance, index=names, columns=names, copy=True)

    def effects(self, factor: str | None = None) -> "pd.DataFrame":
        """Return the absorbed and random effects of one `factor`, or of all.

        The columns are group, level, term, estimate and random. Absorbed effects have a mean of zero over
        the rows, and random ones are the best linear predictions.
        """
        return effects_table(self._model.layout.terms, self._model.effects, factor)

    @property
    def variances(self) -> "pd.DataFrame":
        """The random effects' variances, then their covariances with an `other` term, as in lme4."""
        return self._model.groups.variances(self._model.layout.terms)

    @property
    def within_between(self) -> "pd.DataFrame":
        """For each random intercept, the target's slope between its groups less that within them."""
        import pandas as pd

        found = map(vars, self._model.groups.contrasts)
        return pd.DataFrame(list(found), columns=["group", "estimate", "se", "pvalue"])

    @overload
    def predict(self, new_data: Any, *, se: Literal[False] = False, scale: str = "response") -> Floats: ...

    @overload
    def predict(
        self, new_data: Any, *, se: Literal[True], level: float = 0.95, scale: str = "response"
    ) -> "pd.DataFrame": ...

    def predict(
        self, new_data: Any, *, se: bool = False, level: float = 0.95, scale: str = "response"
    ) -> "Floats | pd.DataFrame":
        """Return the expected response for each row of `new_data`, with NaN where a value is missing.

        With `se`, return a table of estimate, se, lower and upper. The interval is for the expected
        response, not for a new observation. With ``scale="link"`` it is all for the sum of the terms and the
        offset. For Cox, the response is the hazard relative to that of a row whose terms are at their means.
        """
        link = self._model.family.to_scale(scale)
        rows, kept, offset = self._model.schema.encode(new_data)
        layout = self._model.layout
        self._model.groups.check_estimable(layout.terms, rows)
        beyond = [
            layout.terms.numeric_labels[variable]
            for term, bases in zip(layout.smooths, layout.bases, strict=True)
            for variable, basis in zip(term.variables, bases, strict=True)
            if not basis.periodic and outside(rows.numeric[variable], basis.edges[0], basis.edges[-1])
        ]
        warn_beyond(beyond, 3)
        values = predictions(self._model, InMemory(rows, None))
        values = lined_up(values if offset is None else values + offset, kept)
        if not se:
            return link.inverse(values)
        import pandas as pd

        with serial_blas():
            errors = prediction_errors(
                self._model, self._uncertainty, self._predictive_for("errors of predictions"), rows
            )
        errors = lined_up(errors, kept)
        half = stdtrit(self.df_residual, (1 + checked_level(level)) / 2) * errors
        table = {"estimate": link.inverse(values), "se": errors * link.slope(values)}
        table |= {"lower": link.inverse(values - half), "upper": link.inverse(values + half)}
        return pd.DataFrame(table, index=index_of(new_data))

    def summary(self) -> "Summary":
        """Return what was found, the tests and the parametric terms, to print or to show in a notebook."""
        from addcomp.results.summary import summarise

        return summarise(self._model, self._uncertainty, self._checks, self.coefficients)

    def plot_residuals(self) -> "Figure":
        """Draw the residuals against the target and the fitted values, and their normal quantile plot."""
        require("matplotlib")
        from addcomp.results.plots import plot_residuals

        return plot_residuals(self._model, self._rows("residuals"))

    @property
    def terms(self) -> tuple[str, ...]:
        """The smooth terms, as typed."""
        return tuple(term.label for term in self._model.layout.terms.as_typed)

    def term(self, name: str) -> "Component | Surface":
        """Return a smooth term, by its label, its variable or its column.

        A curve is estimated on first use, exactly as if it had been the target. That reads the rows again,
        and is an error if they have been changed since. It has `curve`, `test`, `plot` and the rest.
        """
        term = named_smooth(self._model.schema, name)
        if len(term.variables) == 1:
            return self._component(term)
        factor = self._predictive_for("errors of surfaces").factor
        return Surface(self._model, term, factor, self.df_residual)

    def _component(self, term: Smooth) -> Component:
        if term == self._model.layout.terms.target:
            return self
        if term not in self._components:
            self._components[term] = Component(*self._smooths.of([term])[0])
        return self._components[term]

    def plot_terms(self, *, columns: int | None = None, sharey: bool = True, **options: Any) -> "Figure":
        """Draw every smooth term on one page: each curve as `plot` does with `options`, and each surface.

        With `sharey` the curves have one vertical scale, so that their sizes can be compared.
        """
        require("matplotlib")
        from addcomp.results.pages import page

        terms = self._model.layout.terms.as_typed
        curves = [term for term in self._smooths.curves if term.label not in self._model.dropped_terms]
        self._smooths.of(curves)
        surfaces = [self.term(term.label) for term in terms if len(term.variables) == 2]
        figure, axes = page(len(curves) + len(surfaces), columns)
        for term, ax in zip(curves, axes, strict=False):
            if sharey and ax is not axes[0]:
                ax.sharey(axes[0])
            self._component(term).plot(ax, **options)
        for surface, ax in zip(surfaces, axes[len(curves) :], strict=True):
            surface.plot(ax)
        return figure

    def _others(self, terms: list[Smooth]) -> list[Result]:
        """Return the results of those `terms` that are not the target, without what only a `Fit` needs."""
        others = (self._component(term) for term in terms if term != self._model.layout.terms.target)
        return [Result(each._model, each._for_curves_alone(), each._sample) for each in others]

    def save(self, path: str | PathLike[str], *, terms: bool | None = None) -> None:
        """Write the fit to one file, atomically and without any rows; `addcomp.load` reads it.

        `terms` says whether the other smooth terms are estimated first, so that the loaded fit has `term`.
        By default they are if the rows are in memory and the terms number at most 20. Those that have been
        asked for are always saved.
        """
        from addcomp.results.storage.archive import write

        write(self._to_save(terms), path)

    def _to_save(self, terms: bool | None) -> "Saved":
        from addcomp.results.storage.schema import Saved

        others = self._others(self._smooths.to_save(terms))
        saved = (Saved(each.model, *cast("Inferred", each.inference)) for each in others)
        return Saved(self._model, *self._inferred, tuple(saved))


def _restored(own: Result, *others: Result) -> Fit:
    return Fit(*own, Smooths(own, *others))


def load(path: str | PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` wrote. Nothing in the file is run.

    The fit gives the same curves, bands, tests, summary and predictions as the one that was saved.
    It holds no rows, so it has no residuals or fitted values.
    """
    from addcomp.results.storage.archive import read

    return from_saved(read(path))


def from_saved(saved: "Saved") -> Fit:
    """Return the fit that a file held."""
    parts = (saved, *saved.terms)
    return _restored(*(Result(s.model, Inferred(s.uncertainty, s.checks, s.predictive), None) for s in parts))
