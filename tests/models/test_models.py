import contextlib
import itertools
import pickle

import numpy as np
import pytest
from helpers import SMALL_GRAPHS, brute_force_distribution, small_model, task
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from causal_gym.errors import CausalGymError, DataError, GraphError, LimitError, ModelError
from causal_gym.graphs import CausalGraph
from causal_gym.models import load_model, make_model, make_problem
from causal_gym.models.discrete.equations import tabulate
from causal_gym.models.discrete.sampling import AncestralSampler, JointSampler

SIMPLE = 'reward = "Y"\n[noise]\nU = 0.3\n[equations]\nY = "X ^ U"\nX = "U"\n'


def from_text(tmp_path, text):
    (tmp_path / "model.toml").write_bytes(text.encode())
    return load_model(tmp_path / "model.toml")


@pytest.mark.parametrize("position", range(len(SMALL_GRAPHS)))
def test_distributions_and_means_match_brute_force(position):
    model = small_model(position)
    arms = model.problem("all").arms
    for arm, mean in zip(arms, model.means(arms)):
        joint = brute_force_distribution(model, arm)
        np.testing.assert_allclose(model.distribution(arm), joint, atol=1e-14)
        paid = np.moveaxis(joint, model.variables.index("Y"), -1) @ np.array(model.reward_values)
        assert mean == pytest.approx(paid.sum(), abs=1e-13)


@pytest.mark.parametrize("sampler", [JointSampler, AncestralSampler])
def test_samples_follow_the_exact_distribution(sampler):
    model, menu = small_model(0), [{}, {"X": 2}, {"Z": 1}]
    arms = np.arange(300_000) % 3
    rows = sampler(model, menu).draw(arms, np.random.default_rng(0))
    for position, arm in enumerate(menu):
        exact = brute_force_distribution(model, arm)
        seen = np.bincount(np.ravel_multi_index(rows[arms == position].T, exact.shape), minlength=exact.size)
        possible = exact.ravel() > 0
        assert not seen[~possible].any()
        assert stats.chisquare(seen[possible], exact.ravel()[possible] * 100_000).pvalue > 1e-3


def test_file_order_is_kept_and_shared_noise_confounds(tmp_path):
    model = from_text(tmp_path, SIMPLE)
    assert model.variables == ("Y", "X")
    assert str(model.graph) == "Y; X; X -> Y; Y <-> X"


def test_named_states_tables_and_windows_files(tmp_path):
    text = """\ufeff# comment
    reward = "récolte"
    reward_values = [0, 0.5, 1]
    [states]
    "soil type" = ["clay", "sand"]
    "récolte" = 3
    [equations]
    "soil type" = { probabilities = [0.25, 0.75] }
    rain = { given = ["soil type"], probabilities = { sand = [0.5, 0.5], clay = [0.9, 0.1] } }
    "récolte" = "soil type + `rain`"
    """
    model = from_text(tmp_path, text.replace("\n", "\r\n"))
    arms = model.problem("atomic").arms
    assert arms[:3] == ({}, {"soil type": "clay"}, {"soil type": "sand"})
    np.testing.assert_allclose(model.means(arms[:3]), [0.575, 0.05, 0.75])


