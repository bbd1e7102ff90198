"""Getting environments and the user's code to each run, here or in another process."""

import copy
import functools
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import cloudpickle

from causal_gym._digest import local_modules
from causal_gym.bench.scoring.base import Env
from causal_gym.bench.wrapping import is_plain
from causal_gym.errors import UsageError


def copier(env: Env) -> Callable[[], Env]:
    """Unpickling is quicker than a deep copy, but in this process it would rewrite a script's own classes."""
    if is_plain(env) and type(env.unwrapped).__module__.startswith("causal_gym."):
        return functools.partial(pickle.loads, cloudpickle.dumps(env))
    return functools.partial(copy.deepcopy, env)


@contextmanager
def sending_by_value(classes: list[object], cargo: list[object]) -> Iterator[None]:
    """Let the user's code travel with the jobs, as it is loaded. A worker may lack its files, or find them edited.

    Where that code refers to something that cannot be pickled, workers import it instead.
    """
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in local_modules(classes) if module.__name__ not in registered]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        if _pickling_error(cargo):
            while modules:
                cloudpickle.unregister_pickle_by_value(modules.pop())
            if error := _pickling_error(cargo):
                raise UsageError(f"an agent or an environment cannot be sent to workers ({error}). Use --jobs 1")
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _pickling_error(cargo: list[object]) -> Exception | None:
    try:
        cloudpickle.dumps(cargo)
    except Exception as error:
        return error
    return None
