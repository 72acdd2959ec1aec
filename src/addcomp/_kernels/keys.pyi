from typing import Any

import numpy as np
from numpy.typing import NDArray

from addcomp.arrays import Codes, Floats

def mix(keys: NDArray[np.uint64], column: NDArray[Any]) -> None: ...
def places(ordered: NDArray[np.uint64], keys: NDArray[np.uint64]) -> Codes: ...
def group_tallies(groups: Codes, count: int, weights: Floats, scores: Floats) -> Floats: ...
