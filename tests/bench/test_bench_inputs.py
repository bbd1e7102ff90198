"""What `run_benchmark` takes: sweeps, Python objects, users' environments, and a whole new kind of bandit."""

import dataclasses
import functools
from typing import ClassVar

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, measured, play, run_example, task

from causal_gym import check_agent, register_model
from causal_gym.agents import SCMUCB, UCB, BanditAgent, RandomAgent
from causal_gym.bench import load_results
from causal_gym.bench.kinds import KINDS
from causal_gym.bench.kinds.base import Kind
from causal_gym.bench.request.sweeps import parse_sweep
from causal_gym.bench.request.tasks import resolve_task
from causal_gym.bench.scoring.regret import Regret
from causal_gym.envs.bandit import BanditEnv
from causal_gym.errors import CausalGymError, UsageError
from causal_gym.graphs import CausalGraph
from causal_gym.models import load_model, random_model

TASK1, RANDOM = "CausalBandit-Task1-v0", "CausalBandit-Random-v0:variables=3"
MODEL_FILE = ROOT / "envs_registry" / "task1.toml"
pytestmark = pytest.mark.usefixtures("no_output")


class Plays:
    """Always the same arm."""

    def __init__(self, problem, seed, arm=0):
        self.arm = arm

    def act(self):
        return self.arm

    def update(self, action, observation, reward):
        pass


def test_a_sweep_is_a_product_over_what_has_each_setting(tmp_path):
    sweep = parse_sweep(["instance=1,2", "arm=0,1", "env.arms=atomic"])
    summary = measured(tmp_path, [RANDOM, TASK1], [Plays, (Plays, {"arm": 2}), "ucb"], sweep=sweep).summary
    assert len(summary) == 3 * 4 and summary["env.instance"].isna().sum() == 4
    for row in summary.dropna(subset="agent.arm").to_dict("records"):
        settings = {"variables": 3, "instance": int(row["env.instance"])} if "Random" in row["env"] else {}
        means = task("Random" if settings else "Task1", arms=row["env.arms"], **settings).unwrapped.arm_means
        assert row["regret_mean"] == pytest.approx(30 * (means.max() - means[int(row["agent.arm"])]))
        assert row["arms"] == len(means)


def test_swept_values_may_be_nested_json():
    assert parse_sweep(['arms=[{"A": 0, "B": 1}, {}],mis', "row-cost=.5"]) == {
        "arms": [[{"A": 0, "B": 1}, {}], "mis"],
        "row_cost": [0.5],
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["prior"], "KEY=a,b,c"),
        (["prior="], "sweep over prior is empty"),
        (["prior=1,,2"], "prior has an empty value"),
        (["prior=1", "prior=2"], "prior is swept twice"),
        (["priors=1,2"], "'priors' .did you mean 'prior'"),
        (["agent.arms=mis"], "no environment or agent"),
        (["patience=1,2"], "patience would change nothing"),
        (["horizon=10,20"], "horizon belongs to the whole benchmark"),
        (["prior=1,-1"], "prior must be"),
        (
            [f"{key}={','.join(map(str, range(1, 1000)))}" for key in ("prior", "max_types")],
            "over prior, max_types gives",
        ),
    ],
)
def test_bad_sweeps_are_refused_by_name_before_any_run(tmp_path, options, cause):
    with pytest.raises(CausalGymError, match=cause):
        measured(tmp_path / "out", TASK1, "scm-ucb:patience=3", sweep=parse_sweep(options))
    assert not (tmp_path / "out").exists()


def test_every_way_to_give_an_agent_is_one_agent(tmp_path):
    ways = ["scm-ucb:prior=1", (SCMUCB, {"prior": 1}), functools.partial(SCMUCB, prior=1), ("scm-ucb", {"prior": 1})]
    summary = measured(tmp_path, TASK1, ways).summary
    assert summary["agent"].tolist() == ["scm-ucb:prior=1"]
    named = measured(tmp_path, TASK1, {"Ours": ways[2]}).summary.set_index("agent")
    assert named.loc["Ours", ["regret_mean", "agent.prior"]].tolist() == [summary["regret_mean"][0], 1]


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (UCB(task("Task1").unwrapped.problem), "not one that is built"),
        (lambda problem, seed: None, "functools.partial"),
    ],
)
def test_other_objects_are_refused_as_agents(tmp_path, agent, cause):
    with pytest.raises(UsageError, match=cause):
        measured(tmp_path, TASK1, [agent])


