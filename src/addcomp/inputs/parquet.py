"""Parquet files and Arrow data sets, read with the types that their columns had when written."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from addcomp.errors import AddcompError
from addcomp.inputs import constants
from addcomp.inputs.chunks import LocalChunks, reading
from addcomp.inputs.tables import Table

_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_PANDAS_KEYS = {
    "bool": pa.bool_(),
    "date": pa.date32(),
    "datetime": pa.timestamp("ns"),
    **dict.fromkeys(["float16", "float32", "float64", "decimal"], pa.float64()),
    **dict.fromkeys(["unicode", "object", "categorical"], pa.string()),
}


class ArrowChunks(LocalChunks):
    """A pyarrow data set.

    Parameters
    ----------
    declared : bool
        Whether the schema is the user's, to which every file is then cast.
    """

    def __init__(self, dataset: Any, workers: int | None = None, *, declared: bool = True) -> None:
        super().__init__(workers)
        self._dataset, self._declared = dataset, declared
        self._written = _pandas_columns(dataset.schema)
        self._types: dict[str, Any] = {}

    @classmethod
    def open(cls, paths: list[str], workers: int | None = None) -> "ArrowChunks":
        """Open a Parquet file, a folder of them with Hive partitions, or a list of files."""
        source = paths[0] if len(paths) == 1 else paths
        with reading(paths[0] if len(paths) == 1 else "the files", pa.ArrowException):
            dataset = ds.dataset(source, format="parquet")
            if not dataset.files:
                raise AddcompError(f"The folder {paths[0]} holds no Parquet files.")
            dataset = _with_keys(dataset, source)
        return cls(dataset, workers, declared=False)

    def header(self) -> Table:
        names = self._dataset.schema.names
        return Table(names, lambda position: pa.nulls(0, self._type(names[position])))

    def frames(self, columns: list[str]) -> Generator[Any, None, None]:
        with reading("the data set", pa.ArrowException):
            for batch in self._batches(columns):
                yield {name: _in_order(batch[name], self._dataset.schema.field(name)) for name in columns}

    @cached_property
    def _fragments(self) -> list[Any] | None:
        """None for a filtered data set, which does not give them."""
        try:
            return list(self._dataset.get_fragments())
        except ValueError:
            return None

    def _batches(self, columns: list[str]) -> Iterator[Any]:
        scan = {"columns": columns, "batch_size": constants.CHUNK_ROWS, "use_threads": self.workers is None}
        if self._fragments is None:
            for batch in self._dataset.to_batches(fragment_readahead=1, **scan):
                yield {name: self._cast(name, batch[name]) for name in columns}
        for fragment in self._fragments or ():
            with _reading(fragment):
                if isinstance(fragment, ds.ParquetFileFragment):
                    yield from self._pages(fragment, columns)
                else:
                    yield from fragment.to_batches(self._dataset.schema, **scan)

    def _pages(self, fragment: Any, columns: list[str]) -> Iterator[Any]:
        """Read page by page. Arrow's scanner would decode a whole file ahead of a slower consumer."""
        keys = ds.get_partition_keys(fragment.partition_expression)
        groups = [group.id for group in fragment.row_groups]
        options = {"pre_buffer": False, "buffer_size": constants.READ_BUFFER}
        with fragment.open() as source, pq.ParquetFile(source, **options) as file:
            stored = [name for name in columns if name in file.schema_arrow.names]
            others = [name for name in columns if name not in stored]
            if not self._declared and (lacking := [name for name in others if name not in keys]):
                raise AddcompError(f"{fragment.path} has no column {lacking[0]!r}. Leave that file out.")
            threaded = self.workers is None
            for batch in file.iter_batches(constants.CHUNK_ROWS, groups, stored, threaded) if groups else ():
                arrays = {name: batch[name] for name in stored}
                arrays |= {name: pa.repeat(keys.get(name), len(batch)) for name in others}
                yield {name: self._cast(name, array) for name, array in arrays.items()}

    def _cast(self, name: str, array: Any) -> Any:
        """Give a column its declared type. Categories stay plain values, and fractions are never cut."""
        wanted = self._type(name)
        if pa.types.is_dictionary(wanted):
            wanted = array.type if pa.types.is_dictionary(array.type) else wanted.value_type
        if not self._declared or (pa.types.is_integer(wanted) and pa.types.is_floating(array.type)):
            return array
        if pa.types.is_duration(wanted) and array.type in (pa.string(), pa.int32()):
            array = array.cast(pa.int64())  # Arrow has no direct cast.
        return array.cast(wanted)

    def _type(self, name: str) -> Any:
        if name not in self._types:
            self._types[name] = self._find_type(name)
        return self._types[name]

    def _find_type(self, name: str) -> Any:
        """Return the type of a column, where the schema only repeats what Arrow saw in the first file."""
        found = self._dataset.schema.field(name).type
        files = [part for part in self._fragments or () if isinstance(part, ds.ParquetFileFragment)]
        written = self._written.get(name)
        if files and name not in files[0].physical_schema.names:
            if written and self._declared:
                found = _retyped_key(found, _folder_keys([file.path for file in files]).get(name), written)
        elif files:
            if found != files[0].physical_schema.field(name).type:
                return found
            if not self._declared or pa.types.is_null(found):
                first = next((file for file in files if _has_values(file, name)), files[0])
                found = first.physical_schema.field(name).type
                written = _pandas_columns(first.physical_schema).get(name)
        # Parquet keeps the categories of text alone, but pandas notes the others in the file.
        categorical = written and written["pandas_type"] == "categorical"
        return (
            pa.dictionary(pa.int32(), found) if categorical and not pa.types.is_dictionary(found) else found
        )


