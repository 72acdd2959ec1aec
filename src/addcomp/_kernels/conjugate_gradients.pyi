from typing import Any

from addcomp.arrays import Floats

PANEL: int

def iterate(
    plain: Any, factor: Any, scale: Floats, goal: Floats, state: Floats, squares: Floats, steps: int
) -> bool: ...
def apply(plain: Any, factor: Any, x: Floats, out: Floats) -> None: ...
def subtract(factor: Any, table: Floats, first: int, panel: Floats, transposed: bool) -> None: ...
