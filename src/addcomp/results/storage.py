"""A fit as one file: a zip archive of ``fit.json`` and ``numbers.npy``.

The JSON mirrors the tree of dataclasses under `Saved`, and gives each array as a place and a shape in
the one vector of numbers. Reading follows the annotations in the code, so a file names no class
or function, and nothing in it is run.
"""

import io
import json
import os
import secrets
import zipfile
import zlib
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from math import isnan, prod
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from addcomp.arrays import Floats
from addcomp.errors import AddcompError
from addcomp.inference.uncertainty import Checks, Uncertainty
from addcomp.limits import MAX_FILE_BYTES
from addcomp.results.consistency import check_fit, check_part, require
from addcomp.results.model import Model

FORMAT, VERSION = "addcomp fit", 1
TREE, NUMBERS = "fit.json", "numbers.npy"

_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(ValueError, TypeError, LookupError, ArithmeticError),
)
"""What zipfile, json, NumPy and the checks raise on bytes that are not a fit."""


@dataclass(frozen=True)
class Saved:
    """All that a file holds. A change to the fields of any class below it needs a new `VERSION`."""

    model: Model
    uncertainty: Uncertainty
    checks: Checks


def write(saved: Saved, path: str | os.PathLike[str]) -> None:
    """Write beside `path` and then rename, so that a failure leaves any earlier file whole."""
    encoder, path = _Encoder(), Path(path)
    tree = json.dumps({"format": FORMAT, "version": VERSION, "fit": encoder.encode(saved)}, allow_nan=False)
    numbers = io.BytesIO()
    np.save(numbers, np.frombuffer(encoder.numbers, "<f8"), allow_pickle=False)
    if len(tree) + numbers.tell() > MAX_FILE_BYTES:
        raise AddcompError(f"The fit takes more than the limit of {MAX_FILE_BYTES:,} bytes for a file.")
    temporary = path.parent / f".{secrets.token_hex(6)}.addcomp.tmp"
    try:
        with temporary.open("xb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                # ZipInfo's fixed date makes the same fit give the same bytes.
                archive.writestr(zipfile.ZipInfo(TREE), tree, zipfile.ZIP_DEFLATED)
                archive.writestr(zipfile.ZipInfo(NUMBERS), numbers.getvalue(), zipfile.ZIP_DEFLATED)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)


def read(path: str | os.PathLike[str]) -> Saved:
    """Read a file, and check every size and position in it before any is used."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                require(sum(entry.file_size for entry in archive.infolist()) <= MAX_FILE_BYTES, "its size")
                tree = json.loads(_member(archive, TREE))
                require(tree["format"] == FORMAT and tree["version"] >= 1, "its format")
                if tree["version"] == VERSION:
                    numbers = np.lib.format.read_array(
                        io.BytesIO(_member(archive, NUMBERS)), allow_pickle=False
                    )
                    require(numbers.dtype == "<f8" and numbers.ndim == 1, "its numbers")
                    require(np.isfinite(numbers).all(), "its numbers")
                    saved: Saved = _decode(Saved, tree["fit"], numbers.astype(np.float64, copy=False))
                    check_fit(saved.model, saved.uncertainty, saved.checks)
                    return saved
        except _UNREADABLE as error:
            raise AddcompError(
                f"{os.fspath(path)!r} is not a file from Fit.save, or it is cut off or damaged ({error}). "
                "Copy it again, or fit and save again."
            ) from error
    raise AddcompError(
        f"{os.fspath(path)!r} has format version {tree['version']}, and this addcomp reads version "
        f"{VERSION}. Upgrade addcomp."
    )


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    entry = archive.getinfo(name)
    require(entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "its compression")
    with archive.open(entry) as member:
        return member.read(entry.file_size + 1)


class _Encoder:
    """Turns values into JSON's types, and collects the arrays, each distinct one once."""

    def __init__(self) -> None:
        self.numbers = bytearray()
        self._starts: dict[bytes, int] = {}

    def encode(self, value: Any) -> Any:
        if is_dataclass(value):
            return {field.name: self.encode(getattr(value, field.name)) for field in fields(value)}
        if isinstance(value, tuple):
            return [self.encode(item) for item in value]
        if isinstance(value, np.ndarray):
            content = value.astype("<f8").tobytes()
            if content not in self._starts:
                self._starts[content] = len(self.numbers) // 8
                self.numbers += content
            return {"start": self._starts[content], "shape": value.shape}
        if isinstance(value, float) and value == np.inf:
            return "inf"
        return value.item() if isinstance(value, np.generic) else value


@cache
def _annotations(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)


def _decode(kind: Any, value: Any, numbers: Floats) -> Any:
    """Return JSON's `value` as the annotated `kind`, or raise an error if it is anything else."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind == Floats:
        start, shape = _decode(tuple[int, tuple[int, ...]], [value["start"], value["shape"]], numbers)
        return numbers[start : start + prod(shape)].reshape(shape)
    if origin in (Union, UnionType):
        *others, last = (option for option in arguments if (option is NoneType) == (value is None))
        for option in others:
            try:
                return _decode(option, value, numbers)
            except (TypeError, ValueError):
                continue
        return _decode(last, value, numbers)
    if origin is tuple:
        require(type(value) is list, "a list")
        kinds = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        return tuple(_decode(each, item, numbers) for each, item in zip(kinds, value, strict=True))
    if isinstance(kind, type) and is_dataclass(kind):
        names = _annotations(kind)
        require(type(value) is dict and value.keys() == names.keys(), f"the fields of {kind.__name__}")
        part = kind(**{name: _decode(names[name], value[name], numbers) for name in names})
        check_part(part)
        return part
    if kind is float:
        require(value == "inf" or (type(value) in (int, float) and not isnan(value)), "a number")
        return float(value)
    # Every whole number in a fit is a count or a position.
    require(type(value) is kind and (kind is not int or value >= 0), f"a value of type {kind.__name__}")
    return value
