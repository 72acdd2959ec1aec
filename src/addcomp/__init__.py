"""The curve of one exposure in an additive regression, adjusted for all other covariates."""

from addcomp.errors import AddcompError, AddcompWarning, NotIdentifiableError
from addcomp.framework.collections import Complete, Nested, Partitions, Spaces
from addcomp.framework.projector import oblique_projector
from addcomp.framework.qr import IncrementalQR, NestedPath, nested_path
from addcomp.framework.result import Oracle, Selected
from addcomp.framework.selector import Selector, select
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
    "AddcompError",
    "AddcompWarning",
    "Complete",
    "CompleteHaar",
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
    "Selected",
    "Selector",
    "Spaces",
    "Splines",
    "Trigonometric",
    "nested_path",
    "oblique_projector",
    "select",
]
