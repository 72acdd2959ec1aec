"""A saved fit comes back whole, and any other file gives a clear error."""

import contextlib
import io
import json
import os
import pickle
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from results import version_1

import addcomp

RICH = (
    "z ~ s(day, by=g, k=5) + te(w, v, k=4) + s(h, bs='cc', period=30, k=4)"
    " + g:factor(h > 9) + v:g + factor(id)"
)


@pytest.fixture
def path(data, tmp_path):
    addcomp.fit("z ~ s(x, k=6) + s(w) + g", data).save(tmp_path / "fit")
    return tmp_path / "fit"


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("fit.json")), np.load(io.BytesIO(archive.read("numbers.npy")))


def rewrite(path, tree, numbers):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("fit.json", json.dumps(tree))
        with archive.open("numbers.npy", "w") as member:
            np.save(member, numbers)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("z ~ s(x) + s(w) + g + offset(v)", {"noise": addcomp.Clustered("h")}),
        ("z ~ s(x) + s(w)", {"method": "select", "collection": "haar", "sigma2": 0.1}),
        ("z ~ s(x)", {"method": "select", "penalty": lambda dimension, trace: 3 * trace}),
        (RICH, {}),
    ],
)
def test_a_loaded_or_unpickled_fit_gives_the_same_results(data, tmp_path, formula, options):
    fit = addcomp.fit(formula, data, **options)
    fit.save(tmp_path / "fit")
    for copy in (addcomp.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        pd.testing.assert_frame_equal(copy.curve(simultaneous=True), fit.curve(simultaneous=True), rtol=1e-10)
        assert str(copy.summary()) == str(fit.summary())
        np.testing.assert_array_equal(copy.predict(data), fit.predict(data))
        if fit.method == "select":
            pd.testing.assert_frame_equal(copy.path, fit.path)
        if fit.groups:
            pd.testing.assert_frame_equal(copy.difference("_a", "<c>"), fit.difference("_a", "<c>"))
        copy.save(tmp_path / "again")
        assert (tmp_path / "again").read_bytes() == (tmp_path / "fit").read_bytes()


def test_a_file_of_version_1_still_gives_its_results():
    expected = json.loads(version_1.SAVED.with_suffix(".json").read_text())
    assert version_1.answers(addcomp.load(version_1.SAVED)) == pytest.approx(expected, rel=1e-10)


def test_the_file_holds_no_rows(tmp_path):
    x, z = np.random.default_rng(0).normal(size=(2, 200_000))
    addcomp.fit_arrays(x, z).save(tmp_path / "fit")
    numbers = contents(tmp_path / "fit")[1]
    assert (tmp_path / "fit").stat().st_size < x.nbytes / 4
    assert not np.isin(z, numbers).any()
    assert set(x[np.isin(x, numbers)]) == {x.min(), x.max()}


def test_a_failed_save_leaves_the_earlier_file_and_nothing_else(data, path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space left.*fit"):
        addcomp.fit("z ~ s(w)", data).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_cut_off_damaged_or_foreign_file_is_refused(path):
    whole, arrays = path.read_bytes(), io.BytesIO()
    np.savez(arrays, x=np.ones(3))
    cut = [whole[:length] for length in range(0, len(whole), len(whole) // 20)]
    damaged = whole[:500] + bytes(8) + whole[508:]
    for content in (*cut, damaged, b"x,z\n1,2\n", pickle.dumps([1]), arrays.getvalue()):
        path.write_bytes(content)
        with pytest.raises(addcomp.AddcompError, match="cut off or damaged"):
            addcomp.load(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    rewrite(path, {"format": "addcomp fit", "version": 2}, np.zeros(1))
    with pytest.raises(addcomp.AddcompError, match=r"version 2.*Upgrade"):
        addcomp.load(path)


def test_a_file_that_unpacks_beyond_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr("addcomp.results.storage.MAX_FILE_BYTES", 1000)
    with pytest.raises(addcomp.AddcompError, match="its size"):
        addcomp.load(path)


def test_neither_objects_nor_code_are_read(path):
    tree, numbers = contents(path)
    rewrite(path, tree, numbers.astype(object))
    with pytest.raises(addcomp.AddcompError, match="Object arrays cannot be loaded"):
        addcomp.load(path)
    tree["fit"]["model"]["schema"]["recipe"]["numeric"][0]["source"] = "print(x)"
    rewrite(path, tree, numbers)
    with pytest.raises(addcomp.AddcompError, match=r"print\(\) cannot be used"):
        addcomp.load(path)


def places(node):
    """Yield every (container, key) of a JSON tree, but only the first three items of a list."""
    for key in node if isinstance(node, dict) else range(min(len(node), 3)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def alterations(value):
    if isinstance(value, list):
        return [value[:-1], value + value[-1:], []]
    if type(value) is int:
        return [value + 1, value - 1, 10**6, None]
    return [0, 10**6] if value is None else [None, not value if isinstance(value, bool) else "w"]


def test_an_altered_file_is_refused_or_still_works(data, path):
    addcomp.fit(RICH, data).save(path)
    tree, numbers = contents(path)
    model = tree["fit"]["model"]
    model["layout"]["terms"] = model["schema"]["terms"]  # So that both copies are altered alike.
    changes = [(node, key, new) for node, key in places(tree["fit"]) for new in alterations(node[key])]
    refused = 0
    for node, key, new in changes[::7]:
        node[key], old = new, node[key]
        rewrite(path, tree, numbers)
        node[key] = old
        refused += 1
        with contextlib.suppress(addcomp.AddcompError), warnings.catch_warnings(action="ignore"):
            fit = addcomp.load(path)
            refused -= 1
            fit.summary(), fit.curve(), fit.inflation, fit.knots, fit.predict(data)
    assert refused > 0.7 * len(changes[::7])
