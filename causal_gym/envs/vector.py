"""Many copies of a bandit with a list of arms, stepped with one draw."""

import functools
from typing import Any

import numpy as np

from causal_gym._common import Bools, Floats, Ints
from causal_gym.envs import linear_sem, replay, sources
from causal_gym.envs.bandit import BanditEnv
from causal_gym.envs.copies import Copies
from causal_gym.errors import UsageError


class CausalBanditVectorEnv(Copies):
    """`Copies` specifies its arguments and its resets."""

    _single: BanditEnv

    def _begin(self) -> None:
        self.arm_means, self._regrets = self._single.arm_means, self._single.regrets
        self._arms, self._plain = len(self.arm_means), len(self._regrets) - 1  # the entry of a reset's draw
        self._last_entries, self._last_rewards = np.full(self.num_envs, self._plain), np.zeros(self.num_envs)

    def _pull(self, actions: Any, resetting: Bools | None) -> tuple[Ints, Floats, Floats]:
        arms = np.asarray(actions)
        whole = arms.dtype.kind in "iu" and arms.shape == self._everyone.shape
        # Seen as unsigned, a negative action is too large.
        unsigned = arms.astype(np.int64, copy=False).view(np.uint64) if whole else None
        if unsigned is None or unsigned[unsigned.argmax()] >= self._arms:
            raise UsageError(f"actions must be {self.num_envs} integers from 0 to {self._arms - 1}")
        entries = unsigned.view(np.int64)
        if self._plain > self._arms:
            entries = entries + self._single.first_entries(self._last)
        if resetting is not None:
            entries = np.where(resetting, self._plain, entries)
        observations, rewards = self._single.draw(entries, self.np_random)
        if self.render_mode:
            self._last_entries[:], self._last_rewards[:] = entries, rewards
        return observations, rewards, self._regrets.take(entries, mode="clip")

    def _plain_draws(self, mask: Bools) -> Ints:
        self._last_entries[mask] = self._plain
        observations, self._last_rewards[mask] = self._single.draw(self._last_entries[mask], self.np_random)
        return observations

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        menu = np.where(self._last_entries == self._plain, self._arms, self._last_entries % self._arms)
        arms = [self._single.menu[arm] for arm in menu]
        return tuple(map(self._single.picture, arms, self._last.tolist(), self._last_rewards.tolist()))


TaskVectorEnv = functools.partial(CausalBanditVectorEnv, sources.TaskEnv)
CustomVectorEnv = functools.partial(CausalBanditVectorEnv, sources.CustomEnv)
RandomVectorEnv = functools.partial(CausalBanditVectorEnv, sources.RandomEnv)
ParallelVectorEnv = functools.partial(CausalBanditVectorEnv, sources.ParallelEnv)
FewParentsVectorEnv = functools.partial(CausalBanditVectorEnv, sources.FewParentsEnv)
BenignVectorEnv = functools.partial(CausalBanditVectorEnv, sources.BenignEnv)
NonBenignVectorEnv = functools.partial(CausalBanditVectorEnv, sources.NonBenignEnv)
ReplayVectorEnv = functools.partial(CausalBanditVectorEnv, replay.ReplayEnv)
LinearSEMVectorEnv = functools.partial(CausalBanditVectorEnv, linear_sem.LinearSEMEnv)
