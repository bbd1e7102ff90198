import json

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import cli

from causal_gym.errors import CausalGymError, DataError, UsageError
from causal_gym.graphs import Design
from causal_gym.studies import select
from causal_gym.tables.reader import read_table

GRAPH = "age -> drug; age -> score; drug -> score; home town -> score"
COSTS = {"age": 1, "home town": 0.5}


def pilot(rows=300):
    rng = np.random.default_rng(0)
    age, town = rng.normal(50, 10, rows).round(2), rng.choice(["Genève", "Bern", "Basel"], rows)
    drug = (rng.random(rows) < 1 / (1 + np.exp((50 - age) / 20))).astype(int)
    score = (2 * drug + age / 10 + 3 * (town == "Bern") + rng.normal(size=rows)).round(3)
    return pd.DataFrame({"age": age, "home town": town, "drug": drug, "score": score})


def run(table, graph=GRAPH, treatment="drug", costs=COSTS, **settings):
    return select(table, graph, treatment, "score", costs, **{"row_cost": 1, **settings})


def simulated(rows, **settings):
    env = gym.make("VarianceBandit-Linear-v0", **settings).unwrapped
    covariates, x, y = env.model.draw(rows, np.random.default_rng(0))
    return env, pd.DataFrame(covariates, columns=env.problem.covariates).assign(X=x, Y=y)


def test_reference_instance():
    env, table = simulated(30_000)
    selection = select(table, env.problem.graph, "X", "Y", env.problem.costs, target_se=0.02)
    designs = selection.designs.set_index("covariates")
    assert selection.best == Design("adjustment", ("Z1", "V2", "Z3")) and selection.warnings == ()
    assert len(designs) == 9 and designs["ruled_out"].sum() == 8
    for design, variance, cost in zip(env.problem.designs, env.arm_variances, env.arm_costs):
        row = designs.loc[[design.covariates]].iloc[0]
        assert abs(row["variance"] - variance) < row["variance_high"] - row["variance_low"] < 0.15 * variance
        assert abs(row["effect"] - 1) < row["effect_high"] - row["effect_low"]
        assert row["cost_needed"] == cost * row["rows_needed"] == cost * np.ceil(row["variance"] / 0.02**2)


def test_warns_of_poor_overlap_and_of_a_wrong_graph():
    env, table = simulated(5000, overlap=0, confounding=1.5)
    assert "poor overlap" in select(table, env.problem.graph, "X", "Y", env.problem.costs).warnings[0]
    env, table = simulated(5000)
    wrong = str(env.problem.graph).replace("V1 -> X; ", "")
    assert any("disagree" in warning for warning in select(table, wrong, "X", "Y", env.problem.costs).warnings)


def test_randomised_study_needs_a_row_cost_and_matches_the_closed_form():
    table = pilot(4000).assign(drug=np.arange(4000) % 2)
    with pytest.raises(UsageError, match="--row-cost"):
        run(table, "drug -> score", row_cost=0)
    best, groups = run(table, "drug -> score").designs.iloc[0], table.groupby("drug")["score"]
    assert best["effect"] == pytest.approx(groups.mean().diff()[1], abs=1e-6)
    assert best["variance"] == pytest.approx(2 * groups.var().sum(), rel=0.01)


def test_continuous_mediator_is_skipped():
    selection = run(pilot().assign(level=np.arange(300) / 7), "age -> drug -> level -> score; age -> score")
    assert [design for design, _ in selection.skipped] == [Design("front-door", ("level",))]


def csv(table, **settings):
    return table.to_csv(index=False, **settings)


SAVED = {
    "semicolons and decimal commas": lambda t: csv(t, sep=";", decimal=","),
    "quoted decimal commas": lambda t: csv(t, decimal=","),
    "tabs": lambda t: csv(t, sep="\t"),
    "windows": lambda t: "\ufeff" + csv(t, lineterminator="\r\n"),
    "title": lambda t: 'Pilot "A, by age; 2026\n\n' + csv(t),
    "blank rows": lambda t: "\n" + csv(t).replace("\n", "\n\n,,,\n", 3) + "\n\n",
    "names": lambda t: csv(t.rename(columns={"age": " AGE ", "home town": "Home  Town"})),
    "yes and no": lambda t: csv(t.assign(drug=np.where(t["drug"], np.resize(["Yes", "yes ", "Y"], len(t)), "NO"))),
    "category case": lambda t: csv(
        t.assign(**{"home town": [v.upper() if i % 2 else v for i, v in enumerate(t["home town"])]})
    ),
    "extra columns": lambda t: t.assign(notes="a; b, c").to_csv(),
    "trailing separators": lambda t: csv(t).replace("\n", ",\n"),
}


