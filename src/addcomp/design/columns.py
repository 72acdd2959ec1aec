"""The model's columns: each term's raw columns, recombined in order of rising frequency."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise

import numpy as np

from addcomp.arrays import Floats, Indices, Mask
from addcomp.design.basis import Basis
from addcomp.design.cuts import cut_columns
from addcomp.design.layout import Layout
from addcomp.design.overview import Overview
from addcomp.inputs.terms import Smooth

OFF_CENTRE, BULK_LINE_COLUMNS = 0.6, 5
"""A tail is long when the middle knot lies this far out, in half ranges; smaller terms keep their waves."""


class Kind(Enum):
    """What a block of columns stands for."""

    CONSTANT, PARAMETRIC, SMOOTH, CURVE = range(4)


@dataclass(frozen=True)
class Block:
    """The columns of one term, or of one level of a smooth with a curve a level.

    Attributes
    ----------
    term : int
        Position in ``Layout.slices``; the constant comes after the last.
    start : int
        The first raw column.
    matrix : ndarray
        Raw coefficients of each column.
    frequency : ndarray
        Half-cycles in each column; 0 in a line, and in all columns of a term of fixed size.
    required : int
        How many of the first columns are never shrunk or dropped, beyond those of frequency 0.
    """

    kind: Kind
    term: int
    label: str
    start: int
    matrix: Floats
    frequency: Floats
    required: int = 0

    @cached_property
    def optional(self) -> Mask:
        """Whether each column may be shrunk or dropped."""
        optional = self.frequency > 0
        optional[: self.required] = False
        return optional

    @cached_property
    def raw(self) -> slice:
        """The raw columns."""
        return slice(self.start, self.start + len(self.matrix))

    def centred_by(self, totals: Floats, constant: Floats) -> "Block":
        """Shift the columns to mean zero, given all raw columns' `totals` and the constant's coefficients."""
        means = totals[self.raw] @ self.matrix / (totals[self.raw] @ constant)
        return replace(self, matrix=self.matrix - np.outer(constant, means))


@dataclass(frozen=True)
class Columns:
    """Blocks in order of precedence, when one repeats another: constant, parametric, smooth, target."""

    blocks: tuple[Block, ...]
    raw_size: int

    @cached_property
    def slices(self) -> list[slice]:
        """The model columns of each block."""
        sizes = (len(block.frequency) for block in self.blocks)
        return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]

    @cached_property
    def frequency(self) -> Floats:
        """The frequency of each column."""
        return np.concatenate([block.frequency for block in self.blocks])

    @cached_property
    def owner(self) -> Indices:
        """The block of each column."""
        return np.repeat(np.arange(len(self.blocks)), [len(block.frequency) for block in self.blocks])

    @cached_property
    def optional(self) -> Mask:
        """Whether each column may be shrunk or dropped."""
        return np.concatenate([block.optional for block in self.blocks])

    @cached_property
    def others(self) -> tuple[Block, ...]:
        """The blocks of all terms but the target."""
        return tuple(block for block in self.blocks if block.kind is not Kind.CURVE)

    @property
    def curves(self) -> tuple[Block, ...]:
        """The target's blocks, which come last."""
        return self.blocks[len(self.others) :]

    @property
    def curve_slices(self) -> list[slice]:
        """The model columns of each curve."""
        return self.slices[len(self.others) :]

    @cached_property
    def nuisance_size(self) -> int:
        """The number of columns before the target's."""
        return int(self.curve_slices[0].start)

    def __len__(self) -> int:
        return int(self.slices[-1].stop)

    def from_raw(self, rows: Floats) -> Floats:
        """Recombine the rows of a matrix, one for each raw column; the response stays last."""
        return np.concatenate([*(block.matrix.T @ rows[block.raw] for block in self.blocks), rows[-1:]])

    def reduce(self, gram: Floats) -> Floats:
        """Return the Gram matrix of the model's columns and the response, from the raw one."""
        return self.from_raw(self.from_raw(gram).T)

    def norms(self, gram: Floats) -> Floats:
        """Return the scale of each column's rounding error: its squared norm had nothing cancelled."""
        squares = gram.diagonal()
        return np.concatenate([squares[block.raw] @ block.matrix**2 for block in self.blocks])

    def to_raw(self, coefficients: Floats) -> Floats:
        """Return the raw coefficients of a combination of the model's columns, or of several side by side."""
        raw = np.zeros((self.raw_size, *coefficients.shape[1:]))
        for block, own in zip(self.blocks, self.slices, strict=True):
            raw[block.raw] = block.matrix @ coefficients[own]
        return raw

    def keep(self, kept: Mask) -> "Columns":
        """Return the marked columns. A block may be left empty."""
        blocks = tuple(
            block
            if kept[own].all()
            else replace(
                block,
                matrix=block.matrix[:, kept[own]],
                frequency=block.frequency[kept[own]],
                required=int(kept[own][: block.required].sum()),
            )
            for block, own in zip(self.blocks, self.slices, strict=True)
        )
        return Columns(blocks, self.raw_size)


