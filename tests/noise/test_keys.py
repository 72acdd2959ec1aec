"""The kernels that find tied rows, against NumPy."""

import numpy as np
import pytest

from addcomp._kernels.keys import group_tallies, mix, places


@pytest.mark.parametrize("seed", range(20))
def test_places_are_those_of_a_binary_search(seed):
    random = np.random.default_rng(seed)
    keys = random.integers(2**64, size=500, dtype=np.uint64) >> np.uint64(random.integers(64))
    ordered = np.unique(keys)[: random.integers(1, 300) : random.integers(1, 4)].copy()
    np.testing.assert_array_equal(places(ordered, keys), ordered.searchsorted(keys))


def test_rows_share_a_key_just_when_they_share_their_values():
    random = np.random.default_rng(0)
    number, codes = (
        random.choice([-0.0, 0.0, 1.0, 2.0, 0.1], 999),
        random.integers(7, size=999, dtype=np.int32),
    )
    keys = np.zeros(999, np.uint64)
    mix(keys, number)
    mix(keys, codes)
    same = (number[:, None] == number) & (codes[:, None] == codes)
    np.testing.assert_array_equal(keys[:, None] == keys, same)


def test_tallies_are_sums_in_the_first_groups():
    random = np.random.default_rng(0)
    groups, (w, u) = random.integers(12, size=300, dtype=np.int32), random.normal(size=(2, 300))
    expected = [np.bincount(groups, each)[:10] for each in (w, w**2, u, u**2, u**4)]
    np.testing.assert_allclose(group_tallies(groups, 10, w, u), expected)
