"""A digest of what code and data would do, to notice when a user has changed them.

It follows the loaded code, not its file, so it works in notebooks and for classes that a function makes. Comments,
docstrings and code that is never referred to do not count. Libraries count by name alone.
"""

import argparse
import dis
import functools
import hashlib
import importlib.util
import inspect
import random
import sys
import types
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

_SCALARS = (type(None), bool, int, float, complex, str, bytes, range, np.generic)
# A module's unseeded generator differs in every process, though the code does not.
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
# Of these, only the attributes that the code names count, unless it passes the whole thing on.
_NAMESPACES = (types.ModuleType, argparse.Namespace, types.SimpleNamespace)
# From Python 3.13, a class's body loads and stores the number of its first line, which a comment can move.
_STORE_LINE = ("STORE_NAME", "__firstlineno__")


def digest(value: Any, packages: Collection[str] = (), *, our_paths: bool = True) -> str:
    """`packages` are followed like the user's own code, even if they are installed.

    Without `our_paths`, a class or function of ours counts the same in whichever file a release keeps it.
    """
    return _Walk(packages, our_paths).digest(value)


def local_modules(value: Any) -> list[types.ModuleType]:
    """The user's own modules that hold the code which `digest` follows."""
    walk = _Walk(())
    walk.digest(value)
    return [sys.modules[name] for name in sorted(walk.followed) if name in sys.modules]


def is_local(module: str) -> bool:
    """Whether a loaded module is the user's own: not ours, not Python's and not installed."""
    package = module.partition(".")[0]
    if module == "__main__" or module not in sys.modules:
        return True
    path = getattr(sys.modules[module], "__file__", None) or ""
    return package != "causal_gym" and package not in sys.stdlib_module_names and not _is_installed(path)


def _is_installed(path: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts)


class _Walk:
    def __init__(self, packages: Collection[str], our_paths: bool = True) -> None:
        self._our_paths = our_paths
        self._packages = set(packages) - {"causal_gym"}
        self.followed: set[str] = set()
        self._seen: dict[int, tuple[Any, str]] = {}  # it holds each value, so that no id is used twice

    def digest(self, value: Any) -> str:
        if isinstance(value, _SCALARS):
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "a cycle"
            parts = [type(value).__name__, *map(self.digest, self._parts(value))]
            self._seen[id(value)] = value, hashlib.sha256(repr(parts).encode()).hexdigest()
        return self._seen[id(value)][1]

    def _follows(self, module: str | None) -> bool:
        follows = module is None or module.partition(".")[0] in self._packages or is_local(module)
        if follows and module:
            self.followed.add(module)
        return follows

    def _parts(self, value: Any) -> Collection[Any]:
        if type(value) in (list, tuple):
            return list(value)
        if type(value) in (dict, types.MappingProxyType):
            return list(value.items())
        if isinstance(value, set | frozenset):
            return sorted(map(self.digest, value))
        if value is np.ma.masked:
            return []
        if isinstance(value, np.ndarray):
            if not isinstance(value, np.ma.MaskedArray):  # another subclass may refuse to give its bytes
                value = np.asarray(value)
            return [value.dtype.str, value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()]
        if isinstance(value, types.CodeType):
            arguments = value.co_varnames[: value.co_argcount + value.co_kwonlyargcount]
            steps = [(step.opname, step.argval) for step in dis.get_instructions(value)]
            if _STORE_LINE in steps:
                del steps[steps.index(_STORE_LINE) - 1]
            return [arguments, *steps]
        if isinstance(value, types.ModuleType):
            members = vars(value) if self._follows(value.__name__) else {}
            return [value.__name__, {name: member for name, member in members.items() if not name.startswith("__")}]
        if isinstance(value, type | types.FunctionType):
            if not self._follows(value.__module__):
                is_ours = value.__module__.startswith("causal_gym.")
                return [value.__module__ if self._our_paths or not is_ours else "", value.__qualname__]
            return self._class_parts(value) if isinstance(value, type) else self._function_parts(value)
        return self._object_parts(value)

    def _class_parts(self, owner: type) -> list[Any]:
        if methods := getattr(vars(owner).get("class_type"), "methods", None):  # Numba's jitclass
            return [methods]
        # Python keeps its own books under underscored names, and adds to them when a class is pickled.
        members = {
            name: member
            for name, member in sorted(vars(owner).items())
            if not name.startswith(("__", "_abc_")) or inspect.isroutine(member)
        }
        members.pop("__annotate_func__", None)
        return [owner.__bases__, members]

    def _function_parts(self, function: types.FunctionType) -> list[Any]:
        used = [_content(cell) for cell in function.__closure__ or ()]
        for code in _codes(function.__code__):
            steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
            for position, step in enumerate(steps):
                if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
                    used.append(self._named(function.__globals__[step.argval], steps[position + 1 :]))
                elif step.opname == "IMPORT_NAME":
                    level, names = steps[position - 2].argval, steps[position - 1].argval
                    used.append(_imported(step.argval, function.__globals__, names, level))
        return [function.__code__, function.__defaults__, function.__kwdefaults__, vars(function), used]

    def _named(self, value: Any, following: Sequence[dis.Instruction]) -> Any:
        """What a dotted name such as `config.arm` leads to."""
        for step in following:
            is_attribute = step.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, _NAMESPACES)
            if not is_attribute or step.argval not in vars(value):
                break
            if isinstance(value, types.ModuleType) and not self._follows(value.__name__):
                break
            value = vars(value)[step.argval]
        return value

    def _object_parts(self, value: Any) -> list[Any]:
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, _GENERATORS):
            return []
        if inspect.isroutine(wrapped := inspect.getattr_static(value, "__wrapped__", None)):
            return [type(value), wrapped, vars(value) if self._follows(type(value).__module__) else None]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        try:
            recipe = value.__reduce_ex__(4)
        except Exception:  # a lock, a file or the like
            return [type(value)]
        return [recipe] if isinstance(recipe, str) else [list(x) if isinstance(x, Iterator) else x for x in recipe]


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


def _imported(module: str, scope: dict[str, Any], names: Sequence[str] | None, level: int) -> Any:
    """What an import inside a function would give, if that is the user's own. Libraries are left unloaded."""
    try:
        package = module.partition(".")[0]
        if not level and package not in sys.modules:
            spec = importlib.util.find_spec(package)
            if spec is None or package in sys.stdlib_module_names or _is_installed(spec.origin or ""):
                return None
        elif not level and not is_local(package):
            return None
        found = __import__(module, scope, None, names or (), level)
        return [getattr(found, name) for name in names] if names else sys.modules[module]
    except Exception:  # the run will meet the same error, and report it
        return None


def _content(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not yet assigned
        return None
