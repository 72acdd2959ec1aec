"""Fits of multiply imputed data, combined by Rubin's rules."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from scipy.special import stdtr, stdtrit

from addcomp.arrays import Floats
from addcomp.errors import AddcompError
from addcomp.estimate import Finding
from addcomp.inference.bands import CHUNK
from addcomp.inference.pooling import pooled_degrees, pooled_factor, pooled_test
from addcomp.inference.tests import TestResult
from addcomp.results.component import Component
from addcomp.results.curves import Quantity
from addcomp.results.estimands import Estimand
from addcomp.results.fit import Fit
from addcomp.results.grid import occupied
from addcomp.results.model import Curve, Model
from addcomp.results.stretches import joined
from addcomp.tolerances import TINY

if TYPE_CHECKING:
    import pandas as pd


def pool(fits: Iterable[Component]) -> "Pooled":
    """Combine the fits of one model to each of several imputed data sets, by Rubin's rules.

    The estimate is the mean of the m curves. Its covariance is the mean of theirs, plus ``1 + 1 / m`` times
    the covariance between them. The fits may have different knots and shapes.

    Examples
    --------
    >>> import addcomp, numpy as np
    >>> x, *noises = np.random.default_rng(0).normal(size=(4, 200))
    >>> pooled = addcomp.pool(addcomp.fit("z ~ s(x)", {"x": x, "z": x + noise}) for noise in noises)
    >>> pooled.slope().round(0)["estimate"].item()
    1.0
    """
    fits = tuple(fits) if isinstance(fits, Iterable) else (fits,)
    if len(fits) < 2 or not all(isinstance(fit, Component) and not isinstance(fit, Pooled) for fit in fits):
        raise AddcompError("pool needs a list of two or more fits, one for each imputed data set.")
    for number, fit in enumerate(fits[1:], 2):
        for (subject, first), other in zip(_model_of(fits[0]).items(), _model_of(fit).values(), strict=True):
            if first != other:
                raise AddcompError(
                    f"The fits must be of one model, but the {subject} is {first!r} in the first and "
                    f"{other!r} in number {number}."
                )
    return Pooled(fits)


def _model_of(fit: Component) -> dict[str, Any]:
    target = fit._model.layout.terms.target
    return {
        "formula": "".join(fit._model.schema.formula.split()),
        "target": "".join(target.label.split()),
        "family": fit._model.family.name,
        "list of groups": fit.groups,
    }


@dataclass(frozen=True)
class _PooledEstimand(Estimand):
    """The last `imputations` columns of the error are what the fits disagree on."""

    imputations: int = 2

    @classmethod
    def of(cls, parts: Sequence[Estimand]) -> "_PooledEstimand":
        def values(x: Floats) -> Floats:
            return np.column_stack([part.value(x) for part in parts])

        def error(x: Floats) -> Floats:
            return pooled_factor(values(x), [part.error(x) for part in parts])

        return cls(
            lambda x: values(x).mean(1), error, min(part.degrees for part in parts), parts[0].link, len(parts)
        )

    def half_widths(self, x: Floats, level: float, *, simultaneous: bool) -> tuple[Floats, Floats]:
        """Give each point its own degrees of freedom, at the tail probability of the band without them."""
        errors, half = super().half_widths(x, level, simultaneous=simultaneous)
        chunks = np.array_split(x, 1 + len(x) // CHUNK)
        degrees = np.concatenate(
            [pooled_degrees(self.error(c), self.imputations, self.degrees) for c in chunks]
        )
        tail = stdtr(self.degrees, -half / (errors + TINY))
        return errors, -stdtrit(degrees, tail) * errors


class Pooled(Component):
    """The pooled curve of several `fits`, with the methods of a `Fit` that concern it. `pool` makes one."""

    def __init__(self, fits: tuple[Component, ...]) -> None:
        super().__init__(_mean_model([fit._model for fit in fits]), fits[0]._inference, None)
        self.fits = fits

    def __reduce__(self) -> tuple[type["Pooled"], tuple[Any, ...]]:
        return Pooled, (self.fits,)

    def __repr__(self) -> str:
        return f"<addcomp.Pooled of {len(self.fits)} fits of {self.target} in {self._model.schema.formula}>"

    def _pooled(self, ask: Callable[[Component], Estimand]) -> Estimand:
        return _PooledEstimand.of([ask(fit) for fit in self.fits])

    def _estimand(self, index: int, quantity: Quantity) -> Estimand:
        return self._pooled(lambda fit: fit._estimand(index, quantity))

    def _gap(self, pair: tuple[int, int], quantity: Quantity) -> Estimand:
        return self._pooled(lambda fit: fit._gap(pair, quantity))

    def _slope(self, index: int) -> Estimand:
        return self._pooled(lambda fit: fit._slope(index))

    def _rows(self, wanted: str) -> Any:
        raise AddcompError(f"Pooled fits have no {wanted}. Ask one of the fits, in .fits.")

    @property
    def path(self) -> "pd.DataFrame":
        """Not available: each of `fits` has its own."""
        return self._rows("selection path")  # type: ignore[no-any-return]

    @property
    def inflation(self) -> "pd.DataFrame":
        """Not available: each of `fits` has its own."""
        return self._rows("variance inflation")  # type: ignore[no-any-return]

    def test(self, hypothesis: str = "zero", *, group: object = None) -> TestResult:
        """Combine the fits' tests, by the rule D2 of Li, Meng, Raghunathan and Rubin."""
        return pooled_test([fit.test(hypothesis, group=group) for fit in self.fits])

    def term(self, name: str) -> "Pooled":
        """Pool another smooth term of one variable."""
        return pool(cast("Component", fit.term(name)) for fit in self._whole("other terms"))

    def _whole(self, wanted: str) -> list[Fit]:
        if not all(isinstance(fit, Fit) for fit in self.fits):
            raise AddcompError(f"Pooled terms have no {wanted}. Pool the fits themselves.")
        return cast("list[Fit]", list(self.fits))

    @cached_property
    def coefficients(self) -> "pd.DataFrame":
        """The parametric terms: estimate, se, statistic, df and pvalue."""
        import pandas as pd

        tables = [fit.coefficients for fit in self._whole("coefficients")]
        if not all(table.index.equals(tables[0].index) for table in tables):
            raise AddcompError("The fits have different coefficients, since their factors' levels differ.")
        estimates = np.column_stack([table["estimate"] for table in tables])
        factor = pooled_factor(estimates, [table[["se"]].to_numpy() for table in tables])
        degrees = pooled_degrees(factor, len(tables), min(fit._uncertainty.degrees for fit in self.fits))
        table = pd.DataFrame({"estimate": estimates.mean(1), "se": np.linalg.norm(factor, axis=1)})
        table["statistic"] = table["estimate"] / table["se"]
        table = table.assign(df=degrees, pvalue=2 * stdtr(degrees, -table["statistic"].abs()))
        return table.set_index(tables[0].index)


def _mean_model(models: list[Model]) -> Model:
    """Return the first model with the mean curves. Only its curves and its names mean anything."""
    by_group = zip(*(model.curves for model in models), strict=True)
    return replace(models[0], curves=tuple(map(_mean_curve, by_group)))


def _mean_curve(curves: tuple[Curve, ...]) -> Curve:
    findings = [curve.finding for curve in curves]
    kinds = [kind for kind, _ in findings[0].weights]
    weights = {kind: float(np.mean([dict(each.weights).get(kind, 0) for each in findings])) for kind in kinds}
    description = max(weights, key=weights.__getitem__, default=f"the mean of {len(curves)} selected models")
    stretches = joined(stretch for curve in curves for stretch in occupied(curve))
    return replace(
        curves[0],
        function=reduce(add, (curve.function for curve in curves)) * (1 / len(curves)),
        finding=Finding(description, float(np.mean([each.edf for each in findings])), tuple(weights.items())),
        ends=(stretches[0].low, stretches[-1].high),
        stretches=stretches if len(stretches) > 1 else (),
    )
