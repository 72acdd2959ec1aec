"""The entry to the input stage: a formula and data, or arrays, become a schema and rows."""

import warnings
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import compress
from typing import Any

import numpy as np

from addcomp.arrays import Floats, Mask
from addcomp.errors import AddcompError, AddcompWarning
from addcomp.inputs.chunks import Chunks
from addcomp.inputs.coding import Coding
from addcomp.inputs.columns import CATEGORY, LOGICAL, Column, seems_finite
from addcomp.inputs.expressions import Variable
from addcomp.inputs.formula import Formula
from addcomp.inputs.outcome import parse_response
from addcomp.inputs.recipe import Census, counted_rows
from addcomp.inputs.responses import NUMBERS, Accepted
from addcomp.inputs.rows import Rows, Source
from addcomp.inputs.schema import Schema
from addcomp.inputs.smooths import Predictor, SmoothCall
from addcomp.inputs.streams import StreamedRows, check_roles, chunks_of, group_numbers, take_census
from addcomp.inputs.tables import Table, is_frame, suggestion
from addcomp.inputs.text import refuse_numbers_as_text


@dataclass(frozen=True)
class Prepared:
    """A model and its rows.

    Attributes
    ----------
    data : Rows or Source
        Rows when the data is in memory.
    kept : ndarray or None
        Which input rows are in `data`; None when all are, or when streamed.
    offset : ndarray or None
        In memory, the offset of the kept rows. ``Rows.response`` is already less it.
    reading : tuple or None
        The variables, and the function that read them.
    """

    schema: Schema
    data: Rows | Source
    kept: Mask | None = None
    offset: Floats | None = None
    reading: tuple[Coding, Callable[[Coding], "Prepared"]] | None = None

    def without(self, levels: Mapping[int, Mask], note: str) -> "Prepared":
        """Read the data again, without the rows in the marked `levels` of the factors at these positions."""
        assert self.reading is not None
        schema, coding = self.schema, copy(self.reading[0])
        plain = (
            tuple(zip(names, strict=True)) for names in schema.terms.levels[: len(schema.recipe.factors)]
        )
        names = (*plain, *schema.crossed)
        excluded = tuple((i, tuple(compress(names[i], marks))) for i, marks in levels.items())
        coding.recipe = replace(coding.recipe, excluded=excluded)
        prepared = self.reading[1](coding)
        return replace(prepared, schema=replace(prepared.schema, matrix=schema.matrix, left_out=note))


def prepare(
    formula: str,
    data: Any,
    *,
    target: str | None,
    weights: Any = None,
    groups: Any = None,
    blocks: Any = None,
    order: Any = None,
    progress: bool | None = None,
    workers: int | None = None,
    accepted: Accepted = NUMBERS,
) -> Prepared:
    """Read a formula and a table.

    Parameters
    ----------
    data : table, path, list of paths, pyarrow Dataset, Polars LazyFrame or Dask DataFrame
        All but a table in memory are streamed, with one pass here to find the levels.
    target : str or None
        A smooth term's label, its variable, or a column inside that. By default the first ``s(x)``.
    weights, groups, blocks, order : str or array_like, optional
        A column's name, or one value a row.
    progress : bool, optional
        Whether streamed data shows a progress bar. By default, on a terminal when a pass is long.
    workers : int, optional
        The most threads that work on streamed data at once.
    accepted : Accepted
        The responses that the family takes.
    """
    given = _given(weights=weights, groups=groups, blocks=blocks, order=order)
    chunks = chunks_of(data, workers)
    if chunks:
        check_roles(given)
    table = chunks.header() if chunks else Table.of(data)
    parsed = Formula.parse(formula, _free_columns(table, given))
    parsed = accepted.read(parsed, table, chunks)
    coding = Coding(parsed, parsed.target(target), table, _roles(table, given))
    if chunks:
        prepared = _streamed(parsed, chunks, progress, workers, coding)
    else:
        prepared = _in_memory(parsed, coding, table)
    _warn_of_missing(prepared.schema)
    return prepared


def prepare_arrays(
    X: Any, z: Any, *, target: int | str, accepted: Accepted = NUMBERS, **roles: Any
) -> Prepared:
    """Read a response and a matrix or frame: a smooth term for each numeric column, else a factor.

    Columns of float64 are not copied unless rows are dropped.
    """
    given = _given(**roles)
    if accepted is NUMBERS and not given and type(target) is int and _are_clean_floats(X, z):
        return Prepared(_matrix_schema(X.shape[1], target), Rows(z, tuple(X.T)))
    prepared = _from_arrays(X, z, target, given, accepted)
    _warn_of_missing(prepared.schema)
    return prepared


