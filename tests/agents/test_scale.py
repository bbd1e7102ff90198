"""Long graphs: set-up that follows their size, and limits that catch the rest."""

import numpy as np
import pytest
from helpers import play

from causal_gym.agents import SCMTS, SCMHedge
from causal_gym.envs.causal_bandit import CausalBanditEnv
from causal_gym.errors import LimitError
from causal_gym.inference.likelihood.circuit import circuit_of
from causal_gym.models import make_model, random_model


def chain(size):
    equations = {f"V{i}": f"V{i - 1} ^ U{i}" if i else "U0" for i in range(size)}
    return make_model(reward=f"V{size - 1}", noise={f"U{i}": 0.1 for i in range(size)}, equations=equations)


def test_a_chain_of_a_thousand_noisy_variables_has_its_closed_form():
    env = CausalBanditEnv(chain(1000), arms="atomic")
    np.testing.assert_allclose(env.arm_means[2::2], 0.5 + 0.5 * 0.8 ** np.arange(999, 0, -1), atol=1e-12)
    actions, _ = play(env, SCMHedge(env.problem, seed=0), 60, seed=0)
    assert len(actions) == 60


def test_one_backward_pass_gives_what_a_plan_for_each_arm_does():
    model = random_model(1, variables=40, density=0.02, confounding=0.01, domain_size=3).configured(reward="V38=1")
    arms = [*model.problem("atomic").arms, {"V38": 1}, {"V1": 0, "V30": 2}]
    np.testing.assert_allclose(model.means(arms), model.distributions(arms, ("V38",))[:, 1], atol=1e-13)
    assert np.ptp(model.means(arms[:-2])) > 0.05


def test_products_are_stored_once_for_each_shape_of_step():
    problems = [chain(size).problem("atomic") for size in (20, 40)]
    small, large = (len(circuit_of(SCMTS(problem).inference.likelihood).products) for problem in problems)
    assert large < 2.2 * small


def test_too_many_sets_on_too_long_a_graph_are_refused_except_by_the_hedge():
    model = chain(1000)
    arms = [{f"V{i}": 1, f"V{i + step}": 1} for i in range(990) for step in range(1, 6)]
    with pytest.raises(LimitError, match=r"4,950 sets of variables, and 2,000 mechanisms"):
        CausalBanditEnv(model, arms=arms)
    with pytest.raises(LimitError, match=r"4,950 sets of variables, and 1,000 variables"):
        SCMTS(model.problem(arms))
    assert SCMHedge(model.problem(arms), seed=0).act() in range(len(arms))


def test_the_limit_on_observed_variables_stays():
    with pytest.raises(LimitError, match="1,001 variables; the limit is 1,000"):
        chain(1001)