@pytest.mark.parametrize("form", [*SAVED, "xlsx"])
def test_tables_as_people_save_them(tmp_path, form):
    path = tmp_path / ("pilot.xlsx" if form == "xlsx" else "pilot.csv")
    if form == "xlsx":
        pilot().to_excel(path, index=False, startrow=2, startcol=1)
    else:
        path.write_bytes(SAVED[form](pilot()).encode())
    pd.testing.assert_frame_equal(run(path).designs, run(pilot()).designs)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b\n1.234,5;1\n2;1", [1234.5, 2]),
        ('a,b\n"1,234.5",1\n2,1', [1234.5, 2]),
        ("a;b\n1,234;1\n2;1", [1.234, 2]),
        ("a;b\n1.234;0,5\n2;1", [1234, 2]),
        ("a\tb\n1.234\t1\n-1e3\t1", [1.234, -1000]),
        ('a,b\n"1,234",1\n2,1', "row 2, column a: '1,234' could hold a decimal mark or a thousands"),
        ('a,b\n1.234,"1,2"\n2,', "row 2, column a: '1.234' could hold"),
        ("a;b\n1.5;1\n2,5;1", "row 3, column a: '2,5' has another decimal mark"),
        ("a,b\n1,1\n\ninf,1", "row 4, column a: 'inf' is not a number"),
        ("a,b\n1,1\n1,5,1", "row 3: it has more cells than the header"),
        ("a,b\n1,1\n1,2,3,4,5,6,7,8,9", "row 3: it has more cells than the header"),
        ("a,A,b,a\n1,1,1,1", "appears 2 times"),
    ],
)
def test_numbers(tmp_path, text, expected):
    (tmp_path / "t.csv").write_text(text)
    if isinstance(expected, str):
        with pytest.raises(DataError, match=expected):
            read_table(tmp_path / "t.csv", ["a", "b"]).column("a").numbers()
    else:
        assert read_table(tmp_path / "t.csv", ["a", "b"]).column("a").numbers().tolist() == expected


def changed(column, value, row=5):
    table = pilot().astype(object)
    table.loc[row, column] = value
    return table


@pytest.mark.parametrize(
    ("table", "settings", "cause"),
    [
        (changed("age", "fifty"), {}, "pilot.csv, row 7, column age: 'fifty' is not a number"),
        (changed("drug", 2), {}, "pilot.csv, row 7, column drug: the treatment must be binary"),
        (pilot().assign(drug=1), {}, "pilot.csv, column drug: the treatment never varies"),
        (pilot().assign(score=1), {}, "pilot.csv, column score: the outcome never varies"),
        (pilot().replace({"drug": {0: "A", 1: "B"}}), {}, "say which of 'a' and 'b' is the treated"),
        (
            pilot().rename(columns={"age": "ages"}),
            {},
            "pilot.csv, row 1: the column age is missing; the nearest is 'ages'",
        ),
        (pilot(25), {}, "too few rows"),
        (pilot(), {"costs": {"age": 1, "hometown": 1}}, "home town has no cost .the nearest is 'hometown'"),
        (pilot(), {"graph": GRAPH + "; drug <-> score"}, "not identifiable"),
        (pilot(), {"treatment": "drugs"}, "did you mean 'drug'"),
    ],
)
def test_unusable_input_is_named(tmp_path, table, settings, cause):
    table.to_csv(tmp_path / "pilot.csv", index=False)
    with pytest.raises(CausalGymError, match=cause):
        run(tmp_path / "pilot.csv", **settings)


