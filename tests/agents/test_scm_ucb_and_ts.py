import dataclasses

import casadi
import numpy as np
import pytest
from helpers import SMALL_GRAPHS, feed, feed_counts, play, reference, small_model, task
from scipy import optimize, special

from causal_gym.agents import SCMAAM, SCMTS, SCMUCB, ThompsonSampling
from causal_gym.envs.causal_bandit import CausalBanditEnv
from causal_gym.errors import GraphError, LimitError
from causal_gym.graphs import CausalGraph
from causal_gym.inference.likelihood.cellwise import arm_outcomes
from causal_gym.inference.likelihood.fitter import Fitter
from causal_gym.inference.likelihood.ipopt import OPTIONS, IpoptPrograms, ModelSpace, strata_in_use
from causal_gym.inference.likelihood.terms import likelihood_of
from causal_gym.models import make_problem


@pytest.mark.parametrize("case", reference("indices"))
def test_reference_indices(case):
    agent = feed_counts(SCMUCB(task(case["env"].split("-")[1]).unwrapped.problem), case["counts"])
    np.testing.assert_allclose(agent.indices(3), case["joint_index_radius_3"], atol=1e-5, rtol=0)


def largest_mean_by_ipopt(likelihood, counts, arm, radius):
    problem, space = likelihood.problem, ModelSpace(likelihood, strata_in_use(likelihood, counts))
    least = likelihood.log_likelihood(counts, IpoptPrograms.covering(likelihood, counts).fit(counts)) - radius
    mean = 0
    for values, rows in zip(*arm_outcomes(likelihood, arm)):
        term = problem.reward_values[values[problem.variables.index(problem.reward)]]
        for position in np.searchsorted(space.kept, rows):
            term = term * space.chances[int(position)]
        mean += term
    likely = casadi.dot(counts[space.kept], casadi.log(space.chances)) - least
    program = {"x": space.unknowns, "f": -mean, "g": casadi.vertcat(space.equalities, likely)}
    solver, found = casadi.nlpsol("index", "ipopt", program, OPTIONS), []
    for start in space.start * np.random.default_rng(0).exponential(size=(3, len(space.start))):
        solution = solver(x0=start, lbx=0, lbg=0, ubg=np.append(0 * space.totals, np.inf))
        found += [-float(solution["f"])] * solver.stats()["success"]
    return max(found)


