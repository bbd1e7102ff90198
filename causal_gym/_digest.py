"""A digest of what code and data would do, to notice when a user has changed them.

It follows the loaded code, not its file, so it works in notebooks and for classes that a function makes. Comments,
docstrings and code that is never referred to do not count. Libraries count by name alone.
"""

import dis
import functools
import hashlib
import importlib.util
import inspect
import random
import sys
import types
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

_SCALARS = (type(None), bool, int, float, complex, str, bytes, range, np.generic)
# A module's unseeded generator differs in every process, though the code does not.
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


def digest(value: Any, packages: Collection[str] = ()) -> str:
    """`packages` are followed like the user's own code, even if they are installed."""
    return _Walk(packages).digest(value)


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
    def __init__(self, packages: Collection[str]) -> None:
        self._packages = set(packages) - {"causal_gym"}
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
        return module is None or module.partition(".")[0] in self._packages or is_local(module)

    def _parts(self, value: Any) -> Collection[Any]:
        if type(value) in (list, tuple):
            return list(value)
        if type(value) is dict:
            return list(value.items())
        if isinstance(value, set | frozenset):
            return sorted(map(self.digest, value))
        if isinstance(value, np.ndarray):
            return [value.dtype.str, value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()]
        if isinstance(value, types.CodeType):
            arguments = value.co_varnames[: value.co_argcount + value.co_kwonlyargcount]
            return [arguments, *((step.opname, step.argval) for step in dis.get_instructions(value))]
        if isinstance(value, types.ModuleType):
            return [value.__name__]
        if isinstance(value, type | types.FunctionType):
            if not self._follows(value.__module__):
                return [value.__module__, value.__qualname__]
            return self._class_parts(value) if isinstance(value, type) else self._function_parts(value)
        return self._object_parts(value)

    def _class_parts(self, owner: type) -> list[Any]:
        # Python keeps its own books under underscored names, and adds to them when a class is pickled.
        members = {
            name: member
            for name, member in sorted(vars(owner).items())
            if not name.startswith(("__", "_abc_")) or inspect.isroutine(member)
        }
        members.pop("__annotate_func__", None)
        return [owner.__bases__, members]

    def _function_parts(self, function: types.FunctionType) -> list[Any]:
        steps = list(_instructions(function.__code__))
        names = sorted({step.argval for step in steps if step.opcode in dis.hasname})
        loaded = sorted({step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")})
        used = [function.__globals__[name] for name in loaded if name in function.__globals__]
        used += [_content(cell) for cell in function.__closure__ or ()]
        # Of a module of the user's, only the names that this function mentions count.
        for each in used:
            if isinstance(each, types.ModuleType) and self._follows(each.__name__):
                members = [vars(each)[name] for name in names if name in vars(each)]
                used += [member for member in members if not any(member is known for known in used)]
        late = [self._source(step.argval, function) for step in steps if step.opname == "IMPORT_NAME"]
        return [function.__code__, function.__defaults__, function.__kwdefaults__, used, late]

    def _source(self, module: str, function: types.FunctionType) -> bytes:
        """A module that is imported inside a function may not be loaded yet, so its whole file counts."""
        for name in (module, f"{function.__globals__.get('__package__')}.{module}"):
            package = name.partition(".")[0]
            try:
                if package != "causal_gym" and package not in sys.stdlib_module_names:
                    path = importlib.util.find_spec(name).origin  # type: ignore[union-attr]
                    return b"" if _is_installed(str(path)) else Path(str(path)).read_bytes()
            except (ImportError, AttributeError, ValueError, OSError):
                continue
        return b""

    def _object_parts(self, value: Any) -> list[Any]:
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, _GENERATORS):
            return []
        if inspect.isroutine(wrapped := inspect.getattr_static(value, "__wrapped__", None)):
            return [wrapped]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        try:
            recipe = value.__reduce_ex__(4)
        except Exception:  # a lock, a file or the like
            return [type(value)]
        return [recipe] if isinstance(recipe, str) else [list(x) if isinstance(x, Iterator) else x for x in recipe]


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield step
        if isinstance(step.argval, types.CodeType):
            yield from _instructions(step.argval)


def _content(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not yet assigned
        return None
