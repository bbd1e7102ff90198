"""An id's version freezes its trajectories. If one of these changes, the id needs a new version."""

import json

import gymnasium as gym
import numpy as np
import pytest
from helpers import DATA

from causal_gym.envs_registry import DESCRIPTIONS

CASES = {env_id: {} for env_id in DESCRIPTIONS} | {
    "CausalBandit-Random-v0 large": {"variables": 14, "domain_size": 3, "arms": "atomic"}
}


def signature(case):
    """Position-weighted sums of a seeded trajectory, long enough to draw several blocks."""
    env = gym.make(case.split()[0], **CASES[case])
    env.reset(seed=0)
    steps = [env.step(t % 2) for t in range(400 if case.startswith("Causal") else 2)]
    observations = np.concatenate(
        [np.ravel(step[0]["covariates"] if "Variance" in case else step[0]) for step in steps]
    )
    pays = np.concatenate([np.ravel(step[0]["outcome"] if "Variance" in case else step[1]) for step in steps])
    return [float(values @ np.arange(len(values))) for values in (observations, pays)]


@pytest.mark.parametrize("case", CASES)
def test_trajectories_are_unchanged(case):
    assert signature(case) == pytest.approx(json.loads((DATA / "trajectories.json").read_text())[case], rel=1e-7)
