"""Speed and memory of the causal agents and their solvers. Run it on an idle machine."""

import itertools
import pickle
import time

import numpy as np
from common import in_fresh_process, main, play, table, task, timed

from causal_gym.agents import SCMAAM, SCMTS, SCMUCB, SCMHedge
from causal_gym.envs.causal_bandit import CausalBanditEnv
from causal_gym.inference.likelihood.cellwise import outcomes_of
from causal_gym.inference.likelihood.factorisation import MAX_TYPES
from causal_gym.inference.likelihood.ipopt import IpoptPrograms
from causal_gym.inference.likelihood.terms import likelihood_of
from causal_gym.models import make_model, random_model

AGENTS = (SCMAAM, SCMUCB, SCMTS, SCMHedge)
GAMMA = 12.0  # at the default, Task 3's confidence set is empty and there is nothing to solve


def feed(env, agents, arms):
    for arm in arms:
        observation, reward, *_ = env.step(arm)
        for agent in agents:
            agent.update(arm, observation, reward)


def solvers():
    """All of Task 3's indices after each of 12 new observations. Both solvers start from their last answers."""
    env = task("Task3")
    env.reset(seed=0)
    agents = [SCMAAM(env.unwrapped.problem, gamma=GAMMA, solver=solver) for solver in ("auto", "ipopt")]
    feed(env, agents, list(range(12)) * 10)
    seconds = []
    for t in range(120, 133):
        feed(env, agents, [t % 12])
        assert agents[0].least_divergence() < (1 + GAMMA) * np.log(t)
        seconds.append([timed(agent.indices, t) for agent in agents])
    difference = np.abs(agents[0].indices(t) - agents[1].indices(t)).max()
    ours, theirs = np.median(seconds[1:], axis=0)
    table(
        ["dual", "IPOPT", "ratio", "difference"],
        [[f"{ours * 1e3:.1f} ms", f"{theirs * 1e3:.0f} ms", f"{theirs / ours:.0f}", f"{difference:.0e}"]],
    )


def whole_runs():
    """An IPOPT round is one cold solve for each of Task 3's 128 outcomes, at IPOPT's default tolerance."""
    env = task("Task3")
    env.reset(seed=0)
    problem = env.unwrapped.problem
    likelihood, fed = likelihood_of(problem, MAX_TYPES, True), SCMAAM(problem)
    feed(env, [fed], list(range(12)) * 10)
    programs = IpoptPrograms.covering(likelihood, fed.counts, tolerance=1e-8)
    least = likelihood.log_likelihood(fed.counts, programs.fit(fed.counts)) - 5

    def ipopt_round():
        for cell in outcomes_of(likelihood).cells:
            programs.largest_probability(fed.counts, least, cell)

    def runs(agent_class, turn):
        return (
            timed(lambda: [play(env, agent_class(problem, seed=5 * turn + i), 800, 5 * turn + i) for i in range(5)]) / 5
        )

    # All take turns, because the machine's speed drifts. The first turn compiles.
    seconds = np.array([[timed(ipopt_round), *(runs(agent, turn) for agent in AGENTS)] for turn in range(13)])[1:]
    names, shares = ["an IPOPT round", *(agent.__name__ for agent in AGENTS)], np.median(seconds[:, :1] / seconds, 0)
    rows = [
        [name, f"{s * 1e3:.0f} ms", f"1/{share:.1f}"] for name, s, share in zip(names, np.median(seconds, 0), shares)
    ]
    table(["800 rounds of Task 3", "time", "IPOPT rounds"], rows)


