"""What a result holds, and how it reads the arguments that name a curve or its points."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from addcomp.arrays import Floats
from addcomp.errors import AddcompError, AddcompWarning
from addcomp.inference.uncertainty import Checks, Uncertainty
from addcomp.inputs.factors import level_name
from addcomp.moments.threads import serial_blas
from addcomp.results.curves import Band
from addcomp.results.model import Model
from addcomp.results.sample import Sample
from addcomp.solution import Solution

if TYPE_CHECKING:
    import pandas as pd


class State:
    """A model, its inference, and the fitted rows' results if it has them.

    Inference is computed from a `Solution` on first use, or else comes ready from a file.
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
        numbers = self._model.schema.to_numbers(self._variable, values)
        if self._model.layout.terms.target.period is None:
            beyond = any(outside(numbers, *self._model.curves[index].ends) for index in indices)
            warn_beyond([self.target] * beyond, 4)
        return numbers

    def _columns(self, band: Band) -> dict[str, Any]:
        return band._asdict() | {"x": self._model.schema.from_numbers(self._variable, band.x)}

    def _stacked(self, group: object, columns: Callable[[int], dict[str, Any]]) -> "pd.DataFrame":
        """Return one curve's table, or all curves' with a ``group`` column."""
        import pandas as pd

        if group is not None or not self.groups:
            return pd.DataFrame(columns(self._index(group)))
        tables = [pd.DataFrame({"group": name, **columns(index)}) for index, name in enumerate(self.groups)]
        return pd.concat(tables, ignore_index=True)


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
