"""Variables that are seen before acting."""

import copy
import itertools
import json
import warnings

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import brute_force_distribution, cli, measured, model_on, random_graph, task

from causal_gym import agents, check_agent
from causal_gym.agents import BanditAgent, load_agent, save_agent
from causal_gym.bounds import lai_robbins
from causal_gym.envs.causal_bandit import CausalBanditEnv
from causal_gym.errors import CausalGymError, DataError, LimitError, UsageError
from causal_gym.inference import Inference
from causal_gym.models import make_model
from causal_gym.studies import suggest
from causal_gym.wrappers import CompactObservation

CASINO = "CausalBandit-GreedyCasino-v0"
APART = ["ThompsonSampling", "UCB", "KLUCB", "BlindUCB", "TopTwo", "SuccessiveRejects", "RandomAgent"]
SHARING = ["SCMHedge", "SCMUCB", "SCMTS"]


def play(env, agent, rounds, seed=0):
    (observation, _), actions, regret = env.reset(seed=seed), [], 0
    for _ in range(rounds):
        actions.append(agent.act(agent.problem.next_context(observation)))
        observation, reward, _, _, info = env.step(actions[-1])
        agent.update(actions[-1], observation, reward)
        regret += info["regret"]
    return actions, regret


def random_case(seed):
    """Any one or two variables but the reward, ancestral or not."""
    graph, rng = random_graph(seed, 5, 0.45, 0.3), np.random.default_rng(seed)
    order = graph.topological_order()
    context = [str(name) for name in rng.choice(order[:3], rng.integers(1, 3), replace=False)]
    return model_on(graph, order[-1], seed), context


def test_the_casinos_pay_as_published():
    np.testing.assert_allclose(task("GreedyCasino").unwrapped.context_means, [[0.15, 0.45], [0.45, 0.15]])
    env = task("Switching").unwrapped
    np.testing.assert_allclose(env.context_means, [[0.4, 0.6], [0.3, 0.15]])
    assert env.problem.arms == ({"X": 0}, {"X": 1}) and task("Switching").spec.max_episode_steps == 1000


@pytest.mark.filterwarnings("ignore:the only arm")
def test_the_default_arms_hold_a_best_choice_for_every_context():
    new_sets = 0
    for seed in range(150):
        model, context = random_case(seed)
        named, every = (CausalBanditEnv(model, arms=arms, context=context) for arms in ("pomis", "all"))
        np.testing.assert_allclose(named.context_means.max(axis=1), every.context_means.max(axis=1), atol=1e-12)
        earlier = model.graph.ancestors(context)
        assert len(every.problem.arms) == 3 ** (4 - len(earlier)) and not any(
            earlier & set(a) for a in every.problem.arms
        )
        usual = CausalBanditEnv(model.configured(non_manipulable=earlier)).problem.arms
        new_sets += set(named.problem.arms) != set(usual)
    assert new_sets > 0


@pytest.mark.parametrize("draws", ["rejection", "direct"])
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.filterwarnings("ignore:the only arm")
def test_means_and_draws_agree_with_brute_force(seed, draws):
    model, context = random_case(seed)
    env = CausalBanditEnv(model, arms="atomic", context=context, context_draws=draws)
    problem, arm = env.problem, len(env.problem.arms) - 1
    joint = brute_force_distribution(model, problem.arms[arm])
    axes = [*problem.context_columns, problem.reward_column]
    table = np.einsum(joint, range(5), axes).reshape(-1, 2)
    np.testing.assert_allclose(env.context_means[:, arm], table[:, 1] / table.sum(axis=1))
    rows = np.array([env.reset(seed=0)[0], *(env.step(arm)[0] for _ in range(20_000))])
    assert np.array_equal(rows[:-1, 5:], rows[1:, problem.context_columns])
    seen = np.bincount(np.ravel_multi_index(rows[1:, :5].T, joint.shape), minlength=32) / 20_000
    np.testing.assert_allclose(seen, joint.ravel(), atol=0.012)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.filterwarnings("ignore:the only arm")
def test_the_graph_within_a_context_fits_the_truth(seed):
    """Given each arm's exact distribution in each context, the shared fit must give the exact means."""
    model, context = random_case(seed)
    env = CausalBanditEnv(model, arms="all", context=context)
    problem, outcomes = env.problem, np.array([*itertools.product((0, 1), repeat=5)])
    inference = Inference(problem.by_context)
    for arm in problem.arms:
        for values, chance in zip(outcomes, model.distribution(arm).ravel()):
            targets = problem.graph.ordered([*arm, *context])
            inference.counts += 1e8 * chance * inference.likelihood.count(targets, values[None])
    np.testing.assert_allclose(inference.means(), env.context_means.ravel(), atol=1e-4)


