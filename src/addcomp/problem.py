"""A model with its rows and options: solved for its target, and later for any other smooth term."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from addcomp.design.marginal import QUANTILES
from addcomp.design.overview import Known, knot_names
from addcomp.errors import AddcompError, AddcompWarning
from addcomp.estimators import Method
from addcomp.families.family import Family
from addcomp.families.solving import solve_family
from addcomp.families.suggestion import least_squares
from addcomp.inputs.fingerprint import Fingerprint, Fingerprinted
from addcomp.inputs.prepare import Prepared
from addcomp.inputs.rows import Rows, Source
from addcomp.inputs.terms import Smooth, Terms
from addcomp.moments.threads import InMemory, kept_threads, serial_blas
from addcomp.noise.model import NoiseModel
from addcomp.results.family import family_results
from addcomp.results.grid import with_stretches
from addcomp.results.means import with_population
from addcomp.results.model import Model
from addcomp.results.quadratures import with_quadratures
from addcomp.results.sample import Sample, Sampled, predictions, with_residuals
from addcomp.results.smooths import Result, Smooths
from addcomp.solution import Request, solve_model


@dataclass(frozen=True)
class Problem:
    """All that `addcomp.fit` was given, read and checked. `options` belong to the `method`."""

    prepared: Prepared
    family: Family | None
    method: str
    options: dict[str, Any]
    noise: NoiseModel
    knots: Mapping[str, ArrayLike]
    sigma2: float | None
    workers: int | None
    marginals: Known | None = None

    @property
    def source(self) -> Source:
        """The rows."""
        data = self.prepared.data
        return InMemory(data, self.workers) if isinstance(data, Rows) else data

    def solve(self) -> tuple[Result, Smooths]:
        """Return the target's result, and the means to get that of each other smooth term.

        The rows may be the user's own arrays or files, which may change. So they are checked before reuse.
        """
        source = self.source
        watched = source if isinstance(source, InMemory) else Fingerprinted(**vars(source))
        kept = replace(self, marginals={} if isinstance(source, InMemory) else None)
        result = kept._solve_on(watched)
        if not any(len(term.variables) == 1 for term in self.prepared.schema.terms.smooths):
            return result, Smooths(result)
        kept = replace(kept, knots={name: np.array(edges) for name, edges in self.knots.items()})
        again = _Again(kept, _witness(watched, result))
        return result, Smooths(result, solve=again, in_memory=isinstance(source, InMemory))

    def solve_term(self) -> Result:
        """Return the result for a `Component`. The rows must be ours: residuals are left until needed."""
        return self._solve_on(self.source, whole=False)

    def with_target(self, target: Smooth) -> "Problem":
        """Return the problem that `addcomp.fit` would have made for another target."""
        schema = self.prepared.schema
        before = schema.terms
        smooths = tuple(term for term in before.as_typed if term != target)
        after = replace(before, target=target, smooths=smooths)
        names = dict(zip((before.target, *before.smooths), knot_names(before), strict=True))
        knots = {
            new: self.knots[old]
            for term, labels in zip((target, *smooths), knot_names(after), strict=True)
            for old, new in zip(names[term], labels, strict=True)
            if old in self.knots
        }
        return replace(
            self, prepared=replace(self.prepared, schema=replace(schema, terms=after)), knots=knots
        )

    def _solve_on(self, source: Source, *, whole: bool = True) -> Result:
        schema, kept = self.prepared.schema, self.prepared.kept
        method = Method.named(self.method, self.options, schema.terms.target)
        request = Request(schema, method, self.noise, self.knots, self.sigma2, self.marginals)
        sample: Sampled
        _keep_heap()
        with serial_blas(), kept_threads():
            source = _with_ties(source, schema.terms) if isinstance(source, InMemory) else source
            if self.family is not None:
                solved = solve_family(source, request, self.family)
                solution, (model, sample) = solved.solution, family_results(solved, self.method, source, kept)
            else:
                solution, adjustment = solve_model(source, request)
                model = Model.of(schema, self.method, solution, adjustment)
                sample = None
                if isinstance(source, InMemory):
                    sample = partial(Sample.of, model, source, kept, self.prepared.offset)
                if whole:
                    sample = sample() if callable(sample) else None
                    model = replace(model, family=least_squares(source, solution.overview))
                    model = with_residuals(model, sample, source)
            model = with_population(with_stretches(model, solution), source)
            solution = solution if isinstance(source, InMemory) else with_quadratures(solution, source)
        if solution.noise.warning:
            warnings.warn(solution.noise.warning, AddcompWarning, stacklevel=5)
        return Result(model, solution, sample)


def _with_ties(source: InMemory, terms: Terms) -> InMemory:
    """Number the values of the curves' variables that have few, once for all passes."""
    if len(source.rows) <= QUANTILES:
        return source
    variables = {term.variables[0] for term in (terms.target, *terms.smooths) if len(term.variables) == 1}
    return replace(source, rows=source.rows.with_ties(variables, source.each))


