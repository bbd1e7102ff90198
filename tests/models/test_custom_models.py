import gzip
import importlib.resources
import json
import sys

import gymnasium as gym
import numpy as np
import pytest
from helpers import ROOT, cli, feed, play, reference, task

from causal_gym import register_model
from causal_gym.agents import SCMTS, SCMUCB
from causal_gym.bench import run_benchmark
from causal_gym.errors import CausalGymError, LimitError, UsageError
from causal_gym.models import load_model

TASK1 = ROOT / "envs_registry" / "task1.toml"


def network(name):
    return importlib.resources.files("pgmpy") / "utils" / "example_models" / f"{name.removesuffix('.bif')}.bif.gz"


@pytest.mark.parametrize("case", reference("networks"))
def test_reference_networks(case):
    settings = {key: case[key] for key in ("reward", "hidden", "non_manipulable", "arms")}
    env = task("Custom", model=network(case["model"]), **settings).unwrapped
    expected = {frozenset(arm.items()): mean for arm, mean in case["means"]}
    ours = {frozenset(arm.items()): mean for arm, mean in zip(env.problem.arms, env.arm_means)}
    assert ours == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "reward", "hidden"),
    [
        ("asia", "dysp=no", "either"),
        ("sachs", "Akt=HIGH", "PKA"),
        ("child", "CO2Report=>=7.5", "Disease"),
        ("insurance", "PropCost=Thousand", "SocioEcon"),
        ("alarm", "BP=NORMAL", "INTUBATION"),
    ],
)
def test_networks_match_pgmpy_and_the_agents_learn_them(name, reward, hidden):
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader

    theirs = BIFReader(string=gzip.decompress(network(name).read_bytes()).decode()).get_model()
    variable, state = reward.split("=", 1)
    expected = VariableElimination(theirs).query([variable], show_progress=False).get_value(**{variable: state})
    for source in (network(name), theirs):
        assert load_model(source, reward=reward).means([{}])[0] == pytest.approx(expected, abs=1e-6)
    env = task("Custom", model=theirs, reward=reward, hidden=[hidden])
    assert hidden not in env.unwrapped.problem.variables
    means = env.unwrapped.arm_means
    regret_of_guessing = 20 * (means.max() - means.mean())
    for agent_class in (SCMUCB, SCMTS):
        agent = agent_class(env.unwrapped.problem, seed=0)
        feed(env, [agent], 3000 // len(means), seed=0)
        assert play(env, agent, 20)[1] < regret_of_guessing / 5


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (
            lambda text: text.replace("(no) 0.3, 0.7", "(no) 0.3, 0.6"),
            "bronc given smoke=no: the probabilities sum to 0.9",
        ),
        (lambda text: text.replace("(no) 0.3, 0.7;", ""), "bronc given smoke=no"),
        (lambda text: text.replace("tub | asia", "tub | africa"), "not a valid BIF"),
        (lambda text: "hello", "no discrete probability tables|not a valid BIF"),
        (lambda text: text.replace("tub | asia", "tub | " + "asia, " * 40 + "asia"), "past the limit"),
    ],
)
def test_bad_networks(tmp_path, edit, cause):
    (tmp_path / "bad.bif").write_text(edit(gzip.decompress(network("asia").read_bytes()).decode()))
    with pytest.raises(CausalGymError, match=f"bad.bif.*({cause})"):
        load_model(tmp_path / "bad.bif", reward="dysp=no")


def test_network_saved_on_windows_with_comments(tmp_path):
    text = "\ufeff// a comment\n" + gzip.decompress(network("asia").read_bytes()).decode().rstrip()
    (tmp_path / "asia.BIF").write_bytes(text.replace("\n", "  \r\n").encode())
    assert load_model(tmp_path / "asia.BIF", reward="dysp=no").means([{}])[0] == pytest.approx(0.5640294)


def test_network_files_need_no_pgmpy(monkeypatch):
    path = network("asia")
    for module in ("pgmpy", "pgmpy.readwrite"):
        monkeypatch.setitem(sys.modules, module, None)
    assert load_model(path, reward="dysp=no").means([{}])[0] == pytest.approx(0.5640294)


def test_oversized_file_is_refused(tmp_path):
    (tmp_path / "big.bif.gz").write_bytes(gzip.compress(b" " * 3_000_000))
    with pytest.raises(LimitError, match="2,000,000"):
        load_model(tmp_path / "big.bif.gz")


def test_settings_change_the_problem():
    assert task("Custom", model=TASK1, non_manipulable=["V1"]).unwrapped.problem.arms == ({}, {"V2": 0}, {"V2": 1})
    assert task("Custom", model=TASK1, hidden="V2").unwrapped.problem.variables == ("V1", "V3")
    np.testing.assert_allclose(
        task("Custom", model=TASK1, reward="V3=0").unwrapped.arm_means, [0.227, 0.773, 0.507, 0.493]
    )


def test_registered_model(tmp_path):
    try:
        register_model("Mine-v0", TASK1)
        register_model("Mine-v0", load_model(TASK1), arms="mis")
        assert gym.make("Mine-v0").action_space.n == 5 and gym.spec("Mine-v0").max_episode_steps == 800
        results = run_benchmark("Mine-v0", "ts", runs=2, horizon=10, jobs=2, bounds=False, out=tmp_path)
        assert results.summary["runs"].tolist() == [2]
    finally:
        del gym.registry["Mine-v0"]
    with pytest.raises(UsageError, match="taken"):
        register_model("CausalBandit-Task1-v0", TASK1)


def test_edited_model_file_is_another_benchmark(tmp_path):
    path, settings = (
        tmp_path / "model.toml",
        {"runs": 1, "horizon": 5, "jobs": 1, "bounds": False, "out": tmp_path / "out"},
    )
    path.write_text(TASK1.read_text())
    run_benchmark(path, "ts", **settings)
    path.write_text(TASK1.read_text().replace("0.6", "0.7"))
    with pytest.raises(UsageError, match="another model behind"):
        run_benchmark(path, "ts", **settings)


def test_describe_takes_a_file_and_draws_it(tmp_path):
    options = ["--reward", "dysp=no", "--hidden", "smoke", "--json", "--no-bounds", "--plot", tmp_path / "asia.png"]
    facts = json.loads(cli("describe", network("asia"), *options).stdout)
    assert facts["means"] == [0.1, 0.2, 0.3, 0.9] and "lung <-> bronc" in facts["graph"]
    assert (tmp_path / "asia.png").read_bytes().startswith(b"\x89PNG")
