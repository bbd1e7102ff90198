import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from helpers import is_continuous, run_example
from scipy import stats

from causal_gym.envs_registry import DESCRIPTIONS
from causal_gym.errors import UsageError

TASK1 = "CausalBandit-Task1-v0"


def pair(mode, copies, horizon):
    native = gym.make_vec(TASK1, copies, max_episode_steps=horizon, autoreset_mode=mode)
    settings = {"vectorization_mode": "sync", "vector_kwargs": {"autoreset_mode": mode}, "max_episode_steps": horizon}
    return native, gym.make_vec(TASK1, copies, **settings)


def layout(info):
    """Everything in an info that does not depend on the draws."""
    plain = {key: value for key, value in info.items() if key != "final_obs"}
    return {key: layout(v) if isinstance(v, dict) else (v.dtype, v.tolist()) for key, v in plain.items()} | {
        "final_obs": [each is None for each in info.get("final_obs", [])]
    }


@pytest.mark.parametrize("mode", AutoresetMode)
def test_native_and_synchronous_keep_the_same_books(mode):
    records = []
    for envs in pair(mode, 3, 4):
        rng, record = np.random.default_rng(0), [layout(envs.reset(seed=0)[1])]
        for step in range(20):
            observations, rewards, terminated, truncated, info = envs.step(rng.integers(4, size=3))
            assert observations in envs.observation_space and rewards.dtype == np.float64
            record.append((terminated.tolist(), truncated.tolist(), layout(info)))
            # Resetting one copy early puts the copies out of step.
            mask = (truncated & (mode is AutoresetMode.DISABLED)) | (np.arange(3) == 0) & (step == 1)
            if mask.any():
                record.append(layout(envs.reset(options={"reset_mask": mask})[1]))
        records.append(record)
    assert records[0] == records[1]


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_native_and_synchronous_agree_in_distribution(mode):
    tables = []
    for envs in pair(mode, 40, 2):
        envs.reset(seed=0)
        counts = np.zeros((6, 16))
        for step in range(300):
            observations, rewards, *_ = envs.step(np.full(40, 3))
            np.add.at(counts[step % 6], observations @ [8, 4, 2] + rewards.astype(int), 1)
        tables.append(counts.ravel())
    assert stats.chi2_contingency(np.array(tables)[:, np.sum(tables, axis=0) > 0]).pvalue > 1e-3


@pytest.mark.parametrize("env_id", DESCRIPTIONS)
def test_every_id_vectorises(env_id):
    envs = gym.make_vec(env_id, 2)
    envs.reset(seed=0)
    assert (
        envs.step(envs.action_space.sample() * 0 if is_continuous(env_id) else np.array([0, 1]))[0]
        in envs.observation_space
    )
    assert isinstance(envs, gym.vector.SyncVectorEnv) == env_id.startswith("Variance")


def test_settings_seeds_rendering_and_pickle():
    envs = gym.make_vec(TASK1, 50, arms="atomic", render_mode="ansi")
    first = envs.reset(seed=[*range(50)])[0]
    assert np.array_equal(first, envs.reset(seed=[*range(50)])[0]) and envs.single_action_space.n == 5
    twin = pickle.loads(pickle.dumps(envs))
    observations, *_, info = envs.step(np.full(50, 4))
    assert np.array_equal(observations, twin.step([4] * 50)[0])
    observations[:], info["regret"][:] = 0, 0
    assert envs.render() == twin.render() and envs.render()[0].startswith("do(V2=1)")
    assert [envs.step([4] * 50)[3].any() for _ in range(799)] == [False] * 798 + [True]


@pytest.mark.parametrize("actions", [[0, -1], [0, 4], [0.0, 1.0], [0], [[0, 1]]])
def test_bad_actions(actions):
    envs = gym.make_vec(TASK1, 2)
    envs.reset(seed=0)
    with pytest.raises(UsageError, match="2 integers from 0 to 3"):
        envs.step(actions)


def test_stepping_without_a_reset_is_refused():
    envs = gym.make_vec(TASK1, 2, max_episode_steps=1, autoreset_mode="Disabled")
    for _ in range(2):
        with pytest.raises(UsageError, match="reset"):
            envs.step([0, 0])
        envs.reset(seed=0)
        envs.step([0, 0])


def test_example_reproduces_thompson_samplings_regret(tmp_path):
    assert float(run_example("vector_loop.py", tmp_path).split()[-1]) == pytest.approx(34.7, abs=2)


def test_gymnasiums_own_keywords_and_seed_lists():
    envs = gym.make_vec("CausalBandit-Task1-v0", 3, disable_env_checker=True)
    assert envs.reset(seed=[1, 2, 3])[0].shape == (3, 3)
    with pytest.raises(ValueError, match="3 copies, not 2"):
        envs.reset(seed=[1, 2])
    mode = {"autoreset_mode": AutoresetMode.SAME_STEP}
    envs = gym.make_vec("VarianceBandit-Linear-v0", 2, disable_env_checker=True, vector_kwargs=mode)
    envs.reset(seed=0)
    assert envs.step(np.array([9, 0]))[4]["_final_obs"].tolist() == [True, False]
