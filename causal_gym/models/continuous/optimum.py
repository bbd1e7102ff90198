"""The best values for a set of variables, by a search over the model's means. It may miss a narrow peak."""

import itertools
from typing import NamedTuple

import numpy as np

from causal_gym._common import Floats
from causal_gym.models.continuous.model import POINTS, ContinuousModel
from causal_gym.models.continuous.problem import Targets, ends_of

_ROUGH = 256  # points of the noise, until the last climb
_SPREAD, _STARTS, _LINE, _SWEEPS = 1024, 4, 65, 3
_STEP = 1e-6


class Optimum(NamedTuple):
    intervention: dict[str, float]
    mean: float
    error: float  # the standard error of that mean


def optimum_of(model: ContinuousModel, arm: Targets) -> Optimum:
    """From the best of many points, along each variable's whole range in turn, and then up the slope."""
    from scipy import optimize  # slow to import
    from scipy.stats import qmc

    columns = list(map(model.variables.index, arm))
    lows, highs = ends_of(arm, model.ranges)

    def settings_of(shares: Floats) -> Floats:
        settings = np.full((len(shares), len(model.variables)), np.nan)
        settings[:, columns] = (lows + shares * (highs - lows)).clip(lows, highs)
        return settings

    def means(shares: Floats, points: int = _ROUGH) -> Floats:
        return model.means_at(settings_of(shares), points)

    def loss_and_slopes(shares: Floats) -> tuple[float, Floats]:
        ups, downs = ((shares + side * _STEP * np.eye(len(arm))).clip(0, 1) for side in (1, -1))
        losses = -means(np.vstack([shares, ups, downs]), POINTS) / unit
        return losses[0], np.subtract(*losses[1:].reshape(2, -1)) / (ups - downs).diagonal()

    best = np.zeros((1, len(arm)))
    if arm:
        corners = itertools.islice(itertools.product((0, 1), repeat=len(arm)), _SPREAD)
        spread = np.vstack([qmc.Sobol(len(arm), scramble=False).random(_SPREAD * 2 ** min(len(arm) - 1, 2)), *corners])
        paid = means(spread)
        starts, unit = spread[np.argsort(-paid, kind="stable")[:_STARTS]], paid.std() or 1.0
        for start, _, axis in itertools.product(starts, range(_SWEEPS), range(len(arm))):
            line = np.tile(start, (_LINE + 1, 1))
            line[1:, axis] = np.linspace(0, 1, _LINE)
            start[:] = line[means(line).argmax()]
        settings = {"jac": True, "bounds": [(0, 1)] * len(arm), "options": {"ftol": 1e-14, "gtol": 1e-9}}
        tops = np.array(
            [optimize.minimize(loss_and_slopes, start, **settings).x for start in np.unique(starts, axis=0)]
        )
        best = tops[[means(tops, POINTS).argmax()]]
    (values,), (mean,), (error,) = settings_of(best), means(best, POINTS), model.errors_at(settings_of(best))
    return Optimum(dict(zip(arm, values[columns].tolist())), float(mean), float(error))
