"""Means whose errors move together, as a fit leaves them, and what more rows would add."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtr, stdtrit

from causal_gym._common import Bools, Floats, Ints

DIGITS = 7  # of a standard deviation. Means that agree so far tie, whatever the rounding in other units
UNBOUNDED = 1e6  # standard deviations
_VAGUE = 1e4  # times a row's variance: that of a mean with no rows, and of a new block's effect
_BY_ARM = ("means", "noise", "freedom", "rows", "least_rows", "luck")


@dataclass(eq=False)
class Joint:
    """By arm, in units of about one standard deviation of the reward. Errors follow Student's t.

    Attributes:
        means: NaN where the rows leave it open.
        noise: the variance of one more row.
        freedom: of each arm's variance. If it `is_pooled`, they are all one estimate.
        rows: those that count for it alone.
        least_rows: that it needs before estimates steer anything.
        luck: its standard error if all arms had the same spread, where its mean has not been shrunk already.
        has_blocks: whether the coming rows will share an effect that is not known yet.
    """

    means: Floats
    covariance: Floats
    noise: Floats
    freedom: Floats
    is_pooled: bool
    rows: Floats
    least_rows: Floats
    luck: Floats
    has_blocks: bool
    _latest: tuple[Floats, Floats] | None = field(
        default=None, init=False
    )  # what `after` was last asked, and its state

    def of(self, arms: Ints) -> "Joint":
        by_arm = {name: getattr(self, name)[arms] for name in _BY_ARM}
        return replace(self, covariance=self.covariance[np.ix_(arms, arms)], **by_arm)

    def only(self, is_known: Bools) -> "Joint":
        """With the other arms left open."""
        means, covariance = np.where(is_known, self.means, np.nan), self.covariance * np.outer(is_known, is_known)
        return replace(self, means=means, covariance=covariance)

    def filled(self, other: "Joint") -> "Joint":
        """With the other's estimates where its own are open. Their errors are taken to be independent."""
        is_new = np.isnan(self.means) & ~np.isnan(other.means)
        by_arm = {name: np.where(is_new, getattr(other, name), getattr(self, name)) for name in _BY_ARM}
        covariance = self.covariance + other.covariance * np.outer(is_new, is_new)
        return replace(self, covariance=covariance, is_pooled=self.is_pooled and not is_new.any(), **by_arm)

    def contrasts(self, weights: Floats, level: float, unknown: Floats | None = None) -> tuple[Floats, Floats]:
        """For each row of weights on the arms: the weighted sum, and half the width of its interval.

        `unknown` says how much each mean holds of some things that the rows cannot tell. A sum is open unless they
        cancel in it, as they do in a main effect when blocks hide only an interaction.
        """
        is_open = np.isnan(self.means)
        needs_open = np.abs(weights) @ is_open > 0
        if unknown is not None:
            needs_open |= (np.abs(weights @ unknown) > 1e-6).any(axis=1)
        errors = np.sqrt(((weights @ self.covariance) * weights).sum(axis=1).clip(0))
        widths = errors * stdtrit(self.freedom_of(weights), (1 + level) / 2)
        return np.where(needs_open, np.nan, weights @ np.nan_to_num(self.means)), np.where(needs_open, np.inf, widths)

    def freedom_of(self, weights: Floats) -> Floats:
        """Of each weighted sum's variance, by Satterthwaite's rule."""
        if self.is_pooled:
            return np.full(len(weights), self.freedom.min())
        parts = weights**2 * np.diag(self.covariance)
        return np.asarray(np.maximum(parts.sum(axis=1) ** 2 / np.maximum(parts**2 @ (1 / self.freedom), 1e-300), 1))

    def bounds(self, radii: Floats, awaited: Floats) -> Floats:
        """As those of `Beliefs`. An arm that needs rows is all but unbounded until it has two."""
        rows = self.rows + awaited
        errors = np.sqrt(np.diag(self.after(awaited))[:-1].clip(0))
        widths = -errors * stdtrit(self.freedom + awaited, ndtr(-np.sqrt(2 * np.abs(radii))))
        widths = np.where(rows < np.minimum(self.least_rows, 2), UNBOUNDED / (1 + rows), widths)
        return np.asarray((np.nan_to_num(self.means) + np.sign(radii) * widths).round(DIGITS))

    def draw(self, rng: np.random.Generator) -> Floats:
        strengths, directions = np.linalg.eigh(self.after(np.zeros(len(self.means)))[:-1, :-1])
        root = directions * np.sqrt(strengths.clip(0)) @ directions.T
        return np.asarray(np.nan_to_num(self.means) + root @ rng.standard_normal(len(strengths)))

    def after(self, awaited: Floats) -> Floats:
        """The covariance once these rows are in. Its last row and column are for the effect of their block.

        The next call may change the array, since a batch asks again after each choice and starts from there.
        """
        if self._latest is None or (self._latest[0] > awaited).any():
            vague = _VAGUE * self.noise.max() * np.append(np.isnan(self.means), self.has_blocks)
            self._latest = np.zeros(len(awaited)), np.pad(self.covariance, (0, 1)) + np.diag(vague)
        counted, covariance = self._latest
        for arm in np.flatnonzero(awaited > counted):
            links = covariance[arm] + covariance[-1]
            covariance -= np.outer(links, links / (links[arm] + links[-1] + self.noise[arm] / (awaited - counted)[arm]))
        counted[:] = awaited
        return covariance
