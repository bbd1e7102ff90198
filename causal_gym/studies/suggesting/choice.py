"""Which fit suits a trial."""

from causal_gym.inference.spreads import LEAST_ROWS
from causal_gym.studies.suggesting.analysis import Analysis
from causal_gym.studies.suggesting.by_averaging import ByAveraging
from causal_gym.studies.suggesting.by_blocks import ByBlocks
from causal_gym.studies.suggesting.by_graph import ByGraph
from causal_gym.studies.suggesting.by_regression import ByRegression
from causal_gym.studies.suggesting.candidates import MAX_CANDIDATES, Candidates, menu_of, pose
from causal_gym.studies.suggesting.learning import check_learnable
from causal_gym.studies.suggesting.request import Request
from causal_gym.studies.suggesting.runs import has_mediators
from causal_gym.tables.rows import Trial


def analyse(trial: Trial, request: Request) -> Analysis:
    """Under `auto`, a regression is for a *factorial*: arms that all set the same two or more variables."""
    if request.doubt:
        check_learnable(trial)
        return ByAveraging(trial, request, pose(trial, request))
    menu = menu_of(trial, request)
    has_factors = any(menu.sets)
    if has_factors and (request.fit == "regression" or trial.ranges):
        return ByRegression(trial, request, menu)
    is_factorial = len(menu.sets) == 1 and sum(len(trial.domains[name]) > 1 for name in menu.sets[0]) > 1
    if request.fit != "auto" or not is_factorial:
        return _by_cells(trial, request, pose(trial, request))
    if menu.size <= MAX_CANDIDATES and trial.rows:
        candidates = pose(trial, request)
        # Least squares counts the rows quickly. Only through a mediator can they be worth more than their number.
        counted = ByBlocks(trial, request, candidates)
        if _has_enough(counted) or has_mediators(trial, menu.sets):
            cells = counted if _needs_least_squares(trial) else ByGraph(trial, request, candidates)
            if _has_enough(counted) or _has_enough(cells):
                return cells
    return ByRegression(trial, request, menu)


def _by_cells(trial: Trial, request: Request, candidates: Candidates) -> Analysis:
    return (ByBlocks if _needs_least_squares(trial) else ByGraph)(trial, request, candidates)


def _needs_least_squares(trial: Trial) -> bool:
    """The graph's tables cannot hold every covariate, or rows past those that counts are written out as."""
    has_experiments = any(targets for targets, _ in trial.results.regimes.groups())
    return trial.is_thinned or (bool(trial.covariates) and has_experiments)


def _has_enough(analysis: Analysis) -> bool:
    return bool((analysis.worth()[: analysis.candidates.offered] >= LEAST_ROWS - 1e-6).all())
