import warnings

import gymnasium as gym
import numpy as np
import pytest
from helpers import play, run_example, task

from causal_gym import check_agent
from causal_gym.agents import load_agent, save_agent
from causal_gym.bench import run_benchmark
from causal_gym.envs_registry import DESCRIPTIONS
from causal_gym.errors import UsageError
from causal_gym.models import make_model
from causal_gym.wrappers import CompactObservation

sb3 = pytest.importorskip("stable_baselines3")

from stable_baselines3.common.env_checker import check_env  # noqa: E402
from stable_baselines3.common.env_util import make_vec_env  # noqa: E402
from stable_baselines3.common.vec_env import SubprocVecEnv  # noqa: E402

from causal_gym.agents.sb3 import A2C, DQN, PPO  # noqa: E402


@pytest.mark.parametrize("env_id", DESCRIPTIONS)
def test_every_id_passes_the_checker_and_trains(env_id):
    env = gym.make(env_id)
    with warnings.catch_warnings(action="ignore"):  # it finds a batch-by-covariate array unconventional
        check_env(env)
    policy = "MlpPolicy" if env_id.startswith("Causal") else "MultiInputPolicy"
    for algorithm, settings in (
        (sb3.PPO, {"n_steps": 16, "batch_size": 16, "n_epochs": 1}),
        (sb3.A2C, {}),
        (sb3.DQN, {"buffer_size": 50, "learning_starts": 8}),
    ):
        if algorithm is sb3.DQN and isinstance(env.action_space, gym.spaces.Box):
            continue
        model = algorithm(policy, env, seed=0, **settings)
        before = model.policy.parameters_to_vector()
        after = model.learn(32).policy.parameters_to_vector()
        assert np.isfinite(after).all() and (after != before).any()


@pytest.mark.parametrize("unions", [False, True])
def test_compact_observation_trains(unions):
    env = CompactObservation(gym.make("VarianceBandit-Linear-v0", unions=unions))
    with warnings.catch_warnings(action="error"):
        check_env(env)
    assert np.isfinite(sb3.A2C("MlpPolicy", env, seed=0).learn(30).policy.parameters_to_vector()).all()


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_ids_are_known_in_worker_processes(method):
    settings = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": method}}
    envs = make_vec_env("causal_gym:CausalBandit-Task1-v0", 2, seed=0, **settings)
    envs.reset()
    assert [info["regret"] for info in envs.step(np.array([0, 1]))[3]] == pytest.approx([0, 0.546])
    envs.close()


def fading(remaining):
    return 0.2 * remaining**20


