"""The matrix P in each of its forms. Selection needs only PP', so none is ever expanded."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import isqrt
from typing import Any, ClassVar, TypeAlias

import numpy as np

from addcomp.arrays import Floats, Indices
from addcomp.errors import AddcompError, AddcompWarning
from addcomp.framework.arguments import columns, finite
from addcomp.linear_algebra import gram_root
from addcomp.tolerances import ROUNDING

BLOCK_VALUES = 1 << 20
"""Values in one block of vectors given to an operator: 8 MB, wide enough to hide the cost of the call."""

EXACT_TRACE_ROWS = 4096
"""Rows up to which an operator's Tr(P'P) is summed exactly, at the cost of one product a row."""

PROBES = 400
"""Random sign vectors used beyond: their error is at most a twentieth of the noise's own in |P eps|**2."""


@dataclass(frozen=True)
class Axes:
    """On these m `rows`, PP' is ``U diag(scales**2) U'``, with orthonormal `directions` U (m, r)."""

    rows: Indices | slice
    directions: Floats
    scales: Floats


@dataclass(frozen=True)
class Diagonal:
    """P is diagonal, and PP' has these `variances` (n,) on its diagonal."""

    variances: Floats

    @property
    def rows(self) -> int:
        """The length of Y."""
        return len(self.variances)

    @property
    def total(self) -> float:
        """Tr(P'P)."""
        return float(self.variances.sum())

    @property
    def rank(self) -> int:
        """The dimension of the image of P."""
        return int(np.count_nonzero(self.variances))

    @property
    def concentration(self) -> float:
        """``Tr((PP')**2) / Tr(PP')**2``."""
        return float(np.square(self.variances / self.total).sum())

    @cached_property
    def kernel_form(self) -> tuple[Floats | None, None]:
        """The variances and the factor that the QR kernel takes; the identity needs neither."""
        return None if np.all(self.variances == 1) else self.variances, None

    def axes(self, most: int) -> Axes:
        """Return the principal axes of the noise on at `most` this many of the noisy rows."""
        rows = _sample(self.variances, most)
        return Axes(rows, np.eye(len(rows)), np.sqrt(self.variances[rows]))

    def outside(self, vectors: Floats) -> Floats:
        """Return the part of each column that is orthogonal to the image of P."""
        outside: Floats = vectors * (self.variances == 0)[:, None]
        return outside


@dataclass(frozen=True)
class Factored:
    """PP' is ``factor @ factor.T``, with `factor` (n, r): P is dense, or of low rank."""

    factor: Floats

    @property
    def rows(self) -> int:
        """The length of Y."""
        return len(self.factor)

    @cached_property
    def total(self) -> float:
        """Tr(P'P)."""
        return float(np.einsum("ij,ij->", self.factor, self.factor))

    @property
    def rank(self) -> int:
        """The dimension of the image of P."""
        return len(self._axes.scales)

    @property
    def concentration(self) -> float:
        """``Tr((PP')**2) / Tr(PP')**2``."""
        return Diagonal(self._axes.scales**2).concentration

    @cached_property
    def kernel_form(self) -> tuple[None, Floats]:
        """The variances and the factor that the QR kernel takes."""
        return None, np.ascontiguousarray(self.factor)

    def axes(self, most: int) -> Axes:
        """Return the principal axes of the noise on all rows, since finding the image has paid for them."""
        return self._axes

    def outside(self, vectors: Floats) -> Floats:
        """Return ``(I - UU') vectors``, the part of each column that is orthogonal to the image U of P."""
        if self.rank == self.rows:
            return np.zeros_like(vectors)
        image = self._axes.directions
        return vectors - image @ (image.T @ vectors)

    def seen_through(self, carrier: Any) -> Floats:
        """Return F (m, at most m) with ``FF' = carrier' PP' carrier``, for `carrier` (n, m)."""
        factor: Floats = carrier.T @ self.factor
        return factor if factor.shape[1] <= len(factor) else np.linalg.qr(factor.T, mode="r").T

    @cached_property
    def _axes(self) -> Axes:
        directions, scales, _ = np.linalg.svd(self.factor, full_matrices=False)
        rank = np.count_nonzero(scales > ROUNDING * scales.max(initial=0))
        return Axes(slice(None), directions[:, :rank], scales[:rank])


