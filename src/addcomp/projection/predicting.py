"""The other terms as predictions want them.

Waves that predict the exposure are left unshrunk, so that nothing of them leaks into the curve. As estimates
of their own terms they are noisy, and wild beyond the data. Once the curve is fixed they may be shrunk.
"""

from dataclasses import replace

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.columns import Columns, Kind
from addcomp.linear_algebra import submatrix
from addcomp.projection.joint import Joint
from addcomp.projection.shrinking import Shrinking


def resmoothed(joint: Joint, coefficients: Floats, variance: float) -> Floats:
    """Return the `coefficients` of all columns, with the protected terms T fitted again under shrinkage.

    Their response is ``z - B b`` for the other columns B, which keep their coefficients b. So the curve
    and the parametric terms stay as they are reported. `variance` is that of the noise.
    """
    columns = joint.columns
    protected = [index for index, block in enumerate(columns.blocks) if block.required]
    if not protected:
        return coefficients
    chosen = [i for i, block in enumerate(columns.blocks) if block.kind is Kind.CONSTANT] + protected
    own = np.concatenate([np.arange(columns.slices[i].start, columns.slices[i].stop) for i in chosen])
    response = np.append(-coefficients, 1.0)
    response[own] = 0
    products = joint.gram @ response
    gram = submatrix(joint.gram, np.append(own, len(columns)))
    gram[-1] = gram[:, -1] = np.append(products[own], products @ response)
    blocks = Columns(tuple(replace(columns.blocks[index], required=0) for index in chosen), columns.raw_size)
    result = coefficients.copy()
    result[own] = Shrinking(variance).fit(blocks, gram, round(joint.spare) + len(own)).coefficients
    return result
