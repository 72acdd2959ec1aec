"""Data as users have it gives the rows that clean data gives, or an error that names the cause."""

import datetime
import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from addcomp import AddcompError, AddcompWarning, limits
from addcomp.inputs.prepare import prepare, prepare_arrays

Y = np.array([0.5, 1.5, -1.0, 2.0])
X = np.array([3.0, 1.0, 0.0, 2.0])
TEXT = ["b", "a", "c", "a"]

FRAMES = {
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    "objects": lambda frame: frame.astype(object),
    "pandas on arrow": lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_pandas,
    "arrow": pa.table,
    "lists": lambda frame: frame.to_dict("list"),
    "records": lambda frame: frame.to_records(index=False),
}
every_frame = pytest.mark.parametrize("convert", FRAMES.values(), ids=FRAMES)


def read(right="s(x)", *, weights=None, groups=None, order=None, **columns):
    data = {"y": Y, "x": X} | columns
    return prepare(f"y ~ {right}", data, target=None, weights=weights, groups=groups, order=order)


@pytest.mark.parametrize(
    "column",
    [
        *(X.astype(dtype) for dtype in (np.uint8, np.int64, np.float16, np.float32, ">f8", object)),
        *(pd.Series(X, index=[0, 0, 1, 1]).astype(dtype) for dtype in ("Int32", "Float64", "Sparse[float]")),
        *(X[:, None], np.ma.array(X), X.tolist(), [Decimal(value) for value in X], pd.Index(X)),
        *(pa.array([Decimal(value) for value in X]), pl.Series(X).cast(pl.Decimal(5, 2)), pl.DataFrame(X)),
        *(pa.chunked_array([X[:1], X[1:]]), pl.Series(X).cast(pl.Int128)),
    ],
    ids=lambda column: f"{type(column).__name__}-{getattr(column, 'dtype', '')}",
)
def test_every_kind_of_number_reads_as_float64(column):
    (values,) = read(x=column).data.numeric
    assert values.dtype == np.dtype(np.float64)
    assert_array_equal(values, X)


@every_frame
def test_missing_values_are_dropped_and_counted_alike_in_every_frame(convert):
    frame = pd.DataFrame(
        {
            "y": [1.5, np.nan, 3, 4, 5, 6, 7],
            "x": [1, np.nan, np.nan, 4, 5, 6, 7],
            "g": ["b", "z", "a", None, "a", "b", "a"],
            "flag": [True, True, True, True, None, False, True],
            "unused": [np.nan] * 7,
        }
    )
    with pytest.warns(AddcompWarning, match=r"4 rows.*y \(1\), x \(2\), g \(1\), flag \(1\)") as caught:
        prepared = prepare("y ~ s(x) + g + flag", convert(frame), target=None)
    assert len(caught) == 1
    assert prepared.schema.terms.levels == (("a", "b"), ("FALSE", "TRUE"))
    assert_array_equal(np.flatnonzero(prepared.kept), [0, 5, 6])
    assert_array_equal(prepared.data.numeric, [[1, 6, 7]])
    assert_array_equal(prepared.data.codes, [[1, 1, 0], [1, 0, 1]])


@pytest.mark.parametrize("right", ["s(y) + x", "s(y) + factor(x)"])
@pytest.mark.parametrize(
    "column",
    [
        np.ma.masked_equal(X, 0),
        [Decimal(3), 1, np.nan, Decimal(2)],
        np.array([3, 1, np.nan, 2], ">f8"),
        pd.arrays.FloatingArray(np.array([3, 1, np.nan, 2]), np.zeros(4, bool)),
    ],
)
def test_every_mark_of_a_missing_number_is_understood(right, column):
    with pytest.warns(AddcompWarning):
        prepared = read(right, x=column)
    assert_array_equal(prepared.kept, X != 0)
    assert prepared.schema.terms.parametric[0].names in [("x",), ("factor(x)2", "factor(x)3")]


