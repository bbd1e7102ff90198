"""SCM-Learn: Thompson sampling over graphs, with a told graph as the prior or with none."""

import numpy as np

from causal_gym._common import Log, Outcomes, real_number
from causal_gym.agents.causal.observing import ObservingAgent
from causal_gym.graphs import CausalGraph
from causal_gym.inference.beliefs.averaged import DOUBT, Averaged
from causal_gym.models import Problem
from causal_gym.models.discrete.problem import FREE

_KEPT = 4  # models
_EXPLORING = 0.2  # the share of rounds that go by the newest model alone
_REUSE = 0.005  # a model serves for this share of the pulls so far
_WATCHING, _WATCHED = 0.3, 200
_TIE = 1e-12


class SCMLearn(ObservingAgent):
    """Draws graphs and their probability tables from the posterior, and keeps the last four such models.

    In one round of five it plays the best arm of the newest model, and otherwise the best on average in all four.
    That is the epsilon-exploring Thompson sampling of Jin et al. (2023).

    A variable that is set shows nothing of its causes. So until 200 rows have left it alone, an arm that sets it loses
    0.3 (1 / sqrt(n + 1) - 1 / sqrt(200)), where n rows have. After that, a variable that seems not to matter is set at
    random, which tests that for free.

    Args:
        doubt: the prior chance that a variable's causes are not as the graph tells. With 1, or with no graph, it
            learns from the data alone.
    """

    state_names = ("beliefs", "_models", "_uses_left")
    _rebuilt = ("beliefs",)

    def __init__(
        self, problem: Problem, *, seed: int | None = None, doubt: float = DOUBT, use_context: bool = True
    ) -> None:
        super().__init__(problem, seed=seed, use_context=use_context)
        self.doubt = real_number("doubt", doubt, 0, 1)
        self.beliefs = self.make_beliefs(self._learnt)
        # Where all arms set equally many variables, a charge would only turn it from those that matter.
        self._charged = (self._learnt.arm_values != FREE) * float(np.ptp(self.beliefs.set_counts) > 0)
        self._models = np.zeros((_KEPT, len(self.pulls)))  # each arm's mean in each, the newest last
        self._uses_left = -1  # of the newest model. Below 0, all of them are out of date

    def make_beliefs(self, problem: Problem) -> Averaged:
        return Averaged(problem, self.doubt, self._entropy, is_cautious=False)

    def choose(self) -> int:
        if self._uses_left <= 0 or self._awaited:
            for _ in range(_KEPT if self._uses_left < 0 else 1):
                self._models = np.vstack([self._models[1:], self.beliefs.draw(self.rng)])
            self._uses_left = 1 + int(_REUSE * self.rounds)
        self._uses_left -= 1
        means = self._models[-1] if self.rng.random() < _EXPLORING else self._models.mean(axis=0)
        charges = _WATCHING * np.maximum((self.beliefs.times_left_alone + 1) ** -0.5 - _WATCHED**-0.5, 0)
        return self.best_of(means - self._charged @ charges, _TIE)

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        super().learn(arm, values, reward)
        self.beliefs.add_pull(arm, values, reward)

    def learn_log(self, log: Log, outcomes: Outcomes) -> None:
        super().learn_log(log, outcomes)
        self.beliefs.add_log(log)
        self._uses_left = -1

    def learned_graph(self) -> CausalGraph:
        """The edges and hidden causes that are more likely than not. Asking changes nothing."""
        return self.beliefs.links().graph()

    def _favourite(self) -> int:
        return self.named_by(self.beliefs.cautious_means())
