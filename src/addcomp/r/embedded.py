"""The R that rpy2 embeds: running this package's R files in it, and giving it addcomp's functions."""

import atexit
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from addcomp.extras import require
from addcomp.r.bridge import answer


@cache
def _interface() -> Any:
    """Start R, and return rpy2's low-level interface, whose calls convert nothing unasked."""
    interface = require("rpy2.rinterface")
    interface.initr()
    return interface


@cache
def script(name: str) -> Any:
    """Run an R file of this package, after the conversions, in an environment of its own, and return that."""
    ri = _interface()
    environment = ri.baseenv["new.env"](parent=ri.baseenv["asNamespace"]("stats"))
    for file in ("convert.R", "convert-classes.R", "convert-families.R", "convert-knots.R", name):
        ri.baseenv["eval"](ri.parse(files("addcomp.r").joinpath(file).read_text("utf-8")), environment)
    return environment


def expose() -> None:
    """Attach addcomp's functions to the embedded R's search path, as ``addcomp_fit`` and so on.

    Use these in place of the R package, since reticulate inside rpy2 hangs when the process ends.

    Examples
    --------
    >>> from rpy2.robjects import r
    >>> expose()
    >>> r("addcomp_test(addcomp_fit(dist ~ s(speed), cars), 'zero')$pvalue < 0.001")[0]
    True
    """
    script("expose.R")["expose"](_answerer())


@cache
def _answerer() -> Any:
    """Return `answer` as an R function, which works only while Python holds it."""
    ri = _interface()
    atexit.register(_answerer.cache_clear)  # Freed any later, it makes rpy2 print an error.
    return ri.rternalize(lambda request, arguments: as_r(answer(request[0], as_python(arguments))))


def as_r(value: Any) -> Any:
    """Convert plain values as reticulate would."""
    ri = _interface()
    if value is None:
        return ri.NULL
    if isinstance(value, bytearray):
        return ri.ByteSexpVector(value)
    if isinstance(value, str) or (isinstance(value, list) and all(isinstance(v, str) for v in value)):
        return ri.StrSexpVector([value] if isinstance(value, str) else value)
    if isinstance(value, Mapping):
        listed = ri.ListSexpVector([as_r(item) for item in value.values()])
        return ri.baseenv["names<-"](listed, ri.StrSexpVector(list(value)))
    if isinstance(value, list):
        return ri.ListSexpVector([as_r(item) for item in value])
    if isinstance(value, bool):
        return ri.BoolSexpVector([value])
    array = np.asarray(value, np.float64)
    vector = ri.FloatSexpVector.from_memoryview(memoryview(array.ravel("F")))
    return vector if array.ndim < 2 else ri.baseenv["dim<-"](vector, ri.IntSexpVector(array.shape))


def as_python(value: Any) -> Any:
    """Convert lists and vectors as reticulate would. Numbers are copied, so R may free its own."""
    ri = _interface()
    if isinstance(value, ri.NULLType):
        return None
    if isinstance(value, ri.ListSexpVector):
        items = [as_python(item) for item in value]
        return dict(zip(value.names, items, strict=True)) if "names" in value.list_attrs() else items
    if isinstance(value, ri.ByteSexpVector):
        return bytearray(np.array(ri.baseenv["as.integer"](value).memoryview(), np.uint8))
    shaped = "dim" in value.list_attrs()
    if len(value) == 1 and not shaped:
        return value[0]
    if isinstance(value, ri.StrSexpVector):
        return list(value)
    flat = ri.baseenv["as.vector"](value)
    return np.array(flat.memoryview()).reshape(tuple(value.do_slot("dim")) if shaped else -1, order="F")
