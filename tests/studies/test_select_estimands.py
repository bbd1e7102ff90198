"""What `select` estimates, for whom, and how sure it is."""

import doubleml
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from causaldata import nsw_mixtape
from helpers import cli
from sklearn.linear_model import LinearRegression, LogisticRegression

from causal_gym.errors import CausalGymError
from causal_gym.graphs.designs import Design, short_labels
from causal_gym.studies import select

GRAPH = "A -> {X -> Y}"


def pilot(rows, seed=0, confounding=0.8):
    """The effect is 1 + 2 A, so it is larger among the treated."""
    rng = np.random.default_rng(seed)
    a = rng.normal(size=rows)
    x = (rng.random(rows) < 1 / (1 + np.exp(0.5 - confounding * a))).astype(int)
    return pd.DataFrame({"A": a, "X": x, "Y": a + x * (1 + 2 * a) + rng.normal(size=rows)})


def run(table, graph=GRAPH, treatment="X", **settings):
    return select(table, graph, treatment, "Y", {"A": 1, "M": 1}, **{"row_cost": 1, "learner": "linear", **settings})


def error_of(row):
    return (row["effect_high"] - row["effect"]) / 1.96


def test_the_effect_on_the_treated_agrees_with_doubleml():
    table = pilot(8000)
    theirs = doubleml.DoubleMLIRM(
        doubleml.DoubleMLData(table, "Y", "X"), LinearRegression(), LogisticRegression(), score="ATTE"
    )
    halves = np.arange(0, 8000, 2), np.arange(1, 8000, 2)
    theirs.set_sample_splitting([halves, halves[::-1]])
    theirs.fit()
    selection = run(table, estimand="att")
    ours = selection.designs.iloc[0]
    assert ours["effect"] == pytest.approx(theirs.coef[0], abs=0.3 * theirs.se[0]) and ours["effect"] > 1.5
    assert error_of(ours) == pytest.approx(theirs.se[0], rel=0.03)
    assert ours["variance"] == pytest.approx(8000 * theirs.se[0] ** 2, rel=0.06)
    assert selection.question == "the average effect on Y of X=1 against 0, among the treated"


def schools(count, seed=0):
    rng = np.random.default_rng(seed)
    school = np.repeat(np.arange(count), rng.integers(5, 30, count))
    shared = rng.normal(size=count)[school]
    return pd.DataFrame({"school": school, "X": school % 2, "Y": school % 2 + shared + rng.normal(size=len(school))})


@pytest.mark.parametrize("estimand", ["ate", "att"])
def test_clusters_agree_with_statsmodels(estimand):
    table = schools(400)
    theirs = smf.ols("Y ~ X", table).fit(cov_type="cluster", cov_kwds={"groups": table["school"]})
    selection = run(table, "X -> Y", cluster="School", estimand=estimand)
    ours = selection.designs.iloc[0]
    assert ours["effect"] == pytest.approx(theirs.params["X"], abs=0.1 * theirs.bse["X"]) and selection.clusters == 400
    assert error_of(ours) == pytest.approx(theirs.bse["X"], rel=0.03)
    assert ours["variance"] == pytest.approx(len(table) * theirs.bse["X"] ** 2, rel=0.05)


