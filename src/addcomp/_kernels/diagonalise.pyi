from addcomp.arrays import Floats, Indices

def diagonalise(
    functions: Floats, weighted: Floats, norms: Floats, first: Indices, bounds: Indices, spreads: Floats
) -> tuple[Floats, Floats]: ...