def _are_clean_floats(X: Any, z: Any) -> bool:
    if not (type(X) is type(z) is np.ndarray and X.dtype == z.dtype == np.float64):
        return False
    return X.ndim == 2 and z.shape == X.shape[:1] and X.size > 0 and seems_finite(X) and seems_finite(z)


@lru_cache(maxsize=256)
def _matrix_schema(columns: int, target: int) -> Schema:
    """Return the schema of any matrix of finite numbers, which does not depend on their values."""
    return _from_arrays(np.zeros((1, columns)), np.zeros(1), target, {}, NUMBERS).schema


def _from_arrays(X: Any, z: Any, target: int | str, given: dict[str, Any], accepted: Accepted) -> Prepared:
    table = Table.of(X) if is_frame(X) else Table.of_matrix(X)
    matrix = tuple(table.names)
    exposure = _target_column(matrix, target)
    smooths, factors, spellings = [], [], []
    for name in dict.fromkeys([*_free_columns(table, given), exposure]):
        variable = Variable.named(name)
        if is_frame(X) and name != exposure and Column.of(name, table[name]).kind in (CATEGORY, LOGICAL):
            factors.append((Predictor(variable, coded=table.is_categorical(name)),))
            spellings.append(variable.source)
        else:
            smooths.append(SmoothCall(f"s({name})", (variable,)))
            spellings.append(f"s({variable.source})")
    roles = _roles(table, given)
    left = accepted.add_to(table, z)
    response, form, outcome = parse_response(left)
    text = f"{left} ~ {' + '.join(spellings)}"
    parsed = accepted.read(
        Formula(text, response, tuple(smooths), tuple(factors), form=form, outcome=outcome), table, None
    )
    prepared = _in_memory(parsed, Coding(parsed, parsed.target(f"s({exposure})"), table, roles), table)
    return replace(prepared, schema=replace(prepared.schema, matrix=matrix))


def _target_column(names: tuple[str, ...], target: object) -> str:
    if isinstance(target, str):
        if target not in names:
            raise AddcompError(f"The target {target!r} is not a column of X. {suggestion(target, names)}")
        return target
    if not isinstance(target, int | np.integer) or not -len(names) <= target < len(names):
        raise AddcompError(
            f"The target must be a name or position among the {len(names)} columns of X, not {target!r}."
        )
    return names[target]


def _given(**roles: Any) -> dict[str, Any]:
    return {role: value for role, value in roles.items() if value is not None}


def _free_columns(table: Table, given: dict[str, Any]) -> list[str]:
    taken = [value for value in given.values() if isinstance(value, str)]
    return [name for name in table.names if name not in taken]


def _roles(table: Table, given: dict[str, Any]) -> dict[str, str]:
    """Return the column for each role, after adding to the table those given as values."""
    return {
        role: value if isinstance(value, str) else table.add(role, value) for role, value in given.items()
    }


def _in_memory(formula: Formula, coding: Coding, table: Table) -> Prepared:
    evaluated = coding.recipe.evaluate(table)
    schema = _schema(formula, coding, evaluated.census())
    reading = coding, partial(_in_memory, formula, table=table)
    return Prepared(schema, schema.rows(evaluated), evaluated.kept, evaluated.offset, reading)


def _streamed(
    formula: Formula, chunks: Chunks, progress: bool | None, workers: int | None, coding: Coding
) -> Prepared:
    census = take_census(chunks, coding, progress)
    schema = _schema(formula, coding, census)
    rows = StreamedRows(chunks, schema, progress, workers, group_numbers(census))
    return Prepared(schema, rows, reading=(coding, partial(_streamed, formula, chunks, progress, workers)))


def _schema(formula: Formula, coding: Coding, census: Census) -> Schema:
    census.check()
    recipe = coding.recipe
    missing = tuple((name, census.missing[name]) for name in recipe.by_name if census.missing[name])
    if not census.count:
        cause = "the data is empty, or every weight is 0"
        raise AddcompError(f"No rows are left to fit: {_by_column(missing) if missing else cause}.")
    for position in sorted(coding.inferred):
        refuse_numbers_as_text(recipe.factors[position].label, census.levels[position])
    terms, crossed = coding.terms([levels.ordered() for levels in census.levels])
    return Schema(formula.text, coding.response_label, terms, missing, census.dropped, recipe, crossed)


def _by_column(missing: tuple[tuple[str, int], ...]) -> str:
    return "values are missing in " + ", ".join(f"{name} ({count:,})" for name, count in missing)


def _warn_of_missing(schema: Schema) -> None:
    if schema.dropped:
        message = f"Dropped {counted_rows(schema.dropped)}: {_by_column(schema.missing)}."
        warnings.warn(message, AddcompWarning, stacklevel=5)
