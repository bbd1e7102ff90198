"""Stepping rates, import times and the runner's scaling. Run it on an idle machine."""

import importlib
import subprocess
import sys
import tempfile

import gymnasium as gym
import numpy as np
from common import in_fresh_process, main, table, task, timed

from causal_gym.bench import run_benchmark

PEERS = {"buffalo_gym": "Buffalo-v0", "causalrl": "causalrl/StructuralCausalBandit-v0"}


class Idle(gym.Env):
    action_space, observation_space = gym.spaces.Discrete(12), gym.spaces.MultiDiscrete([2] * 7)
    observation = np.zeros(7, np.int64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation.copy(), {}

    def step(self, action):
        return self.observation, 0.0, False, False, {}


def stepping():
    """Random actions, resets included. The rounds alternate, and each rate is the median of 21."""
    gym.logger.min_level = gym.logger.ERROR  # the idle environment reuses its observation, on purpose
    gym.register("Idle-v0", Idle, max_episode_steps=800)
    envs = {"an environment that does nothing": (gym.make("Idle-v0"), 60_000), "Task 3": (task("Task3"), 60_000)}
    for package, env_id in PEERS.items():
        try:
            importlib.import_module(package)
            envs[f"{package}: {env_id}"] = gym.make(env_id), 500
        except (ImportError, gym.error.Error) as error:
            print(f"{package} is left out: {error}\n")
    copies, rng = gym.make_vec("CausalBandit-Task3-v0", 1024), np.random.default_rng(0)

    def run(env, actions):
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    def run_copies(batches):
        for actions in batches:
            copies.step(actions)

    rates = {name: [] for name in [*envs, "Task 3, 1,024 native copies"]}
    for seed in range(21):
        for name, (env, steps) in envs.items():
            env.reset(seed=seed)
            rates[name].append(steps / timed(run, env, rng.integers(env.action_space.n, size=steps).tolist()))
        copies.reset(seed=seed)
        rates["Task 3, 1,024 native copies"].append(800 * 1024 / timed(run_copies, rng.integers(12, size=(801, 1024))))
    idle = np.median(rates["an environment that does nothing"])
    table(
        ["", "steps a second", "ratio"],
        [[n, f"{np.median(r):,.0f}", f"{np.median(r) / idle:.3g}"] for n, r in rates.items()],
    )


def imports():
    commands = {
        "import gymnasium": ["-c", "import gymnasium"],
        "import causal_gym": ["-c", "import causal_gym"],
        "causal-gym --help": ["-m", "causal_gym", "--help"],
    }
    rounds = [
        [
            timed(subprocess.run, [sys.executable, *command], capture_output=True, check=True)
            for command in commands.values()
        ]
        for _ in range(11)
    ]
    seconds = np.median(rounds, axis=0)
    table(
        ["", "ms", "ratio"], [[name, f"{s * 1e3:.0f}", f"{s / seconds[0]:.2f}"] for name, s in zip(commands, seconds)]
    )


def seconds_and_memory(agent, **settings):
    def run():
        with tempfile.TemporaryDirectory() as out:
            return timed(run_benchmark, "CausalBandit-Task3-v0", agent, bounds=False, out=out, **settings)

    return in_fresh_process(run)


def workers():
    seconds_and_memory("scm-ts", runs=1, horizon=20, jobs=1)  # so that neither side compiles
    one, two = (seconds_and_memory("scm-ts", runs=120, horizon=5000, jobs=jobs)[0] for jobs in (1, 2))
    table(["one worker", "two", "speed-up"], [[f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}"]])


def growth():
    """With one job the runs happen in the runner's process, so its memory counts them too."""
    sizes = [(100, 800), (1000, 800), (100, 8000)]
    results = [seconds_and_memory("ts", runs=runs, horizon=horizon, jobs=1) for runs, horizon in sizes]
    table(
        ["runs", "rounds", "seconds", "peak MB"],
        [[*size, f"{s:.1f}", f"{peak:.0f}"] for size, (s, peak) in zip(sizes, results)],
    )


if __name__ == "__main__":
    main(stepping, imports, workers, growth)
