"""How one number follows from its causes and from noise."""

import ast
import functools
import inspect
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from causal_gym._common import Floats
from causal_gym.errors import LimitError, ModelError, unknown
from causal_gym.models.syntax import MAX_DEPTH, parse_equation


def _chance(normals: Floats) -> Floats:
    from scipy.special import ndtr  # slow to import

    return np.asarray(ndtr(normals))


def _sigmoid(number: Any) -> Any:
    return (1 + np.tanh(number / 2)) / 2


def _unless_negative(number: Any) -> Any:
    return np.where(number < 0, np.nan, number)


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_NAMES = ["exp", "log", "log10", "sqrt", "abs", "sin", "cos", "tan", "atan", "tanh", "floor", "sign"]
_OF_ONE: dict[str, Callable[..., Any]] = {name: getattr(np, name) for name in _NAMES} | {"sigmoid": _sigmoid}
_OF_MANY = {"min": np.minimum, "max": np.maximum}
# Each is a function of one standard normal number, so that a fixed sample of those serves any model.
_NOISES: dict[str, Callable[..., Any]] = {
    "normal": lambda z, mean=0.0, sd=1.0: mean + _unless_negative(sd) * z,
    "uniform": lambda z, low=0.0, high=1.0: low + _unless_negative(high - low) * _chance(z),
    "exponential": lambda z, mean=1.0: -_unless_negative(mean) * np.log(_chance(-z)),
    "bernoulli": lambda z, chance=0.5: (_chance(z) < chance) + 0 * _unless_negative(chance * (1 - chance)),
}
_FUNCTIONS = (*_OF_ONE, *_OF_MANY, *_NOISES)
_ALLOWED = f"numbers, names, pi, + - * / ^, < and >, a if c else b, and the functions {', '.join(_FUNCTIONS)}"


class Equation(Protocol):
    """It depends on its `inputs`, and on so many standard normal `noises`. Their arrays broadcast together."""

    inputs: tuple[str, ...]
    noises: int
    source: Any

    def __call__(self, values: Mapping[str, Any], normals: Iterator[Floats]) -> Any: ...


class Formula:
    """An equation in text. Each call of a noise function in it is an independent draw."""

    def __init__(self, source: str, known: Collection[str]) -> None:
        self.source = source
        self._tree, self._names = parse_equation(source.replace("^", "**"), [*known, "pi"], _FUNCTIONS, _ALLOWED)
        self.inputs = tuple(name for name in self._names if name in known)
        calls = (node.func for node in ast.walk(self._tree) if isinstance(node, ast.Call))
        self.noises = sum(isinstance(each, ast.Name) and each.id in _NOISES for each in calls)
        with np.errstate(all="ignore"):
            self(
                dict.fromkeys(self.inputs, np.ones(1)), iter(np.zeros((self.noises, 1)))
            )  # refuses what is not allowed

    def __call__(self, values: Mapping[str, Any], normals: Iterator[Floats]) -> Any:
        named = {
            f"v{place}": values[name] if name in self.inputs else math.pi for place, name in enumerate(self._names)
        }
        return _evaluate(self._tree, named, normals, 0)


class Function:
    """A Python function of arrays, whose parameters are named after its causes. It may draw nothing itself."""

    noises = 0

    def __init__(self, source: Callable[..., Any], known: Collection[str]) -> None:
        self.source = source
        try:
            parameters = inspect.signature(source).parameters
        except ValueError:
            raise ModelError("the function's parameters must be named after its causes: wrap it in a lambda") from None
        self.inputs = tuple(name for name, each in parameters.items() if name in known or each.default is each.empty)
        for name in set(self.inputs).difference(known):
            raise ModelError(unknown("name", name, known))

    def __call__(self, values: Mapping[str, Any], normals: Iterator[Floats]) -> Any:
        given = np.broadcast_arrays(*(values[name] for name in self.inputs))
        try:
            found = np.asarray(self.source(**{name: each.flatten() for name, each in zip(self.inputs, given)}), float)
        except (TypeError, ValueError) as error:
            raise ModelError(f"the function must work on whole arrays, as NumPy's do: {error}") from error
        if found.ndim and given and found.shape != (given[0].size,):
            raise ModelError("the function must return one number for each entry of the arrays that it is given")
        return found.reshape(given[0].shape) if found.ndim and given else found


def _evaluate(node: ast.expr, named: Mapping[str, Any], normals: Iterator[Floats], depth: int) -> Any:
    """Both sides of a choice are evaluated, so that each noise always takes the same normal numbers."""
    if depth > MAX_DEPTH:
        raise LimitError(f"the equation nests deeper than the limit of {MAX_DEPTH}")

    def value_of(child: ast.expr) -> Any:
        return _evaluate(child, named, normals, depth + 1)

    match node:
        case ast.Constant(value=int() | float() as number):
            return np.float64(number if number < 1e308 else math.inf)
        case ast.Name(id=name) if name in named:
            return named[name]
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](value_of(operand))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](value_of(left), value_of(right))
        case ast.Compare(left=left, ops=[comparison], comparators=[right]) if type(comparison) in _OPERATORS:
            first, second = value_of(left), value_of(right)
            return np.where(np.isnan(first + second), np.nan, _OPERATORS[type(comparison)](first, second))
        case ast.Compare(ops=[_, _, *_]):
            raise ModelError("compare two numbers at a time: write a < x < b as (a < x) * (x < b)")
        case ast.IfExp(test=test, body=body, orelse=otherwise):
            holds = value_of(test)
            return np.where(holds != 0, value_of(body), value_of(otherwise)) + 0 * holds
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in _OF_ONE:
            return _OF_ONE[name](value_of(argument))
        case ast.Call(func=ast.Name(id=name), args=[_, _, *_] as arguments, keywords=[]) if name in _OF_MANY:
            return functools.reduce(_OF_MANY[name], map(value_of, arguments))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in _NOISES:
            if len(arguments) >= _NOISES[name].__code__.co_argcount:
                _, *parameters = inspect.signature(_NOISES[name]).parameters
                raise ModelError(f"{name} takes at most these numbers: {', '.join(parameters)}")
            return _NOISES[name](next(normals), *map(value_of, arguments))
        case ast.Call(func=ast.Name(id=name)) if name in _FUNCTIONS:
            raise ModelError(f"{name} takes {'two numbers or more' if name in _OF_MANY else 'one number'}")
    raise ModelError(f"the equation uses something that is not allowed; use {_ALLOWED}")
