"""Continuous interventions: the published values, the actions, users' models, and benchmarks on them."""

import json
import math
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import cli, measured, play, task
from scipy import integrate, stats

from causal_gym import check_agent, register_model
from causal_gym.agents import RandomAgent, SCMHedge, load_agent, save_agent
from causal_gym.errors import CausalGymError, DataError, LimitError, ModelError, UsageError
from causal_gym.models import make_continuous_model, make_linear_model

TOY = task("Toy").unwrapped


@pytest.mark.parametrize(
    ("name", "settings", "best"),
    [
        ("Toy", {}, {(): None, ("X",): 1.4638, ("Z",): 2.1718}),
        ("Synthetic", {"arms": [["D", "E"]]}, {("D", "E"): 2}),
        ("PSA", {}, {(): -5.8059, ("aspirin",): -5.6169, ("statin",): -5.3443, ("aspirin", "statin"): -5.1553}),
        *(
            ("FunctionNetwork", {"name": name}, {"all": top})
            for name, top in {"dropwave": 1, "alpine2": 381.149, "ackley": 0, "rosenbrock": 0}.items()
        ),
        ("Continuous", {}, {"all": 1.99}),  # both sines at 1, one more at 1, and the variance of the last
    ],
)
def test_each_arms_best_mean_is_the_known_one(name, settings, best):
    env = gym.make(f"CausalBandit-{name}-v0", **settings).unwrapped
    assert len(env.optima) == len(best)
    env.reset(seed=0)
    for found, expected in zip(env.optima, best.values()):
        assert expected is None or found.mean == pytest.approx(expected, abs=5e-4)
        regret = env.step(env.problem.encode(found.intervention))[4]["regret"]
        assert regret == pytest.approx(env.optimum.mean - found.mean, abs=1e-5)


def test_means_are_within_their_stated_errors_of_quadrature():
    def given_z(mean):
        return math.exp(-mean / 20 + 1 / 800) - math.cos(mean) * math.exp(-0.5)

    xs = [-5, -1.122, 0, 3]
    assert TOY.model.means([{"X": x} for x in xs]) == pytest.approx([given_z(math.exp(-x)) for x in xs], abs=5e-4)
    observed = integrate.quad(lambda x: given_z(math.exp(-x)) * stats.norm.pdf(x), -6, 6, limit=2000)[0]
    assert abs(TOY.optima[0].mean - observed) < 3 * TOY.optima[0].error < 0.005


@pytest.mark.parametrize("name", ["Toy", "Synthetic", "PSA", "FunctionNetwork", "Continuous"])
def test_it_passes_the_checker_and_its_draws_have_its_means(name):
    env = task(name, samples=20_000, render_mode="ansi").unwrapped
    with warnings.catch_warnings(action="error"):
        check_env(env, skip_render_check=True)
    env.action_space.seed(0)
    for _ in range(6):
        observation, reward, _, _, info = env.step(action := env.action_space.sample())
        assert reward == pytest.approx(env.optimum.mean - info["regret"], abs=0.05)
        assert env.problem.decode(action).items() <= dict(zip(env.problem.variables, observation)).items()
    assert env.render().startswith("do(")


def test_actions_and_interventions_convert_both_ways():
    problem = TOY.problem
    for intervention in ({}, {"X": -5}, {"X": 0}, {"Z": -3.2}, {"Z": 20}):
        assert problem.encode(intervention) in TOY.action_space
        assert problem.decode(problem.encode(intervention)) == intervention
    assert problem.decode([0, 0.5, 0.5, 0.2, 1]) == {"X": 1}
    for intervention, complaint in (
        ({"X": 6}, "at most 5"),
        ({"X": 1, "Z": 1}, "no arm sets just"),
        ({"Y": 0}, "unknown"),
    ):
        with pytest.raises(UsageError, match=complaint):
            problem.encode(intervention)


@pytest.mark.parametrize(
    ("action", "complaint"),
    [
        ([0, 0, 0, 0, 1.01], "one is 1.01"),
        ([math.nan] * 5, "one is nan"),
        (1, "shape"),
        ([0] * 4, "shape"),
        ({"Z": 1}, "encode"),
    ],
)
def test_a_bad_action_is_refused(action, complaint):
    with pytest.raises(UsageError, match=complaint):
        TOY.step(action)


