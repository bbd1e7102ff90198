"""The two regrets where arms have ranges. No action is exactly the best there, so they show no share of best ones."""

from collections.abc import Iterator
from typing import ClassVar

from matplotlib.figure import Figure

from causal_gym.bench.result_tables import ResultTables
from causal_gym.bench.scoring.plots import with_runs
from causal_gym.bench.scoring.regret import Regret, regret_figure
from causal_gym.bench.scoring.simple_regret import SimpleRegret
from causal_gym.envs_registry import CONTINUOUS_HORIZON


class RegretInRanges(Regret):
    shares: ClassVar = {}
    default_horizon, draws_references, baseline = CONTINUOUS_HORIZON, False, "gp-ts"

    def figures(self, results: ResultTables) -> Iterator[tuple[str, Figure]]:
        yield "regret", regret_figure(with_runs(results, self.measure))


class SimpleRegretInRanges(SimpleRegret):
    columns: ClassVar = {name: column for name, column in SimpleRegret.columns.items() if name != "best_rate"}
    shares: ClassVar = {}
    default_horizon, baseline = CONTINUOUS_HORIZON, "gp-ts"