def test_the_treated_value_can_be_named():
    flipped = run(pilot().replace({"drug": {0: "A", 1: "B"}}), treatment="drug=A")
    assert flipped.designs["effect"][0] == pytest.approx(-run(pilot()).designs["effect"][0], abs=0.05)


def test_missing_values_are_counted(tmp_path):
    changed("age", "NA", [5, 9]).to_csv(tmp_path / "pilot.csv", index=False)
    selection = run(tmp_path / "pilot.csv")
    assert (selection.rows_used, selection.rows_missing) == (
        298,
        2,
    ) and "2 in age; the first is row 7" in selection.warnings[0]
    pd.testing.assert_frame_equal(selection.designs, run(pilot().drop([5, 9])).designs)


def test_a_stray_category_is_pointed_out():
    assert "row 5, column home town: the category 'bern.' is rare" in run(changed("home town", "Bern.")).warnings[0]


@pytest.mark.slow
def test_command_line(tmp_path):
    pilot().to_csv(tmp_path / "pilot.csv", index=False)
    (tmp_path / "graph.txt").write_text(GRAPH)
    (tmp_path / "costs.csv").write_text("Prices\nVariable;Cost\nAge;1\nhome town;0,5\nscore;1\n")
    options = ["--graph", "graph.txt", "--treatment", "drug", "--outcome", "score", "--costs", "costs.csv"]
    answer = json.loads(cli("select", "pilot.csv", *options, "--json", "--plot", "p.png", cwd=tmp_path).stdout)
    assert (answer["best"]["kind"], answer["best"]["covariates"]) == ("adjustment", ["age", "home town"])
    assert [design["cost"] for design in answer["designs"]] == [2.5, 2] and (tmp_path / "p.png").exists()
    assert "Best: adjust for {age, home town}" in cli("select", "pilot.csv", *options, cwd=tmp_path).stdout


def test_adjusted_variables_are_in_every_set():
    assert run(pilot(), GRAPH + "; home town [adjusted]").designs["covariates"].tolist() == [("age", "home town")]


def test_columns_named_by_integers():
    rows = [(c, x, x + 2 * c + e) for c in (0, 1) for x in (0, 1) for e in [-0.5, 0.5] * (20 + 10 * (c == x))]
    effect = select(pd.DataFrame(rows), "0 -> 1 -> 2; 0 -> 2", 1, 2, {0: 1}).designs["effect"][0]
    assert effect == pytest.approx(1, abs=0.05)


def test_the_default_learner_follows_a_curve_and_says_so():
    rng = np.random.default_rng(0)
    age = rng.normal(size=3000)
    drug = (rng.random(3000) < 0.2 + 0.6 * (np.abs(age) > 0.7)).astype(int)
    table = pd.DataFrame({"age": age, "drug": drug, "score": drug + 2 * np.abs(age) + rng.normal(size=3000)})
    graph = "age -> drug -> score; age -> score"
    default, linear = (run(table, graph, **settings).designs.iloc[0] for settings in ({}, {"learner": "linear"}))
    assert default["effect"] == pytest.approx(1, abs=0.15) and linear["effect"] > 1.5
    assert "linear" not in default["learner"] and linear["learner"] == "linear"


def test_the_default_learner_finds_categories_that_interact_in_a_small_pilot():
    effects = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        town, sex = rng.integers(2, size=(2, 120))
        drug = (rng.random(120) < 0.25 + 0.5 * (town ^ sex)).astype(int)
        columns = {"town": np.array(["n", "s"])[town], "sex": np.array(["m", "f"])[sex], "drug": drug}
        table = pd.DataFrame(columns).assign(score=2 * drug + 3 * (town ^ sex) + rng.normal(size=120))
        effects.append(run(table, "{town, sex} -> {drug -> score}", costs={"town": 1, "sex": 1}).designs["effect"][0])
    assert np.mean(effects) == pytest.approx(2, abs=0.25)


def test_a_treated_group_taken_from_the_declared_order_is_stated():
    table = pilot().replace({"drug": {1: "pill", 0: "placebo"}})
    with pytest.warns(UserWarning, match="drug=placebo against pill"):
        assert run(table, f"{GRAPH}; drug: pill, placebo").designs["effect"][0] < -1.5
