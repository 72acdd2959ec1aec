"""ComponentRegressor is fit_arrays behind scikit-learn's interface."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import addcomp

RNG = np.random.default_rng(0)
X = RNG.uniform(size=(400, 3))
Z = np.sin(6 * X[:, 0]) + X[:, 1] ** 2 + 0.1 * RNG.normal(size=400)

beyond_the_range = pytest.mark.filterwarnings("ignore::addcomp.AddcompWarning")


@beyond_the_range
@parametrize_with_checks([addcomp.ComponentRegressor(), addcomp.ComponentClassifier()])
def test_it_passes_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


def test_it_gives_the_result_of_fit_arrays():
    weights = X[:, 2] + 1
    model = addcomp.ComponentRegressor(1, method="select").fit(X, Z, weights=weights)
    fit = addcomp.fit_arrays(X, Z, target=1, method="select", weights=weights)
    np.testing.assert_array_equal(model.predict(X), fit.predict(X))
    np.testing.assert_array_equal(model.fit_.component(X[:, 1]), fit.component(X[:, 1]))


@beyond_the_range
def test_it_works_in_a_pipeline_and_in_cross_validation():
    pipeline = make_pipeline(StandardScaler(), addcomp.ComponentRegressor())
    assert cross_val_score(pipeline, X, Z, params={"componentregressor__weights": X[:, 2] + 1}).min() > 0.95
    search = GridSearchCV(pipeline, {"componentregressor__method": ["average", "select"]}, cv=3).fit(X, Z)
    assert search.cv_results_["mean_test_score"].min() > 0.95


def test_a_frame_keeps_its_names_factors_and_missing_values():
    frame = pd.DataFrame({"g": np.where(X[:, 2] > 0.5, "u", "v"), "dose": X[:, 0], "age": X[:, 1]})
    response = Z + (frame.g == "u")
    frame.loc[0, "g"] = None
    with pytest.warns(addcomp.AddcompWarning, match=r"g \(1\)"):
        model = addcomp.ComponentRegressor("dose").fit(frame, response)
    assert list(model.feature_names_in_) == ["g", "dose", "age"]
    assert np.isnan(model.predict(frame)).tolist() == [True] + [False] * 399
    assert model.score(frame[1:], response[1:]) > 0.95


def test_the_classifier_and_a_family_give_the_results_of_fit_arrays():
    events, counts = RNG.random(400) < X[:, 0], RNG.poisson(np.exp(Z))
    model = addcomp.ComponentClassifier().fit(X, np.where(events, "yes", "no"))
    expected = addcomp.fit_arrays(X, events, family="binomial").fitted
    np.testing.assert_allclose(model.predict_proba(X), np.column_stack([1 - expected, expected]))
    rates = addcomp.ComponentRegressor(family="poisson").fit(X, counts).predict(X)
    np.testing.assert_allclose(rates, addcomp.fit_arrays(X, counts, family="poisson").fitted)


def test_scikit_learn_is_imported_only_on_demand():
    subprocess.run(
        [sys.executable, "-c", "import sys, addcomp; assert 'sklearn' not in sys.modules"], check=True
    )


@pytest.mark.parametrize("levels", [4, 250])
def test_an_unseen_level_can_get_the_mean_effect_of_its_factor(levels):
    random = np.random.default_rng(0)
    codes = random.integers(levels, size=1500)
    X = pd.DataFrame({"x": random.uniform(size=1500), "g": [f"g{code}" for code in codes]})
    y = X.x**2 + codes % 3 + random.normal(size=1500)
    new = pd.DataFrame({"x": [0.5, 0.5, np.nan], "g": ["other", "g1", "other"]})
    strict, model = (
        addcomp.ComponentRegressor(handle_unknown=option).fit(X, y) for option in ("error", "ignore")
    )
    expected = [strict.predict(X.assign(x=0.5)).mean(), strict.predict(new[1:2]).item(), np.nan]
    np.testing.assert_allclose(model.predict(new), expected)
    with pytest.raises(ValueError, match="did not have"):
        strict.predict(new)
