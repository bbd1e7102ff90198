"""The regression's mean over one or two ranges, for the figure."""

from typing import NamedTuple

from causal_gym._common import Floats
from causal_gym.models.discrete.problem import Intervention


class Surface(NamedTuple):
    """In the reward's units. The other factors are `held` at the best candidate's values.

    Attributes:
        grids: the values of each of the variables that are drawn.
        means, low, high: with an axis for each of those.
        knees: of those that act as doses do, the value past which the scale is logarithmic.
    """

    grids: dict[str, Floats]
    means: Floats
    low: Floats
    high: Floats
    held: Intervention
    knees: dict[str, float]
