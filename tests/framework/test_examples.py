import doctest

import pytest

from addcomp.framework import projector, qr, selector


@pytest.mark.parametrize("module", [projector, qr, selector])
def test_the_docstring_examples_hold(module):
    failed, attempted = doctest.testmod(module)
    assert attempted
    assert not failed
