"""A saved fit comes back whole, and any other file gives a clear error."""

import contextlib
import dataclasses
import io
import json
import os
import pickle
import warnings
import zipfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from results import version_1

import addcomp
from addcomp.design.basis import Basis
from addcomp.design.layout import Layout
from addcomp.results.model import Model
from addcomp.results.storage import schema
from addcomp.results.storage.archive import read
from addcomp.results.storage.kinds import COUNT, TEXT, Entry, Numbers, Record
from addcomp.results.storage.migrations import VERSION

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


@pytest.mark.parametrize("name", version_1.FITS)
def test_a_file_of_version_1_gives_the_answers_of_the_release_and_saves_anew(name, tmp_path):
    expected = json.loads((version_1.FOLDER / "answers.json").read_text())
    old = addcomp.load(version_1.FOLDER / f"{name}.addcomp")
    old.save(tmp_path / "fit")
    assert contents(tmp_path / "fit")[0]["version"] == VERSION
    for fit in (old, addcomp.load(tmp_path / "fit")):
        for quantity, values in version_1.answers(fit, expected["rows"]).items():
            assert values == pytest.approx(expected[name][quantity], rel=1e-9, abs=1e-12), quantity
        assert fit.formula in str(fit.summary())


def assert_same(one, other, place="fit"):
    if isinstance(one, Basis):
        one = dataclasses.replace(one, jumps=(), guards=(), cuts=())  # They only steer the fitting.
    if dataclasses.is_dataclass(one):
        for field in dataclasses.fields(one):
            assert_same(getattr(one, field.name), getattr(other, field.name), f"{place}.{field.name}")
    elif isinstance(one, tuple):
        for mine, theirs in zip(one, other, strict=True):
            assert_same(mine, theirs, place)
    else:
        np.testing.assert_array_equal(one, other, place)


@pytest.mark.parametrize(("formula", "options"), version_1.FITS.values())
def test_every_field_comes_back_exactly(formula, options, tmp_path):
    fit = addcomp.fit(formula, version_1.table(), **options)
    fit.save(tmp_path / "fit", terms=False)
    assert_same(schema.Saved(fit._model, *fit._inferred), read(tmp_path / "fit"))


def test_the_schema_leaves_out_no_field():
    records = {record.build: record for record in vars(schema).values() if isinstance(record, Record)}
    classes = {schema._saved: schema.Saved, schema._model: Model, dict: Layout}
    for build, record in records.items():
        names = {field.name for field in dataclasses.fields(classes.get(build, build))}
        once = {"terms"} if build is dict else set()
        assert {entry.attribute for entry in record.entries.values()} == names - once


def test_a_renamed_field_and_an_added_entry_read_an_older_record():
    older = Record(SimpleNamespace, rows=Entry("count", COUNT))
    newer = Record(SimpleNamespace, rows=Entry("nobs", COUNT), link=Entry("link", TEXT, default="identity"))
    node = older.write(SimpleNamespace(count=3), Numbers())
    assert newer.read(node, np.zeros(0)) == SimpleNamespace(nobs=3, link="identity")
    with pytest.raises(ValueError, match="the entry 'rows'"):
        newer.read({"link": "log"}, np.zeros(0))


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions, links and pipes")
class TestSavingOverAFile:
    @pytest.mark.parametrize("mode", [0o600, 0o664])
    def test_its_permissions_stay_and_the_new_one_is_private_meanwhile(self, path, mode, monkeypatch):
        meanwhile = []
        monkeypatch.setattr(os, "fsync", lambda file: meanwhile.append(os.fstat(file).st_mode & 0o777))
        path.chmod(mode)
        addcomp.load(path).save(path)
        assert (meanwhile, path.stat().st_mode & 0o777) == ([0o600], mode)

    def test_a_new_file_has_the_usual_permissions(self, path):
        (usual := path.with_name("usual")).touch()
        assert path.stat().st_mode == usual.stat().st_mode

    @pytest.mark.parametrize("name", ["fit", "missing"])
    def test_a_link_is_followed(self, data, path, name):
        (link := path.with_name("link")).symlink_to(name)
        addcomp.fit("z ~ s(w)", data).save(link)
        assert link.is_symlink()
        assert addcomp.load(path.with_name(name)).formula == "z ~ s(w)"

    def test_a_pipe_is_refused(self, path):
        os.mkfifo(pipe := path.with_name("pipe"))
        with pytest.raises(addcomp.AddcompError, match="not a regular file"):
            addcomp.load(path).save(pipe)
        assert pipe.is_fifo()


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
    tree, numbers = contents(path)
    tree["fit"]["model"]["novelty"] = 1
    rewrite(path, tree, numbers)
    with pytest.raises(addcomp.AddcompError, match=r"'novelty'.*Upgrade"):
        addcomp.load(path)
    rewrite(path, {"format": "addcomp fit", "version": VERSION + 1}, np.zeros(1))
    with pytest.raises(addcomp.AddcompError, match=rf"version {VERSION + 1}.*Upgrade"):
        addcomp.load(path)


def test_a_file_that_unpacks_beyond_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr("addcomp.results.storage.archive.MAX_FILE_BYTES", 1000)
    with pytest.raises(addcomp.AddcompError, match="its size"):
        addcomp.load(path)


def test_neither_objects_nor_code_are_read(path):
    tree, numbers = contents(path)
    rewrite(path, tree, numbers.astype(object))
    with pytest.raises(addcomp.AddcompError, match="Object arrays cannot be loaded"):
        addcomp.load(path)
    tree["fit"]["model"]["inputs"]["variables"]["numeric"][0]["expression"] = "print(x)"
    rewrite(path, tree, numbers)
    with pytest.raises(addcomp.AddcompError, match=r"print\(\) cannot be used"):
        addcomp.load(path)


def places(node):
    """Yield every (container, key) of a JSON tree, but only the first three items of a list."""
    for key in node if isinstance(node, dict) else range(min(len(node), 3)):
        if key in ("local", "size"):  # Version 1 has these for a basis, which is now built anew.
            continue
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def alterations(value):
    if isinstance(value, list):
        return [value[:-1], value + value[-1:], []]
    if type(value) is int:
        return [value + 1, value - 1, 10**6, None]
    return [0, 10**6] if value is None else [None, not value if isinstance(value, bool) else "w"]


@pytest.mark.parametrize("released", [False, True])
def test_an_altered_file_is_refused_or_still_works(data, path, released):
    if released:
        data, (tree, numbers) = version_1.table(), contents(version_1.FOLDER / "by.addcomp")
        model = tree["fit"]["model"]
        model["layout"]["terms"] = model["schema"]["terms"]  # So that both copies are altered alike.
    else:
        addcomp.fit(RICH, data).save(path)
        tree, numbers = contents(path)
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
