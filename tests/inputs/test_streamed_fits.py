"""A fit from chunks is the fit from memory."""

import os

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster

import addcomp

FORMULA = "y ~ s(x) + s(w) + s(hour, bs='cc', period=24) + g + offset(w / 2)"
GRID = np.linspace(0.02, 0.98, 25)
ROWS = 30_000


@pytest.fixture(scope="module")
def frame():
    """Rows sorted by the target, with a level that first appears late."""
    rng = np.random.default_rng(0)
    x, hour, precision = np.sort(rng.uniform(size=ROWS)), rng.uniform(0, 24, ROWS), rng.uniform(1, 3, ROWS)
    w = x + rng.normal(size=ROWS)
    g = np.where((x > 0.8) & (rng.uniform(size=ROWS) < 0.5), "a", rng.choice(["b", "c"], ROWS))
    mean = 100 + np.sin(5 * x) + np.cos(w) + np.sin(hour * np.pi / 12) + (g == "a")
    y = mean + rng.normal(size=ROWS) / np.sqrt(precision)
    return pd.DataFrame({"y": y, "x": x, "w": w, "hour": hour, "g": g, "precision": precision})


@pytest.fixture(scope="module")
def folder(frame, tmp_path_factory):
    path, cuts = tmp_path_factory.mktemp("parts"), [0, 0, 1, 9_000, 9_000, 20_000, ROWS]
    for part in range(len(cuts) - 1):
        pq.write_table(pa.table(frame)[cuts[part] : cuts[part + 1]], path / f"{part}.parquet")
    return path


@pytest.fixture(scope="module")
def held(frame):
    return addcomp.fit(FORMULA, frame, weights="precision")


def assert_same_fit(streamed, held, frame):
    np.testing.assert_allclose(streamed.curve(GRID), held.curve(GRID), rtol=0, atol=1e-8)
    np.testing.assert_allclose(streamed.predict(frame[::500]), held.predict(frame[::500]), rtol=0, atol=1e-8)


@pytest.mark.parametrize("source", [str, ds.dataset, pl.scan_parquet, dd.read_parquet])
def test_with_the_same_knots_every_source_gives_the_fit_from_memory(source, folder, held, frame):
    assert_same_fit(addcomp.fit(FORMULA, source(folder), weights="precision", knots=held.knots), held, frame)


@pytest.mark.parametrize("formula", ["y ~ s(x, df=6) + te(w, hour) + g * w", "y ~ s(w, by=g) + s(x)"])
def test_selection_and_other_terms_stream_too(formula, folder, frame):
    held = addcomp.fit(formula, frame, method="select")
    streamed = addcomp.fit(formula, folder, method="select", knots=held.knots)
    np.testing.assert_allclose(streamed.predict(frame), held.predict(frame), rtol=0, atol=1e-8)


def test_with_its_own_knots_the_curve_moves_less_than_a_quarter_of_a_standard_error(folder, held):
    curve = held.curve(GRID)
    shift = addcomp.fit(FORMULA, folder, weights="precision").component(GRID) - curve.estimate
    assert np.max(np.abs(shift) / curve.se) < 0.25


def test_a_cluster_gives_the_same_fit_though_a_worker_ends_midway(frame, held, tmp_path):
    log = tmp_path / "reads"

    def end_at_second_read(part, partition_info=None):
        if partition_info and partition_info["number"] == 7:
            with log.open("a") as file:
                print(os.getpid(), file=file)
            if len(log.read_text().split()) == 2:
                os._exit(1)
        return part

    source = dd.from_pandas(frame, npartitions=20)
    source = source.map_partitions(end_at_second_read, meta=source.dtypes.to_dict())
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, local_directory=tmp_path, **loopback)
    with cluster, Client(cluster):
        streamed = addcomp.fit(FORMULA, source, weights="precision", knots=held.knots)
    readers = log.read_text().split()
    assert str(os.getpid()) not in readers
    assert readers[2] != readers[1]
    assert_same_fit(streamed, held, frame)
