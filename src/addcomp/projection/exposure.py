"""What the other terms predict of the exposure, which decides the columns that they must keep.

The part t of the response that the other terms miss biases the curve by its product with the part of x that
they miss. Sizes chosen from the response alone do not make that small, since the curve can stand in for
whatever predicts x. So every column that predicts x is kept, unshrunk. That choice does not look at the
response, and so costs the bands and tests nothing but width.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from addcomp.arrays import Floats, Indices
from addcomp.design.basis import Basis
from addcomp.design.columns import Columns
from addcomp.design.layout import Layout
from addcomp.design.scale import Scale
from addcomp.linear_algebra import whiten
from addcomp.moments.gram import Moments, Residuals
from addcomp.projection.screening import Screened
from addcomp.tolerances import NEGLIGIBLE, TINY

PRICE = 2.0
"""The squared t statistic that a run of waves must average, as under Mallows' Cp."""

EVIDENCE = 8.0
"""What a run must gain beyond that price; a single wave needs twice as much. Noise seldom does."""

MARGIN = 1.25
"""Waves are kept up to this multiple of the last that predicts x: the next are only just too weak to show."""


@dataclass(frozen=True)
class ExposureFit:
    """The regression of the exposure on the other terms.

    Attributes
    ----------
    required : ndarray
        For each block of the other terms, how many of its first columns it must keep.
    predictive, exhausted : frozenset of int
        The terms whose waves predict x; and those whose fastest still do, so that faster ones might too.
    residuals : Residuals
        Of the exposure's score.
    explained : float
        The largest share of variance that the other terms explain, of that score or of its square.
    """

    required: Indices
    predictive: frozenset[int]
    exhausted: frozenset[int]
    residuals: Residuals
    explained: float

    @classmethod
    def of(cls, layout: Layout, moments: Moments, screened: Screened) -> "ExposureFit":
        """Regress two functions f of each curve's x on the independent columns W, slowest waves first.

        With ``L L' = W'W``, entry j of ``L^-1 W'f`` is what column j adds to the fit. Its square over the
        variance that is left at that step is a sequential F statistic.
        """
        columns, usable = screened.columns, screened.usable
        by_level = np.zeros((layout.size, len(layout.curve_slices), 2))
        for level, own in enumerate(layout.curve_slices):
            by_level[own, level] = _scores(layout.basis, moments.totals[own])
        functions, target = by_level.reshape(layout.size, -1), layout.slices[0]
        products = moments.gram[:, target] @ functions[target]
        total = np.einsum("ij,ij->j", functions, products) + TINY
        gains = whiten(screened.factor, columns.from_raw(products)[usable])
        left = np.maximum(total - (gains**2).cumsum(0), NEGLIGIBLE * total)
        statistics = (
            gains**2 / left * (moments.spare - 1 - np.arange(len(usable)))[:, None] / moments.unevenness
        )
        coefficients = np.zeros(len(columns))
        coefficients[usable] = whiten(screened.factor, gains[:, ::2].sum(1), transposed=True)
        residuals = Residuals.centred(functions[:, ::2].sum(1) - columns.to_raw(coefficients), moments)
        explained = 1 - (left / total).min(initial=1.0)
        required, exhausted = _required(columns, usable, statistics)
        predictive = frozenset(columns.others[index].term for index in np.flatnonzero(required))
        return cls(required, predictive, exhausted, residuals, float(explained))

    def protect(self, screened: Screened) -> Screened:
        """Mark the required columns, and drop those among them that repeat others."""
        if not self.required.any():
            return screened
        columns = screened.columns
        blocks = (
            replace(block, required=int(count))
            for block, count in zip(columns.others, self.required, strict=True)
        )
        marked = Columns((*blocks, *columns.curves), columns.raw_size)
        kept = marked.optional | (np.arange(len(columns)) >= columns.nuisance_size)
        kept[screened.usable] = True
        return replace(screened, columns=marked).keep(kept)


def _scores(basis: Basis, totals: Floats) -> Floats:
    """Return two centred functions of x, shape (basis.size, 2), given the basis' `totals` over the rows.

    They are the exposure's score and its square; or, round a cycle, a cosine and a sine. The score is the
    normal score, which no outlier dominates, plus the standard score with far values drawn in, which keeps
    the gap that a step in a covariate makes.
    """
    weights = totals * basis.constant
    share = (weights.cumsum() - weights / 2) / weights.sum()
    if basis.periodic:
        position = np.arange(basis.size) // basis.stride / basis.cells
        functions = np.cos(2 * np.pi * position[:, None] - [0, np.pi / 2])
    else:
        x = basis.centres if basis.is_spline else basis.edges[:-1].repeat(basis.stride)
        x = Scale.of(x, share)(x)
        x = (x - weights @ x / weights.sum()) / (np.ptp(x) or 1.0)  # so that its squares stay in range
        standard = x / np.sqrt(weights @ x**2 / weights.sum() + TINY)
        functions = (ndtri(share.clip(0.005, 0.995)) + standard)[:, None] ** [1, 2]
    return np.asarray((functions - weights @ functions / weights.sum()) * basis.constant[:, None])


def _required(columns: Columns, usable: Indices, statistics: Floats) -> tuple[Indices, frozenset[int]]:
    """Count each block's columns up to the last wave that pays its way, in a run from the first or alone."""
    by_column = np.full((columns.nuisance_size, statistics.shape[1]), PRICE)
    by_column[usable] = statistics
    evidence = EVIDENCE + 2 * np.log(statistics.shape[1] / 2)  # more curves give noise more chances
    required, exhausted = np.zeros(len(columns.others), dtype=np.intp), set()
    for index, (block, own) in enumerate(zip(columns.others, columns.slices, strict=False)):
        if waves := int(np.count_nonzero(block.optional)):
            excess = by_column[own][-waves:] - PRICE
            gains = excess.cumsum(0)
            count = (1 + gains.argmax(0))[gains.max(0) > evidence].max(initial=0)
            count = max(count, 1 + np.flatnonzero(excess.max(1) > 2 * evidence).max(initial=-1))
            required[index] = count and len(block.optional) - waves + min(int(np.ceil(MARGIN * count)), waves)
            if count and (excess[-waves // 2 :, ::2] + PRICE - 1).sum(0).max() > 3 * np.sqrt(waves):
                exhausted.add(block.term)
    return required, frozenset(exhausted)
