"""The terms of a model, as the numerical stages see them: positions in `Rows`, and labels."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Smooth:
    """A smooth function of one or two numeric variables.

    Attributes
    ----------
    label : str
        The term as the user typed it.
    variables : tuple of int
        Positions in ``Rows.numeric``.
    by : int or None
        Position in ``Rows.codes`` of a factor with one curve a level. Its main effect is always
        among the parametric terms.
    k : int or None
        Upper limit on the dimension, the constant included, as in mgcv. For two variables it
        applies to each margin.
    df : int or None
        Fixed dimension without the constant: the term is neither shrunk nor selected.
    period : (float, float) or None
        Start and end of the cycle.
    jumps, kinks : tuple of float
        Increasing places at which the curve may jump, and at which its slope may.
    """

    label: str
    variables: tuple[int, ...]
    by: int | None = None
    k: int | None = None
    df: int | None = None
    period: tuple[float, float] | None = None
    jumps: tuple[float, ...] = ()
    kinks: tuple[float, ...] = ()


@dataclass(frozen=True)
class Parametric:
    """A linear term, a factor, or a slope for each level of a factor.

    A row has one non-zero entry, ``numeric[value]`` (1 without a value), in the column of its
    level (the only column without a factor). An interaction is a product of values, and a
    crossing of factors, made by the input stage.

    Attributes
    ----------
    label : str
        The term as the user typed it.
    value, factor : int or None
        Positions in ``Rows.numeric`` and ``Rows.codes``.
    kept : tuple of int
        The levels that have a coefficient under treatment contrasts; ``(0,)`` without a factor.
    names : tuple of str
        The name of each of these coefficients.
    """

    label: str
    value: int | None
    factor: int | None
    kept: tuple[int, ...]
    names: tuple[str, ...]


INTERCEPT = Parametric("(Intercept)", None, None, (0,), ("(Intercept)",))


@dataclass(frozen=True)
class Random:
    """Normal effects of the `columns` for each level of a `factor`, with a covariance matrix of any form."""

    label: str
    factor: int
    columns: tuple[Parametric, ...]


@dataclass(frozen=True)
class Terms:
    """All terms of a model. The constant is implied.

    Attributes
    ----------
    target : Smooth
        The component to estimate, of one variable.
    smooths, parametric : tuple
        The nuisance terms.
    absorbed : tuple of int
        Positions in ``Rows.codes`` of the factors whose fixed effects take no columns.
    random : tuple of Random
        The random effects, which take none either.
    numeric_labels, factor_labels : tuple of str
        What each entry of ``Rows.numeric`` and ``Rows.codes`` holds, as typed: ``log(x)``.
    levels : tuple of tuple of str
        The level names of each entry of ``Rows.codes``. Every level occurs in the rows.
    """

    target: Smooth
    smooths: tuple[Smooth, ...]
    parametric: tuple[Parametric, ...]
    absorbed: tuple[int, ...]
    numeric_labels: tuple[str, ...]
    factor_labels: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]
    random: tuple[Random, ...] = ()

    @property
    def grouped(self) -> bool:
        """Whether any term is absorbed or random."""
        return bool(self.absorbed or self.random)

    @property
    def absorbed_label(self) -> str:
        """The absorbed factors as typed; empty without any."""
        return " + ".join(self.factor_labels[factor] for factor in self.absorbed)

    @property
    def absorbed_levels(self) -> int:
        """The number of levels of all absorbed factors."""
        return sum(len(self.levels[factor]) for factor in self.absorbed)

    @property
    def only_random(self) -> set[int]:
        """The factors that do nothing but group random effects, so that new data may have new levels."""
        columns = (*self.parametric, *(column for term in self.random for column in term.columns))
        fixed = {*self.absorbed, *(term.by for term in (self.target, *self.smooths))}
        unused = set(range(len(self.levels))) - fixed
        return unused - {column.factor for column in columns} if self.random else set()

    @property
    def as_typed(self) -> tuple[Smooth, ...]:
        """All the smooth terms, with the target back among the others as its variable places it."""
        place = sum(max(term.variables) < self.target.variables[0] for term in self.smooths)
        return (*self.smooths[:place], self.target, *self.smooths[place:])
