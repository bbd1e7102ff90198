"""What the data say of each arm's mean. Only these names are public; docs/architecture.md has the rest."""

from typing import TYPE_CHECKING

from causal_gym._lazy import importing_later

if TYPE_CHECKING:
    from causal_gym.inference.beliefs.base import Beliefs
    from causal_gym.inference.beliefs.regression import Regression
    from causal_gym.inference.shared import Inference

__all__ = ["Beliefs", "Inference", "Regression"]

__getattr__, __dir__ = importing_later(
    __name__, Beliefs="beliefs.base", Regression="beliefs.regression", Inference="shared"
)
