"""The settings of the agents for continuous interventions, on random models that no reported figure uses."""

import importlib
import warnings
from unittest import mock

import gymnasium as gym
import joblib
import numpy as np
from common import main, play, table

from causal_gym.agents import CBO, GPTS, SCMGP
from causal_gym.models import make_continuous_model

INSTANCES = 48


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


def played(instance, agent_class, settings, changes):
    """Regret and simple regret, over those of random play, and whether it ended in trust of the true graph."""
    for module, constant, value in changes:
        mock.patch.object(importlib.import_module(f"causal_gym.{module}"), constant, value).start()
    model, samples = random_model(instance), 1000 if instance % 8 == 7 else 1
    env = gym.make("CausalBandit-Continuous-v0", model=model, observations=100 * (instance % 3 > 0), samples=samples)
    env, agent = env.unwrapped, agent_class(env.unwrapped.problem, seed=instance, **settings)
    with warnings.catch_warnings(action="ignore"):
        if hasattr(agent, "observe"):
            agent.observe(env.earlier_observations(instance))
        regret = play(env, agent, 100, instance)
    mock.patch.stopall()
    env.action_space.seed(0)
    blind = np.mean([env.step(env.action_space.sample())[4]["regret"] for _ in range(50)])
    return regret / 100 / blind, env.step(agent.recommend())[4]["regret"] / blind, getattr(agent, "trusts_graph", True)


def compare(agent_class, variants):
    def rows():
        for name, (settings, changes) in variants.items():
            jobs = (joblib.delayed(played)(each, agent_class, settings, changes) for each in range(INSTANCES))
            regret, simple, trust = np.array(joblib.Parallel(-1)(jobs)).T
            yield [
                name,
                f"{regret.mean():.3f}",
                f"{np.median(regret):.3f}",
                f"{simple.mean():.3f}",
                f"{1 - trust.mean():.0%}",
            ]

    table([agent_class.__name__, "regret", "its median", "simple regret", "ends in doubt"], rows())


def ablation():
    chain, network = "inference.process.chain", "inference.stages.network"
    designs = [(chain, "_WIGGLES_OF_CURVE", (0.5, 2.0)), (chain, "_LENGTH_OF_CURVE", (0.5, 0.6))]
    variants = {
        "the defaults": ({}, []),
        "`spread=0.3`": ({"spread": 0.3}, []),
        "`spread=1`": ({"spread": 1}, []),
        "the prior on wiggles of designed experiments": ({}, designs),
        "kernels chosen again at each doubling": ({}, [(network, "_STALE", 1.0)]),
    }
    compare(SCMGP, variants)
    compare(GPTS, {name: variants[name] for name in ("the defaults", "the prior on wiggles of designed experiments")})


def baselines():
    """PPO needs the sb3 extra."""
    compare(CBO, {f"`initial={count}`": ({"initial": count}, []) for count in (3, 10)})
    from causal_gym.agents.sb3 import PPO

    compare(PPO, {f"`learning_rate={rate}`": ({"learning_rate": rate}, []) for rate in (0.03, 0.1, 0.3)})


if __name__ == "__main__":
    main(ablation, baselines)
