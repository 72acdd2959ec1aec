"""Other terms get the knots that they need, unasked."""

import numpy as np
from scipy.signal import lfilter

import addcomp


def test_a_confounder_with_a_jump_leaves_no_trace_in_the_curve():
    random = np.random.default_rng(0)
    w = random.uniform(size=20_000)
    x = random.uniform(size=20_000) + 0.5 * (w > 0.43)
    fit = addcomp.fit(
        "z ~ s(x) + s(w)", {"x": x, "w": w, "z": 10 * (w > 0.43) + random.standard_normal(20_000)}
    )
    assert np.abs(fit.component(x)).max() < 0.1
    assert fit.sigma2 < 1.05  # the jump falls inside a cell even at the finest knots


def test_a_long_trend_gets_hundreds_of_knots():
    random = np.random.default_rng(0)
    day = np.arange(15_000.0)
    season = np.sin(2 * np.pi * day / 365)
    x = season + random.standard_normal(len(day))
    fit = addcomp.fit(
        "z ~ s(x) + s(day)", {"x": x, "day": day, "z": x + 2 * season + random.standard_normal(len(day))}
    )
    assert len(fit.knots["day"]) > 100
    assert abs(fit.curve([1], reference=0)["estimate"].item() - 1) < 0.05


def test_clean_residuals_and_a_given_k_leave_the_knots_alone():
    random = np.random.default_rng(0)
    x, w, noise = random.uniform(size=(3, 5000))
    data = {"x": x, "w": w, "plain": noise, "rough": noise + np.sin(200 * w)}
    assert len(addcomp.fit("plain ~ s(x) + s(w)", data).knots["w"]) == 17
    assert len(addcomp.fit("rough ~ s(x) + s(w, k=10)", data).knots["w"]) == 8


def test_serial_noise_is_not_taken_for_misfit():
    time = np.arange(50_000.0)[:, None]
    noise = lfilter([1], [1, -0.9], np.random.default_rng(0).standard_normal(50_000))
    assert len(addcomp.fit_arrays(time, noise, noise=addcomp.AR1()).knots["x0"]) == 129
