"""The requests that R makes, whether through reticulate or rpy2. Only plain values cross.

A value that R and Python type differently travels as a dictionary with the key `TAG`. A fit
travels as the bytes of its saved file, so R holds no Python object and ``saveRDS`` needs no help.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import lru_cache
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

import addcomp
from addcomp.arrays import Floats
from addcomp.errors import AddcompError, NotIdentifiableError
from addcomp.inputs.tables import suggestion
from addcomp.inputs.text import Label
from addcomp.r import reports
from addcomp.results.bins import binned
from addcomp.results.fit import Fit, from_saved
from addcomp.results.sample import lined_up
from addcomp.results.smooths import Smooths, named_smooth
from addcomp.results.storage.archive import read_from, write_to

TAG = ".type"

_MICROSECONDS = {"Date": 86_400e6, "POSIXct": 1e6, "difftime": 86_400e6}
"""In the unit of each R class."""


def answer(request: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Carry out a request, and return its ``warnings`` with either its ``value`` or its ``error``."""
    outcome: dict[str, Any]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", addcomp.AddcompWarning)
        try:
            outcome = {"value": to_r(_REQUESTS[request](**from_r(arguments)))}
        except Exception as error:
            message = str(error) if isinstance(error, AddcompError) else f"{type(error).__name__}: {error}"
            outcome = {"error": message, "unidentified": isinstance(error, NotIdentifiableError)}
    return {**outcome, "warnings": list(dict.fromkeys(str(warning.message) for warning in caught))}


def from_r(value: Any) -> Any:
    """Undo the tags. R has no separate literal for counts, so a whole number becomes an int."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, list | tuple):
        return tuple(map(from_r, value))
    if not isinstance(value, Mapping):
        return value
    match value.get(TAG):
        case None:
            return {name: from_r(item) for name, item in value.items()}
        case "factor":
            levels = pd.Index(list(map(Label if value["deliberate"] else str, value["levels"])), dtype=object)
            return pd.Categorical.from_codes(np.maximum(value["codes"], 0) - 1, levels)
        case "logical":
            return pd.arrays.BooleanArray(value["values"] == 1, np.isnan(value["values"]))
        case "option":
            return _option(value["name"])(*from_r(value["positional"]), **dict(from_r(value["named"])))
        case kind:
            return _times(kind, value["values"], value.get("zone"))


def to_r(value: Any) -> Any:
    """Return dictionaries, lists, arrays and scalars only."""
    if isinstance(value, pd.DataFrame):
        table = value if isinstance(value.index, pd.RangeIndex) else value.reset_index()
        return {
            TAG: "data.frame",
            "columns": to_r({str(name): column for name, column in table.items()}),
            "attributes": dict(value.attrs),
        }
    if isinstance(value, pd.Series | pd.Index):
        return _column(pd.Series(value))
    if is_dataclass(value):
        return {f.name: to_r(getattr(value, f.name)) for f in fields(value) if not f.name.startswith("_")}
    if isinstance(value, Mapping):
        return {name: to_r(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_r(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _option(name: str) -> Any:
    """Return the public class or function with this name, in any case and with any underscores."""
    public = {known.replace("_", "").lower(): known for known in addcomp.__all__}
    if (key := name.replace("_", "").lower()) not in public:
        raise AddcompError(f"addcomp has no {name!r}. {suggestion(key, list(public))}")
    return getattr(addcomp, public[key])


def _times(kind: str, numbers: Floats, zone: str | None) -> "pd.Index[Any]":
    if np.isinf(numbers).any():
        raise AddcompError(f"Some {kind} values are infinite. Drop those rows.")
    span = np.rint(numbers * _MICROSECONDS[kind]).astype("timedelta64[us]")
    if kind == "difftime":
        return pd.TimedeltaIndex(span)
    times = pd.DatetimeIndex(np.datetime64(0, "us") + span)
    return times if zone is None else times.tz_localize("UTC").tz_convert(zone)


def _column(series: "pd.Series[Any]") -> Any:
    if series.dtype.kind not in "mM":
        return series.to_numpy() if series.dtype.kind in "biuf" else series.tolist()
    zone = getattr(series.dtype, "tz", None)
    kind = "difftime" if series.dtype.kind == "m" else "Date" if zone is None else "POSIXct"
    span = series if kind == "difftime" else series - pd.Timestamp(0, tz=zone)
    values = span.to_numpy() / np.timedelta64(1, "us") / _MICROSECONDS[kind]
    return {TAG: kind, "values": values, "zone": str(zone)}


def _saved(fit: Fit) -> bytearray:
    write_to(file := BytesIO(), fit._to_save(False), compress=False)  # saveRDS will.
    return bytearray(file.getbuffer())


@lru_cache(maxsize=4)
def _loaded(state: bytes) -> Fit:
    return from_saved(read_from(BytesIO(state), "The fit's state"))


def _result(state: Any) -> Any:
    """Return the fit in a `state` of bytes; or what a dictionary describes: a pool, or a fit's term."""
    if not isinstance(state, Mapping):
        return _loaded(bytes(state))
    if "pool" in state:
        return addcomp.pool(map(_result, state["pool"]))
    return _result(state["state"]).term(state["term"])


