"""The settings that a class or a function takes."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, Unpack, get_args, get_origin


class Settings(NamedTuple):
    defaults: dict[str, Any]  # by name; `inspect.Parameter.empty` where there is none
    is_open: bool  # whether it may take others too


def settings_of(owner: Callable[..., Any]) -> Settings:
    """A constructor's `**settings` are taken to go to its base, and then to the class's `passes_settings_to`.

    Where they are typed with `Unpack`, only the keys of that dictionary do.
    """
    if not isinstance(owner, type):
        return _declared(owner)
    defaults: dict[str, Any] = {}
    is_open, forwarded = False, None
    for base in owner.__mro__[:-1]:
        if "__init__" not in vars(base):
            continue
        own = _declared(vars(base)["__init__"])
        for name, default in list(own.defaults.items())[1:]:
            if forwarded is None or name in forwarded:
                defaults.setdefault(name, default)
        if not own.is_open:
            break
        forwarded = _unpacked_keys(vars(base)["__init__"]) or forwarded
        # A user's class may keep any keyword for itself.
        is_open |= not base.__module__.startswith("causal_gym.")
    if target := getattr(owner, "passes_settings_to", None):
        return Settings(settings_of(target).defaults | defaults, True)
    return Settings(defaults, is_open)


def _declared(function: Callable[..., Any]) -> Settings:
    parameters = inspect.signature(function).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.kind is not each.VAR_KEYWORD}
    return Settings(defaults, len(defaults) < len(parameters))


def _unpacked_keys(function: Callable[..., Any]) -> set[str]:
    *_, keywords = inspect.signature(function).parameters.values()
    if get_origin(keywords.annotation) is not Unpack:
        return set()
    return set(get_args(keywords.annotation)[0].__annotations__)


def with_context(method: Callable[..., Any]) -> Callable[[Any], Any] | None:
    """The bound method as a function of the context, or None if it takes none.

    It gets it in a parameter called `context`, or else in its first.
    """
    try:
        signature = inspect.signature(method)
        own = signature.parameters.get("context")
        if own and own.kind in (own.KEYWORD_ONLY, own.POSITIONAL_OR_KEYWORD):
            return lambda context: method(context=context)
        signature.bind(None)
    except (TypeError, ValueError):
        return None
    return method
