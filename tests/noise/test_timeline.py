"""The running sums along a series equal their n-by-n definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from addcomp.noise import order
from addcomp.noise.cells import Cells


@pytest.fixture(params=range(12))
def series(request, monkeypatch):
    """A timeline in several blocks, with gaps and separate series; its distances; two tables and a scale."""
    monkeypatch.setattr(order, "BLOCK_ROWS", 7)
    monkeypatch.setattr(order, "LONGEST_BLOCK", 30)
    random = np.random.default_rng(request.param)
    steps = random.choice([1, 1, 1, 1, 2, 5, 40, np.inf], random.integers(0, 120))
    place, run = (np.append(0, each.cumsum()) for each in (np.nan_to_num(steps, posinf=0), np.isinf(steps)))
    distance = np.where(run[:, None] == run, np.abs(place[:, None] - place), np.inf)
    one, other = random.standard_normal((2, len(place), 6))[:, :, :3]
    timeline = order.Timeline(steps, [0, 1, 4, 10**9][request.param % 4])
    return timeline, distance, one, other, random.standard_normal(len(place))


def test_bartletts_kernel(series):
    timeline, distance, one, other, scale = series
    kernel = np.maximum(1 - distance / (timeline.lags + 1), 0) * np.outer(scale, scale)
    assert_allclose(timeline.smoothed_form(one, scale), one.T @ kernel @ one, atol=1e-10)
    assert timeline.smoothed_trace(one, other, scale) == pytest.approx(np.trace(one.T @ kernel @ other))


@pytest.mark.parametrize("rho", [0.0, 0.8, -0.5])
def test_autoregressive_correlations(series, rho):
    timeline, distance, one, _, _ = series
    correlation = np.where(np.isfinite(distance), rho ** np.nan_to_num(distance, posinf=0), 0)
    assert_allclose(timeline.correlated(rho, one), correlation @ one, atol=1e-12)
    assert_allclose(timeline.correlated_form(rho, one), one.T @ correlation @ one, atol=1e-10)


@pytest.mark.parametrize("collide", [False, True])
def test_pairs_of_keys_are_numbered_in_their_order(collide, monkeypatch):
    if collide:
        monkeypatch.setattr("addcomp.noise.cells.mix", lambda keys, column: None)
    keys = np.random.default_rng(0).integers(-9, 9, (2, 500)) / 2
    pairs, numbers = np.unique(keys[0] + 1j * keys[1], return_inverse=True)
    assert (Cells(lambda rows: keys, pairs)(keys.T) == numbers).all()
