"""The scikit-learn interface."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from addcomp.arrays import Floats
from addcomp.errors import AddcompError
from addcomp.fitting import fit_arrays
from addcomp.inputs.recipe import counted_rows
from addcomp.inputs.tables import check_indexes, index_of
from addcomp.noise import Noise
from addcomp.results.unseen import MeanEffects


class _Additive(BaseEstimator):  # type: ignore[misc]
    """What the regressor and the classifier share."""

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

    def _fit(self, X: Any, y: Any, weights: Any, family: str) -> Self:
        if self.handle_unknown not in ("error", "ignore"):
            raise AddcompError(f"handle_unknown must be 'error' or 'ignore', not {self.handle_unknown!r}.")
        X = self._validated(X, reset=True)
        options: dict[str, Any] = {
            "family": family,
            "method": self.method,
            "noise": self.noise,
            **(self.options or {}),
        }
        self.fit_ = fit_arrays(X, y, target=self.target, weights=weights, **options)
        ignores = self.handle_unknown == "ignore"
        self._mean_effects = MeanEffects.of(self.fit_._model, X) if ignores else None
        return self

    def _link(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = self._validated(X, reset=False)
        if self._mean_effects is not None:
            return self._mean_effects.predict(self.fit_._model, X)
        return np.asarray(self.fit_.predict(X, scale="link"))

    def _validated(self, X: Any, *, reset: bool) -> Any:
        if hasattr(X, "columns"):  # A frame keeps its names, dates and factors.
            return validate_data(self, X, reset=reset, skip_check_array=True)
        finite = "allow-nan" if self.__sklearn_tags__().input_tags.allow_nan else True
        return validate_data(self, X, reset=reset, ensure_all_finite=finite, ensure_min_samples=1 + reset)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class ComponentRegressor(RegressorMixin, _Additive):  # type: ignore[misc]
    """An additive regression with one smooth term a column, of which one is the target.

    A frame's text, categorical and boolean columns are factors. Rows of X with missing values are
    dropped in `fit` and predicted as NaN.

    Parameters
    ----------
    target : int or str
        The position of the exposure in X, or its name if X is a frame.
    family, method, noise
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
        family: str = "gaussian",
        method: str = "average",
        noise: Noise = "auto",
        options: Mapping[str, Any] | None = None,
        handle_unknown: str = "error",
    ) -> None:
        super().__init__(target, method=method, noise=noise, options=options, handle_unknown=handle_unknown)
        self.family = family

    def fit(self, X: Any, y: Any, weights: Any = None) -> Self:
        """Fit the model.

        `weights` are precisions. They are not called ``sample_weight``, which in scikit-learn promises
        that a weight of 2 acts as two rows.
        """
        check_indexes({"X": index_of(X), "y": index_of(y), "weights": index_of(weights)})
        return self._fit(X, validate_data(self, y=y), weights, self.family)

    def predict(self, X: Any) -> Floats:
        """Return the expected response of each row."""
        link = self._link(X)
        return self.fit_._model.family.link.inverse(link)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² of the predictions."""
        check_indexes({"X": index_of(X), "y": index_of(y), "sample_weight": index_of(sample_weight)})
        return float(super().score(X, y, sample_weight))


class ComponentClassifier(ClassifierMixin, _Additive):  # type: ignore[misc]
    """An additive logistic regression for two classes. Its parameters are those of `ComponentRegressor`.

    Attributes
    ----------
    fit_ : Fit
        The result, whose curve is in the log odds of ``classes_[1]``.
    classes_ : ndarray

    Examples
    --------
    >>> X, draws = np.random.default_rng(0).uniform(size=(2, 1000, 2))
    >>> model = ComponentClassifier().fit(X, np.where(draws[:, 0] < X[:, 0], "yes", "no"))
    >>> model.predict([[0.1, 0.5], [0.9, 0.5]]).tolist()
    ['no', 'yes']
    """

    def fit(self, X: Any, y: Any, weights: Any = None) -> Self:
        """Fit the model. `weights` are those of `addcomp.fit_arrays`."""
        check_indexes({"X": index_of(X), "y": index_of(y), "weights": index_of(weights)})
        check_classification_targets(y := validate_data(self, y=y))
        self.classes_, events = np.unique(y, return_inverse=True)
        if (count := len(self.classes_)) != 2:
            raise AddcompError(
                f"Only binary classification is supported. y has {count} class{'es' * (count > 1)}."
            )
        return self._fit(X, events, weights, "binomial")

    def decision_function(self, X: Any) -> Floats:
        """Return the log odds of the second class."""
        return self._link(X)

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class, shape (rows, 2), with NaN where a value is missing."""
        return np.asarray(expit(np.outer(self._link(X), [-1, 1])))

    def predict(self, X: Any) -> Any:
        """Return the likelier class of each row. A row with a missing value has none, and is an error."""
        link = self._link(X)
        if missing := int(np.isnan(link).sum()):
            raise AddcompError(
                f"X has NaN in {counted_rows(missing)}, which get no class. Use predict_proba."
            )
        return self.classes_[(link > 0).astype(np.intp)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = tags.input_tags.allow_nan = False
        return tags
