"""The mechanisms that a BIF file states."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from causal_gym._common import Floats
from causal_gym.errors import LimitError, ModelError, blaming, unknown
from causal_gym.models.bif_syntax import Block, read_blocks, split_names, unquoted
from causal_gym.models.discrete.files import MAX_MODEL_ENTRIES, normalised
from causal_gym.models.discrete.mechanisms import Mechanism

MAX_PARENTS = 63  # a NumPy array has at most 64 axes


def parse_bif(text: str) -> dict[str, Mechanism]:
    """The variables in the order of their declarations, each with its parents in the order of its heading."""
    states, written = read_blocks(text)
    if not states:
        raise ModelError("the network has no discrete probability tables")
    blocks: dict[str, tuple[list[str], Block]] = {}
    entries = 0
    for block in written:
        with blaming(f"line {block.line}"):
            name, *parents = _scope(block.heading, states)
            # A `default` row fills a table of any size, however short the file is.
            entries += math.prod(len(states[variable]) for variable in (name, *parents))
            if entries > MAX_MODEL_ENTRIES:
                raise LimitError(f"the network is past the limit of {MAX_MODEL_ENTRIES:,} entries")
            if name in blocks:
                raise ModelError(f"{name} has a second probability block; the first is on line {blocks[name][1].line}")
            if len({name, *parents}) <= len(parents):
                raise ModelError(f"the heading of {name} names a variable twice")
            blocks[name] = parents, block
    mechanisms = {}
    for name in states:
        if name not in blocks:
            raise ModelError(f"{name} needs a probability table")
        parents, block = blocks[name]
        mechanisms[name] = Mechanism(states[name], tuple(parents), _Table(name, parents, states).filled(block))
    return mechanisms


class _Table:
    """The meaning of one probability block. Every row must be given exactly once, or left to `default`."""

    def __init__(self, name: str, parents: Sequence[str], states: Mapping[str, tuple[str, ...]]) -> None:
        self.name, self.parents, self.states = name, parents, states
        self.positions = [{state: i for i, state in enumerate(states[parent])} for parent in parents]
        self.size = len(states[name])
        self.values = np.empty([*map(len, self.positions), self.size])
        self.given = np.zeros(self.values.shape[:-1], bool)

    def filled(self, block: Block) -> Floats:
        default = None
        for entry in block.entries:
            with blaming(f"line {entry.line}"):
                if entry.kind == "row":
                    self._set(self._row(entry.label), np.array(entry.numbers))
                elif entry.kind == "table":
                    self._set_all(np.array(entry.numbers))
                elif default is None:
                    with blaming(f"the default row of {self.name}"):
                        default = self._distribution(np.array(entry.numbers))
                else:
                    raise ModelError(f"{self.name} has a second default row")
        if default is not None:
            np.copyto(self.values, default, where=~self.given[..., None])
        elif not self.given.all():
            missing = np.unravel_index(self.given.argmin(), self.given.shape)
            raise ModelError(f"line {block.line}: {self._described(tuple(map(int, missing)))}: the row is missing")
        return self.values

    def _row(self, label: str) -> tuple[int, ...]:
        named = split_names(label, len(self.parents))
        if len(named) != len(self.parents):
            raise ModelError(f"the row ({label[:80]}) of {self.name} must name {len(self.parents)} parents' states")
        for state, parent, positions in zip(named, self.parents, self.positions):
            if state not in positions:
                raise ModelError(f"{parent}: {unknown('state', state, positions)}")
        return tuple(positions[state] for state, positions in zip(named, self.positions))

    def _set_all(self, numbers: Floats) -> None:
        if numbers.size != self.values.size:
            raise ModelError(f"the table of {self.name} has {numbers.size} probabilities, not {self.values.size}")
        # A table runs over the heading from the left: the variable's own state changes slowest.
        for row, probabilities in zip(np.ndindex(self.given.shape), numbers.reshape(self.size, -1).T):
            self._set(row, probabilities)

    def _set(self, row: tuple[int, ...], probabilities: Floats) -> None:
        with blaming(self._described(row)):
            if self.given[row]:
                raise ModelError("the row is given twice")
            self.values[row] = self._distribution(probabilities)
        self.given[row] = True

    def _distribution(self, probabilities: Floats) -> Floats:
        if len(probabilities) != self.size:
            raise ModelError(f"it has {len(probabilities)} probabilities for {self.size} states")
        return normalised(probabilities)

    def _described(self, row: tuple[int, ...]) -> str:
        given = ", ".join(f"{parent}={self.states[parent][i]}" for parent, i in zip(self.parents, row))
        return f"{self.name} given {given or 'nothing'}"


def _scope(heading: str, states: Mapping[str, tuple[str, ...]]) -> list[str]:
    """The variable and its parents, from `( a | b, c )` or the older `( a b c )`."""
    if not (heading.startswith("(") and heading.endswith(")")):
        raise ModelError(f"not a valid BIF file: the heading {heading[:80]!r} needs parentheses")
    child, bar, parents = heading[1:-1].partition("|")
    if unquoted(child) in states and not bar:
        return [unquoted(child)]
    if not bar:
        names = split_names(child)
    elif unquoted(parents).lower() in map(str.lower, states):
        names = [unquoted(child), unquoted(parents)]
    else:
        names = [unquoted(child), *split_names(parents)]
    if not names:
        raise ModelError("not a valid BIF file: the heading names no variable")
    if len(names) - 1 > MAX_PARENTS:
        raise LimitError(f"{names[0][:80]} is past the limit of {MAX_PARENTS} parents")
    return [_declared(name, states) for name in names]


def _declared(name: str, states: Mapping[str, tuple[str, ...]]) -> str:
    """Published files do not always spell a name in the case of its declaration."""
    matches = [name] if name in states else [known for known in states if known.lower() == name.lower()]
    if len(matches) != 1:
        raise ModelError(f"not a valid BIF file: {unknown('variable', name, states)}")
    return matches[0]