def test_earlier_observations_show_the_confounded_slope_and_experiments_the_true_one():
    equations = {"U": "normal()", "X": "U + normal(0, 0.1)", "Y": "X - 2 * U"}
    model = make_continuous_model(reward="Y", ranges={"X": (-2, 2)}, equations=equations, hidden=["U"])
    env = task("Continuous", model=model, observations=500, graph="X -> Y").unwrapped
    seen = env.earlier_observations(0)
    assert np.polyfit(seen["X"], seen["Y"], 1)[0] == pytest.approx(1 - 2 / 1.01, abs=0.03)
    assert env.optimum[:2] == ({"X": 2}, pytest.approx(2))
    assert (str(model.graph), str(env.problem.graph)) == ("X -> Y; X <-> Y", "X -> Y")


def of_one_equation(equation, **settings):
    return make_continuous_model(
        **{"reward": "Y", "ranges": {"X": (0, 2)}, "equations": {"X": 1, "Y": equation}} | settings
    )


@pytest.mark.parametrize(
    ("equation", "mean"),
    [
        ("-X^2 + 2**-1 + 1e-3", -3.499),
        ("max(X, 1, 3) + min(X, pi) + abs(-X) + sign(-X) + floor(1.5)", 7),
        ("log10(50 * X) + log(exp(X)) + sqrt(2 * X) + sigmoid(0) + tanh(0) + tan(atan(X))", 8.5),
        ("log(X - 3) if X > 3 else (X <= 2)", 1),
        ("normal(1, X)^2", 5),
        ("(normal() - normal())^2", 2),
        ("uniform(X, 4) + uniform()^2", 10 / 3),
        ("exponential(X) + bernoulli(X / 10)", 2.2),
        (lambda X, power=3: X**power, 8),
    ],
)
def test_equations_mean_what_they_say(equation, mean):
    assert of_one_equation(equation).means([{"X": 2}]) == pytest.approx(mean, rel=2e-3)


@pytest.mark.parametrize(
    ("equation", "settings", "complaint"),
    [
        ("__import__('os').system('true')", {}, "not allowed"),
        ("X.real", {}, "unknown name"),
        ("[X][0]", {}, "not allowed"),
        ("exp(X, 2)", {}, "exp takes one number"),
        ("normal(0, 1, 2)", {}, "mean, sd"),
        ("Z + 1", {}, "unknown name 'Z'"),
        ("Y + X", {}, "cycle"),
        ("log(X - 0.5)", {}, r"Y is no number under do\(X=0"),
        ("normal(0, X - 0.5)", {}, "Y is no number"),
        ("exp(60 * X)", {}, "Y grows past"),
        ("9^9^9^9", {}, "Y grows past"),
        ("normal(sd=2)", {}, "no name such as sd="),
        ("0 < X < 1", {}, "two numbers at a time"),
        (lambda X: np.random.default_rng().normal(X), {}, "may not draw noise"),
        (lambda X: [1, 2, 3], {}, "one number for each"),
        (lambda X: math.exp(X), {}, "whole arrays"),
        ("X", {"ranges": {"X": (1, 1)}}, "range of X is empty"),
        ("X", {"ranges": {"X": (0, math.inf)}}, "two finite numbers"),
        ("X", {"ranges": {"x": (0, 1)}}, "did you mean 'X'"),
        ("X", {"ranges": {"Y": (0, 1)}}, "cannot have a range"),
        ("X", {"hidden": ["X"]}, "cannot be hidden"),
        ("X", {"arms": [["Y"]]}, "has no range"),
        ("X", {"arms": [[]]}, "no arm sets a variable"),
    ],
)
def test_a_faulty_model_is_refused_with_its_cause(equation, settings, complaint):
    with pytest.raises(CausalGymError, match=complaint):
        task("Continuous", model=of_one_equation(equation, **settings))


def test_too_many_sets_are_refused():
    ranges = {f"X{number}": (0, 1) for number in range(20)}
    with pytest.raises(LimitError, match="64 sets"):
        make_continuous_model(reward="Y", ranges=ranges, equations={"Y": " + ".join(ranges)})


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_native_copies_match_gymnasiums_own(mode):
    settings = {"max_episode_steps": 2, "samples": 20_000, "render_mode": "ansi"}
    ours = gym.make_vec("CausalBandit-PSA-v0", 3, autoreset_mode=mode, **settings)
    theirs = gym.make_vec("CausalBandit-PSA-v0", 3, "sync", vector_kwargs={"autoreset_mode": mode}, **settings)
    ours.reset(seed=0), theirs.reset(seed=0), ours.action_space.seed(0)
    for _ in range(5):
        actions = ours.action_space.sample()
        (*first, info), (*second, expected) = ours.step(actions), theirs.step(actions)
        for found, wanted in zip(first, second):
            assert found == pytest.approx(wanted, rel=0.01, abs=0.01)
        assert info["regret"] == pytest.approx(expected["regret"])
    assert [each.partition(":")[0] for each in ours.render()] == [each.partition(":")[0] for each in theirs.render()]