@pytest.mark.parametrize("pulls", [2, 30])
@pytest.mark.parametrize("position", range(len(SMALL_GRAPHS)))
def test_indices_match_ipopt_on_random_models(position, pulls):
    env = CausalBanditEnv(small_model(position))
    agent, canonical = SCMUCB(env.problem), SCMAAM(env.problem)
    feed(env, [agent, canonical], pulls, seed=0)
    likelihood = likelihood_of(env.problem, 2**16, True)
    expected = [largest_mean_by_ipopt(likelihood, canonical.counts, arm, 2) for arm in range(len(env.problem.arms))]
    np.testing.assert_allclose(agent.indices(2), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize(("wins", "losses"), [(0, 5), (3, 9), (4, 0), (900, 100)])
def test_without_shared_rows_the_index_is_kl_ucb(wins, losses):
    agent = feed_counts(SCMUCB(make_problem(CausalGraph.parse("X -> Y"), "Y")), [(0, "01", wins), (0, "00", losses)])
    mean = wins / (wins + losses)

    def excess(q):
        return (wins + losses) * (special.rel_entr(mean, q) + special.rel_entr(1 - mean, 1 - q)) - 2

    np.testing.assert_allclose(
        agent.indices(2), [optimize.brentq(excess, mean, 1 - 1e-12) if losses else 1, 1], atol=1e-5
    )


def best_log_likelihood(agent):
    likelihood = agent.inference.likelihood
    return likelihood.log_likelihood(agent.counts, Fitter(likelihood, 1e-9).refit(agent.counts))


def test_tables_contain_response_types():
    env = task("Task3")
    types, tables = (SCMUCB(env.unwrapped.problem, max_types=limit) for limit in (64, 63))
    assert [c.form for a in (types, tables) for c in a.components if len(c.variables) > 1] == ["types", "tables"]
    feed(env, [types, tables], 3, seed=0)
    # Tables fit at least as well, so they hold every model within 2 of the types' fit once the radius covers the lead.
    lead = best_log_likelihood(tables) - best_log_likelihood(types)
    assert lead > -1e-6 and (tables.indices(2 + lead) >= types.indices(2) - 1e-4).all()
    feed(env, [types, tables], 1500, seed=0)
    assert (tables.indices(8) >= env.unwrapped.arm_means).all()
    np.testing.assert_allclose(tables.indices(1e-3), env.unwrapped.arm_means, atol=0.04)


def test_scm_ts_samples_the_posterior_of_a_table():
    agent = feed_counts(SCMTS(make_problem(CausalGraph.parse("X -> Y"), "Y"), seed=0), [(0, "01", 1)])
    # A Beta(2, 1) draw beats a uniform one with probability 2/3.
    assert np.mean([agent.act() == 0 for _ in range(6000)]) == pytest.approx(2 / 3, abs=0.02)


@pytest.mark.parametrize("agent_class", [SCMUCB, SCMTS])
def test_the_graph_lowers_regret(agent_class):
    env = task("Task3")
    ours, theirs = (
        np.mean([play(env, agent(env.unwrapped.problem, seed=seed), 800, seed)[1] for seed in range(15)])
        for agent in (agent_class, ThompsonSampling)
    )
    assert ours < 0.6 * theirs


def test_scm_ucb_recovers_from_a_misleading_start():
    env = task("Task1")
    agent = feed_counts(SCMUCB(env.unwrapped.problem, seed=0), [(0, "000", 2), (0, "010", 1)])
    assert np.bincount(play(env, agent, 10_000, seed=0)[0][-1000:]).argmax() == 0


@pytest.mark.parametrize("agent_class", [SCMUCB, SCMTS])
def test_runs_on_forty_variables_where_scm_aam_refuses(agent_class):
    env = task("Random", variables=40, density=0.025, confounding=0.012, arms="atomic").unwrapped
    with pytest.raises(LimitError):
        SCMAAM(env.problem)
    regret = play(env, agent_class(env.problem, seed=0), 400, seed=0)[1]
    assert regret < 0.8 * 400 * (env.arm_means.max() - env.arm_means.mean())


def test_too_large_a_table_is_named():
    graph = CausalGraph(directed=[(f"X{i}", "Y") for i in range(30)])
    with pytest.raises(LimitError, match=r"limit is 2,097,152\. Its largest table, Y given X0, X1.*Merge states"):
        SCMUCB(make_problem(graph, "Y", arms="atomic"))


@pytest.mark.parametrize("agent_class", [SCMUCB, SCMTS, SCMAAM])
def test_any_spelling_of_the_graph_gives_the_same_agent(agent_class):
    env = task("Task3")
    problem, graph = env.unwrapped.problem, env.unwrapped.problem.graph
    backwards = CausalGraph(graph.variables[::-1], graph.directed, graph.bidirected)
    spellings = [
        make_problem(CausalGraph.parse(str(graph)), "V7"),
        make_problem(backwards, "V7", variables=problem.variables),
        problem.with_graph(str(backwards)),
        dataclasses.replace(problem, graph=backwards),
    ]
    expected = play(env, agent_class(problem, seed=0), 40, seed=0)
    assert [play(env, agent_class(spelling, seed=0), 40, seed=0) for spelling in spellings] == [expected] * 4


def test_a_doubtful_order_and_other_variables_are_named():
    problem = task("Task1").unwrapped.problem
    with pytest.warns(UserWarning, match="read as V3, V2, V1"):
        make_problem(CausalGraph.parse("V3 <- V2 <- V1"), "V3", domains=problem.domains)
    with pytest.raises(GraphError, match="lacks V1 and adds W"):
        problem.with_graph("W -> V2 -> V3")
