"""The options of ``method="select"``, and the carrier and the space that they call for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.basis import Basis
from addcomp.design.cuts import without_cuts
from addcomp.design.jumps import JUMP_KNOTS
from addcomp.design.marginal import QUANTILES, Marginal, off_the_data
from addcomp.errors import AddcompError
from addcomp.framework.arguments import one_of
from addcomp.framework.penalty import Penalty, PenaltyFunction
from addcomp.limits import MAX_CELLS
from addcomp.selection import chains
from addcomp.selection.chains import Chain
from addcomp.selection.families import (
    CompleteHaar,
    Gridded,
    Haar,
    ModelFamily,
    PiecewisePolynomials,
    Polynomials,
    Splines,
    Trigonometric,
)
from addcomp.selection.frame import Frame
from addcomp.selection.knots import guarding, guards, with_guards, with_tails
from addcomp.selection.space import Space

NAMED: dict[str, ModelFamily] = {
    "haar": Haar(),
    "polynomials": Polynomials(),
    "trigonometric": Trigonometric(),
    "splines": Splines(),
    "complete_haar": CompleteHaar(),
    "dyadic_partitions": PiecewisePolynomials(cuts="dyadic"),
    "free_partitions": PiecewisePolynomials(cuts="free"),
}

DEFAULT: tuple[ModelFamily, ...] = (Polynomials(), Splines(), Trigonometric())
DEFAULT_CYCLIC: tuple[ModelFamily, ...] = (Trigonometric(), Splines())
DEFAULT_GAPPED: tuple[ModelFamily, ...] = (Polynomials(3), Splines())
"""High degrees and frequencies swing far from the data in a wide gap."""

UNION_THETA = 2.0
"""Above the theta of one nested collection, as several compete here; from benchmarks/adaptivity.py."""

USUAL_CELLS = 256
"""The most cells chosen unasked, reached near 100,000 rows. Twice as many cost eight times the work."""


@dataclass(frozen=True, kw_only=True)
class Selection:
    """A `collection` (a family, its name, or a list for their union) and the penalty's options.

    `theta`, `penalty` and `assume` are as in `addcomp.select`.
    """

    collection: Any = None
    theta: float = UNION_THETA
    penalty: PenaltyFunction | None = None
    assume: str = "gaussian"
    _families: tuple[ModelFamily, ...] = field(init=False, repr=False)
    _penalty: Penalty = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_families", () if self.collection is None else _families(self.collection))
        object.__setattr__(self, "_penalty", Penalty(self.theta, self.penalty, self.assume))
        if any(isinstance(family, CompleteHaar | PiecewisePolynomials) for family in self._families):
            self._penalty.allow_exponential()
        if len({family.knots for family in self._families if isinstance(family, Gridded)}) > 1:
            raise AddcompError("The families of a union share their cells, so give them all the same knots=.")

    def basis(
        self,
        marginal: Marginal,
        *,
        budget: int,
        period: tuple[float, float] | None,
        df: int | None,
        edges: Floats | None,
    ) -> Basis:
        """Return one basis that holds every model, for a space E of dimension at most `budget`.

        With `df` the only model is the cubic splines of that dimension. Given `edges` are kept.
        """
        periodic = period is not None
        families = self._union(periodic) if df is None else (Splines(max(df + 1 if periodic else df - 2, 1)),)
        if all(family.smooth for family in families):
            if edges is None:
                edges = _spline_edges(marginal, families, budget, period, adapt=df is None)
            return replace(Basis.splines(edges, periodic=periodic), guards=guarding(edges, guards(marginal)))
        # The budget must pay for one cell or, since a periodic spline on one cell is constant, for two.
        affordable = (budget - 1) // 2 if periodic else budget
        degree = min(max(family.carrier_degree for family in families), affordable)
        if edges is None:
            # The rank stays below the number of distinct values, however many cells there are.
            ample = budget + 1 >= marginal.distinct and _is_exact(marginal)
            edges = _edges(marginal, families, (budget + 1) // (1 if ample else degree + 1), period)
        return Basis.piecewise(edges, degree, periodic=periodic)

    def space(self, basis: Basis, gram: Floats, *, budget: int, df: int | None) -> Space:
        """Return E and its models, given the weighted Gram matrix of `basis` on the rows."""
        total, whole = basis.constant @ gram @ basis.constant, basis
        basis = without_cuts(whole) if whole.cuts else whole
        if df is None:
            union = self._union(basis.periodic, gapped=bool(basis.guards))
            families = [_within(family, basis) for family in union]
            members = [(family, chain) for family in families for chain in family.chains(basis, budget)]
            if basis.jumps:
                members = [
                    (family, each)
                    for family, chain in members
                    for each in (chains.stepped(basis, chain), chain)
                ]
                budget += JUMP_KNOTS * len(basis.jumps)
        else:
            members = [(Splines(), _fixed(basis, min(df, budget)))]
        if whole.cuts:
            members = [(family, chains.sided(whole, basis, chain)) for family, chain in members]
            budget += JUMP_KNOTS * len(whole.cuts)
        frame, members = _frame(whole, gram / total, members, budget)
        return Space(frame.span / np.sqrt(total), frame, members, self._penalty)

    def _union(self, periodic: bool, *, gapped: bool = False) -> tuple[ModelFamily, ...]:
        return self._families or (DEFAULT_CYCLIC if periodic else DEFAULT_GAPPED if gapped else DEFAULT)


def _families(collection: Any) -> tuple[ModelFamily, ...]:
    if isinstance(collection, ModelFamily):
        return (collection,)
    if isinstance(collection, list | tuple) and collection:
        return tuple(family for member in collection for family in _families(member))
    one_of(collection, "collection, unless a family such as addcomp.Splines() or a list,", *NAMED)
    return (NAMED[collection],)


def _usual_cells(marginal: Marginal) -> int:
    """Return the power of two nearest to 4 n**(1/3), the rate that suits a curve with a bounded slope."""
    return min(4 << round(np.log2(marginal.ranks[-1]) / 3), USUAL_CELLS)


def _is_exact(marginal: Marginal) -> bool:
    """Return whether every value is so frequent that none can be missing from the summary."""
    return bool(np.diff(marginal.ranks, prepend=0).min() * QUANTILES >= marginal.ranks[-1])


def _edges(
    marginal: Marginal, families: Sequence[ModelFamily], most: int, period: tuple[float, float] | None
) -> Floats:
    """Return the edges of at most `most` cells. Only a family with knots of its own limits them."""
    gridded = [family for family in families if isinstance(family, Gridded)]
    wanted = max(family.cells_wanted(_usual_cells(marginal)) for family in gridded or families)
    cells = max(min(wanted, most if gridded else MAX_CELLS), 1)
    uniform = gridded[0].knots == "uniform" if gridded else period is not None
    if period is None:
        return marginal.uniform_edges(cells) if uniform or not gridded else marginal.quantile_edges(cells)
    if uniform:
        return off_the_data(np.linspace(*period, cells + 1))
    return np.unique(np.r_[period, marginal.quantile_edges(cells)[1:-1]])


def _spline_edges(
    marginal: Marginal,
    families: Sequence[ModelFamily],
    budget: int,
    period: tuple[float, float] | None,
    adapt: bool,
) -> Floats:
    if period is not None:
        return _edges(marginal, families, budget + 1, period)
    if not adapt:
        return _edges(marginal, families, budget - 2, period)
    # With under two values a cell, splines can swing far from the data between them.
    most = min(budget - 2, marginal.distinct // 2, MAX_CELLS)
    if not any(isinstance(family, Splines) for family in families):
        return _edges(marginal, families, most, period)
    knots = guards(marginal)
    knots = knots if knots.size < most else knots[:0]
    edges = with_guards(_edges(marginal, families, most - knots.size, period), knots)
    chosen = any(isinstance(family, Splines) and family.cells for family in families)
    return edges if chosen else with_tails(edges, marginal, most)


def _within(family: ModelFamily, basis: Basis) -> ModelFamily:
    """Lower a family's degree to the carrier's, which a small budget may have cut."""
    if basis.is_spline or family.carrier_degree < basis.stride:
        return family
    if isinstance(family, PiecewisePolynomials):
        return replace(family, degree=basis.stride - 1)
    return Haar() if basis.periodic else Polynomials(basis.stride - 1)


def _fixed(basis: Basis, df: int) -> Chain:
    if basis.periodic or basis.cells > 1:
        name = chains.spline_name(basis.cells, basis.periodic)
        return Chain(basis.fold, np.array([basis.fold.shape[1]]), [name], fills=not basis.periodic)
    chain = chains.polynomials(basis, min(df, 3))
    return Chain(chain.columns, chain.stops[-1:], chain.names[-1:])


def _frame(
    basis: Basis, gram: Floats, members: list[tuple[ModelFamily, Chain]], budget: int
) -> tuple[Frame, list[tuple[ModelFamily, Chain]]]:
    """Return the span of the models. If it exceeds `budget`, the last chains are left out."""
    filled = any(chain.fills for _, chain in members)
    frame = Frame.of(basis, gram, None if filled else np.hstack([chain.columns for _, chain in members]))
    if frame.dimension <= budget:
        return frame, members
    if len(members) == 1:
        raise AddcompError(
            f"The models span {frame.dimension} dimensions, but these rows allow {budget}. "
            "Give fewer knots or smaller spaces."
        )
    return _frame(basis, gram, members[:-1], budget)
