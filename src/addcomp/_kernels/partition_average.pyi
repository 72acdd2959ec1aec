from addcomp.arrays import Floats, Indices

class Pieces:
    def __init__(
        self,
        x: Floats,
        y: Floats,
        precision: Floats,
        starts: Indices,
        edges: Floats,
        rows: Floats,
        spread: Floats,
        fewest: float,
        fixed: list[int] = ...,
    ) -> None: ...
    def sweep(self, cuts: Floats, degrees: Floats, backward: bool) -> tuple[Floats, float]: ...
    def average(
        self, forward: Floats, backward: Floats, degrees: Floats, evidence: float
    ) -> tuple[Floats, Floats, Floats, float]: ...
    def sample(
        self, forward: Floats, degrees: Floats, numbers: Floats, first: int, curves: Floats
    ) -> None: ...
