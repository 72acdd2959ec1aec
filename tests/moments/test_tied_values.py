"""Variables with few values are summed by value, which changes nothing but the time."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import addcomp
from addcomp._kernels.keys import lowest_distinct, places
from addcomp._kernels.moments import MOST_TIED_VALUES
from addcomp.design.marginal import Marginal
from addcomp.inputs.rows import Rows
from addcomp.inputs.tied import Tied
from addcomp.moments import threads

ROWS = 6000


@pytest.mark.parametrize("seed", range(10))
def test_numbers_and_counts_give_the_column_back(seed):
    random = np.random.default_rng(seed)
    values = random.standard_normal(random.integers(1, MOST_TIED_VALUES - 1)) * 10.0 ** random.integers(
        -300, 300
    )
    column = random.choice(np.append(values, [0.0, -0.0]), (ROWS, 2))[:, 0]
    tied, (distinct, counts) = Tied.of(column), np.unique(column, return_counts=True)
    assert_array_equal(tied.values[tied.codes], column)
    assert_array_equal(tied.counts[tied.values.argsort()], counts)
    assert_array_equal(Marginal.of(column, 16).values, distinct)


def test_one_value_too_many_is_not_tied():
    column = np.arange(3 * ROWS) % (MOST_TIED_VALUES + 1.0)
    assert Tied.of(column) is None
    assert len(Tied.of(column.clip(1)).values) == MOST_TIED_VALUES


@pytest.mark.parametrize("most", [1, 50, 5000])
def test_the_lowest_keys_and_the_places_among_them(most):
    random = np.random.default_rng(most)
    keys = random.choice(random.integers(2**64, size=700, dtype=np.uint64) >> np.uint64(most % 7), 2000)
    assert_array_equal(lowest := lowest_distinct(keys, most), np.unique(keys)[:most])
    assert_array_equal(places(lowest, keys), lowest.searchsorted(keys))


@pytest.fixture(scope="module")
def survey():
    random = np.random.default_rng(0)
    age, school = random.integers(18, 80, ROWS), random.binomial(20, 0.6, ROWS)
    noise = random.standard_normal(ROWS) * age / 40 + random.standard_normal(80)[age] / 4
    wage = np.sqrt(age) + (school > 12) + noise
    others = {"income": random.lognormal(size=ROWS), "sex": random.choice(["f", "m"], ROWS)}
    high = wage + random.logistic(size=ROWS) > 7
    return pd.DataFrame({"age": age, "school": school, "wage": wage, "high": high, **others})


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("wage ~ s(age) + s(school)", {}),
        ("wage ~ s(age, by=sex) + s(school) + s(income) + sex", {"weights": "income"}),
        ("wage ~ s(income) + s(age, period=12) + te(age, school) | sex", {}),
        ("wage ~ s(age) + s(school)", {"noise": addcomp.AR1()}),
        ("wage ~ s(age) + s(school)", {"noise": addcomp.Serial()}),
        ("wage ~ s(school) + s(income)", {"noise": addcomp.Clustered("age")}),
        ("wage ~ s(school) + s(income) + (1 | age)", {}),
        ("Surv(income, high) ~ s(age) + s(school)", {"family": "cox"}),
        ("high ~ s(age) + s(school) + sex", {"family": "binomial"}),
    ],
)
def test_a_fit_is_the_same_row_by_row(formula, options, survey, monkeypatch):
    monkeypatch.setattr(threads, "CHUNK_ROWS", ROWS // 3)
    by_value = addcomp.fit(formula, survey, **options)
    monkeypatch.setattr(Rows, "tied", lambda rows, variable: None)
    by_row = addcomp.fit(formula, survey, **options)
    one, other = by_value.curve(), by_row.curve()
    assert_allclose(one.estimate, other.estimate, atol=1e-6)
    assert_allclose(one.se, other.se, rtol=1e-3)
    assert_allclose(by_value.fitted, by_row.fitted, atol=1e-6)


def test_a_change_to_a_tied_column_is_noticed_before_its_term_is_estimated(survey):
    X, z = survey[["age", "school"]].to_numpy(float).copy(), survey.wage.to_numpy()
    addcomp.fit_arrays(X, z).term("x1")
    fit = addcomp.fit_arrays(X, z)
    X[7, 1] += 1
    with pytest.raises(addcomp.AddcompError, match="have been changed"):
        fit.term("x1")


def test_a_covariate_that_needs_most_of_its_values_gets_a_knot_at_each():
    random = np.random.default_rng(0)
    x, w = random.uniform(size=ROWS), random.integers(50, size=ROWS)
    effects = random.standard_normal(50)
    fit = addcomp.fit("z ~ s(x) + s(w)", {"x": x, "w": w, "z": x + effects[w] + random.standard_normal(ROWS)})
    assert_array_equal(fit.knots["w"], np.arange(50))
    assert fit.sigma2 == pytest.approx(1, abs=0.06)