@pytest.mark.parametrize("draws", ["rejection", "direct"])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_vector_copies_keep_the_context_that_they_showed(mode, draws):
    envs = gym.make_vec(CASINO, 500, max_episode_steps=3, autoreset_mode=mode, context_draws=draws)
    (last, _), is_reset = envs.reset(seed=0), False
    for _ in range(9):
        observations, _, _, truncated, info = envs.step(last[:, -1])
        if not is_reset:
            pulled = np.stack(info["final_obs"]) if "final_obs" in info else observations
            assert np.array_equal(pulled[:, 0], last[:, -1]) and 0.1 < pulled[:, 2].mean() < 0.2
            np.testing.assert_allclose(info.get("final_info", info)["regret"], 0.3)
        last, is_reset = observations, mode == "NextStep" and truncated.all()


@pytest.mark.parametrize("draws", ["rejection", "direct"])
def test_a_replayed_log_draws_among_the_rows_of_the_context(draws):
    log = pd.DataFrame([(c, x, int(c == x)) for c in (0, 1, 1) for x in (0, 1)] * 5, columns=["C", "X", "Y"])
    settings = {"graph": "{C, X} -> Y", "reward": "Y", "min_rows": 1, "context": ["C"], "context_draws": draws}
    env = task("Replay", log=log.assign(do="X"), **settings).unwrapped
    assert env.context_means.tolist() == [[1, 0], [0, 1]] and env.context_chances == pytest.approx([1 / 3, 2 / 3])
    observation, _ = env.reset(seed=0)
    for _ in range(50):
        observation, reward, *_ = env.step(int(observation[-1]))
        assert reward == 1
    with pytest.raises(CausalGymError, match=r"no row of do\(X=0\) where C=0"):
        task("Replay", log=log[log["C"] + log["X"] > 0].assign(do="X"), **settings)


@pytest.mark.parametrize("name", ["UCB", "KLUCB", "BlindUCB"])
def test_graph_free_agents_are_one_agent_for_each_context(name):
    env, plain = task("GreedyCasino").unwrapped, task("GreedyCasino", context=[], arms=[{"X": 0}, {"X": 1}]).unwrapped
    agent, singles = getattr(agents, name)(env.problem, seed=0), [getattr(agents, name)(plain.problem) for _ in "01"]
    observation, _ = env.reset(seed=0)
    for _ in range(200):
        single = singles[observation[-1]]
        single.rng = copy.deepcopy(agent.rng)
        action = agent.act(observation[3:])
        assert action == single.act()
        observation, reward, *_ = env.step(action)
        agent.update(action, observation, reward)
        single.update(action, observation[:3], reward)


@pytest.mark.parametrize("name", [*APART, *SHARING])
def test_agents_keep_their_promises_and_are_saved_whole(name, tmp_path):
    check_agent(getattr(agents, name), CASINO, rounds=15)
    env = task("GreedyCasino").unwrapped
    agent = getattr(agents, name)(env.problem, seed=0)
    play(env, agent, 300)
    assert name == "RandomAgent" or [agent.recommend([0]), agent.recommend(1)] == [1, 0]
    save_agent(agent, tmp_path / "agent.npz")
    assert play(env, load_agent(tmp_path / "agent.npz"), 100, 1) == play(env, agent, 100, 1)


@pytest.mark.parametrize("name", SHARING)
def test_one_context_teaches_another(name):
    """Z never reaches the reward, so rows in one of its states say all about the other."""
    reward = {"given": ["X"], "probabilities": [0.2, 0.8]}
    model = make_model(reward="Y", equations={"Z": {"probabilities": 0.5}, "X": "Z", "Y": reward}, context=["Z"])
    agent = getattr(agents, name)(model.problem(), seed=0)
    agent.observe(pd.DataFrame({"Z": 0, "X": [0, 1] * 200, "Y": [0, 1] * 200, "do": "X"}))
    assert agent.act((1,)) == agent.recommend((1,)) == 1


def test_the_benchmark_gives_contexts_and_observations_only_to_those_that_take_them(tmp_path):
    class Stubborn:
        def __init__(self, problem, seed):
            self.rows = 0

        def observe(self, data):
            self.rows = len(data) * (data["I"] == data["X"]).all()

        def act(self):
            return 0

        def update(self, action, observation, reward):
            pass

        def run_diagnostics(self):
            return {"rows": self.rows}

    class Contrary(Stubborn):
        def act(self, context):
            return 1 - context[0]

    class Forgetful(BanditAgent):
        def act(self):
            return super().act()

        def choose(self):
            return int(self.pulls.argmin())

    names = {"stubborn": Stubborn, "contrary": Contrary, "forgetful": Forgetful, "blind": "ts:use_context=false"}
    results = measured(tmp_path, [(CASINO, {"observations": 200})], names | {"ucb": "scm-ucb"}, horizon=400, runs=4)
    regrets = results.summary.set_index("agent")["regret_mean"]
    assert regrets[["stubborn", "forgetful", "blind"]].tolist() == pytest.approx([60] * 3, abs=6)
    assert regrets["contrary"] == 0 and regrets["ucb"] < 3 and set(results.runs["rows"].dropna()) == {200}


