import numpy as np
import pytest
from helpers import run_example

from causal_gym import agents, check_agent
from causal_gym.errors import AgentError


@pytest.mark.parametrize(
    "name",
    [
        *("RandomAgent", "UCB", "KLUCB", "ThompsonSampling", "BlindUCB", "TopTwo"),
        *("SCMAAM", "SCMUCB", "SCMTS", "SCMHedge", "SCMTopTwo"),
    ],
)
def test_causal_bandit_agents_pass(name):
    check_agent(getattr(agents, name))


@pytest.mark.parametrize("name", ["Uniform", "CSLUCB", "CSSE", "PairedSE", "FixedPilot"])
def test_variance_bandit_agents_pass(name):
    check_agent(getattr(agents, name), "VarianceBandit-Linear-v0:paths=1", rounds=15, learner="linear")


class NoSeed(agents.RandomAgent):
    def __init__(self, problem):
        super().__init__(problem)


class OffByOne(agents.RandomAgent):
    def act(self):
        return super().act() + 1


class IgnoresSeed(agents.RandomAgent):
    def __init__(self, problem, seed):
        super().__init__(problem)


class SeedsGlobally(agents.RandomAgent):
    def __init__(self, problem, seed):
        super().__init__(problem, seed=seed)
        np.random.seed(seed)  # noqa: NPY002


class HoldsLambda(agents.RandomAgent):
    def learn(self, arm, values, reward):
        self.last = lambda: arm


class TakesTurns(agents.RandomAgent):
    def learn(self, arm, values, reward):
        assert self.pending.sum() == 1


@pytest.mark.parametrize(
    ("agent_class", "promise"),
    [
        (NoSeed, "must be built as"),
        (OffByOne, "8 is not in Discrete"),
        (IgnoresSeed, "One seed"),
        (SeedsGlobally, "its own generator"),
        (HoldsLambda, "pickled"),
        (TakesTurns, "(?s)no act.*Several act"),
    ],
)
def test_each_broken_promise_is_named(agent_class, promise):
    with pytest.raises(AgentError, match=promise):
        check_agent(agent_class)


def test_example(tmp_path):
    assert "BestOfDraws" in run_example("own_agent.py", tmp_path)


class Fragile(agents.RandomAgent):
    def __init__(self, problem, seed):
        super().__init__(problem, seed=seed)
        self.fifth = problem.arms[4]


def test_an_error_in_the_constructor_names_the_environment_and_the_line():
    check_agent(Fragile, "CausalBandit-Task2-v0")
    with pytest.raises(AgentError) as caught:
        check_agent(Fragile, "CausalBandit-Task1-v0")
    line = Fragile.__init__.__code__.co_firstlineno + 2
    assert "on CausalBandit-Task1-v0" in str(caught.value) and "must be built as" not in str(caught.value)
    assert f"IndexError at {__file__}, line {line}, in Fragile.__init__" in str(caught.value)
