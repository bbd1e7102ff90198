"""The control for SCM-UCB and SCM-Hedge: their exploration, without their graph."""

from causal_gym._common import Floats, real_number
from causal_gym.agents.bandit import BanditAgent
from causal_gym.agents.causal.optimistic import PATIENCE, PRIOR, radii, tempered
from causal_gym.inference.kl import kl_bounds
from causal_gym.models import Problem


class BlindUCB(BanditAgent):
    """Plays the largest KL index of each arm's own rewards, with SCM-UCB's radius and prior.

    What it gains over Thompson sampling comes from exploring less. The graph's worth is the gain over this.

    Args:
        prior: imagined pulls of each arm, shared evenly between the reward's states.
        patience: larger values explore less.
    """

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

    def choose(self) -> int:
        return self.best_of(self.indices())

    def indices(self) -> Floats:
        """Every arm's index for the next round."""
        sums, pulls = tempered(self, self.reward_sums, self.pulls, self.prior)
        return kl_bounds(sums, pulls, radii(self.pulls + self.pending, self.rounds + 1, self.patience))
