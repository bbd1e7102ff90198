"""An agent's data as JSON and named arrays, which hold nothing that could run. The key "$" marks other types."""

import collections
from collections.abc import Mapping
from typing import Any

import numpy as np

_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_FACTORIES = {"int": int, "float": float, "list": list, "set": set, "dict": dict}


class NotPlainError(Exception):
    """The value cannot be written as plain data."""


def encode(value: Any, arrays: dict[str, Any]) -> Any:
    """JSON for the value. Its arrays are added to `arrays`, and referred to by name."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        arrays[name := f"array{len(arrays)}"] = value
        return {"$": "array" if isinstance(value, np.ndarray) else "number", "of": name}
    if kind is list:
        return [encode(item, arrays) for item in value]
    if kind is dict and all(type(key) is str and key != "$" for key in value):
        return {key: encode(item, arrays) for key, item in value.items()}
    if kind in _COLLECTIONS.values():
        return {"$": kind.__name__, "of": encode(list(value), arrays)}
    if kind in (dict, collections.Counter):
        return {"$": kind.__name__, "of": encode(list(value.items()), arrays)}
    if kind is collections.defaultdict and value.default_factory in _FACTORIES.values():
        return {"$": "defaultdict", "of": encode([value.default_factory.__name__, dict(value)], arrays)}
    if kind is collections.deque:
        return {"$": "deque", "of": encode([list(value), value.maxlen], arrays)}
    if kind is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
        return {"$": "generator", "of": value.bit_generator.state}
    raise NotPlainError(kind.__name__)


def decode(content: Any, arrays: Mapping[str, Any]) -> Any:
    if isinstance(content, list):
        return [decode(item, arrays) for item in content]
    if not isinstance(content, dict):
        return content
    if "$" not in content:
        return {key: decode(item, arrays) for key, item in content.items()}
    inner = decode(content["of"], arrays)
    match content["$"]:
        case "array":
            return arrays[inner]
        case "number":
            return arrays[inner][()]
        case "dict":
            return dict(inner)
        case "Counter":
            return collections.Counter(dict(inner))
        case "defaultdict":
            return collections.defaultdict(_FACTORIES[inner[0]], inner[1])
        case "deque":
            return collections.deque(*inner)
        case "generator":
            generator = np.random.default_rng()
            generator.bit_generator.state = inner
            return generator
    return _COLLECTIONS[content["$"]](inner)
