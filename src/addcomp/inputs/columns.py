"""One column from any library, as float64 numbers or as a coded factor.

Plain numbers stay NumPy arrays and need no import. All else is first made a pandas Series.
"""

import datetime
import math
import os
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from addcomp.arrays import Floats
from addcomp.errors import AddcompError
from addcomp.inputs.factors import Factor

if TYPE_CHECKING:
    import pandas as pd

Values: TypeAlias = "NDArray[Any] | pd.Series[Any]"

NUMBER, LOGICAL, CATEGORY, TIME, DURATION = "number", "logical", "category", "time", "duration"

_MICROSECONDS_A_DAY = 86_400e6
_KIND_OF_CONTENT = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal"], NUMBER),
    **dict.fromkeys(["date", "datetime", "datetime64"], TIME),
    **dict.fromkeys(["timedelta", "timedelta64"], DURATION),
    "boolean": LOGICAL,
}
_DESCRIPTION = {NUMBER: "numbers", LOGICAL: "numbers", TIME: "dates or times", DURATION: "durations"}


@dataclass(frozen=True)
class Column:
    """How a column is read. Times count days from 1970-01-01 UTC, and durations count days.

    Attributes
    ----------
    name : str
    kind : {"number", "logical", "category", "time", "duration"}
    zone : str or None
        The time zone in which times are given back.
    unit : {"day", "second"} or None
        What ``as.numeric`` counts. As in R, that is seconds for times with a zone and whole days for dates.
        None stands for days with their fractions.
    """

    name: str
    kind: str = NUMBER
    zone: str | None = None
    unit: str | None = None

    @classmethod
    def of(cls, name: str, values: Values) -> "Column":
        """Describe the result of `as_values`."""
        kind = _kind(values)
        if kind != TIME:
            return cls(name, kind)
        zone = _zone(values)
        return (
            cls(name, kind, None, "day")
            if zone is None
            else cls(name, kind, _zone_name(name, zone), "second")
        )

    def read(self, values: Values) -> Floats | Factor:
        """Return a factor for a category, and otherwise numbers with NaN where they are missing."""
        return self._factor(values) if self.kind == CATEGORY else self.numbers(values)

    def numbers(self, values: Values) -> Floats:
        """Return float64 numbers, without a copy if that is what `values` holds."""
        if isinstance(values, np.ndarray) and self.kind in (NUMBER, LOGICAL):
            return values.astype(np.float64, copy=False)
        import pandas as pd

        series, found = pd.Series(values), _kind(values)
        if found in (NUMBER, LOGICAL) and self.kind in (NUMBER, LOGICAL):
            return series.to_numpy(np.float64, na_value=np.nan)
        if series.isna().all():
            return np.full(len(series), np.nan)
        if found == CATEGORY and self.kind in (NUMBER, LOGICAL):
            raise text_error(self.name, self._factor(values))
        if found not in (self.kind, CATEGORY):
            raise AddcompError(
                f"{self.name!r} must hold {_DESCRIPTION[self.kind]}, as in the rest of the model, "
                f"but holds {_DESCRIPTION[found]} such as {series.dropna().iloc[0]}. Convert it."
            )
        try:
            span = pd.TimedeltaIndex(pd.to_timedelta(series)) if self.kind == DURATION else self._age(series)
            days: Floats = span.to_numpy() / np.timedelta64(1, "D")
        except (ValueError, TypeError, OverflowError) as error:
            raise AddcompError(
                f"{self.name!r} cannot be read as {_DESCRIPTION[self.kind]}: {str(error).splitlines()[0]}"
            ) from error
        return days

    def as_numeric(self, days: Floats) -> Floats:
        """Return what R's ``as.numeric`` does, given the result of `numbers`."""
        if self.unit == "second":
            return np.rint(days * _MICROSECONDS_A_DAY) / 1e6
        if self.unit == "day" and (days % 1 > 0).any():
            raise AddcompError(
                f"as.numeric({self.name}) counts days for dates and seconds for times with a zone, and "
                f"{self.name!r} has times of day but no zone. Give it a zone, or drop as.numeric."
            )
        return days

    def restore(self, numbers: Floats) -> "Floats | pd.Index[Any]":
        """Undo `numbers`, to the microsecond."""
        if self.kind not in (TIME, DURATION):
            return numbers
        import pandas as pd

        span = np.rint(numbers * _MICROSECONDS_A_DAY).astype("timedelta64[us]")
        if self.kind == DURATION:
            return pd.TimedeltaIndex(span)
        times = pd.DatetimeIndex(np.datetime64(0, "us") + span)
        return times if self.zone is None else times.tz_localize("UTC").tz_convert(self.zone)

    def _age(self, series: "pd.Series[Any]") -> "pd.TimedeltaIndex":
        """Return the time since 1970. Times without a zone are taken to be in this column's."""
        import pandas as pd

        if series.dtype.kind != "M":
            series = pd.to_datetime(series, format="ISO8601", utc=_zone(series) is not None)
        times = pd.DatetimeIndex(series).as_unit("us")
        if self.zone is not None:
            times = (times.tz_localize(self.zone) if times.tz is None else times).tz_convert(None)
        elif times.tz is not None:
            raise ValueError("it has a time zone, and the fitted times had none. Remove the zone.")
        return pd.TimedeltaIndex(times.to_numpy() - np.datetime64(0, "us"))

    def _factor(self, values: Values) -> Factor:
        if isinstance(values, np.ndarray):
            return Factor.of(values)
        if values.dtype.name == "category":
            return Factor(values.array.codes.astype(np.int32), _listed(values.array.categories))  # type: ignore[attr-defined]
        try:
            codes, levels = values.factorize(sort=True)
        except TypeError as error:
            raise AddcompError(
                f"{self.name!r} holds values such as {values.dropna().iloc[0]!r}, which can be neither "
                "numbers nor the levels of a factor. Give one number or one string a row."
            ) from error
        return Factor(codes.astype(np.int32), _listed(levels))


