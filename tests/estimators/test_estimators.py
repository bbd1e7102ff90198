import functools
import math

import gymnasium as gym
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from causal_gym.estimators import AsymptoticSequence, Learners, SplitSampleBound, aipw_score, front_door_score
from causal_gym.estimators.choice import pick_learners
from causal_gym.estimators.learners import resolve_learners
from causal_gym.estimators.nuisances import Adjustment, FrontDoor, Rows, balanced_folds, cross_fit
from causal_gym.models.variance.paths import MEDIATOR_LAW, normal_quadrature

LINEAR = gym.make("VarianceBandit-Linear-v0").unwrapped


def rows_of(env, design, data):
    columns = [env.problem.covariates.index(name) for name in env.problem.designs[design].covariates]
    return Rows(data[0][:, columns], *data[1:])


def estimator_of(env, design, learner="linear"):
    if env.problem.designs[design].kind == "front-door":
        return functools.partial(FrontDoor, levels=3)
    return functools.partial(Adjustment, learners=resolve_learners(learner))


def test_scores_of_one_row_with_exact_nuisances():
    v, z, model = np.array([0.5, -1, 0.25]), np.array([1, -0.5, 0]), LINEAR.model
    g, a, s, b = model.to_treatment, model.to_proxy, model.noise, model.to_outcome
    (points, weights), propensities, scores = normal_quadrature(), [], []
    for takes_z in np.array(model.choices()):
        index, unseen = (
            np.where(takes_z, g * a / (a**2 + s**2) * z, g * v).sum(),
            (takes_z * (g * s) ** 2 / (a**2 + s**2)).sum(),
        )
        propensities.append(weights @ model.link(index + np.sqrt(unseen) * points))
        rest = np.where(takes_z, b * z, b * a * v).sum()
        scores.append(aipw_score(1, 3.0, propensities[-1], 0.5 + rest, 1.5 + rest))
    scores.append(front_door_score(1, 3.0, 2, 0.5, MEDIATOR_LAW, np.arange(3) + np.array([[-0.571221], [0.571221]])))
    np.testing.assert_allclose(
        propensities, [0.53987, 0.5, 0.60191, 0.56153, 0.53117, 0.4976, 0.58438, 0.55044], atol=1e-4
    )
    np.testing.assert_allclose(
        scores, [3.50061, 4.2, 2.82752, 3.40414, 2.41199, 3.00965, 1.8556, 2.36254, 2.35732], atol=1e-4
    )


@pytest.mark.parametrize(("name", "learner"), [("Linear", "linear"), ("Random", "linear"), ("Nonlinear", "spline")])
def test_every_estimator_recovers_the_effect_and_its_variance(name, learner):
    env = gym.make(f"VarianceBandit-{name}-v0").unwrapped
    data = env.model.draw(100_000, np.random.default_rng(0))
    for design, variance in enumerate(env.arm_variances):
        rows = rows_of(env, design, data)
        scores = cross_fit(estimator_of(env, design, learner), rows, balanced_folds(rows.treatment, 2, 0))
        assert abs(scores.psi.mean() - 1) < 4 * math.sqrt(variance / 100_000)
        assert scores.psi.var() + scores.correction.mean() == pytest.approx(variance, rel=0.04)


def test_boosting_fits_an_interaction():
    rng = np.random.default_rng(0)
    s, x = rng.uniform(-1, 1, (8000, 2)), rng.integers(2, size=8000)
    rows = Rows(s, x, x + 4 * np.maximum(s[:, 0], 0) * (s[:, 1] > 0) + rng.normal(size=8000))
    scores = cross_fit(estimator_of(LINEAR, 0, "boosting"), rows, balanced_folds(rows.treatment, 2, 0))
    assert scores.psi.var() + scores.correction.mean() == pytest.approx(4, rel=0.12)


def test_nonlinear_truth_matches_a_simulation_with_monte_carlo_nuisances():
    env = gym.make("VarianceBandit-Nonlinear-v0", paths=2, instance=1).unwrapped
    model, rng = env.model, np.random.default_rng(0)
    covariates, x, y = model.draw(300_000, rng)
    v, z = covariates[:, 0:4:2], covariates[:, 1:4:2]
    # Each path's covariate is put in one of 150 bins, and the nuisances are averaged there over a second sample.
    other = model.draw(1_500_000, rng)[0]
    treated, response = model.link(model.selection(other[:, 0:4:2]).sum(axis=1)), model.response(other[:, 1:4:2])
    for design, takes_z in enumerate(model.choices()):
        columns = [2 * path + chosen for path, chosen in enumerate(takes_z)]
        edges = [np.quantile(other[:, column], np.linspace(0, 1, 151)[1:-1]) for column in columns]
        bins, own = ([np.searchsorted(e, data[:, c]) for e, c in zip(edges, columns)] for data in (other, covariates))
        cells = bins[0] * 150 + bins[1]
        e = (np.bincount(cells, treated) / np.bincount(cells))[own[0] * 150 + own[1]]
        rest = sum((np.bincount(bins[i], response[:, i]) / np.bincount(bins[i]))[own[i]] for i in range(2))
        assert aipw_score(x, y, e, 0.5 + rest, 1.5 + rest).var() == pytest.approx(env.arm_variances[design], rel=0.02)
    assert np.std(z - model.proxy(v), axis=0) == pytest.approx(model.noise, rel=0.01)


