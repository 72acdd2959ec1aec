"""Variance inflation against least squares on the rows."""

import numpy as np
import pytest
from scipy.linalg import eigh

import addcomp


def inflation(formula, data):
    return addcomp.fit(formula, data).inflation.set_index("term")["inflation"].to_dict()


def largest_ratio(curves, before, added):
    """Return the most that the columns `added` multiply the variance of a combination of `curves`."""

    def covariance(*others):
        return np.linalg.inv((design := np.column_stack([curves, *others])).T @ design)[:count, :count]

    count = curves.shape[1]
    return eigh(covariance(before, *added), covariance(before), eigvals_only=True)[-1]


@pytest.mark.parametrize("shape", ["cubic", "periodic", "three values"])
def test_inflation_is_the_largest_ratio_of_least_squares_variances(shape):
    random = np.random.default_rng(0)
    x = random.integers(3, size=500) / 2 if shape == "three values" else random.uniform(size=500)
    a, b, z = random.standard_normal((3, 500)) + np.array([6 * x**3, 2 * np.cos(7 * x), x])
    term, curves = "s(x)", x[:, None] ** np.arange(1, 3 if shape == "three values" else 4)
    if shape == "periodic":
        term, curves = (
            "s(x, bs='cc', period=1)",
            np.column_stack([np.cos(2 * np.pi * x), np.sin(2 * np.pi * x)]),
        )
    sets = {"a": [a], "b": [b], "all other terms": [a, b]}
    expected = {name: largest_ratio(curves, np.ones(500), added) for name, added in sets.items()}
    assert inflation(f"z ~ {term} + a + b", {"x": x, "a": a, "b": b, "z": z}) == pytest.approx(
        expected, rel=1e-4
    )


def test_an_absorbed_factor_is_in_every_comparison_and_in_the_total():
    random, group = np.random.default_rng(0), np.arange(1000) % 250
    x = random.uniform(size=250)[group] + random.uniform(size=1000) / 2
    a, z = random.standard_normal((2, 1000)) + 4 * x
    curves, levels, constant = x[:, None] ** [1, 2, 3], np.eye(250)[group], np.ones(1000)
    expected = [
        largest_ratio(curves, levels, [a]),
        largest_ratio(curves, constant, [levels[:, 1:]]),
        largest_ratio(curves, constant, [levels[:, 1:], a]),
    ]
    found = inflation("z ~ s(x) + a + factor(g)", {"x": x, "a": a, "g": group, "z": z})
    assert list(found.values()) == pytest.approx(expected, rel=1e-4)


def test_inflation_is_the_classical_factor_for_a_correlated_line():
    x, own, noise = np.random.default_rng(0).standard_normal((3, 20_000))
    data = {"x": x, "near": 0.9 * x + np.sqrt(0.19) * own, "far": np.roll(own, 1), "z": noise}
    assert inflation("z ~ s(x) + near + far", data) == pytest.approx(
        {"near": 1 / 0.19, "far": 1, "all other terms": 1 / 0.19}, rel=0.03
    )