def seems_finite(values: Floats) -> bool:
    """Whether one cheap pass shows that all values are finite. An overflow is a false alarm."""
    with np.errstate(all="ignore"):
        return math.isfinite(values.sum())


def text_error(name: str, factor: Factor) -> AddcompError:
    """Return the error for text in the place of numbers. It shows a value that is no number, if any."""
    import pandas as pd

    example = factor.names[int(np.argmax(pd.to_numeric(pd.Series(factor.names), errors="coerce").isna()))]
    return AddcompError(
        f"{name!r} must hold numbers, but holds text or categories such as {example!r}. "
        "Convert it to numbers or dates, or use it as a factor, outside s()."
    )


def as_values(name: str, data: Any) -> Values:
    """Return a scalar, list, array or series of any library as one column."""
    library = type(data).__module__.partition(".")[0]
    if library in ("polars", "pyarrow", "narwhals"):
        return _from_narwhals(name, data)
    if library == "pandas" and getattr(data, "ndim", 0) == 1:
        return _from_pandas(name, data)
    if isinstance(data, np.ma.MaskedArray):
        data = np.where(np.ma.getmaskarray(data), np.nan if data.dtype.kind in "iuf" else None, data.data)  # type: ignore[arg-type]
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise AddcompError(f"{name!r} must hold one value a row, but its rows differ in length.") from error
    if array.dtype.kind == "U" and not isinstance(data, np.ndarray):
        array = np.asarray(data, object)  # NumPy would turn a NaN among strings into "nan".
    if array.ndim > 1 and array.size != len(array):
        raise AddcompError(f"{name!r} must hold one value a row, but has shape {array.shape}.")
    array = array.reshape(-1)
    return array if array.dtype.kind in "biuf" else _from_pandas(name, array)


def _from_pandas(name: str, data: Any) -> Values:
    import pandas as pd

    series = data if isinstance(data, pd.Series) else pd.Series(data)
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return series.to_numpy()
    if isinstance(dtype, pd.Float32Dtype | pd.Float64Dtype):  # These can hold NaN beside NA.
        return series.to_numpy(np.float64, na_value=np.nan)
    if dtype.kind in "cV" and isinstance(dtype, np.dtype):
        raise AddcompError(f"{name!r} has type {dtype}. Give real numbers, dates or strings.")
    if isinstance(dtype, pd.ArrowDtype):
        return _from_narwhals(name, series.array.__arrow_array__())  # type: ignore[attr-defined]
    return series.dt.start_time if isinstance(dtype, pd.PeriodDtype) else series


def _from_narwhals(name: str, data: Any) -> Values:
    import narwhals as nw
    import pandas as pd

    from_arrow = type(data).__module__.startswith("pyarrow")
    if from_arrow:
        import pyarrow as pa

        if isinstance(data, pa.Scalar):
            return as_values(name, data.as_py())
        data = pa.chunked_array([data]) if isinstance(data, pa.Array) else data
    series = nw.from_native(data, allow_series=True)
    if not isinstance(series, nw.Series):
        return as_values(name, series.to_numpy())
    if series.dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        series = series.cast(nw.Float64)
    dtype = series.dtype
    if dtype.is_integer() and series.null_count():
        return pd.Series(pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy()))
    if from_arrow and dtype in (nw.String, nw.Categorical):
        return _from_pandas(name, data.to_pandas())
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        text = series.cast(nw.String)
        levels = dtype.categories if isinstance(dtype, nw.Enum) else text.unique().drop_nulls().sort()
        codes = text.cast(nw.Enum(list(levels))).to_native().to_physical().cast(int).fill_null(-1)
        return pd.Series(pd.Categorical.from_codes(codes.to_numpy(), pd.Index(list(levels))))
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        times = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.Series(pd.DatetimeIndex(times, tz="UTC").tz_convert(dtype.time_zone))
    return as_values(name, series.to_numpy())


def _kind(values: Values) -> str:
    if isinstance(values, np.ndarray):
        return LOGICAL if values.dtype.kind == "b" else NUMBER
    import pandas as pd

    if values.dtype.kind in "iuf":
        return NUMBER
    content = pd.api.types.infer_dtype(values, skipna=True)
    if content.startswith("mixed") and all(isinstance(value, Real | Decimal) for value in values.dropna()):
        return NUMBER
    return _KIND_OF_CONTENT.get(content, CATEGORY)


def _zone(values: Any) -> Any:
    """Return the time zone, or None."""
    if values.dtype.kind == "M":
        return getattr(values.dtype, "tz", None)
    return getattr(next(iter(values.dropna()), None), "tzinfo", None)


def _zone_name(column: str, zone: Any) -> str:
    """Return the name under which pandas finds a zone of the standard library, pytz or dateutil."""
    file = str(getattr(zone, "_filename", "")).rpartition("zoneinfo/")[2]
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    if file and not os.path.isabs(file):
        return file
    if (offset := zone.utcoffset(None)) is not None:
        return str(datetime.timezone(offset))
    raise AddcompError(
        f"The time zone of {column!r}, {zone!r}, has no name under which a fit could keep it. "
        "Name it, as with .dt.tz_convert('Europe/Paris')."
    )


def _listed(levels: Any) -> list[Any]:
    """List the values of a pandas Index. Tuples become text, since only a crossing may hold them."""
    values = levels.tolist()
    return [str(v) if isinstance(v, tuple) else v for v in values] if levels.dtype == object else values
