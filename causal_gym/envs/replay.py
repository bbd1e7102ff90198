"""An experiment log as an environment."""

import warnings
from collections.abc import Iterable
from typing import Any

from causal_gym._common import whole_number
from causal_gym.envs.causal_bandit import CausalBanditEnv
from causal_gym.envs_registry import FOLDER
from causal_gym.errors import UsageError
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.sources import GraphSource, is_unknown, load_graph
from causal_gym.models.discrete.problem import Costs, arm_label
from causal_gym.models.discrete.replay import ReplayModel


class ReplayEnv(CausalBanditEnv):
    """`CausalBandit-Replay-v0`: a pull draws one of its intervention's logged rows, with replacement.

    `CausalBanditEnv` specifies the rest. An arm's mean is that of its rows, so regret is exact for the log, and the
    graph may well be wrong. Variables are in the order of the log's columns. A reset draws a plain observation, or
    any row if the log has none.

    ## Arguments
    - `log`: a file or a data frame, with a filled column for each variable, and `do`. By default, the protein
      measurements of Sachs et al. (Science, 2005), in three levels each, as bnlearn (Scutari) publishes them.
    - `graph`: what agents are told. Your own log needs one, or `"unknown"`, with which its columns are the
      variables. The default log's is bnlearn's network.
    - `reward`: `"Y"` or `"Y=state"`. Your own log needs one. The default log's is `"P38=1"`. A column of measurements
      is a numeric reward, which a pull pays as it was logged. A few distinct numbers in [0, 1] are states instead,
      which pay their value.
    - `min_rows`: the arms are the interventions that have at least this many rows and do not set the reward.
    - `reward_values`, `ignore`: as for `suggest`.
    - `context`: a pull then draws among the rows with the round's context. Rows that set it or its causes are left out.
      Every arm needs rows in every context that the log shows.
    """

    def __init__(
        self,
        log: Any = None,
        *,
        graph: GraphSource | None = None,
        reward: str | None = None,
        min_rows: int = 100,
        reward_values: Any = None,
        ignore: Any = (),
        costs: Costs | None = None,
        context: Iterable[str] | None = None,
        context_draws: str | None = None,
        observations: int = 0,
        render_mode: str | None = None,
    ) -> None:
        min_rows = whole_number("min_rows", min_rows, 1)
        if log is None:
            reward = reward or ("P38=1" if reward_values is None else "P38")
            model = _replayed(_sachs_rows(), FOLDER / "sachs-graph.txt", reward, reward_values, ignore)
        elif graph is None or reward is None:
            raise UsageError(f"to replay your own log, give its {'graph' if graph is None else 'reward'}= too")
        elif is_unknown(graph):
            model = _replayed_columns(log, reward, reward_values, ignore)
        else:
            model, graph = _replayed(log, graph, reward, reward_values, ignore), None
        model = model if context is None else model.without_effect_on(context)
        super().__init__(
            model,
            arms=model.arms_with(min_rows),
            graph=graph,
            costs=costs,
            context=context,
            context_draws=context_draws,
            observations=observations,
            render_mode=render_mode,
        )
        if log is not None:
            _warn_of_short_interventions(model, min_rows)


def _warn_of_short_interventions(model: ReplayModel, min_rows: int) -> None:
    """One of them may be the best, or a misspelt state."""
    short = {arm: count for arm, count in model.row_counts().items() if count < min_rows}
    if short:
        fullest = max(short, key=short.__getitem__)
        warnings.warn(
            f"{len(short):,} of the log's interventions have fewer than min_rows={min_rows:,} rows, and are not arms. "
            f"The fullest is {arm_label(fullest)}, with {short[fullest]:,}",
            stacklevel=3,
        )


def _replayed(log: Any, graph: GraphSource, reward: str, reward_values: Any, ignore: Any) -> ReplayModel:
    from causal_gym.tables.experiments import read_experiments  # pandas is slow to import

    drawn = load_graph(graph, [reward])
    read = read_experiments(log, drawn, reward, reward_values, ignore)
    return ReplayModel(
        read.log, drawn.graph, read.domains, read.reward, read.reward_values, read.spellings, read.outcomes
    )


def _replayed_columns(log: Any, reward: str, reward_values: Any, ignore: Any) -> ReplayModel:
    from causal_gym.tables.experiments import as_names
    from causal_gym.tables.trials import Layout
    from causal_gym.tables.variables import LEFT_OUT, find_variables

    variables, unused = find_variables(log, str(reward), Layout(ignore=ignore))
    if unused:
        warnings.warn(LEFT_OUT.format(", ".join(unused)), stacklevel=3)
    return _replayed(log, CausalGraph(variables), reward, reward_values, [*as_names(ignore), *unused])


def _sachs_rows() -> Any:
    import pandas as pd

    counts = pd.read_csv(FOLDER / "sachs-counts.csv", comment="#")
    return counts.loc[counts.index.repeat(counts.pop("count"))].reset_index(drop=True)
