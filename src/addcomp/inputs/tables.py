"""A table in memory, whichever library it comes from."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from addcomp.errors import AddcompError
from addcomp.inputs.columns import Values, as_values, seems_finite
from addcomp.inputs.constants import SHOWN_CHOICES


class Table:
    """Named columns, each converted when it is first used. The caller's data is never changed.

    Attributes
    ----------
    names : list of str
    finite : frozenset of str
        The columns already known to hold only finite numbers.
    """

    def __init__(self, names: Sequence[object], fetch: Callable[[int], Any], *, finite: bool = False) -> None:
        self.names = [str(name) for name in names]
        self.finite = frozenset(self.names if finite else ())
        self._fetch = fetch
        self._converted: dict[str, Values] = {}
        self._scalars: set[str] = set()
        self._indexes: dict[str, Any] = {}
        self._levels: Any = None

    @classmethod
    def of(cls, data: Any) -> "Table":
        """Wrap a pandas, Polars or Arrow table, a dictionary of columns or a structured array."""
        if isinstance(data, Mapping):
            return cls(list(data), list(data.values()).__getitem__)
        if isinstance(data, np.ndarray) and data.dtype.names:
            return cls.of({name: data[name] for name in data.dtype.names})
        if hasattr(data, "iloc") and hasattr(data, "columns") and hasattr(data, "to_numpy"):
            labels = data.columns.tolist()
            table = cls(labels, lambda position: data[labels[position]])
            table._levels = data.index
            return table
        if hasattr(data, "column_names") and hasattr(data, "column"):
            return cls(data.column_names, data.column)
        import narwhals as nw

        frame = nw.from_native(data, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            raise AddcompError(
                "The data must be a pandas, Polars or Arrow table in memory or a dictionary of columns, "
                f"not {type(data).__name__}. For a plain array, use fit_arrays."
            )
        return cls(frame.columns, lambda position: frame[:, position].to_native())

    @classmethod
    def of_matrix(cls, matrix: Any) -> "Table":
        """Wrap a 2-D array under the names x0, x1, ...; a 1-D array is one column."""
        if hasattr(matrix, "toarray"):
            raise AddcompError("X is a sparse matrix. Pass X.toarray(), or a frame with factors.")
        if index_of(matrix) is not None:
            return cls(positional_names(1), lambda position: matrix)
        array = matrix if isinstance(matrix, np.ma.MaskedArray) else _as_array(matrix)
        if array.ndim not in (1, 2):
            raise AddcompError(f"X must have shape (rows, columns), not {array.shape}.")
        array = array[:, None] if array.ndim == 1 else array
        finite = False
        if type(array) is np.ndarray and array.dtype.kind in "biuf":
            array = array.astype(np.float64, copy=False)
            finite = seems_finite(
                array
            )  # One pass over the matrix is several times quicker than one a column.
        return cls(positional_names(array.shape[1]), lambda position: array[:, position], finite=finite)

    def renamed(self, names: Sequence[str]) -> "Table":
        """Return the same columns under other names."""
        return Table(names, self._fetch, finite=bool(self.finite))

    def add(self, name: str, data: Any) -> str:
        """Add a column, and return its name, which is lengthened if it was taken."""
        while name in self.names:
            name += "_"
        self.names.append(name)
        self._keep(name, data)
        return name

    def is_categorical(self, name: str) -> bool:
        """Whether the caller gave the column a categorical type."""
        data = self._fetch(self.names.index(name))
        dtype = str(getattr(data, "dtype", None) or getattr(data, "type", ""))
        return dtype.lower().startswith(("categor", "enum", "dictionary"))

    def _is_index_level(self, name: str) -> bool:
        """Whether one level of a pandas index has this name. A dot in a formula does not include those."""
        return self._levels is not None and list(self._levels.names).count(name) == 1

    def _keep(self, name: str, data: Any) -> None:
        self._converted[name] = as_values(name, data)
        self._indexes[name] = index_of(data)

    def __getitem__(self, name: str) -> Values:
        if name not in self._converted and name not in self.names and self._is_index_level(name):
            self._keep(name, self._levels.get_level_values(name))
        if name not in self._converted:
            if self.names.count(name) != 1:
                raise self._lookup_error(name)
            data = self._fetch(self.names.index(name))
            self._keep(name, data)
            if isinstance(data, str) or not hasattr(data, "__len__"):
                self._scalars.add(name)
        return self._converted[name]

    def select(self, names: Sequence[str]) -> list[Values]:
        """Return columns of one length. A scalar in a dictionary is repeated."""
        columns = {name: self[name] for name in names}
        lengths = {len(column): name for name, column in columns.items() if name not in self._scalars}
        if len(lengths) > 1:
            found = " and ".join(f"{name!r} has {length:,}" for length, name in lengths.items())
            raise AddcompError(f"The columns differ in length: {found} values. Give one value a row.")
        check_indexes({name: self._indexes[name] for name in names})
        count = next(iter(lengths), 1)
        return [column.repeat(count) if name in self._scalars else column for name, column in columns.items()]

    def _lookup_error(self, name: str) -> AddcompError:
        if name in self.names:
            return AddcompError(f"Several columns are named {name!r}. Rename or drop all but one.")
        return AddcompError(f"The data has no column {name!r}. {suggestion(name, self.names)}")


def index_of(data: Any) -> Any:
    """Return the row labels of a pandas object, or None for any other."""
    return data.index if hasattr(data, "iloc") else None


def check_indexes(indexes: Mapping[str, Any]) -> None:
    """Refuse row labels that disagree: to pair the rows by label or by position would be a guess."""
    labelled: list[tuple[str, Any]] = []
    for name, index in indexes.items():
        if index is not None and not any(index.equals(known) for _, known in labelled):
            labelled.append((name, index))
    for (first, mine), (second, theirs) in combinations(labelled, 2):
        if len(mine) == len(theirs) and not (_only_counts(mine, theirs) or _only_counts(theirs, mine)):
            raise AddcompError(
                f"{first!r} and {second!r} have different pandas indexes, so their rows may not correspond. "
                "To pair them by label, give one the other's index with .reindex(); "
                "to pair them by position, pass .to_numpy()."
            )


def _only_counts(index: Any, other: Any) -> bool:
    """Whether `index` is the default 0, 1, ... and cannot be meant as labels of the rows of `other`."""
    import pandas as pd

    return bool(index.equals(pd.RangeIndex(len(index))) and not index.isin(other).any())


def is_frame(data: Any) -> bool:
    """Whether `data` has named columns."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    return isinstance(data, Mapping) or hasattr(data, "columns")


def positional_names(count: int) -> tuple[str, ...]:
    """Return the names of the columns of a plain array."""
    return tuple(f"x{position}" for position in range(count))


def suggestion(name: str, choices: Sequence[str]) -> str:
    """Return a sentence with the nearest of `choices`, or else the first few."""
    folded = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(name.casefold(), folded, 1):
        return f"Did you mean {folded[nearest[0]]!r}?"
    return f"Choose from: {listing(choices)}"


def listing(choices: Sequence[str]) -> str:
    """Return the first few of `choices`, as the end of a sentence."""
    return ", ".join(map(repr, choices[:SHOWN_CHOICES])) + (", ..." if len(choices) > SHOWN_CHOICES else ".")


def _as_array(matrix: Any) -> Any:
    try:
        return np.asarray(matrix)
    except ValueError as error:
        raise AddcompError("The rows of X differ in length. Give a rectangular array.") from error
