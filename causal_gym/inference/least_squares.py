"""A mean for each cell of an experiment, adjusted for blocks and measurements by least squares."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import fdtrc

from causal_gym._common import Bools, Floats, Ints, distinct_rows
from causal_gym.inference.joint import Joint
from causal_gym.inference.spreads import ENOUGH_ROWS, LEAST_ROWS, WELL_FILLED, are_unequal

_ADDITIVE = 0.01  # the level of the test that blocks only add to the cells' means
_ROUNDING = 1e-10


class Runs(NamedTuple):
    """By row: its reward, how many rows it stands for, the positions of its blocks, and its measurements."""

    rewards: Floats
    weights: Floats
    blocks: Ints
    measures: Floats

    @classmethod
    def plain(cls, rewards: Floats) -> "Runs":
        return cls(rewards, np.ones(len(rewards)), np.zeros((len(rewards), 0), np.int64), np.zeros((len(rewards), 0)))

    def take(self, rows: Bools | Ints) -> "Runs":
        return Runs._make(by_row[rows] for by_row in self)

    def covariates(self) -> Any:
        """A sparse matrix, with a column for each block and each measurement."""
        return sparse.hstack([*map(indicators, self.blocks.T), sparse.csr_array(self.measures)], format="csr")


def indicators(codes: Ints, count: int | None = None) -> Any:
    """A sparse matrix with a 1 in each row, in the column of its code."""
    shape = len(codes), int(codes.max(initial=-1)) + 1 if count is None else count
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape=shape)


class WithinCells:
    """The fit of reward = its cell's level + slopes * covariates. The slopes come from within the cells alone.

    Attributes:
        rows, means, centres: by cell, its rows, and their mean reward and covariates.
        unknown: the directions in which the rows say nothing of the slopes.
        freedom: of the residuals.
    """

    def __init__(self, runs: Runs, cells: Ints, count: int) -> None:
        self.runs, self.cells, self._covariates = runs, cells, runs.covariates()
        self._members = indicators(cells, count).T.tocsr()
        self.rows: Floats = self._members @ runs.weights
        self._shares = runs.weights / self.rows[cells]
        self.means: Floats = self._members @ (self._shares * runs.rewards)
        self.centres = self._members @ _scaled(self._shares, self._covariates)

        sizes = np.sqrt(np.maximum(self._covariates.power(2).T @ runs.weights, _ROUNDING))
        strengths, directions = np.linalg.eigh(self._scatter(runs.weights) / np.outer(sizes, sizes))
        is_known, directions = strengths > _ROUNDING, directions / sizes[:, None]
        self._inverse = directions[:, is_known] / strengths[is_known] @ directions[:, is_known].T
        self.unknown = directions[:, ~is_known] / np.abs(directions[:, ~is_known]).max(axis=0, initial=0)

        within = runs.rewards - self.means[cells]
        self.slopes: Floats = self._inverse @ (self._covariates.T @ (runs.weights * within))
        self.residuals: Floats = within - self._covariates @ self.slopes + (self.centres @ self.slopes)[cells]
        self.freedom = float(self.rows.sum() - np.count_nonzero(self.rows) - is_known.sum())

    @classmethod
    def overall(cls, runs: Runs) -> "WithinCells":
        """With all rows in one cell, so by the covariates alone."""
        return cls(runs, np.zeros(len(runs.rewards), np.int64), 1)

    @cached_property
    def scatters(self) -> Floats:
        """By cell, the sum of the squared residuals."""
        return np.asarray(self._members @ (self.runs.weights * self.residuals**2))

    @cached_property
    def freedoms(self) -> Floats:
        """By cell, its share of `freedom`."""
        spare: Floats = np.maximum(self.rows - 1, 0)
        return spare * self.freedom / max(float(spare.sum()), 1.0)

    def covariance(self, mixes: Any, offsets: Floats, variances: Floats) -> Floats:
        """Of `mixes @ means - offsets @ slopes`, if the rows have these variances."""
        amounts, pulls = self.runs.weights * variances, offsets @ self._inverse
        by_cell = self._members @ (self._shares * variances)
        rows = np.maximum(self.rows, 1)
        leaning = self._members @ _scaled(self._shares * variances, self._covariates) - _scaled(by_cell, self.centres)
        shared = (mixes @ leaning) @ pulls.T
        own = (mixes @ _scaled(by_cell / rows, mixes.T)).toarray()
        return np.asarray(own + pulls @ self._scatter(amounts) @ pulls.T - shared - shared.T)

    def _scatter(self, amounts: Floats) -> Floats:
        """Of the covariates around their cells' centres, with these weights."""
        weighted = _scaled(amounts, self._covariates)
        crossed = (self.centres.T @ (self._members @ weighted)).toarray()
        central = (self.centres.T @ _scaled(self._members @ amounts, self.centres)).toarray()
        return np.asarray((self._covariates.T @ weighted).toarray() - crossed - crossed.T + central)


