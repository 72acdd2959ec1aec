"""The curve of one exposure in an additive regression, adjusted for all other covariates."""

from addcomp.errors import AddcompError, AddcompWarning, NotIdentifiableError

__all__ = ["AddcompError", "AddcompWarning", "NotIdentifiableError"]
