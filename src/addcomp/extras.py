"""The optional packages, and the extra that installs each."""

from importlib import import_module
from typing import Any

EXTRAS = {
    "matplotlib": "plot",
    "sklearn": "sklearn",
    "rpy2": "r",
    "pyarrow": "large",
    "tqdm": "large",
    "dask": "dask",
    "distributed": "dask",
}


def require(module: str) -> Any:
    """Import a module of an optional package. If the package is absent, the error names its extra."""
    package = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] != package:
            raise
        raise ModuleNotFoundError(
            f"This needs {package}, which is not installed. Install addcomp with the extra "
            f"{EXTRAS[package]!r}: addcomp[{EXTRAS[package]}].",
            name=package,
        ) from error
