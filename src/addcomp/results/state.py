"""What a result holds, and how it reads the arguments that name a curve or its points."""

import warnings
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from addcomp.arrays import Floats
from addcomp.errors import AddcompError, AddcompWarning
from addcomp.inference.prediction import Predictive
from addcomp.inference.uncertainty import Checks, Uncertainty
from addcomp.inputs.factors import level_name
from addcomp.inputs.rows import Result
from addcomp.moments.threads import serial_blas, widen_blas
from addcomp.results import curves
from addcomp.results.curves import Quantity
from addcomp.results.cuts import with_doubt
from addcomp.results.estimands import Band, Estimand
from addcomp.results.means import adjusted_mean, for_means_alone, mean_gap
from addcomp.results.model import Model
from addcomp.results.quadratures import quadratures
from addcomp.results.raw import raw_columns, target_numbers
from addcomp.results.sample import Sample, Sampled
from addcomp.solution import Solution

if TYPE_CHECKING:
    import pandas as pd


class Inferred(NamedTuple):
    """A fit's inference, computed already. A file from version 0.1.0 has no `predictive`."""

    uncertainty: Uncertainty
    checks: Checks
    predictive: Predictive | None


class State:
    """A model, its inference, and the fitted rows' results if it has them.

    Inference is computed from a `Solution` on first use, or else comes ready from a file.
    """

    def __init__(self, model: Model, inference: Solution | Inferred, sample: Sampled) -> None:
        self._model, self._inference, self._sampled = model, inference, sample

    @cached_property
    def _sample(self) -> Sample | None:
        return self._sampled() if callable(self._sampled) else self._sampled

    @cached_property
    def _uncertainty(self) -> Uncertainty:
        source = self._inference
        return _computed(Uncertainty.of, source) if isinstance(source, Solution) else source.uncertainty

    @cached_property
    def _checks(self) -> Checks:
        source = self._inference
        return _computed(Checks.of, source) if isinstance(source, Solution) else source.checks

    @cached_property
    def _predictive(self) -> Predictive | None:
        source = self._inference
        if not isinstance(source, Solution):
            return source.predictive
        return _computed(
            lambda solution: Predictive.of(solution, self._uncertainty, quadratures(solution, self._sample)),
            source,
        )

    @property
    def _inferred(self) -> Inferred:
        return Inferred(self._uncertainty, self._checks, self._predictive)

    def _for_curves_alone(self) -> Inferred:
        predictive = self._predictive and for_means_alone(self._model, self._predictive)
        return self._inferred._replace(predictive=predictive)

    def _predictive_for(self, wanted: str) -> Predictive:
        if self._predictive is None:
            raise saved_without(wanted)
        return self._predictive

    def _estimand(self, index: int, quantity: Quantity) -> Estimand:
        """Return what is asked of curve number `index`."""
        model, uncertainty, derivative = self._model, self._uncertainty, quantity.derivative
        if quantity.scale == "response":
            found = adjusted_mean(
                model, uncertainty, self._predictive_for("adjusted means"), index, derivative
            )
            if quantity.reference is None and not derivative:
                return found.through(model.family.link)
        elif quantity.main_effect and not derivative:
            found = curves.with_main_effect(model, uncertainty, index)
        else:
            found = curves.curve(model, uncertainty, index, derivative)
        return with_doubt(quantity.expressed(found), [model.curves[index]], quantity)

    def _gap(self, pair: tuple[int, int], quantity: Quantity) -> Estimand:
        """Return the first curve of `pair` less the second."""
        model, uncertainty = self._model, self._uncertainty
        if quantity.scale != "response" or not model.family.ratio:
            found = curves.gap(model, uncertainty, pair)
        else:
            predictive = self._predictive_for("adjusted means")
            first, second = (adjusted_mean(model, uncertainty, predictive, index, 0) for index in pair)
            found = mean_gap(first, second, predictive.factor.shape[1])
        return with_doubt(quantity.expressed(found), [model.curves[index] for index in pair], quantity)

    def _slope(self, index: int) -> Estimand:
        """Return the mean slope of curve number `index`, as a constant function."""
        estimate, error = self._predictive_for("mean slope").slopes[index]
        return Estimand(
            lambda x: np.full(len(x), estimate),
            lambda x: np.full((len(x), 1), error),
            self._uncertainty.degrees,
        )

    @property
    def target(self) -> str:
        """The variable that the curve is a function of, such as ``log(x)``."""
        return self._model.target

    @property
    def by(self) -> str | None:
        """The factor whose levels each have a curve, as typed; None without ``by=``."""
        terms = self._model.layout.terms
        return None if terms.target.by is None else terms.factor_labels[terms.target.by]

    @property
    def groups(self) -> tuple[str, ...]:
        """The levels that each have a curve; empty without ``by=``."""
        terms = self._model.layout.terms
        return () if terms.target.by is None else terms.levels[terms.target.by]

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

    def _indices(self, group: object) -> list[int]:
        return list(range(len(self._model.curves))) if group is None else [self._index(group)]

    def _numbers(self, values: Any, indices: list[int]) -> Floats:
        numbers = target_numbers(self._model, values)
        if self._model.layout.terms.target.period is None:
            beyond = any(outside(numbers, *self._model.curves[index].ends) for index in indices)
            warn_beyond([self.target] * beyond, 4)
        return numbers

    def _columns(self, band: Band, at: Any) -> dict[str, Any]:
        x = self._model.schema.from_numbers(self._variable, band.x)
        return band._asdict() | {"x": x} | raw_columns(self._model, band.x, at)

    def _stacked(self, group: object, columns: Callable[[int], dict[str, Any]]) -> "pd.DataFrame":
        """Return one curve's table, or all curves' with a ``group`` column."""
        import pandas as pd

        if group is not None or not self.groups:
            return _table(columns(self._index(group)))
        tables = [pd.DataFrame({"group": name, **columns(index)}) for index, name in enumerate(self.groups)]
        return pd.concat(tables, ignore_index=True)


def _table(columns: dict[str, Any]) -> "pd.DataFrame":
    """Return a data frame. One of floats alone is made from one array, in a tenth of the time."""
    import pandas as pd

    if not all(type(each) is np.ndarray and each.dtype == np.float64 for each in columns.values()):
        return pd.DataFrame(columns)
    return pd.DataFrame(
        np.array(list(columns.values())).T, columns=_names(*columns).copy(deep=True), copy=False
    )


@lru_cache
def _names(*names: str) -> "pd.Index":
    import pandas as pd

    return pd.Index(names)


def _computed(part: Callable[[Solution], Result], solution: Solution) -> Result:
    with serial_blas():
        widen_blas(solution.layout.size, solution.workers)
        return part(solution)


def saved_without(wanted: str) -> AddcompError:
    """Return the error for what an old file does not hold."""
    return AddcompError(f"A fit that addcomp 0.1.0 saved has no {wanted}. Fit the model again.")


def outside(values: Floats, low: float, high: float) -> bool:
    """Tell whether any value lies beyond `low` or `high` by more than rounding."""
    slack = 1e-5 * (high - low)
    return bool(
        len(values) and (np.fmin.reduce(values) < low - slack or np.fmax.reduce(values) > high + slack)
    )


def warn_beyond(labels: list[str], depth: int) -> None:
    """Warn that the variables in `labels` are extrapolated, from `depth` calls up."""
    if labels:
        message = f"Some values of {', '.join(labels)} lie outside the fitted range"
        warnings.warn(f"{message}; the curve is continued linearly.", AddcompWarning, stacklevel=depth)
