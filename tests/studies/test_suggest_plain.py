"""A trial whose rows set all the causes of a reward of 0 or 1 is answered from its tallies."""

import numpy as np
import pandas as pd
import pytest

from causal_gym.graphs import CausalGraph
from causal_gym.inference import Inference
from causal_gym.models import make_problem
from causal_gym.studies import suggest


def trial(wins, rows):
    results = [[level, int(row < won)] for level, (won, count) in enumerate(zip(wins, rows)) for row in range(count)]
    return pd.DataFrame(results, columns=["T", "Y"]).assign(do="T")


@pytest.mark.parametrize(("wins", "rows"), [((2, 1), (3, 3)), ((0, 9), (5, 9)), ((310, 350), (10_000, 9_000))])
def test_its_intervals_are_those_of_the_likelihood(wins, rows):
    log, likelihood = trial(wins, rows), Inference(make_problem(CausalGraph.parse("T -> Y"), "Y"))
    likelihood.observe(log)
    table = suggest(log, "T -> Y", "Y").candidates.sort_values("intervention", key=lambda arms: arms.map(str))
    np.testing.assert_allclose(table["estimate"], np.divide(wins, rows))
    np.testing.assert_allclose(table[["low", "high"]].T, likelihood.intervals(), atol=1e-5)


def test_confounded_observations_still_bound_an_untried_arm():
    """Only the likelihood has Manski's bounds: setting T to 1 pays at least the share of rows with T and Y both 1."""
    log = pd.concat([trial([5], [10]), trial([20, 160], [20, 180]).assign(do="")])
    table = suggest(log, "T -> Y; T <-> Y", "Y", arms=[{"T": 0}, {"T": 1}]).candidates
    assert 0.7 < table.query("trials == 0")["low"].item() < 0.8


def test_a_large_batch_is_spread_over_the_contenders():
    advised = [arm["T"] for arm in suggest(trial([50, 49, 5], [100] * 3), "T -> Y", "Y", goal="find", batch=300).next]
    assert min(advised.count(0), advised.count(1)) > 120
