"""Structural equations: parsed against a whitelist and tabulated, never run as Python."""

import ast
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from causal_gym._common import Bools, Ints
from causal_gym.errors import LimitError, ModelError
from causal_gym.models.syntax import MAX_DEPTH, parse_equation

MAX_INPUTS = 24
MAX_ENTRIES = 2**20
_MAX_MAGNITUDE = 2**31  # a product of two such numbers still fits 64 bits

_ALLOWED = "integers, names, ^ & | + - * // %, comparisons, and/or/not, a if c else b, min and max"
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.BitXor: np.bitwise_xor,
    ast.BitAnd: np.bitwise_and,
    ast.BitOr: np.bitwise_or,
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_FUNCTIONS = {"min": np.minimum, "max": np.maximum}


def tabulate(equation: str, sizes: Mapping[str, int], size: int) -> tuple[tuple[str, ...], Ints]:
    """The names that an equation mentions, and its value, from 0 to `size` - 1, for each of their values."""
    tree, inputs = parse_equation(equation, sizes, _FUNCTIONS, _ALLOWED)
    shape = [sizes[name] for name in inputs]
    check_table_size(shape, size)
    grids = {f"v{axis}": grid for axis, grid in enumerate(np.indices(shape, sparse=True))}
    values = np.broadcast_to(_evaluate(tree, grids, np.array(True), 0), shape)
    if len(outside := np.argwhere((values < 0) | (values >= size))):
        where = ", ".join(f"{name}={value}" for name, value in zip(inputs, outside[0]))
        raise ModelError(
            f"the equation gives {values[tuple(outside[0])]}{' when ' + where if where else ''}, outside "
            f"0 to {size - 1}. Declare more states under [states], or clip it with min and max"
        )
    return inputs, values


def check_table_size(shape: list[int], size: int) -> None:
    entries = math.prod(shape) * size
    if 0 in shape:
        raise ModelError("it depends on a numeric reward, which can have no effects: give it the reward's causes")
    if entries > MAX_ENTRIES or len(shape) > MAX_INPUTS:
        raise LimitError(
            f"its {len(shape)} inputs need a table of {entries:,} entries; the limits are {MAX_INPUTS} inputs "
            f"and {MAX_ENTRIES:,} entries. Split it with an intermediate hidden variable"
        )


def _evaluate(node: ast.expr, grids: Mapping[str, Any], reached: Bools, depth: int) -> Any:
    """`reached` marks the inputs that take this branch: `a // b if b else 0` never divides by zero."""
    if depth > MAX_DEPTH:
        raise LimitError(f"the equation nests deeper than the limit of {MAX_DEPTH}")

    def value_of(child: ast.expr, where: Any = True) -> Any:
        return _evaluate(child, grids, reached & where, depth + 1)

    result: Any
    match node:
        case ast.Constant(value=int() as number):
            result = min(number, _MAX_MAGNITUDE + 1)
        case ast.Name(id=name) if name in grids:
            result = grids[name]
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            result = _OPERATORS[type(op)](value_of(operand))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            first, second = value_of(left), value_of(right)
            if isinstance(op, ast.FloorDiv | ast.Mod):
                if np.any(reached & (second == 0)):
                    raise ModelError("the equation can divide by zero")
                second = np.where(second == 0, 1, second)
            result = _OPERATORS[type(op)](first, second)
        case ast.Compare(left=left, ops=ops, comparators=others) if all(type(op) in _OPERATORS for op in ops):
            result, first = np.array(True), value_of(left)
            for comparison, other in zip(ops, others):
                second = value_of(other, result)
                result, first = result & _OPERATORS[type(comparison)](first, second), second
        case ast.BoolOp(op=connective, values=[head, *rest]):
            result = value_of(head)
            for other in rest:
                undecided = (result != 0) == isinstance(connective, ast.And)
                result = np.where(undecided, value_of(other, undecided), result)
        case ast.IfExp(test=test, body=body, orelse=otherwise):
            holds = value_of(test) != 0
            result = np.where(holds, value_of(body, holds), value_of(otherwise, ~holds))
        case ast.Call(func=ast.Name(id=name), args=[_, _, *_] as arguments, keywords=[]) if name in _FUNCTIONS:
            result = functools.reduce(_FUNCTIONS[name], map(value_of, arguments))
        case _:
            raise ModelError(f"the equation uses something that is not allowed; use {_ALLOWED}")
    integers = np.asarray(result, dtype=np.int64)
    if np.any(reached & (np.abs(integers) > _MAX_MAGNITUDE)):
        raise LimitError(f"the equation reaches a number past the limit of {_MAX_MAGNITUDE:,}")
    return integers
