"""The error of the whole model, behind predictions, adjusted means and surfaces; and the mean slopes."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from addcomp.arrays import Floats
from addcomp.inference.slopes import mean_slope
from addcomp.inference.uncertainty import Uncertainty, error_maps, mapped_covariance
from addcomp.linear_algebra import thin_root, whiten
from addcomp.solution import Solution
from addcomp.tolerances import TINY


@dataclass(frozen=True)
class Predictive:
    """What only some reports need, in the units of the linear predictor.

    Attributes
    ----------
    factor : ndarray
        F, shape (raw columns, k). A row b of the design predicts with the error ``b F`` times standard
        normals, beside the error of any pieces of its curve.
    slopes : ndarray
        Each curve's mean slope and its standard error: (curves, 2).
    whole : bool
        If not, `factor` has only the rows that adjusted means need.
    """

    factor: Floats
    slopes: Floats
    whole: bool = True

    @classmethod
    def of(
        cls, solution: Solution, uncertainty: Uncertainty, quadratures: list[tuple[Floats, Floats]]
    ) -> "Predictive":
        """Follow the noise into all coefficients. `quadratures` stand for each curve's rows."""
        unit = solution.layout.response.spread
        parts = zip(solution.estimates, uncertainty.spreads, solution.targets, quadratures, strict=True)
        slopes = [
            mean_slope(each.curve * unit, spread, target, *rows) for each, spread, target, rows in parts
        ]
        return cls(unit * _raw_factor(solution), np.array(slopes))


def _raw_factor(solution: Solution) -> Floats:
    """Return a root of the covariance of the raw columns' coefficients."""
    columns, layout = solution.joint.columns, solution.layout
    covariance = _covariance(solution)
    scale = np.sqrt(np.abs(covariance.diagonal())) + TINY**0.5
    correlation = covariance / scale / scale[:, None]
    thin = thin_root(correlation)
    thin *= scale[:, None]
    others = slice(columns.nuisance_size)
    thin[others] = whiten(solution.others_factor, thin[others], transposed=True)
    factor = np.zeros((layout.size, thin.shape[1]))
    for block, own in zip(columns.blocks, columns.slices, strict=True):
        factor[block.raw] = block.matrix @ thin[own]
    if solution.schema.recipe.form == "Surv":  # The linear predictor has a mean of 0.
        return _centred(factor, solution.totals, layout.constant)
    if not layout.terms.absorbed:
        return factor
    # Absorbed effects have taken the constant's place. Their mean errs by the noise's, less the others'.
    noise = np.zeros(layout.size)
    noise[layout.constant] = np.sqrt(solution.noise.marginal / solution.working_totals[layout.constant])
    return np.column_stack([_centred(factor, solution.working_totals, layout.constant), noise])


def _centred(factor: Floats, totals: Floats, constant: int) -> Floats:
    factor[constant] -= totals @ factor / totals[constant]
    return factor


def _covariance(solution: Solution) -> Floats:
    """Return the covariance of the joint fit's coefficients, with the curves' allowance for bias.

    A bias d in the curves' coefficients moves those of the other terms by ``-D d``, as in `error_maps`.
    Theirs are given as ``L'b``, with L the factor of their Gram matrix. That of b itself is too
    ill-conditioned to form where a surface has empty corners.
    """
    count, errors = solution.joint.columns.nuisance_size, solution.errors
    maps, displaced = error_maps(solution, errors, solution.others_factor.T)
    size = len(maps) - count
    moved = np.vstack([np.eye(size), -displaced])
    covariance = mapped_covariance(solution, maps, exact=errors[0].exact)
    covariance += moved @ block_diag(*(error.rest for error in errors)) @ moved.T
    passed_on = block_diag(*(np.zeros_like(error.rest) + error.passed_on for error in errors))
    covariance[size:, size:] += displaced @ passed_on @ displaced.T
    return np.roll(covariance, count, axis=(0, 1))
