"""One model for a drawn graph, and each arm's mean in it.

A *particle* is one joint value of the variables so far, packed into a number, with its chance. A mean is exact if its
particles fit in the room given. Otherwise they are thinned at random, with no bias, and the best arms get more room.
"""

from typing import Any

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.inference.averaging.evidence import Counted, count_cells, workspace
from causal_gym.inference.averaging.families import ABSENT, FEEDER, MATE, is_mate, is_parent
from causal_gym.inference.jit import kernel, part
from causal_gym.models import Problem
from causal_gym.models.discrete.problem import FREE

MAX_BITS = 62  # for a value of every variable
_SHARED_ROOM, _LEAST_ROOM, _MOST_ROOM = 2**14, 16, 4096  # particles: for all arms at first, and for one
_IMAGINED = 0.5  # rows in each stratum


def widths(sizes: Ints) -> Ints:
    """The bits that each variable's value takes."""
    return np.array([int(size - 1).bit_length() for size in sizes])


class ArmMeans:
    def __init__(self, problem: Problem) -> None:
        self._sizes, self._pays = np.array(list(problem.sizes.values())), np.array(problem.reward_values, float)
        self._shifts = np.append(0, widths(self._sizes).cumsum())
        self._bits = 1 << np.arange(len(self._sizes))
        self._settings = problem.arm_values.clip(0) @ (1 << self._shifts[:-1])
        self._left_alone = (problem.arm_values == FREE) @ self._bits
        self._room = min(max(_SHARED_ROOM // len(problem.arms), _LEAST_ROOM), _MOST_ROOM)

    def draw(self, order: Ints, roles: Any, rows: Counted, rng: np.random.Generator, room: int = 0) -> Floats:
        """The reward is the last of `order`. Every arm gets at least this `room`."""
        model = order, roles, self._sizes, self._shifts, *self._tables(order, roles, rows, rng), self._pays
        sets = np.array([is_parent(roles), is_mate(roles), roles >= FEEDER]) @ self._bits
        means, is_rough = np.empty(len(self._settings)), np.empty(len(self._settings), bool)
        arms, room = np.arange(len(means)), max(room, self._room)
        while len(arms) and room <= _MOST_ROOM:
            work = rng.random((len(order), room)), np.empty((2, room), np.int64), np.empty((2, room))
            _find_means(*model, sets, self._settings, self._left_alone, arms, *work, means, is_rough)
            best = np.argsort(-means, kind="stable")[: -(-len(arms) // 8)]
            arms, room = best[is_rough[best]], 4 * room
        return means

    def _tables(self, order: Ints, roles: Any, rows: Counted, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Where each variable's table starts, and the tables, whose strata are not scaled to sum to 1.

        A table's strata share one prior mean. With one each, an arm that averages many unseen strata would look known.
        """
        cells = np.where(roles != ABSENT, self._sizes, 1).prod(axis=1) * self._sizes[order] << is_mate(roles).sum(
            axis=1
        )
        starts, tables = np.append(0, cells.cumsum()), np.empty(cells.sum())
        priors = rng.standard_exponential((len(order), self._sizes.max()))
        _fill_tables(order, roles, self._sizes, *rows, _IMAGINED, priors, starts, workspace(rows), tables)
        return starts, rng.standard_gamma(tables) + 1e-200


@kernel
def _fill_tables(
    order: Ints,
    roles: Any,
    sizes: Ints,
    values: Any,
    left_alone: Any,
    counts: Floats,
    imagined: float,
    priors: Floats,
    starts: Ints,
    work: Any,
    tables: Floats,
) -> None:
    for place in range(len(order)):
        table, states, total = tables[starts[place] : starts[place + 1]], sizes[order[place]], 0.0
        count_cells(order[place], roles[place], sizes, values, left_alone, counts, work, table)
        for state in range(states):
            total += priors[place, state]
        for cell in range(len(table)):
            table[cell] += imagined * priors[place, cell % states] / total


@part
def _used(sets: Any, place: int, left_alone: int) -> int:
    """The members that a variable depends on under an arm."""
    parents, mates, feeders = sets[0, place], sets[1, place] & left_alone, sets[2, place]
    return int(parents | mates | feeders if mates else parents)


@part
def _stratum(roles: Any, sizes: Ints, shifts: Ints, stride: int, particle: int, left_alone: int, used: int) -> int:
    """Where it starts in the table, as `count_cells` lays that out."""
    cell, block, blocks = 0, 0, 1
    for other in range(len(roles)):
        if roles[other] != ABSENT:
            if used >> other & 1:
                cell += stride * ((particle & (1 << shifts[other + 1]) - 1) >> shifts[other])
            stride *= sizes[other]
            if roles[other] & MATE:
                block += blocks * (left_alone >> other & 1)
                blocks *= 2
    return cell + block * stride


@kernel
def _find_means(
    order: Ints,
    roles: Any,
    sizes: Ints,
    shifts: Ints,
    starts: Ints,
    tables: Floats,
    pays: Floats,
    sets: Any,
    settings: Ints,
    left_alone: Ints,
    arms: Ints,
    uniforms: Floats,
    particles: Any,
    chances: Floats,
    means: Floats,
    is_rough: Any,
) -> None:
    room = uniforms.shape[1]
    for arm in arms:
        free, needed = left_alone[arm], 1 << order[-1]
        for place in range(len(order) - 1, -1, -1):
            if (needed & free) >> order[place] & 1:
                needed |= _used(sets, place, free)
        side, count, means[arm], is_rough[arm] = 0, 1, 0.0, False
        particles[0, 0], chances[0, 0] = settings[arm], 1.0
        for place in range(len(order)):
            owner = order[place]
            if not (needed & free) >> owner & 1:
                continue
            used = _used(sets, place, free)
            is_thinned = count * sizes[owner] > room
            made, slot, reached = 0, 0, 0.0
            for each in range(count):
                particle = particles[side, each]
                start = starts[place] + _stratum(roles[place], sizes, shifts, sizes[owner], particle, free, used)
                total = 0.0
                for state in range(sizes[owner]):
                    total += tables[start + state]
                for state in range(sizes[owner]):
                    chance = chances[side, each] * tables[start + state] / total
                    if place == len(order) - 1:
                        means[arm] += chance * pays[state]
                        continue
                    if is_thinned:  # each slot of the room holds one point, and a particle keeps those that it covers
                        reached, chance, is_rough[arm] = reached + chance * room, 0.0, True
                        while slot < room and slot + uniforms[place, slot] < reached:
                            slot, chance = slot + 1, chance + 1 / room
                    if chance:
                        particles[1 - side, made], chances[1 - side, made] = particle | state << shifts[owner], chance
                        made += 1
            side, count = 1 - side, made
