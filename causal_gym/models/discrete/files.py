"""Models from TOML files, and from the same keys in Python."""

import inspect
import itertools
import tomllib
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from causal_gym._common import FilePath, Floats, read_text
from causal_gym.errors import LimitError, ModelError, blaming, unknown
from causal_gym.models.discrete.equations import check_table_size, tabulate
from causal_gym.models.discrete.mechanisms import Mechanism, NormalMechanism, Span
from causal_gym.models.discrete.model import MAX_MECHANISMS, CausalModel
from causal_gym.models.discrete.problem import State, split_reward

MAX_CHARACTERS = 2_000_000
MAX_STATES = 1000
MAX_MODEL_ENTRIES = 2**23
MAX_NUMBER = 1e30  # a numeric reward's means and sd, so that sums of squares cannot overflow
ROUNDING = 1e-3  # how far from 1 a row of probabilities may sum, as 0.333 + 0.333 + 0.333 does
_TABLE_KEYS = ("given", "probabilities", "means", "sd")


def read_toml(path: FilePath) -> dict[str, Any]:
    text = unicodedata.normalize("NFC", read_text(path, MAX_CHARACTERS))
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise ModelError(f"{path}: not valid TOML: {error}") from None
    except RecursionError:
        raise LimitError(f"{path}: its lists or tables are nested too deeply") from None


def load_toml(path: FilePath, reward: str | None) -> CausalModel:
    """Read a TOML model file. `reward` takes the place of the file's."""
    content = read_toml(path)
    with blaming(str(path)):
        if "linear" in content:
            raise ModelError("it is a linear model: give it as the model= of CausalBandit-LinearSEM-v0")
        if "ranges" in content:
            raise ModelError("it is a continuous model: give it as the model= of CausalBandit-Continuous-v0")
        if reward is not None and reward != content.get("reward"):
            content |= {"reward": reward, "reward_values": None}
        keys = inspect.signature(make_model).parameters
        for key in content:
            if key not in keys:
                raise ModelError(unknown("key", key, keys))
        for key, example in (
            ("reward", 'reward = "Y", above the first [section]'),
            ("equations", "[equations]"),
        ):
            if key not in content:
                raise ModelError(f"the file needs {example}")
        return make_model(**content)


def make_model(
    *,
    reward: str,
    equations: Mapping[str, Any],
    noise: Mapping[str, Any] | None = None,
    states: Mapping[str, Any] | None = None,
    reward_values: Sequence[float] | None = None,
    hidden: Sequence[str] = (),
    non_manipulable: Sequence[str] = (),
    context: Sequence[str] = (),
) -> CausalModel:
    """Build a model from the keys of a model file.

    Args:
        reward: `"Y"`, or `"Y=state"` to pay 1 for that state.
        equations: for each variable, an equation or `{"given": [...], "probabilities": ...}`. A numeric reward
            has `means` and `sd` in place of `probabilities`.
        noise: independent unobserved terms, each a Bernoulli probability or a list P(0), P(1), ...
        states: for each variable that is not binary, its size or its states' names.
        reward_values: what each state of the reward pays, in [0, 1].
        hidden: variables that agents do not see.
        non_manipulable: variables that agents see but cannot set.
        context: variables that agents see before they act.
    """
    equations, noise, states = (
        _section("equations", equations),
        _section("noise", noise),
        _section("states", states),
    )
    if len(equations) + len(noise) > MAX_MECHANISMS:
        raise LimitError(f"the model has more than the limit of {MAX_MECHANISMS:,} variables and noise terms")
    for name in states:
        if name not in equations:
            raise ModelError(f"[states]: {unknown('variable', name, equations)}")
    mechanisms = {}
    for name, law in noise.items():
        with blaming(f"noise {name}"):
            if name in equations:
                raise ModelError("it has an equation too; give it one or the other")
            table = _distribution(law)
            mechanisms[name] = Mechanism(_domain(len(table)), (), table)
    domains = {name: mechanism.states for name, mechanism in mechanisms.items()}
    for name, definition in equations.items():
        is_numeric = isinstance(definition, Mapping) and not {"means", "sd"}.isdisjoint(definition)
        if is_numeric and name != split_reward(str(reward), equations)[0]:
            raise ModelError(f"{name}: only the reward, {reward}, may have `means` and `sd`. Give it `probabilities`")
        with blaming(f"the states of {name}"):
            if is_numeric and name in states:
                raise ModelError("a reward with `means` is a number and has none: remove it from [states]")
            domains[name] = () if is_numeric else _domain(states.get(name, 2))
    entries = 0
    for name, definition in equations.items():
        with blaming(name):
            mechanisms[name] = _mechanism(definition, domains, domains[name])
        entries += mechanisms[name].table.size
        if entries > MAX_MODEL_ENTRIES:
            raise LimitError(f"the model's tables hold more than the limit of {MAX_MODEL_ENTRIES:,} entries")
    unobserved = (*noise, *_names("hidden", hidden))
    fixed, seen = _names("non_manipulable", non_manipulable), _names("context", context)
    return CausalModel(mechanisms, reward, reward_values, unobserved, fixed, seen)


def normalised(probabilities: Floats) -> Floats:
    """A row of probabilities with its rounding error removed."""
    if not np.all((probabilities >= 0) & (probabilities <= 1 + ROUNDING)):
        raise ModelError(f"probabilities must lie between 0 and 1, but these are {probabilities[:12].tolist()}")
    if abs(probabilities.sum() - 1) > ROUNDING + 1e-12:
        raise ModelError(f"the probabilities sum to {probabilities.sum():.6g}, not 1")
    return probabilities / float(probabilities.sum())


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _is_number(value: Any, limit: float) -> bool:
    is_real = isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)
    return bool(is_real and -limit < value < limit)


