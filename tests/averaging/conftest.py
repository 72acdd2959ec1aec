import pytest

import addcomp


@pytest.fixture(scope="session")
def target_of():
    """Give a function that returns what the estimator is told about the first column's curve."""
    return lambda X, z: addcomp.fit_arrays(X.reshape(len(z), -1), z, noise="equal")._inference.targets[0]
