"""R in both directions. `bridge` answers the R package; `compare` and `expose` start R through rpy2."""

from addcomp.r.comparison import Comparison, compare
from addcomp.r.embedded import expose

__all__ = ["Comparison", "compare", "expose"]
