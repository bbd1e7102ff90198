"""Your own agent in the benchmark. From this folder: `causal-gym bench --agents own_agent.EpsilonGreedy,ts`."""

import numpy as np

from causal_gym import check_agent
from causal_gym.bench import run_benchmark


class EpsilonGreedy:
    def __init__(self, problem, *, seed=None, epsilon=0.1):
        self.rng, self.epsilon = np.random.default_rng(seed), epsilon
        self.pulls, self.sums = np.ones((2, len(problem.arms)))  # one imagined win for each arm

    def act(self):
        means = self.sums / self.pulls
        exploring = self.rng.random() < self.epsilon
        return int(self.rng.choice(len(means) if exploring else np.flatnonzero(means == means.max())))

    def update(self, action, observation, reward):
        self.pulls[action] += 1
        self.sums[action] += reward


if __name__ == "__main__":
    check_agent(EpsilonGreedy)
    results = run_benchmark("CausalBandit-Task1-v0", [EpsilonGreedy, "ts"], runs=10, bounds=False)
    print(results.summary[["agent", "regret_mean", "regret_se"]])