@pytest.mark.parametrize("confounder", ["school", "number", "name", "room", "moved", "pair"])
@pytest.mark.parametrize("estimand", ["ate", "att"])
def test_a_confounder_that_lies_within_clusters_is_adjusted_for(confounder, estimand):
    rng = np.random.default_rng(0)
    room = np.repeat(np.arange(40), 40)
    level = rng.normal(size=40)[room if confounder == "room" else room // 2]
    x = (rng.random(1600) < 1 / (1 + np.exp(-level))).astype(int)
    table = pd.DataFrame({"X": x, "Y": x + 2 * level + rng.normal(size=1600), "number": room // 2})
    table = table.assign(school="s" + table["number"].astype(str), name="n" + table["number"].astype(str))
    table["room"] = [f"r{each}" for each in room]
    table["moved"] = table["name"].where(np.arange(1600) % 40 > 0, np.roll(table["name"], 80))
    table["left"], table["right"] = (["abcde"[each] for each in half] for half in divmod(table["number"], 4))
    names = ["left", "right"] if confounder == "pair" else [confounder]
    cluster = "number" if confounder == "number" else "school"
    settings = {"cluster": cluster, "estimand": estimand, "learner": "products" if confounder == "pair" else "linear"}
    graph = f"{{{', '.join(names)}}} -> {{X -> Y}}"
    ours = select(table, graph, "X", "Y", dict.fromkeys(names, 1), **settings).designs.iloc[0]
    fixed_effects = smf.ols("Y ~ X + " + ":".join(f"C({name})" for name in names), table).fit().params["X"]
    assert ours["effect"] == pytest.approx(fixed_effects, abs=0.1) and ours["effect_low"] < 1 < ours["effect_high"]


def test_a_covariate_that_numbers_the_clusters_is_named():
    table = pilot(1200).assign(A=np.arange(1200) % 30, school=[f"s{row % 60}" for row in range(1200)])
    assert "A is read as an amount" in run(table, cluster="school").warnings[0]
    assert run(table.assign(A=table["A"] ** 2), cluster="school").warnings == ()


def test_too_many_numbered_clusters_to_adjust_for_are_refused():
    table = pilot(1200).assign(A=np.arange(1200) % 60)
    with pytest.raises(CausalGymError, match="both the cluster and a covariate, so its 60 values"):
        run(table, cluster="A")


def test_few_clusters():
    assert "With so few" in run(schools(16), "X -> Y", cluster="school").warnings[0]
    with pytest.raises(CausalGymError, match="3 clusters and the controls from 3"):
        run(schools(6), "X -> Y", cluster="school")


def test_two_of_several_treatments():
    table = pilot(600).assign(X=["Pill", "Placebo", "Patch"] * 200)
    with pytest.raises(CausalGymError, match="--control"):
        run(table, treatment="X=pill")
    selection = run(table, treatment="X=pill", control="placebo")
    two = table[table["X"] != "Patch"].assign(X=lambda rows: (rows["X"] == "Pill").astype(int))
    pd.testing.assert_frame_equal(selection.designs, run(two).designs)
    assert (selection.treated, selection.control, selection.rows_other, selection.rows_missing) == (
        "Pill",
        "Placebo",
        200,
        0,
    )
    assert run(two, control=1).designs["effect"][0] == pytest.approx(-selection.designs["effect"][0], abs=0.05)


@pytest.mark.parametrize(
    ("graph", "settings", "cause"),
    [
        (GRAPH, {"estimand": "atc"}, "unknown estimand"),
        (GRAPH, {"control": 2}, "unknown value '2'"),
        (GRAPH, {"treatment": "X=1", "control": 1}, "are both"),
        (GRAPH, {"cluster": "village"}, "the column village is missing"),
        ("X -> M -> Y; X <-> Y", {"estimand": "att"}, "by adjustment alone"),
    ],
)
def test_refusals(graph, settings, cause):
    with pytest.raises(CausalGymError, match=cause):
        run(pilot(200).assign(M=[0, 1] * 100), graph, **settings)


def test_a_high_earner_is_an_outlier_and_no_poor_overlap():
    selection = select(nsw_mixtape.load_pandas().data, "treat -> re78", "treat", "re78", {}, row_cost=1)
    (warning,) = selection.warnings
    assert "row 131 is an outlier: its outcome of 60,307.9" in warning and not selection.designs["poor_overlap"][0]


def test_the_cap_keeps_a_cheap_winner():
    rng, names = np.random.default_rng(0), [f"P{number}" for number in range(14)]
    table = pd.DataFrame(rng.normal(size=(1500, 14)), columns=names).assign(X=np.arange(1500) % 2)
    table["Y"] = table["X"] + table[names[:4]].sum(axis=1) + 0.05 * table[names].sum(axis=1) + rng.normal(size=1500)
    costs = dict.fromkeys(names, 5) | dict.fromkeys(names[:4], 0.1)
    selection = select(
        table, f"{{X, {', '.join(names)}}} -> Y", "X", "Y", costs, row_cost=2, max_designs=8, learner="linear"
    )
    assert selection.best == Design("adjustment", tuple(names[:4])) and len(selection.designs) == 8
    assert () in selection.designs["covariates"].tolist() and "the cap of 8" in selection.warnings[0]


def test_under_poor_overlap_the_range_of_rows_holds_other_seeds():
    table = pilot(600, confounding=3)
    rows = pd.concat([run(table, seed=seed).designs for seed in range(0, 80, 10)])
    assert rows["poor_overlap"].all()
    assert (
        rows["rows_needed_low"].max()
        <= rows["rows_needed"].min()
        < rows["rows_needed"].max()
        <= rows["rows_needed_high"].min()
    )


def test_the_table_states_the_estimand_in_a_hundred_columns(tmp_path):
    long = "a covariate with a very long name indeed " * 2
    pilot(400).rename(columns={"A": long}).assign(Y=lambda rows: 1e4 * rows["Y"]).to_csv(tmp_path / "pilot.csv")
    (tmp_path / "graph.dot").write_text(
        f'digraph {{ "{long}" -> X -> Y; Y -> "{long}" [dir=back] }}'.replace(' "', '"')
    )
    (tmp_path / "costs.csv").write_text(f"variable,cost\n{long},2")
    options = [
        "--graph",
        "graph.dot",
        "--treatment",
        "X",
        "--outcome",
        "Y",
        "--costs",
        "costs.csv",
        "--estimand",
        "att",
    ]
    shown = cli("select", "pilot.csv", *options, cwd=tmp_path).stdout
    assert (
        shown.startswith("Estimand (ATT): the average effect on Y of X=1") and max(map(len, shown.splitlines())) <= 100
    )


def test_an_outlier_in_a_covariate_is_named():
    table = pilot(400)
    table.loc[7, "A"] = 9999
    assert "row 7, column A: 9,999 is an outlier" in run(table).warnings[0]


def test_long_labels_say_how_designs_differ():
    names = tuple(f"a_long_name_{number}" for number in range(6))
    designs = [Design("adjustment", each) for each in (names[:5], names[1:], names[:1])]
    assert short_labels(designs)[1:] == ["the best, with a_long_name_5 and without a_long_name_0", str(designs[2])]
