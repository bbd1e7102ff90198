import json

import numpy as np
import pandas as pd
import pytest
from helpers import cli, draw_log, task

from causal_gym.agents import SCMTS, SCMUCB
from causal_gym.errors import CausalGymError
from causal_gym.models import make_model
from causal_gym.studies import suggest

TASK1, CROPS = task("Task1").unwrapped, task("Custom").unwrapped
CROP_GRAPH = f"{CROPS.problem.graph}\n" + "\n".join(f"{v}: {', '.join(s)}" for v, s in CROPS.problem.domains.items())


def crop_log():
    return draw_log(CROPS.model, [{}, *CROPS.problem.arms[:7]], 15, seed=0)


def for_crops(log, graph=CROP_GRAPH, reward="harvest=good", **settings):
    return suggest(log, graph, reward, non_manipulable=["pests"], **settings)


@pytest.mark.parametrize(("name", "agent_class"), [("scm-ucb", SCMUCB), ("scm-ts", SCMTS)])
@pytest.mark.parametrize("seed", range(4))
def test_same_decision_as_an_agent_fed_the_same_rows(name, agent_class, seed):
    env = task("Task2").unwrapped
    log = draw_log(env.model, env.problem.arms, 2, seed)
    agent = agent_class(env.problem, seed=seed)
    for row, values in enumerate(log[list(env.problem.variables)].to_numpy()):
        agent.update(row // 2, values, values[-1])
    suggestion = suggest(log, env.problem.graph, "V5", agent=name, seed=seed, batch=4)
    assert suggestion.next == tuple(env.problem.arms[agent.act()] for _ in range(4))


@pytest.mark.parametrize("rows", [10, 150])
def test_intervals_cover_and_a_true_graph_is_not_doubted(rows):
    truth, covered, alarms = dict(zip(TASK1.problem.arms, TASK1.arm_means)), [], 0
    for seed in range(120):
        suggestion = suggest(draw_log(TASK1.model, [{}, *TASK1.problem.arms], rows, seed), TASK1.problem.graph, "V3")
        covered += [row.low <= truth[row.intervention] <= row.high for row in suggestion.candidates.itertuples()]
        alarms += bool(suggestion.warnings)
    assert 0.93 <= np.mean(covered) <= 0.99 and alarms <= 3


def test_a_long_log_finds_the_best_and_says_what_is_ruled_out():
    suggestion = suggest(
        draw_log(TASK1.model, [{"V1": 1, "V2": 0}, *TASK1.problem.arms], 20_000, 0), TASK1.problem.graph, "V3"
    )
    assert suggestion.best == suggestion.next[0] == {"V1": 0} and suggestion.ruled_out == (("V1", "V2"), ())
    np.testing.assert_allclose(suggestion.candidates["estimate"], [0.773, 0.507, 0.493, 0.227], atol=0.01)


@pytest.mark.parametrize(
    ("graph", "cause"),
    [("V1 -> V2 -> V3", "V3 and V1 are associated given V2"), ("V2 -> V3; V2 <-> V3; V1", "V1 and V3 are associated")],
)
def test_missing_edges_are_noticed(graph, cause):
    assert cause in " ".join(suggest(draw_log(TASK1.model, [{}, *TASK1.problem.arms], 200, 0), graph, "V3").warnings)


def test_a_broken_instrument_is_noticed():
    model = make_model(reward="Y", noise={"U": 0.5, "E": 0.1}, equations={"Z": "U", "X": "E", "Y": "Z"})
    warnings = suggest(draw_log(model, [{}], 500, 0), "Z -> X -> Y; X <-> Y", "Y").warnings
    assert warnings == (
        "the data contradict the graph: no hidden cause of X, Y explains them, so an edge may be missing",
    )


@pytest.mark.parametrize("text", ["", "V1,V2,V3,do\n"])
def test_empty_log_proposes_a_start(tmp_path, text):
    (tmp_path / "log.csv").write_text(text)
    suggestion = suggest(tmp_path / "log.csv", TASK1.problem.graph, "V3", batch=4)
    assert suggestion.best is None and len(set(suggestion.next)) >= 3 and suggestion.candidates["estimate"].isna().all()
    np.testing.assert_allclose(suggestion.candidates[["low", "high"]], [[0, 1]] * 4, atol=1e-4)


def test_states_come_from_the_log_unless_declared():
    log = pd.DataFrame(
        {"dose": [10, 2, 2.5], "pill": ["b", "A", "a"], "flag": [1, 1, 1], "ok": ["yes", "No", "no"], "do": ""}
    )
    suggestion = suggest(log, "{dose, pill, flag} -> ok", "ok")
    assert suggestion.states == {"dose": (2, "2.5", 10), "pill": ("a", "b"), "flag": (0, 1), "ok": ("no", "yes")}
    assert suggest(log, "{dose, pill, flag} -> ok; ok: yes, no", "ok").pays == {"yes": 1, "no": 0}
    with pytest.raises(CausalGymError, match="Name the one that pays"):
        suggest(log, "{dose, ok, flag} -> pill", "pill")


@pytest.mark.parametrize("form", ["semicolons", "messy", "xlsx"])
def test_logs_as_people_save_them(tmp_path, form):
    log, path = crop_log(), tmp_path / ("log.xlsx" if form == "xlsx" else "log.csv")
    if form == "xlsx":
        log.to_excel(path, index=False, startrow=2)
    elif form == "semicolons":
        path.write_bytes(("\ufeffField log\n\n" + log.to_csv(index=False, sep=";")).replace("\n", "\r\n").encode())
    else:
        path.write_text(log.to_csv(index=False).upper().replace(",", " , ").replace("+", " + ").replace("\n", "\n\n"))
    before, ours, clean = path.read_bytes(), for_crops(path), for_crops(log)
    pd.testing.assert_frame_equal(ours.candidates, clean.candidates)
    assert ours.next == clean.next and path.read_bytes() == before


@pytest.mark.parametrize(
    ("row", "column", "value", "cause"),
    [
        (3, "watering", "hevy", "row 5, column watering: unknown state 'hevy' .did you mean 'heavy'"),
        (3, "pests", "", "row 5, column pests: the cell is missing"),
        (20, "spraying", "", "row 22, column spraying: do says that spraying was set, but it has no value"),
        (3, "do", "fertilizer", "row 5, column do: unknown variable 'fertilizer' .did you mean 'fertiliser'"),
        (3, "do", "harvest", "row 5, column do: the reward harvest cannot be set"),
        (3, "pest", "few", "row 1: unknown column 'pest' .did you mean 'pests'"),
    ],
)
def test_bad_cells_are_named(tmp_path, row, column, value, cause):
    log = crop_log()
    log.loc[row, column] = value
    log.to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(CausalGymError, match=f"log.csv, {cause}"):
        for_crops(tmp_path / "log.csv")


@pytest.mark.parametrize("column", ["do", "pests"])
def test_missing_column(column):
    with pytest.raises(CausalGymError, match=f"the column {column} is missing"):
        for_crops(crop_log().drop(columns=column))


def test_command_line_with_a_dagitty_export(tmp_path):
    graph = 'dag {\nbb="0,0,1,1"\nU [latent,pos="0.5,0.1"]\nV1 -> V2\nV2 -> V3\nU -> V2\nU -> V3\n}\n'
    (tmp_path / "graph.txt").write_text(graph)
    draw_log(TASK1.model, TASK1.problem.arms, 100, 0).assign(note="x").to_csv(tmp_path / "log.csv", index=False)
    options = ["--graph", "graph.txt", "--reward", "V3", "--ignore", "note", "--batch", 2, "--plot", "p.png", "--json"]
    answer = json.loads(cli("suggest", "log.csv", *options, cwd=tmp_path).stdout)
    assert answer["best"] == {"V1": 0} and answer["next"] == [{"V1": 0}] * 2 and (tmp_path / "p.png").exists()