class Adjusted(NamedTuple):
    """The means, and what should be said of them.

    Attributes:
        confounded: the cells that have rows, but no comparison with the others that the covariates leave standing.
        interacts: whether the blocks clearly do not just add.
        is_by_block: whether each mean is then the average of those in the blocks. Holes in that table prevent it.
        whole: `joint` with the confounded cells too. Only contrasts that cancel their `unknown` parts mean anything.
    """

    joint: Joint
    confounded: Bools
    interacts: bool
    is_by_block: bool
    whole: Joint
    unknown: Floats


def adjusted_means(runs: Runs, cells: Ints, count: int, step: float = 0.0) -> Adjusted:
    """Each cell's mean, over the covariates as the rows have them. Rewards must have about a variance of 1.

    Blocks add, unless the rows show that they do not and every cell has rows in every block. Then each cell's mean is
    the average of its means in the blocks. `step` is the gap between the reward's values, if it has only two.
    """
    fit = WithinCells(runs, cells, count)
    mixes, interacts, is_by_block = sparse.eye_array(count, format="csr"), False, False
    if runs.blocks.shape[1] and len(cells):
        strata = distinct_rows(runs.blocks)[1]
        first, entries = distinct_rows(np.column_stack([cells, strata]))
        table = WithinCells(runs._replace(blocks=runs.blocks[:, :0]), entries, len(first))
        interacts = _fits_better(table, fit)
        if is_by_block := bool(interacts and len(first) == np.count_nonzero(fit.rows) * (strata.max() + 1)):
            shares = np.bincount(strata, runs.weights) / runs.weights.sum()
            fit, mixes = table, _scaled(shares[strata[first]], indicators(cells[first], count)).T

    rows = np.bincount(cells, runs.weights, count).astype(float)
    centres = (mixes @ fit.centres).toarray()
    is_known = _largest_comparable(centres @ fit.unknown, rows)
    offsets = (centres - np.average(centres, axis=0, weights=rows * is_known + 1e-300)) * (rows > 0)[:, None]
    variances, freedoms, is_pooled = _variances(fit, step)
    parts = _scaled(1 / np.maximum(fit.rows, 1), mixes.power(2).T).T  # by cell and entry, over the entry's variance
    by_entry = np.bincount(fit.cells, runs.weights * variances, len(fit.rows)) / np.maximum(fit.rows, 1)
    freedom = (parts @ by_entry) ** 2 / np.maximum(parts.power(2) @ (by_entry**2 / freedoms), 1e-300)
    usual = np.average(variances, weights=runs.weights) if len(cells) else 1.0
    alike = fit.covariance(mixes, offsets, np.full(len(cells), usual))
    is_flat = (rows > 1) & (np.bincount(cells, np.abs(runs.rewards - fit.means[fit.cells]), count) < _ROUNDING)
    whole = Joint(
        means=np.where(rows > 0, mixes @ fit.means - offsets @ fit.slopes, np.nan),
        covariance=alike if is_pooled else fit.covariance(mixes, offsets, variances),
        noise=np.where(is_known, mixes @ by_entry, usual),
        freedom=np.full(count, freedoms.max(initial=1)) if is_pooled else np.maximum(freedom, 1),
        is_pooled=is_pooled,
        rows=rows * is_known,
        least_rows=np.where(is_flat & (not step), ENOUGH_ROWS, LEAST_ROWS),
        luck=np.sqrt(np.diag(alike).clip(0)),
        has_blocks=bool(runs.blocks.shape[1]),
    )
    return Adjusted(whole.only(is_known), (rows > 0) & ~is_known, interacts, is_by_block, whole, offsets @ fit.unknown)