@cache
def _keep_heap() -> None:
    """Free one untouched block of 16 MB, as any large NumPy temporary would.

    glibc then keeps freed memory of that size. Before, it returns each of a fit's small matrices to the
    system and faults it in again, which takes a seventh of the time.
    """
    np.empty(16 << 20, np.uint8)


class _Again:
    """Solves a `problem` for other targets. Rows in memory are checked once and copied; files every time."""

    def __init__(self, problem: Problem, unchanged: Callable[[], bool]) -> None:
        self.problem: Problem = problem
        self.unchanged: Callable[[], bool] | None = unchanged

    def __call__(self, terms: Sequence[Smooth]) -> Iterator[Callable[[], Result]]:
        if self.unchanged is not None:
            if not self.unchanged():
                raise AddcompError(
                    f"The data have been changed since the fit, so {terms[0].label} cannot be estimated from "
                    "the same rows. Fit again, or ask for a term before changing the data."
                )
            prepared = self.problem.prepared
            if isinstance(prepared.data, Rows):
                rows = deepcopy(prepared.data)
                own = replace(prepared, data=rows, offset=deepcopy(prepared.offset))
                self.problem, self.unchanged = replace(self.problem, prepared=own), None
        return (self.problem.with_target(term).solve_term for term in terms)


def _witness(source: InMemory | Fingerprinted, result: Result) -> Callable[[], bool]:
    """Return a test that the rows are still those that gave the `result`."""
    if isinstance(source, Fingerprinted):
        return partial(_has_fingerprint, source, source.taken[0])
    model, sample = result.model, result.sample
    if model.family.ratio or model.dropped_terms or not isinstance(sample, Sample):
        return partial(_has_fingerprint, source, Fingerprint.of(source.rows))
    # Every term has an unshrunk part, so the residuals vouch for its columns at no cost to the fit.
    return partial(_has_residuals, source, model, sample, _roles(source.rows))


def _has_fingerprint(source: Source, fingerprint: Fingerprint) -> bool:
    return source.total(Fingerprint.of, "checking") == fingerprint


def _has_residuals(source: InMemory, model: Model, sample: Sample, roles: list[Fingerprint]) -> bool:
    rows = source.rows
    columns = zip(rows.codes, model.layout.terms.levels, strict=True)
    # The kernels trust level numbers and finite values, so those come first.
    if not all(0 <= codes.min() <= codes.max() < len(levels) for codes, levels in columns):
        return False
    if _roles(rows) != roles or not all(np.isfinite(column.sum()) for column in rows.numeric):
        return False
    return np.array_equal(
        rows.response - predictions(model, _with_ties(source, model.layout.terms)), sample.residuals
    )


def _roles(rows: Rows) -> list[Fingerprint]:
    """Return the fingerprint of each column that the residuals do not depend on."""
    others = (column for name, column in vars(rows).items() if name not in ("response", "numeric", "codes"))
    return [Fingerprint.of(Rows(column, ())) for column in others if isinstance(column, np.ndarray)]
