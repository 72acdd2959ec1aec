"""What `select` returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from addcomp.arrays import Floats, Indices
from addcomp.extras import require

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Selected:
    """The selected model and its estimate. Given k responses, each field has a last axis of length k.

    Attributes
    ----------
    estimate
        The estimate of s, shaped like Y.
    model, dimension, trace
        The model's name, its dimension and its ``Tr(P' pi P)``.
    criterion
        Its ``|Y - pi Y|**2 / n + pen``.
    sigma2
        The variance, as given or estimated.
    """

    estimate: Floats = field(repr=False)
    model: str | list[str]
    dimension: int | Indices
    trace: float | Floats
    criterion: float | Floats
    sigma2: float | Floats
    _path: dict[str, Any] = field(repr=False)

    @cached_property
    def path(self) -> "pd.DataFrame":
        """The models compared for the first response: model, dimension, norm2, trace, penalty, criterion.

        Of all subsets or partitions, it lists those that are best under some multiple of the penalty.
        """
        import pandas as pd

        return pd.DataFrame(self._path)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the lack of fit, the penalty and their sum against the dimension, for the first response."""
        require("matplotlib")
        import matplotlib.pyplot as plt

        ax = plt.subplots()[1] if ax is None else ax
        best = self.path.sort_values(["dimension", "criterion"]).drop_duplicates("dimension")
        ax.plot(best.dimension, best.criterion - best.penalty, ".-", label="lack of fit")
        ax.plot(best.dimension, best.penalty, ".-", label="penalty")
        ax.plot(best.dimension, best.criterion, ".-", color="black", label="criterion")
        ax.axvline(np.ravel(self.dimension)[0], color="grey", linestyle=":", label="selected")
        ax.set(xlabel="dimension", ylabel="mean square")
        ax.legend()
        return ax


@dataclass(frozen=True, eq=False)
class Oracle:
    """The model of least `risk` ``(|s - pi s|**2 + sigma2 * trace) / n``, for a known s.

    `risks` holds the exact risk of each of the `models`: all of a nested collection or a list, in order.
    """

    risk: float
    model: str
    dimension: int
    trace: float
    models: list[str] = field(repr=False)
    risks: Floats = field(repr=False)
