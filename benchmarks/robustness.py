"""Whether SCM-AAM's solvers hold up on awkward small models."""

import itertools
import time

import numpy as np
from common import main, play, table

from causal_gym.agents import SCMAAM
from causal_gym.envs.causal_bandit import CausalBanditEnv
from causal_gym.errors import LimitError, SolverError
from causal_gym.graphs import CausalGraph
from causal_gym.models import make_model, make_problem

KINDS = ("random tables", "deterministic", "wrong graph", "deterministic, wrong graph")
MODELS, ROUNDS = 200, 60


def awkward_case(instance):
    """An environment of 2 to 4 variables with 2 to 5 states each, and the problem that the agent is told."""
    rng, kind = np.random.default_rng(instance), KINDS[instance % len(KINDS)]
    names = [f"V{i}" for i in range(rng.integers(2, 5))]
    sizes = {name: int(rng.integers(2, 6)) for name in names}
    pairs = list(itertools.combinations(range(len(names)), 2))
    directed = [(names[a], names[b]) for a, b in pairs if b == a + 1 or rng.random() < 0.3]
    confounded = [(names[a], names[b]) for a, b in pairs if rng.random() < 0.9 / len(pairs) ** 0.7]
    noise = {a + b: rng.uniform(0.2, 0.8) for a, b in confounded}
    equations = {}
    for name in names:
        given = [a for a, b in directed if b == name] + [a + b for a, b in confounded if name in (a, b)]
        rows = rng.dirichlet(np.full(sizes[name], 0.5), int(np.prod([sizes.get(cause, 2) for cause in given])))
        if "deterministic" in kind:
            rows = np.eye(sizes[name])[rows.argmax(axis=1)]
        equations[name] = {"given": given, "probabilities": rows if given else rows[0]}
    pays = np.linspace(0, 1, sizes[names[-1]]).tolist()
    model = make_model(reward=names[-1], equations=equations, noise=noise, states=sizes, reward_values=pays)
    env = CausalBanditEnv(model)
    if "wrong" in kind:
        edges = directed + [frozenset(pair) for pair in confounded]
        dropped = edges[rng.integers(len(edges))]
        directed = [edge for edge in directed if edge != dropped]
        confounded = [pair for pair in confounded if frozenset(pair) != dropped]
    told = CausalGraph(names, directed, confounded)
    return env, make_problem(told, names[-1], domains=model.domains, reward_values=pays, arms=env.problem.arms)


def attempt(instance):
    """How it ended, in how many seconds, and how many programs went to IPOPT."""
    env, problem = awkward_case(instance)
    started = time.perf_counter()
    try:
        agent = SCMAAM(problem, seed=instance)
    except LimitError:
        return "refused", time.perf_counter() - started, 0
    try:
        play(env, agent, len(problem.arms) + ROUNDS, seed=instance)
    except SolverError:
        return "failed", time.perf_counter() - started, agent.ipopt_solves
    return "played", time.perf_counter() - started, agent.ipopt_solves


def small_models():
    attempt(0)  # compiles
    ends = [attempt(instance) for instance in range(MODELS)]
    rows = []
    for position, kind in enumerate(KINDS):
        own = ends[position :: len(KINDS)]
        counts = [sum(end == wanted for end, _, _ in own) for wanted in ("played", "refused", "failed")]
        slowest = [max((s for end, s, _ in own if end == wanted), default=0) for wanted in ("played", "refused")]
        rows.append([kind, *counts, sum(solves > 0 for *_, solves in own), *(f"{s:.2f} s" for s in slowest)])
    table(["models", "played", "refused", "SolverError", "needed IPOPT", "slowest run", "slowest refusal"], rows)


if __name__ == "__main__":
    main(small_models)
