"""A QR factorisation that grows by columns, and the norms and traces along it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from addcomp._kernels.incremental_qr import extend
from addcomp.arrays import Floats, Indices
from addcomp.framework.arguments import columns, finite
from addcomp.framework.noise import as_noise
from addcomp.framework.search import running_total

FIRST_CAPACITY = 16
"""Columns that there is room for at first. The room doubles when it is full."""


@dataclass(frozen=True)
class NestedPath:
    """Entry m describes the span of the first m columns, for m = 0 to D.

    Attributes
    ----------
    dimension
        Its dimension, which is below m once a column has depended on earlier ones.
    norm2
        ``|pi_m Y|**2``, with one column for each response if Y is a matrix.
    trace
        ``Tr(P' pi_m P)``.
    """

    dimension: Indices
    norm2: Floats
    trace: Floats


class IncrementalQR:
    """An orthonormal basis to which columns are appended, in O(nD) each.

    Parameters
    ----------
    Y
        The response, shape (n,), or several as the columns of (n, k).
    P
        The noise matrix, in any form that `select` takes.

    Examples
    --------
    >>> qr = IncrementalQR([3.0, 4.0, 0.0], P=[1.0, 2.0, 3.0])
    >>> qr.append([2, 0, 0]), qr.append([1, 1, 0]), qr.append([0, 5, 0])
    (1, 1, 0)
    >>> qr.path.norm2.round(9).tolist(), qr.path.trace.round(9).tolist()
    ([0.0, 9.0, 25.0, 25.0], [0.0, 1.0, 5.0, 5.0])
    """

    def __init__(self, Y: ArrayLike, P: Any = None) -> None:
        self._response = finite(Y, "Y", axes=(1, 2)).copy()
        self._noise = as_noise(P, len(self._response))
        self._vectors = np.empty((FIRST_CAPACITY, len(self._response)))
        self._scores = [np.empty((0, *self._response.shape[1:]))]
        self._traces = [np.empty(0)]
        self._kept: list[int] = []
        self._appended = 0

    def append(self, block: ArrayLike) -> int:
        """Append a column (n,) or a block (n, b), and return the number of dimensions that it adds."""
        new = columns(block, "The basis", len(self._response)).T
        size, needed = self.dimension, self.dimension + len(new)
        if needed > len(self._vectors):
            larger = np.empty((max(needed, 2 * size), new.shape[1]))
            larger[:size] = self._vectors[:size]
            self._vectors = larger
        _transpose_into(self._vectors[size:needed], new)
        kept = extend(self._vectors[:needed], size, 0.0)
        added = self._vectors[size : size + len(kept)]
        self._traces.append(self._noise.traces(added.T))
        self._scores.append(added @ self._response)
        self._kept += (self._appended + kept).tolist()
        self._appended += len(new)
        return len(kept)

    @property
    def dimension(self) -> int:
        """The dimension of the span so far."""
        return len(self._kept)

    @property
    def Q(self) -> Floats:
        """The orthonormal basis, shape (n, dimension), as a read-only view."""
        basis = self._vectors[: self.dimension].T
        basis.flags.writeable = False
        return basis

    @property
    def projection(self) -> Floats:
        """The projection of Y on the span so far."""
        return self.Q @ np.concatenate(self._scores)

    @property
    def path(self) -> NestedPath:
        """The norms and traces after each column so far."""
        sizes = np.searchsorted(self._kept, np.arange(self._appended + 1))
        norm2, trace = np.concatenate(self._scores) ** 2, np.concatenate(self._traces)
        return NestedPath(sizes, running_total(norm2)[sizes], running_total(trace)[sizes])


def nested_path(Y: ArrayLike, basis: ArrayLike, P: Any = None) -> NestedPath:
    """Return ``|pi_m Y|**2`` and ``Tr(P' pi_m P)`` for the span of the first m columns of `basis` (n, D).

    Y is used as it is given. The cost is O(n D**2), plus D products with P'.

    Examples
    --------
    >>> nested_path([3.0, 4.0], [[1, 1], [0, 1]]).norm2.round(9).tolist()
    [0.0, 9.0, 25.0]
    """
    qr = IncrementalQR(Y, P)
    qr.append(basis)
    return qr.path


def _transpose_into(target: Floats, source: Floats) -> None:
    """Copy a few thousand rows of the basis at a time, so that a row-major one is read from the cache."""
    step = max(2**16 // max(len(source), 1), 64)
    for start in range(0, source.shape[1], step):
        target[:, start : start + step] = source[:, start : start + step]