def nuisance_blocks(layout: Layout, overview: Overview, totals: Floats) -> list[Block]:
    """Return the blocks of everything but the target, given the raw columns' `totals`."""
    blocks = [
        Block(Kind.CONSTANT, len(layout.slices), "(Intercept)", layout.constant, np.ones((1, 1)), np.zeros(1))
    ]
    for i, term in enumerate(layout.terms.parametric, len(layout.smooths)):
        matrix = np.eye(layout.levels(term.factor))[:, list(term.kept)]
        blocks.append(
            Block(Kind.PARAMETRIC, i, term.label, layout.slices[i].start, matrix, np.zeros(len(term.kept)))
        )
    free = (t for t in layout.terms.smooths if (t.by, t.k, t.df, t.period) == (None,) * 4)
    curves = [term.variables[0] for term in free if len(term.variables) == 1]
    for i, smooth in enumerate(layout.terms.smooths, 1):
        matrix, frequency = smooth_columns(smooth, layout.bases[i], overview.distinct(smooth), curves)
        matrix, frequency = _with_bulk_line(smooth, layout.bases[i], matrix, frequency)
        by_level = totals[layout.slices[i]].reshape(-1, len(matrix))
        blocks += level_blocks(
            layout, Kind.SMOOTH, i, [(centred(matrix, own), frequency) for own in by_level]
        )
    return blocks


