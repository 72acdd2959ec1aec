"""The file itself: a zip archive of ``fit.json`` and ``numbers.npy``.

The JSON gives each array as a place and a shape in the one vector of numbers. Reading follows the
schema in the code, so a file names no class or function, and nothing in it is run.
"""

import io
import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import IO

import numpy as np

from addcomp.arrays import Floats
from addcomp.errors import AddcompError
from addcomp.limits import MAX_FILE_BYTES
from addcomp.results.storage.atomic import replacing
from addcomp.results.storage.consistency import require
from addcomp.results.storage.kinds import Numbers, UnknownEntryError
from addcomp.results.storage.migrations import VERSION, migrate
from addcomp.results.storage.schema import FIT, Saved

FORMAT = "addcomp fit"
TREE, NUMBERS = "fit.json", "numbers.npy"

_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(ValueError, TypeError, LookupError, ArithmeticError, AttributeError),
)
"""What zipfile, json, NumPy, the migrations and the checks raise on bytes that are not a fit."""


def write(saved: Saved, path: str | os.PathLike[str]) -> None:
    """Write a file of the latest version. A failure leaves any earlier file whole."""
    with replacing(path) as file:
        write_to(file, saved, compress=True)


def write_to(file: IO[bytes], saved: Saved, *, compress: bool) -> None:
    """Write the same to an open `file`."""
    numbers, vector = Numbers(), io.BytesIO()
    fit = FIT.write(saved, numbers)
    tree = json.dumps({"format": FORMAT, "version": VERSION, "fit": fit}, allow_nan=False)
    np.save(vector, np.frombuffer(numbers.content, "<f8"), allow_pickle=False)
    if len(tree) + vector.tell() > MAX_FILE_BYTES:
        raise AddcompError(f"The fit takes more than the limit of {MAX_FILE_BYTES:,} bytes for a file.")
    packing = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with zipfile.ZipFile(file, "w") as archive:
        # ZipInfo's fixed date makes the same fit give the same bytes.
        archive.writestr(zipfile.ZipInfo(TREE), tree, zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo(NUMBERS), vector.getvalue(), packing)


def read(path: str | os.PathLike[str]) -> Saved:
    """Read a file of any version so far, and check every size and position in it before any is used."""
    with Path(path).open("rb") as file:
        return read_from(file, repr(os.fspath(path)))


def read_from(file: IO[bytes], name: str) -> Saved:
    """Read the same from an open `file`, which errors call by this `name`."""
    try:
        with zipfile.ZipFile(file) as archive:
            require(sum(entry.file_size for entry in archive.infolist()) <= MAX_FILE_BYTES, "its size")
            tree = json.loads(_member(archive, TREE))
            version = tree["version"]
            require(tree["format"] == FORMAT and type(version) is int and version >= 1, "its format")
            if version <= VERSION:
                migrate(tree["fit"], version)
                saved: Saved = FIT.read(tree["fit"], _numbers(archive))
                return saved
    except UnknownEntryError as error:
        raise AddcompError(
            f"{name} has the entry {error.args[0]!r}, which this addcomp does not know. Upgrade addcomp."
        ) from error
    except _UNREADABLE as error:
        raise AddcompError(
            f"{name} is not a file from Fit.save, or it is cut off or damaged ({error}). "
            "Copy it again, or fit and save again."
        ) from error
    raise AddcompError(
        f"{name} has format version {version}, and this addcomp reads up to {VERSION}. Upgrade addcomp."
    )


def _numbers(archive: zipfile.ZipFile) -> Floats:
    numbers = np.lib.format.read_array(io.BytesIO(_member(archive, NUMBERS)), allow_pickle=False)
    require(numbers.dtype == "<f8" and numbers.ndim == 1 and np.isfinite(numbers).all(), "its numbers")
    return numbers.astype(np.float64, copy=False)


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    entry = archive.getinfo(name)
    require(entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "its compression")
    with archive.open(entry) as member:
        return member.read(entry.file_size + 1)
