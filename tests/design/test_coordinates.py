"""From a function to its spline coefficients, and from those to the waves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from addcomp.design.basis import Basis
from addcomp.design.columns import smooth_columns, wave_coordinates
from addcomp.design.jumps import with_jumps
from addcomp.inputs.terms import Smooth


def uneven_splines(seed):
    random = np.random.default_rng(seed)
    return Basis.splines(random.lognormal(0, 2, random.integers(2, 150)).cumsum())


@pytest.mark.parametrize("jumps", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_interpolation_gives_any_spline_back(seed, jumps):
    basis = uneven_splines(seed)
    basis = with_jumps(basis, basis.edges[:1] + np.ptp(basis.edges) * 0.37) if jumps else basis
    coefficients = np.random.default_rng(seed).standard_normal((basis.size, 3))
    assert_allclose(basis.interpolate(lambda x: basis.evaluate(x, coefficients)), coefficients, atol=1e-8)


@pytest.mark.parametrize("seed", range(8))
def test_the_waves_coordinates_undo_them_and_ignore_a_constant(seed):
    basis = uneven_splines(seed)
    waves = smooth_columns(Smooth("s(x)", (0,)), [basis], [basis.size])[0]
    assert_allclose(wave_coordinates(basis) @ (waves + 3), np.eye(basis.size - 1), atol=1e-9)