@pytest.mark.parametrize(
    ("column", "levels"),
    [
        (np.array(TEXT), "abc"),
        (pd.Categorical(TEXT, list("czab")), "cab"),
        (pl.Series(TEXT, dtype=pl.Enum(list("czab"))), "cab"),
        (pl.Series(TEXT, dtype=pl.Categorical), "abc"),
        (pa.array(pd.Categorical(TEXT, list("czab"))), "cab"),
        (pa.array(TEXT, pa.string_view()), "abc"),
    ],
)
def test_levels_keep_their_declared_order_or_are_sorted(column, levels):
    prepared = read("s(x) + g", g=column)
    assert prepared.schema.terms.levels == (tuple(levels),)
    assert [levels[code] for code in prepared.data.codes[0]] == TEXT


@pytest.mark.parametrize("make", [np.array, pl.Series, pa.array, pd.array])
def test_long_identifiers_stay_apart_and_sort_as_numbers(make):
    ids = [2**60 + 1, 2**60, 10, 9]
    prepared = read("s(x) + factor(id)", id=make(ids), groups="id")
    assert prepared.schema.terms.levels == (tuple(map(str, sorted(ids))),)
    assert_array_equal(prepared.data.groups, [3, 2, 1, 0])


def test_every_large_factor_is_absorbed():
    row = np.arange(1000)
    many = limits.ABSORB_FROM
    columns = {"y": row, "x": row, "a": row % many, "b": row % (many + 1), "c": row % (many - 1)}
    terms = read("s(x) + C(a) + C(b)", **columns).schema.terms
    assert (terms.absorbed_label, terms.parametric) == ("C(a) + C(b)", ())
    assert read("s(x) + C(c)", **columns).schema.terms.absorbed == ()
    with pytest.raises(AddcompError, match="limit is 50"):
        read("s(x, by=C(a))", **columns)


@pytest.mark.parametrize("name", [name for name in FRAMES if name != "records"])
@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2021-03-27 23:00:00.000001", periods=4, freq="6h"),
        pd.date_range("2021-03-27 23:00", periods=4, freq="6h", tz="Europe/Paris"),
        pd.date_range("1950-03-27", periods=4, freq="6h", tz="UTC"),
        pd.date_range("1950-03-27", periods=4, freq="6h", tz="dateutil/UTC"),
        pd.timedelta_range("1s", periods=4, freq="6h"),
    ],
    ids=["naive", "zoned", "utc", "dateutil", "duration"],
)
def test_times_count_days_and_come_back_as_they_were(name, times):
    prepared = prepare("y ~ s(x)", FRAMES[name](pd.DataFrame({"y": Y, "x": times})), target=None)
    schema, (days,) = prepared.schema, prepared.data.numeric
    np.testing.assert_allclose(np.diff(days), 0.25, rtol=1e-10)
    assert schema.unit(0) == "day"
    assert list(map(str, schema.from_numbers(0, days))) == list(map(str, times))
    assert_array_equal(schema.to_numbers(0, times), days)


@pytest.mark.parametrize("make", [list, pl.Series, pa.array, lambda dates: pd.PeriodIndex(dates, freq="D")])
def test_dates_can_be_compared_and_coded(make):
    dates = make([datetime.date(1970, 1, int(day) + 1) for day in X])
    prepared = read("s(x) + I(x >= '1970-01-03') + factor(x)", x=dates)
    assert_array_equal(prepared.data.numeric[0], X)
    assert_array_equal(prepared.data.codes[0], X >= 2)
    assert prepared.schema.terms.levels[1][0] == "1970-01-01"


