"""The control for SCM-UCB and SCM-Hedge: their exploration, without their graph."""

from causal_gym._common import Floats, real_number
from causal_gym.agents.bandit import BanditAgent
from causal_gym.agents.causal.indices import PATIENCE, radii
from causal_gym.inference.beliefs.base import OwnBeliefs
from causal_gym.inference.beliefs.forms import own_beliefs
from causal_gym.inference.beliefs.own import PRIOR, OwnRewards
from causal_gym.models import Problem


class BlindUCB(BanditAgent):
    """Plays the largest upper bound on each arm's own rewards, with SCM-UCB's radius and prior.

    What it gains over Thompson sampling comes from exploring less. The graph's worth is the gain over this.

    Args:
        prior: imagined pulls of each arm, shared evenly between the reward's states. A numeric reward has none.
        patience: larger values explore less.
    """

    per_context = state_names = ("own",)

    def __init__(
        self,
        problem: Problem,
        *,
        seed: int | None = None,
        prior: float = PRIOR,
        patience: float = PATIENCE,
        use_context: bool = True,
    ) -> None:
        super().__init__(problem, seed=seed, use_context=use_context)
        self.prior = real_number("prior", prior, 0, strict=True)
        self.patience = real_number("patience", patience, 0, strict=True)
        self.own = own_beliefs(problem, self.prior)

    def choose(self) -> int:
        return self.best_of(self.indices())

    def indices(self) -> Floats:
        """Every arm's index for the next round."""
        return self._beliefs().bounds(radii(self, self.patience), self.pending)

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        self.own.add_pull(arm, values, reward)

    def _favourite(self) -> int:
        return self.named_by(self._beliefs().cautious_means())

    def _beliefs(self) -> OwnBeliefs:
        if isinstance(self.own, OwnRewards):  # the tallies are public, so a subclass may have changed them
            self.own.rows[:], self.own.sums[:] = self.pulls, self.reward_sums
        return self.own
