"""The agents for continuous interventions. `networks` needs BoTorch."""

import time
import warnings

import joblib
import numpy as np
from common import main, play, table, task

from causal_gym.agents import CBO, GPTS, SCMGP
from causal_gym.models import make_continuous_model

TASKS = {"Toy": "Toy", "Synthetic": "Synthetic", "PSA": "PSA", "four knobs": "Continuous"}
RUNS = 50


def with_error(values, digits=1):
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1) / len(values) ** 0.5:.{digits}f}"


def played(env, agent_class, seed):
    """Regret after 100 rounds, the regret of what it then recommends, a round's seconds, and whether it warned."""
    started, agent = time.process_time(), agent_class(env.problem, seed=seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if hasattr(agent, "observe"):
            agent.observe(env.earlier_observations(seed))
        regret = play(env, agent, 100, seed)
    seconds, has_doubted = (time.process_time() - started) / 100, any("the graph" in str(each) for each in caught)
    return regret, env.step(agent.recommend())[4]["regret"], seconds, has_doubted


def runs(name, settings, agent_class, count=RUNS):
    env = task(name, **settings).unwrapped
    jobs = (joblib.delayed(played)(env, agent_class, seed) for seed in range(count))
    return np.array(joblib.Parallel(-1)(jobs)).T


def tasks():
    """Single draws. `cbo` is built on observations, so it plays only where it has some, and on its own tasks."""
    for observations in (100, 0):
        regrets, simple, shares = [], [], []
        for label, name in TASKS.items():
            classes = (SCMGP, GPTS, CBO) if observations and label == name else (SCMGP, GPTS)
            found = [runs(name, {"observations": observations}, each) for each in classes]
            shares.append(found[0][0].mean() / found[1][0].mean())
            doubts = f"{found[0][3].mean():.0%}"
            regrets.append([label, f"{shares[-1]:.2f}", doubts, *(with_error(each[0]) for each in found)])
            simple.append([label, *(with_error(each[1], 3) for each in found)])
        table([f"regret, {observations} observations", "ratio", "scm-gp warns", "scm-gp", "gp-ts", "cbo"], regrets)
        print(f"the ratios' geometric mean: {np.exp(np.log(shares).mean()):.2f}\n")
        table([f"simple regret, {observations} observations", "scm-gp", "gp-ts", "cbo"], simple)


def averages():
    """Each pull averages 1,000 draws."""
    rows = []
    for name in ("Toy", "Synthetic", "PSA"):
        found = [runs(name, {"observations": 100, "samples": 1000}, each)[1] for each in (SCMGP, CBO)]
        rows.append([name, *(cell for each in found for cell in (with_error(each, 4), f"{np.median(each):.4f}"))])
    table(["simple regret", "scm-gp", "its median", "cbo", "its median"], rows)


class BlackBox:
    """BoTorch's usual loop: 2d + 2 Sobol points, and then a default `SingleTaskGP` and log expected improvement."""

    def __init__(self, problem, *, seed):
        import torch

        torch.manual_seed(seed)
        self.size, self.points, self.rewards = problem.action_size, [], []
        self.first = torch.quasirandom.SobolEngine(self.size, scramble=True, seed=seed).draw(2 * self.size + 2)

    def act(self):
        import torch
        from botorch.acquisition import LogExpectedImprovement
        from botorch.fit import fit_gpytorch_mll
        from botorch.models import SingleTaskGP
        from botorch.optim import optimize_acqf
        from gpytorch.mlls import ExactMarginalLogLikelihood

        if len(self.points) < len(self.first):
            return 2 * self.first[len(self.points)].numpy() - 1
        model = SingleTaskGP(torch.tensor(np.array(self.points)), torch.tensor(self.rewards).double()[:, None])
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        bounds = torch.tensor([[0.0] * self.size, [1.0] * self.size]).double()
        improvement = LogExpectedImprovement(model, max(self.rewards))
        return 2 * optimize_acqf(improvement, bounds, q=1, num_restarts=10, raw_samples=512)[0][0].numpy() - 1

    def update(self, action, observation, reward):
        self.points.append((np.asarray(action, float) + 1) / 2)
        self.rewards.append(reward)

    def recommend(self):
        """The networks have no noise."""
        return 2 * self.points[np.argmax(self.rewards)] - 1


def networks():
    def rows():
        for name in ("dropwave", "alpine2", "ackley", "rosenbrock"):
            counts = {SCMGP: 10, BlackBox: 6, GPTS: 10}
            found = [runs("FunctionNetwork", {"name": name}, *each) for each in counts.items()]
            regrets, simple = ([with_error(each[row], digits) for each in found] for row, digits in ((0, 0), (1, 2)))
            yield [name, *simple, *regrets[:2], f"{found[0][2].mean() / found[1][2].mean():.2f}"]

    header = ["simple regret: scm-gp", "BoTorch", "gp-ts", "regret: scm-gp", "BoTorch", "a round's time over BoTorch's"]
    table(["network", *header], rows())


def of_one_range(**equations):
    hidden = ["U"] * ("U" in equations)
    return make_continuous_model(reward="Y", ranges={"X": (-2, 2)}, equations=equations, hidden=hidden, arms=[["X"]])


def graphs():
    """With 200 observations."""
    confounded = of_one_range(U="normal()", X="U + normal(0, 0.5)", Y="X - 2 * U + normal(0, 0.5)")
    direct = of_one_range(M="X^2 + normal(0, 0.3)", Y="M + X + normal(0, 0.5)")
    blurred = of_one_range(U="sin(2 * X) + normal(0, 0.1)", M="U + normal(0, 0.7)", Y="U + normal(0, 0.5)")
    widening = of_one_range(M="X * normal()", Y="-(M - 1)^2 + X + normal(0, 0.5)")
    cases = {
        "a confounder reverses the slope, and is drawn": ("Continuous", {"model": confounded}),
        "the same, not drawn": ("Continuous", {"model": confounded, "graph": "X -> Y"}),
        "a direct path is not drawn": ("Continuous", {"model": direct, "graph": "X -> M; M -> Y"}),
        "a stage is measured with much error": ("Continuous", {"model": blurred, "graph": "X -> M; M -> Y"}),
        "a true graph, but a stage's noise grows with X": ("Continuous", {"model": widening}),
        "Toy, told that Z causes X and X causes Y": ("Toy", {"graph": "Z -> X; X -> Y"}),
    }

    def rows():
        for label, (name, settings) in cases.items():
            ours, own = (runs(name, settings | {"observations": 200}, each, 20) for each in (SCMGP, GPTS))
            yield [label, with_error(ours[0]), with_error(own[0]), f"{ours[3].mean():.0%}"]

    table(["regret", "scm-gp", "gp-ts", "warns"], rows())


def scale():
    """Milliseconds for a round. The pulls are timed over a fifth more, which holds one choice of the kernels."""

    def milliseconds(env, agent, rounds):
        started = time.process_time()
        play(env, agent, rounds)
        return 1000 * (time.process_time() - started) / rounds

    def by_pulls(name):
        env = task(name).unwrapped
        agent = SCMGP(env.problem, seed=0)
        play(env, agent, 200, 0)
        few = milliseconds(env, agent, 40)
        play(env, agent, 1760)
        return few, milliseconds(env, agent, 400)

    def by_observations(name, rows):
        env = task(name, observations=rows).unwrapped
        agent = SCMGP(env.problem, seed=0)
        agent.observe(env.earlier_observations(0))
        play(env, agent, 1, 0)
        return milliseconds(env, agent, 40)

    def row(label, name):
        with warnings.catch_warnings(action="ignore"):
            pairs = by_pulls(name), [by_observations(name, rows) for rows in (200, 2000)]
        return [label, *(cell for few, many in pairs for cell in (f"{few:.0f}", f"{many / few:.2f}"))]

    header = ["after 200 pulls", "2,000, over that", "after 200 observations", "2,000, over that"]
    table(["ms a round", *header], joblib.Parallel(-1)(joblib.delayed(row)(*each) for each in TASKS.items()))


if __name__ == "__main__":
    main(tasks, averages, networks, graphs, scale)
