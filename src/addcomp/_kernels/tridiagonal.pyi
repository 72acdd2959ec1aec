from addcomp.arrays import Floats, Indices

class Tridiagonal:
    sums: Floats
    def __init__(
        self,
        functions: Floats,
        weighted: Floats,
        norms: Floats,
        scores: Floats,
        first: Indices,
        bounds: Indices,
        spreads: Floats,
        amplitudes: Floats,
    ) -> None: ...
    def combination(self, on_score: Floats, on_cross: Floats) -> Floats: ...
    def posteriors(self, weights: Floats) -> tuple[Floats, Floats, Floats]: ...
