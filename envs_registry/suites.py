"""Named sets of environments, which `bench` runs by one name."""

import csv

from causal_gym.envs_registry import FOLDER

# For each setting, the first five instances with 7 to 40 arms, more than one POMIS, and a best arm that leads
# by at least 0.02. The suite is frozen, and no agent's defaults may be tuned on it.
RANDOM_INSTANCES = (
    ({"variables": 5, "density": 0.3, "confounding": 0.25}, (1, 2, 7, 8, 15)),
    ({"variables": 7, "density": 0.2, "confounding": 0.15}, (7, 15, 20, 21, 29)),
    ({"variables": 10, "density": 0.1, "confounding": 0.08}, (3, 5, 8, 29, 41)),
    ({"variables": 4, "density": 0.3, "confounding": 0.3, "domain_size": 3}, (0, 1, 2, 3, 6)),
)

_RANDOM = [
    ":".join(["CausalBandit-Random-v0", f"instance={instance}", *(f"{k}={v}" for k, v in settings.items())])
    for settings, instances in RANDOM_INSTANCES
    for instance in instances
]

# Each of those with one edge dropped, one confounder dropped and one edge reversed, picked at random and frozen.
_FAULTS = list(csv.DictReader((FOLDER / "wrong-graphs.csv").read_text(encoding="utf-8").splitlines()))

# For the members whose settings are too long to serve as a label.
LABELS = {
    f"{_RANDOM[int(row['member'])]}:graph={row['graph']}": f"{_RANDOM[int(row['member'])]} with {row['fault']}"
    for row in _FAULTS
}
SUITES = {"random-suite": _RANDOM, "wrong-graph-suite": list(LABELS)}
