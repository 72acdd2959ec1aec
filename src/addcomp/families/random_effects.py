"""Random effects under a family, by the Gaussian variational approximation.

Each row's log-likelihood is averaged over a normal law for its random effects, whose variances and means
are those of the mixed model on the working rows. Without the average this is penalised quasi-likelihood,
which shrinks the variances and the curve towards zero when groups have few events.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.layout import Layout
from addcomp.effects.design import Effect
from addcomp.families.working import Linear, Predictor, Working, shortened
from addcomp.inputs.rows import Rows, Source
from addcomp.moments.absorbed import Absorbed
from addcomp.moments.gram import Moments
from addcomp.projection.joint import Joint
from addcomp.projection.mixed import Mixed, effective_number

PATIENCE, WORTHWHILE = 5e-4, 0.25
"""The variances move if they gain this much deviance: the first times the steps squared, or the second."""

SETTLED = 0.01
"""The distance at which to stop. The variances converge linearly, so it is less than a plain fit's."""


@dataclass(frozen=True)
class Doubt:
    """For each random term, the covariance of each level's effects given the rows and all other effects."""

    covariances: dict[Effect, Floats]

    @classmethod
    def of(cls, absorbed: Absorbed, variance: float) -> "Doubt":
        """Return ``variance L (L'NL + I)^-1 L'`` for each level's block N of the products."""
        covariances = {}
        for term, root in absorbed.roots.items():
            blocks = root.T @ absorbed.products.own_blocks(term) @ root + np.eye(term.width)
            covariances[term] = variance * root @ np.linalg.inv(blocks) @ root.T
        return cls(covariances)

    def __call__(self, rows: Rows) -> Floats:
        """Return the variance of each row's linear predictor."""
        total = np.zeros(len(rows))
        for term, covariance in self.covariances.items():
            for i, j in product(range(term.width), repeat=2):
                total += term.times(i, rows, term.times(j, rows, covariance[:, i, j].take(term.codes(rows))))
        return np.maximum(total, 0)


class RandomSteps:
    """The variances and the effects, as Fisher scoring goes on. `edf` is the effects' effective number."""

    def __init__(self, source: Source, layout: Layout) -> None:
        self._source, self._layout = source, layout
        self._values: Floats | None = None
        self._effects: Floats | float = 0.0
        self._steps, self.edf = 0, 0.0

    def moments(self, moments: Moments, joint: Joint | None, known: float | None) -> Moments:
        """Return the working `moments` at better variances, given the last `joint` fit's penalties."""
        mixed = Mixed.of(self._source, moments, known)
        values = mixed.parameters.start if self._values is None else self._values
        if joint is not None:
            likelihood = mixed.likelihood(joint)
            if self._values is None:
                likelihood.check_identified(moments.rows)
            # Where the likelihood is flat, the variances and the weights could chase each other for ever.
            better, self._steps = likelihood.improved(values), self._steps + 1
            if likelihood.deviance(values) - likelihood.deviance(better) > min(
                PATIENCE * self._steps**2, WORTHWHILE
            ):
                values = better
            self._values = values
        return mixed.at(values)

    def step(
        self, working: Working, goal: Linear, price: Callable[[float], float], moments: Moments, joint: Joint
    ) -> tuple[Working, float, float]:
        """Step towards `goal`, and return the share of the way and how far the fit has still moved.

        `price` is the smooth terms' penalty at a share of the way. The distance is a sum of squares over
        the dispersion. It counts the change in the rows' variances, which shifts their means by half of it.
        """
        absorbed, effects, start = moments.absorbed, goal.residuals.effects, self._effects
        assert absorbed is not None
        assert effects is not None
        inverses = {term: np.linalg.pinv(root).T for term, root in absorbed.roots.items()}

        def whole_price(share: float) -> float:
            now = start + share * (effects - start)
            parts = (now[term.own].reshape(-1, term.width) @ inverse for term, inverse in inverses.items())
            return price(share) + self._layout.mean_weight * float(sum((part**2).sum() for part in parts))

        moved, share = shortened(working, goal, whole_price)
        self._effects, self.edf = start + share * (effects - start), effective_number(absorbed, joint)
        doubt = Doubt.of(absorbed, joint.variance)
        shifted = partial(_shifted, moved.predictor, doubt, working.doubt)
        distance = working.approximation(shifted)[0] / (self._layout.mean_weight * joint.variance)
        return replace(moved, doubt=doubt), share, float(distance)


def _shifted(predictor: Predictor, doubt: Predictor, before: Predictor | None, rows: Rows) -> Floats:
    return predictor(rows) + (doubt(rows) - (0.0 if before is None else before(rows))) / 2
