from collections.abc import Sequence

from addcomp.arrays import Codes, Floats, Indices
from addcomp.design.basis import Basis
from addcomp.inputs.tied import Tied

SUBCELLS: int
MOST_TIED_VALUES: int

def guide(edges: Floats) -> tuple[object, ...]: ...

class Design:
    def __init__(self, rows: int, terms: int) -> None: ...
    def add_smooth(
        self,
        bases: Sequence[Basis],
        variables: Sequence[Floats],
        codes: Codes | None,
        levels: int,
        tied: Tied | None = ...,
    ) -> None: ...
    def add_levels(
        self, codes: Codes, levels: int, variable: Floats | None, centre: float, scale: float
    ) -> None: ...
    def add_dense(self, variables: Sequence[tuple[Floats | None, float, float]]) -> None: ...
    def gram(
        self,
        weights: Floats,
        lagged: bool = ...,
        combination: Floats | None = ...,
        e: Floats | None = ...,
        spare: int = ...,
    ) -> Floats: ...
    def serial_gram(self, scale: Floats, links: Floats) -> Floats: ...
    def add_times(self, coefficients: Floats, out: Floats) -> None: ...
    def add_group_sums(self, groups: Codes, scale: Floats, out: Floats) -> None: ...
    def profile(
        self, weights: Floats, combination: Floats, e: Floats, other_combination: Floats, r: Floats
    ) -> tuple[list[Floats], Floats, Floats, Floats]: ...
    def subcells(self) -> Indices: ...
