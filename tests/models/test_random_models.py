import itertools

import numpy as np
import pytest
from helpers import brute_force_distribution, task

from causal_gym.bench.request.tasks import resolve_tasks
from causal_gym.envs_registry.suites import RANDOM_INSTANCES
from causal_gym.errors import UsageError
from causal_gym.models import random_model


def test_instance_fixes_the_model():
    first, again, other = (task("Random", instance=i).unwrapped for i in (3, 3, 4))
    assert first.problem == again.problem and np.array_equal(first.arm_means, again.arm_means)
    assert first.problem.graph != other.problem.graph


def test_settings_shape_the_graph():
    tree = random_model(variables=12, density=0, confounding=0, domain_size=3)
    assert (len(tree.graph.directed), tree.graph.bidirected, tree.reward_values) == (11, (), (0, 0.5, 1))
    assert len(tree.graph.ancestors(["V12"])) == 12
    dense = random_model(variables=12, density=1, confounding=1).graph
    assert len(dense.directed) == 30 and len(dense.bidirected) >= 15
    with pytest.raises(UsageError, match="density"):
        random_model(density=2)


def test_means_match_brute_force():
    model = random_model(1, variables=4)
    for arm in model.problem().arms:
        assert model.means([arm])[0] == pytest.approx(brute_force_distribution(model, arm)[..., 1].sum())


@pytest.mark.parametrize(("settings", "instances"), RANDOM_INSTANCES)
def test_suite_is_what_its_rule_selects(settings, instances):
    def qualifies(instance):
        model = random_model(instance, **settings)
        arms = model.problem().arms
        if not 7 <= len(arms) <= 40 or len(set(map(tuple, arms))) < 2:
            return False
        second, best = np.sort(model.means(arms))[-2:]
        return best - second >= 0.02

    assert tuple(itertools.islice(filter(qualifies, range(100)), 5)) == instances


def test_suite_has_one_name():
    assert len(resolve_tasks(["random-suite"])) == 20
