"""How kernels are compiled, and where the compiled code is kept."""

import functools
import hashlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use, and cache on disk if there is a place for it.

    Numba's runtime is off: a kernel that allocates does not compile, and passing arrays between kernels
    costs no reference counting. A kernel may use only names from its own file and from other kernels' files here.
    """
    folder = _cache_folder()
    # Numba fixes a function's cache when it is decorated, so other packages never see this setting.
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
    try:
        return cast(_Function, numba.njit(cache=bool(folder), error_model="numpy", _nrt=False)(function))
    finally:
        numba.config.CACHE_DIR = usual


def part(function: _Function) -> _Function:
    """A piece of a kernel. It compiles sooner, since it gets no entry from Python, where it runs as plain Python."""
    return cast(_Function, register_jitable(error_model="numpy", _nrt=False)(function))


def inlined(function: _Function) -> _Function:
    """A piece that is pasted into its callers. Numba compiles all that a function calls again at each level above."""
    return cast(_Function, numba.njit(inline="always", error_model="numpy", _nrt=False)(function))


@functools.cache
def _cache_folder() -> str:
    """A writable folder for this version of the kernels, or "" if there is none.

    Numba's own choice lies inside the package, where it outlives an uninstall and shadows the next install.
    Numba also misses a change to a kernel that another file calls, hence the digest.
    """
    digest = hashlib.sha256()
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        if b"inference.jit" in (code := source.read_bytes()):  # this file, and those that hold kernels
            digest.update(code)
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("causal-bandit-gym")
    folder = Path(root, f"kernels-{digest.hexdigest()[:16]}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return ""
    return str(folder)
