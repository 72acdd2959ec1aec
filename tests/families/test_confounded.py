"""A covariate that all but determines the exposure must not lend it an effect."""

import numpy as np
from scipy.special import expit, ndtr

import addcomp


def test_a_wavy_confounder_of_a_binary_response_makes_no_finding():
    pvalues = []
    for seed in range(40):
        random = np.random.default_rng(seed)
        w = random.random(600)
        wave = np.sin(4 * np.pi * w)
        x, z = ndtr(wave + 0.5 * random.standard_normal(600)), random.random(600) < expit(0.6 * wave - 0.8)
        fit = addcomp.fit("z ~ s(x) + s(w)", {"x": x, "w": w, "z": z}, family="binomial")
        pvalues.append(fit.test("zero").pvalue)
    assert np.mean(np.less(pvalues, 0.05)) <= 0.125
    assert 0.3 < np.median(pvalues) < 0.7
