"""Data read in chunks gives the schema and the sums that the same data gives in memory."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from addcomp import AddcompError, AddcompWarning
from addcomp.inputs import constants
from addcomp.inputs.prepare import prepare

FORMULA = "y ~ s(x, by=g) + s(day) + factor(m) * flag + size:log(w) + offset(w / 2)"

SOURCES = {
    "folder": lambda paths: paths[0].parent,
    "files": lambda paths: [str(path) for path in paths],
    "data set": ds.dataset,
    "filtered": lambda paths: ds.dataset(paths).filter(ds.field("w") >= 0),
    "arrow in memory": lambda paths: ds.dataset(pq.read_table(paths)),
    "polars": pl.scan_parquet,
    "dask": dd.read_parquet,
}


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setattr(constants, "CHUNK_ROWS", 70)


@pytest.fixture
def frame():
    """Sorted rows whose first levels come last, with a stretch of missing values."""
    rng, row = np.random.default_rng(0), np.arange(600)
    return pd.DataFrame(
        {
            "y": np.where(row // 100 == 1, np.nan, rng.normal(size=600)),
            "x": row / 600,
            "day": pd.date_range("2020-01-01", periods=600, tz="Europe/Paris"),
            "g": np.array(["c", "b", "a"])[row // 200],
            "m": 11 - row // 150,
            "flag": row % 3 == 0,
            "size": pd.Categorical.from_codes(row // 250, ["small", "medium", "large", "unused"]),
            "w": rng.integers(0, 5, 600),
        }
    )


def write(frame, folder):
    table, cuts = pa.table(frame), [0, 0, 100, 200, 200, 450, len(frame)]
    paths = [folder / f"{part}.parquet" for part in range(len(cuts) - 1)]
    for path, start, stop in zip(paths, cuts, cuts[1:], strict=False):
        pq.write_table(table[start:stop], path, row_group_size=90)
    return paths


def sums(rows):
    assert len(rows)
    return np.array([rows.weights @ (column * rows.response) for column in (*rows.numeric, *rows.codes)])


@pytest.mark.parametrize("name", SOURCES)
def test_every_source_agrees_with_memory(name, frame, tmp_path):
    source = SOURCES[name](write(frame, tmp_path))
    with pytest.warns(AddcompWarning) as caught:
        streamed, held = (
            prepare(FORMULA, data, target=None, weights="w")
            for data in (source, source.collect() if name == "polars" else frame)
        )
    assert len(caught) == 2
    assert streamed.schema == held.schema
    np.testing.assert_allclose(streamed.data.total(sums, "Sums"), sums(held.data), rtol=1e-10)


def test_hive_partitions_are_columns(frame, tmp_path):
    frame.to_parquet(tmp_path, partition_cols=["g", "m"])
    streamed, held = (prepare("x ~ s(m) + g", data, target=None, weights="w") for data in (tmp_path, frame))
    assert streamed.schema == held.schema
    np.testing.assert_allclose(streamed.data.total(sums, "Sums"), sums(held.data))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("x ~ s(w)", {"groups": [1, 2]}, "must name a column"),
        ("x ~ s(w)", {"weights": np.ones(600)}, "weights= must name a column"),
        ("x ~ s(log(m - 9))", {}, "in 300 rows"),
        ("x ~ s(g)", {}, "such as 'c'"),
        ("x ~ s(dya)", {}, "Did you mean 'day'"),
    ],
)
def test_what_streaming_cannot_do_is_refused_by_name(formula, options, message, frame, tmp_path):
    with pytest.raises(AddcompError, match=message):
        prepare(formula, write(frame, tmp_path), target=None, **options)


@pytest.mark.parametrize("name", ["folder", "polars", "dask"])
def test_a_source_without_rows_is_refused(name, frame, tmp_path):
    with pytest.raises(AddcompError, match="No rows"):
        prepare("x ~ s(w) + g", SOURCES[name](write(frame[:0], tmp_path)), target=None)


@pytest.mark.parametrize("name", ["folder", "files", "data set", "dask"])
@pytest.mark.parametrize(
    "damage", [lambda data: data[:-20], lambda data: data[:4] + bytes(2000) + data[2004:]]
)
def test_an_unreadable_file_is_named(name, damage, frame, tmp_path):
    paths = write(frame[["x", "y"]].fillna(0), tmp_path)
    source = SOURCES[name](paths)
    paths[4].write_bytes(damage(paths[4].read_bytes()))
    with pytest.raises(AddcompError, match=r"4\.parquet"):
        prepare("y ~ s(x)", source, target=None)


def test_a_path_that_holds_no_parquet_is_named(frame, tmp_path):
    (tmp_path / "empty").mkdir()
    frame.to_csv(tmp_path / "table.csv")
    for name in ["empty", "table.csv", "absent.parquet"]:
        with pytest.raises(AddcompError, match=name):
            prepare("x ~ s(w)", tmp_path / name, target=None)


def test_a_file_that_lacks_a_column_is_named(frame, tmp_path):
    paths = write(frame, tmp_path)
    frame.drop(columns="w").to_parquet(paths[2])
    with pytest.raises(AddcompError, match=r"2\.parquet has no column 'w'"):
        prepare("x ~ s(w)", paths, target=None)


def test_only_the_columns_used_are_read(frame):
    failing = pl.from_pandas(frame).lazy().with_columns(pl.col("g").cast(pl.Float64))
    assert prepare("x ~ s(w)", failing, target=None).data.total(len, "Count") == 600
    with pytest.raises(AddcompError, match="LazyFrame"):
        prepare("x ~ s(w) + g", failing, target=None)


@pytest.mark.parametrize("name", ["folder", "dask"])
@pytest.mark.parametrize("progress", [True, False, None])
def test_short_work_shows_a_bar_only_on_request(name, progress, frame, tmp_path, capsys):
    prepare("x ~ s(w)", SOURCES[name](write(frame, tmp_path)), target=None, progress=progress)
    assert ("levels" in capsys.readouterr().err) == bool(progress)
