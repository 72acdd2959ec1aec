"""An orthonormal basis of the space E that holds every model."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dtrtri

from addcomp.arrays import Floats
from addcomp.design.basis import Basis
from addcomp.framework.orthonormal import gram_root, orthonormalise

NEGLIGIBLE = 1e-5
"""The root mean square on the rows below which a function of size 1 counts as unseen.

A Gram matrix holds its square, 1e-10, to about six digits.
"""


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
            # A cycle's tied coefficients are left out, so that rounding cannot untie them.
            untied = basis.cells if basis.periodic and basis.is_spline else basis.size
            free = orthonormalise(np.column_stack([basis.constant, functions])[:untied], NEGLIGIBLE**2)[0]
            free = free[np.arange(basis.size) % untied, 1:]
            reduced = free.T @ centred @ free
        if not reduced.size or reduced.diagonal().max() <= NEGLIGIBLE**2:
            return cls(basis, gram, free[:, :0], free[:, :0].T)
        root, order = gram_root(reduced, NEGLIGIBLE**2)
        seen, rest = order[: len(root)], order[len(root) :]
        span = free[:, seen] @ dtrtri(root[:, seen])[0]
        if len(rest):
            unseen = free[:, rest] - span @ root[:, rest]
            span -= unseen @ np.linalg.lstsq(_slopes(basis, unseen), _slopes(basis, span))[0]
            span = np.linalg.solve(np.linalg.cholesky(span.T @ centred @ span), span.T).T
        span -= basis.constant[:, None] * (means @ span)
        return cls(basis, gram, span, span.T @ gram)

    @property
    def dimension(self) -> int:
        """D."""
        return len(self.coordinates)


def _slopes(basis: Basis, functions: Floats) -> Floats:
    """Return columns whose sums of squares integrate the squared slopes of polygons along `functions`."""
    if basis.is_spline:
        points, values = basis.centres, functions
    else:
        nodes = (np.arange(basis.stride) + 0.5) / basis.stride
        points = (basis.edges[:-1, None] + np.diff(basis.edges)[:, None] * nodes).ravel()
        values = basis.evaluate(points, functions)
    steps = np.diff(points)
    slopes: Floats = np.diff(values, axis=0) / np.sqrt(steps / steps.max() + 1e-16)[:, None]
    return slopes
