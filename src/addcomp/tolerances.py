"""The few numerical tolerances. Each is a share of the size of the quantity that it guards."""

TINY = 1e-300
"""Added to a divisor, or taken as a probability, where an exact zero would give NaN."""

ROUNDING = 1e-12
"""What survives of rounding in a sum of many products: ten thousand units in the last place."""

RANK = 1e-10
"""Share of a column's squared norm below which it is dependent: a million times the rounding error."""

NEGLIGIBLE = 1e-7
"""A share that is real, but too small to move any reported digit."""

VARIANCE_FLOOR = 1e-15
"""Rounding error of the residual variance, in units of the response's half range squared."""
