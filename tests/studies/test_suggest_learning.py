"""`suggest` with no graph, or with one in doubt, and the edits that it names."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import cli, draw_log, task
from scipy.stats import binomtest

from causal_gym.envs_registry import FOLDER
from causal_gym.errors import CausalGymError
from causal_gym.graphs import CausalGraph
from causal_gym.models import make_model
from causal_gym.studies import suggest

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TRUE = "feed -> growth -> Y; light -> Y; music"
PLANTS = make_model(
    reward="Y",
    equations={
        "feed": {"probabilities": 0.5},
        "light": {"probabilities": 0.5},
        "music": {"probabilities": 0.5},
        "growth": {"given": ["feed"], "probabilities": [0.15, 0.8]},
        "Y": {"given": ["growth", "light"], "probabilities": [0.1, 0.4, 0.5, 0.9]},
    },
)
LOG = draw_log(PLANTS, PLANTS.problem("atomic").arms, 150, 0)


def chances(answer):
    return {(row.cause, row.effect): row.probability for row in answer.edges.itertuples()}


def likely(answer):
    return {edge for edge, chance in chances(answer).items() if chance > 0.5}


def test_with_no_graph_it_finds_the_edges_and_a_best_pair_that_was_never_tried():
    answer = suggest(LOG, reward="Y", batch=20)
    assert likely(answer) == set(PLANTS.graph.directed) and answer.confounded == () and answer.edits == ()
    assert answer.best == {"light": 1, "growth": 1} and len(answer.candidates) == 81 and answer.ruled_out == ()
    table, means = answer.candidates, PLANTS.means(list(answer.candidates["intervention"]))
    assert (abs(table["estimate"] - means) < table["high"] - table["low"]).all()  # twice the interval
    assert PLANTS.means(answer.next).mean() > 0.85
    assert all(
        row.needless != (row.intervention in answer.next) for row in table.itertuples() if len(row.intervention) == 4
    )
    assert suggest(LOG, reward="Y", minimise=True).best == {"light": 0, "growth": 0}


def test_names_and_the_order_of_columns_change_no_probability_beyond_the_draws():
    names = {"feed": "z", "light": "a", "music": "m", "growth": "b"}
    other = LOG[LOG.columns[::-1]].rename(columns=names).replace({"do": names})
    expected = {(names.get(a, a), names.get(b, b)): p for (a, b), p in chances(suggest(LOG, reward="Y")).items()}
    found = chances(suggest(other, reward="Y"))
    assert [found.get(edge, 0) for edge in expected] == pytest.approx(list(expected.values()), abs=0.2)


@pytest.mark.parametrize("doubt", [None, 0.25])
@pytest.mark.parametrize(
    ("drawn", "edit"),
    [
        ("feed -> growth -> Y; light; music", "add light -> Y"),
        ("growth -> feed; growth -> Y; light -> Y; music", "reverse growth -> feed"),
    ],
)
def test_it_names_the_edit_that_the_data_want(drawn, edit, doubt):
    answer = suggest(LOG, drawn, "Y", doubt=doubt)
    assert [words.partition(" (")[0] for words in answer.edits] == [edit]
    assert any(edit in warning for warning in answer.warnings)
    assert suggest(LOG, TRUE, "Y", doubt=doubt).edits == ()


def test_doubt_finds_the_arm_that_a_dropped_confounder_keeps_off_the_menu():
    model = task("Task1").unwrapped.model
    log = draw_log(model, [{}, {"V2": 0}, {"V2": 1}], 500, 0)
    trusting, doubting = (suggest(log, "V1 -> V2 -> V3", "V3", doubt=doubt, batch=10) for doubt in (0, 0.25))
    assert {"V1": 0} not in list(trusting.candidates["intervention"]) and {"V1": 0} in doubting.next
    assert trusting.edits[0].startswith("add V2 <-> V3") and doubting.confounded == (("V2", "V3"),)


def test_observations_alone_identify_no_effect_and_give_no_verdict():
    answer = suggest(draw_log(PLANTS, [{}], 5000, 0), TRUE, "Y", doubt=0.25, goal="find")
    assert list(answer.candidates.query("identified")["intervention"]) == [{}] and not answer.stop


@pytest.mark.parametrize("graph", [None, "trt -> won"])
@pytest.mark.parametrize(("usual", "best", "rows", "stops"), [(60, 84, 200, False), (100, 160, 10_000, True)])
def test_one_better_variant_among_many_is_found_with_intervals_that_hold_the_textbooks(usual, best, rows, stops, graph):
    log = pd.DataFrame({"trt": list("ABCDEFGH"), "won": [usual] * 7 + [best], "of": rows})
    answer = suggest(log, graph, "won", doubt=0.25, out_of="of", do="trt", goal="find", delta=0.05 if stops else 0.01)
    assert (answer.stop, answer.best, len(answer.candidates)) == (stops, {"trt": "H"}, 8)
    assert answer.edits == answer.confounded == () and set(chances(answer)) == {("trt", "won")}
    for row, won in zip(answer.candidates.itertuples(), (best, usual)):
        low, high = binomtest(won, rows).proportion_ci(method="wilson")
        # The chance of no effect at all stretches the best one's interval towards the others, and nothing else does.
        assert usual / rows / 2 < row.low < low + (high - low) / 10
        assert row.high == pytest.approx(high, abs=(high - low) / 10)


def test_a_ramp_over_days_is_no_effect_once_the_day_is_drawn():
    """B is worse on each day, but is mostly given on the good one."""
    log = pd.DataFrame({"day": list("xxyy"), "trt": list("ABAB"), "Y": [270, 20, 80, 630], "of": [900, 100, 100, 900]})
    settings = {"reward": "Y", "out_of": "of", "do": "trt", "non_manipulable": "day", "arms": "all-at-once"}
    drawn = suggest(log, "{day, trt} -> Y", doubt=0.25, **settings)
    assert drawn.best == {"trt": "A"} and drawn.adjusted_for == ("day",) and drawn.edits == ()
    assert any("If day was fixed beforehand" in warning for warning in suggest(log, **settings).warnings)


def test_columns_that_cannot_be_variables_are_left_out_by_name():
    rng = np.random.default_rng(0)
    log = LOG.assign(
        pot=[f"p{i}" for i in LOG.index],
        height=rng.normal(size=len(LOG)),
        remark=rng.choice(["ok", ""], len(LOG)),
        tray=1,
        site="north",
    )
    answer = suggest(log, reward="Y", ignore="tray")
    assert any(note.endswith("pot, height, remark, site") for note in answer.notes) and answer.rows == len(LOG)
    assert chances(answer) == chances(suggest(LOG, reward="Y"))


def test_each_segment_has_its_own_edges():
    answer = suggest(LOG[LOG["do"] != "light"], reward="Y", context="light")
    assert [("growth", "Y") in likely(each) for each in answer.segments] == [True, True] and answer.edges.empty


def test_an_empty_log_needs_only_its_header():
    answer = suggest(LOG.iloc[:0], reward="Y", batch=8, goal="find")
    assert answer.best is None and len(set(answer.next)) > 4 and not answer.stop


@pytest.mark.parametrize(
    ("change", "settings", "complaint"),
    [
        ({"Y": np.arange(len(LOG)) / 7}, {}, "Y can be any number"),
        ({}, {"ranges": {"feed": (0, 1)}}, "feed can be any number"),
        ({}, {"fit": "regression"}, "regression needs a graph"),
        ({}, {"arms": "mis"}, "needs the graph"),
        ({}, {"doubt": 0}, "give a --graph"),
        ({}, {"ignore": "feed"}, "some rows set feed"),
        ({}, {"doubt": 2}, "doubt must be"),
        ({}, {"reward": "Z"}, "column Z is missing"),
        ({}, {"reward": None}, "which variable is the reward"),
        ({f"extra {i}": 0 for i in range(20)}, {}, "at most 22 variables"),
    ],
)
def test_what_cannot_be_learnt_is_refused(change, settings, complaint):
    with pytest.raises(CausalGymError, match=complaint):
        suggest(LOG.assign(**change), **{"reward": "Y"} | settings)


@pytest.mark.slow
def test_sachs_log_gives_most_published_edges_and_warns_that_no_graph_fits():
    answer = suggest(pd.read_csv(FOLDER / "sachs-counts.csv", comment="#"), reward="P38=1", count="count")
    published = set(CausalGraph.parse((FOLDER / "sachs-graph.txt").read_text()).directed)
    assert len(likely(answer) & published) >= 11 and len(likely(answer) - published) <= 16
    assert answer.edges["probability"].between(0.1, 0.9).sum() > 10
    assert "no likely graph fits" in answer.warnings[0] and answer.best == {"Akt": 1}


@pytest.mark.slow
def test_the_command_needs_no_graph(tmp_path):
    LOG.to_csv(tmp_path / "log.csv", sep=";", index=False)
    shown = cli("suggest", "log.csv", "--reward", "Y", "--plot", "edges.png", cwd=tmp_path).stdout
    assert "feed -> growth" in shown and "do(light=1, music" not in shown and (tmp_path / "edges.png").exists()
    answer = json.loads(cli("suggest", "log.csv", "--reward", "Y", "--json", cwd=tmp_path).stdout)
    assert set(answer["edges"][0]) == {"cause", "effect", "probability"} and answer["confounded"] == []
