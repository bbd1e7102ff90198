"""Adjusted means and their errors, against statsmodels and closed forms."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from causal_gym.inference.least_squares import Runs, WithinCells, adjusted_means, indicators


def unbalanced(seed, rows=60):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: rng.integers(count, size=rows) for name, count in (("arm", 4), ("a", 5), ("b", 3))})
    frame["x"], frame["n"] = rng.normal(size=rows), rng.integers(1, 4, rows)
    return frame.assign(y=(frame["arm"] + frame["a"] - frame["b"] + frame["x"] + rng.uniform(-1, 1, rows)) / 2)


def runs_of(frame, weights=None):
    weights = np.ones(len(frame)) if weights is None else weights.to_numpy(float)
    return Runs(frame["y"].to_numpy(), weights, frame[["a", "b"]].to_numpy(), frame[["x"]].to_numpy())


@pytest.mark.parametrize("seed", range(3))
def test_means_and_covariances_are_those_of_least_squares(seed):
    frame = unbalanced(seed)
    joint = adjusted_means(runs_of(frame), frame["arm"].to_numpy(), 5).joint
    fit = smf.ols("y ~ 0 + C(arm) + C(a) + C(b) + x", frame).fit()
    averaged = np.hstack([np.eye(4), np.tile(fit.model.exog[:, 4:].mean(axis=0), (4, 1))])
    np.testing.assert_allclose(joint.means[:4], averaged @ fit.params)
    np.testing.assert_allclose(joint.covariance[:4, :4], averaged @ fit.cov_params().to_numpy() @ averaged.T)
    assert np.isnan(joint.means[4]) and joint.freedom[0] == fit.df_resid


def test_a_weight_is_so_many_rows():
    frame = unbalanced(0)
    long = frame.loc[frame.index.repeat(frame["n"])]
    short = adjusted_means(runs_of(frame, frame["n"]), frame["arm"].to_numpy(), 4).joint
    whole = adjusted_means(runs_of(long), long["arm"].to_numpy(), 4).joint
    for name in ("means", "covariance", "freedom", "rows"):
        np.testing.assert_allclose(getattr(short, name), getattr(whole, name))


def test_unequal_variances_give_the_sandwich():
    frame = unbalanced(1)
    runs, variances = runs_of(frame), np.random.default_rng(0).uniform(0.1, 5, len(frame))
    fit, covariates = WithinCells(runs, frame["arm"].to_numpy(), 4), runs.covariates().toarray()
    solver = np.linalg.pinv(np.hstack([np.eye(4)[frame["arm"]], covariates]))
    by_row = np.hstack([np.eye(4), np.tile(covariates.mean(axis=0), (4, 1))]) @ solver
    found = fit.covariance(indicators(np.arange(4)), fit.centres.toarray() - covariates.mean(axis=0), variances)
    np.testing.assert_allclose(found, by_row * variances @ by_row.T)


def test_cells_that_no_block_links_are_confounded():
    arms, blocks = np.array([0, 1, 1, 2, 3, 3, 0, 2]), np.array([[0, 0, 1, 1, 2, 2, 3, 3]]).T
    rewards = np.array([0, 1, 11, 12, 50, 51, 20, 22.0])
    found = adjusted_means(Runs.plain(rewards)._replace(blocks=blocks), arms, 4)
    assert found.confounded.tolist() == [False, False, False, True]
    np.testing.assert_allclose(found.joint.means[:3] - found.joint.means[0], [0, 1, 2], atol=1e-9)


def test_awaited_rows_in_a_new_block_tell_only_differences():
    arms = np.tile([0, 1], 4)
    rewards = np.random.default_rng(0).normal(size=8)
    joint = adjusted_means(Runs.plain(rewards)._replace(blocks=np.repeat(np.arange(4), 2)[:, None]), arms, 2).joint

    def variance_of_difference(awaited):
        return np.array([1, -1, 0]) @ joint.after(np.array(awaited, float)) @ np.array([1, -1, 0]) / joint.noise[0]

    assert variance_of_difference([9, 0]) == pytest.approx(2 / 4, rel=1e-3)
    assert variance_of_difference([2, 2]) == pytest.approx(2 / 6, rel=1e-3)
