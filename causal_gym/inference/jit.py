"""How kernels are compiled, and where the compiled code is kept. Numba is imported only when one first runs."""

import functools
import gc
import hashlib
import tempfile
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar, cast

import platformdirs

_Function = TypeVar("_Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_IS_COMPILING = ContextVar("is_compiling", default=True)


def kernel(function: _Function) -> _Function:
    """Compile on first use, and cache on disk if there is a place for it.

    Numba's runtime is off: a kernel that allocates does not compile, and passing arrays between kernels
    costs no reference counting. A kernel may use only names from its own file and from other kernels' files here.
    """

    @functools.wraps(function)
    def run(*arguments: Any) -> Any:
        return compiled(run)(*arguments)

    return _marked(cast(_Function, run), _as_kernel)


def light_kernel(function: _Function) -> _Function:
    """A kernel that is also safe as plain Python, which raises where compiled code gives infinity or NaN."""

    @functools.wraps(function)
    def run(*arguments: Any) -> Any:
        return (compiled(run) if _IS_COMPILING.get() else function)(*arguments)

    return _marked(cast(_Function, run), _as_kernel)


def part(function: _Function) -> _Function:
    """A piece of a kernel. It compiles sooner, since it gets no entry from Python, where it runs as plain Python."""
    return _marked(function, _as_part)


def inlined(function: _Function) -> _Function:
    """A piece that is pasted into its callers. Numba compiles all that a function calls again at each level above."""
    return _marked(function, _as_inlined)


@contextmanager
def compiling(is_worthwhile: bool) -> Iterator[None]:
    """If it is not, light kernels run as plain Python. A small job is then done before Numba would have loaded."""
    token = _IS_COMPILING.set(is_worthwhile)
    try:
        yield
    finally:
        _IS_COMPILING.reset(token)


@functools.cache
def compiled(marked: Any) -> Any:
    """Numba's form of a kernel or a piece. It is made from a copy that calls the other pieces' forms."""
    function = getattr(marked, "__wrapped__", marked)
    used = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    pieces = {name: compiled(value) for name, value in used.items() if hasattr(value, "_to_numba")}
    return marked._to_numba(types.FunctionType(function.__code__, function.__globals__ | pieces))


def _marked(function: _Function, to_numba: Callable[[Any], Any]) -> _Function:
    vars(function)["_to_numba"] = to_numba
    return function


def _as_kernel(function: Any) -> Any:
    import numba

    folder = _cache_folder(numba.config.CACHE_DIR)
    # Numba fixes a function's cache when it is decorated, so other packages never see this setting.
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
    try:
        dispatcher = numba.njit(cache=bool(folder), **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = usual
    dispatcher.compile = _not_collecting()(dispatcher.compile)
    return dispatcher


def _as_part(function: Any) -> Any:
    from numba.extending import register_jitable

    # A call would copy every array of a tuple such as `Scratch`, which costs about an eighth of a search.
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def _as_inlined(function: Any) -> Any:
    import numba

    return numba.njit(inline="always", **_OPTIONS)(function)


@contextmanager
def _not_collecting() -> Iterator[None]:
    """Numba makes so many objects that Python's search for garbage would take a seventh of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@functools.cache
def _cache_folder(chosen: str) -> str:
    """A writable folder for this version of the kernels, or "" if there is none. `chosen` is the user's, if any.

    Numba's own choice lies inside the package, where it outlives an uninstall and shadows the next install.
    Numba also misses a change to a kernel that another file calls, hence the digest.
    """
    digest = hashlib.sha256()
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        if b"inference.jit" in (code := source.read_bytes()):  # this file, and those that hold kernels
            digest.update(code)
    folder = Path(chosen or platformdirs.user_cache_dir("causal-bandit-gym"), f"kernels-{digest.hexdigest()[:16]}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return ""
    return str(folder)
