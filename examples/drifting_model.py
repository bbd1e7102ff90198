"""Your own environment in the benchmark: a wrapper under which the model changes every `period` rounds."""

import gymnasium as gym

from causal_gym.bench import run_benchmark
from causal_gym.models import make_model


def clinic(works_shifts):
    model = make_model(
        reward="attends",
        noise={"shifts": works_shifts, "forgets": 0.2},
        equations={"evening": {"probabilities": [0.5, 0.5]}, "attends": "evening == shifts and not forgets"},
    )
    return gym.make("causal_gym:CausalBandit-Custom-v0", model=model)


class Drifting(gym.Wrapper):
    """Alternates between two environments with the same arms. Regret is against whichever is in force."""

    def __init__(self, env, other, period):
        super().__init__(env)
        self.other, self.period, self.rounds = other, period, 0

    def reset(self, *, seed=None, options=None):
        self.rounds = 0
        self.other.reset(seed=None if seed is None else seed + 1)
        return self.env.reset(seed=seed, options=options)

    def step(self, action):
        in_force = self.other if self.rounds // self.period % 2 else self.env
        self.rounds += 1
        return in_force.step(action)


def drifting_clinic(period=200):
    return Drifting(clinic(0.2), clinic(0.8), period)


if __name__ == "__main__":
    results = run_benchmark(drifting_clinic, ["ts", "ucb"], sweep={"period": [50, 200, 800]}, runs=10, jobs=1)
    print(results.summary[["env.period", "agent", "regret_mean", "regret_se"]], f"\nPlots are in {results.folder}")
