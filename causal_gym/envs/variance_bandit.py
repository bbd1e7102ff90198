"""The variance bandit as a Gymnasium environment."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from causal_gym._common import Floats, real_number, whole_number
from causal_gym.errors import UsageError, unknown
from causal_gym.graphs.designs import MAX_DESIGNS, find_designs
from causal_gym.models.frozen import FrozenDict
from causal_gym.models.variance.paths import MEDIATOR_LAW, PathModel
from causal_gym.models.variance.problem import VarianceProblem

MAX_BATCH = 1_000_000
_COSTS = {"V": 1.0, "Z": 2.0, "W": 5.0}
_BUDGET_ROWS = 200_000
_BOUND = 1000.0  # hundreds of standard deviations: finite, as harnesses want, and never reached

Observation = dict[str, Any]


class VarianceBanditEnv(gym.Env[Observation, Any]):
    """Buy observational rows, then name the design with the least cost times asymptotic variance.

    After Malek and Chiappa (NeurIPS 2021). The K designs are the graph's minimal adjustment sets, which take
    V_i or Z_i from each path, and the front door through W. All identify the same effect, which is 1.

    ## Action space
    `Discrete(2K)`: action k buys a batch for design k, and K + k stops and names design k.

    With `unions=True`, `MultiDiscrete([K + 1] + [2] * K)`. A first entry of 0 buys one batch of the flagged
    designs' covariates, each paid once, and k + 1 names design k. A purchase with no flag buys nothing and
    is charged as the cheapest design, so that every episode ends.

    ## Observation space
    A `Dict`: `covariates` (batch by covariate, 0 where not bought), `observed` (which were bought), and the
    batch's `treatment` and `outcome`. It is all zeros after a reset and after a step that buys nothing.

    ## Rewards
    Minus the cost paid. On naming a design, minus `budget * (J / least J - 1)`, where J is cost times
    variance: what it would waste in a main study that costs the whole budget with the best design.

    ## Info
    `cost` (float) and `rows` (int) of this step, and `excess` (float): J less the least J, at the end.

    ## Episode end
    Naming terminates. A purchase that the budget cannot cover truncates, and is rewarded as naming the worst.

    ## Arguments
    - `costs`: per row, by letter or by variable, as in `{"W": 1, "Z2": 3}`. Default: V 1, Z 2, W 5.
    - `row_cost`: per row, besides the covariates. Default 0.
    - `batch_size`: default 500.
    - `budget`: default, the cost of 200,000 rows of every design.
    - `unions`: see the action space.
    - `render_mode`: `"ansi"`.

    ## Attributes
    `problem` is all that an agent may know. `model`, `arm_variances` and `arm_costs` are the truth.

    ## Version history
    - v0: first version.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        model: PathModel,
        *,
        costs: Mapping[str, float] | None = None,
        row_cost: float = 0.0,
        batch_size: int = 500,
        budget: float | None = None,
        unions: bool = False,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, "ansi"):
            raise UsageError(unknown("render mode", render_mode, ["ansi"]))
        if not isinstance(unions, bool):
            raise UsageError(f"unions must be true or false, not {unions!r}")
        self.render_mode = render_mode
        self.model = model
        prices, row_cost = (
            _prices(model.covariates, {} if costs is None else costs),
            real_number("row_cost", row_cost, 0),
        )
        designs = find_designs(model.graph, "X", "Y", predictors=False, max_designs=MAX_DESIGNS).designs
        self.arm_costs: Floats = np.array([row_cost + sum(prices[v] for v in design.covariates) for design in designs])
        if not self.arm_costs.all():
            raise UsageError(f"{designs[self.arm_costs.argmin()]} would cost nothing: set row_cost, or raise a cost")
        self.arm_variances: Floats = model.variances()
        self.problem = VarianceProblem(
            graph=model.graph,
            treatment="X",
            outcome="Y",
            costs=prices,
            levels=FrozenDict(W=MEDIATOR_LAW.shape[1]),
            designs=designs,
            row_cost=row_cost,
            batch_size=whole_number("batch_size", batch_size, 2, MAX_BATCH),
            budget=real_number(
                "budget", _BUDGET_ROWS * self.arm_costs.sum() if budget is None else budget, 0, strict=True
            ),
            unions=unions,
        )
        count = len(designs)
        self.action_space = (
            gym.spaces.MultiDiscrete([count + 1] + [2] * count) if unions else gym.spaces.Discrete(2 * count)
        )
        self._spaces: dict[str, gym.Space[Any]] = {
            "covariates": gym.spaces.Box(-_BOUND, _BOUND, (self.problem.batch_size, len(prices))),
            "observed": gym.spaces.MultiBinary(len(prices)),
            "outcome": gym.spaces.Box(-_BOUND, _BOUND, (self.problem.batch_size,)),
            "treatment": gym.spaces.MultiBinary(self.problem.batch_size),
        }
        self.observation_space = gym.spaces.Dict(self._spaces)
        self._spent, self._last = 0.0, "nothing bought"

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._spent, self._last = 0.0, "nothing bought"
        return self._nothing(), _info()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        problem = self.problem
        bought, named = problem.decode(action)
        price = problem.batch_size * float(problem.cost_per_row(bought) if bought else self.arm_costs.min())
        if named is not None or self._spent + price > problem.budget:
            products = self.arm_costs * self.arm_variances
            excess = float((products.max() if named is None else products[named]) - products.min())
            self._last = "out of budget" if named is None else f"named: {problem.designs[named]}"
            reward = -problem.budget * excess / float(products.min())
            return self._nothing(), reward, named is not None, named is None, _info(excess=excess)
        self._spent += price
        names = problem.union(bought)
        self._last = f"bought {{{', '.join(names)}}}"
        if not bought:
            return self._nothing(), -price, False, False, _info(price)
        covariates, treatment, outcome = self.model.draw(problem.batch_size, self.np_random)
        observed = np.array([name in names for name in problem.covariates], np.int8)
        observation = {
            "covariates": np.where(observed, covariates, 0).astype(np.float32),
            "observed": observed,
            "outcome": outcome.astype(np.float32),
            "treatment": treatment.astype(np.int8),
        }
        return observation, -price, False, False, _info(price, problem.batch_size)

    def render(self) -> Any:
        return f"{self._last}; spent {self._spent:,.0f} of {self.problem.budget:,.0f}" if self.render_mode else None

    def _nothing(self) -> Observation:
        return {name: np.zeros(space.shape or (), space.dtype) for name, space in self._spaces.items()}


def _info(cost: float = 0.0, rows: int = 0, excess: float = 0.0) -> dict[str, Any]:
    return {"cost": cost, "rows": rows, "excess": excess}


def _prices(covariates: tuple[str, ...], costs: Mapping[str, float]) -> FrozenDict[float]:
    if not isinstance(costs, Mapping):
        raise UsageError(f'costs must be a mapping such as {{"W": 1, "Z2": 3}}, not {costs!r}')
    for name in costs:
        if name not in covariates and name not in _COSTS:
            raise UsageError(f"costs: {unknown('covariate', name, [*_COSTS, *covariates])}")
    given = {name: costs.get(name, costs.get(name[0], _COSTS[name[0]])) for name in covariates}
    return FrozenDict({name: real_number(f"the cost of {name}", cost, 0) for name, cost in given.items()})
