import definitions
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse.linalg import LinearOperator

import addcomp

RNG = np.random.default_rng(0)
E, F = RNG.standard_normal((30, 5)), RNG.standard_normal((30, 4))


def test_it_equals_the_definition_even_with_repeated_columns():
    P = addcomp.oblique_projector(np.c_[E, E[:, 0]], np.c_[F + E[:, :4], F[:, 1] + E[:, 1]])
    expected = definitions.oblique_projector(E, F + E[:, :4])
    assert isinstance(P, LinearOperator)
    assert_allclose(P @ np.eye(30), expected, atol=1e-12)
    assert_allclose(P.T @ np.eye(30), expected.T, atol=1e-12)


def test_with_no_nuisance_it_is_the_orthogonal_projector():
    assert_allclose(addcomp.oblique_projector(E, F[:, :0]) @ np.eye(30), definitions.projector(E), atol=1e-12)


@pytest.mark.parametrize("nuisance", [np.c_[F, E[:, 0] - F[:, 1]], RNG.standard_normal((30, 26))])
def test_E_meeting_F_is_refused(nuisance):
    with pytest.raises(addcomp.NotIdentifiableError, match="E meets F in a space of dimension 1"):
        addcomp.oblique_projector(E, nuisance)


def test_unequal_rows_are_refused():
    with pytest.raises(addcomp.AddcompError, match="F has 29 rows, but 30"):
        addcomp.oblique_projector(E, F[1:])
