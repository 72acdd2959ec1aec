"""What is reported of the other terms, as linear maps of their columns' coefficients."""

from collections import defaultdict

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.columns import Columns
from addcomp.design.layout import Layout
from addcomp.inputs.schema import Schema
from addcomp.linear_algebra import cholesky, solve


def parametric_map(layout: Layout, columns: Columns, gram: Floats) -> tuple[tuple[str, ...], Floats]:
    """Return the coefficients' names, and the matrix (names, other columns) that gives their values.

    The fit's columns are ``C = (U - H m) / s``: the user's columns U, less the indicators H of their
    levels times a centre m, over a spread s. Earlier columns span H, say ``H = C A``, and the raw
    `gram` gives A. So ``U = C (s + A m)``, and U's coefficients are ``(s + A m)^-1`` times C's.
    The intercept comes first, and lacks the centre of the response.
    """
    terms, first = layout.terms, len(layout.smooths)
    names, raw, indicators, centres, spreads = (
        ["(Intercept)"],
        [layout.constant],
        [layout.constant],
        [0.0],
        [1.0],
    )
    mains = {
        t.factor: layout.slices[first + i].start for i, t in enumerate(terms.parametric) if t.value is None
    }
    for term, units, block in zip(terms.parametric, layout.units, columns.blocks[1:], strict=False):
        name_of = dict(zip(term.kept, term.names, strict=True))
        for level in block.matrix.argmax(0).tolist():
            names.append(name_of[level])
            raw.append(block.start + level)
            indicators.append(mains[term.factor] + level if term.factor in mains else layout.constant)
            centres.append(units.centre)
            spreads.append(units.spread)
    own = slice(1 - columns.slices[0].stop, None)  # an absorbed factor has taken the constant's place
    fitted = np.array(raw[own], dtype=np.intp)
    spanning = solve(cholesky(gram[np.ix_(fitted, fitted)]), gram[np.ix_(fitted, indicators)][:, own])
    rows = np.zeros((len(names), columns.nuisance_size))
    rows[own, : len(fitted)] = np.linalg.inv(np.diag(spreads[own]) + np.triu(spanning, 1) * centres[own])
    return tuple(names), rows


def level_map(schema: Schema, layout: Layout, columns: Columns, totals: Floats) -> Floats:
    """Return `level_means` for the joint fit's other columns: shape (curves, other columns)."""
    return np.asarray(columns.from_raw(level_means(schema, layout, totals).T)[: columns.nuisance_size].T)


def level_means(schema: Schema, layout: Layout, totals: Floats) -> Floats:
    """Return the matrix (curves, raw columns) that gives the height of each curve of ``s(x, by=g)``.

    It is the weighted mean over all rows of the other terms that involve g, with g set to the curve's
    level. `totals` are the raw columns' weighted sums. A level that never meets some level of
    another factor in a term takes that term's mean over its own rows.
    """
    terms, by = layout.terms, layout.terms.target.by
    means = np.zeros((layout.levels(by), layout.size))
    if by is not None:
        level_weights = totals[layout.slices[0]].reshape(len(means), -1) @ layout.basis.constant
        for term, own in zip(terms.smooths, layout.slices[1:], strict=False):
            if term.by == by:
                pooled = totals[own].reshape(len(means), -1).sum(0) / totals[layout.constant]
                means[:, own] = np.kron(np.eye(len(means)), pooled)
        for linear, own in zip(terms.parametric, layout.parametric_slices, strict=True):
            for cells in _cells_by_partner(schema, linear.factor, by):
                at = own.start + np.array(list(cells.values()))
                if len(cells) == len(means):
                    means[list(cells), at] = totals[at].sum() / totals[layout.constant]
                else:
                    means[list(cells), at] = totals[at] / level_weights[list(cells)]
    return means


def _cells_by_partner(schema: Schema, factor: int | None, by: int) -> list[dict[int, int]]:
    """Group the levels of a `factor` that crosses `by`: each group maps a level of `by` to one of them."""
    plain, levels = len(schema.recipe.factors), schema.terms.levels[by]
    if factor == by:
        return [{level: level for level in range(len(levels))}]
    if factor is None or factor < plain or by not in (members := schema.recipe.crossings[factor - plain]):
        return []
    place = members.index(by)
    groups: dict[tuple[str, ...], dict[int, int]] = defaultdict(dict)
    for code, cell in enumerate(schema.crossed[factor - plain]):
        groups[cell[:place] + cell[place + 1 :]][levels.index(cell[place])] = code
    return list(groups.values())
