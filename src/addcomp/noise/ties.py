"""Noise that is shared by rows with the same exposure, or with the same values of every variable."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from addcomp._kernels.keys import group_tallies, lowest_distinct, mix, places
from addcomp._kernels.moments import SUBCELLS
from addcomp.arrays import Codes, Floats
from addcomp.design.layout import Layout
from addcomp.design.overview import Overview
from addcomp.inputs.rows import Rows, Source
from addcomp.moments.gram import Residuals, weighted_gram
from addcomp.moments.groups import RowScale, outer_sum
from addcomp.noise.clustered import cluster_sums
from addcomp.noise.pairs import GroupTallies
from addcomp.noise.shared import Parts, Shared
from addcomp.projection.adjustment import Adjustment
from addcomp.projection.joint import Joint
from addcomp.projection.slow import shrinkable
from addcomp.tolerances import NEGLIGIBLE, TINY

Keys = NDArray[np.uint64]

MOST_GROUPS = 1 << 13
"""Of more groups, those with the lowest keys stand for all. Their variance is then good to 2%."""

FEWEST_GROUPS = 20
"""Among fewer values, a group's own error cannot be told from the curve."""

EVIDENCE, MATERIAL = 2.0, 1.1
"""The z statistic, and the factor on a mean's variance, from which shared noise is allowed for."""

CURVE_SHARE = 0.25
"""Degrees of freedom that a curve may have for each value of x. With more it hides the groups' noise."""


@dataclass(frozen=True)
class Key:
    """A hash of some `numeric` variables and factor `codes`, which is the same where they all are."""

    numeric: tuple[int, ...]
    codes: tuple[int, ...]

    def groups(self, rows: Rows, lowest: Keys | None = None) -> tuple[Keys, Codes]:
        """Return the `lowest` keys, by default those of the `rows`, and each row's place among them."""
        tied = rows.tied(self.numeric[0]) if (len(self.numeric), len(self.codes)) == (1, 0) else None
        columns: list[Floats | Codes] = [rows.numeric[variable] for variable in self.numeric]
        columns += [rows.codes[factor] for factor in self.codes]
        keys = np.zeros(len(rows if tied is None else tied.values), dtype=np.uint64)
        for column in columns if tied is None else [tied.values]:
            mix(keys, column)
        lowest = lowest_distinct(keys, MOST_GROUPS) if lowest is None else lowest
        return lowest, places(lowest, keys) if tied is None else places(lowest, keys).take(tied.codes)


@dataclass(frozen=True)
class _Sample:
    """The groups with the lowest `keys`, which are all unless `MOST_GROUPS` is reached, and their tallies."""

    keys: Keys
    table: Floats

    @classmethod
    def of(cls, keys: list[Key], layout: Layout, residuals: Residuals, rows: Rows) -> "_Samples":
        weights, scores = layout.weights(rows), residuals.scores(layout, rows)

        def sample(key: Key) -> "_Sample":
            lowest, groups = key.groups(rows)
            return cls(lowest, group_tallies(groups, len(lowest), weights, scores))

        return _Samples(tuple(map(sample, keys)))

    def __add__(self, other: "_Sample") -> "_Sample":
        both = np.append(self.keys, other.keys)
        place = places(keys := lowest_distinct(both, MOST_GROUPS), both).astype(np.intp)
        table = np.array([np.bincount(place, sums) for sums in np.hstack([self.table, other.table])])
        return _Sample(keys, table[:, : len(keys)])

    @property
    def fraction(self) -> float:
        return 1.0 if len(self.keys) < MOST_GROUPS else float(self.keys[-1]) / 2.0**64


@dataclass(frozen=True)
class _Samples:
    samples: tuple[_Sample, ...]

    def __add__(self, other: "_Samples") -> "_Samples":
        return _Samples(tuple(a + b for a, b in zip(self.samples, other.samples, strict=True)))


