"""The price of a model, in units of ``sigma2 / n``."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from addcomp.arrays import Floats
from addcomp.errors import AddcompError
from addcomp.framework.arguments import finite, non_negative, one_of
from addcomp.tolerances import NEGLIGIBLE

THETA = 1.5
"""The default theta: near the least mean oracle ratio of nested collections in benchmarks/study.py."""

PenaltyFunction = Callable[[Floats, Floats], ArrayLike]


@dataclass(frozen=True)
class Penalty:
    """``(1 + theta + L) * trace``, or else the caller's ``function(dimension, trace)``."""

    theta: float = THETA
    function: PenaltyFunction | None = None
    assume: str = "gaussian"

    def __post_init__(self) -> None:
        object.__setattr__(self, "theta", float(non_negative(self.theta, "theta")))
        one_of(self.assume, "assume", "gaussian", "moments")
        if self.function is not None and not callable(self.function):
            raise AddcompError(f"penalty must be a function of (dimension, trace), not {self.function!r}.")

    def of(self, dimension: Floats, trace: Floats, weights: Floats | float) -> Floats:
        """Return the price of models of this `dimension` and `trace`, with `weights` L."""
        if self.function is None:
            return (1 + self.theta + weights) * trace
        price = finite(self.function(dimension.ravel(), trace.ravel()), "The penalty", axes=(0, 1))
        return non_negative(price, "The penalty", trace.size).reshape(trace.shape)

    def of_parts(self, dimension: Floats, trace: Floats, weight: float) -> Floats:
        """Return the price of the parts that the models of an exponentially large collection are made of."""
        self.allow_exponential()
        price = self.of(dimension, trace, weight)
        if self.function is not None:
            dimensions, traces = np.r_[1, 0, dimension.sum()], np.r_[0, 1, trace.sum()]
            per_dimension, per_trace, everything = self.of(dimensions, traces, weight)
            linear = per_dimension * dimension + per_trace * trace
            if not np.allclose(
                np.r_[price, everything], np.r_[linear, linear.sum()], rtol=NEGLIGIBLE, atol=0
            ):
                raise AddcompError(
                    "Subsets and partitions are searched exactly only under a penalty that adds over their "
                    "parts. Use a * dimension + b * trace, or a nested collection or a list of spaces."
                )
        return price

    def allow_exponential(self) -> None:
        """Refuse an exponentially large collection unless the noise is Gaussian."""
        if self.assume == "moments":
            raise AddcompError(
                "This collection has exponentially many models of each dimension. Under a moment condition "
                "alone the noise's tails are too heavy for any weights to pay for that many, so no oracle "
                "inequality holds. Use a nested collection or a short list, or assume='gaussian'."
            )
