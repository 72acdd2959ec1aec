"""The curve of one exposure in an additive regression, adjusted for all other covariates."""

from addcomp import extras
from addcomp.errors import AddcompError, AddcompWarning, NotIdentifiableError
from addcomp.fitting import fit, fit_arrays
from addcomp.framework.collections import Complete, Nested, Partitions, Spaces
from addcomp.framework.projector import oblique_projector
from addcomp.framework.qr import IncrementalQR, NestedPath, nested_path
from addcomp.framework.result import Oracle, Selected
from addcomp.framework.selector import Selector, select
from addcomp.noise import AR1, Clustered, Serial, Survey
from addcomp.results.fit import Fit, load
from addcomp.results.pooled import Pooled, pool
from addcomp.selection.families import (
    CompleteHaar,
    Functions,
    Haar,
    PiecewisePolynomials,
    Polynomials,
    Splines,
    Trigonometric,
)

__all__ = [
    "AR1",
    "AddcompError",
    "AddcompWarning",
    "Clustered",
    "Complete",
    "CompleteHaar",
    "Fit",
    "Functions",
    "Haar",
    "IncrementalQR",
    "Nested",
    "NestedPath",
    "NotIdentifiableError",
    "Oracle",
    "Partitions",
    "PiecewisePolynomials",
    "Polynomials",
    "Pooled",
    "Selected",
    "Selector",
    "Serial",
    "Spaces",
    "Splines",
    "Survey",
    "Trigonometric",
    "fit",
    "fit_arrays",
    "load",
    "nested_path",
    "oblique_projector",
    "pool",
    "select",
]


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version("addcomp")
    # Left out of __all__, so that neither kind of import needs scikit-learn.
    if name in ("ComponentRegressor", "ComponentClassifier"):
        extras.require("sklearn")
        from addcomp import regressor

        return getattr(regressor, name)
    raise AttributeError(f"module 'addcomp' has no attribute {name!r}")
