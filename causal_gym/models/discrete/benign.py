"""The two instances of Bilodeau, Wang and Roy (2022): an action A with 20 values, a signal Z and a reward Y."""

import math

import numpy as np

from causal_gym._common import Floats
from causal_gym.models.discrete.mechanisms import Mechanism
from causal_gym.models.discrete.model import CausalModel

_ACTIONS = 20
BENIGN_GRAPH = "A -> Z; Z -> Y"


def benign_model(horizon: int) -> CausalModel:
    """Y depends on Z alone, with the gap that is hardest for UCB at this horizon."""
    gap = math.sqrt(_ACTIONS * math.log(horizon) / horizon)
    signals = np.where(np.arange(_ACTIONS) == _ACTIONS - 1, 0.0005, 0.9995)
    return _model(signals, _coin(("Z",), np.array([0.5 + gap, 0.5])))


def non_benign_model() -> CausalModel:
    """Z is good under the first ten actions and bad under the rest, so pooling by Z favours the wrong ten."""
    signals = np.repeat([3 / 4, 7 / 8], _ACTIONS // 2)
    pays = np.repeat([[1 / 12, 11 / 12], [5 / 6, 1 / 6]], _ACTIONS // 2, axis=0)
    return _model(signals, _coin(("A", "Z"), pays))


def _model(signals: Floats, reward: Mechanism) -> CausalModel:
    action = Mechanism(tuple(range(_ACTIONS)), (), np.full(_ACTIONS, 1 / _ACTIONS))
    return CausalModel({"A": action, "Z": _coin(("A",), signals), "Y": reward}, "Y", non_manipulable=("Z",))


def _coin(inputs: tuple[str, ...], heads: Floats) -> Mechanism:
    return Mechanism((0, 1), inputs, np.stack([1 - heads, heads], axis=-1))