@pytest.mark.parametrize(
    ("equation", "expected"),
    [
        ("a // b if b else 7", lambda a, b: a // b if b else 7),
        ("b and a % b", lambda a, b: b and a % b),
        ("(a or b) * 2 - min(a, b, 1)", lambda a, b: (a or b) * 2 - min(a, b, 1)),
        ("(0 < a <= b) + (not a) + (a != b)", lambda a, b: (0 < a <= b) + (not a) + (a != b)),
        ("max(-a % 3, a ^ b, a & b | 1)", lambda a, b: max(-a % 3, a ^ b, a & b | 1)),
    ],
)
def test_equations_mean_what_python_means(equation, expected):
    inputs, table = tabulate(equation, {"a": 3, "b": 3}, 10)
    for values in itertools.product(range(3), repeat=2):
        assert table[values] == expected(**dict(zip(inputs, values)))


@pytest.mark.parametrize(
    ("old", "new", "error", "cause"),
    [
        ('X = "U"', 'X = "Y"', GraphError, "cycle"),
        ("X ^ U", "X ^ W", ModelError, "Y: unknown name 'W'"),
        ("0.3", "[0.5, 0.4]", ModelError, "noise U: the probabilities sum to 0.9"),
        ("0.3", "1.3", ModelError, "between 0 and 1"),
        ("0.3", "nan", ModelError, "probability"),
        ('"Y"\n', '"Y"\nreward_values = [0, 2]\n', ModelError, r"outside \[0, 1\]"),
        ('"Y"\n', '"U"\n', ModelError, "must be observed"),
        ("X ^ U", "X + U", ModelError, "gives 2 when X=1, U=1"),
        ("X ^ U", "X // U", ModelError, "divide by zero"),
        ("X ^ U", "__import__('os')", ModelError, "not allowed"),
        ("X ^ U", "X ** U", ModelError, "not allowed"),
        ("X ^ U", "X / 1", ModelError, "not allowed"),
        ("X ^ U", "0.5", ModelError, "not allowed"),
        ("X ^ U", "[X][0]", ModelError, "not allowed"),
        ("X ^ U", "X ^", ModelError, "cannot read"),
        ("X ^ U", "99999999999999999999 % 2", LimitError, "limit"),
        ("X ^ U", "-" * 500 + "X", LimitError, "nests deeper"),
        ("X ^ U", "X ^ " * 600 + "X", LimitError, "longer"),
        ("0.3", "[" * 5000 + "]" * 5000, LimitError, "nested"),
        ("[equations]", "[equation]", ModelError, "did you mean 'equations'"),
        ("[noise]", "[noise", ModelError, "not valid TOML"),
        ('X = "U"', 'X = { given = ["U"], probabilities = [[0.5, 0.5], [0.2, 0.2]] }', ModelError, "X: row '1'"),
        ('X = "U"', 'X = { given = ["U"], probabilities = { 0 = [0.5, 0.5] } }', ModelError, "row '1' is missing"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_name_their_fault(tmp_path, old, new, error, cause):
    with pytest.raises(error, match=f"model.toml.*{cause}"):
        from_text(tmp_path, SIMPLE.replace(old, new, 1))


def test_missing_file():
    with pytest.raises(DataError, match="cannot read"):
        load_model("nowhere.toml")


def test_rounding_is_renormalised():
    model = make_model(reward="Y=2", noise={"U": [0.3333333] * 3}, equations={"Y": "U"}, states={"Y": 3})
    assert model.means([{}])[0] == pytest.approx(1 / 3, abs=1e-13)


def test_huge_equation_table_is_refused():
    noise = {f"U{i}": 0.5 for i in range(60)}
    with pytest.raises(LimitError, match="limits are 24 inputs"):
        make_model(reward="Y", noise=noise, equations={"Y": " ^ ".join(noise)})


TOKENS = [
    "a",
    "b",
    "c",
    "1",
    "0",
    "9" * 12,
    "^",
    "+",
    "-",
    "*",
    "//",
    "%",
    "<",
    "==",
    " and ",
    " not ",
    " if ",
    " else ",
]


@settings(max_examples=1500)
@given(
    st.one_of(st.text(), st.lists(st.sampled_from([*TOKENS, "(", ")", "min(", ",", "`", ".", "\n", ":"])).map("".join))
)
def test_equation_parser_raises_only_our_errors(text):
    with contextlib.suppress(CausalGymError):
        assert tabulate(text, {"a": 2, "b": 3}, 4)[1].max() < 4


ANYTHING = st.recursive(
    st.one_of(st.sampled_from(["X", "Y", "U", "Y=1", ""]), st.integers(), st.floats(), st.booleans()),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["X", "Y", "U", "given", "probabilities"]), inner),
    max_leaves=8,
)


@settings(max_examples=600)
@given(st.sampled_from(["reward", "equations", "noise", "states", "reward_values", "hidden"]), ANYTHING)
def test_malformed_sections_raise_only_our_errors(key, value):
    with contextlib.suppress(CausalGymError):
        model = make_model(**{"reward": "Y", "noise": {"U": 0.5}, "equations": {"X": "U", "Y": "X"}, key: value})
        assert 0 <= model.means([{}])[0] <= 1


@pytest.mark.parametrize(
    ("arms", "cause"),
    [
        ([{"Y": 1}], "which is the reward"),
        ([{"W": 1}], "unknown variable 'W'"),
        ([{"X": 2}], "unknown state '2'"),
        ([{"X": 1}, {"X": 1}], "twice"),
        ([], "list of mappings"),
        ("pomiss", "did you mean 'pomis'"),
    ],
)
def test_bad_arms(arms, cause):
    with pytest.raises(ModelError, match=cause):
        make_problem(CausalGraph.parse("X -> Y"), "Y", arms=arms)


@pytest.mark.parametrize("arms", ["pomis", "mis", "all", "all-at-once"])
def test_too_many_arms_are_refused_before_they_are_listed(arms):
    with pytest.raises(LimitError, match="20,000 arms"):
        make_problem(CausalGraph(directed=[(f"X{i}", "Y") for i in range(80)]), "Y", arms=arms)


def test_problem_is_immutable_and_holds_no_mechanisms():
    problem = task("Task1").unwrapped.problem
    with pytest.raises(TypeError):
        problem.arms[0]["V1"] = 1
    with pytest.raises(AttributeError):
        problem.reward = "V1"
    assert pickle.loads(pickle.dumps(problem)) == problem
    assert b"Mechanism" not in pickle.dumps(problem)


def test_a_reward_that_would_pay_for_no_warns():
    with pytest.warns(UserWarning, match="pays for its second state, no"):
        make_model(reward="sold", states={"sold": ["yes", "no"]}, equations={"sold": "0"})
