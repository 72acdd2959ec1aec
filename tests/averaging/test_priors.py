"""The priors' building blocks against the kernels and maps that they stand for."""

import numpy as np
import pytest
from scipy.special import kv

from addcomp.averaging import priors, spectra, warps

U = np.linspace(0, 1, 101)


def correlations_with_the_middle(spectrum):
    functions = spectra.sines(U[:, None], len(spectrum)) * spectrum
    functions /= np.linalg.norm(functions, axis=1, keepdims=True)
    return functions @ functions[50]


@pytest.mark.parametrize("length", [0.03, 0.1, 0.3])
def test_the_sines_give_the_squared_exponential_kernel(length):
    spectrum = spectra.squared_exponential(spectra.frequencies(spectra.sines_for(length)), length)
    expected = np.exp(-(((U - 0.5) / length) ** 2) / 2)
    np.testing.assert_allclose(correlations_with_the_middle(spectrum), expected, atol=1e-3)


@pytest.mark.parametrize("smoothness", [0.5, 1.5])
def test_the_sines_give_the_matern_kernel_reflected_at_their_zeros(smoothness):
    def kernel(a, b):
        images = 4.0 * np.arange(-5, 6)[:, None]
        direct, mirrored = (2 * np.abs(each + images) + 1e-12 for each in (a - b, a + b + 1))
        return (
            direct**smoothness * kv(smoothness, direct) - mirrored**smoothness * kv(smoothness, mirrored)
        ).sum(0)

    expected = kernel(U, U[50]) / np.sqrt(kernel(U, U) * kernel(U, U)[50])
    spectrum = spectra.matern(spectra.frequencies(4000), smoothness)
    np.testing.assert_allclose(correlations_with_the_middle(spectrum), expected, atol=1e-3)


@pytest.mark.parametrize("median", [None, 0.03, 0.9])
def test_warps_are_monotone_maps_onto_the_unit_interval(median):
    scales = warps.warped_scales(U, U, median)
    assert tuple(each.shape[1] for each in scales) == warps.scale_counts(skewed=median is not None)
    for column in np.hstack(scales).T:
        assert sorted(column[[0, -1]]) == pytest.approx([0, 1])
        assert np.abs(np.diff(column)).sum() == pytest.approx(1)
    if median is not None:
        assert np.interp(median, U, scales[0][:, -1]) == pytest.approx(0.5)


def test_cycles_are_the_fourier_basis():
    expected = [wave(2 * np.pi * k * U) for k in (1, 2, 3) for wave in (np.cos, np.sin)]
    np.testing.assert_allclose(priors.cycles(U, 6).T, expected, atol=1e-12)


def test_a_family_shares_its_weight():
    found = priors.Priors.of([(0.6, [(0, np.ones(2)), (2, np.ones(3))]), (0.4, [(1, np.ones(1))])])
    assert found.weights.tolist() == [0.3, 0.3, 0.4]
    assert (found.first.tolist(), found.bounds.tolist()) == ([0, 2, 1], [0, 2, 5, 6])


@pytest.mark.parametrize("values", [U, np.exp(12 * U), np.arange(7.0)], ids=["even", "skewed", "few"])
def test_the_priors_end_with_the_functions_and_start_with_the_line(values, target_of):
    x = np.resize(values, 400)
    target = target_of(x, np.random.default_rng(0).standard_normal(400))
    functions, family = priors.dictionary(target)
    assert (family.first + np.diff(family.bounds)).max() == functions.shape[1]
    assert (family.first[0], family.bounds[1]) == (0, 1)
    assert np.corrcoef(target.basis.evaluate(x, functions)[:, 0], x)[0, 1] == pytest.approx(1)
