"""The models of one component, and the choice among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from addcomp.arrays import Floats
from addcomp.framework.noise import Factored
from addcomp.framework.penalty import Penalty
from addcomp.framework.search import Ranking
from addcomp.selection.chains import Chain
from addcomp.selection.families import ModelFamily
from addcomp.selection.frame import Frame


@dataclass(frozen=True)
class Choice:
    """The selected `model` (D, d), orthonormal, and the estimate's `coefficients` (D,) in the span.

    `path` has the columns model, dimension, norm2, trace, penalty and criterion.
    """

    coefficients: Floats
    model: Floats
    description: str
    path: dict[str, Any]
    only_model: bool


@dataclass(frozen=True)
class Space:
    """E, with `span` (basis.size, D) centred and orthonormal on the rows, and the models inside it."""

    span: Floats
    frame: Frame
    members: Sequence[tuple[ModelFamily, Chain]]
    penalty: Penalty

    def choose(self, c: Floats, factor: Floats, sigma2: float, rows: int) -> Choice:
        """Select a model for ``c = Q'Y`` (D,), whose covariance is ``sigma2 A A'`` for `factor` A (D, r)."""
        noise = Factored(factor)
        searches = [family.search(chain, self.frame, noise) for family, chain in self.members]
        ranking = Ranking(searches, c[:, None], np.array([sigma2]), self.penalty)
        selected = ranking.model(0)
        model = selected.basis
        if selected.carrier is not None:
            # A partition's pieces span the constant too, and centring has taken that direction away.
            model = np.linalg.svd(model, full_matrices=False)[0][:, : model.shape[1] - 1]
        only_model = len(ranking.criterion) == 1 and selected.carrier is None
        return Choice(model @ (model.T @ c), model, ranking.name(0), ranking.path(rows), only_model)