def test_random_play_keeps_the_interface_and_goes_on_after_saving(tmp_path):
    check_agent(RandomAgent, "CausalBandit-PSA-v0", rounds=5)
    agent = RandomAgent(TOY.problem, seed=0)
    play(TOY, agent, 20, 0)
    save_agent(agent, tmp_path / "agent.npz")
    twin = load_agent(tmp_path / "agent.npz")
    assert twin.problem == agent.problem and np.array_equal(
        [twin.act(), twin.recommend()], [agent.act(), agent.recommend()]
    )
    with pytest.raises(DataError, match="contradicts its action"):
        agent.update(TOY.problem.encode({"Z": 1}), [0, 2, 3], -3)
    with pytest.raises(UsageError, match="list of arms"):
        SCMHedge(TOY.problem)


class Steady:
    def __init__(self, problem, *, seed=None, z=-3.0):
        self.action = problem.encode({"Z": z}) if z < 100 else np.full(problem.action_size, z)

    def act(self):
        return self.action

    recommend = act

    def update(self, action, observation, reward):
        pass


GAP = 2.17181 + math.cos(3) - math.exp(3 / 20)


def test_a_users_agent_is_scored_by_the_true_means(tmp_path):
    results = measured(tmp_path, "CausalBandit-Toy-v0", [Steady, "random"], horizon=None)
    assert results.summary["regret_mean"][0] == pytest.approx(100 * GAP, abs=0.01)
    assert results.pulls.head(3)[["arm", "pulls"]].to_numpy().tolist() == [["do()", 0], ["do(X)", 0], ["do(Z)", 100]]
    assert {path.name for path in tmp_path.glob("*.png")} == {"regret.png"}


def test_simple_regret_counts_costs_in_a_users_own_environment(tmp_path, no_output):
    env = gym.wrappers.TransformReward(task("Toy", costs={"Z": 6}), lambda reward: reward)
    results = measured(tmp_path, env, [Steady, (Steady, {"z": 200.0})], score="simple-regret")
    assert results.runs[["cost", "recommended"]].to_numpy().tolist() == [[28, "do(Z=-3)"]] * 2
    assert results.summary["simple_regret_mean"][0] == pytest.approx(GAP, abs=1e-4)
    assert "act(): an action's numbers must lie from -1 to 1" in results.failures["error"][0]


def test_models_from_python_are_benchmarked_and_told_apart(tmp_path, no_output):
    models = [of_one_equation(lambda X: X), of_one_equation(lambda X: 3 * X)]
    first, second = measured(tmp_path / "continuous", models, ["random"]).summary["regret_mean"]
    assert second == pytest.approx(3 * first)
    linear = make_linear_model(reward="Y", linear={"X": {"intervened": {"intercept": 1}}, "Y": {"weights": {"X": 2}}})
    assert task("LinearSEM", model=linear).unwrapped.arm_means.tolist() == [0, 2]
    assert len(measured(tmp_path / "linear", linear, ["linsem-ts"]).runs) == 2


def test_a_file_is_described_and_registered(tmp_path):
    path = tmp_path / "dose.toml"
    path.write_text('reward = "Y"\n[ranges]\n"the dose" = [0, 4]\n[equations]\nY = "the dose * exp(-the dose)"\n')
    described = json.loads(cli("describe", path, "--json", "--plot", tmp_path / "dose.png").stdout)
    assert described["optimum"]["intervention"] == {"the dose": pytest.approx(1)} and (tmp_path / "dose.png").exists()
    register_model("Dose-v0", path)
    assert gym.make_vec("Dose-v0", 2).optimum.mean == pytest.approx(1 / math.e)
    del gym.registry["Dose-v0"]
    with pytest.raises(ModelError, match="CausalBandit-Continuous-v0"):
        task("Custom", model=path)
