"""An orthonormal basis of the space E that holds every model."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dtrtri

from addcomp.arrays import Floats
from addcomp.design.basis import Basis
from addcomp.design.cuts import last_knots
from addcomp.framework.noise import NoiseMatrix
from addcomp.framework.orthonormal import orthonormalise
from addcomp.framework.steps import Steps
from addcomp.linear_algebra import gram_root
from addcomp.tolerances import RANK

RISE_SHARE = 1e-3
"""The weight of a rise beside that of a bend, in choosing among curves that agree on the rows."""


@dataclass(frozen=True)
class Frame:
    """Centred functions `span` (basis.size, D), orthonormal under `gram`, whose total weight is 1.

    ``coordinates @ f`` gives a function f of E, less its mean, in terms of them.
    """

    basis: Basis
    gram: Floats
    span: Floats
    coordinates: Floats

    @classmethod
    def of(cls, basis: Basis, gram: Floats, functions: Floats | None) -> "Frame":
        """Return the frame of the span of `functions` (basis.size, m), or of the whole basis.

        Where the rows leave a curve open, it is given the least slope, so it runs straight across a gap.
        The frame is empty if every function is constant on the rows.
        """
        means = gram @ basis.constant
        centred = gram - means[:, None] * means
        if functions is None:
            # Centring makes one function redundant, and the first is always a part of the constant.
            free, reduced = np.eye(basis.size)[:, 1:], centred[1:, 1:]
        else:
            free = _independent(basis, functions)
            reduced = free.T @ centred @ free
        if not reduced.size or reduced.diagonal().max() <= RANK:
            return cls(basis, gram, free[:, :0], free[:, :0].T)
        span, unseen = _split_by_rows(free, reduced)
        if unseen.size:
            span = _flattest(basis, span, unseen, centred)
        span -= basis.constant[:, None] * (means @ span)
        return cls(basis, gram, span, span.T @ gram)

    @property
    def dimension(self) -> int:
        """D."""
        return len(self.coordinates)

    def steps(self, functions: Floats, noise: NoiseMatrix) -> Steps:
        """Return the QR steps through `functions` (basis.size, m) of size 1, in these coordinates.

        One that adds a mean square of at most `RANK` on the rows is skipped.
        """
        return Steps.of(self.coordinates @ functions, noise, RANK**0.5)


def _independent(basis: Basis, functions: Floats) -> Floats:
    """Return independent columns (basis.size, d) that, with the constant, span `functions`."""
    # A cycle's tied coefficients are left out, so that rounding cannot untie them.
    untied = basis.cells if basis.periodic and basis.is_spline else basis.size
    vectors = orthonormalise(np.column_stack([basis.constant, functions])[:untied], RANK)
    return vectors[np.arange(basis.size) % untied, 1:]


def _split_by_rows(functions: Floats, gram: Floats) -> tuple[Floats, Floats]:
    """Return combinations of `functions` that are orthonormal on the rows, and those that vanish there.

    With the pivoted Cholesky factor ``[R1 R2]`` of `gram`, these are ``S = F1 R1^-1`` and ``F2 - S R2``.
    """
    root, order = gram_root(gram, RANK)
    seen, rest = order[: len(root)], order[len(root) :]
    span = functions[:, seen] @ dtrtri(root[:, seen])[0]
    return span, functions[:, rest] - span @ root[:, rest]


def _flattest(basis: Basis, span: Floats, unseen: Floats, gram: Floats) -> Floats:
    """Return ``span - unseen B`` with B minimising the squared slopes, and orthonormal under `gram`."""
    span = span - unseen @ np.linalg.lstsq(_slopes(basis, unseen), _slopes(basis, span))[0]
    flattest: Floats = np.linalg.solve(np.linalg.cholesky(span.T @ gram @ span), span.T).T
    return flattest


def _slopes(basis: Basis, functions: Floats) -> Floats:
    """Return ``diff(f) / sqrt(diff(x))`` for each of `functions`: the squares integrate ``f'**2``."""
    if basis.is_spline:
        points, values = basis.centres, functions
    else:
        nodes = (np.arange(basis.stride) + 0.5) / basis.stride
        points = (basis.edges[:-1, None] + np.diff(basis.edges)[:, None] * nodes).ravel()
        values = basis.evaluate(points, functions)
    steps = np.diff(points)
    if basis.cuts:
        return _bends(basis, np.diff(values, axis=0) * (steps.max() / steps[:, None]), steps / steps.max())
    slopes: Floats = np.diff(values, axis=0) / np.sqrt(steps / steps.max() + np.finfo(float).epsneg)[:, None]
    return slopes


def _bends(basis: Basis, slopes: Floats, steps: Floats) -> Floats:
    """Return the changes of the `slopes` between the cuts, so that each side runs up to a cut as a line."""
    bends = np.diff(slopes, axis=0) / np.sqrt(steps[:-1] + steps[1:])[:, None]
    last = last_knots(basis)
    jumps = last[[order == 0 for _, order in basis.cuts]]
    # A side without rows leaves its line open too, so its rises count a little.
    rises = RISE_SHARE * slopes * steps[:, None]
    return np.vstack([np.delete(bends, np.append(last - 1, jumps - 2), axis=0), rises])
