import copy
import pickle
import subprocess
import sys
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import ROOT, is_continuous, task

from causal_gym.envs_registry import DESCRIPTIONS, register_builtins
from causal_gym.errors import UsageError

IDS = [env_id for env_id in DESCRIPTIONS if env_id.startswith("CausalBandit") and not is_continuous(env_id)]
MEANS = {
    "Task1": [0.773, 0.227, 0.493, 0.507],
    "Task2": [0.7996928, 0.2003072, 0.4930304, 0.5069696, 0.5352, 0.4648, 0.4648, 0.5352],
    "Task3": [0.459, 0.919, 0.081, 0.541, 0.366552, 0.826552, 0.081, 0.541, 0.393768, 0.853768, 0.081, 0.541],
    "Task3Code": [0.6106, 0.7506, 0.2494, 0.3894, 0.24424, 0.38424, 0.2494, 0.3894, 0.086, 0.226, 0.2494, 0.3894],
    "Markovian": [0.58, 0.58, 0.58, 1],
}


@pytest.mark.parametrize("name", MEANS)
def test_arm_means(name):
    assert task(name).unwrapped.arm_means.tolist() == MEANS[name]


@pytest.mark.parametrize(
    ("name", "counts"), [("Task1", [4, 5, 9, 4]), ("Markovian", [4, 49, 81, 16]), ("XYZWST", [16, 75, 243, 32])]
)
def test_numbers_of_arms(name, counts):
    assert [task(name, arms=arms).action_space.n for arms in ("pomis", "mis", "all", "all-at-once")] == counts


def test_arm_orders():
    atomic = task("Task1", arms="atomic").unwrapped.problem.arms
    assert atomic == ({}, {"V1": 0}, {"V1": 1}, {"V2": 0}, {"V2": 1})
    assert task("Task1", arms=[{"V2": 1}, {"V1": 0}]).unwrapped.arm_means.tolist() == [0.507, 0.773]
    assert task("Task1", arms="all-at-once").unwrapped.arm_means.max() == 0.507


def test_both_tied_arms_have_no_regret():
    env = task("XYZWST")
    env.reset(seed=0)
    regrets = [env.step(arm)[4]["regret"] for arm in range(16)]
    assert regrets.count(0.0) == 2 and min(regrets) == 0 and env.unwrapped.arm_means.max() == 0.7996928


@pytest.mark.parametrize("env_id", IDS)
def test_gymnasium_checker(env_id):
    with warnings.catch_warnings(action="error"):
        check_env(gym.make(env_id).unwrapped)
    assert env_id in gym.make(env_id).spec.to_json()


@pytest.mark.parametrize("env_id", [env_id for env_id in IDS if "Linear" not in env_id])
def test_sampled_means_match_after_resets(env_id):
    env = gym.make(env_id)
    env.reset(seed=1)
    for arm, mean in list(enumerate(env.unwrapped.arm_means))[:6]:
        env.reset()
        steps = [env.step(arm) for _ in range(3000)]
        assert abs(np.mean([step[1] for step in steps]) - mean) <= 4 * np.sqrt(0.25 / 3000)
        assert all(step[0] in env.observation_space for step in steps[:50])
        assert {(type(step[1]), *step[4], type(step[4]["regret"])) for step in steps} == {(float, "regret", float)}
    assert not env.observation_space.start.any()


def test_reset_draws_without_intervening():
    env = task("Task1")
    env.reset(seed=0)
    assert np.mean([env.reset()[0][0] for _ in range(4000)]) == pytest.approx(0.6, abs=0.03)
    assert type(env.reset()[1]["regret"]) is float


@pytest.mark.parametrize("horizon", [None, 3, 2000])
def test_truncates_at_the_horizon(horizon):
    env = task("Task1", max_episode_steps=horizon)
    env.reset(seed=0)
    ends = [env.step(0)[2:4] for _ in range(horizon or 800)]
    assert set(ends[:-1]) == {(False, False)} and ends[-1] == (False, True)


@pytest.mark.parametrize("action", [-1, 4, 1.0, "0", None, np.array([0, 1])])
def test_action_outside_the_space(action):
    env = task("Task1").unwrapped
    env.reset(seed=0)
    with pytest.raises(UsageError, match="from 0 to 3"):
        env.step(action)


def test_returned_arrays_are_the_callers():
    def trajectory(vandalise):
        env, seen = task("Task3", render_mode="ansi"), []
        env.reset(seed=0)
        for _ in range(200):
            observation = env.step(1)[0]
            seen.append((observation, observation.tolist()))
            if vandalise:
                observation[:] = 1 - observation
            seen[-1] += (env.render(),)
        return seen

    clean = trajectory(False)
    assert all(array.tolist() == at_the_time for array, at_the_time, _ in clean)
    assert [step[1:] for step in trajectory(True)] == [step[1:] for step in clean]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copies_continue_the_trajectory(clone):
    env = task("Task3")
    env.reset(seed=0)
    env.step(0)
    twin = clone(env)
    assert all(np.array_equal(env.step(t % 3)[0], twin.step(t % 3)[0]) for t in range(400))


def test_render_modes():
    text, picture = task("Task1", render_mode="ansi"), task("Task1", render_mode="rgb_array")
    text.reset(seed=0)
    values, reward, *_ = text.step(3)
    assert text.render() == f"do(V2=1): V1={values[0]} V2=1 V3={values[2]}  reward {reward:g}"
    picture.reset(seed=0)
    before = picture.render()
    picture.step(3)
    assert before.dtype == np.uint8 and before.shape == picture.render().shape and (before != picture.render()).any()


def test_registering_twice_is_silent():
    with warnings.catch_warnings(action="error"):
        register_builtins()
    assert set(DESCRIPTIONS) <= set(gym.registry)


def test_import_is_light_and_works_in_the_checkout():
    heavy = {"numba", "casadi", "pandas", "sklearn", "matplotlib", "networkx"}
    code = f"import sys, causal_gym; print({heavy} & set(sys.modules)); import causal_gym.agents"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "set()"


def test_an_assigned_generator_alone_decides_the_draws():
    def draws(earlier_seed):
        env = task("Task3")
        env.reset(seed=earlier_seed)
        env.step(0)
        env.np_random = np.random.default_rng(7)
        return [env.step(0)[0].tolist() for _ in range(20)]

    assert draws(0) == draws(1)