@pytest.mark.parametrize(
    ("agent_class", "settings"),
    [
        (PPO, {}),
        (A2C, {}),
        (DQN, {}),
        (PPO, {"learning_rate": fading, "horizon": 512}),
        (DQN, {"learning_rate": fading, "horizon": 512}),
        (DQN, {"gradient_steps": -1, "train_freq": 8}),
        (DQN, {"gradient_steps": 0}),
        (DQN, {"exploration_fraction": 0.05, "exploration_initial_eps": 0.5, "horizon": 512}),
        (DQN, {"gamma": 0.9, "target_update_interval": 3}),
    ],
)
def test_adapter_plays_exactly_as_learn_does(agent_class, settings):
    env, actions = task("Task1"), []
    agent = agent_class(env.unwrapped.problem, seed=0, **settings)
    ours, _ = play(env, agent, 512, seed=agent.model_seed)
    seen = gym.wrappers.TransformObservation(
        task("Task1"), lambda _: np.ones(1, np.float32), gym.spaces.Box(0, 1, (1,))
    )
    seen = gym.wrappers.TransformAction(seen, lambda action: actions.append(int(action)) or action, None)
    schedule = {"exploration_fraction": 100 / 512} if agent_class is DQN else {}
    algorithm = getattr(sb3, agent_class.__name__)
    theirs = algorithm("MlpPolicy", seen, seed=agent.model_seed, device="cpu", **schedule | agent.settings).learn(512)
    assert ours == actions and agent.settings["gamma"] == settings.get("gamma", 0)
    np.testing.assert_allclose(agent.model.policy.parameters_to_vector(), theirs.policy.parameters_to_vector(), 1e-4)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"exploration_fraction": 0.5}, "horizon=800"),
        ({"learning_rate": fading}, "horizon=800"),
        ({"exploration_fraction": 0.5, "horizon": 10, "exploration_rounds": 5}, "not both"),
        ({"train_freq": (1, "episode")}, "must count steps"),
        ({"tensorboard_log": "logs"}, "no tensorboard_log"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(settings, cause):
    with pytest.raises(UsageError, match=cause):
        DQN(task("Task1").unwrapped.problem, **settings)


@pytest.mark.parametrize("agent_class", [PPO, A2C, DQN])
def test_adapter_keeps_the_interface(agent_class):
    check_agent(agent_class, rounds=40)


def test_bench_scores_them_by_regret(tmp_path):
    agents = ["ppo", "a2c", "dqn", "random"]
    regrets = run_benchmark("CausalBandit-Task1-v0", agents, runs=3, jobs=1, bounds=False, out=tmp_path).summary
    assert (regrets["regret_mean"][:3] < 0.5 * regrets["regret_mean"][3]).all()
    with pytest.raises(UsageError, match="refuses these settings"):
        run_benchmark("CausalBandit-Task1-v0", "ppo:rate=1", out=tmp_path)


def test_subprocess_example(tmp_path):
    assert "do(V1=0)" in run_example("sb3_subprocesses.py", tmp_path)


def test_rl_zoo3_example(tmp_path):
    pytest.importorskip("rl_zoo3")
    run_example("rl_zoo3_train.sh", tmp_path)
    assert list(tmp_path.glob("logs/ppo/*/CausalBandit-Task1-v0.zip"))


@pytest.mark.parametrize("agent_class", [PPO, DQN])
def test_saved_adapter_continues(tmp_path, agent_class):
    env = task("Task1")
    agent = agent_class(env.unwrapped.problem, seed=0, learning_rate=0.02)
    play(env, agent, 50, seed=0)
    save_agent(agent, tmp_path / "agent")
    assert play(env, load_agent(tmp_path / "agent"), 100, seed=1) == play(env, agent, 100, seed=1)


@pytest.mark.parametrize("agent_class", [PPO, A2C, DQN])
def test_agents_take_contexts_and_linear_models(agent_class, tmp_path):
    check_agent(agent_class, "CausalBandit-LinearSEM-v0:layers=1", rounds=6)
    # Rewards are certain, since on noisy ones A2C sometimes settles on a wrong arm whatever it is shown.
    model = make_model(reward="Y", noise={"U": 0.5}, equations={"I": "U", "X": "I", "Y": "X ^ I"}, context=["I"])
    env = task("Custom", model=model).unwrapped
    agent, (observation, _), regrets = agent_class(env.problem, seed=0), env.reset(seed=0), []
    for _ in range(600):
        action = agent.act(env.problem.next_context(observation))
        observation, reward, _, _, info = env.step(action)
        agent.update(action, observation, reward)
        regrets.append(info["regret"])
    assert np.mean(regrets[300:]) < 0.1  # ignoring the context loses 0.5
    save_agent(agent, tmp_path / "agent.npz")
    twin = load_agent(tmp_path / "agent.npz")
    assert [twin.act((t % 2,)) for t in range(40)] == [agent.act((t % 2,)) for t in range(40)]


def test_ppo_plays_continuous_interventions(tmp_path):
    check_agent(PPO, "CausalBandit-PSA-v0", rounds=12)
    env = task("PSA").unwrapped
    agent = PPO(env.problem, seed=0)
    first, last = (play(env, agent, 100, seed)[1] for seed in (0, 1))
    assert last < first and env.step(agent.recommend())[4]["regret"] < 0.25  # random play loses 0.6
    results = run_benchmark("CausalBandit-Toy-v0", ["ppo"], runs=2, horizon=10, score="simple-regret", out=tmp_path)
    assert results.summary["runs"].tolist() == [2]
