"""A QR factorisation that grows by columns, and the norms and traces along it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from addcomp.arrays import Floats, Indices
from addcomp.framework.arguments import columns, finite
from addcomp.framework.noise import as_noise
from addcomp.framework.steps import append, running_total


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
        response = finite(Y, "Y", axes=(1, 2))
        self._shape = response.shape
        self._responses = np.array(response[:, None] if response.ndim == 1 else response, order="C")
        self._noise = as_noise(P, len(response))
        self._vectors = np.empty((0, len(response)))
        self._gains = [self._responses[:0]]
        self._traces = [np.empty(0)]
        self._kept: list[int] = []
        self._appended = 0

    def append(self, block: ArrayLike) -> int:
        """Append a column (n,) or a block (n, b), and return the number of dimensions that it adds."""
        new = columns(block, "The basis", len(self._responses))
        size, needed = self.dimension, self.dimension + new.shape[1]
        if needed > len(self._vectors):
            # Doubling the room keeps the mean cost of copying at O(n) a column.
            larger = np.empty((max(needed, 2 * size), len(new)))
            larger[:size] = self._vectors[:size]
            self._vectors = larger
        steps = append(self._vectors, size, new, self._responses, self._noise)
        self._gains.append(steps.gains)
        self._traces.append(steps.traces)
        self._kept += (self._appended + steps.kept).tolist()
        self._appended += new.shape[1]
        return len(steps.kept)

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
        """``Q Q'Y``, the projection of Y on the span so far."""
        return (self.Q @ (self.Q.T @ self._responses)).reshape(self._shape)

    @property
    def path(self) -> NestedPath:
        """The norms and traces after each column so far."""
        sizes = np.searchsorted(self._kept, np.arange(self._appended + 1))
        norm2, trace = (running_total(np.concatenate(steps))[sizes] for steps in (self._gains, self._traces))
        return NestedPath(sizes, norm2[:, 0] if len(self._shape) == 1 else norm2, trace)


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
