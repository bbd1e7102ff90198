"""A mean for each candidate, adjusted for the covariates by least squares."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from causal_gym._common import Floats
from causal_gym.inference.beliefs.base import Estimates
from causal_gym.inference.joint import Joint
from causal_gym.models.discrete.problem import arm_label
from causal_gym.studies.suggesting.by_fit import ByFit
from causal_gym.studies.suggesting.by_graph import ByGraph
from causal_gym.studies.suggesting.candidates import Candidates
from causal_gym.studies.suggesting.request import Request
from causal_gym.studies.suggesting.runs import has_mediators
from causal_gym.tables.rows import Trial

_NAMED = 3


class ByBlocks(ByFit):
    """It never adjusts for a mediator. One serves only for an arm that has no rows, by the graph's tables."""

    def __init__(self, trial: Trial, request: Request, candidates: Candidates) -> None:
        super().__init__(trial, request, candidates.sets)
        self.candidates = candidates
        shared = self._by_cells(self._counted) if self._borrows_rows else self._own
        by_graph = shared.joint if shared.confounded.any() else self._with_tables(self._with_own(shared.joint))
        self._adjusted = shared if self.trusts_graph else self._own
        self._settle(by_graph, by_graph if self.trusts_graph else self._own.joint)

    def contrasts(self, weights: Floats) -> Estimates:
        if not self._adjusted.confounded.any():
            return super().contrasts(weights)
        return self._intervals(*self._adjusted.whole.contrasts(weights, self.request.level, self._adjusted.unknown))

    def warnings(self) -> Iterator[str]:
        arms, names = self.candidates.problem.arms, " and ".join(self.adjusted_for())
        if apart := [arm_label(arms[arm]) for arm in np.flatnonzero(self._adjusted.confounded)]:
            yield confounding(apart, names)
        if self._adjusted.is_by_block:
            yield (
                f"the differences between the candidates change with {names}. The estimates, their intervals and any "
                f"verdict are for the mix that the log has, and may not hold for another {names}"
            )
        elif self._adjusted.interacts:
            yield (
                f"the differences between the candidates change with {names}, and not every candidate has rows for "
                "each. The estimates lean on those in which the candidates were compared most. To get advice for "
                "each, give --context"
            )

    def _with_tables(self, joint: Joint) -> Joint:
        trial, units = self.trial, self.units
        is_sound = not any(each.is_hidden for each in trial.covariates)  # the tables could not adjust for those
        if not (np.isnan(joint.means).any() and is_sound and has_mediators(trial, self.candidates.sets)):
            return joint
        tables = ByGraph(trial, self.request, self.candidates)
        means, low, high = (tables.units.in_own_units(np.array(tables.by_graph[:3])) - units.offset) / units.factor
        is_told = tables.by_graph.identified & np.isfinite(high)
        errors = np.subtract(high, low, out=np.zeros(len(low)), where=is_told) / 2 / ndtri((1 + self.request.level) / 2)
        told = {"means": np.where(is_told, means, np.nan), "covariance": np.diag(errors**2), "luck": errors}
        return joint.filled(replace(joint, freedom=np.full(len(means), max(trial.rows - 1, 1)), **told))


def confounding(labels: Sequence[str], covariates: str) -> str:
    named = ", ".join(labels[:_NAMED]) + (f" and {len(labels) - _NAMED:,} more" if len(labels) > _NAMED else "")
    return (
        f"{named} {'is' if len(labels) == 1 else 'are'} wholly confounded with {covariates}: no row compares "
        f"{'it' if len(labels) == 1 else 'them'} with the other candidates at the same {covariates}. Run them together"
    )
