"""Sweeps: every value of a setting, for the environments and agents that have it."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from causal_gym.bench.naming import spelled
from causal_gym.bench.request.players import Player
from causal_gym.bench.request.settings import parse_value, split_outside_brackets
from causal_gym.bench.request.tasks import Task
from causal_gym.errors import LimitError, UsageError, unknown

MAX_RUNS = 1_000_000
_OF_THE_BENCHMARK = ("horizon", "max_episode_steps", "runs", "seed")

_Swept = TypeVar("_Swept", Task, Player)
Sweep = dict[str, list[Any]]  # by `KEY`, `env.KEY` or `agent.KEY`


def parse_sweep(options: Iterable[str]) -> Sweep:
    """From texts such as `prior=0.1,1`."""
    sweep: Sweep = {}
    for option in options:
        key, equals, listed = option.partition("=")
        key, values = key.strip().replace("-", "_"), [value.strip() for value in split_outside_brackets(listed, ",")]
        if not equals or not key:
            raise UsageError(f"--sweep takes KEY=a,b,c, not {option!r}")
        if key in sweep:
            raise UsageError(f"{key} is swept twice: list all its values once")
        if any(values) and not all(values):
            raise UsageError(f"the sweep over {key} has an empty value")
        sweep[key] = [parse_value(value) for value in values if value]
    return sweep


def checked_sweep(given: Mapping[str, Iterable[Any]]) -> Sweep:
    if not isinstance(given, Mapping):
        raise UsageError(f'a sweep is a mapping such as {{"prior": [0.1, 1]}}, not {given!r}')
    return {key: _values(key, values) for key, values in given.items()}


def apply_sweep(
    sweep: Sweep, tasks: Sequence[Task], players: Sequence[Player], runs: int
) -> tuple[list[Task], list[Player], list[str]]:
    """The tasks and players at every value, and the results' columns that vary. A setting after a name stays."""
    by_task = [_axes(sweep, "env", task) for task in tasks]
    by_player = [_axes(sweep, "agent", player) for player in players]
    for key in sweep:
        if not any(key in axes for axes in by_task + by_player):
            raise UsageError(_why_unused(key, [*tasks, *players]))
    total = runs * _count(by_task) * _count(by_player)
    if total > MAX_RUNS:
        cause = f"the sweep over {', '.join(sweep)} gives" if sweep else "there would be"
        raise LimitError(f"{cause} {total:,} runs over all environments and agents, and the limit is {MAX_RUNS:,}")
    sides = {"env": by_task, "agent": by_player}
    columns = [f"{side}.{_bare(key)}" for key in sweep for side in sides if any(key in axes for axes in sides[side])]
    return _expanded(tasks, by_task), _expanded(players, by_player), columns


def _values(key: str, values: Iterable[Any]) -> list[Any]:
    if not isinstance(key, str) or not re.fullmatch(r"(env\.|agent\.)?\w+", key):
        raise UsageError(f"a sweep is over KEY, env.KEY or agent.KEY, not {key!r}")
    if key in _OF_THE_BENCHMARK:
        raise UsageError(f"{key} belongs to the whole benchmark, and cannot be swept: use a folder for each value")
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise UsageError(f"the sweep over {key} needs a list of values, not {values!r}")
    listed = list(itertools.islice(values, MAX_RUNS + 1))
    if not listed:
        raise UsageError(f"the sweep over {key} is empty: give its values, as in {key}=a,b,c")
    return listed


def _bare(key: str) -> str:
    return key.rpartition(".")[2]


def _axes(sweep: Sweep, side: str, swept: Task | Player) -> Sweep:
    free = set(swept.setting_names()) - swept.naming.settings.keys()
    return {
        key: values
        for key, values in sweep.items()
        if _bare(key) in free and key in (_bare(key), f"{side}.{_bare(key)}")
    }


def _count(axes: Sequence[Sweep]) -> int:
    return sum(math.prod(map(len, each.values())) for each in axes)


def _expanded(originals: Sequence[_Swept], axes: Sequence[Sweep]) -> list[_Swept]:
    return [
        original.with_settings(dict(zip(map(_bare, own), values)))
        for original, own in zip(originals, axes)
        for values in itertools.product(*own.values())
    ]


def _why_unused(key: str, everything: Sequence[Task | Player]) -> str:
    for each in everything:
        if _bare(key) in each.naming.settings:
            value = spelled(each.naming.settings[_bare(key)])
            return f"the sweep over {key} would change nothing: it is set to {value} for {each.naming.name}"
    names = dict.fromkeys(name for each in everything for name in each.setting_names())
    return f"no environment or agent here has the swept setting: {unknown('setting', key, names)}"