def test_every_way_to_give_an_environment_gives_the_same_runs(tmp_path):
    model = load_model(MODEL_FILE)
    ways = [
        f"{TASK1}:arms=mis",
        (model, {"arms": "mis"}),
        gym.wrappers.RecordEpisodeStatistics(task("Task1", arms="mis")),
        functools.partial(task, name="Task1", arms="mis"),
    ]
    runs = measured(tmp_path, ways, "ts").runs
    assert runs["env"].nunique() == 4 and (runs.groupby("run")["regret"].nunique() == 1).all()
    assert f"RecordEpisodeStatistics({TASK1}:arms=mis" in runs["env"].unique()[2]


def test_two_models_never_share_a_label_and_a_folder_takes_more(tmp_path):
    first = measured(tmp_path, random_model(1, variables=3), "ts").runs
    both = measured(tmp_path, [random_model(2, variables=3), random_model(1, variables=3)], "ts").runs
    assert both["env"].nunique() == 2
    pd.testing.assert_frame_equal(both[: len(first)], first)
    with pytest.raises(UsageError, match="holds a benchmark with causal bandits"):
        measured(tmp_path, "VarianceBandit-Linear-v0:paths=1", "fixed-pilot")


class Taxed(gym.Wrapper):
    def __init__(self, env, tax):
        super().__init__(env)
        self.tax = tax

    def step(self, action):
        *outcome, info = self.env.step(action)
        return *outcome, {"regret": info["regret"] + self.tax(self)}


def test_a_wrapper_is_scored_as_it_reports_and_a_change_in_it_is_noticed(tmp_path):
    wrapped = [Taxed(task("Task1"), lambda _, tax=tax: tax) for tax in (1, 2)]
    summary = measured(tmp_path, wrapped, Plays, bounds=True).summary
    assert summary["regret_mean"].tolist() == [30, 60] and summary["env"][1] == f"Taxed({TASK1}) (v2)"
    assert load_results(tmp_path).bounds == {}
    with pytest.raises(UsageError, match="another model behind Taxed"):
        measured(tmp_path, wrapped[1], Plays)


class Tiring(gym.Wrapper):
    """Random actions never meet its penalty."""

    def __init__(self, env, penalty):
        super().__init__(env)
        self.penalty, self.streak = penalty, 0

    def step(self, action):
        self.streak = self.streak + 1 if action == 0 else 0
        return *self.env.step(action)[:4], {"regret": self.penalty * (self.streak > 25)}


def test_wrappers_that_no_trial_tells_apart_stay_apart(tmp_path):
    wrapped = [Tiring(task("Task1"), penalty) for penalty in (1, 2)]
    assert measured(tmp_path, wrapped, Plays, jobs=2).summary["regret_mean"].tolist() == [5, 10]
    assert len(measured(tmp_path, Tiring(task("Task1"), 1), Plays, runs=3).runs) == 5
    with pytest.raises(UsageError, match="another model behind Tiring"):
        measured(tmp_path, wrapped[1], Plays)


class Silent(gym.Wrapper):
    def step(self, action):
        return *self.env.step(action)[:4], {}


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (Silent(task("Task1")), "must hold 'regret'"),
        (Taxed(task("Task1"), lambda _: np.random.default_rng().random()), "one seed gave two different runs"),
        (gym.make("FrozenLake-v1"), "needs an attribute `problem`"),
        (3, "an environment is an id"),
    ],
)
def test_a_broken_contract_is_named(tmp_path, env, cause):
    with pytest.raises(UsageError, match=cause):
        measured(tmp_path, env, "ts")


@pytest.mark.slow
def test_drifting_example(tmp_path):
    lines = [line.split() for line in run_example("drifting_model.py", tmp_path).splitlines()]
    regrets = {int(line[1]): float(line[3]) for line in lines if line[2:3] == ["ts"]}
    assert regrets[200] > 5 * regrets[800] and list(tmp_path.glob("results/*/sweep_period.png"))


