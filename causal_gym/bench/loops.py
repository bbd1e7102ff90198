"""The loops that play and score one run of each family."""

from typing import Any

import numpy as np

from causal_gym._common import Ints
from causal_gym.agents.base import ask

_MAX_CHECKPOINTS = 1000


def checkpoints(horizon: int) -> Ints:
    """The rounds at which curves are kept: all of a short run, else enough for linear and log axes."""
    if horizon <= _MAX_CHECKPOINTS:
        return np.arange(1, horizon + 1)
    spaced = [space(1, horizon, _MAX_CHECKPOINTS // 2) for space in (np.linspace, np.geomspace)]
    return np.unique(np.round(spaced).astype(np.int64))


def play_causal(env: Any, agent: Any, horizon: int, seed: int) -> dict[str, Any]:
    """Cumulative pseudo-regret and optimal pulls at the checkpoints, and whether the last tenth favours a best arm."""
    marks = checkpoints(horizon).tolist()
    regrets: list[float] = []
    optimals: list[int] = []
    late_pulls = np.zeros(env.action_space.n, np.int64)
    late = horizon - max(horizon // 10, 1)
    regret, optimal = 0.0, 0
    env.reset(seed=seed)
    for t in range(1, horizon + 1):
        action = agent.act()
        observation, reward, _, _, info = env.step(action)
        agent.update(action, observation, reward)
        regret += info["regret"]
        optimal += info["regret"] == 0
        if t > late:
            late_pulls[action] += 1
        if t == marks[len(regrets)]:
            regrets.append(regret)
            optimals.append(optimal)
    arrays = {
        "regret": np.array(regrets),
        "optimal_pulls": np.array(optimals),
        "ends_on_best": env.unwrapped.arm_gaps[late_pulls.argmax()] == 0,
    }
    return arrays | ({"empty_share": float(agent.empty_share)} if hasattr(agent, "empty_share") else {})


def play_variance(env: Any, agent: Any, seed: int, *, trace: bool) -> dict[str, Any]:
    """Rows, cost and the verdict. With `trace`, also the agent's intervals each time the cost grows by 2%."""
    rows, cost, terminated, truncated = 0, 0.0, False, False
    costs, intervals = [0.0], []
    env.reset(seed=seed)
    while not (terminated or truncated):
        action = agent.act()
        observation, reward, terminated, truncated, info = env.step(action)
        agent.update(action, observation, reward)
        rows, cost = rows + info["rows"], cost + info["cost"]
        if trace and hasattr(agent, "intervals") and (cost > 1.02 * costs[-1] or terminated or truncated):
            costs.append(cost)
            intervals.append(agent.intervals())
    arrays = {
        "rows": rows,
        "cost": cost,
        "wrong": not terminated or bool(info["excess"] > getattr(agent, "epsilon", 0) + 1e-9),
        "certified": terminated and bool(getattr(agent, "certified", False)),
    }
    if terminated and "learner" in (reported := ask(agent, "run_diagnostics")):
        arrays["learner"] = reported["learner"]
    return arrays | ({"trace_costs": costs[1:], "trace_intervals": np.array(intervals, float)} if intervals else {})
