"""What the fit asks of a noise model.

With B the design, w the weights and e the noise, the *scores* are ``B' (w e)``. Every estimate is a
function of them, so their covariance is all that the fit needs to know about the noise.
"""

from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike

from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.design.overview import Overview
from addcomp.inputs.rows import Source
from addcomp.inputs.terms import Terms
from addcomp.moments.gram import Moments, Residuals, weighted_gram
from addcomp.noise.correction import Correction
from addcomp.projection.adjustment import Adjustment
from addcomp.projection.correlated import Correlation
from addcomp.projection.mixed import Whitening


@dataclass(frozen=True)
class FittedNoise:
    """The noise, as it reaches the joint fit's columns.

    Attributes
    ----------
    variance : float
        Of a row of mean weight, without the share `shared` that its cluster has in common.
    local : list of ndarray
        For each curve, the noise variance in each sub-cell. Under correlated noise it is that of the
        white noise that would blur an unweighted slow curve as much.
    degrees : float
        Degrees of freedom for t and F quantiles.
    working : ndarray or None
        The modelled covariance of the scores, unless it is ``variance`` times their Gram matrix.
    robust : bool
        Whether bands and tests use the model's sandwich too.
    independent : list of ndarray or None
        `local` without any correlation, if the tests should hold it against the residuals in each sub-cell.
    beside : (float, ndarray) or None
        The share of the sandwich that counts, and the modelled covariance that is added to it.
    """

    description: str
    variance: float
    local: list[Floats]
    degrees: float
    working: Floats | None = None
    robust: bool = False
    shared: float = 0.0
    independent: list[Floats] | None = None
    beside: tuple[float, Floats] | None = None
    warning: str = ""

    @property
    def marginal(self) -> float:
        """The whole variance of a row."""
        return self.variance / (1 - self.shared)


class NoiseModel:
    """A model of the noise. The defaults suit independent rows; the fit calls the methods in this order."""

    def roles(self) -> dict[str, ArrayLike | None]:
        """Return the user's columns that become the ``groups``, ``blocks`` and ``order`` of `Rows`."""
        return {}

    def arrange(self, source: Source, terms: Terms) -> Source:
        """Return the rows in the order that the model's sums need."""
        return source

    def whitening(self, source: Source, layout: Layout, moments: Moments) -> Whitening | None:
        """Return the equations of absorbed and random effects, if this model changes them."""
        return None

    def correlation(self, source: Source, layout: Layout, moments: Moments) -> Correlation | None:
        """Return the sums with which the joint fit whitens its Gram matrix, if rows are correlated."""
        return None

    def revised(self, source: Source, adjustment: Adjustment, overview: Overview) -> "NoiseModel":
        """Return the model to go on with, now that there are residuals to look at."""
        return self

    @property
    def refits(self) -> bool:
        """Whether, as a revised model, it needs the joint fit to be made again."""
        return False

    def along(self, adjustment: Adjustment) -> Literal["groups", "time"] | None:
        """Return what it is that, as a revised model, it finds along the target, where a curve could be."""
        return None

    def fitted(self, source: Source, adjustment: Adjustment, known: float | None) -> FittedNoise:
        """Model the noise of the joint fit; `known` is the user's variance in the design's units."""
        raise NotImplementedError

    def sandwich(self, source: Source, adjustment: Adjustment, residuals: Residuals, edf: float) -> Floats:
        """Estimate the covariance of the raw columns' scores from `residuals` that have lost `edf`.

        This is HC1: ``B' diag(w e)**2 B * n / (n - edf)``.
        """
        moments = adjustment.moments
        squares = weighted_gram(source, adjustment.layout, moments, residuals.squared_scores, response=False)
        return squares * (moments.rows / max(moments.spare - edf, 1.0))

    def correction_of(
        self, source: Source, adjustment: Adjustment, residuals: Residuals, edf: float
    ) -> Correction | None:
        """Return what `sandwich` needs to hold its level in a small sample, if anything."""
        return None
