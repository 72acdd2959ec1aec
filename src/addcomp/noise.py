"""The noise models that a user can ask for."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal, TypeAlias

from numpy.typing import ArrayLike

from addcomp.errors import AddcompError


@dataclass(frozen=True)
class Clustered:
    """Noise that may be correlated in any way within a cluster, and is independent between clusters.

    Parameters
    ----------
    by : str or array_like
        The column that holds each row's cluster, or one label a row.
    """

    by: ArrayLike


@dataclass(frozen=True)
class AR1:
    """Noise in which each row is correlated with the one before it.

    Parameters
    ----------
    order : str or array_like, optional
        The column that orders the rows, or one value a row. By default, the order of the table.
        Rows that follow each other count as one step apart.
    rho : float, optional
        The correlation of neighbours, in (-1, 1). By default it is estimated.
    series : str or array_like, optional
        Labels of separate series, whose noise is independent.
    """

    order: ArrayLike | None = None
    rho: float | None = None
    series: ArrayLike | None = None

    def __post_init__(self) -> None:
        if self.rho is not None and not (isinstance(self.rho, Real) and -1 < self.rho < 1):
            raise AddcompError(f"The AR(1) coefficient rho must lie in (-1, 1), but it is {self.rho!r}.")


Noise: TypeAlias = Literal["auto", "equal", "heteroscedastic"] | Clustered | AR1


def check_noise(noise: Noise) -> None:
    """Refuse anything that is not a noise model."""
    named = isinstance(noise, str) and noise in ("auto", "equal", "heteroscedastic")
    if not (named or isinstance(noise, Clustered | AR1)):
        raise AddcompError(
            f"noise must be 'auto', 'equal', 'heteroscedastic', Clustered(...) or AR1(...), not {noise!r}."
        )
