import numpy as np
import pytest
from helpers import SMALL_GRAPHS, feed, feed_counts, play, reference, small_model, task

from causal_gym.agents import SCMAAM
from causal_gym.envs.causal_bandit import CausalBanditEnv
from causal_gym.errors import LimitError, SolverError, UsageError
from causal_gym.graphs import CausalGraph
from causal_gym.inference.likelihood import cellwise, fitter, ipopt
from causal_gym.models import make_model, make_problem

CASES = reference("indices")


def agent_for(case, **settings):
    problem = task(case["env"].split("-")[1]).unwrapped.problem
    assert list(problem.arms) == case["arms"]
    return feed_counts(SCMAAM(problem, **{"gamma": case["gamma"], "seed": 0, **settings}), case["counts"])


@pytest.mark.parametrize("solver", ["auto", "ipopt"])
@pytest.mark.parametrize("case", CASES)
def test_reference_indices(case, solver):
    agent = agent_for(case, solver=solver)
    assert agent.least_divergence() == pytest.approx(case["least_divergence"], abs=1e-5)
    np.testing.assert_allclose(agent.indices(case["t"]), case["cellwise_index"], atol=1e-5, rtol=0)
    assert (agent.ipopt_solves == 0) == (solver == "auto")


@pytest.mark.parametrize(("pulls", "slack"), [(0, 1), (1, 0.05), (1, 30), (10, 3), (300, 0.5)])
@pytest.mark.parametrize("position", range(len(SMALL_GRAPHS)))
def test_solvers_agree_on_random_models(position, pulls, slack):
    env = CausalBanditEnv(small_model(position))
    ours, theirs = (SCMAAM(env.problem, gamma=0, solver=solver) for solver in ("auto", "ipopt"))
    feed(env, [ours, theirs], pulls, seed=position)
    assert ours.least_divergence() == pytest.approx(theirs.least_divergence(), abs=1e-6)
    t = np.exp(ours.least_divergence() + slack)
    np.testing.assert_allclose(ours.indices(t), theirs.indices(t), atol=1e-5, rtol=0)


def test_empty_set_gives_the_same_means_for_both_solvers():
    ours, theirs = (agent_for(CASES[4], gamma=0.1, solver=solver) for solver in ("auto", "ipopt"))
    np.testing.assert_allclose(ours.indices(96), theirs.indices(96), atol=1e-5)
    ours.act()
    assert ours.empty_share == 1 and ours.indices(96).max() < 1


@pytest.mark.parametrize(("name", "gamma"), [("Task1", 0.1), ("Task2", 4.0)])
def test_lazy_decisions_follow_algorithm_1(name, gamma):
    env = task(name)
    agent, explorations, branches = SCMAAM(env.unwrapped.problem, seed=0, gamma=gamma), 0, set()
    arms = range(env.action_space.n)
    assert sorted(play(env, agent, len(arms), seed=0)[0]) == list(arms)
    for t in range(len(arms) + 1, 400):
        indices, pulls = agent.indices(t), agent.pulls.copy()
        safe = [s for s in arms if agent.reward_sums[s] / pulls[s] > np.delete(indices, s).max() + 1e-6]
        (arm,), _ = play(env, agent, 1)
        if safe:
            branches.add("exploit")
            assert arm in safe
        elif pulls.min() <= agent.epsilon * explorations:
            branches.add("forced")
            assert pulls[arm] == pulls.min()
        else:
            branches.add("greedy")
            assert indices[arm] >= indices.max() - 2e-6
        explorations += not safe
    assert len(branches) >= 2


def test_uncertified_solves_go_to_ipopt(monkeypatch):
    monkeypatch.setattr(cellwise, "bound_cells", lambda *arguments: None)
    monkeypatch.setattr(fitter, "fit_blocks", lambda *arguments: np.nan)
    agent = agent_for(CASES[0])
    np.testing.assert_allclose(agent.indices(32), CASES[0]["cellwise_index"], atol=1e-5)
    assert agent.ipopt_solves > 0


def test_failed_solve_raises(monkeypatch):
    monkeypatch.setitem(ipopt.OPTIONS, "ipopt.max_iter", 1)
    monkeypatch.setattr(ipopt, "_programs_of", ipopt.IpoptPrograms)
    with pytest.raises(SolverError, match="Maximum_Iterations"):
        agent_for(CASES[0], solver="ipopt").indices(32)


@pytest.mark.parametrize("settings", [{"gamma": -1}, {"gamma": "big"}, {"epsilon": 0.3}, {"solver": "magic"}])
def test_bad_settings(settings):
    with pytest.raises(UsageError, match=next(iter(settings))):
        SCMAAM(task("Task1").unwrapped.problem, **settings)


def test_the_papers_epsilon_is_accepted():
    assert SCMAAM(task("Task3").unwrapped.problem, epsilon=1 / 12).epsilon == 1 / 12


def test_limits_are_stated():
    wide = CausalGraph.parse("{A, B, C, D, E, F} -> Y; A <-> Y")
    with pytest.raises(LimitError, match=r"\{A, Y\} has more than 10\^15 response types, and the limit is 65,536"):
        SCMAAM(make_problem(wide, "Y"))
    long = CausalGraph.parse(" -> ".join(f"V{i}" for i in range(70)))
    with pytest.raises(LimitError, match="262,144"):
        SCMAAM(make_problem(long, "V69"))


@pytest.mark.parametrize("deterministic", [False, True])
def test_many_response_types_need_no_ipopt(deterministic, capfd):
    equations = {"X": "U", "Y": "(X + U) % 5"}
    fixed = make_model(reward="Y=4", states={"X": 5, "Y": 5}, noise={"U": 0.3}, equations=equations)
    env = CausalBanditEnv(fixed) if deterministic else task("Random", variables=2, domain_size=5, confounding=1)
    agent = SCMAAM(env.unwrapped.problem, seed=0)
    play(env, agent, 16, seed=0)
    assert agent.ipopt_solves == 0 and capfd.readouterr() == ("", "")
