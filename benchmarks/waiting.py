"""CPU time beside another version's. OTHER_PYTHON is the interpreter of its install, with the same libraries.

The two take turns, because a machine's speed drifts. A command's time includes that of its worker processes.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import main, table

README = (Path(__file__).parent.parent / "README.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"```python\n(.*?)```", README, re.DOTALL)[1]
FILES = {
    "trial.csv": "T,Y\na,1\nb,0\na,1\nb,1\na,0\nb,0\n",
    "measured.csv": "T,Y\na,1.2\nb,0.3\na,1.9\nb,1.1\na,0.8\nb,0.2\n",
    "graph.txt": "T -> Y\n",
}
# The first run loads the kernels, and is not timed.
RUNS = """
import sys, time, gymnasium as gym, causal_gym.agents
name, arms, rounds, first, runs = *sys.argv[1:3], *map(int, sys.argv[3:])
env, seconds, regrets = gym.make("CausalBandit-Task3-v0", arms=arms), [], []
for seed in range(first - 1, first + runs):
    started, regret = time.process_time(), 0
    agent = getattr(causal_gym.agents, name)(env.unwrapped.problem, seed=seed)
    env.reset(seed=seed)
    for _ in range(rounds if seed >= first else 5):
        action = agent.act()
        observation, reward, _, _, info = env.step(action)
        agent.update(action, observation, reward)
        regret += info["regret"]
    print(time.process_time() - started, regret)
"""


def run(python, arguments, cache):
    """What it prints, and its CPU seconds."""
    variables = os.environ | {"NUMBA_CACHE_DIR": cache, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            Path(folder, name).write_text(text)
        before = os.times()
        done = subprocess.run([python, *arguments], cwd=folder, env=variables, capture_output=True, check=True)
        after = os.times()
    return done.stdout.decode(), sum(after[2:4]) - sum(before[2:4])


def pythons():
    if "OTHER_PYTHON" not in os.environ:
        sys.exit("set OTHER_PYTHON to the interpreter of an install of the version to compare with")
    return os.environ["OTHER_PYTHON"], sys.executable


def cold_and_warm(commands, turns, repeats):
    """The rows for each command: with an empty cache, and then for so many `repeats` with the cache that it filled."""

    def turn(python, arguments):
        with tempfile.TemporaryDirectory() as cache:
            return [run(python, arguments, cache)[1] for _ in range(1 + repeats)]

    for name, arguments in commands.items():
        seconds = np.array([[turn(python, arguments) for python in pythons()] for _ in range(turns)])
        for label, part in ((f"{name}, with an empty cache", seconds[..., :1]), ("the same again", seconds[..., 1:])):
            if part.size:
                other, ours = np.median(part, axis=(0, 2))
                yield [label, f"{other:.3g}", f"{ours:.3g}", f"{ours / other:.2f}"]


def first_runs():
    suggest = ["-m", "causal_gym", "suggest", "--graph", "graph.txt", "--reward", "Y", "--do", "T"]
    commands = {
        "the README's Python example": ["-c", EXAMPLE],
        "`suggest` on a plain two-arm trial": [*suggest, "trial.csv"],
        "that with a measured reward": [*suggest, "measured.csv"],
    }
    table(["CPU seconds", "the other version", "this one", "ratio"], cold_and_warm(commands, turns=3, repeats=2))


def default_bench():
    rows = cold_and_warm({"the default `bench`": ["-m", "causal_gym", "bench"]}, turns=1, repeats=0)
    table(["CPU seconds", "the other version", "this one", "ratio"], rows)


def rounds():
    cases = {
        "800 rounds of `scm-hedge`": ("SCMHedge", "pomis", 800, 20),
        "800 rounds of `scm-ucb`": ("SCMUCB", "pomis", 800, 20),
        "400 rounds of `scm-hedge` with every arm": ("SCMHedge", "all", 400, 2),
    }

    def rows(cache):
        for label, (agent, arms, length, runs) in cases.items():
            found = [[], []]
            for turn in range(5):
                for python, own in zip(pythons(), found):
                    arguments = ["-c", RUNS, agent, arms, *map(str, (length, 1 + turn * runs, runs))]
                    own += [line.split() for line in run(python, arguments, cache)[0].splitlines()[1:]]
            seconds, regrets = np.array(found, float).transpose(2, 0, 1)
            other, ours = 1000 * seconds.mean(axis=1)
            errors = [f"{each.mean():.1f} ± {each.std(ddof=1) / len(each) ** 0.5:.1f}" for each in regrets]
            yield [label, f"{other:,.0f}", f"{ours:,.0f}", f"{ours / other:.2f}", *errors]

    with tempfile.TemporaryDirectory() as cache:
        table(["CPU ms on Task 3", "the other version", "this one", "ratio", "its regret", "ours"], rows(cache))


if __name__ == "__main__":
    main(first_runs, rounds, default_bench)
