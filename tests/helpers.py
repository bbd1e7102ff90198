"""Random inputs and brute-force answers that the tests share."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd

from causal_gym.graphs import CausalGraph
from causal_gym.models import make_model
from causal_gym.models.discrete.sampling import AncestralSampler

ROOT = Path(__file__).parent.parent
DATA = Path(__file__).parent / "data"


def reference(name):
    return json.loads((DATA / f"{name}.json").read_text())


def task(name, **settings):
    return gym.make(f"CausalBandit-{name}-v0", **settings)


def is_continuous(env_id):
    return "continuous" in gym.spec(env_id).entry_point


def subsets(names):
    return [frozenset(chosen) for size in range(len(names) + 1) for chosen in itertools.combinations(names, size)]


def random_graph(seed, size, density=0.4, confounding=0.25):
    rng = np.random.default_rng(seed)
    names = [f"N{i}" for i in range(size)]
    pairs = list(itertools.combinations(names, 2))
    directed = [pair for pair in pairs if rng.random() < density]
    bidirected = [pair for pair in pairs if rng.random() < confounding]
    return CausalGraph(rng.permutation(names).tolist(), directed, bidirected)


def model_on(graph, reward, seed, sizes=None):
    """Random tables, with a hidden binary cause for each bidirected edge."""
    rng = np.random.default_rng(seed)
    sizes = dict.fromkeys(graph.variables, 2) | (sizes or {})
    noise = {f"U{a}{b}": rng.uniform(0.2, 0.8) for a, b in graph.bidirected}
    equations = {}
    for name in graph.variables:
        given = [*graph.parents(name), *(f"U{a}{b}" for a, b in graph.bidirected if name in (a, b))]
        rows = rng.dirichlet(np.full(sizes[name], 0.7), int(np.prod([sizes.get(cause, 2) for cause in given])))
        equations[name] = {"given": given, "probabilities": rows if given else rows[0]}
    values = np.linspace(0, 1, sizes[reward]).tolist()
    return make_model(reward=reward, equations=equations, noise=noise, states=sizes, reward_values=values)


SMALL_GRAPHS = [
    ("Z -> X; X -> Y; X <-> Y", {"X": 3}),
    ("Z -> X; X -> Y; X <-> Y", {"Y": 3}),
    ("X -> M; M -> Y; X <-> Y", {"M": 3}),
    ("A -> B; B -> Y; A <-> B; B <-> Y; Y -> D", {}),
    ("A -> Y; B -> Y; A <-> Y; B -> C; C <-> B", {}),
    ("A -> B; A -> Y; B -> Y", {"A": 3, "Y": 3}),
]


def small_model(position):
    text, sizes = SMALL_GRAPHS[position]
    return model_on(CausalGraph.parse(text), "Y", position, sizes)


def brute_force_distribution(model, arm):
    """Sums over every value of every variable, hidden ones too."""
    names = list(model.mechanisms)
    joint = np.zeros([len(model.domains[name]) for name in model.variables])
    for combination in itertools.product(*(range(len(model.mechanisms[name].states)) for name in names)):
        values, probability = dict(zip(names, combination)), 1.0
        for name, mechanism in model.mechanisms.items():
            if name in arm:
                probability *= mechanism.states[values[name]] == arm[name]
            else:
                probability *= mechanism.table[(*(values[cause] for cause in mechanism.inputs), values[name])]
        joint[tuple(values[name] for name in model.variables)] += probability
    return joint


def play(env, agent, rounds, seed=None):
    """The actions taken and the regret. Without a seed, the environment carries on where it was."""
    if seed is not None:
        env.reset(seed=seed)
    actions, regret = [], 0.0
    for _ in range(rounds):
        actions.append(agent.act())
        observation, reward, _, _, info = env.step(actions[-1])
        agent.update(actions[-1], observation, reward)
        regret += info["regret"]
    return actions, regret


def feed(env, agents, pulls, seed):
    """Give the agents the same `pulls` results of every arm."""
    env.reset(seed=seed)
    for arm in list(range(env.action_space.n)) * pulls:
        observation, reward, *_ = env.step(arm)
        for agent in agents:
            agent.update(arm, observation, reward)


def feed_counts(agent, counts):
    for arm, digits, times in counts:
        for _ in range(times):
            agent.update(arm, np.array([int(digit) for digit in digits]), float(digits[-1]))
    return agent


def cli(*arguments, cwd=None):
    command = [sys.executable, "-m", "causal_gym", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=600)


def draw_log(model, interventions, rows, seed):
    """A data frame with `rows` draws of each intervention."""
    arms = np.repeat(np.arange(len(interventions)), rows)
    values = AncestralSampler(model, interventions).draw(arms, np.random.default_rng(seed))
    columns = {name: np.array(states)[column] for (name, states), column in zip(model.domains.items(), values.T)}
    return pd.DataFrame(columns).assign(do=np.array(["+".join(arm) for arm in interventions])[arms])


def run_example(name, cwd):
    return run_script([sys.executable if name.endswith(".py") else "bash", ROOT / "examples" / name], cwd)


def run_script(command, cwd):
    """Its output, with this environment's programs first on the path."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def measured(out, envs, agents, **settings):
    """A very small benchmark."""
    from causal_gym.bench import run_benchmark

    return run_benchmark(envs, agents, out=out, **{"horizon": 30, "runs": 2, "jobs": 1, "bounds": False, **settings})
