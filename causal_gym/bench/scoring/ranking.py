"""A protocol's ranking: by the aggregate ratio, among the agents whose runs are complete and whose answers hold."""

import numpy as np
import pandas as pd

_UNLIKELY = 0.01  # the chance of so many wrong answers from an agent that keeps to delta


def ranked(ratios: pd.DataFrame, summary: pd.DataFrame, measure: str, runs: int, delta: float) -> pd.DataFrame:
    """The aggregate in order of `rank`, which is blank where `unranked` gives a reason. `runs` are due in all.

    From `rank_low` to `rank_high` are the ranks that an agent could have, if it is ahead of or behind only those from
    which it differs at 95%.
    """
    agents = pd.DataFrame([_of_agent(own, measure, runs, delta) for _, own in summary.groupby("agent", sort=False)])
    table = ratios.merge(agents, on="agent", how="right").fillna({"envs": 0}).astype({"envs": int})
    table.loc[table["ratio"].isna(), "unranked"] = "it has no ratio: its mean or the baseline's is 0 everywhere"
    table = table.iloc[np.lexsort([table["ratio"], table["unranked"] != ""])].reset_index(drop=True)
    rivals = table[table["unranked"] == ""]
    logs, variances = np.log(rivals["ratio"].to_numpy(float)), rivals["variance"].to_numpy(float)
    behind, errors = logs[:, None] - logs, 1.96 * np.sqrt(variances[:, None] + variances)
    ranks = {
        "rank": 1 + (behind > 0).sum(axis=1),
        "rank_low": 1 + (behind > errors).sum(axis=1),
        "rank_high": len(rivals) - (behind < -errors).sum(axis=1),
    }
    return table.drop(columns="variance").join(pd.DataFrame(ranks, rivals.index, dtype="Int64"))


def _of_agent(own: pd.DataFrame, measure: str, due: int, delta: float) -> dict[str, object]:
    """`variance` is that of the logarithm of its geometric mean."""
    from scipy.special import bdtrc  # slow to import

    scored, runs, is_stored = own[own[f"{measure}_mean"] > 0], own["runs"].sum(), own["stored"].all()
    variance = ((scored[f"{measure}_se"] / scored[f"{measure}_mean"]) ** 2).sum() / max(len(scored), 1) ** 2
    rates = {name: own[name] @ own["runs"] / runs for name in ("wrong_rate", "certified_rate") if name in own}
    reason = ""
    if runs < due and not is_stored:
        reason = f"{due - runs:,} of its {due:,} runs are missing"
    elif bdtrc(round(rates.get("wrong_rate", 0) * runs) - 1, runs, delta) < _UNLIKELY:
        reason = "it was wrong more often than delta allows"
    known = {"agent": own["agent"].iloc[0], "runs": runs, "stored": is_stored}
    return known | rates | {"unranked": reason, "variance": variance}
