import gzip
import importlib.resources
import itertools

import numpy as np
import pytest

from causal_gym.errors import LimitError, ModelError
from causal_gym.models import load_model

ROWS = "(low) 0.2, 0.8;\n  (high) 0.9, 0.1;"
SHOP = f"""network shop {{
}}
variable price {{
  type discrete [ 2 ] {{ low, high }};
}}
variable sold {{
  type discrete [ 2 ] {{ no, yes }};
}}
probability ( price ) {{
  table 0.3, 0.7;
}}
probability ( sold | price ) {{
  {ROWS}
}}
"""


@pytest.fixture
def load(tmp_path):
    def load(text, reward="sold=yes"):
        (tmp_path / "network.bif").write_text(text, encoding="utf-8")
        return load_model(tmp_path / "network.bif", reward=reward)

    return load


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("(low)", "default"),
        (ROWS, "(high) 0.9 0.1; default 0.2 0.8;"),
        (ROWS, "table 0.2 0.9 0.8 0.1;"),
        ("}\n", "} // variable x {\n"),
        (";\n", "; # a note\n"),
        ("0.2,", "2e-1, /* (high) */"),
        ("\n", " "),
        ("sold | price", "sold\n  | PRICE"),
        ("sold | price", '"sold" "price"'),
        ("low, high", '"low" "high"'),
        ("shop {", 'shop { property "variable probability table";'),
        ("(low)", 'property note = "default 0.5, 0.5; }" ;\n(low)'),
        ("(low)", "property url = http://example.org/table ;\n(low)"),
        ("(low)", "default 0.5, 0.5; property unfinished\n(low)"),
        ("no, yes };", "no, yes };\n property position = {1, 2} ;"),
    ],
)
def test_spellings_of_one_network(load, old, new):
    assert old in SHOP
    mechanisms = load(SHOP.replace(old, new)).mechanisms
    assert [(name, m.states, m.inputs, m.table.tolist()) for name, m in mechanisms.items()] == [
        ("price", ("low", "high"), (), [0.3, 0.7]),
        ("sold", ("no", "yes"), ("price",), [[0.2, 0.8], [0.9, 0.1]]),
    ]


@pytest.mark.parametrize("state", [">=7.5", "very low", "Asy/Patch", "(0-5]", "f(x)", "#1", "default", "é", '"a, b"'])
def test_states_are_free_text(load, state):
    model = load(SHOP.replace("low", state).replace("price", "unit price"))
    assert model.means([{"unit price": state.strip('"')}]).tolist() == [0.8]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (ROWS, ROWS + "\n(low) 0.5, 0.5;", "line 15: sold given price=low: the row is given twice"),
        (ROWS, ROWS + "table 0.2 0.9 0.8 0.1;", "given twice"),
        ("table 0.3, 0.7;", "table 0.3, 0.7; table 0.5, 0.5;", "given twice"),
        (ROWS, "default 0.5 0.5; default 0.1 0.9;", "second default"),
        (SHOP, SHOP + "probability ( price ) { table 0.5, 0.5; }", "second probability block; the first is on line 9"),
        (SHOP, SHOP + "variable price { type discrete [1] { x }; }", "declared twice"),
        (SHOP, SHOP + "variable rain { type discrete [1] { x }; }", "rain needs a probability table"),
        ("sold | price", "sold | price, price", "names a variable twice"),
        ("low, high", "low, low", "lists a state twice"),
        ("low, high", "low, mid, high", "declares 2 states and lists 3"),
        ("(low) 0.2, 0.8;", "", "price=low: the row is missing"),
        ("(low)", "(lwo)", "did you mean 'low'"),
        ("(low) 0.2, 0.8", "(low) 0.2, 0.7, 0.1", "3 probabilities for 2 states"),
        ("(low) 0.2, 0.8", "default 0.2, 0.7", "default row of sold: the probabilities sum to 0.9"),
        (ROWS, "table 0.2 0.8;", "2 probabilities, not 4"),
        ("0.2, 0.8", "nan, 0.8", "line 13: expected a probability"),
        ("discrete", "continuous", "expected 'discrete'"),
        ("0.1;\n}", "0.1;", "the end of the file"),
    ],
)
def test_faults_are_named(load, old, new, cause):
    with pytest.raises(ModelError, match=cause):
        load(SHOP.replace(old, new))


def many_parents(count, states):
    names, size = [f"v{i}" for i in range(count)], len(states.split())
    text = "variable sold { type discrete [2] { no yes }; }"
    text += "".join(f"variable {name} {{ type discrete [{size}] {{ {states} }}; }}" for name in names)
    text += "".join(f"probability ({name}) {{ table {f'{1 / size} ' * size}; }}" for name in names)
    return text + f"probability (sold | {', '.join(names)}) {{ default 0.5 0.5; }}"


def test_size_limits(load):
    assert load(many_parents(20, "a b")).mechanisms["sold"].table.size == 2**21
    for count, states, limit in [(50, "a b", "8,388,608 entries"), (70, "a", "63 parents"), (1001, "a", "1,000 var")]:
        with pytest.raises(LimitError, match=limit):
            load(many_parents(count, states))


def contents(model):
    return [(name, m.states, m.inputs, m.table.shape, m.table.tobytes()) for name, m in model.mechanisms.items()]


@pytest.mark.parametrize(("name", "reward"), [("child", "Sick=yes"), ("hailfinder", "R5Fcst=SVR")])
def test_published_networks_are_read_bit_for_bit_as_pgmpy_reads_them(name, reward):
    from pgmpy.readwrite import BIFReader

    path = importlib.resources.files("pgmpy") / "utils" / "example_models" / f"{name}.bif.gz"
    theirs = BIFReader(string=gzip.decompress(path.read_bytes()).decode()).get_model()
    assert contents(load_model(path, reward=reward)) == contents(load_model(theirs, reward=reward))


def test_table_over_two_parents_runs_from_the_left_of_the_heading(load):
    table = np.random.default_rng(0).dirichlet([1, 1], (3, 2))
    numbers = [str(table[day, price, sold]) for sold, day, price in itertools.product(range(2), range(3), range(2))]
    text = SHOP.replace("| price", "| day, price").replace(ROWS, f"table {' '.join(numbers)};")
    text += "probability (day) { table 0.2 0.3 0.5; } variable day { type discrete [3] { a, b, c }; }"
    np.testing.assert_allclose(load(text).mechanisms["sold"].table, table)
