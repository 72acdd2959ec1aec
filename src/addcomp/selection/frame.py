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
    def whole(cls, basis: Basis, gram: Floats) -> "Frame":
        """Return the frame of all that `basis` holds. Where the rows leave a curve open, it runs straight."""
        centred, folded = _centred_gram(basis, gram), basis.periodic and basis.is_spline
        root, order = gram_root(basis.fold.T @ centred @ basis.fold if folded else centred, NEGLIGIBLE**2)
        rank, size = root.shape
        span = np.zeros((size, rank))
        if rank:
            span[order[:rank]] = dtrtri(root[:, order[:rank]])[0]
        if 0 < rank < size - 1:
            # One unseen direction is the constant, which centring settles.
            unseen = (np.eye(size) - span @ root)[:, order[rank:-1]]
            slopes = _slopes(basis)
            span -= unseen @ np.linalg.lstsq(slopes @ unseen, slopes @ span)[0]
        if folded:
            span, root = basis.fold @ span, np.pad(root, ((0, 0), (0, basis.size - size)))
        return cls(basis, gram, _centred(basis, gram, span), root)

    @classmethod
    def spanned_by(cls, basis: Basis, gram: Floats, functions: Floats) -> "Frame":
        """Return the frame of `functions` (basis.size, m), less those that add nothing on the rows."""
        root, _ = gram_root(_centred_gram(basis, gram))
        vectors, kept = orthonormalise(root @ functions, NEGLIGIBLE)
        coordinates, functions = vectors.T @ root, functions[:, kept]
        span = np.linalg.solve((coordinates @ functions).T, functions.T).T
        return cls(basis, gram, _centred(basis, gram, span), coordinates)

    @property
    def dimension(self) -> int:
        """D."""
        return len(self.coordinates)


def _centred_gram(basis: Basis, gram: Floats) -> Floats:
    means = gram @ basis.constant
    return gram - means[:, None] * means


def _centred(basis: Basis, gram: Floats, functions: Floats) -> Floats:
    return functions - basis.constant[:, None] * (basis.constant @ gram @ functions)


def _slopes(basis: Basis) -> Floats:
    """Return S such that ``|S f|**2`` is the integral of the squared slope of a polygon through f."""
    if basis.is_spline:
        points, values = basis.centres, basis.fold
    else:
        nodes = (np.arange(basis.stride) + 0.5) / basis.stride
        points = (basis.edges[:-1, None] + np.diff(basis.edges)[:, None] * nodes).ravel()
        values = basis.evaluate(points, basis.fold)
    steps = np.diff(points)
    slopes: Floats = np.diff(values, axis=0) / np.sqrt(steps / steps.max() + 1e-16)[:, None]
    return slopes
