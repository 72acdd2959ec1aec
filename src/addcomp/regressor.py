"""The scikit-learn interface."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from addcomp.arrays import Floats
from addcomp.errors import AddcompError
from addcomp.fitting import fit_arrays
from addcomp.inputs.tables import check_indexes, index_of
from addcomp.noise import Noise
from addcomp.results.unseen import MeanEffects


class ComponentRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """An additive regression with one smooth term a column, of which one is the target.

    A frame's text, categorical and boolean columns are factors. Rows of X with missing values are
    dropped in `fit` and predicted as NaN.

    Parameters
    ----------
    target : int or str
        The position of the exposure in X, or its name if X is a frame.
    method, noise
        As in `addcomp.fit_arrays`.
    options : mapping, optional
        Further arguments of `addcomp.fit_arrays`.
    handle_unknown : {"error", "ignore"}
        What `predict` does with a level that `fit` did not see. "ignore" gives it the mean effect of its
        factor over the fitted rows, so that a fold which holds one can be scored.

    Attributes
    ----------
    fit_ : Fit
        The result, with its curve, bands and tests.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(size=(200, 2))
    >>> model = ComponentRegressor(target=0).fit(X, X[:, 0] ** 2 + X[:, 1])
    >>> round(model.score(X, X[:, 0] ** 2 + X[:, 1]), 3)
    1.0
    """

    def __init__(
        self,
        target: int | str = 0,
        *,
        method: str = "average",
        noise: Noise = "auto",
        options: Mapping[str, Any] | None = None,
        handle_unknown: str = "error",
    ) -> None:
        self.target = target
        self.method = method
        self.noise = noise
        self.options = options
        self.handle_unknown = handle_unknown

    def fit(self, X: Any, y: Any, weights: Any = None) -> Self:
        """Fit the model.

        `weights` are precisions. They are not called ``sample_weight``, which in scikit-learn promises
        that a weight of 2 acts as two rows.
        """
        if self.handle_unknown not in ("error", "ignore"):
            raise AddcompError(f"handle_unknown must be 'error' or 'ignore', not {self.handle_unknown!r}.")
        check_indexes({"X": index_of(X), "y": index_of(y), "weights": index_of(weights)})
        y = validate_data(self, y=y)
        X = self._validated(X, reset=True)
        options: dict[str, Any] = {"method": self.method, "noise": self.noise, **(self.options or {})}
        self.fit_ = fit_arrays(X, y, target=self.target, weights=weights, **options)
        ignores = self.handle_unknown == "ignore"
        self._mean_effects = MeanEffects.of(self.fit_._model, X) if ignores else None
        return self

    def predict(self, X: Any) -> Floats:
        """Return the sum of all terms for each row."""
        check_is_fitted(self)
        X = self._validated(X, reset=False)
        if self._mean_effects is not None:
            return self._mean_effects.predict(self.fit_._model, X)
        return np.asarray(self.fit_.predict(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² of the predictions."""
        check_indexes({"X": index_of(X), "y": index_of(y), "sample_weight": index_of(sample_weight)})
        return float(super().score(X, y, sample_weight))

    def _validated(self, X: Any, *, reset: bool) -> Any:
        if hasattr(X, "columns"):  # A frame keeps its names, dates and factors.
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(
            self, X, reset=reset, ensure_all_finite="allow-nan", ensure_min_samples=1 + reset
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
