"""Replacing a file in one step."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from addcomp.errors import AddcompError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a new file beside `path`, and rename it to `path` once it is whole.

    As when a file is opened for writing, a symbolic link is followed and permissions are kept.
    """
    destination = Path(os.path.realpath(path))
    temporary = destination.parent / f".{secrets.token_hex(6)}.addcomp.tmp"
    try:
        earlier = _earlier(destination)
        # Until it has the earlier file's permissions, only its owner may open the new one.
        with open(temporary, "xb", opener=partial(os.open, mode=0o600 if earlier else 0o666)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if earlier:
            _inherit(temporary, earlier)
        temporary.replace(destination)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        temporary.unlink(missing_ok=True)


def _earlier(destination: Path) -> os.stat_result | None:
    try:
        status = destination.stat()
    except FileNotFoundError:
        return None
    # Renaming refuses a folder itself, but would put a file in the place of a pipe or a device.
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        raise AddcompError(f"{str(destination)!r} is not a regular file. Save the fit under another name.")
    return status


def _inherit(path: Path, earlier: os.stat_result) -> None:
    """Give `path` the earlier file's group and mode. No other group gets that group's rights."""
    mode = stat.S_IMODE(earlier.st_mode)
    if path.stat().st_gid != earlier.st_gid:
        try:
            os.chown(path, -1, earlier.st_gid)
        except PermissionError:
            mode &= ~stat.S_IRWXG
    path.chmod(mode)
