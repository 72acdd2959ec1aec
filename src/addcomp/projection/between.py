"""Whether the target has another effect between the groups of a random term than within them.

A random intercept assumes that it does not, and mixes the two. As Mundlak proposed, the groups' means of the
target are added as one more column: its coefficient is the slope between groups less that within them.
"""

import numpy as np
from scipy.special import stdtr

from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.effects.design import Effect
from addcomp.effects.system import System
from addcomp.effects.variances import Equations
from addcomp.inputs.terms import INTERCEPT
from addcomp.moments.absorbed import Absorbed, Contrast
from addcomp.projection.joint import Joint
from addcomp.tolerances import NEGLIGIBLE, RANK


def contrasts(layout: Layout, absorbed: Absorbed, equations: Equations, joint: Joint) -> tuple[Contrast, ...]:
    """Test each random intercept whose groups differ in a target that also varies within them."""
    basis = layout.basis
    terms = [term for term in absorbed.effects.random if term.columns[0] == INTERCEPT and term.levels > 2]
    if not terms or basis.periodic or not (basis.is_spline or basis.stride > 1):
        return ()
    system = System.of(equations.products, absorbed.roots, absorbed.redundancy.dependent, direct=True)
    scale, found = layout.response.spread / float(np.ptp(basis.edges)), []
    for term in terms:
        means = _means(layout, absorbed, term)
        sums = equations.products.times(means)  # The column is Z times the means.
        square = means.T @ sums
        whole = (square - system.explained(sums, square[0])).item()
        cross = joint.columns.from_raw(equations.sums.T @ means - absorbed.table.T @ sums)[:, 0]
        information = whole - float(((joint.inverse_factor @ cross[:-1]) ** 2).sum())
        if information > NEGLIGIBLE * whole + RANK * square.item():
            estimate = float(cross[-1] - cross[:-1] @ joint.coefficients) / information
            se = (joint.variance / information) ** 0.5
            pvalue = float(2 * stdtr(min(term.levels - 2, joint.spare), -abs(estimate) / se))
            found.append(
                Contrast(layout.terms.factor_labels[term.factor], estimate * scale, se * scale, pvalue)
            )
    return tuple(found)


def _means(layout: Layout, absorbed: Absorbed, term: Effect) -> Floats:
    """Return the effects (effects, 1) that give each row its group's mean of the target, from 0 to 1."""
    basis, line = layout.basis, np.zeros(layout.size)
    unit = basis.interpolate(lambda x: (x[:, None] - basis.edges[0]) / np.ptp(basis.edges))
    line[layout.slices[0]] = np.tile(unit.ravel(), len(layout.curve_slices))
    assert absorbed.sums is not None
    sums, means = absorbed.sums[term.own][:: term.width], np.zeros((absorbed.effects.size, 1))
    means[term.own][:: term.width, 0] = sums @ line / sums[:, layout.constant]
    return means