def test_the_other_scores_grade_an_arm_for_each_context(tmp_path):
    simple = measured(tmp_path / "a", CASINO, ["ts", "ts:use_context=false"], score="simple-regret", horizon=300)
    assert simple.summary["simple_regret_mean"].tolist() == pytest.approx([0, 0.15])
    best = measured(tmp_path / "b", CASINO, None, score="best-arm", horizon=5000).runs
    assert (
        set(best["agent"]) == {"scm-top-two", "top-two"}
        and best["certified"].all()
        and set(best["recommended"]) == {"1 0"}
    )


def test_describe_and_render():
    described = json.loads(cli("describe", CASINO, "--json").stdout)
    assert described["contexts"][1] == {"context": {"I": 1}, "chance": 0.5, "means": [0.45, 0.15], "best_arms": [0]}
    env = task("GreedyCasino", render_mode="ansi")
    observation, _ = env.reset(seed=0)
    assert env.render().endswith(f"next: I={observation[-1]}")


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("Task1", {"context": ["V2"], "arms": [{"V1": 0}]}, r"do\(V1=0\) can affect the context V2"),
        ("Task1", {"context": ["V3"]}, "is the reward"),
        ("Task1", {"context": ["U1"]}, "must be observed variables"),
        ("GreedyCasino", {"graph": "X -> I -> Y"}, "can affect the context I"),
        ("GreedyCasino", {"context_draws": "dirct"}, "did you mean 'direct'"),
        ("GreedyCasino", {"observations": -1}, "observations must be"),
        ("Parallel", {"context": [f"X{i}" for i in range(1, 41)]}, "the limit is 1,024"),
        ("Parallel", {"context": [f"X{i}" for i in range(1, 11)]}, "81 arms in each of 1,024 contexts"),
    ],
)
def test_refusals(name, settings, cause):
    with pytest.raises(CausalGymError, match=cause):
        task(name, **settings)


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_many_contexts_point_to_the_direct_draw(make):
    coins = {f"X{i}": {"probabilities": 0.5} for i in range(8)}
    settings = {"model": make_model(reward="Y", equations=coins | {"Y": "X0 ^ X1"}), "context": list(coins)[1:]}
    with pytest.warns(UserWarning, match='128 contexts.*context_draws to "direct"'):
        make("CausalBandit-Custom-v0", **settings)
    with warnings.catch_warnings(action="error"):
        for quiet in ({"context_draws": "direct"}, {"context_draws": "rejection"}, {"context": ["X1"]}):
            make("CausalBandit-Custom-v0", **settings | quiet)


def test_a_direct_draw_reaches_a_context_that_rejection_never_would():
    equations = {"H": {"probabilities": 0.5}, "C": {"given": ["H"], "probabilities": [1e-12, 3e-12]}}
    model = make_model(reward="Y", equations=equations | {"X": "C", "Y": "H and X"}, hidden=["H"], context=["C"])
    sampler = CausalBanditEnv(model, arms=[{"X": 0}, {"X": 1}], context_draws="direct").sampler
    rows = sampler.draw(np.full(20_000, 3), np.random.default_rng(0))
    assert rows[:, :3].mean(axis=0) == pytest.approx([1, 1, 0.75], abs=0.012)


def test_an_observation_of_another_shape_or_with_impossible_values_is_refused():
    env = task("GreedyCasino")
    problem, flat = env.unwrapped.problem, gym.wrappers.FlattenObservation(env).reset(seed=0)[0]
    assert problem.next_context([0, 0, 0, 1]) == problem.next_context(np.array([0, 0, 0, 1.0])) == (1,)
    for odd in (flat, [0, 0, 0, 2], [0, 0, 0, 0.5], [0, 0, 0, np.nan], [-1, 0, 0, 0], np.zeros((4, 4), int), None):
        for read in (problem.next_context, lambda observation: problem.checked(0, observation)):
            with pytest.raises(DataError, match="observation"):
                read(odd)
    with pytest.raises(DataError, match="and then the next I"):
        problem.next_context([0, 0, 0])


def test_so_is_a_variance_bandits():
    env = gym.make("VarianceBandit-Linear-v0")
    check, (batch, _) = env.unwrapped.problem.check_observation, env.reset(seed=0)
    check(batch)
    flat = gym.spaces.flatten(env.observation_space, batch)
    for odd in (flat, batch | {"outcome": batch["outcome"][:5]}, batch | {"treatment": batch["treatment"] + 7}):
        with pytest.raises(DataError, match="an observation must"):
            check(odd)
    with pytest.raises(UsageError, match="flattens"):
        CompactObservation(gym.wrappers.FlattenObservation(env))


