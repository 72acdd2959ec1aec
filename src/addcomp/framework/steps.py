"""The one way into the QR kernel for norms and traces: what each column adds to a model."""

from dataclasses import dataclass

import numpy as np

from addcomp._kernels.incremental_qr import extend, replay
from addcomp.arrays import Floats, Indices
from addcomp.framework.noise import NoiseMatrix, Operator

CACHED_VALUES = 1 << 16
"""Values of a basis that are transposed at a time: half a megabyte, which stays in the cache."""


@dataclass(frozen=True)
class Steps:
    """The orthonormal `vectors` (n, d) that the columns numbered `kept` (d,) gave.

    Vector q adds ``(q'Y)**2`` to ``|pi Y|**2``, in `gains` (d, k), and ``|P'q|**2`` to
    ``Tr(P' pi P)``, in `traces` (d,).
    """

    vectors: Floats
    kept: Indices
    gains: Floats
    traces: Floats

    @classmethod
    def of(cls, columns: Floats, noise: NoiseMatrix, floor: float = 0.0) -> "Steps":
        """Return the steps from the zero space through `columns` (n, D), before any response is known."""
        return append(np.empty(columns.shape[::-1]), 0, columns, np.empty((len(columns), 0)), noise, floor)

    def replay(self, responses: Floats) -> tuple[Floats, Floats]:
        """Return the gains (d, k) of new `responses` (n, k), and ``|Y - pi Y|**2`` (k,) at the end."""
        return replay(self.vectors.T, np.ascontiguousarray(responses))


def append(
    store: Floats, size: int, columns: Floats, responses: Floats, noise: NoiseMatrix, floor: float = 0.0
) -> Steps:
    """Extend the `size` orthonormal rows of `store` (at least size + D, n) by `columns` (n, D), in place.

    A column is skipped if it depends on the earlier ones, or adds a part no longer than `floor`.
    """
    rows, count = columns.shape
    stride = CACHED_VALUES // max(count, 1) + 1
    for start in range(0, rows, stride):
        store[size : size + count, start : start + stride] = columns[start : start + stride].T
    kept, gains, traces = extend(store[: size + count], size, floor, responses, *noise.kernel_form)
    vectors = store[size : size + len(kept)].T
    return Steps(vectors, kept, gains, noise.traces(vectors) if isinstance(noise, Operator) else traces)


def running_total(steps: Floats) -> Floats:
    """Return the sums of the first 0, 1, ... d rows of `steps` (d, ...)."""
    totals = np.zeros((len(steps) + 1, *steps.shape[1:]))
    steps.cumsum(axis=0, out=totals[1:])
    return totals
