"""Hypothesis-tested adaptive causal UCB (Bilodeau, Wang and Roy, 2022), with the constants of the authors' code."""

import math
from typing import Any

from causal_gym.agents.bandit import BanditAgent
from causal_gym.agents.causal.c_ucb import CUCB


class HACUCB(CUCB):
    """Pulls each of K arms round(sqrt(T) / K + 1) times, plays `CUCB` while it agrees with UCB, then UCB for good.

    With b the bonus, they agree while every arm's UCB index less its C-UCB index lies between
    -2 sum of P(z | arm) b(z) and 2 b(arm).

    Attributes:
        trusts_graph: False once they have disagreed.
    """

    trusts_graph = True
    state_names = ("trusts_graph",)
    told_by_context = False

    def _check_problem(self) -> None:
        self._refuse_numeric()
        self._refuse_context()

    def choose(self) -> int:
        asked = self.pulls + self.pending
        if asked.min() < round(math.sqrt(self.horizon) / len(asked) + 1):
            return self.best_of(-asked)
        own, causal = self.upper_bounds(self.reward_sums, self.pulls), self.causal_indices()
        least, most = -2 * self.parent_distributions @ self.bonus(self.visits), 2 * self.bonus(self.pulls)
        if ((own - causal < least) | (own - causal > most)).any():
            self.trusts_graph = False
        # Ties drawn afresh would spread the pulls over like arms, and leave each too few for the test.
        return self.named_by(causal if self.trusts_graph else own)

    def _favourite(self) -> int:
        return super()._favourite() if self.trusts_graph else BanditAgent._favourite(self)

    def behaviour_version(self) -> int:
        """Version 1 opened as if there were always 20 arms."""
        return 1 if len(self.pulls) == 20 else 2

    def run_diagnostics(self) -> dict[str, Any]:
        reason = "" if self.trusts_graph else "an arm's UCB and C-UCB indices disagreed"
        return {"trusts_graph": self.trusts_graph, "distrust_reason": reason}
