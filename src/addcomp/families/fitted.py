"""What a fit keeps of its family: plain values, which a file can hold."""

from dataclasses import dataclass

from addcomp.errors import AddcompError
from addcomp.families import FAMILIES
from addcomp.families.links import IDENTITY, Link
from addcomp.families.risk_sets import Baseline


@dataclass(frozen=True)
class FittedFamily:
    """A family's `name`, with what was estimated beside the terms.

    Attributes
    ----------
    theta : float or None
        The negative binomial's size, which is infinite for Poisson counts.
    notes : tuple of (str, str)
        Lines for the summary.
    baselines : tuple of Baseline
        For Cox, one for each stratum.
    """

    name: str = "gaussian"
    theta: float | None = None
    notes: tuple[tuple[str, str], ...] = ()
    baselines: tuple[Baseline, ...] = ()

    @property
    def link(self) -> Link:
        """The link, with its inverse and the latter's slope."""
        return FAMILIES[self.name].link if self.name in FAMILIES else IDENTITY

    @property
    def ratio(self) -> str:
        """What the exponential of the curve is called, such as "odds ratio"; empty under least squares."""
        return FAMILIES[self.name].ratio if self.name in FAMILIES else ""

    def link_label(self, response: str) -> str:
        """Return what the terms add up to, such as "log odds of y"."""
        return f"log {FAMILIES[self.name].subject} of {response}" if self.name in FAMILIES else response

    def to_scale(self, scale: str) -> Link:
        """Return the link whose inverse takes a linear predictor to a user's `scale`."""
        if scale not in ("response", "link"):
            raise AddcompError(f"scale must be 'response' or 'link', not {scale!r}.")
        return self.link if scale == "response" else IDENTITY


GAUSSIAN = FittedFamily()