def test_new_times_are_read_in_the_fitted_zone():
    schema = read(x=pd.date_range("2021-01-01", periods=4, tz="Asia/Tokyo")).schema
    for noon in ["1970-01-01 21:00", pd.Timestamp("1970-01-01 12:00", tz="UTC"), "1970-01-01T13:00+01:00"]:
        assert_array_equal(schema.to_numbers(0, [noon, None]), [0.5, np.nan])
    for wrong in [3.0, "01/02/2021"]:
        with pytest.raises(AddcompError, match="dates or times"):
            schema.to_numbers(0, wrong)
    with pytest.raises(AddcompError, match="zone"):
        read(x=pd.date_range("2021", periods=4)).schema.to_numbers(0, pd.Timestamp("2021", tz="UTC"))


def test_zero_weights_drop_rows_silently_whatever_they_hold():
    prepared = read(
        "s(log(x)) + g", g=["b", "a", None, "c"], weights=[1, 2, 0, 0], groups=list("vuww"), order=Y
    )
    assert prepared.schema.dropped == 0
    assert prepared.schema.terms.levels == (("a", "b"),)
    assert_array_equal(
        [prepared.data.weights, prepared.data.groups, prepared.data.order], [[1, 2], [1, 0], Y[:2]]
    )


@pytest.mark.parametrize("role", ["weights", "groups", "order"])
def test_a_missing_weight_group_or_order_drops_its_row(role):
    with pytest.warns(AddcompWarning, match=role):
        assert_array_equal(read(**{role: [1, None, 2, 3]}).kept, [True, False, True, True])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": ["1", "1,5", "2", "3"]}, "'x' must hold numbers.*'1,5'"),
        ({"y": TEXT}, "'y' must hold numbers"),
        ({"right": "s(log(x))"}, r"log\(x\) in 1 row\b"),
        ({"right": "s(x) + I(sqrt(x - 2) > 1)"}, "in 2 rows"),
        ({"y": [np.inf, -np.inf, 0, 0]}, "y in 2 rows"),
        ({"weights": [1, -1, 1, 1]}, "negative in 1 row"),
        ({"weights": [0, 0, 0, 0]}, "No rows"),
        ({"x": [None] * 4}, r"No rows.*x \(4\)"),
        ({"x": [], "y": []}, "No rows"),
        ({"weights": [1, 1]}, "'y' has 4 and 'weights' has 2|'x' has 4 and 'weights' has 2"),
        ({"x": np.ones((4, 2))}, "one value a row"),
        ({"x": X + 1j}, "real numbers"),
        ({"right": "s(x) + g", "g": pd.Series([[1], [2], [3], [4]])}, "one string a row"),
        ({"right": "s(x) + educaton", "education": TEXT}, "Did you mean 'education'"),
    ],
)
def test_unusable_data_is_refused_with_its_cause(arguments, message):
    with pytest.raises(AddcompError, match=message):
        read(**arguments)


def test_a_repeated_name_matters_only_if_it_is_used():
    frame = pd.DataFrame(np.c_[Y, X, X, X], columns=["y", "x", "w", "w"])
    assert len(prepare("y ~ s(x)", frame, target=None).data) == 4
    with pytest.raises(AddcompError, match="Several columns"):
        prepare("y ~ s(w)", frame, target=None)


def test_new_data_is_coded_by_the_fitted_levels_and_needs_no_response():
    schema = read("s(x) + g * C(m) + offset(2 * x)", g=TEXT, m=[1, 2, 2, 1], weights=X + 1).schema
    schema = pickle.loads(pickle.dumps(schema))
    rows, kept, offset = schema.encode({"x": [5, None, 7], "g": ["c", "new", "a"], "m": 2.0})
    assert_array_equal(kept, [True, False, True])
    assert_array_equal([offset, rows.response], [[10, 14], [0, 0]])
    assert [schema.terms.levels[2][code] for code in rows.codes[2]] == ["c:2", "a:2"]
    assert len(schema.encode({"x": [], "g": [], "m": []})[0]) == 0
    for new, message in [
        ({"g": "new"}, "g has the level 'new'"),
        ({"g": "b"}, "'b', '2'"),
        ({"x": "1,5"}, "1,5"),
    ]:
        with pytest.raises(AddcompError, match=message):
            schema.encode({"x": 1, "g": "a", "m": 2} | new)


