"""Imports run one way."""

import ast
import sys

import networkx as nx
import pytest
from helpers import ROOT, run_script

from causal_gym.bench.kinds import KINDS

# Each part may import those on earlier lines.
LAYERS = [
    "errors",
    "_common _digest _lazy _moved _signatures _state _terminal",
    "_luck _output envs_registry",
    "graphs",
    "models",
    "estimators tables",
    "inference",
    "envs wrappers agents",
    "bounds studies",
    "bench",
    "cli",
]
DEPTH = {part: depth for depth, line in enumerate(LAYERS) for part in line.split()}


def sources():
    for folder in ("causal_gym", "agents", "envs_registry"):
        for path in (ROOT / folder).rglob("*.py"):
            part = path.relative_to(ROOT / "causal_gym" if folder == "causal_gym" else ROOT).parts[0]
            if not part.startswith("__"):
                yield part.removesuffix(".py"), path


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "causal_gym" and name[1] != "__version__")


def test_only_a_kinds_own_files_name_it():
    folders = ("bench", "bench/request", "bench/running", "bench/reporting", "cli")
    shared = [path for folder in folders for path in (ROOT / "causal_gym" / folder).glob("*.py")]
    shared += [ROOT / "causal_gym" / "bench" / folder / "base.py" for folder in ("kinds", "scoring")]
    telling = {"CausalBanditEnv", "LinearSEMEnv", "VarianceBanditEnv", "VarianceAgent"}
    for kind in KINDS.values():
        telling |= {kind.name, type(kind).__name__, kind.problem_class.__name__}
    for path in set(shared) - {ROOT / "causal_gym" / "cli" / "select.py"}:  # there, variance is a column
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        words = {node.id for node in nodes if isinstance(node, ast.Name)}
        words |= {node.value for node in nodes if isinstance(node, ast.Constant)}
        assert not words & telling, path


def test_no_part_imports_its_own_layer_or_a_later_one():
    imports = {(part, other, path.name) for part, path in sources() for other in imported_parts(path) if other != part}
    assert len(imports) > 100
    assert [each for each in imports if DEPTH[each[1]] >= DEPTH[each[0]]] == []


def module_paths():
    paths = {}
    for folder in ("causal_gym", "agents", "envs_registry"):
        for path in (ROOT / folder).rglob("*.py"):
            parts = [part for part in path.relative_to(ROOT).with_suffix("").parts if part != "__init__"]
            paths[".".join(parts if folder == "causal_gym" else ["causal_gym", *parts])] = path
    return paths


def imported_modules(path, modules):
    """Imports inside functions and under TYPE_CHECKING count too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            yield from (name if name in modules else node.module for name in names)


def test_no_modules_import_each_other_in_a_circle():
    paths = module_paths()
    imports = nx.DiGraph((name, other) for name, path in paths.items() for other in imported_modules(path, paths))
    assert imports.has_edge("causal_gym.bench", "causal_gym.bench.running.runner")
    assert [sorted(circle) for circle in nx.strongly_connected_components(imports) if len(circle) > 1] == []


@pytest.mark.parametrize("rewards", ["1 0 1 1 0 0", "1.5 2 1 3 0 4"])
def test_a_plain_trial_loads_no_compiler_plots_or_learners(tmp_path, rewards):
    (tmp_path / "log.csv").write_text("x,y\n" + "".join(map("{},{}\n".format, "ababab", rewards.split())))
    (tmp_path / "graph.txt").write_text("x -> y")
    program = """
import sys
from causal_gym.cli import app
for goal in ("earn", "find"):
    app(f"suggest log.csv --graph graph.txt --reward y --do x --batch 4 --goal {goal}".split(), standalone_mode=False)
print([name for name in ("numba", "matplotlib", "sklearn", "scipy.stats", "casadi") if name in sys.modules])
"""
    printed = run_script([sys.executable, "-c", program], tmp_path)
    assert printed.count("do(x=a)") > 2 and printed.splitlines()[-1] == "[]"


def test_a_discrete_agent_loads_no_regression(tmp_path):
    program = """
import sys, gymnasium as gym
from causal_gym.agents import SCMUCB, SCMHedge
for agent in (SCMUCB, SCMHedge):
    agent(gym.make("CausalBandit-Task3-v0").unwrapped.problem, seed=0).act()
print([name for name in ("pandas", "scipy.special", "scipy.sparse") if name in sys.modules])
"""
    assert run_script([sys.executable, "-c", program], tmp_path).splitlines()[-1] == "[]"
