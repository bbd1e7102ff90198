"""The likelihood that lets arms share their data. Only `Inference` is public; docs/architecture.md has the rest."""

from causal_gym.inference.shared import Inference

__all__ = ["Inference"]
