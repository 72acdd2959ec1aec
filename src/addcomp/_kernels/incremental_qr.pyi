from addcomp.arrays import Floats, Indices

def extend(
    vectors: Floats,
    size: int,
    floor: float,
    responses: Floats,
    variances: Floats | None = None,
    factor: Floats | None = None,
) -> tuple[Indices, Floats, Floats]: ...
def replay(vectors: Floats, responses: Floats) -> tuple[Floats, Floats]: ...
