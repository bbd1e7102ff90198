"""A protocol's ranking: by the aggregate ratio, among the agents whose runs are complete and whose answers hold."""

import numpy as np
import pandas as pd

from causal_gym.bench.scoring.base import Score
from causal_gym.bench.scoring.comparison import Noise, scores_by_agent

_UNLIKELY = 0.01  # the chance of so many wrong answers from an agent that keeps to delta


def ranked(ratios: pd.DataFrame, runs: pd.DataFrame, score: Score, due: int, delta: float) -> pd.DataFrame:
    """The aggregate in order of `rank`, which is blank where `unranked` gives a reason. Each agent has runs `due`.

    From `rank_low` to `rank_high` are the ranks that an agent could have, if it is ahead of or behind only those from
    which it differs at 95%.
    """
    agents = pd.DataFrame([_of_agent(own, score, due, delta) for _, own in runs.groupby("agent", sort=False)])
    table = ratios.merge(agents, on="agent", how="right").fillna({"envs": 0}).astype({"envs": int})
    table.loc[table["ratio"].isna(), "unranked"] = "it has no ratio: its mean or the baseline's is 0 everywhere"
    table = table.iloc[np.lexsort([table["ratio"], table["unranked"] != ""])].reset_index(drop=True)
    rivals, scores = table[table["unranked"] == ""], scores_by_agent(runs, score.measure)
    logs, noises = np.log(rivals["ratio"].to_numpy(float)), [Noise.of(scores[agent]) for agent in rivals["agent"]]
    behind, margins = logs[:, None] - logs, np.array([[own.margin(other) for other in noises] for own in noises])
    ranks = {
        "rank": 1 + (behind > 0).sum(axis=1),
        "rank_low": 1 + (behind > margins).sum(axis=1),
        "rank_high": len(rivals) - (behind < -margins).sum(axis=1),
    }
    return table.join(pd.DataFrame(ranks, rivals.index, dtype="Int64"))


def _of_agent(runs: pd.DataFrame, score: Score, due: int, delta: float) -> dict[str, object]:
    from scipy.special import bdtrc  # slow to import

    is_stored, reason = runs["stored"].all(), ""
    rates = {f"{name}_rate": runs[name].mean() for name in ("wrong", "certified") if name in score.shares}
    if len(runs) < due and not is_stored:
        reason = f"{due - len(runs):,} of its {due:,} runs are missing"
    elif bdtrc(round(rates.get("wrong_rate", 0) * len(runs)) - 1, len(runs), delta) < _UNLIKELY:
        reason = "it was wrong more often than delta allows"
    return {"agent": runs["agent"].iloc[0], "runs": len(runs), "stored": is_stored, **rates, "unranked": reason}
