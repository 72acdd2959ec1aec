"""What the arguments of `Fit.curve` ask for: a curve, on its own or with a height, or the gap between two."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from addcomp.arrays import Floats
from addcomp.errors import AddcompError
from addcomp.families.links import LOG
from addcomp.inference.uncertainty import Uncertainty
from addcomp.results.estimands import Estimand
from addcomp.results.model import Model
from addcomp.results.raw import target_numbers

SCALES = ("link", "ratio", "response")


@dataclass(frozen=True)
class Quantity:
    """Which function of a curve is wanted; `reference` holds one number."""

    derivative: int = 0
    reference: Floats | None = None
    scale: str = "link"
    main_effect: bool = False

    @classmethod
    def of(
        cls, model: Model, derivative: int, reference: Any, scale: str, main_effect: bool = False
    ) -> "Quantity":
        """Check a user's arguments."""
        if derivative not in (0, 1, 2):
            raise AddcompError(f"derivative must be 0, 1 or 2, not {derivative!r}.")
        if scale not in SCALES:
            raise AddcompError(f"scale must be one of {', '.join(map(repr, SCALES))}, not {scale!r}.")
        if scale == "ratio" and not model.family.ratio:
            raise AddcompError("scale='ratio' needs a family, such as 'binomial', 'poisson' or 'cox'.")
        if scale == "ratio" and derivative:
            raise AddcompError("A derivative is on the scale of the link. Drop scale='ratio' or derivative=.")
        if scale == "response" and model.schema.recipe.form == "Surv":
            raise AddcompError("A Cox model has no mean response. Use scale='ratio', or survival().")
        if scale == "response" and derivative == 2 and model.family.ratio:
            raise AddcompError("Under a family, a second derivative is on the scale of the link alone.")
        point = None
        if reference is not None:
            if derivative:
                raise AddcompError(
                    "A derivative does not depend on a reference value; give only one of the two."
                )
            point = target_numbers(model, reference)
            if len(point) != 1 or np.isnan(point[0]):
                raise AddcompError(f"reference must be one value of {model.target}, not {reference!r}.")
        return cls(int(derivative), point, scale, bool(main_effect))

    def expressed(self, found: Estimand) -> Estimand:
        """Return a function relative to the reference, and as a ratio if that is the scale."""
        found = found.relative_to(self.reference)
        return replace(found, link=LOG) if self.scale == "ratio" else found


def curve(model: Model, uncertainty: Uncertainty, index: int, derivative: int) -> Estimand:
    """Return the centred curve number `index`, or a derivative of it."""
    function, spread = model.curves[index].function, uncertainty.spreads[index]
    return Estimand(
        lambda x: function(x, derivative)[:, 0], lambda x: spread(x, derivative), uncertainty.degrees
    )


def with_main_effect(model: Model, uncertainty: Uncertainty, index: int) -> Estimand:
    """Return a curve plus its group's height, less the mean height of the rows' groups."""
    function, spread = model.curves[index].function, uncertainty.spreads[index]
    rows = np.array([each.counts.sum() for each in model.curves])
    contrast = (np.arange(len(rows)) == index) - rows / rows.sum()
    height, height_error = contrast @ uncertainty.offsets, contrast @ [s.offset for s in uncertainty.spreads]

    def error(x: Floats) -> Floats:
        factor = spread(x)
        factor[:, : len(height_error)] += height_error
        return factor

    return Estimand(lambda x: function(x)[:, 0] + height, error, uncertainty.degrees)


def gap(model: Model, uncertainty: Uncertainty, pair: tuple[int, int]) -> Estimand:
    """Return the first curve of `pair` less the second, with their groups' main effects."""
    (a, b), curves, spreads, offsets = pair, model.curves, uncertainty.spreads, uncertainty.offsets
    shared = len(spreads[a].offset)

    def value(x: Floats) -> Floats:
        return np.asarray((curves[a].function(x) - curves[b].function(x))[:, 0] + offsets[a] - offsets[b])

    def error(x: Floats) -> Floats:
        one, other = spreads[a](x), spreads[b](x)
        one[:, :shared] += spreads[a].offset - spreads[b].offset - other[:, :shared]
        return np.hstack([one, other[:, shared:]])

    return Estimand(value, error, uncertainty.degrees)