class Asks(RandomAgent):
    def __init__(self, problem, seed, horizon, epsilon=0.3):
        super().__init__(problem, seed=seed)
        self.told = {"told_horizon": horizon, "own_epsilon": epsilon, "regret": -1, "table": [1]}

    def run_diagnostics(self):
        return self.told


@pytest.fixture
def short_id():
    register_model("Short-v0", MODEL_FILE, max_episode_steps=12)
    yield "Short-v0"
    del gym.registry["Short-v0"]


def test_an_ids_own_horizon_is_used_and_passed_to_an_agent_that_asks(tmp_path, short_id):
    check_agent(Asks)
    results = measured(tmp_path, short_id, Asks, horizon=None)
    assert results.summary["horizon"][0] == 12 and results.summary["agent"][0].endswith("Asks")
    assert results.runs.loc[0, ["told_horizon", "own_epsilon"]].tolist() == [12, 0.3]
    assert results.runs["regret"].min() >= 0 and "table" not in results.runs


def test_different_horizons_need_one_from_the_user_or_the_folder(tmp_path, short_id):
    with pytest.raises(UsageError, match=r"12 for Short-v0 and 800 for .*--horizon"):
        measured(tmp_path, [short_id, TASK1], "ucb", horizon=None)
    measured(tmp_path, short_id, "ucb", horizon=20)
    assert measured(tmp_path, [short_id, TASK1], "ucb", horizon=None).summary["horizon"].tolist() == [20, 20]


@dataclasses.dataclass(frozen=True)
class GaussianProblem:
    arms: tuple = ({"X": 0}, {"X": 1})
    graph: CausalGraph = CausalGraph.parse("X -> Y")  # noqa: RUF009

    def rewards(self, rows):
        return rows[:, 1]

    def checked(self, arm, observation):
        return observation.tolist()

    def checked_reward(self, reward):
        return reward


class GaussianModel:
    def problem(self, arms):
        return GaussianProblem()

    def means(self, interventions):
        return np.array([-3.0 * arm["X"] for arm in interventions])

    def sampler(self, menu):
        return self

    def draw(self, arms, rng):
        return np.column_stack([arms % 2, rng.normal(-3.0 * (arms % 2))])


def gaussian_env():
    env = BanditEnv(GaussianModel(), None)
    env.observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), float)
    return env


class GaussianKind(Kind):
    name, problem_class = "gaussian", GaussianProblem
    scores: ClassVar = {Regret(): ()}
    description = show = None

    def facts(self, env):
        return {"fingerprint": "", "reward": "Y", "arms": 2, "arm_labels": ["low", "high"]}


class GaussianGreedy(BanditAgent):
    problem_class = GaussianProblem

    def choose(self):
        return self.best_of(self.reward_sums / self.pulls) if self.pulls.all() else self.untried_arm()


def test_a_new_kind_of_bandit_needs_only_its_row(tmp_path, monkeypatch):
    monkeypatch.setitem(KINDS, "gaussian", GaussianKind())
    check_agent(GaussianGreedy, gaussian_env)
    run = measured(tmp_path, gaussian_env, GaussianGreedy).runs.iloc[0]
    assert (
        run["regret"]
        == play(gaussian_env(), GaussianGreedy(GaussianProblem(), seed=run["agent_seed"]), 30, int(run["env_seed"]))[1]
        >= 3
    )
    with pytest.raises(UsageError, match="ts is for causal bandits"):
        measured(tmp_path, gaussian_env, "ts")


@pytest.mark.parametrize("name", ["Task1", "Random", "Parallel", "Benign", "NonBenign"])
def test_an_id_takes_the_settings_that_it_forwards_and_no_others(name):
    named = resolve_task(f"CausalBandit-{name}-v0")
    assert {"arms", "graph", "costs", "context", "context_draws", "observations"} <= set(named.setting_names())
    with pytest.raises(UsageError, match="did you mean 'observations'"):
        named.with_settings({"observatoins": 1})
    with pytest.raises(UsageError, match="setting 'model'"):
        named.with_settings({"model": MODEL_FILE})