def growth_in_rounds():
    """Copies of an agent at three ages take turns to play 200 more rounds."""

    def measure(agent_class):
        env = task("Task3").unwrapped
        agent, ages = agent_class(env.problem, seed=0), []
        env.reset(seed=0)
        for rounds in (500, 4500, 45_000):
            play(env, agent, rounds)
            ages.append(pickle.dumps(agent))
        seconds = np.median([[timed(play, env, pickle.loads(age), 200) for age in ages] for _ in range(15)], axis=0)
        return [f"{each / 200 * 1e6:.0f} µs, {len(age) / 1e3:.0f} kB" for each, age in zip(seconds, ages)]

    results = {agent.__name__: in_fresh_process(measure, agent) for agent in AGENTS}
    rows = [[name, *cells, f"{peak:.0f} MB"] for name, (cells, peak) in results.items()]
    table(["time a round, agent's size", "round 500", "5,000", "50,000", "process"], rows)


def sparse(variables, arm_count):
    """A sparse confounded graph, with arms that set one or two random variables."""
    model = random_model(0, variables=variables, density=1 / variables, confounding=0.5 / variables)
    rng, arms = np.random.default_rng(0), {}
    while len(arms) < arm_count:
        names = sorted(rng.choice(model.variables[:-1], rng.integers(1, 3), replace=False).tolist())
        for values in itertools.product((0, 1), repeat=len(names)):
            arms[tuple(zip(names, values))] = None
    return CausalBanditEnv(model, arms=[dict(arm) for arm in arms][:arm_count])


def confounded_chain(size):
    """A chain whose neighbours are all confounded, so that it is one component."""
    noise = {f"U{i}": 0.3 for i in range(size + 1)} | {f"E{i}": 0.1 for i in range(size)}
    equations = {f"V{i}": f"({f'V{i - 1}' if i else 1} & (U{i} | U{i + 1})) ^ E{i}" for i in range(size)}
    return CausalBanditEnv(make_model(reward=f"V{size - 1}", noise=noise, equations=equations), arms="atomic")


def scale():
    def measure(agent_class, build, arguments):
        play(task("Task1"), agent_class(task("Task1").unwrapped.problem, seed=0), 20, seed=0)
        started = time.perf_counter()
        env = build(*arguments)
        agent = agent_class(env.problem, seed=0)
        play(env, agent, 800, seed=0)
        largest = max(agent.components, key=lambda component: len(component.variables))
        shape = [len(env.problem.variables), len(env.problem.arms), f"{len(largest.variables)} ({largest.form})"]
        return shape, time.perf_counter() - started

    cases = [(sparse, size) for size in ((10, 50), (20, 50), (40, 50), (60, 50), (40, 200), (40, 800))]
    rows = []
    for build, arguments in cases + [(confounded_chain, (size,)) for size in (3, 5, 8, 12)]:
        results = [in_fresh_process(measure, agent, build, arguments) for agent in (SCMUCB, SCMTS)]
        rows.append(results[0][0][0] + [f"{seconds:.1f} s, {peak:.0f} MB" for (_, seconds), peak in results])
    table(["variables", "arms", "largest component", "SCM-UCB", "SCM-TS"], rows)


def chains():
    """A chain of noisy copies with atomic arms. Set-up counts the model, the environment and the agent."""

    def measure(agent_class, size):
        play(task("Task1"), agent_class(task("Task1").unwrapped.problem, seed=0), 20, seed=0)
        started = time.perf_counter()
        equations = {f"V{i}": f"V{i - 1} ^ U{i}" if i else "U0" for i in range(size)}
        model = make_model(reward=f"V{size - 1}", noise={f"U{i}": 0.1 for i in range(size)}, equations=equations)
        env = CausalBanditEnv(model, arms="atomic")
        agent = agent_class(env.problem, seed=0)
        return time.perf_counter() - started, timed(play, env, agent, 800, seed=0)

    rows = []
    for size in (100, 200, 400, 1000):
        results = [in_fresh_process(measure, agent, size) for agent in (SCMTS, SCMHedge)]
        rows.append([size, *(f"{ready:.1f} s, {run:.1f} s, {peak:.0f} MB" for (ready, run), peak in results)])
    table(["variables", "SCM-TS: set-up, 800 rounds, peak", "SCM-Hedge"], rows)


if __name__ == "__main__":
    main(solvers, whole_runs, growth_in_rounds, scale, chains)
