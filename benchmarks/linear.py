"""Linear models with soft interventions: the regrets of Varici et al., other noise, and speed."""

import tempfile
import time
from pathlib import Path

import numpy as np
from common import main, play, table, task
from hedge import measure, with_error

from causal_gym.agents import LinSEMTS

AGENTS = ["linsem-ts", "linsem-ts:noise=1", "gaussian-ts"]


class PlainLinSEMTS:
    """The paper's algorithm in NumPy. It loops over the nodes, and is vectorised over the arms."""

    def __init__(self, problem, *, seed):
        self.problem, self.rng = problem, np.random.default_rng(seed)
        self.order = [problem.variables.index(name) for name in problem.graph.topological_order()]
        self.parents = [list(map(problem.variables.index, problem.graph.parents(name))) for name in problem.variables]
        self.grams = [np.array([np.eye(len(parents) + 1)] * 2) for parents in self.parents]
        self.sums = [np.zeros((2, len(parents) + 1)) for parents in self.parents]

    def act(self):
        means = np.zeros(self.problem.changed.shape)
        for node in self.order:
            covariances = np.linalg.inv(self.grams[node])
            noise = self.rng.standard_normal((*self.sums[node].shape, 1))
            weights = (covariances @ self.sums[node][..., None] + np.linalg.cholesky(covariances) @ noise)[..., 0]
            plain, changed = weights[:, :1] + weights[:, 1:] @ means[:, self.parents[node]].T
            means[:, node] = np.where(self.problem.changed[:, node], changed, plain)
        return int(means[:, self.problem.reward_column].argmax())

    def update(self, action, observation, reward):
        for node, regime in enumerate(self.problem.changed[action].astype(int)):
            inputs = np.append(1.0, observation[self.parents[node]])
            self.grams[node][regime] += np.outer(inputs, inputs)
            self.sums[node][regime] += inputs * observation[node]


def regrets():
    """The error is over instances, whose regrets differ far more than their runs do."""
    rows = []
    for layers, width in ((2, 2), (2, 3), (3, 3)):
        envs = [("CausalBandit-LinearSEM-v0", {"layers": layers, "width": width, "instance": i}) for i in range(30)]
        means = measure(envs, AGENTS, 5000, 3).pivot_table("regret", "env", "agent")
        rows.append([layers, width, *(with_error(means[agent]) for agent in AGENTS)])
        rows[-1].append(f"{means[AGENTS[0]].mean() / means[AGENTS[2]].mean():.2f}")
    table(["layers", "width", *AGENTS, "ratio"], rows)


def other_noise():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for noise in (0.1, 1, 10):
            causes = (f"[linear.{name}]\nnoise = {noise}\nintervened.intercept = {noise / 3}" for name in "ABC")
            effect = f"[linear.Y]\nnoise = {noise}\nweights = {{ A = 1, B = -1, C = 1 }}"
            (path := Path(folder, f"{noise}.toml")).write_text("\n".join(['reward = "Y"', *causes, effect]))
            runs = measure([path], AGENTS, 2000, 60)
            rows.append([noise, *(with_error(own["regret"] / noise) for _, own in runs.groupby("agent", sort=False))])
    table(["noise; regret over it", *AGENTS], rows)


def speed():
    """CPU time, in turns, with the environment's steps."""
    env, seconds = task("LinearSEM", layers=3, width=3).unwrapped, np.zeros(2)
    play(env, LinSEMTS(env.problem, seed=0), 10, 0)  # loads the kernels
    for seed in range(5):
        for position, agent in enumerate((LinSEMTS, PlainLinSEMTS)):
            started = time.process_time()
            play(env, agent(env.problem, seed=seed), 5000, seed)
            seconds[position] += time.process_time() - started
    cells = [*(f"{each / 25_000 * 1e6:.0f}" for each in seconds), f"{seconds[1] / seconds[0]:.1f}"]
    table(["µs a round: linsem-ts", "plain NumPy", "ratio"], [cells])


if __name__ == "__main__":
    main(regrets, other_noise, speed)
