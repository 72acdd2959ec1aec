"""The results that only a family has: its deviance, residuals and notes, and Cox's survival curves."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from addcomp.arrays import Floats, Mask
from addcomp.errors import AddcompError, AddcompWarning
from addcomp.families.family import Dispersion, Family
from addcomp.families.fitted import FittedFamily
from addcomp.families.links import LOG
from addcomp.families.reweighting import null_deviance
from addcomp.families.solving import Solved
from addcomp.families.working import Constant, Working, blocks, link_of, working_residuals
from addcomp.inputs.columns import Column, as_values
from addcomp.inputs.rows import Rows, Source
from addcomp.moments.threads import InMemory
from addcomp.results.model import Model
from addcomp.results.sample import Sample, lined_up, predictions
from addcomp.results.state import State

if TYPE_CHECKING:
    import pandas as pd


def family_results(
    solved: Solved, method: str, source: Source, kept: Mask | None
) -> tuple[Model, Sample | None]:
    """Return the model, and the rows' own results if they are in memory. Warn of places without events."""
    schema = solved.solution.schema
    model, sample = Model.of(schema, method, solved.solution, solved.adjustment), None
    family = solved.family.bound(source, schema.recipe.strata)
    fitted = FittedFamily(family.name, family.theta, tuple(_notes(solved, model.sigma2)))
    if schema.recipe.form == "Surv":
        assert isinstance(source, InMemory)
        model = _without_constant(model, source)
        fitted = replace(fitted, baselines=family.baselines(source.rows, link_of(model.predict, source.rows)))
    if isinstance(source, InMemory):
        sample, deviance = _sample(model, family, source, kept)
    else:
        deviance = Working(source, family, model.predict).sums.deviance
    null = null_deviance(Working(source, family, Constant(family.start(solved.outcomes))))
    if solved.barren:
        warnings.warn(_barren(solved), AddcompWarning, stacklevel=6)
    return replace(
        model, family=fitted, residual_squares=max(deviance, 0.0), total_squares=max(null, 0.0)
    ), sample


def _without_constant(model: Model, source: InMemory) -> Model:
    """Give the linear predictor a mean of 0 over the rows."""
    others = model.others.copy()
    others[model.layout.constant] -= np.average(predictions(model, source), weights=source.rows.weights)
    return replace(model, others=others)


def _sample(model: Model, family: Family, source: InMemory, kept: Mask | None) -> tuple[Sample, float]:
    """Return the rows' results, and the deviance."""
    rows, sample = source.rows, Sample.of(model, source, kept, source.rows.offset)
    fitted, residuals = sample.fitted, sample.residuals
    working, weights, deviance = np.empty((3, len(rows)))

    def fill(block: slice) -> float:
        own, link = rows.take(block), fitted[block].copy()
        expansion = family.expand(own, link)
        (working[block], weights[block]), fitted[block] = working_residuals(expansion), family.mean(own, link)
        residuals[block] = family.observed(own) - fitted[block]
        squares = np.maximum(family.row_deviances(own, link, expansion), 0)
        deviance[block] = np.copysign(np.sqrt(squares), residuals[block])
        return float(expansion.deviance.sum())

    total = sum(source.each(fill, blocks(family, len(rows))))
    return replace(sample, working=(working, weights), deviance=deviance), total


def _notes(solved: Solved, dispersion: float) -> Iterator[tuple[str, str]]:
    family, outcomes = solved.family, solved.outcomes
    events = f", {outcomes.ones:,} events" if outcomes.binary else ""
    yield "Family", f"{family.name}, with a curve in the log {family.subject}{events}"
    if family.theta is not None:
        poisson = "infinite: the counts vary no more than Poisson counts, so this is the Poisson fit"
        yield "Theta", poisson if np.isinf(family.theta) else f"{family.theta:.4g}"
    if solved.dispersion != 1:
        yield (
            "Dispersion",
            f"{dispersion:.4g}" + ", where the family has 1" * (family.dispersion is not Dispersion.FREE),
        )
    if solved.barren:
        yield "No events", _barren(solved)


def _barren(solved: Solved) -> str:
    remedy = " Half an event was added there to keep the fit finite." * solved.separated
    return f"{'; '.join(solved.barren)}.{remedy} The data bound the effect there on one side only."


class FamilyResults(State):
    """What a `Fit` says of its family."""

    @property
    def family(self) -> str:
        """The family's name."""
        return self._model.family.name

    @property
    def theta(self) -> float | None:
        """The negative binomial's size: the variance is ``mean + mean**2 / theta``. Else None."""
        return self._model.family.theta

    @property
    def deviance(self) -> float:
        """The deviance. Under least squares it is the weighted sum of squared residuals."""
        return self._model.residual_squares

    @property
    def null_deviance(self) -> float:
        """The deviance of the model with only a constant and the offset."""
        return self._model.total_squares

    @property
    def deviance_residuals(self) -> Floats:
        """The signed root of each input row's deviance, with NaN for rows that were dropped."""
        sample = self._rows("residuals")
        plain = sample.residuals * (1.0 if sample.weights is None else np.sqrt(sample.weights))
        return lined_up(plain if sample.deviance is None else sample.deviance, sample.kept)

    def survival(self, new_data: Any, times: Any = None) -> "pd.DataFrame":
        """Return the probability of surviving past each of `times`, for each row of `new_data`.

        It is ``exp(-H(t) exp(link))``, where H is Efron's estimate of the cumulative baseline hazard in the
        row's stratum. The table has a row for each time, by default each event time, and a column for each
        row of `new_data`.
        """
        import pandas as pd

        model = self._model
        if not model.family.baselines:
            raise AddcompError("Only family='cox' has survival curves.")
        rows, kept, offset = model.schema.encode(new_data)
        risk = LOG.inverse(predictions(model, InMemory(rows, None)) + (0.0 if offset is None else offset))
        if times is None:
            at = np.unique(np.concatenate([baseline.times for baseline in model.family.baselines]))
        else:
            at = Column.of("times", values := as_values("times", times)).numbers(values)
        curves = np.full((len(rows) if kept is None else len(kept), len(at)), np.nan)
        hazards = _cumulative_hazards(model, rows, at)
        curves[slice(None) if kept is None else kept] = np.exp(-hazards * risk[:, None])
        return pd.DataFrame(curves.T, index=pd.Index(at, name="time"))


def _cumulative_hazards(model: Model, rows: Rows, times: Floats) -> Floats:
    """Return the baseline of each row's stratum at `times`, shape (rows, times)."""
    strata, baselines = model.schema.recipe.strata, {each.stratum: each for each in model.family.baselines}
    hazards = np.empty((len(rows), len(times)))
    for row in range(len(rows)):
        levels = tuple(int(rows.codes[position][row]) for position in strata)
        if (baseline := baselines.get(levels)) is None:
            names = (
                model.layout.terms.levels[position][level]
                for position, level in zip(strata, levels, strict=True)
            )
            raise AddcompError(f"No fitted row was in the stratum {', '.join(names)}, so it has no baseline.")
        hazards[row] = np.append(0, baseline.hazard)[baseline.times.searchsorted(times, "right")]
    return np.where(np.isnan(times), np.nan, hazards)
