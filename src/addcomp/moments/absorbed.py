"""A factor that takes no columns, because the rows are centred within its levels."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from addcomp.arrays import Codes, Floats
from addcomp.design.layout import Layout
from addcomp.inputs.rows import Grouping, Rows, Source
from addcomp.moments.groups import RowScale, group_sums, outer_sum


def absorbed_codes(layout: Layout, rows: Rows) -> Codes:
    """Return each row's level of the absorbed factor."""
    assert layout.terms.absorbed is not None
    return rows.codes[layout.terms.absorbed]


@dataclass(frozen=True)
class Absorbed:
    """Each level's total `weight`, and its weighted `sums` of the raw columns B: (levels, columns).

    With D the levels' indicators and M the levels' means, the centred design is ``B - D M``.
    """

    weight: Floats
    sums: Floats

    @classmethod
    def of(cls, source: Source, layout: Layout) -> "Absorbed":
        """Sum the design over the levels."""
        sums = group_sums(source, layout, partial(absorbed_codes, layout), Layout.weights)
        return cls(sums[:, layout.constant], sums)

    def explained(self, source: Source) -> Floats:
        """Return what centring takes from the Gram matrix: ``M' diag(weight) M``."""
        return outer_sum(source, self.sums, 1 / self.weight)

    def means(self, coefficients: Floats) -> Floats:
        """Return each level's mean of a combination of the raw columns."""
        return self.sums @ coefficients / self.weight

    def centre_gram(self, source: Source, layout: Layout, gram: Floats, scale: RowScale) -> Floats:
        """Turn ``B' S B``, with S the diagonal of `scale`, into ``(B - D M)' S (B - D M)``."""
        scaled = group_sums(source, layout, partial(absorbed_codes, layout), scale)
        share = scaled[:, layout.constant] / self.weight
        cross = ((scaled - self.sums * (share / 2)[:, None]) / self.weight[:, None]).T @ self.sums
        return gram - cross - cross.T

    def centre_sums(
        self, source: Source, layout: Layout, sums: Floats, grouping: Grouping, scale: RowScale
    ) -> Floats:
        """Turn ``G' S B``, with G the indicators of other groups, into ``G' S (B - D M)``."""
        crossed = source.total(partial(_crossed, layout, grouping, scale, len(sums)), "groups")
        centred: Floats = sums - crossed.multiply(1 / self.weight).tocsr() @ self.sums
        return centred


def _crossed(layout: Layout, grouping: Grouping, scale: RowScale, groups: int, rows: Rows) -> Any:
    """Return the sparse ``G' S D``."""
    from scipy.sparse import csr_array

    places = grouping(rows), absorbed_codes(layout, rows)
    return csr_array((scale(layout, rows), places), shape=(groups, layout.levels(layout.terms.absorbed)))
