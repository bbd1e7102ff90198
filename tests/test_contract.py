"""What every agent in the catalogue promises: its seeded runs stay as they are, and a saved one goes on.

After a change of behaviour, raise the agent's `behaviour_version`, and run this file as a script to pin it again.
"""

import json
import warnings

import numpy as np
import pytest
from helpers import DATA, reference

from causal_gym.agents import load_agent, save_agent
from causal_gym.agents.catalogue import AGENTS
from causal_gym.bench.request.players import resolve_player
from causal_gym.bench.request.tasks import resolve_tasks
from causal_gym.bench.scoring.turns import actor, policy
from causal_gym.models import make_model

pytestmark = pytest.mark.filterwarnings("ignore::causal_gym.errors.GraphWarning")

NUMERIC = make_model(
    reward="Y",
    equations={
        "X": {"probabilities": 0.5},
        "M": {"given": ["X"], "probabilities": [0.2, 0.7]},
        "Y": {"given": ["M"], "means": [4, 5], "sd": 2},
    },
)
ENVS = {
    "tasks": "CausalBandit-Task3-v0",
    "few arms": "CausalBandit-Task1-v0",
    "three values": "CausalBandit-Random-v0:variables=4:domain_size=3:density=0.3:confounding=0.3",
    "wrong graph": "CausalBandit-NonBenign-v0",
    "wide": "CausalBandit-Parallel-v0:causes=20",
    "costs": ("CausalBandit-Task2-v0", {"arms": "atomic", "costs": {"V3": 3, "V4": 3}}),
    "contexts": "CausalBandit-GreedyCasino-v0:observations=50",
    "numeric": ("CausalBandit-Custom-v0", {"model": NUMERIC, "arms": "atomic"}),
    "no graph": "CausalBandit-Task2-v0:graph=unknown",
    "linear": "CausalBandit-LinearSEM-v0",
    "ranges": "CausalBandit-Toy-v0:observations=10",
    "variance": ("VarianceBandit-Linear-v0", {"paths": 1, "batch_size": 250}),
}
EVERYWHERE = ["tasks", "three values", "wrong graph", "wide", "costs", "contexts", "numeric"]
BY_KIND = {
    "causal": ["tasks", "three values", "contexts"],
    "linear": ["linear"],
    "causal and linear": ["tasks", "linear"],
    "causal and linear and continuous": ["tasks", "linear", "ranges"],
    "continuous": ["ranges"],
    "variance": ["variance"],
}
BY_AGENT = {
    "scm-hedge": EVERYWHERE,
    "scm-top-two": [*EVERYWHERE, "no graph"],
    "scm-learn": ["tasks", "three values", "wrong graph", "contexts", "no graph"],
    "ucb-plus": ["no graph"],
    "raps": ["no graph"],
    "top-two": EVERYWHERE,
    "scm-aam": ["few arms", "tasks"],
    "lattimore": ["wide"],
    **{name: ["few arms", "wrong graph"] for name in ("c-ucb", "c-ts", "hac-ucb")},
}
CASES = [(name, case) for name, listing in AGENTS.items() for case in BY_AGENT.get(name, BY_KIND[listing.kind])]
PARAMETERS = [pytest.param(*case, marks=[pytest.mark.sb3] * AGENTS[case[0]].path.startswith("sb3")) for case in CASES]


def start(name, case):
    player = resolve_player(name).offered({"horizon": 300}, ["parent_distributions"])
    entry = ENVS[case]
    if case == "variance":
        player = player.with_settings({"learner": "linear"})
        entry = entry[0], entry[1] | {"unions": player.agent_class.always_shares}
    env = resolve_tasks([entry])[0].make()
    return env, player.build(env, seed=1)


def run(env, agent, case, seed):
    """A sum that every action moves, and then what the agent concludes."""
    act, (observation, _), actions = actor(env, agent), env.reset(seed=seed), []
    for _ in range({"variance": 14, "ranges": 8}.get(case, 150)):
        action = act(observation)
        observation, reward, has_named, *_ = env.unwrapped.step(action)
        actions += np.ravel(np.round(action * 20) if case == "ranges" else action).tolist()
        if has_named:
            break
        agent.update(action, observation, reward)
    named = [] if case in ("variance", "ranges") else [int(arm) for arm in policy(env, agent)]
    flags = [bool(getattr(agent, flag)) for flag in ("certified", "trusts_graph") if hasattr(agent, flag)]
    return [int(np.arange(1, len(actions) + 1) @ np.array(actions)), *named, *flags]


def pin(name, case, folder=None):
    """Two runs in a row. With a folder, the second is that of a saved copy."""
    env, agent = start(name, case)
    first = run(env, agent, case, seed=2)
    if folder:
        save_agent(agent, folder / "agent.npz")
        agent = load_agent(folder / "agent.npz")
    return {"version": agent.behaviour_version(), "runs": [first, run(env, agent, case, seed=3)]}


def test_every_agent_is_pinned():
    assert set(reference("pins")) == {f"{name}, {case}" for name, case in CASES}


@pytest.mark.parametrize(("name", "case"), PARAMETERS)
def test_a_seeded_run_is_as_pinned_though_it_is_saved_half_way(name, case, tmp_path):
    assert pin(name, case, tmp_path) == reference("pins")[f"{name}, {case}"]


@pytest.mark.parametrize("path", sorted((DATA / "format-1" / "agents-0.2").iterdir()), ids=lambda path: path.stem)
def test_an_agent_that_version_0_2_saved_goes_on(path):
    """Each had played the first run. One whose behaviour has changed since must still have what it had learnt."""
    name, case = path.stem.split("_")
    case, agent = case.replace("-", " "), load_agent(path)
    with np.load(path) as stored:
        assert np.array_equal(agent.pulls, stored["pulls"]) and agent.pulls.any()
    env, pinned = start(name, case)[0], reference("pins")[f"{name}, {case}"]
    if case in ("tasks", "wide") and name != "lattimore":
        assert env.unwrapped.arm_gaps[agent.recommend()] == 0
    second = run(env, agent, case, seed=3)
    assert second == pinned["runs"][1] or pinned["version"] > 1


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    old, new = reference("pins"), {f"{name}, {case}": pin(name, case) for name, case in CASES}
    for key in old.keys() & new.keys():
        if new[key] != old[key] and new[key]["version"] <= old[key]["version"]:
            raise SystemExit(f"{key} has changed, so raise its behaviour_version")
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in new.items())
    (DATA / "pins.json").write_text(f"{{\n{lines}\n}}\n")
