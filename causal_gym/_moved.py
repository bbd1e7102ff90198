"""The paths that modules had in earlier releases, which pickled agents and answers name."""

import importlib
import types
from importlib.machinery import ModuleSpec

_CAUSAL = ("kl_ucb", "random_agent", "thompson", "ucb")
_VARIANCE = ("cs_lucb", "cs_se", "fixed_pilot", "paired_se", "uniform")
_MOVED = {
    **{f"causal_gym.agents.{name}": f"causal_gym.agents.causal.{name}" for name in _CAUSAL},
    **{f"causal_gym.agents.{name}": f"causal_gym.agents.variance.{name}" for name in _VARIANCE},
    "causal_gym.studies.answer": "causal_gym.studies.suggesting.answer",
    "causal_gym.studies.selection": "causal_gym.studies.selecting.answer",
    "causal_gym.models.problem": "causal_gym.models.discrete.problem",
    "causal_gym.models.variance_problem": "causal_gym.models.variance.problem",
}


class MovedModules:
    """A finder and loader for `sys.meta_path`."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        members = vars(importlib.import_module(_MOVED[module.__name__]))
        vars(module).update({name: member for name, member in members.items() if not name.startswith("__")})