@dataclass(frozen=True)
class Ties(Shared):
    """A part that is shared within the groups of a `key`, which are what `name` says.

    `own` and `shared` are the variances by the method of moments, and `size` is a row's group's mean size.
    """

    key: Key
    name: str
    sample: _Sample
    own: float
    shared: float
    size: float

    @property
    def count(self) -> int:
        """The number of groups; an estimate if they were sampled."""
        return round(len(self.sample.keys) / self.sample.fraction)

    def along(self, adjustment: Adjustment) -> Literal["groups"] | None:
        """Return "groups" if they are hardly finer than the values of the target."""
        plain = len(self.key.numeric) == 1 and len(self.key.codes) <= (
            adjustment.layout.terms.target.by is not None
        )
        filled = np.count_nonzero(adjustment.profile.tallies[0])
        return "groups" if plain or self.count <= 2 * filled else None

    def groups(self, rows: Rows) -> Codes:
        """Return each row's group. The rows outside the sample are in one more."""
        return self.key.groups(rows, self.sample.keys)[1]

    def parts(self, adjustment: Adjustment) -> Parts:
        """Return the variances, with Satterthwaite's degrees of freedom for that of a group's mean."""
        between = max(self.count - adjustment.joint.leverage.sum(), self.count / 4)
        weight = self.shared * self.size / (self.own + self.shared * self.size)
        return Parts(self.own, self.shared, min(between / (weight**2 + TINY), adjustment.joint.spare))

    def products(self, source: Source, adjustment: Adjustment, scale: RowScale) -> Floats:
        """Return the sum of s s' over the groups' sums s.

        Rows that agree in every variable have one row b of the design, so ``s s'`` is a multiple of ``b b'``.
        """
        plain = adjustment.moments.absorbed is None and adjustment.moments.risk_sets is None
        if self.key == _every(adjustment.layout) and plain:
            by_group = partial(self._by_group, scale)
            return weighted_gram(source, adjustment.layout, adjustment.moments, by_group, response=False)
        sums = cluster_sums(source, adjustment.layout, adjustment.moments, scale, self.groups)[0]
        sums = sums[: len(self.sample.keys)]
        return outer_sum(source, sums, np.full(len(sums), 1 / self.sample.fraction))

    def _by_group(self, scale: RowScale, layout: Layout, rows: Rows) -> Floats:
        """Return each row's `scale` times its group's sum of it. In a group, scales are as the weights."""
        weights = np.append(GroupTallies(*self.sample.table).weight / self.sample.fraction, 0)
        return np.asarray(
            scale(layout, rows) ** 2 * weights[self.groups(rows)] / (layout.weights(rows) + TINY)
        )

    def blur(self, source: Source, adjustment: Adjustment, products: Floats) -> list[Floats]:
        """Return the mean weight of a row's group in each sub-cell, since no group lies in two."""
        sums = source.total(partial(self._group_weights, adjustment.layout), "groups")
        return list((sums / (adjustment.profile.tallies[1] + TINY)).reshape(len(adjustment.tallies), -1))

    def _group_weights(self, layout: Layout, rows: Rows) -> Floats:
        sizes = np.append(GroupTallies(*self.sample.table).weight, self.size)[self.groups(rows)]
        subcells = layout.basis.cells * SUBCELLS * len(layout.curve_slices)
        return np.asarray(
            np.bincount(layout.design(rows).subcells(), sizes * layout.weights(rows), subcells), np.float64
        )

    def describe(self, share: float) -> str:
        """Name the groups."""
        about = "about " * (self.sample.fraction < 1)
        return (
            f"{share:.1%} of the variance is shared in {about}{self.count:,} groups of rows with {self.name}"
        )


def tied_groups(source: Source, adjustment: Adjustment, overview: Overview) -> Iterator[Ties]:
    """Yield each grouping by ties whose residuals are more alike than chance makes them."""
    layout, terms = adjustment.layout, adjustment.layout.terms
    (x,), by, curves = terms.target.variables, terms.target.by, len(layout.curve_slices)
    values = overview.marginals[x, terms.target.period].unique
    if values > overview.rows / MATERIAL:
        return
    joint = _stiffer(adjustment, int(CURVE_SHARE * max(values, FEWEST_GROUPS)))
    candidates = {_every(layout): ("all the same values", joint.leverage.sum())}
    if values >= FEWEST_GROUPS:
        own = joint.leverage[joint.columns.nuisance_size :].sum() + curves
        candidates[Key((x,), () if by is None else (by,))] = f"the same {terms.numeric_labels[x]}", own
    residuals = Residuals.of(joint.columns.to_raw(joint.coefficients), adjustment.moments)
    found = source.total(partial(_Sample.of, list(candidates), layout, residuals), "ties")
    for (key, (name, edf)), sample in zip(candidates.items(), found.samples, strict=True):
        evidence, share, size = _likeness(GroupTallies(*sample.table), joint.variance, edf * sample.fraction)
        if (
            len(sample.keys) >= FEWEST_GROUPS * curves
            and evidence > EVIDENCE
            and 1 + share * (size - 1) > MATERIAL
        ):
            parts = joint.variance * max(1 - share, NEGLIGIBLE), joint.variance * share
            yield Ties(evidence, key, name, sample, *parts, size)


def _every(layout: Layout) -> Key:
    return Key(tuple(range(len(layout.terms.numeric_labels))), tuple(range(len(layout.terms.levels))))


def _stiffer(adjustment: Adjustment, most: int) -> Joint:
    """Return the joint fit, made again on the curves' slowest columns if any uses over `most`."""
    joint, moments = adjustment.joint, adjustment.moments
    if all(joint.leverage[own].sum() <= most for own in joint.columns.curve_slices):
        return joint
    columns = shrinkable(joint.columns, moments.raw)
    kept = np.arange(len(columns)) < columns.nuisance_size
    for own, block in zip(columns.curve_slices, columns.curves, strict=True):
        kept[own] = block.frequency < most
    columns = columns.keep(kept)
    return Joint.of(columns, columns.reduce(moments.gram), joint.penalty[kept], moments.spare)


def _likeness(groups: GroupTallies, variance: float, edf: float) -> tuple[float, float, float]:
    """Return a z statistic for shared noise, its ratio to the `variance`, and the mean size of a row's group.

    As in an analysis of variance, each group's products count over its weight. With p the sum of
    ``pairs / weight``, and d the fit's `edf` times the share of tied rows, they add up to
    ``shared * p - d * (own + shared * typical weight)`` on average.
    """
    pairs = groups.pairs / groups.weight
    tied = pairs / groups.weight
    taken = edf * tied.mean()
    excess = (groups.products / groups.weight).sum() + variance * taken
    error = min((groups.variances / groups.weight**2).sum(), 2 * variance**2 * tied.sum())
    typical = float(groups.weight @ groups.weight / groups.weight.sum())  # Heavy groups have the leverage.
    left = max(pairs.sum() - taken * (typical - 1), pairs.sum() / 4)
    size = 1 + groups.pairs.sum() / groups.squared_weight.sum()
    return (
        float(excess / np.sqrt(error + TINY)),
        max(float(excess / (variance * left + TINY)), 0.0),
        float(size),
    )
