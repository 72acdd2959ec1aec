"""Inputs that could be misread give the right answer, or an error that names the cause."""

import datetime
import io
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz

import addcomp
from addcomp import AddcompError
from addcomp.inputs.prepare import prepare

N = 400
RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.uniform(size=N), "w": RNG.uniform(1, 2, N), "g": RNG.integers(0, 40, N)})
DATA["y"] = 3 * DATA.x + RNG.normal(size=N)
SORTED = DATA.sort_values("x")
HOURS = pd.date_range("2020-03-20", periods=N, freq="h")


@pytest.mark.parametrize(
    "call",
    [
        lambda: addcomp.fit_arrays(SORTED[["x"]], DATA.y),
        lambda: addcomp.fit_arrays(DATA[["x"]][1:], DATA.y.drop(5)),
        lambda: addcomp.fit_arrays(DATA[["x"]][1:], DATA.y[:-1]),
        lambda: addcomp.fit_arrays(SORTED.x, DATA.y),
        lambda: addcomp.fit_arrays(SORTED[["x"]], DATA[["y"]]),
        lambda: addcomp.fit_arrays(DATA[["x"]].to_numpy(), DATA.y, weights=SORTED.w),
        lambda: addcomp.fit("y ~ s(x)", {"x": SORTED.x, "y": DATA.y}),
        lambda: addcomp.fit("y ~ s(x)", SORTED, weights=DATA.w),
        lambda: addcomp.fit("y ~ s(x)", SORTED, noise=addcomp.Clustered(DATA.g)),
        lambda: addcomp.fit("y ~ s(x)", SORTED, noise=addcomp.AR1(DATA.w)),
        lambda: addcomp.fit("y ~ s(x) + w", DATA).predict({"x": SORTED.x, "w": DATA.w}),
        lambda: addcomp.ComponentRegressor().fit(SORTED[["x"]], DATA.y),
        lambda: addcomp.ComponentRegressor().fit(DATA[["x"]], DATA.y).score(SORTED[["x"]], DATA.y),
    ],
)
def test_indexes_that_disagree_are_refused(call):
    with pytest.raises(AddcompError, match="different pandas indexes"):
        call()


def test_a_default_index_that_cannot_label_the_rows_is_paired_by_position():
    data = SORTED.set_axis(HOURS)
    fits = [addcomp.fit("y ~ s(x)", data, weights=w) for w in ("w", data.w.reset_index(drop=True))]
    np.testing.assert_array_equal(fits[0].curve().estimate, fits[1].curve().estimate)


def test_both_remedies_for_indexes_give_the_right_fit():
    expected = addcomp.fit_arrays(DATA[["x"]], DATA.y).curve().estimate
    for response in (DATA.y.reindex(SORTED.index), SORTED.y.to_numpy()):
        np.testing.assert_allclose(addcomp.fit_arrays(SORTED[["x"]], response).curve().estimate, expected)


@pytest.mark.parametrize("convert", [pd.Series, lambda times: times.astype(object), pa.array])
@pytest.mark.parametrize(
    "zone",
    [datetime.timezone(datetime.timedelta(hours=-3.5)), tz.tzoffset(None, 19800), tz.gettz("Europe/Paris")],
)
def test_times_keep_a_zone_of_any_library(zone, convert):
    times = pd.Series(HOURS.tz_localize("UTC").tz_convert(zone))
    clock = times.dt.tz_localize(None)
    data = {"y": DATA.y, "t": convert(times)}
    prepared = prepare("y ~ s(t) + I(t >= '2020-04-01')", data, target=None)
    np.testing.assert_array_equal(prepared.data.codes[0], clock >= "2020-04-01")
    back = prepared.schema.from_numbers(0, prepared.data.numeric[0])
    assert (back.tz_localize(None).round("s") == clock).all()


def test_a_zone_that_cannot_be_kept_is_refused():
    times = [time.replace(tzinfo=tz.tzstr("EST5EDT")) for time in HOURS.to_pydatetime()]
    with pytest.raises(AddcompError, match=r"time zone of 't'.*tz_convert"):
        prepare("y ~ s(t)", {"y": DATA.y, "t": pd.Series(times, dtype=object)}, target=None)


@pytest.mark.parametrize(
    ("term", "zone", "message"), [("as.numeric(t)", None, "no zone"), ("as.numeric(t - 1)", "UTC", "seconds")]
)
def test_as_numeric_is_refused_where_its_unit_is_in_doubt(term, zone, message):
    with pytest.raises(AddcompError, match=message):
        prepare(f"y ~ s({term})", DATA.assign(t=HOURS.tz_localize(zone)), target=None)