def _with_keys(dataset: Any, source: str | list[str]) -> Any:
    """Add the Hive partition keys to the stored columns, which win where a name is both."""
    stored, written = dataset.schema, _pandas_columns(dataset.schema)
    keys = [
        pa.field(name, _key_type(texts, written.get(name)))
        for name, texts in _folder_keys(dataset.files).items()
        if name not in stored.names
    ]
    if not keys:
        return dataset
    partitioning = ds.partitioning(pa.schema(keys), flavor="hive")
    dataset = ds.dataset(source, pa.schema([*stored, *keys]), "parquet", partitioning=partitioning)
    # Arrow takes no keys from the folder that was named, nor from those above it.
    taken = ds.get_partition_keys(next(dataset.get_fragments()).partition_expression)
    fields = [*stored, *(key for key in keys if key.name in taken)]
    return dataset.replace_schema(pa.schema(fields, stored.metadata))


def _retyped_key(found: Any, texts: set[str] | None, written: Any) -> Any:
    """Return the type that pandas noted for a key, of which Arrow can guess only int32 or string."""
    if texts is None or found not in (pa.int32(), pa.string()):
        return found
    noted = _key_type(texts, written)
    if found == pa.int32() and noted == pa.string():
        return pa.dictionary(pa.int32(), found)
    return found if pa.types.is_integer(noted) else noted


def _reading(fragment: Any) -> Any:
    return reading(getattr(fragment, "path", "the data set"), pa.ArrowException)


def _in_order(array: Any, field: Any) -> Any:
    """Polars writes a Categorical in order of appearance, though its levels are sorted."""
    unordered = any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ())
    return array.cast(pa.large_string()) if unordered else array


def _has_values(file: Any, name: str) -> bool:
    """Whether a file's footer leaves it open that the column holds a value."""
    with _reading(file):
        schema, footer = file.physical_schema, file.metadata
        if name not in schema.names or pa.types.is_null(schema.field(name).type):
            return False
        paths = [footer.schema.column(i).path for i in range(footer.num_columns)]
        if name not in paths:
            return True
        parts = (footer.row_group(i).column(paths.index(name)) for i in range(footer.num_row_groups))
        return any(part.num_values > (getattr(part.statistics, "null_count", 0) or 0) for part in parts)


def _pandas_columns(schema: Any) -> dict[str, Any]:
    """Return what pandas noted of each column, partition keys included."""
    return {column.get("field_name"): column for column in (schema.pandas_metadata or {}).get("columns", ())}


def _folder_keys(files: list[str]) -> dict[str, set[str]]:
    """Return the values of each ``name=value`` among the files' folders."""
    keys: dict[str, set[str]] = {}
    for folder in dict.fromkeys(part for file in files for part in PurePath(file).parent.parts):
        name, is_key, text = map(unquote, folder.partition("="))
        if is_key:
            keys.setdefault(name, set()).update({text} - {_NULL_KEY})
    return keys


def _key_type(texts: set[str], written: Any) -> Any:
    """Return the type of a partition key: as pandas noted it, or else the first that loses nothing."""
    noted = written and _written_key_type(written)
    if noted and written["pandas_type"] != "categorical":
        return noted
    if any(text[:1] == "0" and text[1:2].isdigit() for text in texts):
        return pa.string()
    for candidate in (pa.int64(), pa.float64(), pa.bool_(), pa.date32(), pa.timestamp("ns")):
        with suppress(pa.ArrowInvalid):
            if len(pa.array(texts, pa.string()).cast(candidate).unique()) == len(texts):
                return candidate
    return pa.string()


def _written_key_type(written: Any) -> Any:
    if written["pandas_type"] == "datetimetz":
        return pa.timestamp("ns", written["metadata"]["timezone"])
    if written["numpy_type"].startswith("timedelta64"):
        return pa.duration(written["numpy_type"].removeprefix("timedelta64").strip("[]"))
    return _PANDAS_KEYS.get(written["pandas_type"])
