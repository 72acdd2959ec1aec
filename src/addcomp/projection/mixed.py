"""The variances of random effects, found together with the smooth terms' penalties."""

from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from addcomp.arrays import Floats
from addcomp.design.columns import Columns, Kind
from addcomp.design.layout import Layout
from addcomp.effects.design import Effect
from addcomp.effects.variances import Likelihood, Optimum, Parameters
from addcomp.inputs.rows import Source
from addcomp.inputs.terms import INTERCEPT
from addcomp.moments.absorbed import Absorbed, Contrast
from addcomp.moments.gram import Moments
from addcomp.projection.joint import Joint
from addcomp.projection.screening import screen
from addcomp.projection.shrinking import Shrinking
from addcomp.projection.slow import shrinkable
from addcomp.tolerances import NEGLIGIBLE, RANK

ROUNDS = 3
"""Turns of the penalties and the variances, after which neither moves in its third digit."""

FAINT_LEVERAGE = 0.01
"""Columns that are shrunk to less keep their coefficients while the variances move."""

SLOW_COLUMNS = 3
"""The leading columns of a curve whose variances set the degrees of freedom."""


def with_variances(
    source: Source, layout: Layout, moments: Moments, columns: Columns, known: float | None = None
) -> Moments:
    """Return the `moments` at the REML variances of any random terms, in the model with these `columns`.

    The response's square loses the effects' penalty, and the spare rows their effective number. At the
    maximum that leaves the residual variance as it is, and both then describe the rows' residuals.
    """
    if not layout.terms.random:
        return moments
    # The many columns of a curve that is yet to be selected could take the groups' place.
    columns = shrinkable(columns, moments.raw) if layout.terms.target.df is None else columns
    columns = screen(columns, moments, layout.terms, Shrinking()).columns
    absorbed, raw = moments.absorbed, moments.raw
    assert absorbed is not None
    parameters = Parameters.of(absorbed.products, raw[layout.constant, layout.constant])
    values, rounds = parameters.start, ROUNDS if columns.optional.any() else 1
    joint = Shrinking().fit(columns, columns.reduce(moments.gram), moments.spare)
    for left in reversed(range(rounds)):
        likelihood, reported = _likelihood(absorbed, raw, parameters, joint, moments.spare, known)
        if left == rounds - 1:
            likelihood.check_identified(moments.rows)
        optimum = Optimum(likelihood, likelihood.improved(values)) if left else likelihood.maximum(values)
        values = optimum.values if left else optimum.best
        absorbed = absorbed.at(parameters.roots(values), raw, source.each)
        gram = raw - absorbed.explained
        joint = Shrinking().fit(columns, columns.reduce(gram), moments.spare, joint.penalty)
    residual = np.append(-columns.to_raw(joint.coefficients)[:-1], 1.0)
    penalty = sum(residual @ each @ residual for each in absorbed.penalties.values())
    spent = int(min(penalty / joint.variance, joint.spare - 1))
    gram[-1, -1] -= spent * joint.variance
    found = (_contrast(layout, absorbed, raw, joint, term, optimum) for term in absorbed.effects.random)
    degrees = max(float(optimum.degrees(reported).min()), 1.0)
    absorbed = replace(absorbed, spent=spent, degrees=degrees, contrasts=tuple(filter(None, found)))
    return replace(moments, gram=gram, spare=moments.spare - spent, absorbed=absorbed)


def _likelihood(
    absorbed: Absorbed, raw: Floats, parameters: Parameters, joint: Joint, rows: int, known: float | None
) -> tuple[Likelihood, Floats]:
    """Return the likelihood at the joint fit's penalties, and unit vectors for the reported coefficients.

    Its response is the joint fit's residual, which has the same likelihood and loses fewer digits. The
    ridge must then still be measured from zero, so the columns that have one are not subtracted.
    """
    columns, active = joint.columns, joint.leverage > FAINT_LEVERAGE
    blocks = np.array([block.kind is Kind.PARAMETRIC for block in columns.blocks])
    reported = blocks[columns.owner]
    for own in columns.curve_slices:
        reported[own][:SLOW_COLUMNS] = active[own][0] = True
    combinations = columns.from_raw(np.eye(len(raw)))
    combinations[-1] -= (joint.coefficients * (~active | ~columns.optional)) @ combinations[:-1]
    combinations = combinations[np.append(active, True)]
    assert absorbed.sums is not None
    likelihood = Likelihood(
        absorbed.products,
        absorbed.redundancy.dependent,
        parameters,
        absorbed.sums @ combinations.T,
        combinations @ raw @ combinations.T,
        (joint.penalty * columns.optional)[active],
        rows - int(np.count_nonzero(~columns.optional)),
        known,
    )
    return likelihood, np.eye(len(combinations) - 1)[:, reported[active]]


def _contrast(
    layout: Layout, absorbed: Absorbed, raw: Floats, joint: Joint, term: Effect, optimum: Optimum
) -> Contrast | None:
    """Test, as Mundlak does, whether the groups' means of the target add to the model.

    That needs a random intercept, and a target that varies both within its groups and between them.
    """
    basis = layout.basis
    if term.columns[0] != INTERCEPT or basis.periodic or not (basis.is_spline or basis.stride > 1):
        return None
    width, line = np.ptp(basis.edges), np.zeros(layout.size)
    unit = basis.interpolate(lambda x: (x[:, None] - basis.edges[0]) / width)
    line[layout.slices[0]] = np.tile(unit.ravel(), len(layout.curve_slices))
    assert absorbed.sums is not None
    sums, means = absorbed.sums[term.own][:: term.width], np.zeros((absorbed.effects.size, 1))
    means[term.own][:: term.width, 0] = sums @ line / sums[:, layout.constant]
    # The new column is Z times the means, so its sums are N times them.
    own_sums = absorbed.products.times(means)
    square = means.T @ own_sums
    cross = joint.columns.from_raw(absorbed.sums.T @ means - absorbed.table.T @ own_sums)[:, 0]
    system = optimum.likelihood.system(absorbed.roots)
    whole = (square - system.explained(own_sums, square[0])).item()
    rotated = joint.inverse_factor @ cross[:-1]
    information = float(whole - rotated @ rotated)
    spare = min(term.levels - 2, joint.spare)
    if information <= NEGLIGIBLE * whole + RANK * square.item() or spare < 1:
        return None
    estimate = (cross[-1] - cross[:-1] @ joint.coefficients) / information
    se, scale = (
        np.sqrt((optimum.likelihood.known or joint.variance) / information),
        layout.response.spread / width,
    )
    pvalue = float(2 * stdtr(spare, -abs(estimate) / se))
    return Contrast(
        layout.terms.factor_labels[term.factor], float(estimate * scale), float(se * scale), pvalue
    )
