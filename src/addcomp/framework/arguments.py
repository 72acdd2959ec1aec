"""Turning a caller's numbers into checked arrays and scalars."""

from numbers import Real
from typing import Any

import numpy as np

from addcomp.arrays import Floats
from addcomp.errors import AddcompError


def finite(value: Any, name: str, *, axes: tuple[int, ...], rows: int | None = None) -> Floats:
    """Return `value` as finite floats with one of the numbers of `axes` and, if given, `rows` rows."""
    try:
        if np.iscomplexobj(value) or np.ma.is_masked(value):
            raise TypeError("it is complex or masked")
        array = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise AddcompError(f"{name} must be an array of real numbers: {error}") from None
    if array.ndim not in axes:
        wanted = " or ".join(("a number", "a vector", "a matrix")[count] for count in axes)
        raise AddcompError(f"{name} must be {wanted}, but has shape {array.shape}.")
    if array.ndim and rows is not None and len(array) != rows:
        raise AddcompError(f"{name} has {len(array)} rows, but {rows} are needed.")
    if array.ndim and not len(array):
        raise AddcompError(f"{name} is empty.")
    if not np.isfinite(array).all():
        count = np.count_nonzero(~np.isfinite(array))
        raise AddcompError(f"{name} has {count} missing or infinite values. Remove or replace them.")
    return array


def columns(value: Any, name: str, rows: int | None = None) -> Floats:
    """Return a finite matrix; a vector is its one column."""
    array = finite(value, name, axes=(1, 2), rows=rows)
    return array[:, None] if array.ndim == 1 else array


def non_negative(value: Any, name: str, count: int | None = None) -> Floats:
    """Return one number or, if `count` is given, that many; none may be negative."""
    array = finite(value, name, axes=(0,) if count is None else (0, 1))
    if array.ndim and len(array) != count:
        raise AddcompError(f"{name} must be one number or {count}, but has {len(array)}.")
    if array.min() < 0:
        raise AddcompError(f"{name} cannot be negative, but {array.min():g} was given.")
    return array if count is None else np.broadcast_to(array, count)


def whole(value: Any, name: str, least: int, most: int) -> int:
    """Return a whole number from `least` to `most`. It may come as a float, as numbers from R do."""
    if not (isinstance(value, Real) and least <= float(value) <= most and float(value).is_integer()):
        raise AddcompError(f"{name} must be a whole number from {least} to {most}, not {value!r}.")
    return int(float(value))


def one_of(value: Any, name: str, *choices: str) -> None:
    """Refuse anything but one of `choices`."""
    if not (isinstance(value, str) and value in choices):
        raise AddcompError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
