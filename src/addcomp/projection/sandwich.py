"""Robust and cluster-robust covariances, from the residuals of the final fit."""

import numpy as np

from addcomp.arrays import Floats
from addcomp.inputs.rows import Source
from addcomp.linear_algebra import independent, submatrix
from addcomp.moments.correlation import RandomIntercepts, cluster_sums, nested_factors
from addcomp.moments.gram import Residuals, weighted_gram
from addcomp.moments.groups import outer_sum
from addcomp.moments.threads import InMemory
from addcomp.projection.adjustment import Adjustment
from addcomp.projection.joint import VARIANCE_FLOOR


def sandwich(source: Source, adjustment: Adjustment, coefficients: Floats, edf: float) -> Floats:
    """Return the covariance of the joint fit's columns' products with the noise: HC1, or CR1 for clusters.

    `coefficients` are the final ones, with `edf` effective parameters beside any absorbed levels.
    """
    layout, moments, columns = adjustment.layout, adjustment.moments, adjustment.joint.columns
    residuals = Residuals.of(columns.to_raw(coefficients), moments)
    rows, spare = adjustment.profile.tables[0][:, 0].sum(), max(moments.spare - edf, 1.0)
    if isinstance(moments.correlation, RandomIntercepts) and isinstance(source, InMemory):
        scores = layout.weights(source.rows) * residuals.values(layout, source.rows)
        sums = cluster_sums(source, layout, moments.absorbed, scores)[0]
        spare += _nested_parameters(adjustment, nested_factors(source.rows, layout))
        factor = len(sums) / (len(sums) - 1) * (rows - 1) / spare
        raw = outer_sum(source, sums, np.full(len(sums), factor))
    else:
        raw = rows / spare * weighted_gram(source, layout, moments, residuals)
    # Without noise the residuals are smaller still than the rounding error of the scores.
    return columns.reduce(raw + VARIANCE_FLOOR * moments.gram)[:-1, :-1]


def _nested_parameters(adjustment: Adjustment, nested: set[int]) -> int:
    """Count the effects that lie within clusters: as is usual, they cost no degree of freedom.

    They are the rank of the `nested` factors' indicators, less the constant.
    """
    layout = adjustment.layout
    terms, first = layout.terms, len(layout.smooths)
    own = [
        layout.slices[first + i]
        for i, t in enumerate(terms.parametric)
        if t.value is None and t.factor in nested
    ]
    indicators = np.concatenate([[layout.constant], *(np.arange(each.start, each.stop) for each in own)])
    moments, absorbed = adjustment.moments, terms.absorbed in nested
    gram = submatrix(moments.gram if absorbed else moments.raw, indicators)
    rank = len(independent(gram, moments.raw.diagonal()[indicators])[0])
    return rank + absorbed * layout.levels(terms.absorbed) - 1
