"""Under declared noise, true nulls are rejected about as often as promised, and real curves are found."""

import numpy as np
import pytest
from scipy.signal import lfilter

import addcomp
from addcomp import AR1, Clustered, Serial, Survey


def test_six_unbalanced_clusters_hold_the_level_where_cr1_does_not():
    random, cluster = np.random.default_rng(0), np.arange(6).repeat([4, 6, 10, 15, 25, 60])
    rejected = []
    for _ in range(150):
        x, t, z = (random.standard_normal(120) * 0.5 + random.standard_normal(6)[cluster] for _ in range(3))
        data, noises = {"x": x, "t": t, "z": z}, (Clustered(cluster), Clustered(cluster, correction="CR1"))
        fits = [addcomp.fit("z ~ s(x, df=1) + t", data, noise=noise) for noise in noises]
        rejected.append([(fit.test("zero").pvalue < 0.2, fit.coefficients.pvalue["t"] < 0.2) for fit in fits])
    default, conventional = np.mean(rejected, (0, 2))
    assert 0.08 < default < 0.24
    assert 0.3 < conventional < 0.6


@pytest.mark.parametrize("noise", [AR1(), Serial()])
@pytest.mark.parametrize("method", ["average", "select"])
def test_persistent_noise_is_no_trend(noise, method):
    random, time = np.random.default_rng(1), np.arange(300.0)
    errors = lfilter([1], [1, -0.95], random.standard_normal((40, 400)))[:, 100:]
    fits = [addcomp.fit_arrays(time[:, None], z, noise=noise, method=method) for z in errors]
    assert 0.05 <= np.mean([fit.test("zero").pvalue < 0.3 for fit in fits]) <= 0.45
    assert 0.93 < np.median([fit.rho for fit in fits]) < 0.97
    assert np.mean([fit.edf for fit in fits]) < 2
    assert not any(fit.finding().breaks for fit in fits)


def test_a_panel_of_random_walks_is_not_called_smooth_against_its_test():
    random, (firm, year) = np.random.default_rng(2), np.divmod(np.arange(46 * 30), 30)
    pvalues, found = [], []
    for _ in range(30):
        x, z = random.standard_normal((2, 46, 30)).cumsum(2).reshape(2, -1)
        data = {"x": x, "z": z, "firm": firm, "year": year}
        fit = addcomp.fit("z ~ s(x) | firm + year", data, noise=Clustered("firm"))
        pvalues.append(fit.test("zero").pvalue)
        found.append(fit.finding())
    assert 0.25 < np.median(pvalues) < 0.75
    assert all(dict(each.weights)["smooth"] < 0.95 or p < 0.1 for each, p in zip(found, pvalues, strict=True))
    assert not any(each.breaks for each in found)


@pytest.mark.parametrize(
    "noise", [Clustered("few"), Clustered("few", "many"), Serial(), Survey(clusters="many"), AR1()]
)
def test_a_real_jump_is_found(noise):
    random, row = np.random.default_rng(3), np.arange(800)
    x = random.uniform(size=800)
    z = 2 * (x > 0.5) + random.standard_normal(800) + random.standard_normal(8)[row // 100] / 2
    fit = addcomp.fit("z ~ s(x)", {"x": x, "z": z, "few": row // 100, "many": row % 40}, noise=noise)
    assert fit.finding().breaks == pytest.approx([0.5], abs=0.02)
    assert fit.test("zero").pvalue < 0.002
    assert fit.test("linear").pvalue < 0.01


def test_a_robust_band_is_not_narrower_than_the_modelled_one():
    # The noise cancels in each cluster, so the sandwich vanishes.
    random = np.random.default_rng(4)
    twins = {"x": np.repeat(random.uniform(size=200), 2), "pair": np.arange(400) // 2}
    twins["z"] = 5 * twins["x"] + np.tile([1.0, -1.0], 200)
    errors = [
        addcomp.fit("z ~ s(x)", twins, noise=noise).curve([0.1, 0.9])["se"]
        for noise in (Clustered("pair"), "equal")
    ]
    np.testing.assert_allclose(*errors, rtol=0.1)
