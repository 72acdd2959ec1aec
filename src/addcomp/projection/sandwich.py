"""Robust and cluster-robust covariances, from the residuals of the final fit."""

import numpy as np

from addcomp.arrays import Codes, Floats
from addcomp.inputs.rows import Source
from addcomp.moments.correlation import RandomIntercepts, cluster_sums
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
        absorbed, groups = moments.absorbed, source.rows.groups
        if absorbed is not None and groups is not None and _is_nested(absorbed.codes, groups):
            spare += rows - moments.spare - 1  # as is usual, levels within clusters cost nothing
        factor = len(sums) / (len(sums) - 1) * (rows - 1) / spare
        raw = outer_sum(source, sums, np.full(len(sums), factor))
    else:
        raw = rows / spare * weighted_gram(source, layout, moments, residuals)
    # Without noise the residuals are smaller still than the rounding error of the scores.
    return columns.reduce(raw + VARIANCE_FLOOR * moments.gram)[:-1, :-1]


def _is_nested(inner: Codes, outer: Codes) -> bool:
    owner = np.empty(inner.max() + 1, dtype=np.int32)
    owner[inner] = outer
    return bool((owner[inner] == outer).all())
