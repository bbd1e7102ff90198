"""`scm-gp`, its control and its baseline, on models whose best interventions are known in closed form."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import task

from causal_gym import check_agent
from causal_gym.agents import CBO, GPTS, SCMGP, load_agent, save_agent
from causal_gym.errors import DataError, GraphWarning, UsageError
from causal_gym.models import make_continuous_model

pytestmark = pytest.mark.filterwarnings("error::causal_gym.errors.GraphWarning", "error::RuntimeWarning")

REVERSED = {"U": "normal()", "X": "U + normal(0, 0.5)", "Y": "X - 3 * U + normal(0, 0.5)"}


def bandit(equations, ranges=(-2, 2), **settings):
    hidden = ["U"] * ("U" in equations)
    model = make_continuous_model(reward="Y", ranges={"X": ranges}, equations=equations, hidden=hidden, arms=[["X"]])
    return gym.make("CausalBandit-Continuous-v0", model=model, **settings).unwrapped


def after(env, agent_class, rounds, seed=0):
    agent = agent_class(env.problem, seed=seed)
    agent.observe(env.earlier_observations(seed))
    env.reset(seed=seed)
    actions(env, agent, rounds)
    return agent


def actions(env, agent, rounds):
    played = []
    for _ in range(rounds):
        played.append(agent.act())
        agent.update(played[-1], *env.step(played[-1])[:2])
    return np.array(played)


def advised(env, agent):
    return env.problem.decode(agent.recommend())["X"]


@pytest.mark.parametrize("agent_class", [SCMGP, GPTS, CBO])
def test_it_keeps_the_interface(agent_class):
    check_agent(agent_class, "CausalBandit-Toy-v0", rounds=4)


@pytest.mark.parametrize(("agent_class", "samples"), [(SCMGP, 1), (SCMGP, 10), (GPTS, 1), (CBO, 1)])
def test_a_saved_agent_goes_on_exactly_and_asking_changes_nothing(agent_class, samples, tmp_path):
    env = task("PSA", observations=8, samples=samples).unwrapped
    agent = after(env, agent_class, 15)
    save_agent(agent, tmp_path / "agent.npz")
    twin = load_agent(tmp_path / "agent.npz")
    twin.recommend()
    played = [(env.reset(seed=1), actions(env, each, 4))[1] for each in (agent, twin)]
    np.testing.assert_array_equal(*played)


@pytest.mark.parametrize("agent_class", [SCMGP, GPTS, CBO])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-6, 0), (1e4, 1e9)])
def test_it_finds_the_top_of_a_curve_in_any_units(agent_class, scale, shift):
    equations = {"M": f"{shift} + {scale} * X", "Y": f"{shift} + {scale} * sin((M - {shift}) / {scale})"}
    env = bandit(equations)
    assert advised(env, after(env, agent_class, 14)) == pytest.approx(np.pi / 2, abs=0.06)


def test_noise_in_a_stage_moves_the_best_value_and_observations_alone_show_where():
    # With noise of sd 1 in M the mean is X - exp(X + 1/2), whose top is at -1/2. With none it would be at 0.
    env = bandit({"M": "X + normal()", "Y": "M - exp(M) + normal(0, 0.1)"}, observations=600)
    assert advised(env, after(env, SCMGP, 0)) == pytest.approx(-0.5, abs=0.2)


def test_a_stage_of_two_values_stays_one():
    equations = {"M": "bernoulli(0.9 * exp(-(X - 1)^2))", "Y": "cos(2 * pi * M) + M + normal(0, 0.1)"}
    env = bandit(equations, observations=300)
    assert advised(env, after(env, SCMGP, 10)) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("agent_class", [SCMGP, CBO])
def test_a_confounder_that_reverses_the_slope_does_not_mislead(agent_class):
    env = bandit(REVERSED, observations=1000, samples=9)  # since the confounder makes a single draw very noisy
    assert np.polyfit(*env.earlier_observations(0).to_numpy().T, 1)[0] < -1
    assert advised(env, after(env, agent_class, 40)) > 1.5


def test_a_front_door_lets_observations_teach_the_baselines_prior():
    equations = REVERSED | {"M": "X + normal(0, 0.5)", "Y": "M - 3 * U + normal(0, 0.5)"}
    env = bandit(equations, ranges=(-1, 1), observations=5000)
    means, errors = after(env, CBO, 0)._priors["X",].at(np.array([[-0.8], [0], [0.8]]))
    assert means == pytest.approx([-0.8, 0, 0.8], abs=0.3) and (errors < 0.3).all()


@pytest.mark.parametrize(
    ("equations", "graph"),
    [
        (REVERSED, "X -> Y"),
        ({"M": "X^2 + normal(0, 0.3)", "Y": "M + X + normal(0, 0.3)"}, "X -> M; M -> Y"),
        ({"Y": "X + normal(0, 0.3)"}, "Y -> X"),
    ],
)
def test_rewards_that_contradict_the_graph_bring_a_warning_and_it_recovers(equations, graph, tmp_path):
    env = bandit(equations, observations=200, graph=graph)
    with pytest.warns(GraphWarning, match=r"stopped using the graph.* rows of do\(X?\), the mean of Y") as caught:
        agent = after(env, SCMGP, 50)
    assert len(caught) == 1 and advised(env, agent) > 1.5
    save_agent(agent, tmp_path / "agent.npz")
    twin = load_agent(tmp_path / "agent.npz")
    assert twin.run_diagnostics() == agent.run_diagnostics() and np.array_equal(twin.act(), agent.act())


@pytest.mark.filterwarnings("ignore::causal_gym.errors.GraphWarning")
def test_heavy_tails_break_no_fit():
    equations = {"W": "exp(4 * normal())", "M": "X + normal(0, 0.2)", "Y": "-(M - 1)^2 + tanh(W) + normal(0, 0.2)"}
    env = bandit(equations, observations=100)
    assert env.earlier_observations(0)["W"].max() > 1000
    assert advised(env, after(env, SCMGP, 10)) == pytest.approx(1, abs=0.2)


def test_rewards_that_never_vary_keep_it_exploring():
    env = bandit({"M": "0 * X + 3", "Y": "M"})
    assert np.ptp(actions(env, after(env, SCMGP, 10), 10)) > 1


def test_the_graph_pays_on_a_function_network():
    env = gym.make("CausalBandit-FunctionNetwork-v0", name="rosenbrock").unwrapped
    ours, control = (env.step(after(env, each, 40).recommend())[4]["regret"] for each in (SCMGP, GPTS))
    assert ours < 0.5 * control


def test_a_log_may_hold_experiments_and_a_bad_one_changes_nothing(tmp_path):
    env, rng = bandit(REVERSED), np.random.default_rng(0)
    agent, doses = SCMGP(env.problem, seed=0), np.linspace(-2, 2, 30)
    log = pd.DataFrame({"y": rng.normal(-((doses - 0.5) ** 2), 0.1), "x": doses, "do": "X"})
    for bad, complaint in ((np.nan, "missing"), ("high", "not a number"), (1e40, "limit")):
        with pytest.raises(DataError, match=complaint):
            agent.observe(log.assign(y=[bad, *log["y"][1:]]))
    assert not len(agent.rows)
    log.to_csv(tmp_path / "log.csv", sep=";", decimal=",", index=False)
    agent.observe(tmp_path / "log.csv")
    assert advised(env, agent) == pytest.approx(0.5, abs=0.1)


def test_a_discrete_problem_is_refused():
    with pytest.raises(UsageError, match="SCMGP is for continuous"):
        SCMGP(task("Task1").unwrapped.problem)