def _section(key: str, section: Any) -> Mapping[str, Any]:
    if section is None:
        return {}
    if not isinstance(section, Mapping) or not all(isinstance(name, str) and name.strip() for name in section):
        raise ModelError(f"{key} must be a table whose keys are names")
    return section


def _names(key: str, names: Any) -> tuple[str, ...]:
    if not _is_list(names) or not all(isinstance(name, str) for name in names):
        raise ModelError(f"{key} must be a list of names")
    return tuple(names)


def _domain(declared: Any) -> tuple[State, ...]:
    is_named = _is_list(declared) and all(isinstance(state, str) for state in declared)
    size: Any = len(declared) if is_named else declared
    if not isinstance(size, int | np.integer) or size < 1 or (is_named and len(set(declared)) < size):
        raise ModelError("give a number of states, or a list of distinct names in quotes")
    if size > MAX_STATES:
        raise LimitError(f"there are more than the limit of {MAX_STATES:,} states")
    return tuple(declared) if is_named else tuple(range(int(size)))


def _distribution(law: Any) -> Floats:
    listed = law if _is_list(law) else [law]
    if not all(_is_number(p, 1e9) for p in listed):
        raise ModelError("give a probability, or a list of probabilities")
    return normalised(np.array(law if _is_list(law) else [1 - law, law], dtype=float))


def _mechanism(definition: Any, domains: Mapping[str, tuple[State, ...]], states: tuple[State, ...]) -> Mechanism:
    if isinstance(definition, Mapping):
        return _table(definition, domains, states)
    if not isinstance(definition, str | int):
        raise ModelError("give an equation in quotes, or a table with `given` and `probabilities`")
    inputs, values = tabulate(str(definition), {name: len(domain) for name, domain in domains.items()}, len(states))
    return Mechanism(states, inputs, (values[..., None] == np.arange(len(states))).astype(float))


def _table(
    definition: Mapping[str, Any], domains: Mapping[str, tuple[State, ...]], states: tuple[State, ...]
) -> Mechanism:
    for key in definition:
        if key not in _TABLE_KEYS:
            raise ModelError(unknown("key", key, _TABLE_KEYS))
    given = _names("given", definition.get("given", ()))
    for name in given:
        if name not in domains:
            raise ModelError(unknown("name", name, domains))
    if len(set(given)) < len(given) or (states and "probabilities" not in definition):
        raise ModelError("a table needs `probabilities`, or for the reward `means`, and distinct names in `given`")
    shape = [len(domains[name]) for name in given]
    check_table_size(shape, len(states) or 2)
    labels = [", ".join(map(str, values)) for values in itertools.product(*(domains[name] for name in given))]

    def by_row(key: str, read: Callable[[Any], Any]) -> Floats:
        rows = definition[key] if given else [definition[key]]
        if isinstance(rows, Mapping):
            rows = _rows_in_order(rows, labels)
        if not _is_list(rows) or len(rows) != len(labels):
            raise ModelError(f"`{key}` needs {len(labels)} rows, one for each value of {', '.join(given)}")
        table = []
        for label, row in zip(labels, rows):
            with blaming(f"row {label!r}" if given else "its table"):
                table.append(read(row))
        return np.reshape(table, (*shape, *np.shape(table[0])))

    if states:
        return Mechanism(states, given, by_row("probabilities", lambda row: _chances(row, len(states))))
    if "probabilities" in definition:
        raise ModelError("give `probabilities` for a reward with states, or `means` and `sd` for a number, not both")
    if "means" not in definition or "sd" not in definition:
        raise ModelError("a numeric reward needs `means`, one for each row, and `sd`, one number or one for each row")
    means, sd = by_row("means", _mean), definition["sd"]
    sds = by_row("sd", _sd) if _is_list(sd) or isinstance(sd, Mapping) else np.full(shape, _sd(sd))
    return NormalMechanism((), given, Span.of(means).coins(means), means, sds)


def _chances(row: Any, states: int) -> Floats:
    distribution = _distribution(row)
    if len(distribution) != states:
        raise ModelError(f"it has {len(distribution)} probabilities for {states} states")
    return distribution


def _mean(number: Any) -> float:
    if not _is_number(number, MAX_NUMBER):
        raise ModelError(f"a mean must be one number, between -{MAX_NUMBER:g} and {MAX_NUMBER:g}, not {number!r}")
    return float(number)


def _sd(number: Any) -> float:
    if not _is_number(number, MAX_NUMBER) or number < 0:
        raise ModelError(f"`sd` is a standard deviation: give a number from 0 to {MAX_NUMBER:g}, not {number!r}")
    return float(number)


def _rows_in_order(rows: Mapping[str, Any], labels: Sequence[str]) -> list[Any]:
    def tidy(label: object) -> str:
        return ", ".join(part.strip() for part in str(label).split(","))

    by_label = {tidy(label): row for label, row in rows.items()}
    if len(by_label) < len(rows):
        raise ModelError("a row is given twice")
    wanted = dict.fromkeys(map(tidy, labels))
    for label in by_label:
        if label not in wanted:
            raise ModelError(unknown("row", label, labels))
    for label in wanted:
        if label not in by_label:
            raise ModelError(f"the row {label!r} is missing")
    return [by_label[label] for label in wanted]
