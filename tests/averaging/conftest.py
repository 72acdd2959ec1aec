import pytest

import addcomp


@pytest.fixture(scope="session")
def target_of():
    """Give a function that returns what the estimator is told about a formula's first curve."""

    def target(x, z, formula="z ~ s(x)", **others):
        return addcomp.fit(formula, {"x": x, "z": z, **others}, noise="equal")._inference.targets[0]

    return target
