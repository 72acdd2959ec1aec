"""What users ask of one smooth term: its curve, bands, tests and plot."""

from typing import TYPE_CHECKING, Any

import numpy as np

from addcomp.arrays import Floats
from addcomp.errors import AddcompError
from addcomp.estimate import Finding
from addcomp.extras import require
from addcomp.inference.tests import TestResult
from addcomp.moments.threads import serial_blas
from addcomp.results import cuts
from addcomp.results.curves import Quantity
from addcomp.results.estimands import checked_level
from addcomp.results.extremes import lowest
from addcomp.results.grid import curve_points, shared_points
from addcomp.results.raw import RawColumn, heading
from addcomp.results.state import State, saved_without

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Component(State):
    """The curve of one smooth term, or one curve for each level of its ``by`` factor."""

    def __reduce__(self) -> tuple[type["Component"], tuple[Any, ...]]:
        return Component, (self._model, self._inferred, self._sample)

    def __repr__(self) -> str:
        return f"<addcomp.Component {self._model.layout.terms.target.label} in {self._model.schema.formula}>"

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

    @property
    def jumps(self) -> "pd.DataFrame":
        """The jumps that were `given` as ``s(x, jump=c)``, and the breaks that the fit found; a row each.

        At the place `x`, the `estimate` is the curve just above less the curve just below, with its `se`
        and a 95% interval from `lower` to `upper`. `x_lower` and `x_upper` are a 95% interval for the
        place. `rows_below` and `rows_above` count as far as the next jump or the end.
        """
        return self._stacked(None, lambda index: cuts.table(self._model, self._uncertainty, index, 0))

    @property
    def kinks(self) -> "pd.DataFrame":
        """The changes of slope given as ``s(x, kink=c)``, and the corners that the fit found, as `jumps`."""
        table = self._stacked(None, lambda index: cuts.table(self._model, self._uncertainty, index, 1))
        return self._with_unit(table, 1)

    def finding(self, *, group: object = None) -> Finding:
        """Return the kind of curve that was found, the weight of each kind, and any breaks."""
        index = self._index(group)
        return self._checks.finding(index, self._model.curves[index].finding)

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
        scale: str = "link",
        main_effect: bool = False,
    ) -> "pd.DataFrame":
        """Return the curve with a band that allows for the choice of model.

        Parameters
        ----------
        at : array_like or mapping, optional
            Values of the target; by default 200 over its range, of which few lie in a wide gap.
            For ``s(log(income))`` they are logarithms, unless given as ``{"income": [2e4, 5e4]}``.
        level : float
            The band's coverage.
        simultaneous : bool
            Whether the band holds at all of `at` at once, rather than at each point.
        derivative : {0, 1, 2}
            A derivative ignores jumps. For dates and durations it is per day, as ``attrs["unit"]`` says.
        reference : scalar or mapping, optional
            Report ``s(x) - s(reference)`` in place of the centred curve.
        group : optional
            One level of the ``by`` factor; by default all, with a ``group`` column.
        scale : {"link", "ratio", "response"}
            The curve itself; under a family its exponential, an odds, rate or hazard ratio; or
            the adjusted mean: the mean prediction if all rows had this value of x.
        main_effect : bool
            Whether each level's curve includes the level's height, measured from the mean of all rows.

        Returns
        -------
        DataFrame
            Columns x, estimate, se, lower and upper; then the raw column of a transformed target.
        """
        quantity = Quantity.of(self._model, derivative, reference, scale, main_effect)
        given = None if at is None else self._numbers(at, self._indices(group))

        def columns(index: int) -> dict[str, Any]:
            x = curve_points(self._model.curves[index]) if given is None else given
            return self._columns(
                self._estimand(index, quantity).band(x, level, simultaneous=simultaneous), at
            )

        return self._with_unit(self._stacked(group, columns), derivative)

    def difference(
        self,
        first: object,
        second: object,
        at: Any = None,
        level: float = 0.95,
        simultaneous: bool = False,
        reference: Any = None,
        *,
        scale: str = "link",
    ) -> "pd.DataFrame":
        """Return the gap between two levels of the ``by`` factor, `first` less `second`, as `curve` does.

        The gap includes the levels' main effects. Other variables that interact with the factor are held
        at their mean over the rows. With a `reference` it is the change in the gap.

        By default `at` covers the range that both levels have. If they have none, `at` must be given.
        """
        import pandas as pd

        quantity, pair = Quantity.of(self._model, 0, reference, scale), self._pair(first, second)
        x = self._shared_points(pair) if at is None else self._numbers(at, list(pair))
        return pd.DataFrame(
            self._columns(self._gap(pair, quantity).band(x, level, simultaneous=simultaneous), at)
        )

    def _pair(self, first: object, second: object) -> tuple[int, int]:
        a, b = self._index(first), self._index(second)
        if a == b:
            raise AddcompError("A difference needs two different levels of the by= factor.")
        return a, b

    def _shared_points(self, pair: tuple[int, int]) -> Floats:
        a, b = pair
        subject = f"The ranges of {self.target} for {self.groups[a]!r} and {self.groups[b]!r}"
        return shared_points(self._model.curves[a], self._model.curves[b], subject)

    def curve_covariance(
        self,
        at: Any = None,
        *,
        derivative: int = 0,
        reference: Any = None,
        group: object = None,
        scale: str = "link",
    ) -> Floats:
        """Return the covariance of the estimates that `curve` gives, shape (points, points)."""
        index, quantity = self._index(group), Quantity.of(self._model, derivative, reference, scale)
        x = curve_points(self._model.curves[index]) if at is None else self._numbers(at, [index])
        return self._estimand(index, quantity).covariance(x)

    def draws(
        self,
        at: Any = None,
        size: int = 1000,
        seed: "int | np.random.Generator | None" = None,
        *,
        derivative: int = 0,
        reference: Any = None,
        group: object = None,
        scale: str = "link",
    ) -> Floats:
        """Return `size` curves that the data allow, shape (size, points).

        They are normal, about the estimates of `curve` and with `curve_covariance`. The quantiles of any
        function of them are an interval for it.
        """
        index, quantity = self._index(group), Quantity.of(self._model, derivative, reference, scale)
        x = curve_points(self._model.curves[index]) if at is None else self._numbers(at, [index])
        return self._estimand(index, quantity).draws(x, size, np.random.default_rng(seed))

    def slope(self, level: float = 0.95, *, group: object = None) -> "pd.DataFrame":
        """Return the curve's mean slope over the fitted rows: estimate, se, lower and upper.

        It is the rate at which their mean would rise if every x rose a little: the mean derivative, plus any
        jump times the density of x there. It is on the scale of the link, and for times it is per day.
        """

        def columns(index: int) -> dict[str, Any]:
            band = self._slope(index).band(np.zeros(1), level, simultaneous=False)
            return {name: values for name, values in band._asdict().items() if name != "x"}

        return self._with_unit(self._stacked(group, columns), 1)

    def minimum(self, level: float = 0.95, *, group: object = None) -> "pd.DataFrame":
        """Return the value of x at which the curve is lowest, within its range: estimate, lower and upper.

        An interval that reaches an end of the range allows for no turning point at all. A transformed
        target has the three columns in raw units too.
        """
        return self._extreme(1.0, level, group)

    def maximum(self, level: float = 0.95, *, group: object = None) -> "pd.DataFrame":
        """Return the value of x at which the curve is highest, as `minimum` does."""
        return self._extreme(-1.0, level, group)

    def _extreme(self, sign: float, level: float, group: object) -> "pd.DataFrame":
        model, raw = self._model, RawColumn.of(self._model)

        def columns(index: int) -> dict[str, Any]:
            estimand, periodic = self._estimand(index, Quantity()), model.layout.basis.periodic
            with serial_blas():
                place = lowest(model.curves[index], estimand, sign, checked_level(level), periodic=periodic)
            found = {
                name: model.schema.from_numbers(self._variable, np.array([x]))
                for name, x in place._asdict().items()
            }
            if raw:
                name, (estimate, *ends) = heading(raw.name), raw.values(np.array(place))[:, None]
                found |= {name: estimate, f"{name}_lower": np.min(ends, 0), f"{name}_upper": np.max(ends, 0)}
            return found

        return self._stacked(group, columns)

    def _with_unit(self, table: "pd.DataFrame", derivative: int) -> "pd.DataFrame":
        if derivative and (unit := self._model.schema.unit(self._variable)):
            table.attrs["unit"] = f"per {unit}" + " squared" * (derivative == 2)
        return table

    def test(self, hypothesis: str = "zero", *, group: object = None) -> TestResult:
        """Test that the curve is "zero" or "linear", against smooth and rough alternatives alike.

        "equal" tests that the curves of ``s(x, by=g)`` have one shape. Their heights may differ.
        """
        if hypothesis not in ("zero", "linear", "equal"):
            raise AddcompError(f"The hypothesis must be 'zero', 'linear' or 'equal', not {hypothesis!r}.")
        if hypothesis == "equal":
            if len(self.groups) < 2 or group is not None:
                raise AddcompError("'equal' compares all the curves of s(x, by=factor), and takes no group=.")
            if self._checks.equal is None:
                raise saved_without("test of equal shapes")
            return self._checks.equal
        for result in self._checks.tests[self._index(group)]:
            if result.hypothesis == hypothesis:
                return result
        raise AddcompError("A cyclic curve cannot be a line; test 'zero' instead.")

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        residuals: bool | str = False,
        rug: bool = True,
        at: Any = None,
        level: float = 0.95,
        simultaneous: bool = False,
        derivative: int = 0,
        reference: Any = None,
        group: object = None,
        scale: str = "link",
        main_effect: bool | None = None,
        **style: Any,
    ) -> "Axes":
        """Draw the curve, its band and a `rug`, on `ax` or a new figure.

        Arguments not listed here are those of `curve`. Without `at`, the axis shortens wide gaps in the data.

        Parameters
        ----------
        residuals : bool, "points" or "binned"
            Whether to add the partial residuals. True draws their means in bins if they are too many to read.
        main_effect : bool, optional
            As in `curve`. By default, whenever several groups are drawn.
        **style
            Properties of a Matplotlib line, such as ``color``, ``linestyle`` or ``label``. With several
            groups, a list gives one for each.
        """
        require("matplotlib")
        from addcomp.results.plots import View, plot_curve

        indices, sample = self._indices(group), self._rows("partial residuals") if residuals else self._sample
        main_effect = len(indices) > 1 if main_effect is None else main_effect
        quantity = Quantity.of(self._model, derivative, reference, scale, main_effect)
        given = None if at is None else np.sort(self._numbers(at, indices))
        estimands = {index: self._estimand(index, quantity) for index in indices}
        view = View(quantity, level, simultaneous, given, style, residuals, rug)
        return plot_curve(self._model, estimands, view, sample, ax)

    def plot_difference(
        self,
        first: object,
        second: object,
        ax: "Axes | None" = None,
        *,
        at: Any = None,
        level: float = 0.95,
        simultaneous: bool = False,
        reference: Any = None,
        scale: str = "link",
        **style: Any,
    ) -> "Axes":
        """Draw the gap that `difference` gives, as `plot` does."""
        require("matplotlib")
        from addcomp.results.plots import View, plot_gap

        quantity, pair = Quantity.of(self._model, 0, reference, scale), self._pair(first, second)
        given = None if at is None else np.sort(self._numbers(at, list(pair)))
        x = self._shared_points(pair) if given is None else given
        view = View(quantity, level, simultaneous, given, style)
        return plot_gap(self._model, pair, self._gap(pair, quantity), x, view, ax)
