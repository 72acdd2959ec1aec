"""What a fit keeps of its absorbed factors and random effects, beside the effects themselves."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from addcomp.arrays import Floats
from addcomp.effects.design import Effect, Effects
from addcomp.errors import AddcompError
from addcomp.inputs.recipe import counted_rows
from addcomp.inputs.rows import Rows
from addcomp.inputs.terms import Terms
from addcomp.moments.absorbed import Absorbed, Contrast

if TYPE_CHECKING:
    import pandas as pd

ESTIMABLE = 1e-6
"""Share of a null vector's largest entry by which its sum over a row's levels may miss zero."""


@dataclass(frozen=True)
class Groups:
    """Facts about the effects, in the response's units.

    Attributes
    ----------
    covariances : tuple of ndarray
        Of one level's effects, for each random term.
    redundant : int
        Absorbed levels that repeat others.
    witness : ndarray or None
        As `Redundancy.witness` gives it.
    """

    covariances: tuple[Floats, ...] = ()
    contrasts: tuple[Contrast, ...] = ()
    redundant: int = 0
    witness: Floats | None = None

    @classmethod
    def of(cls, absorbed: Absorbed | None, variance: float) -> "Groups":
        """Gather them, given the noise `variance` of a row of mean weight."""
        if absorbed is None:
            return cls()
        covariances = tuple(variance * root @ root.T for root in absorbed.roots.values())
        return cls(covariances, absorbed.contrasts, absorbed.redundancy.count, absorbed.redundancy.witness())

    def check_estimable(self, terms: Terms, rows: Rows) -> None:
        """Refuse new rows that combine levels whose effects the fitted rows do not link."""
        if self.witness is None:
            return
        effects = Effects(Effects.of(terms).fixed)
        unlinked = np.abs(effects.values(self.witness, rows)) > ESTIMABLE * np.abs(self.witness).max()
        if unlinked.any():
            first = unlinked.argmax()
            levels = (f"{t.label} {terms.levels[t.factor][t.codes(rows)[first]]!r}" for t in effects.terms)
            raise AddcompError(
                f"The absorbed effects have no known sum in {counted_rows(int(unlinked.sum()))}: no chain "
                f"of fitted rows links their levels, such as {' with '.join(levels)}. Drop those rows."
            )

    def variances(self, terms: Terms) -> "pd.DataFrame":
        """Return a row for each variance and covariance, in the order of lme4's table."""
        import pandas as pd

        rows = []
        for term, covariance in zip(Effects.of(terms).random, self.covariances, strict=True):
            group, names, sd = terms.factor_labels[term.factor], _names(term), np.sqrt(covariance.diagonal())
            rows += [(group, name, "", each**2, each, np.nan) for name, each in zip(names, sd, strict=True)]
            for i, j in zip(*np.triu_indices(term.width, 1), strict=True):
                correlation = covariance[i, j] / (sd[i] * sd[j]) if sd[i] * sd[j] else np.nan
                rows.append((group, names[i], names[j], covariance[i, j], np.nan, correlation))
        return pd.DataFrame(rows, columns=["group", "term", "other", "variance", "sd", "correlation"])


def effects_table(terms: Terms, effects: Floats | None, factor: str | None) -> "pd.DataFrame":
    """Return a row for each effect of one `factor`, or of all."""
    import pandas as pd

    listed = Effects.of(terms).terms
    if effects is None:
        raise AddcompError("This model has no absorbed factor and no random term. See its coefficients.")
    labels = [terms.factor_labels[term.factor] for term in listed]
    chosen = [
        (term, label)
        for term, label in zip(listed, labels, strict=True)
        if factor is None or label in (factor, f"factor({factor})")
    ]
    if not chosen:
        raise AddcompError(f"Name one of {', '.join(map(repr, dict.fromkeys(labels)))}, not {factor!r}.")
    tables = [
        {
            "group": label,
            "level": np.repeat(np.array(terms.levels[term.factor], dtype=object), term.width),
            "term": _names(term) * term.levels,
            "estimate": effects[term.own],
            "random": term.random,
        }
        for term, label in chosen
    ]
    return pd.concat(map(pd.DataFrame, tables), ignore_index=True)


def _names(term: Effect) -> list[str]:
    return [name for column in term.columns for name in column.names]
