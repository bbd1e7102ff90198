"""A light kernel gives the same answers as plain Python, where an infinity would raise or warn."""

import itertools

import numpy as np
import pytest

from causal_gym.inference.contests.duels import duels
from causal_gym.inference.jit import compiling
from causal_gym.inference.kl import FAINT_PRIOR, kl_bounds, log_bayes_factors

pytestmark = pytest.mark.filterwarnings("error")
PULLS, SHARES = (0, 0.25, 1, 7, 1e4, 1e9), (0, 1e-9, 0.3, 1 - 1e-9, 1)


def both_ways(function, *arguments):
    with compiling(False):
        plain = function(*arguments)
    return np.array(plain), np.array(function(*arguments))


def test_bounds():
    pulls, shares, radii = np.array(list(itertools.product(PULLS, SHARES, (-50, -1e-9, 0, 2, 700)))).T.copy()
    np.testing.assert_allclose(*both_ways(kl_bounds, pulls * shares, pulls, radii), rtol=1e-12)


def test_bayes_factors():
    pulls, shares, means = np.array(list(itertools.product(PULLS, SHARES, (0, 0.4, 1, np.nan)))).T.copy()
    np.testing.assert_allclose(*both_ways(log_bayes_factors, pulls * shares, pulls, means), rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("margin", [0, 1e-3, 0.5, 1 - 1e-9])
def test_duels(margin):
    counts = np.array([[n * share, n * (1 - share)] for n, share in itertools.product(PULLS, SHARES)]) + FAINT_PRIOR
    for leader in range(len(counts)):
        np.testing.assert_allclose(*both_ways(duels, counts, np.array([0.0, 1]), leader, margin), rtol=1e-6, atol=1e-9)