@pytest.mark.parametrize("weights", [None, X + 1])
def test_a_matrix_of_floats_is_not_copied(weights):
    matrix = np.c_[X, Y, X * Y]
    matrix.flags.writeable = False
    prepared = prepare_arrays(matrix, Y, target=-2, weights=weights)
    assert prepared.schema.terms.target.label == "s(x1)"
    assert prepared.schema.terms.numeric_labels == ("x0", "x1", "x2")
    assert all(np.shares_memory(column, matrix) for column in prepared.data.numeric)


def test_arrays_need_no_table_library():
    code = (
        "import sys, numpy as np; from addcomp.inputs.prepare import prepare_arrays\n"
        "before = set(sys.modules)\n"
        "prepare_arrays([[1, 2], [3, 4]], np.ones(2), target=0, weights=[1, 2])\n"
        "assert not {'pandas', 'narwhals', 'formulaic', 'pyarrow'} & (set(sys.modules) - before)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@every_frame
def test_a_frame_of_predictors_keeps_its_names_and_has_factors(convert):
    frame = convert(pd.DataFrame({"g": TEXT, "z": Y, "my `x`": X, "w": X + 1}))
    prepared = prepare_arrays(frame, X, target="my `x`", weights="w")
    terms = prepared.schema.terms
    assert (terms.numeric_labels, terms.parametric[0].names) == (("z", "my `x`"), ("gb", "gc"))
    assert_array_equal([prepared.data.response, *prepared.data.numeric], [X, Y, X])
    assert_array_equal(prepared.schema.encode({"my `x`": 1, "z": 2, "g": "a"})[0].numeric, [[2], [1]])


def test_new_rows_of_an_array_fit_must_have_its_width():
    schema = prepare_arrays(np.c_[X, Y], Y, target=0).schema
    assert_array_equal(schema.encode(pd.DataFrame([[1, 2]]))[0].numeric, [[1], [2]])
    with pytest.raises(AddcompError, match="2 columns"):
        schema.encode(np.ones((4, 3)))


@pytest.mark.parametrize(
    ("matrix", "response", "target", "message"),
    [
        (np.c_[X, Y], Y[:3], 0, "differ in length"),
        (np.c_[X, Y], 1.0, 0, "differ in length"),
        (np.c_[X, Y], Y, 2, "2 columns"),
        (np.c_[X, Y], Y, "x", "Did you mean"),
        (np.c_[X, TEXT], Y, 0, "must hold numbers"),
        (np.c_[X, Y + np.inf], Y, 0, "x1 in 4 rows"),
        (np.ones((4, 2, 2)), Y, 0, "shape"),
        (np.ones((4, 201)), Y, 0, "200 terms"),
    ],
)
def test_unusable_arrays_are_refused(matrix, response, target, message):
    with pytest.raises(AddcompError, match=message):
        prepare_arrays(matrix, response, target=target)


ROW = st.tuples(st.sampled_from([0.5, 1.0, 2.0, None]), st.sampled_from(["é", "B", "a", "", "1", None]))


@pytest.mark.filterwarnings("ignore::addcomp.AddcompWarning")
@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(ROW, max_size=12), st.sampled_from(list(FRAMES)))
def test_the_rows_are_the_complete_rows_in_every_frame(rows, name):
    rows = [(1.0, "a"), *rows]
    frame = pd.DataFrame(rows, columns=["x", "g"]).assign(y=1.5)
    original = frame.copy()
    prepared = prepare("y ~ s(x) + g", FRAMES[name](frame), target=None)
    (levels,), complete = prepared.schema.terms.levels, [row for row in rows if None not in row]
    assert list(levels) == sorted({level for _, level in complete})
    assert (
        list(zip(prepared.data.numeric[0], np.take(levels, prepared.data.codes[0]), strict=True)) == complete
    )
    pd.testing.assert_frame_equal(frame, original)
