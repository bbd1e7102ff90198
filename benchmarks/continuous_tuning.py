"""The settings of the agents for continuous interventions, on random models that no reported figure uses."""

import warnings
from functools import partial
from unittest import mock

import continuous
import gymnasium as gym
import joblib
import numpy as np
from common import main, play, table, task

from causal_gym.agents import CBO, GPTS, SCMGP
from causal_gym.models import make_continuous_model

INSTANCES = 48
DESIGNS = {"process.chain._WIGGLES_OF_CURVE": (0.5, 2.0), "process.chain._LENGTH_OF_CURVE": (0.5, 0.6)}


def effect(name, rng):
    """A function of a number that lies within about -1 and 1: straight, bent, peaked or waving."""
    middle, speed = rng.uniform(-1, 1), np.exp(rng.uniform(np.log(2), np.log(12)))
    shapes = [
        name,
        f"({name} - {middle:.2f})^2 / 2",
        f"2 * exp(-({speed / 2:.2f} * ({name} - {middle:.2f}))^2)",
        f"(sin({speed:.2f} * ({name} - {middle:.2f})) + {rng.normal(0, 0.4):.2f} * {name})",
        f"tanh({speed:.2f} * ({name} - {middle:.2f}))",
    ]
    return f"{rng.choice([-1, 1]) * rng.uniform(0.5, 1):.2f} * {rng.choice(shapes)}"


def random_model(instance):
    """One to three knobs. Each acts directly or through a stage, and may share a hidden cause with the reward."""
    rng = np.random.default_rng([instance, 77])
    knobs = [f"K{number}" for number in range(rng.integers(1, 4))]
    equations, parts = {"U": "normal()", "W": "normal()"}, [f"{rng.uniform(0, 0.7):.2f} * W"]
    for knob in knobs:
        is_confounded = rng.random() < 0.25
        equations[knob] = f"normal({rng.uniform(-0.5, 0.5):.2f}, 0.3) + {0.2 * is_confounded} * W"
        if is_confounded:
            equations[knob] += " + 0.3 * U"
            parts.append("0.5 * U")
        if rng.random() < 0.6:
            equations[stage := f"S{knob}"] = f"{effect(knob, rng)} + normal(0, {rng.choice([0.05, 0.3])})"
            parts.append(effect(f"({stage} / 2)", rng))
        else:
            parts.append(effect(knob, rng))
    if len(knobs) > 1 and rng.random() < 0.5:
        parts.append(f"({parts[-1]}) * ({parts[-2]})")
    equations["Y"] = " + ".join([*parts, f"normal(0, {rng.choice([0.1, 0.5, 1])})"])
    ranges, arms = dict.fromkeys(knobs, (-1, 1)), rng.choice(["all-at-once", "up-to-2"]).item()
    return make_continuous_model(reward="Y", ranges=ranges, equations=equations, hidden=["U"], arms=arms)


class EvenSpread(SCMGP):
    """Its draws stray equally far in every round."""

    def act(self):
        with mock.patch.object(self, "rng", mock.Mock(wraps=self.rng, exponential=lambda spread: spread)):
            return super().act()


def apply(changes):
    """By their paths under `inference`, until `mock.patch.stopall`."""
    for path, value in changes.items():
        mock.patch(f"causal_gym.inference.{path}", value).start()


def played(instance, agent_class, changes):
    """Regret and simple regret, over those of random play."""
    apply(changes)
    model, samples = random_model(instance), 1000 if instance % 8 == 7 else 1
    env = gym.make("CausalBandit-Continuous-v0", model=model, observations=100 * (instance % 3 > 0), samples=samples)
    env, agent = env.unwrapped, agent_class(env.unwrapped.problem, seed=instance)
    with warnings.catch_warnings(action="ignore"):
        if hasattr(agent, "observe"):
            agent.observe(env.earlier_observations(instance))
        regret = play(env, agent, 100, instance)
    mock.patch.stopall()
    env.action_space.seed(0)
    blind = np.mean([env.step(env.action_space.sample())[4]["regret"] for _ in range(50)])
    return regret / 100 / blind, env.step(agent.recommend())[4]["regret"] / blind


def compare(title, variants):
    """Each variant is an agent and its changes. The errors are of its differences from the first, model by model."""

    def rows():
        first = None
        for name, variant in variants.items():
            found = np.array(joblib.Parallel(-1)(joblib.delayed(played)(each, *variant) for each in range(INSTANCES)))
            first = found if first is None else first
            errors = (found - first).std(axis=0, ddof=1) / INSTANCES**0.5
            yield [name, *(f"{mean:.3f} ± {error:.3f}" for mean, error in zip(found.mean(axis=0), errors))]

    table([title, "regret", "simple regret"], rows())


def ablation():
    variants = {
        "the defaults": (SCMGP, {}),
        "`spread=0.3`": (partial(SCMGP, spread=0.3), {}),
        "`spread=1`": (partial(SCMGP, spread=1), {}),
        "the same spread in every round": (EvenSpread, {}),
        "`suggest`'s prior on wiggles": (SCMGP, DESIGNS),
        "new kernels only at each doubling": (SCMGP, {"stages.network._STALE": 1.0}),
        "no new kernels without new rows": (SCMGP, {"stages.network.Network.is_due": False}),
    }
    compare("scm-gp", variants)
    compare("gp-ts", {"the defaults": (GPTS, {}), "`suggest`'s prior on wiggles": (GPTS, DESIGNS)})


def watched():
    """What earns nothing clear on the random models, on the task that it was added for. Then the control's best."""

    def run(name, samples, agent_class, changes, seed):
        apply(changes)
        found = continuous.played(task(name, observations=100, samples=samples).unwrapped, agent_class, seed)
        mock.patch.stopall()
        return found[:2]

    def cells(*case):
        jobs = (joblib.delayed(run)(*case, seed) for seed in range(continuous.RUNS))
        return [continuous.with_error(each, 3) for each in np.transpose(joblib.Parallel(-1)(jobs))]

    variants = {"the defaults": (SCMGP, {}), "one spread": (EvenSpread, {}), "`suggest`'s prior": (SCMGP, DESIGNS)}
    rows = ([name, *cells("Toy", 1, *each), *cells("Toy", 1000, *each)] for name, each in variants.items())
    table(["scm-gp on Toy", "regret", "simple regret", "regret with `samples=1000`", "simple regret"], rows)
    rows = ([label, *cells(name, 1, GPTS, DESIGNS)] for label, name in continuous.TASKS.items())
    table(["gp-ts with `suggest`'s prior", "regret", "simple regret"], rows)


def baselines():
    """PPO needs the sb3 extra."""
    compare("cbo", {f"`initial={count}`": (partial(CBO, initial=count), {}) for count in (3, 10)})
    from causal_gym.agents.sb3 import PPO

    compare("ppo", {f"`learning_rate={rate}`": (partial(PPO, learning_rate=rate), {}) for rate in (0.1, 0.03, 0.3)})


if __name__ == "__main__":
    main(ablation, watched, baselines)
