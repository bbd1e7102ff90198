"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use and cache on disk.

    Numba's runtime is off: a kernel that allocates does not compile, and passing arrays between kernels
    costs no reference counting. Numba sees only a kernel's own file change, so after editing a kernel,
    delete the `__pycache__` folders that hold its callers.
    """
    return cast(_Function, numba.njit(cache=True, error_model="numpy", _nrt=False)(function))
