"""Results under other labels than those that they are stored by."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from causal_gym.bench.naming import Naming
from causal_gym.bench.result_tables import ResultTables
from causal_gym.errors import UsageError, unknown

_Results = TypeVar("_Results", bound=ResultTables)
_TABLES = ("summary", "runs", "curves", "failures", "pulls")


def parse_labels(texts: Iterable[str], results: ResultTables) -> dict[str, str]:
    """From `OLD=NEW`. Either side may hold `=` itself, so OLD is the longest label that fits."""
    labels = {}
    for text in texts:
        fitting = [label for label in _labels_of(results) if text.startswith(f"{label}=")]
        if "=" not in text:
            raise UsageError(f"--label takes OLD=NEW, as in --label ts=Thompson, not {text!r}")
        old = max(fitting, key=len, default=text.rpartition("=")[0])
        labels[old] = text[len(old) + 1 :]
    return labels


def relabelled(results: _Results, labels: Mapping[str, str], baseline: str | None) -> _Results:
    """A copy to write out. It keeps the `baseline` under its new label."""
    _check(labels, results)

    def by_new_label(entries: Mapping[str, Any]) -> dict[str, Any]:
        return {labels.get(label, label): entry for label, entry in entries.items()}

    def naming(label: str, data: Mapping[str, Any]) -> Mapping[str, Any]:
        return replace(Naming(**data).renamed(labels[label]), variant=1).as_data() if label in labels else data

    old = results.settings
    settings = old | {
        "envs": [
            env | {"label": labels.get(env["label"], env["label"]), "naming": naming(env["label"], env["naming"])}
            for env in old["envs"]
        ],
        "agents": by_new_label({label: naming(label, data) for label, data in old["agents"].items()}),
        "told": by_new_label(old["told"]),
        "stored": by_new_label(old["stored"]),
        "given_graphs": by_new_label({agent: by_new_label(each) for agent, each in old["given_graphs"].items()}),
        "baseline": baseline and labels.get(baseline, baseline),
    }
    tables = {name: getattr(results, name).replace({"env": labels, "agent": labels}) for name in _TABLES}
    return replace(results, settings=settings, bounds=by_new_label(results.bounds), **tables)


def _labels_of(results: ResultTables) -> list[str]:
    return [*results.settings["agents"], *(env["label"] for env in results.settings["envs"])]


def _check(labels: Mapping[str, str], results: ResultTables) -> None:
    known = _labels_of(results)
    for old, new in labels.items():
        if old not in known:
            raise UsageError(unknown("label", old, known))
        if not isinstance(new, str) or not new.strip():
            raise UsageError(f"the new label of {old} is empty")
        if any(labels.get(other, other) == new for other in known if other != old):
            raise UsageError(f"two things would have the label {new}")