def test_aipw_scores_match_doubleml():
    import doubleml

    rows = rows_of(LINEAR, 5, LINEAR.model.draw(1000, np.random.default_rng(0)))
    data = doubleml.DoubleMLData.from_arrays(rows.covariates, rows.outcome, rows.treatment)
    theirs = doubleml.DoubleMLIRM(data, LinearRegression(), LogisticRegression(), draw_sample_splitting=False)
    halves = np.arange(500), np.arange(500, 1000)
    theirs.set_sample_splitting([halves, halves[::-1]]).fit()
    e, control, treated = (theirs.predictions[name].ravel() for name in ("ml_m", "ml_g0", "ml_g1"))
    ours = aipw_score(rows.treatment, rows.outcome, np.clip(e, 0.01, 0.99), control, treated)
    np.testing.assert_allclose(ours, theirs.psi_elements["psi_b"].ravel(), atol=1e-10)


def test_users_own_learners_are_used():
    rows = rows_of(LINEAR, 0, LINEAR.model.draw(2000, np.random.default_rng(0)))
    scores = Adjustment(rows, Learners(LinearRegression(), LogisticRegression(C=np.inf), clip=0.3)).scores(rows)
    expected = LogisticRegression(C=np.inf).fit(*rows[:2]).predict_proba(rows.covariates)[:, 1]
    groups = [rows.take(rows.treatment == x) for x in (0, 1)]
    means = [LinearRegression().fit(group.covariates, group.outcome).predict(rows.covariates) for group in groups]
    np.testing.assert_allclose(scores.psi, aipw_score(*rows[1:], expected.clip(0.3, 0.7), *means), atol=0.02)


def test_boundaries():
    widths = [AsymptoticSequence().boundary(rows, 0.05 / 9) for rows in (500, 5000, 50_000)]
    np.testing.assert_allclose(widths, [0.199784, 0.052966, 0.017531], atol=1e-6)
    bound = SplitSampleBound(sub_gaussian=1, effect_bound=2, lipschitz=3, nuisance_error=1)
    assert bound.half_width(1000, 1000, 0.05) == math.inf
    expected = 2 * 9 / 100 + 15 * math.sqrt(8e-5 * (0.5 * math.log(800) + math.log(40)))
    assert bound.half_width(100_000, 10_000, 0.05) == pytest.approx(expected)


@pytest.mark.parametrize("interval", [AsymptoticSequence(), SplitSampleBound(1, 2, 1, 1)])
@pytest.mark.parametrize("design", [5, 8])
def test_running_intervals_close_in_on_the_truth(interval, design):
    tracker, rng, widths = interval.tracker(estimator_of(LINEAR, design), 0.01), np.random.default_rng(0), []
    for _ in range(100):
        tracker.add(rows_of(LINEAR, design, LINEAR.model.draw(1000, rng)))
        widths.append(tracker.half_width)
    assert widths[0] == math.inf and widths[-1] < widths[30]
    assert abs(tracker.estimate - LINEAR.arm_variances[design]) < min(widths[-1], 0.05 * tracker.estimate)


@pytest.mark.parametrize(
    ("mean", "odds", "expected"),
    [
        (lambda s: s[:, 0] - s[:, 1], lambda s: s[:, 0], "linear"),
        (lambda s: np.sin(3 * s[:, 0]), lambda s: s[:, 0], "spline/linear"),
        (lambda s: s[:, 0], lambda s: np.cos(2 * s[:, 1]), "linear/spline"),
        (lambda s: 2 * (s[:, 0] > 0) * (s[:, 1] > 0), lambda s: 0 * s[:, 0], "boosting/linear"),
        (lambda s: 2 * s[:, 0] * s[:, 1], lambda s: 3 * np.sign(s[:, 0] * s[:, 1]), "boosting"),
    ],
)
def test_auto_picks_the_learners_that_made_the_data(mean, odds, expected):
    rng = np.random.default_rng(0)
    s = rng.normal(size=(3000, 2))
    x = (rng.random(3000) < 1 / (1 + np.exp(-odds(s)))).astype(int)
    assert str(pick_learners(Rows(s, x, x + mean(s) + rng.normal(size=3000)))) == expected
