"""Any agent can be saved: variance agents, and users' own."""

import collections
import pickle
import threading

import gymnasium as gym
import numpy as np
import pytest
from helpers import DATA, play, task

from causal_gym.agents import CSLUCB, SCMUCB, UCB, BanditAgent, FixedPilot, PairedSE, load_agent, save_agent
from causal_gym.errors import UsageError
from causal_gym.inference import Inference


class Forgetful(SCMUCB):
    def __init__(self, problem, *, seed=None, window=5, **settings):
        super().__init__(problem, seed=seed, **settings)
        self.recent = collections.deque(maxlen=2 * window)
        self.coin = np.random.default_rng(seed)
        self.wins = collections.defaultdict(int)

    def choose(self):
        return self.recent[0] if self.recent and self.coin.random() < 0.5 else super().choose()

    def learn(self, arm, values, reward):
        super().learn(arm, values, reward)
        self.wins[arm, values[0]] += reward
        self.recent.append((arm + int(self.wins[arm, values[0]])) % len(self.pulls))


class Delegates(BanditAgent):
    def __init__(self, problem, *, seed=None):
        super().__init__(problem, seed=seed)
        self.model, self.score = Inference(problem), lambda means: means

    def choose(self):
        return self.best_of(self.score(self.model.draw(self.rng)))

    def learn(self, arm, values, reward):
        self.model.add(arm, values)


class Box:
    def __init__(self):
        self.lock, self.last = threading.Lock(), 0


class Opaque(UCB):
    def __init__(self, problem, *, seed=None):
        super().__init__(problem, seed=seed)
        self.box = Box()

    def choose(self):
        self.box.last += 1
        return self.box.last % len(self.pulls)


class Explicit(Opaque):
    def saved_state(self):
        return super().saved_state() | {"last": self.box.last}

    def restore_state(self, state):
        super().restore_state(state)
        self.box.last = state["last"]


@pytest.mark.parametrize(
    ("agent_class", "settings"), [(Forgetful, {"window": 3, "prior": 1.0}), (Delegates, {}), (Explicit, {})]
)
def test_a_users_subclass_continues(tmp_path, agent_class, settings):
    env = task("Task2")
    agent = agent_class(env.unwrapped.problem, seed=0, **settings)
    play(env, agent, 43, seed=0)
    save_agent(agent, tmp_path / "agent")
    restored = load_agent(tmp_path / "agent")
    assert type(restored) is agent_class and play(env, restored, 80, seed=1) == play(env, agent, 80, seed=1)


def test_state_that_would_be_lost_is_refused(tmp_path):
    agent = Opaque(task("Task1").unwrapped.problem, seed=0)
    agent.act()
    with pytest.raises(UsageError, match=r"attribute box is not plain data\. Write saved_state"):
        save_agent(agent, tmp_path / "agent")
    assert not list(tmp_path.iterdir())


def test_a_class_is_never_guessed_or_imported(tmp_path):
    def make():
        return type("Twin", (UCB,), {})

    first, second = make(), make()
    save_agent(first(task("Task1").unwrapped.problem, seed=0), tmp_path / "agent")
    with pytest.raises(UsageError, match="agent_class="):
        load_agent(tmp_path / "agent")
    assert type(load_agent(tmp_path / "agent", second)) is second


class Patient(PairedSE):
    batches = 0

    def learn(self, observation, designs):
        super().learn(observation, designs)
        self.batches += 1


@pytest.mark.parametrize(
    ("agent_class", "settings"), [(CSLUCB, {"delta": 0.2}), (FixedPilot, {"rows": 4000}), (Patient, {})]
)
def test_a_variance_agent_continues(tmp_path, agent_class, settings):
    def advance(agent, seed, steps):
        env.reset(seed=seed)
        for _ in range(steps):
            agent.update(action := agent.act(), *env.step(action)[:2])
        return np.array(agent.intervals()).tolist(), np.array(agent.act()).tolist(), getattr(agent, "batches", None)

    env = gym.make("VarianceBandit-Linear-v0", paths=1, costs={"V": 1.4}, unions=agent_class.always_shares).unwrapped
    agent = agent_class(env.problem, seed=0, learner="linear", **settings)
    advance(agent, 0, 5)
    save_agent(agent, tmp_path / "agent")
    restored = load_agent(tmp_path / "agent")
    assert restored.problem == env.problem and advance(restored, 1, 9) == advance(agent, 1, 9)


@pytest.mark.filterwarnings("ignore:Trying to unpickle")
def test_an_agent_that_version_0_1_pickled_continues():
    """It had seen two batches, as the fresh one will."""
    old = pickle.loads((DATA / "format-1" / "PairedSE.pickle").read_bytes())
    fresh = PairedSE(old.problem, seed=0, learner="linear")
    for agent, skipped in ((old, 2), (fresh, 0)):
        env = gym.make("VarianceBandit-Linear-v0", paths=1, unions=True, batch_size=100).unwrapped
        env.reset(seed=0)
        for _ in range(skipped):
            env.step(old.problem.buying([0, 1, 2]))
        for _ in range(16 - skipped):
            agent.update(action := agent.act(), *env.step(action)[:2])
    np.testing.assert_allclose(old.intervals(), fresh.intervals(), rtol=1e-4)
    assert np.isfinite(old.intervals()[2]).all()
