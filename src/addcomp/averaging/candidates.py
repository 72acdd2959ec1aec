"""The posterior and the evidence of each Gaussian prior at each amplitude, in closed form.

The log-likelihood of the curve's p coefficients b is ``s'b - b'Hb / 2``, with score s and precision
H. Evidence is the marginal likelihood over that of b = 0. A prior is ``b = U t`` with ``t ~ N(0, a I)``, and
has a mean square of 1 at amplitude a = 1. With ``g = U's`` and ``V = (I / a + U'HU)^-1``, the posterior of t
is ``N(V g, V)``. The line l is the first function, with a mean square of 1, and ``q = U'Hl``. Shapes are in
terms of K priors and A amplitudes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from addcomp._kernels.tridiagonal import Tridiagonal
from addcomp.arrays import Floats
from addcomp.averaging.priors import Priors
from addcomp.linear_algebra import plus_diagonal
from addcomp.tolerances import RANK, TINY


class Functions(NamedTuple):
    """Functions as `columns` (p, M) in Fortran order, with their mean squares as `norms`."""

    columns: Floats
    norms: Floats

    @classmethod
    def of(cls, columns: Floats, mean_squares: Floats) -> "Functions":
        """Measure the `columns`. The mean square of b is ``b' mean_squares b``."""
        rows = np.ascontiguousarray(columns.T)
        # A function that hardly varies on the curve's rows must not be scaled up until rounding is its shape.
        floored = plus_diagonal(mean_squares, RANK * mean_squares.diagonal())
        return cls(rows.T, np.abs(np.einsum("ij,ij->i", rows, rows @ floored)))

    @property
    def line(self) -> Floats:
        """The first function, with a mean square of 1."""
        return np.asarray(self.columns[:, 0] / np.sqrt(self.norms[0] + TINY))

    def solved(self, priors: Priors, precision: Floats, score: Floats, amplitudes: Floats) -> Tridiagonal:
        """Return V for each of the `priors` at each of the `amplitudes`, with g and q."""
        weighted = (self.columns.T @ precision).T
        scores = np.array([score @ self.columns, self.line @ weighted])
        return Tridiagonal(
            self.columns,
            weighted,
            self.norms,
            scores,
            priors.first,
            priors.bounds,
            priors.spreads,
            amplitudes,
        )


@dataclass(frozen=True)
class Candidates:
    """Each prior alone, and around a line: ``b = c l + U t``, with a slope ``c ~ N(0, tau)``.

    Given c, t is ``N(V (g - c q), V)``. All arrays have shape (K, A).

    Attributes
    ----------
    log_evidence, edf : ndarray
        Alone: ``(g'Vg - log det(I + a U'HU)) / 2``, and the effective degrees of freedom ``tr(V U'HU)``.
    slope_variance, slope : ndarray
        ``w = 1 / (l'Hl - q'Vq + 1 / tau)``, and the mean of c, ``w (l's - q'Vg)``.
    added_evidence, added_edf : ndarray
        What the line adds: ``(slope^2 / w + log(w / tau)) / 2``, and ``1 - w (1 / tau + q'VVq / a)``.
    """

    log_evidence: Floats
    edf: Floats
    slope_variance: Floats
    slope: Floats
    added_evidence: Floats
    added_edf: Floats

    @classmethod
    def of(cls, solved: Tridiagonal, line_precision: float, line_score: float, tau: float) -> "Candidates":
        """Gather the posteriors, given ``l'Hl`` and ``l's``."""
        log_volume, edf, g_v_g, g_v_q, q_v_q, q_v_v_q = solved.sums
        w = 1 / (np.maximum(line_precision - q_v_q, 0) + 1 / tau)
        slope = w * (line_score - g_v_q)
        added_edf = np.maximum(1 - w * (1 / tau + q_v_v_q), 0)
        return cls((g_v_g - log_volume) / 2, edf, w, slope, (slope**2 / w + np.log(w / tau)) / 2, added_edf)
