"""CS-LUCB: Algorithm 1 of Malek and Chiappa (NeurIPS 2021)."""

from causal_gym.agents.variance.base import VarianceAgent


class CSLUCB(VarianceAgent):
    """Buys for the leader and for its challenger, until upper(leader) <= lower(challenger) + epsilon.

    The authors subtract epsilon, which makes a larger tolerance harder to meet and never stops on a tie.
    """

    def next_round(self) -> list[int]:
        challenger = self.challenger()
        return [] if challenger is None else sorted([self.leader, challenger])
