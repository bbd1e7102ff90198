"""The digest of values that do not give their bytes as arrays do."""

import numpy as np

from causal_gym._digest import digest


def test_masked_values_have_digests_of_their_own():
    values = [np.ma.masked, np.array(0.0), np.ma.array([1, 2], mask=[0, 1]), np.ma.array([1, 2])]
    assert len({digest([value]) for value in values}) == len(values)