def _of_result(report: Callable[..., Any]) -> Callable[..., Any]:
    return lambda state, **arguments: report(_result(state), **arguments)


def _with_terms(state: bytearray, labels: tuple[str, ...] | None, **request: Any) -> bytearray:
    """Return the state with other smooth terms in it, by making the `request` for its fit again."""
    saved = _result(state)
    smooths = [named_smooth(saved._model.schema, label) for label in labels or saved.terms]
    if all(term in saved._smooths.results or len(term.variables) == 2 for term in smooths):
        return state
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", addcomp.AddcompWarning)  # The fit has given them.
        again = addcomp.fit(**request)._smooths
        others = again.of(smooths if labels else again.to_save(None))
    own = saved._smooths.results.values()
    return _saved(Fit(saved._model, saved._inferred, None, Smooths(*own, *others)))


def _described(fit: Fit) -> dict[str, Any]:
    names = ("response", "method", "nobs", "sigma2", "rho", "family", "theta")
    return {
        **reports.described_curve(fit),
        **{name: getattr(fit, name) for name in names},
        "df.residual": fit.df_residual,
        "df.coefficients": fit.df_coefficients,
        "state": _saved(fit),
    }


def _fit(**arguments: Any) -> dict[str, Any]:
    fit = addcomp.fit(**arguments)
    sample = fit._rows("residuals")
    rows = {"fitted.values": sample.fitted, "residuals": sample.residuals}
    if sample.kept is not None:  # Otherwise R's own copy is the only one needed.
        rows = {name: lined_up(values, sample.kept) for name, values in rows.items()}
    if sample.working is not None:
        names = ("working.residuals", "working.weights")
        rows |= {
            name: lined_up(values, sample.kept) for name, values in zip(names, sample.working, strict=True)
        }
        rows["deviance.residuals"] = fit.deviance_residuals
    return _described(fit) | rows


def _member(state: Any, member: str, **arguments: Any) -> Any:
    """Return a property of a fit, or the result of a method."""
    found = getattr(_result(state), member)
    return found(**arguments) if callable(found) else found


def _select(**arguments: Any) -> dict[str, Any]:
    selected = addcomp.select(**arguments)
    return {**to_r(selected), "path": selected.path}


_REQUESTS: dict[str, Callable[..., Any]] = {
    "fit": _fit,
    "load": lambda path: _described(addcomp.load(path)),
    "member": _member,
    "summary": lambda state: str(_member(state, "summary")),
    "with_terms": _with_terms,
    "curve": _of_result(reports.described_curve),
    "axis": _of_result(reports.axis),
    "smooth_terms": _of_result(reports.smooth_terms),
    "parametric_tests": _of_result(reports.parametric_tests),
    "error_count": _of_result(reports.error_count),
    "linearised": _of_result(reports.linearised),
    "raw": reports.raw,
    "binned": binned,
    "select": _select,
    "nested_path": addcomp.nested_path,
}