def _with_bulk_line(
    term: Smooth, bases: Sequence[Basis], matrix: Floats, frequency: Floats
) -> tuple[Floats, Floats]:
    """Put the line in the knot index in place of the fastest wave, where a long tail takes the line in x.

    The waves are in the knot index too, and would need to be many to make up the difference.
    """
    if (
        len(bases) > 1
        or bases[0].periodic
        or bases[0].cuts
        or term.df is not None
        or len(frequency) < BULK_LINE_COLUMNS
    ):
        return matrix, frequency
    if np.abs(matrix[len(matrix) // 2, 0]) < OFF_CENTRE:
        return matrix, frequency
    line = np.arange(len(matrix))[:, None] * (2 / (len(matrix) - 1)) - 1
    columns = np.concatenate([matrix[:, :1], line, matrix[:, 1:-1]], 1)
    return columns, np.concatenate([frequency[:1], [0.5], frequency[1:-1]])


def centred(matrix: Floats, totals: Floats) -> Floats:
    """Return spline coefficients shifted to mean zero, given the splines' `totals` over the rows."""
    return np.asarray(matrix - totals @ matrix / totals.sum())


def level_blocks(
    layout: Layout, kind: Kind, index: int, columns: Sequence[tuple[Floats, Floats]]
) -> list[Block]:
    """Return the blocks of smooth number `index`, given the matrix and frequencies of each level."""
    term, start = layout.smooths[index], layout.slices[index].start
    names = [""] if term.by is None else [f" [{level}]" for level in layout.terms.levels[term.by]]
    return [
        Block(kind, index, term.label + name, start + level * len(matrix), matrix, frequency)
        for level, (name, (matrix, frequency)) in enumerate(zip(names, columns, strict=True))
    ]


def smooth_columns(
    term: Smooth, bases: Sequence[Basis], distinct: Sequence[int], curves: Sequence[int] = ()
) -> tuple[Floats, Floats]:
    """Return a smooth term's columns without the constant, and their frequencies.

    A surface leaves out the main effect of a variable among `curves`, which have terms of their own.
    """
    margins = []
    for basis, count in zip(bases, distinct, strict=True):
        matrix, frequency = _waves(basis.cells, basis.periodic)
        if not basis.periodic:
            matrix = matrix.copy()
            matrix[:, 1] = _line(basis)
        if basis.cuts:
            return cut_columns(term, basis, matrix[:, 1:], frequency[1:] * (term.df is None))
        size = min(count, term.k or count, count if term.df is None else term.df + 1)
        margins.append((matrix[:, :size], frequency[:size]))
    matrix, frequency = margins[0]
    if len(margins) == 2:
        other, other_frequency = margins[1]
        bilinear = np.outer(np.arange(len(frequency)) == 1, np.arange(len(other_frequency)) == 1)
        both = np.maximum(np.hypot.outer(frequency, other_frequency), bilinear).ravel()
        order = np.argsort(both, kind="stable")
        for variable, across in zip(
            term.variables, np.divmod(np.arange(len(both)), len(other_frequency))[::-1], strict=True
        ):
            if variable in curves and term.df is None:
                order = order[(across[order] > 0) | (order == 0)]
        matrix, frequency = np.asarray(np.kron(matrix, other)[:, order], np.float64), both[order]
    return matrix[:, 1:], frequency[1:] * (term.df is None)


def wave_coordinates(basis: Basis) -> Floats:
    """Return the inverse, up to a constant, of all the `smooth_columns` of splines without a period or cuts.

    Only their line depends on the knots, so it is a rank-one update of an inverse that is kept.
    """
    inverse = _inverse_waves(basis.cells)
    line = inverse @ _line(basis)
    line[0] -= 1
    return np.asarray(inverse - line[:, None] * (inverse[0] / (1 + line[0])))


def _line(basis: Basis) -> Floats:
    """Return the spline coefficients of x, scaled to run from -1 to 1."""
    return np.asarray((basis.centres - basis.edges[0]) / (basis.edges[-1] - basis.edges[0]) * 2 - 1)


@lru_cache(maxsize=8)
def _inverse_waves(cells: int) -> Floats:
    matrix = _waves(cells, False)[0].copy()
    matrix[:, 1] = np.linspace(-1, 1, len(matrix))
    return np.asarray(np.linalg.inv(matrix)[1:])


@lru_cache(maxsize=64)
def _waves(cells: int, periodic: bool) -> tuple[Floats, Floats]:
    """Return spline coefficients that are waves in the knot index, after a constant and a line.

    A line plus sines that vanish at both ends are the eigenfunctions of the cubic smoothing
    penalty, so shrinkage and truncation both act column by column.
    """
    if periodic:
        cycles = (np.arange(cells) + 1) // 2
        phase = np.where((np.arange(cells) % 2 == 0) & (cycles > 0), np.pi / 2, 0.0)
        angle = np.outer(np.arange(cells + 3), cycles) * (2 * np.pi / cells)
        return np.cos(angle - phase), 2 * cycles.astype(np.float64)
    position = Basis.splines(np.linspace(0, 1, cells + 1)).centres
    frequency = np.maximum(np.arange(-1.0, cells + 2), 0)
    matrix = np.sin(np.pi * np.outer(position, frequency))
    matrix[:, 0] = 1
    return matrix, frequency
