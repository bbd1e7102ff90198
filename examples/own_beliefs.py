"""A new form of beliefs. From this folder: `causal-gym bench --agents own_beliefs.AdditiveHedge,blind-ucb`."""

import numpy as np

from causal_gym.agents import SCMHedge, SCMTopTwo
from causal_gym.bench import run_benchmark
from causal_gym.inference import Beliefs


class Additive(Beliefs):
    """Each setting adds its own effect to the mean, so arms that have a setting in common share their rows."""

    noise = 0.5  # the largest standard deviation that a reward in [0, 1] can have

    def __init__(self, problem):
        super().__init__(problem)
        self.features = self.one_hot(problem.arm_values)
        self.gram, self.moments = 0.1 * np.eye(self.features.shape[1]), np.zeros(self.features.shape[1])

    def one_hot(self, settings):
        """A 1, and a flag for each variable and value. `settings` has -1 for a variable that was left alone."""
        flags = [settings[:, [column]] == np.arange(size) for column, size in enumerate(self.problem.sizes.values())]
        return np.hstack([np.ones((len(settings), 1)), *flags])

    def add_rows(self, targets, values, rewards):
        rows = self.one_hot(np.where(np.isin(self.problem.variables, targets), values, -1))
        self.gram += rows.T @ rows
        self.moments += rows.T @ rewards

    def means(self):
        return self.features @ np.linalg.solve(self.gram, self.moments)

    def bounds(self, radii, awaited):
        gram = self.gram + self.features.T @ (awaited[:, None] * self.features)
        errors = self.noise * np.sqrt((self.features.T * np.linalg.solve(gram, self.features.T)).sum(axis=0))
        return self.means() + np.sign(radii) * np.sqrt(2 * np.abs(radii)) * errors


class AdditiveHedge(SCMHedge):
    def make_beliefs(self, problem):
        return Additive(problem)


class AdditiveTopTwo(SCMTopTwo):
    def make_beliefs(self, problem):
        return Additive(problem)


if __name__ == "__main__":
    for score, agents in (("regret", [AdditiveHedge, "blind-ucb"]), ("best-arm", [AdditiveTopTwo, "top-two"])):
        results = run_benchmark("CausalBandit-Markovian-v0", agents, score=score, runs=5, jobs=1, bounds=False)
        print(results.summary.filter(regex="agent$|_mean$"))
