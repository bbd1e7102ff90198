"""A true model in the likelihood's terms."""

from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.errors import LimitError, ModelError, UsageError
from causal_gym.inference.likelihood.cellwise import arm_outcomes, check_outcome_count
from causal_gym.inference.likelihood.terms import Likelihood, likelihood_of
from causal_gym.models import CausalModel, Problem
from causal_gym.models.discrete.problem import arm_label

MAX_ARMS = 64
MAX_TYPES = 2**12
MAX_OUTCOMES = 2**13


class Truth(NamedTuple):
    likelihood: Likelihood
    gaps: Floats
    best: int
    visits: Floats  # by arm and term: the chance that a pull selects the term
    entropies: Floats  # by arm
    paying: list[tuple[Ints, Floats]]  # by arm: the terms and the reward of each outcome that pays


def problem_and_gaps(env: Any) -> tuple[Problem, Floats]:
    bandit = env.unwrapped
    if not isinstance(getattr(bandit, "problem", None), Problem):
        raise UsageError("regret bounds are for causal bandit environments with discrete variables")
    if bandit.problem.is_numeric:
        raise UsageError(f"regret bounds are for rewards in [0, 1], and {bandit.problem.reward} can be any number")
    if bandit.problem.context:
        raise UsageError("regret bounds are for causal bandits with no context: make the environment with context=[]")
    if bandit.arm_gaps.min() > 0:
        raise ModelError("the best intervention is no arm, so every agent's regret grows in step with the rounds")
    return bandit.problem, bandit.arm_gaps


def truth_of(env: Any) -> Truth:
    """Raises `ModelError` if the best arm is not unique, which both theorems assume."""
    problem, gaps = problem_and_gaps(env)
    if not isinstance(env.unwrapped.model, CausalModel):
        raise ModelError("a replayed log has no true graph")
    problem = problem.with_graph(env.unwrapped.model.graph)
    if len(tied := np.flatnonzero(gaps == 0)) > 1:
        names = " and ".join(arm_label(problem.arms[arm]) for arm in tied[:2])
        raise ModelError(f"the best arm is not unique ({len(tied)} tie, {names} among them)")
    if len(problem.arms) > MAX_ARMS:
        raise LimitError(f"bounds are limited to {MAX_ARMS} arms, and there are {len(problem.arms):,}")
    try:
        check_outcome_count(problem, MAX_OUTCOMES)
        likelihood = likelihood_of(problem, MAX_TYPES, True)
    except LimitError:
        raise LimitError(
            f"bounds are limited to {MAX_OUTCOMES:,} outcomes over all arms and {MAX_TYPES:,} response types "
            "in a component, and this model has more"
        ) from None
    visits, entropies, paying = np.zeros((len(gaps), likelihood.term_count)), np.zeros(len(gaps)), []
    for arm, joint in enumerate(env.unwrapped.model.distributions(problem.arms, problem.variables)):
        values, terms = arm_outcomes(likelihood, arm)
        chances = joint[tuple(values.T)]
        np.add.at(visits[arm], terms, chances[:, None])
        entropies[arm] = -chances[chances > 0] @ np.log(chances[chances > 0])
        rewards = problem.rewards(values)
        paying.append((terms[rewards > 0], rewards[rewards > 0]))
    return Truth(likelihood, gaps, int(tied[0]), visits, entropies, paying)
