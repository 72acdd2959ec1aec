"""What users ask of one smooth term: its curve, bands, tests and plot."""

from typing import TYPE_CHECKING, Any

import numpy as np

from addcomp.arrays import Floats
from addcomp.errors import AddcompError
from addcomp.estimate import Finding
from addcomp.extras import require
from addcomp.inference.tests import TestResult
from addcomp.results.curves import BandSettings, curve_band, gap_band
from addcomp.results.grid import curve_points, drawing_points, shared_points
from addcomp.results.state import State

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Component(State):
    """The curve of one smooth term, or one curve for each level of its ``by`` factor."""

    @property
    def edf(self) -> float:
        """The effective degrees of freedom of the component, without the constant."""
        return sum(curve.finding.edf for curve in self._model.curves)

    @property
    def path(self) -> "pd.DataFrame":
        """The models that selection compared: dimension, ``|pi_m Y|^2``, trace, penalty and criterion."""
        if not self._model.curves[0].path:
            raise AddcompError("Only method='select' has a selection path.")
        return self._stacked(None, lambda index: dict(self._model.curves[index].path))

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
            Values of the target; by default 200 over its range, of which few lie in a wide gap.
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
            x = curve_points(self._model.curves[index]) if given is None else given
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

        The gap includes the levels' main effects. Other variables that interact with the factor are held
        at their mean over the rows. With a `reference` it is the change in the gap.

        By default `at` covers the range that both levels have. If they have none, `at` must be given.
        """
        import pandas as pd

        settings = BandSettings.of(self._model, level, simultaneous, 0, reference)
        a, b = self._index(first), self._index(second)
        if a == b:
            raise AddcompError("A difference needs two different levels of the by= factor.")
        if at is None:
            subject = f"The ranges of {self.target} for {self.groups[a]!r} and {self.groups[b]!r}"
            x = shared_points(self._model.curves[a], self._model.curves[b], subject)
        else:
            x = self._numbers(at, [a, b])
        return pd.DataFrame(self._columns(gap_band(self._model, self._uncertainty, (a, b), x, settings)))

    def test(self, hypothesis: str = "zero", *, group: object = None) -> TestResult:
        """Test that the curve is "zero" or "linear", against smooth and rough alternatives alike."""
        if hypothesis not in ("zero", "linear"):
            raise AddcompError(f"The hypothesis must be 'zero' or 'linear', not {hypothesis!r}.")
        for result in self._checks.tests[self._index(group)]:
            if result.hypothesis == hypothesis:
                return result
        raise AddcompError("A cyclic curve cannot be a line; test 'zero' instead.")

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

        The other arguments are those of `curve`. Without `at`, the axis shortens wide gaps in the data.
        """
        require("matplotlib")
        from addcomp.results.plots import View, plot_curve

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
        return plot_curve(self._model, bands, View(settings, residuals, rug, at is None), sample, ax)
