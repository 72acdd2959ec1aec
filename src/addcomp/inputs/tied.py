"""Variables that take few values, as most real ones do. Passes over the rows then work value by value."""

from dataclasses import dataclass

from addcomp._kernels.keys import distinct_values
from addcomp._kernels.moments import MOST_TIED_VALUES
from addcomp.arrays import Floats, Indices, SmallCodes


@dataclass(frozen=True)
class Tied:
    """A column's distinct `values` in no order, and for each row the number of its value as `codes`.

    `counts` are those of the whole column, and stay so in a part of it.
    """

    values: Floats
    counts: Floats
    codes: SmallCodes

    @classmethod
    def of(cls, column: Floats) -> "Tied | None":
        """Number a column's values in one pass, or give up at the first beyond `MOST_TIED_VALUES`."""
        found = distinct_values(column, MOST_TIED_VALUES)
        return None if found is None else cls(*found)

    def take(self, index: slice | Indices) -> "Tied":
        """Return the rows at `index`."""
        return Tied(self.values, self.counts, self.codes[index])
