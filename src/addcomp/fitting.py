"""The two ways in: a formula with a table, and arrays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from addcomp.errors import AddcompError
from addcomp.families import family_named
from addcomp.families.barren import without_barren_levels
from addcomp.inputs.prepare import Prepared, prepare, prepare_arrays
from addcomp.inputs.responses import NUMBERS
from addcomp.noise import Noise, noise_model
from addcomp.problem import Problem
from addcomp.results.fit import Fit


def fit(
    formula: str,
    data: Any,
    target: str | None = None,
    *,
    family: str = "gaussian",
    method: str = "average",
    weights: Any = None,
    noise: Noise = "auto",
    progress: bool | None = None,
    **options: Any,
) -> Fit:
    """Estimate the curve of one variable, adjusted for the other terms of an additive model.

    Parameters
    ----------
    formula : str
        Such as ``"log(wage) ~ s(age) + s(year) + education"``.
    data : table
        A pandas, Polars or Arrow table or a dictionary of arrays; or, read in chunks, a Parquet path
        or data set, a Polars LazyFrame or a Dask DataFrame.
    target : str, optional
        The variable whose curve is wanted; by default that of the first ``s()``.
    family : {"gaussian", "binomial", "poisson", "negbin", "gamma", "cox", "quasibinomial", "quasipoisson"}
        The kind of response. Curves are then log odds, log rates, log means or log hazards.
    method : {"average", "select"}
        Average over many models, or select one under the trace penalty.
    weights : str or array_like, optional
        Precision weights: a row's noise variance is ``sigma2 / weight``.
    noise : {"auto", "equal", "heteroscedastic"}, Clustered, Serial, Survey or AR1
        By default, unequal variances are allowed for when the residuals show them.
    progress : bool, optional
        Whether reading in chunks shows a bar; by default, once it takes long.
    **options
        ``sigma2``, a known noise variance; ``knots``, as in `Fit.knots`; ``workers``, the most
        threads to use; and for ``method="select"``: ``collection``, ``theta``, ``penalty``, ``assume``.

    Examples
    --------
    >>> import addcomp, numpy as np
    >>> x, w, noise = np.random.default_rng(0).normal(size=(3, 1000))
    >>> fit = addcomp.fit("z ~ s(x) + s(w)", {"x": x, "w": w, "z": np.sin(2 * x) + w**2 + noise})
    >>> fit.finding().description
    'smooth'
    >>> fit.test("linear").pvalue < 0.001
    True
    """
    read = partial(
        prepare,
        formula,
        data,
        target=target,
        weights=weights,
        progress=progress,
        workers=options.get("workers"),
    )
    return _fit(read, family, method, noise, options)


def fit_arrays(
    X: Any,
    z: Any,
    target: int | str = 0,
    *,
    family: str = "gaussian",
    method: str = "average",
    weights: Any = None,
    noise: Noise = "auto",
    **options: Any,
) -> Fit:
    """Estimate the curve of column `target` of `X`, with every other column as a smooth term.

    `X` has shape (rows, variables) and `z` is the response: a column, or the columns that ``cbind`` or
    ``Surv`` would take. The other arguments are those of `fit`.

    Examples
    --------
    >>> import addcomp, numpy as np
    >>> X = np.random.default_rng(0).uniform(size=(200, 3))
    >>> fit = addcomp.fit_arrays(X, 4 * X[:, 0] + X[:, 1])
    >>> fit.curve(at=[0.75], reference=0.25)["estimate"].round(6).item()
    2.0
    """
    return _fit(partial(prepare_arrays, X, z, target=target, weights=weights), family, method, noise, options)


@dataclass(frozen=True)
class _Common:
    """The options that both methods take."""

    sigma2: float | None
    knots: Mapping[str, ArrayLike] | None
    workers: int | None

    def __post_init__(self) -> None:
        if self.sigma2 is not None and not (isinstance(self.sigma2, Real) and 0 < self.sigma2 < np.inf):
            raise AddcompError(f"sigma2 must be a positive variance, not {self.sigma2!r}.")
        if self.knots is not None and not isinstance(self.knots, Mapping):
            raise AddcompError("knots must map variable names to their cell edges, as Fit.knots does.")
        if self.workers is not None and not (isinstance(self.workers, Integral) and self.workers > 0):
            raise AddcompError(f"workers must be a positive whole number, not {self.workers!r}.")


def _fit(
    read: Callable[..., Prepared], family_name: str, name: str, noise: Noise, options: dict[str, Any]
) -> Fit:
    common = _Common(options.pop("sigma2", None), options.pop("knots", None), options.pop("workers", None))
    model_of_noise = noise_model(noise)
    family = family_named(family_name)
    prepared = read(**model_of_noise.roles(), accepted=family.accepted if family else NUMBERS)
    prepared = prepared if family is None else without_barren_levels(prepared, family)
    problem = Problem(
        prepared, family, name, options, model_of_noise, common.knots or {}, common.sigma2, common.workers
    )
    result, others = problem.solve()
    return Fit(*result, others)
