"""Agents as earlier releases saved them, brought up to the present format."""

from typing import Any

import numpy as np

from causal_gym._state import State
from causal_gym.agents.base import Agent


def from_format_1(agent: Agent, state: State) -> State:
    """`agent` is newly built. What format 1 lacked starts afresh, or is made from the tallies that it had."""
    fresh = Agent.saved_state(agent)
    # One name served for the starts of two fits. The survey of scm-top-two is simply made again.
    kept = {name: value for name, value in state.items() if not name.startswith("surveyed_")}
    state = _only_new(fresh) | ({"fit_types": state["types"]} if "types" in state else {}) | kept
    if "surveyed_at" in fresh:
        state["surveyed_at"] = -1
    if "reward_counts" in fresh and "reward_counts" not in kept:
        state["reward_counts"] = _counts(agent, state)
    if "own" in getattr(agent, "per_context", ()):
        state["shelved"] = {number: _shelf(agent, shelf) for number, shelf in state.get("shelved", {}).items()}
    return state


def _only_new(fresh: State) -> State:
    """A file that lacks anything else is damaged."""
    names = ("fit_types", "multipliers", "search_", "surveyed_", "sample_", "leaders", "won", "since", "contradiction")
    more = ("tested_at", "indices", "refreshed", "next_sweep", "whole_at")
    return {name: value for name, value in fresh.items() if name.startswith(names + more)}


def _shelf(agent: Agent, shelf: State) -> State:
    counts = shelf["_counts"] if "_counts" in shelf else _counts(agent, shelf)
    own = {"pulls": shelf["pulls"], "reward_sums": shelf["reward_sums"], "reward_counts": counts}
    return {name: value for name, value in shelf.items() if name != "_counts"} | {"own": own}


def _counts(agent: Agent, tallies: State) -> Any:
    """By arm and value of the reward. All are put at the two ends, which keeps the means and errs on the safe side."""
    values = np.unique(agent.problem.reward_values)
    counts = np.zeros((len(tallies["pulls"]), len(values)))
    counts[:, -1] = ((tallies["reward_sums"] - values[0] * tallies["pulls"]) / (np.ptp(values) or 1)).clip(0)
    counts[:, 0] += (tallies["pulls"] - counts[:, -1]).clip(0)
    return counts