def test_a_saved_fit_keeps_the_unit_of_as_numeric(tmp_path):
    data = DATA.assign(t=HOURS.tz_localize("+05:30"))
    fit = addcomp.fit("y ~ s(x) + as.numeric(t)", data)
    fit.save(tmp_path / "fit")
    np.testing.assert_allclose(addcomp.load(tmp_path / "fit").predict(data), fit.predict(data))


@pytest.mark.parametrize("values", [DATA.w, DATA.g, DATA.g % 3], ids=["fractions", "counts", "scores"])
@pytest.mark.parametrize("read", [pd.read_csv, lambda file: pl.read_csv(file, infer_schema_length=None)])
def test_one_dot_among_numbers_is_named(values, read):
    column = values.astype(object).where(DATA.index != 7, ".")
    data = read(io.BytesIO(DATA.assign(v=column).to_csv(index=False).encode()))
    for formula in ("y ~ s(x) + v", "y ~ s(x) + v:w", "y ~ s(v)", "v ~ s(x)", "y ~ s(x) + log(v)"):
        with pytest.raises(AddcompError, match=r"'v'.*'\.'"):
            addcomp.fit(formula, data)
    with pytest.raises(AddcompError, match=r"'v'.*'\.'"):
        addcomp.fit_arrays(data[["x", "v"]], DATA.y)


@pytest.mark.parametrize("spelling", ["{},5", "$1,00{}.50", "{}.5%", "1 00{},5", "\u2212{}.5", "({}.5)"])
def test_numbers_as_a_spreadsheet_shows_them_are_named(spelling):
    with pytest.raises(AddcompError, match="'v' holds numbers as text, such as"):
        addcomp.fit("y ~ s(x) + v", DATA.assign(v=DATA.g.map(spelling.format)))


@pytest.mark.parametrize(
    ("term", "levels"),
    [
        ("v", ["1", "2", "3+"]),
        ("v", [f"{code:05}" for code in range(40)]),
        ("v", [*map(str, range(30)), "V1", "V2", "E1", "E2"]),
        ("factor(v)", ["1", "2", "."]),
    ],
)
def test_labels_that_look_like_numbers_are_a_factor(term, levels):
    schema = prepare(f"y ~ s(x) + {term}", DATA.assign(v=np.resize(levels, N)), target=None).schema
    assert schema.terms.levels == (tuple(sorted(levels)),)


def test_fit_arrays_takes_a_categorical_at_its_word():
    X = DATA[["x"]].assign(v=pd.Categorical(np.resize(["1", "2", "NA"], N)))
    assert list(addcomp.fit_arrays(X, DATA.y).coefficients.index[1:]) == ["v2", "vNA"]


def test_many_dummies_suggest_a_factor():
    dummies = pd.get_dummies(np.arange(1276) % 638, prefix="firm").assign(x=np.arange(1276.0))
    with pytest.raises(AddcompError, match=r"dummies.*a factor is one term"):
        addcomp.fit_arrays(dummies, dummies.x, target="x")
    with pytest.raises(AddcompError, match=r"dummies.*a factor is one term"):
        addcomp.fit("y ~ s(x) + .", dummies.assign(y=1.0))


@pytest.mark.parametrize(
    ("response", "label"),
    [("wait", "wait (in days)"), ("t", "t (in days since 1970)"), ("log(wait)", "log(wait) (wait in days)")],
)
def test_a_response_in_time_states_its_unit(response, label):
    fit = addcomp.fit(f"{response} ~ s(x)", DATA.assign(wait=pd.to_timedelta(DATA.w, unit="h"), t=HOURS))
    assert fit.response == label
    assert label in str(fit.summary())


def test_each_missing_package_names_its_extra():
    script = """
import sys
sys.modules.update(dict.fromkeys(["matplotlib", "sklearn", "rpy2", "pyarrow", "tqdm", "distributed"]))
import addcomp, addcomp.r, numpy as np, polars as pl, types
data = {"x": np.arange(50.0), "y": np.sin(np.arange(50.0))}
fit = addcomp.fit("y ~ s(x)", data)
selected = addcomp.select(data["y"], addcomp.Nested(np.eye(50, 5)), sigma2=1.0)
sources = ["a.parquet", pl.LazyFrame(data), types.SimpleNamespace(to_delayed=None, columns=None)]
calls = [fit.plot, selected.plot, lambda: addcomp.ComponentRegressor, addcomp.r.expose]
for call in calls + [lambda source=source: addcomp.fit("y ~ s(x)", source) for source in sources]:
    try:
        call()
    except ImportError as error:
        print(str(error).split()[-1])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    extras = ["plot", "plot", "sklearn", "r", "large", "large", "dask"]
    assert done.stdout.split() == [f"addcomp[{extra}]." for extra in extras], done.stderr


def test_the_version_is_that_of_the_distribution():
    assert addcomp.__version__ == version("addcomp")
