"""stable-baselines3's PPO, A2C and DQN behind the agent interface. They need the `sb3` extra.

Each makes the calls that its `learn` loop would, one pull at a time. The setup suits bandits: gamma is 0,
rollouts are short, and the networks are linear in a one-hot input of the context, which is constant if there is
none, because the last draw says nothing else of the next. A numeric reward is standardised by its first 32 values.

Other keyword settings go to stable-baselines3. Those that follow the progress of a run, such as a
schedule for the learning rate, need `horizon`, which stands for the `total_timesteps` of `learn`.
"""

import copy
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from causal_gym._common import real_number, whole_number
from causal_gym.agents.bandit import BanditAgent
from causal_gym.agents.base import Agent, State
from causal_gym.errors import UsageError
from causal_gym.models import ContinuousProblem, LinearProblem, Problem

try:
    import stable_baselines3 as sb3
    import torch
    from stable_baselines3.common.logger import Logger
except ImportError:
    raise UsageError('ppo, a2c and dqn need stable-baselines3: in the checkout, run pip install ".[sb3]"') from None

__all__ = ["A2C", "DQN", "PPO"]

_NOT_DONE, _CONSTANT = np.zeros(1, bool), np.ones((1, 1), np.float32)
_FIRST_ROWS = 32  # they fix the units of a numeric reward
_SCHEDULES = ("learning_rate", "clip_range", "clip_range_vf")


class _Spaces(gym.Env[Any, Any]):
    def __init__(self, actions: gym.Space[Any], contexts: int) -> None:
        self.action_space, self.observation_space = actions, gym.spaces.Box(0, 1, (contexts,))


class _Driver(Agent):
    """What driving a model of stable-baselines3 takes, whatever its actions are."""

    defaults: ClassVar[dict[str, Any]]
    passes_settings_to: ClassVar[Any]
    _rebuilt: ClassVar[tuple[str, ...]] = ("model", "_streams", "_replay_log")

    def behaviour_version(self) -> int:
        """Version 1 ignored schedules."""
        return 2 if any(callable(self.settings.get(name)) for name in _SCHEDULES) else 1

    def _build(self, spaces: _Spaces, horizon: int | None, settings: Mapping[str, Any]) -> None:
        self.horizon = None if horizon is None else whole_number("horizon", horizon, 1)
        for name, value in settings.items():
            if name == "tensorboard_log" and value is not None:
                raise UsageError("these agents write no tensorboard_log; use stable-baselines3's own learn for one")
            if horizon is None and (name == "exploration_fraction" or (name in _SCHEDULES and callable(value))):
                raise UsageError(f"{name} follows the progress of a run: give its length too, as in horizon=800")
        self._results = 0
        self._first_rewards: list[float] = []
        # Each `act` and each result, as a row of numbers. Replaying them rebuilds the networks.
        self._replay_log: list[tuple[float, ...]] = []
        self.settings = {"gamma": 0.0, "policy_kwargs": {"net_arch": []}, **self.defaults, **settings}
        self.model_seed = int(self.rng.integers(2**31))
        self._streams = _global_streams()
        python_stream = random.getstate()
        try:
            with self._own_streams():
                # A2C writes its optimiser into policy_kwargs, which could then not be saved.
                given = self.settings | {"policy_kwargs": copy.copy(self.settings["policy_kwargs"])}
                self.model = self.passes_settings_to("MlpPolicy", spaces, seed=self.model_seed, device="cpu", **given)
        except (TypeError, ValueError, AssertionError) as error:
            raise UsageError(f"stable-baselines3 refuses these settings: {error}") from None
        finally:
            random.setstate(python_stream)
        self.model.set_logger(Logger(None, []))

    def _counted(self, reward: float, is_numeric: bool) -> float:
        """Count a result. Returns the reward as the network is to learn it."""
        self._results += 1
        if self.horizon:
            self.model._current_progress_remaining = max(1 - self._results / self.horizon, 0.0)
        if not is_numeric:
            return reward
        first = self._first_rewards
        if len(first) < _FIRST_ROWS or not np.ptp(first):
            first.append(reward)
        # The learning rates suit the spread of a coin, a half.
        return float((reward - np.mean(first)) / (2 * np.std(first))) if np.ptp(first) else 0.0

    def _sampled(self, shown: Any) -> Any:
        with self._own_streams(), torch.no_grad():
            return self.model.policy.get_distribution(torch.as_tensor(shown)).sample()

    def _roll_out(self, shown: Any, action: Any, reward: float) -> None:
        """One step of an on-policy algorithm, which trains once it has enough."""
        rollout = self.model.rollout_buffer
        with torch.no_grad():
            value, log_chance, _ = self.model.policy.evaluate_actions(torch.as_tensor(shown), torch.as_tensor(action))
        rollout.add(shown, action, np.array([reward]), _NOT_DONE, value, log_chance)
        if rollout.full:
            rollout.compute_returns_and_advantage(value, _NOT_DONE)
            with self._own_streams():
                self.model.train()
            rollout.reset()

    @contextmanager
    def _own_streams(self) -> Iterator[None]:
        """stable-baselines3 draws from the global generators, so each agent swaps its own states in and out."""
        outer = _global_streams()
        _set_global_streams(self._streams)
        try:
            yield
        finally:
            self._streams = _global_streams()
            _set_global_streams(outer)


