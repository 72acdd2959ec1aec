"""The matrix P in each of its forms. Selection needs only PP', so none is ever expanded."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import orth

from addcomp.arrays import Floats
from addcomp.errors import AddcompError, AddcompWarning
from addcomp.framework.arguments import columns, finite
from addcomp.framework.orthonormal import gram_root

BLOCK_VALUES = 1 << 20
"""Values in one block of vectors given to an operator: 8 MB, wide enough to hide the cost of the call."""

EXACT_TRACE_ROWS = 4096
"""Rows up to which an operator's Tr(P'P) is summed exactly, at the cost of one product a row."""

PROBES = 400
"""Random sign vectors used beyond: their error is at most a twentieth of the noise's own in |P eps|**2."""


@dataclass(frozen=True)
class Diagonal:
    """P is diagonal, and PP' has these `variances` on its diagonal."""

    variances: Floats

    @property
    def rows(self) -> int:
        """The length of Y."""
        return len(self.variances)

    @property
    def total(self) -> float:
        """Tr(P'P)."""
        return float(self.variances.sum())

    def traces(self, vectors: Floats) -> Floats:
        """Return ``|P'q|**2`` for each column q."""
        traces: Floats = np.einsum("ij,ij,i->j", vectors, vectors, self.variances)
        return traces

    def outside(self, vectors: Floats) -> Floats:
        """Return the part of each column that is orthogonal to the image of P."""
        outside: Floats = vectors * (self.variances == 0)[:, None]
        return outside


@dataclass(frozen=True)
class Factored:
    """PP' is ``factor @ factor.T``: P is dense, or of low rank."""

    factor: Floats

    @property
    def rows(self) -> int:
        """The length of Y."""
        return len(self.factor)

    @cached_property
    def total(self) -> float:
        """Tr(P'P)."""
        return float(np.einsum("ij,ij->", self.factor, self.factor))

    def traces(self, vectors: Floats) -> Floats:
        """Return ``|P'q|**2`` for each column q."""
        return _squared_lengths(self.factor.T @ vectors)

    def outside(self, vectors: Floats) -> Floats:
        """Return the part of each column that is orthogonal to the image of P."""
        if self._image.shape[1] == self.rows:
            return np.zeros_like(vectors)
        return vectors - self._image @ (self._image.T @ vectors)

    def seen_through(self, carrier: Any) -> Floats:
        """Return a factor of the covariance of ``carrier' P eps``."""
        factor: Floats = carrier.T @ self.factor
        return factor if factor.shape[1] <= len(factor) else np.linalg.qr(factor.T, mode="r").T

    @cached_property
    def _image(self) -> Floats:
        return np.asarray(orth(self.factor, rcond=1e-12), dtype=np.float64)


@dataclass(frozen=True)
class Operator:
    """P is a sparse matrix or a LinearOperator, used only through its products with vectors."""

    matrix: Any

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
            rng = np.random.default_rng(0)
            signs = (np.sign(rng.random((self.rows, p.stop - p.start)) - 0.5) for p in self._blocks(PROBES))
            return float(sum(self.traces(block).sum() for block in signs) / PROBES)
        units = (np.eye(self.rows, part.stop - part.start, -part.start) for part in self._blocks(self.rows))
        return float(sum(self.traces(block).sum() for block in units))

    def traces(self, vectors: Floats) -> Floats:
        """Return ``|P'q|**2`` for each column q."""
        traces = np.empty(vectors.shape[1])
        for part in self._blocks(len(traces)):
            traces[part] = _squared_lengths(self._adjoint(vectors[:, part]))
        return traces

    def outside(self, vectors: Floats) -> Floats:
        """Return the part of each column that is orthogonal to the image of P."""
        if not self._singular:
            return np.zeros_like(vectors)
        return np.column_stack([self._residual(vector) for vector in vectors.T])

    def seen_through(self, carrier: Any) -> Floats:
        """Return a factor of the covariance of ``carrier' P eps``, for a sparse `carrier`."""
        blocks = (carrier[:, part].toarray() for part in self._blocks(carrier.shape[1]))
        covariance = np.hstack([carrier.T @ (self.matrix @ self._adjoint(block)) for block in blocks])
        return gram_root(covariance)[0].T

    @cached_property
    def _singular(self) -> bool:
        """A random vector lies in the image only if the image is everything."""
        return bool(self._residual(np.random.default_rng(0).standard_normal(self.rows)).any())

    def _residual(self, vector: Floats) -> Floats:
        from scipy.sparse.linalg import lsqr

        limit = min(20 * self.rows, 5000)
        solution, stop = lsqr(self.matrix, vector, atol=1e-13, btol=1e-13, conlim=0, iter_lim=limit)[:2]
        if stop in (0, 2, 5):
            residual: Floats = vector - self.matrix @ solution
            return residual
        if stop not in (1, 4):
            message = "P is too ill-conditioned for its image to be found, so all of Y is taken as noisy."
            warnings.warn(message, AddcompWarning, stacklevel=2)
        return np.zeros_like(vector)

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
    if len(pair) != 2:
        raise AddcompError(f"A tuple for P must be a pair (A, B) with P = A B', but has {len(pair)} items.")
    left, right = columns(pair[0], "The first factor of P", rows), columns(pair[1], "The second factor of P")
    if left.shape[1] != right.shape[1]:
        raise AddcompError(f"P = A B' needs equally many columns, but A is {left.shape} and B {right.shape}.")
    return Factored(left @ np.linalg.qr(right, mode="r").T)


def _operator(P: Any, rows: int) -> Operator:
    if len(P.shape) != 2 or P.shape[0] != rows or np.dtype(P.dtype).kind == "c":
        raise AddcompError(f"P must be a real matrix with {rows} rows, but is {P.dtype} of shape {P.shape}.")
    noise = Operator(P.tocsr().astype(np.float64) if hasattr(P, "tocsr") else P)
    try:
        finite(noise.matrix.T @ np.ones(rows), "P", axes=(1,))
    except NotImplementedError:
        raise AddcompError("The trace needs products with P'. Give the LinearOperator an rmatvec.") from None
    return noise


def _squared_lengths(vectors: Floats) -> Floats:
    lengths: Floats = np.einsum("ij,ij->j", vectors, vectors)
    return lengths