def _fits_better(full: WithinCells, plain: WithinCells) -> bool:
    """The F test."""
    extra, left = plain.freedom - full.freedom, full.scatters.sum()
    if min(extra, full.freedom) < 1 or plain.scatters.sum() - left < _ROUNDING:
        return False
    ratio = (plain.scatters.sum() - left) / extra / max(left / full.freedom, _ROUNDING)
    return bool(fdtrc(extra, full.freedom, ratio) < _ADDITIVE)


def _largest_comparable(unknown_parts: Floats, rows: Floats) -> Bools:
    """Two cells can be compared if what is unknown of the slopes moves both alike."""
    marks = unknown_parts @ np.random.default_rng(0).uniform(1, 2, unknown_parts.shape[1])
    are_alike = (np.abs(marks - marks[:, None]) < 1e-6) & (rows > 0) & (rows > 0)[:, None]
    return np.asarray(are_alike[np.lexsort([-(are_alike @ rows), -are_alike.sum(axis=1)])[0]])


def _variances(fit: WithinCells, step: float) -> tuple[Floats, Floats, bool]:
    """Each row's variance, each cell's degrees of freedom for that, and whether all share one estimate."""
    rows, freedoms = fit.rows[fit.cells], np.maximum(fit.freedoms, 1)
    if fit.freedom < 1 or (fit.scatters.sum() < _ROUNDING and not step):
        # The variance of all rows then stands in, which errs on the large side.
        return np.ones(len(rows)), np.full(len(fit.rows), max(fit.rows.sum() - 1, 1)), True
    if step:  # the variance follows the chance of paying. Two imagined rows of each value keep it from 0
        own = fit.residuals**2 * fit.rows.sum() / fit.freedom
        return (rows * own + step**2) / (rows + 4), freedoms + 4, False
    own, varies = fit.scatters / freedoms, (fit.scatters > _ROUNDING) & (fit.freedoms >= 1)
    if not are_unequal(own[varies], fit.rows[varies] - 1):
        return np.full(len(rows), fit.scatters.sum() / fit.freedom), np.full(len(fit.rows), fit.freedom), True
    # Through the blocks' estimates, each cell's residuals hold some of the others' noise. This takes that back out.
    lost = 1 - fit.freedom / np.maximum(fit.rows - 1, 0).sum()
    if lost < 0.5:
        own = np.maximum(own, ((1 - lost) * own - lost * fit.scatters.sum() / fit.freedom) / (1 - 2 * lost))
    # A cell whose rows are nearly all equal has yet to show its spread, so it borrows the largest.
    first = distinct_rows(np.column_stack([fit.cells, np.unique(fit.runs.rewards, return_inverse=True)[1]]))
    commonest = np.zeros(len(own))
    np.maximum.at(commonest, fit.cells[first[0]], np.bincount(first[1], fit.runs.weights))
    unusual = fit.rows - commonest
    has_own, largest = varies & (unusual >= np.minimum(WELL_FILLED, fit.rows / 2)), np.argmax(own * varies)
    return np.where(has_own, own, own[largest])[fit.cells], np.where(has_own, freedoms, freedoms[largest]), False


def _scaled(factors: Floats, matrix: Any) -> Any:
    """Each row of a sparse matrix times its factor."""
    matrix = matrix.tocsr(copy=True)
    matrix.data *= np.repeat(factors, np.diff(matrix.indptr))
    return matrix
