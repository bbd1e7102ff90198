"""All that a bandit agent must know of contexts: which one is at hand, and where its tallies are."""

import copy
from collections.abc import Mapping
from typing import Any

from causal_gym._state import State, has_state

_UNSEEN = -1


class Contexts:
    """An agent either learns each context apart, or shares between them.

    Apart, it has a copy of the attributes in `names` for each context, and those of the others lie on shelves.
    Sharing, it has one tally for every arm in every context, and chooses among those `in_play`.

    Attributes:
        first: where the arms of the context at hand begin in the tallies.
    """

    def __init__(self, count: int = 1, arms: int = 0, names: tuple[str, ...] = ()) -> None:
        self.count, self._arms, self._names = count, arms, names
        self.first, self.in_play = 0, slice(0, arms) if count > 1 and not names else slice(None)
        self._shelves: dict[int, State] = {}  # under _UNSEEN lie the first values

    def enter(self, agent: Any, number: int) -> None:
        if self._names:
            self._swap(agent, number)
        else:
            self.first, self.in_play = number * self._arms, self.arms_of(number)
        agent.context_number = number

    def arms_of(self, number: int) -> slice:
        """For an agent that shares."""
        return slice(number * self._arms, (number + 1) * self._arms)

    def in_each(self, agent: Any, name: str) -> dict[int, Any]:
        """For an agent that learns apart: that attribute in each context that it has been in."""
        shelved = {number: shelf[name] for number, shelf in self._shelves.items() if number != _UNSEEN}
        return shelved | {agent.context_number: getattr(agent, name)}

    def saved_shelves(self) -> dict[int, State]:
        return {
            number: {name: value.saved_state() if has_state(value) else value for name, value in shelf.items()}
            for number, shelf in self._shelves.items()
        }

    def restore_shelves(self, agent: Any, number: int, stored: Mapping[int, State]) -> None:
        """For a newly built agent, before its own attributes are restored."""
        self.enter(agent, range(self.count)[number])
        shelves = {number: self._blank(agent) for number in stored}
        for number, shelf in shelves.items():
            if stored[number].keys() != shelf.keys():
                raise ValueError("its contexts do not fit the agent")
            for name, value in stored[number].items():
                if has_state(shelf[name]):
                    shelf[name].restore_state(value)
                else:
                    shelf[name] = copy.deepcopy(value)
        self._shelves = shelves

    def _swap(self, agent: Any, number: int) -> None:
        at_hand = {name: getattr(agent, name) for name in self._names}
        if _UNSEEN not in self._shelves:
            self._shelves[_UNSEEN] = at_hand
            self._shelves[_UNSEEN] = self._blank(agent)
        self._shelves[agent.context_number] = at_hand
        vars(agent).update(self._shelves.pop(number) if number in self._shelves else self._blank(agent))

    def _blank(self, agent: Any) -> State:
        return copy.deepcopy(self._shelves[_UNSEEN], {id(agent.problem): agent.problem})