@dataclass(frozen=True)
class Operator:
    """P is a sparse matrix or a LinearOperator, used only through its products with vectors."""

    matrix: Any
    kernel_form: ClassVar[tuple[None, None]] = None, None

    @property
    def rows(self) -> int:
        """The length of Y."""
        return int(self.matrix.shape[0])

    @cached_property
    def total(self) -> float:
        """Tr(P'P). For a LinearOperator beyond `EXACT_TRACE_ROWS` it is Hutchinson's estimate."""
        if hasattr(self.matrix, "tocsr"):
            return float(self.matrix.power(2).sum())
        if self.rows > EXACT_TRACE_ROWS:
            return float(sum(self.traces(block).sum() for block in self._signs(PROBES)) / PROBES)
        units = (np.eye(self.rows, part.stop - part.start, -part.start) for part in self._blocks(self.rows))
        return float(sum(self.traces(block).sum() for block in units))

    @property
    def rank(self) -> int:
        """An upper bound on the dimension of the image of P."""
        return int(min(self.matrix.shape))

    @property
    def concentration(self) -> float:
        """``Tr((PP')**2) / Tr(PP')**2``, roughly: the numerator is the mean of ``|PP'z|**2`` over a few z."""
        count = isqrt(PROBES)
        products = (self.matrix @ self._adjoint(block) / self.total for block in self._signs(count))
        return float(sum(np.square(block).sum() for block in products) / count)

    def axes(self, most: int) -> Axes:
        """Return the principal axes of the noise on at `most` this many of the noisy rows."""
        from scipy.sparse import eye_array

        rows = _sample(self.matrix @ np.random.default_rng(0).standard_normal(self.matrix.shape[1]), most)
        factor = self.seen_through(eye_array(self.rows, format="csc")[:, rows])
        return replace(Factored(factor).axes(most), rows=rows)

    def traces(self, vectors: Floats) -> Floats:
        """Return ``|P'q|**2`` for each column q."""
        traces = np.empty(vectors.shape[1])
        for part in self._blocks(len(traces)):
            products = self._adjoint(vectors[:, part])
            traces[part] = np.einsum("ij,ij->j", products, products)
        return traces

    def outside(self, vectors: Floats) -> Floats:
        """Return the part of each column that is orthogonal to the image of P."""
        if not self._singular:
            return np.zeros_like(vectors)
        return np.column_stack([self._residual(vector) for vector in vectors.T])

    def seen_through(self, carrier: Any) -> Floats:
        """Return F (m, rank) with ``FF' = carrier' PP' carrier``, for a sparse `carrier` (n, m)."""
        blocks = (carrier[:, part].toarray() for part in self._blocks(carrier.shape[1]))
        covariance = np.hstack([carrier.T @ (self.matrix @ self._adjoint(block)) for block in blocks])
        # As correlations, a small variance is not mistaken for the rounding error of a large one.
        scales = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
        factor: Floats = (gram_root(covariance / scales / scales[:, None])[0] * scales).T
        return factor

    @cached_property
    def _singular(self) -> bool:
        """A random vector lies in the image only if the image is everything."""
        return bool(self._residual(np.random.default_rng(0).standard_normal(self.rows)).any())

    def _residual(self, vector: Floats) -> Floats:
        """Return ``vector - P x`` for the least-squares x, or zeros if P x can equal `vector`."""
        from scipy.sparse.linalg import lsqr

        # Exact arithmetic would end within n steps; rounding needs many more, and a large n a ceiling.
        limit = min(20 * self.rows, 5000)
        solution, stop = lsqr(self.matrix, vector, atol=ROUNDING, btol=ROUNDING, conlim=0, iter_lim=limit)[:2]
        # LSQR stops with 0, 2 or 5 at a least-squares solution, and with 1 or 4 at an exact one.
        if stop in (0, 2, 5):
            residual: Floats = vector - self.matrix @ solution
            return residual
        if stop not in (1, 4):
            message = "P is too ill-conditioned for its image to be found, so all of Y is taken as noisy."
            warnings.warn(message, AddcompWarning, stacklevel=2)
        return np.zeros_like(vector)

    def _signs(self, count: int) -> Iterator[Floats]:
        """Yield `count` fixed vectors z of random signs, in blocks. The mean of ``z'Az`` estimates Tr(A)."""
        rng = np.random.default_rng(0)
        for part in self._blocks(count):
            yield np.sign(rng.random((self.rows, part.stop - part.start)) - 0.5)

    def _adjoint(self, vectors: Floats) -> Floats:
        return finite(self.matrix.T @ vectors, "The product of P' with a vector", axes=(2,))

    def _blocks(self, count: int) -> list[slice]:
        width = max(BLOCK_VALUES // max(self.matrix.shape), 1)
        return [slice(start, min(start + width, count)) for start in range(0, count, width)]


NoiseMatrix: TypeAlias = Diagonal | Factored | Operator


def as_noise(P: Any, rows: int) -> NoiseMatrix:
    """Check P, in any of its public forms, against the number of `rows` of Y."""
    if P is None:
        return Diagonal(np.ones(rows))
    P = getattr(P, "factors", P)
    if isinstance(P, tuple):
        return _low_rank(P, rows)
    if hasattr(P, "tocsr") or hasattr(P, "rmatvec"):
        return _operator(P, rows)
    array = finite(P, "P", axes=(1, 2), rows=rows)
    return Diagonal(array**2) if array.ndim == 1 else Factored(array)


def _low_rank(pair: tuple[Any, ...], rows: int) -> Factored:
    """Return ``A R'``, where ``B = QR``: it has the same PP' as ``P = A B'``."""
    if len(pair) != 2:
        raise AddcompError(f"A tuple for P must be a pair (A, B) with P = A B', but has {len(pair)} items.")
    left, right = columns(pair[0], "The first factor of P", rows), columns(pair[1], "The second factor of P")
    if left.shape[1] != right.shape[1]:
        raise AddcompError(f"P = A B' needs equally many columns, but A is {left.shape} and B {right.shape}.")
    return Factored(left @ np.linalg.qr(right, mode="r").T)


def _operator(P: Any, rows: int) -> Operator | Diagonal:
    if len(P.shape) != 2 or P.shape[0] != rows or np.dtype(P.dtype).kind == "c":
        raise AddcompError(f"P must be a real matrix with {rows} rows, but is {P.dtype} of shape {P.shape}.")
    noise = Operator(P.tocsr().astype(np.float64) if hasattr(P, "tocsr") else P)
    try:
        finite(noise.matrix.T @ np.ones(rows), "P", axes=(1,))
    except NotImplementedError:
        raise AddcompError("The trace needs products with P'. Give the LinearOperator an rmatvec.") from None
    if hasattr(P, "tocsr") and np.bincount(noise.matrix.indices).max(initial=0) <= 1:
        # No two rows share a column, so they are independent.
        return Diagonal(noise.matrix.power(2) @ np.ones(P.shape[1]))
    return noise


def _sample(values: Floats, most: int) -> Indices:
    """Return the positions of the nonzero `values`, or a fixed random choice of `most` of them."""
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(values))[:most])
