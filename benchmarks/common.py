"""What the benchmark scripts share. Each prints Markdown tables; name sections to run only those."""

import resource
import sys
import time
from pathlib import Path

import gymnasium as gym
import joblib.externals.loky as loky

import causal_gym  # noqa: F401

RESULTS = Path("results")


def task(name, /, **settings):
    return gym.make(f"CausalBandit-{name}-v0", **settings)


def play(env, agent, rounds, seed=None):
    """The pseudo-regret of some more rounds. A seed resets the environment first."""
    if seed is not None:
        env.reset(seed=seed)
    regret = 0.0
    for _ in range(rounds):
        action = agent.act()
        observation, reward, _, _, info = env.step(action)
        agent.update(action, observation, reward)
        regret += info["regret"]
    return regret


def timed(function, *arguments, **settings):
    started = time.perf_counter()
    function(*arguments, **settings)
    return time.perf_counter() - started


def in_fresh_process(function, *arguments):
    """What the function returns, and the peak memory in MB of a new process that ran it."""

    def measured():
        return function(*arguments), peak_megabytes()

    with loky.ProcessPoolExecutor(1) as pool:
        return pool.submit(measured).result()


def peak_megabytes():
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage would count the parent's peak too
        return next(int(line.split()[1]) for line in status.read_text().splitlines() if line.startswith("VmHWM")) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def table(header, rows):
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def main(*sections):
    by_name = {section.__name__: section for section in sections}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"unknown section {', '.join(unknown)}; choose from {', '.join(by_name)}")
    for name in sys.argv[1:] or by_name:
        print(f"## {name}\n", flush=True)
        by_name[name]()
