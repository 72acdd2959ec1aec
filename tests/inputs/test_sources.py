"""Every type of column gives the same fit from every source."""

import threading
import time
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import addcomp
from addcomp import AddcompError, AddcompWarning
from addcomp.inputs import constants
from addcomp.inputs.recipe import Recipe

N = 120
RNG = np.random.default_rng(0)
CODE = RNG.integers(0, 3, N)
BASE = pd.DataFrame({"x": RNG.uniform(size=N), "y": CODE**2 + RNG.normal(size=N)})
KNOTS = {"x": [0.0, 1.0]}
DAYS = pd.to_datetime(["2020-01-01", "2020-03-01", "2020-08-01"])

COLUMNS = {
    "int8": pd.Series([1, 2, 10], dtype="int8"),
    "uint64": pd.Series([1, 2, 10], dtype="uint64"),
    "nullable": pd.Series([1, 2, 10], dtype="Int64"),
    "float32": pd.Series([0.5, 2, 10], dtype="float32"),
    "float64": pd.Series([0.1, 2, 10]),
    "decimal": pd.Series([Decimal("0.5"), Decimal("2.0"), Decimal("10.0")]),
    "object numbers": pd.Series([1, 2, 10], dtype=object),
    "bool": pd.Series([True, False, True]),
    "object bool": pd.Series([True, False, True], dtype=object),
    "text": pd.Series(["b c", "a/é", "c"]),
    "digits": pd.Series(["1", "2", "10"]),
    "padded": pd.Series(["01", "02", "10"]),
    "categorical text": pd.Series(["b", "a", "c"], dtype="category"),
    "categorical padded": pd.Series(["01", "02", "10"], dtype="category"),
    "categorical numbers": pd.Series([1, 2, 10], dtype="category"),
    "categorical fractions": pd.Series([0.5, 2.0, 10.0], dtype="category"),
    "categorical bool": pd.Series([True, False, True], dtype="category"),
    "date": pd.Series(DAYS.date),
    "time": pd.Series(DAYS + pd.Timedelta("90min")),
    "zoned": pd.Series(DAYS.tz_localize("Europe/Paris")),
    "offset": pd.Series(DAYS.tz_localize("-03:30")),
    "duration": pd.Series(pd.to_timedelta([1, 2, 10], unit="h")),
}


