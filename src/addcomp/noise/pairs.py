"""Whether some scores are alike within groups, from the products of all pairs in a group."""

from typing import NamedTuple

import numpy as np

from addcomp.arrays import Floats


class GroupTallies(NamedTuple):
    """For each group, the sums of the weights w, of w**2, and of the scores u, u**2 and u**4."""

    weight: Floats
    squared_weight: Floats
    total: Floats
    squares: Floats
    fourth: Floats

    @property
    def products(self) -> Floats:
        """The sum of ``u_i u_j`` over the pairs of different rows."""
        return self.total**2 - self.squares

    @property
    def variances(self) -> Floats:
        """Its variance, given the sizes of the scores, if their signs are independent."""
        return np.maximum(2 * (self.squares**2 - self.fourth), 0)

    @property
    def pairs(self) -> Floats:
        """The sum of ``w_i w_j`` over those pairs."""
        return np.maximum(self.weight**2 - self.squared_weight, 0)
