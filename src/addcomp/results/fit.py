"""The result that users hold: the target's component, and all that concerns the whole model."""

from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from scipy.special import stdtr, stdtrit

from addcomp.arrays import Floats
from addcomp.design.overview import knot_names
from addcomp.extras import require
from addcomp.inputs.tables import index_of
from addcomp.moments.threads import InMemory, serial_blas
from addcomp.results.component import Component
from addcomp.results.estimands import checked_level
from addcomp.results.family import FamilyResults
from addcomp.results.groups import effects_table
from addcomp.results.means import prediction_errors
from addcomp.results.sample import lined_up, predictions
from addcomp.results.state import Inferred, outside, warn_beyond

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from addcomp.results.summary import Summary


class Fit(FamilyResults, Component):
    """A fitted component, with the other terms of its model. `addcomp.fit` makes one.

    Where the target is ``s(x, by=factor)``, methods take the level as ``group=``.
    """

    def __reduce__(self) -> tuple[type["Fit"], tuple[Any, ...]]:
        return Fit, (self._model, self._inferred, self._sample)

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

        return summarise(self._model, self._checks, self.coefficients)

    def plot_residuals(self) -> "Figure":
        """Draw the residuals against the target and the fitted values, and their normal quantile plot."""
        require("matplotlib")
        from addcomp.results.plots import plot_residuals

        return plot_residuals(self._model, self._rows("residuals"))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit to one file, atomically and without any rows; `addcomp.load` reads it."""
        from addcomp.results.storage.archive import write
        from addcomp.results.storage.schema import Saved

        write(Saved(self._model, *self._inferred), path)


def load(path: str | PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` wrote. Nothing in the file is run.

    The fit gives the same curves, bands, tests, summary and predictions as the one that was saved.
    It holds no rows, so it has no residuals or fitted values.
    """
    from addcomp.results.storage.archive import read

    saved = read(path)
    return Fit(saved.model, Inferred(saved.uncertainty, saved.checks, saved.predictive), None)