def files(frame, folder):
    for part in range(3):
        frame[part * N // 3 : (part + 1) * N // 3].to_parquet(folder / f"{part}.parquet")
    return folder


def partitioned(frame, folder):
    frame.to_parquet(folder, partition_cols=["v"])
    return folder


def dask_objects(frame, folder):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_pandas(frame, 3)


SOURCES = {
    "arrow": lambda frame, folder: pa.table(frame),
    "polars": lambda frame, folder: pl.from_pandas(frame),
    "lazy": lambda frame, folder: pl.from_pandas(frame).lazy(),
    "file": lambda frame, folder: frame.to_parquet(folder / "f.parquet") or folder / "f.parquet",
    "folder": files,
    "partitioned": partitioned,
    "partition files": lambda frame, folder: sorted(partitioned(frame, folder).rglob("*.parquet")),
    "data set": lambda frame, folder: ds.dataset(files(frame, folder)),
    "filtered": lambda frame, folder: ds.dataset(files(frame, folder)).filter(ds.field("x") >= 0),
    "hive data set": lambda frame, folder: ds.dataset(partitioned(frame, folder), partitioning="hive"),
    "dask": lambda frame, folder: dd.from_pandas(frame, 3),
    "dask renamed": lambda frame, folder: dd.from_pandas(frame.rename(columns={"v": "u"}), 3).rename(
        columns={"u": "v"}
    ),
    "dask objects": dask_objects,
    "dask mapped": lambda frame, folder: dd.from_map(lambda rows: frame[rows], [slice(50), slice(50, N)]),
    "dask files": lambda frame, folder: dd.read_parquet(files(frame, folder)),
}


def fitted(data, formula="y ~ s(x, df=3) + v"):
    return addcomp.fit(formula, data, knots=KNOTS, noise="equal")


def assert_same(fit, expected, frame, *, names=True):
    assert len(fit.coefficients) == len(expected.coefficients)
    if names:
        pd.testing.assert_frame_equal(fit.coefficients, expected.coefficients, rtol=1e-7)
        np.testing.assert_allclose(fit.predict(frame), expected.predict(frame), atol=1e-8)
    np.testing.assert_allclose(fit.curve(at=[0.2, 0.7]).estimate, expected.curve(at=[0.2, 0.7]).estimate)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("kind", COLUMNS)
def test_every_type_gives_one_fit_from_every_source(kind, source, tmp_path):
    frame = BASE.assign(v=COLUMNS[kind].take(CODE).reset_index(drop=True))
    if source in ("polars", "lazy"):  # Polars has only categories of text, and only named zones.
        if kind.startswith("categorical"):
            frame["v"] = frame.v.astype(str).astype("category")
        elif kind == "offset":
            frame["v"] = frame.v.dt.tz_convert("Etc/GMT+3")
    # A Dataset that Arrow opened has already made 1 of "01".
    renamed = source == "hive data set" and kind in ("digits", "padded", "categorical padded")
    assert_same(fitted(SOURCES[source](frame, tmp_path)), fitted(frame), frame, names=not renamed)


@pytest.mark.parametrize("opened", [lambda path: path, ds.dataset], ids=["path", "data set"])
@pytest.mark.parametrize("kind", ["float64", "int8", "text", "bool", "date", "zoned", "categorical numbers"])
def test_a_column_that_is_null_in_the_first_file_has_the_type_of_the_rest(kind, opened, tmp_path):
    frame = BASE.assign(v=COLUMNS[kind].take(CODE).reset_index(drop=True))
    frame.to_parquet(tmp_path / "1.parquet")
    BASE.assign(v=None).to_parquet(tmp_path / "0.parquet")
    with pytest.warns(AddcompWarning, match=rf"v \({N}\)"):
        assert_same(fitted(opened(tmp_path)), fitted(frame), frame)


@pytest.mark.parametrize(("null", "kind"), [(pa.string(), "float64"), (pa.float64(), "text")])
def test_the_type_of_a_file_without_values_is_ignored(null, kind, tmp_path):
    frame = BASE.assign(v=COLUMNS[kind].take(CODE).reset_index(drop=True))
    frame.to_parquet(tmp_path / "1.parquet")
    pq.write_table(pa.table(BASE).append_column("v", pa.nulls(N, null)), tmp_path / "0.parquet")
    with pytest.warns(AddcompWarning):
        assert_same(fitted(tmp_path), fitted(frame), frame)


@pytest.mark.parametrize("kind", ["text", "float64"])
def test_a_stored_column_wins_over_a_folder_of_its_name(kind, tmp_path):
    frame = BASE.assign(v=COLUMNS[kind].take(CODE).reset_index(drop=True))
    (folder := tmp_path / "v=3").mkdir()
    paths = sorted(files(frame, folder).iterdir())
    for source in (tmp_path, folder, paths):
        assert_same(fitted(source), fitted(frame), frame)


def test_the_folders_above_the_one_given_are_no_columns(tmp_path):
    (folder := tmp_path / "run=3").mkdir()
    frame = BASE.assign(v=CODE)
    assert_same(fitted(partitioned(frame, folder), "y ~ s(x, df=3) + ."), fitted(frame), frame)


@pytest.mark.parametrize("kind", ["int8", "float64", "bool", "padded", "text", "date"])
def test_partition_keys_without_notes_from_pandas_are_read_by_their_spelling(kind, tmp_path):
    frame = BASE.assign(v=COLUMNS[kind].take(CODE).reset_index(drop=True))
    pq.write_to_dataset(pa.table(frame).replace_schema_metadata(), tmp_path, ["v"])
    assert_same(fitted(tmp_path), fitted(frame), frame)


@pytest.mark.parametrize(
    ("stored", "declared", "meant"),
    [
        (CODE.astype(str), pa.float64(), CODE),
        (CODE, pa.string(), CODE.astype(str)),
        (pd.Categorical(CODE), pa.float64(), CODE),
        (CODE * 10**6, pa.timestamp("s"), pd.to_datetime(CODE * 10**6, unit="s")),
    ],
)
def test_the_schema_of_a_data_set_holds(stored, declared, meant, tmp_path):
    schema = ds.dataset(files(BASE.assign(v=stored), tmp_path)).schema
    dataset = ds.dataset(tmp_path, schema=schema.set(2, pa.field("v", declared)))
    assert_same(fitted(dataset), fitted(BASE.assign(v=meant)), BASE.assign(v=meant))


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["c", "a", "b"])])
def test_files_from_polars_keep_its_order_of_levels(dtype, tmp_path):
    frame = pl.from_pandas(BASE).with_columns(v=pl.Series(np.array(list("abc"))[CODE]).cast(dtype))
    frame.write_parquet(tmp_path / "f.parquet")
    assert_same(fitted(tmp_path), fitted(frame), frame)


def test_text_that_the_user_made_in_dask_stays_text():
    frame = dd.from_pandas(BASE.assign(v=CODE.astype(object)), 2)
    assert list(fitted(frame.assign(v="a" + frame.v)).coefficients.index[1:]) == ["va1", "va2"]


@pytest.mark.parametrize("source", ["folder", "lazy", "dask"])
@pytest.mark.parametrize("distinct", [30, 400])
def test_a_stray_mark_among_streamed_numbers_is_named(source, distinct, tmp_path):
    frame = pd.concat([BASE] * 4, ignore_index=True).assign(v=[f"{i % distinct}.5" for i in range(4 * N)])
    frame.loc[7, "v"] = "."
    with pytest.raises(AddcompError, match=r"'v' holds numbers, but is text because of '\.'"):
        fitted(SOURCES[source](frame, tmp_path))


@pytest.mark.parametrize("source", ["folder", "data set", "lazy", "dask"])
@pytest.mark.parametrize("workers", [1, 3])
def test_workers_is_the_most_chunks_in_hand_at_once(source, workers, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "CHUNK_ROWS", 20)
    evaluate, busy, counts = Recipe.evaluate, set(), []

    def watched(recipe, table):
        busy.add(threading.get_ident())
        counts.append(len(busy))
        time.sleep(0.02)
        busy.remove(threading.get_ident())
        return evaluate(recipe, table)

    monkeypatch.setattr(Recipe, "evaluate", watched)
    addcomp.fit("y ~ s(x, df=3)", SOURCES[source](BASE, tmp_path), workers=workers, noise="equal")
    assert min(workers, 2) <= max(counts) <= workers
