"""A smooth term of two variables, as the fit of the target left it."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import stdtrit

from addcomp._kernels.moments import Design
from addcomp.arrays import Floats, Mask
from addcomp.errors import AddcompError
from addcomp.extras import require
from addcomp.inference.bands import CHUNK
from addcomp.inputs.tables import Table
from addcomp.inputs.terms import Smooth
from addcomp.results.estimands import checked_level
from addcomp.results.model import Model
from addcomp.results.state import outside, warn_beyond

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

SIDE = 60
"""Points along each side of the default grid."""

NEAR = 0.05
"""Share of each variable's range within which a point must have a sub-cell with rows, to be near the data."""

VAGUE = 5.0
"""Multiple of the median error among the rows beyond which a point would only swamp the colours."""


class Surface:
    """A term ``te(a, b)``, centred over the fitted rows. `Fit.term` gives one.

    It leaves out the main effect of a variable that has a curve of its own in the model.
    """

    def __init__(self, model: Model, term: Smooth, factor: Floats, degrees: float) -> None:
        self._model, self._term, self._degrees = model, term, degrees
        position = model.layout.smooths.index(term)
        self._bases, self._columns = model.layout.bases[position], model.layout.slices[position]
        self._factor = factor[self._columns]
        self._occupied = model.occupied[sum(len(each) == 2 for each in model.layout.bases[:position])]

    def __repr__(self) -> str:
        return f"<addcomp surface {self._term.label} in {self._model.schema.formula}>"

    @property
    def variables(self) -> tuple[str, ...]:
        """The two variables, as typed."""
        return tuple(self._model.layout.terms.numeric_labels[v] for v in self._term.variables)

    def surface(self, at: Any = None, level: float = 0.95) -> "pd.DataFrame":
        """Return the surface with pointwise intervals, on the scale of the link.

        `at` is a table with a column for each of `variables`; by default a grid over their ranges. The
        result has x and y for those two, estimate, se, lower, upper, and whether a point is near the data.
        """
        import pandas as pd

        schema, variables = self._model.schema, self._term.variables
        points = self._grid() if at is None else self._points(at)
        names = zip("xy", variables, points, strict=True)
        table: dict[str, Any] = {name: schema.from_numbers(v, values) for name, v, values in names}
        estimate, se = self._values(points)
        half = stdtrit(self._degrees, (1 + checked_level(level)) / 2) * se
        table |= {"estimate": estimate, "se": se, "lower": estimate - half, "upper": estimate + half}
        return pd.DataFrame(table | {"near_data": self._near(points, se)})

    def plot(self, ax: "Axes | None" = None, *, se: bool = False, **style: Any) -> "Axes":
        """Draw the surface, or its standard error `se`, as a map that is blank far from the data.

        `style` goes to Matplotlib's ``contourf``, such as ``cmap`` or ``levels``.
        """
        require("matplotlib")
        from addcomp.results.pages import plot_map

        x, y = self._grid()
        estimate, errors = self._values([x, y])
        shown = np.where(self._near([x, y], errors), errors if se else estimate, np.nan)
        grids = [each.reshape(SIDE, SIDE) for each in (x, y, shown)]
        return plot_map(self._model, self._term, grids, ax, style, se=se)

    def _grid(self) -> list[Floats]:
        sides = (np.linspace(basis.edges[0], basis.edges[-1], SIDE) for basis in self._bases)
        return [side.ravel() for side in np.meshgrid(*sides)]

    def _points(self, at: Any) -> list[Floats]:
        columns = Table.of(at).select(self.variables)
        schema, numeric = self._model.schema, self._model.schema.recipe.numeric
        kinds = (numeric[v].describe(schema.recipe.by_name) for v in self._term.variables)
        points = [kind.numbers(column) for kind, column in zip(kinds, columns, strict=True)]
        if not np.isfinite(points).all():
            raise AddcompError(f"The values of {' and '.join(self.variables)} in at= must all be finite.")
        pairs = zip(self.variables, points, self._bases, strict=True)
        warn_beyond(
            [name for name, x, b in pairs if not b.periodic and outside(x, b.edges[0], b.edges[-1])], 4
        )
        return points

    def _values(self, points: list[Floats]) -> Floats:
        """Return the estimates and their errors, shape (2, points)."""
        coefficients, values = self._model.others[self._columns], np.empty((2, len(points[0])))
        for start in range(0, len(points[0]), CHUNK):
            chunk = [each[start : start + CHUNK] for each in points]
            count = len(chunk[0])
            design, padded = Design(count, 1), np.zeros((count, len(coefficients) + 3))
            design.add_smooth(self._bases, chunk, None, 1)
            design.add_group_sums(np.arange(count, dtype=np.int32), np.ones(count), padded)
            errors = np.linalg.norm(padded[:, :-3] @ self._factor, axis=1)
            values[:, start : start + CHUNK] = padded[:, :-3] @ coefficients, errors
        return values

    def _near(self, points: list[Floats], errors: Floats) -> Mask:
        """Mark the points that have rows close by, and an error like that among the rows."""
        within, centres = [], []
        sides = zip(points, self._bases, self._occupied.shape, self._occupied.nonzero(), strict=True)
        for x, basis, count, filled in sides:
            edges = np.interp(np.linspace(0, basis.cells, count + 1), np.arange(basis.cells + 1), basis.edges)
            reach = NEAR * np.ptp(edges)
            within.append((edges[:-1] - reach <= x[:, None]) & (x[:, None] <= edges[1:] + reach))
            centres.append((edges[filled] + edges[filled + 1]) / 2)
        close = (within[0] @ self._occupied * within[1]).any(1)
        return np.asarray(close & (errors <= VAGUE * np.median(self._values(centres)[1])))
