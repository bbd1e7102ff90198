"""Run by a clean install: every id steps, and the README's code runs."""

import re
from importlib import metadata
from pathlib import Path

import gymnasium as gym

from causal_gym.envs_registry import DESCRIPTIONS

assert metadata.distribution("causal-bandit-gym").read_text("top_level.txt").split() == ["causal_gym"]
for env_id in DESCRIPTIONS:
    env = gym.make(env_id)
    env.reset(seed=0)
    assert env.step(env.action_space.sample() * 0)[0] in env.observation_space

readme = (Path(__file__).parent.parent / "README.md").read_text(encoding="utf-8")
exec("".join(re.findall(r"```python\n(.*?)```", readme, re.DOTALL)))
