"""The posterior and the evidence of each Gaussian prior at each amplitude, in closed form.

The log-likelihood of the curve's p coefficients b is ``s'b - b'Hb / 2``, with score s and precision
H. Evidence is the marginal likelihood over that of b = 0. Shapes are in terms of A amplitudes, K
priors, and the m directions of all priors together.
"""

from dataclasses import dataclass

import numpy as np

from addcomp._kernels.diagonalise import diagonalise
from addcomp.arrays import Floats, Indices
from addcomp.averaging.priors import Priors
from addcomp.tolerances import TINY


@dataclass(frozen=True)
class Directions:
    """Each prior as ``b = U t`` with ``t ~ N(0, amplitude I)``, rotated so that ``U'HU`` is diagonal.

    Attributes
    ----------
    vectors : ndarray, shape (p, m)
        U of all priors side by side. Each prior has a mean square of 1 at amplitude 1.
    precision, score : ndarray, shape (m,)
        d, the diagonal of ``U'HU``, and ``g = U's``.
    starts, prior : ndarray, shapes (K,) and (m,)
        Each prior's first direction, and each direction's prior.
    line : ndarray, shape (p,)
        l, the first function, with a mean square of 1.
    """

    vectors: Floats
    precision: Floats
    score: Floats
    starts: Indices
    prior: Indices
    line: Floats

    @classmethod
    def of(
        cls, functions: Floats, priors: Priors, mean_squares: Floats, precision: Floats, score: Floats
    ) -> "Directions":
        """Diagonalise `priors` on the columns of `functions`. A mean square is ``b' mean_squares b``."""
        functions = np.asfortranarray(functions)
        norms = np.abs(np.einsum("ij,ij->j", functions, mean_squares @ functions))
        weighted = (functions.T @ precision).T
        vectors, d = diagonalise(functions, weighted, norms, priors.first, priors.bounds, priors.spreads)
        prior = np.repeat(np.arange(len(priors.first)), np.diff(priors.bounds))
        line = functions[:, 0] / np.sqrt(norms[0] + TINY)
        return cls(vectors, d, score @ vectors, priors.bounds[:-1], prior, line)

    def by_prior(self, terms: Floats) -> Floats:
        """Sum over each prior's directions, from shape (A, m) to (A, K)."""
        return np.add.reduceat(terms, self.starts, axis=1)


@dataclass(frozen=True)
class Alone:
    """The posteriors under the priors as they are: t is ``N(v g, diag(v))``.

    Attributes
    ----------
    shrinkage, variance : ndarray, shape (A, m)
        ``1 / (1 + a d)`` at amplitude a, and ``v = a / (1 + a d)``.
    log_evidence, edf : ndarray, shape (A, K)
        ``sum(v g^2 - log(1 + a d)) / 2``, and the effective degrees of freedom ``sum(v d)``.
    """

    shrinkage: Floats
    variance: Floats
    log_evidence: Floats
    edf: Floats

    @classmethod
    def of(cls, directions: Directions, amplitudes: Floats) -> "Alone":
        """Return the posteriors at `amplitudes`, shape (A,)."""
        a, d, g = amplitudes[:, None], directions.precision, directions.score
        shrinkage = 1 / (1 + a * d)
        v = a * shrinkage
        log_evidence = directions.by_prior(v * g**2 + np.log(shrinkage)) / 2
        return cls(shrinkage, v, log_evidence, directions.by_prior(v * d))


@dataclass(frozen=True)
class AroundLine:
    """The posteriors when ``b = c l + U t``, with a slope ``c ~ N(0, tau)``: a rank-one update of `Alone`.

    Given c, t is ``N(v (g - c q), diag(v))``.

    Attributes
    ----------
    cross : ndarray, shape (m,)
        ``q = U'Hl``.
    slope_variance, slope : ndarray, shape (A, K)
        ``w = 1 / (l'Hl - sum(v q^2) + 1 / tau)``, and the mean of c, ``w (l's - sum(v q g))``.
    log_evidence : ndarray, shape (A, K)
        That of `Alone`, plus ``(slope^2 / w + log(w / tau)) / 2``.
    added_edf : ndarray, shape (A, K)
        What the line adds to the degrees of freedom, ``1 - w (1 / tau + sum(v q^2 / (1 + a d)))``.
    """

    cross: Floats
    slope_variance: Floats
    slope: Floats
    log_evidence: Floats
    added_edf: Floats

    @classmethod
    def of(
        cls, directions: Directions, alone: Alone, precision: Floats, score: Floats, tau: float
    ) -> "AroundLine":
        """Add the line to each of the posteriors `alone`."""
        line, by_prior, v = directions.line, directions.by_prior, alone.variance
        q = line @ precision @ directions.vectors
        explained = v * q**2
        w = 1 / (np.maximum(line @ precision @ line - by_prior(explained), 0) + 1 / tau)
        slope = w * (line @ score - by_prior(v * (q * directions.score)))
        log_evidence = alone.log_evidence + (slope**2 / w + np.log(w / tau)) / 2
        added_edf = 1 - w * (1 / tau + by_prior(explained * alone.shrinkage))
        return cls(q, w, slope, log_evidence, np.maximum(added_edf, 0))
