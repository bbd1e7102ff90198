"""What the data say of each arm's mean. Only these names are public; docs/architecture.md has the rest."""

from causal_gym.inference.beliefs.base import Beliefs
from causal_gym.inference.beliefs.regression import Regression
from causal_gym.inference.shared import Inference

__all__ = ["Beliefs", "Inference", "Regression"]
