from typing import TypedDict

from addcomp.arrays import Floats

RUN_ROWS: int

class Stretch(TypedDict):
    rows: float
    degrees: float
    squares: float
    mean: float
    dispersion: float

def stretch(table: Floats) -> Stretch: ...
def difference(part: Stretch, whole: Stretch) -> float: ...
def drawn_to(own: Stretch, level: float, dispersion: float) -> float: ...
def levels(table: Floats, level: float) -> Floats: ...