class _Adapter(_Driver, BanditAgent):
    """A row of its log is an arm, or -1 for an `act`, then the reward and any context."""

    problem_class = (Problem, LinearProblem)

    def __init__(
        self,
        problem: Any,
        *,
        seed: int | None = None,
        horizon: int | None = None,
        use_context: bool = True,
        **settings: Any,
    ) -> None:
        super().__init__(problem, seed=seed, use_context=use_context)
        self._build(_Spaces(gym.spaces.Discrete(len(problem.arms)), self._input().shape[1]), horizon, settings)

    def act(self, context: Any = None) -> int:
        arm = super().act(context)
        self._record(-1, 0.0)
        return arm

    def saved_settings(self) -> dict[str, Any]:
        return self.settings | {"horizon": self.horizon} | ({} if self.use_context else {"use_context": False})

    def saved_state(self) -> State:
        return super().saved_state() | {"history": np.array(self._replay_log).reshape(-1, 2 + self._has_contexts)}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        for arm, reward, *context in state["history"].tolist():
            self.context_number = int(sum(context))
            if arm < 0:
                self.choose()
                self._record(-1, 0.0)
            else:
                self.learn(int(arm), [], reward)
        super().restore_state(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Pickles of version 0.1.0 lack these."""
        lacking: dict[str, Any] = {"horizon": None, "_results": 0, "_replay_log": [], "_start": 1.0}
        vars(self).update(state if "_entropy" in state else lacking | state)

    def _input(self) -> Any:
        contexts = len(self.problem.contexts) if self._has_contexts else 1
        return np.eye(1, contexts, self.context_number, np.float32)

    def _record(self, arm: int, reward: float) -> None:
        self._replay_log.append((arm, reward, self.context_number)[: 2 + self._has_contexts])

    def _count_result(self, arm: int, reward: float) -> float:
        """Returns the reward as the network is to learn it."""
        self._record(arm, reward)
        return self._counted(reward, self._is_numeric)


def _global_streams() -> tuple[Any, Any]:
    return np.random.get_state(), torch.get_rng_state()  # noqa: NPY002


def _set_global_streams(streams: tuple[Any, Any]) -> None:
    np.random.set_state(streams[0])  # noqa: NPY002
    torch.set_rng_state(streams[1])


class _OnPolicy(_Adapter):
    def choose(self) -> int:
        return int(self._sampled(self._input()))

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        self._roll_out(self._input(), np.array([arm]), self._count_result(arm, reward))


class PPO(_OnPolicy):
    """Proximal policy optimisation (Schulman et al., 2017)."""

    passes_settings_to = sb3.PPO
    defaults: ClassVar = {"learning_rate": 0.1, "n_steps": 4, "batch_size": 4, "n_epochs": 4}

    def __new__(cls, problem: Any = None, *arguments: Any, **settings: Any) -> Any:
        is_continuous = cls is PPO and isinstance(problem, ContinuousProblem)
        return PPOInRanges(problem, *arguments, **settings) if is_continuous else super().__new__(cls)


class PPOInRanges(_Driver):
    """What `PPO` gives for a continuous problem. It plays a normal draw, clipped to the box, and recommends its mean.

    A row of its log is 0 for an `act` or 1 for a result, then the reward and the action.
    """

    problem: ContinuousProblem
    passes_settings_to, defaults = sb3.PPO, PPO.defaults
    _rebuilt = (*_Driver._rebuilt, "_unclipped")

    def __init__(
        self,
        problem: ContinuousProblem,
        *,
        seed: int | None = None,
        horizon: int | None = None,
        use_context: bool = True,
        **settings: Any,
    ) -> None:
        super().__init__(problem, seed=seed)
        self._build(_Spaces(gym.spaces.Box(-1, 1, (problem.action_size,)), 1), horizon, settings)
        self._unclipped: dict[bytes, Any] = {}  # the draw behind each awaited action, which is what the policy learns

    def act(self) -> Any:
        drawn = self._sampled(_CONSTANT).numpy()
        action = drawn[0].clip(-1, 1)
        self._unclipped[action.tobytes()] = drawn
        self._replay_log.append((0.0,) * (2 + len(action)))
        return action

    def update(self, action: Any, observation: Any, reward: float) -> None:
        self.problem.checked(action, observation, reward)
        self._learn(np.array(action, np.float32), float(reward))

    def recommend(self) -> Any:
        return self.model.predict(_CONSTANT, deterministic=True)[0][0]

    def saved_settings(self) -> dict[str, Any]:
        return self.settings | {"horizon": self.horizon}

    def saved_state(self) -> State:
        return super().saved_state() | {"history": np.array(self._replay_log)}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        for is_result, reward, *action in state["history"].tolist():
            if is_result:
                self._learn(np.array(action, np.float32), reward)
            else:
                self.act()
        super().restore_state(state)

    def _learn(self, action: Any, reward: float) -> None:
        self._replay_log.append((1.0, reward, *action.tolist()))
        self._roll_out(_CONSTANT, self._unclipped.pop(action.tobytes(), action[None]), self._counted(reward, True))


class A2C(_OnPolicy):
    """Advantage actor-critic (Mnih et al., 2016)."""

    passes_settings_to = sb3.A2C
    defaults: ClassVar = {"learning_rate": 0.05, "n_steps": 4}


class DQN(_Adapter):
    """Deep Q-learning (Mnih et al., 2015).

    Exploration falls linearly to its floor over `exploration_rounds` (100), or `exploration_fraction` of `horizon`.
    """

    passes_settings_to = sb3.DQN
    defaults: ClassVar = {
        "learning_rate": 0.03,
        "learning_starts": 16,
        "batch_size": 128,
        "buffer_size": 100_000,
        "train_freq": 2,
        "exploration_final_eps": 0.01,
    }

    def __init__(
        self, problem: Any, *, seed: int | None = None, exploration_rounds: int | None = None, **settings: Any
    ) -> None:
        super().__init__(problem, seed=seed, **settings)
        self.exploration_rounds: float = 100
        if "exploration_fraction" in settings and self.horizon:
            if exploration_rounds is not None:
                raise UsageError("give exploration_rounds or exploration_fraction, not both")
            fraction = real_number("exploration_fraction", settings["exploration_fraction"], 0, strict=True)
            self.exploration_rounds = fraction * self.horizon
        elif exploration_rounds is not None:
            self.exploration_rounds = whole_number("exploration_rounds", exploration_rounds, 1)
        self._start = real_number("exploration_initial_eps", self.model.exploration_initial_eps, 0, 1)
        self._floor = real_number("exploration_final_eps", self.model.exploration_final_eps, 0, 1)
        if self.model.train_freq.unit.value != "step":
            raise UsageError("train_freq must count steps, because an episode is a whole run")
        whole_number("train_freq", self.model.train_freq.frequency, 1)
        whole_number("gradient_steps", self.model.gradient_steps, -1)

    def behaviour_version(self) -> int:
        """Version 1 also ignored these settings, and never updated the target network."""
        ignored = "exploration_fraction" in self.settings or self._start != 1 or self.model.gradient_steps < 1
        return 2 if ignored or self.model.gamma else super().behaviour_version()

    def saved_settings(self) -> dict[str, Any]:
        by_fraction = "exploration_fraction" in self.settings
        return super().saved_settings() | ({} if by_fraction else {"exploration_rounds": self.exploration_rounds})

    def choose(self) -> int:
        if self._results < self.model.learning_starts:
            return int(self.model.action_space.sample())
        progress = min(self._results / self.exploration_rounds, 1)
        self.model.exploration_rate = self._start + (self._floor - self._start) * progress
        with self._own_streams():
            return int(self.model.predict(self._input())[0][0])

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        reward = self._count_result(arm, reward)
        self.model.replay_buffer.add(self._input(), self._input(), np.array([arm]), np.array([reward]), _NOT_DONE, [{}])
        self.model._on_step()  # updates the target network
        frequency = self.model.train_freq.frequency
        steps = frequency if self.model.gradient_steps == -1 else self.model.gradient_steps
        if steps and self._results > self.model.learning_starts and self._results % frequency == 0:
            with self._own_streams():
                self.model.train(steps, self.model.batch_size)