def test_a_context_must_be_given_and_usable():
    env = task("GreedyCasino")
    for context, cause in ((None, "use_context=False"), ((2,), "position of the state of I"), ((0, 1), "position")):
        with pytest.raises(UsageError, match=cause):
            agents.UCB(env.unwrapped.problem).act(context)
    with pytest.raises(LimitError, match="SCMAAM cannot use a context"):
        agents.SCMAAM(env.unwrapped.problem)
    with pytest.raises(UsageError, match="no context"):
        lai_robbins(env)


def segmented(numeric):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"C": rng.choice(["new", "old"], 6000, p=[0.25, 0.75]), "X": rng.integers(2, size=6000)})
    mean = 0.3 + 0.4 * ((log["C"] == "old") == log["X"])
    return log.assign(Y=rng.normal(mean) if numeric else (rng.random(6000) < mean).astype(int))


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize("minimise", [False, True])
def test_suggest_advises_each_segment(numeric, minimise, tmp_path):
    log = segmented(numeric)
    answer = suggest(log, "{C, X} -> Y", "Y", do="X", context="c", goal="find", minimise=minimise)
    means = log.groupby(["C", "X"])["Y"].mean()
    assert [(each.context, each.best) for each in answer.segments] == [
        ({"C": "new"}, {"X": int(minimise)}),
        ({"C": "old"}, {"X": 1 - minimise}),
    ]
    assert answer.best == {"X": 1 - minimise} and answer.stop and answer.segments[0].delta == 0.025
    gain = (log["C"] == "new").mean() * (means["new", 0] - means["new", 1])
    assert answer.gain["estimate"] == pytest.approx(gain, abs=1e-3) and answer.gain["low"] < 0.1 < answer.gain["high"]
    content = answer.to_dict()
    assert content["segments"][0].keys() == suggest(log, "{C, X} -> Y", "Y", do="X").to_dict().keys() | {"context"}
    answer.plot(tmp_path / "plot.png")


def test_suggest_starts_every_segment_and_refuses_one_that_is_set():
    answer = suggest(segmented(False)[:0], "{C, X} -> Y; C: a, b, c", "Y", context=["C"])
    assert len(answer.segments) == 3 and answer.gain is None and all(each.next for each in answer.segments)
    with pytest.raises(CausalGymError, match="the log sets X, which can affect C"):
        suggest(segmented(False), "X -> C -> Y", "Y", do="X", context="C")


def test_one_choice_for_all_is_not_misled_by_who_got_which_experiment():
    rng = np.random.default_rng(0)
    segment = rng.integers(2, size=4000)
    chosen = (rng.random(4000) < 0.1 + 0.8 * segment).astype(int)
    log = pd.DataFrame({"S": segment, "X": chosen, "Y": (rng.random(4000) < 0.3 + 0.5 * segment - 0.15 * chosen) * 1})
    answer = suggest(log, "{S, X} -> Y; S: 0, 1, 2", "Y", do="X", context="S")
    standardised = log["S"].value_counts(normalize=True) @ log.groupby(["S", "X"])["Y"].mean().unstack()
    assert answer.best == {"X": 0} and answer.gain["estimate"] == 0 and answer.all_warnings() == ()
    np.testing.assert_allclose(answer.candidates["estimate"], standardised, atol=1e-3)
    assert answer.notes == ("left out: 1 of the context's 3 values, for having no rows",)

    settings = {"graph": "{S, X} -> Y", "reward": "Y", "context": "S"}
    replayed = task("Replay", log=log.assign(do="X"), **settings).unwrapped
    np.testing.assert_allclose(replayed.arm_means, standardised, atol=0.01)


@pytest.mark.parametrize("chance", [0, 0.04])
def test_top_two_waits_for_a_rare_context_but_not_for_ever(tmp_path, chance):
    equations = {"C": {"probabilities": chance}, "X": "C", "Y": "X ^ C"}
    runs = measured(
        tmp_path,
        make_model(reward="Y", equations=equations, context=["C"]),
        "top-two",
        score="best-arm",
        horizon=2000,
        runs=20,
    ).runs
    assert runs["certified"].all() and not runs["wrong"].any()


def test_a_parameter_called_context_gets_it_wherever_it_stands(tmp_path):
    class Careful:
        def __init__(self, problem, seed):
            pass

        def act(self, greedy=False, *, context=None):
            return context[0] if greedy else 1 - context[0]

        def update(self, action, observation, reward):
            pass

    assert measured(tmp_path, CASINO, Careful).summary["regret_mean"].item() == 0
