"""What each constant of our agents earns, on tuning instances: models that no other table reports."""

import importlib
import math
import time
import warnings
from unittest import mock

import joblib
import numpy as np
import pandas as pd
from common import main, play, table, task
from hedge import TUNING
from numeric import random_models
from wrong_graphs import one_fault_of_each_kind, random_settings

from causal_gym.agents import SCMHedge, SCMLearn, SCMTopTwo
from causal_gym.inference import Inference

HEDGE, CHECK = "agents.causal.scm_hedge", "inference.check"
SURVEY = "inference.contests.by_likelihood"


def quick_models(each):
    """A gap of at least 0.04, and few response types."""
    for settings in random_settings(TUNING, each):
        env = task("Random", **settings).unwrapped
        if np.sort(env.arm_gaps)[1] >= 0.04 and Inference(env.problem).likelihood.type_count < 300:
            yield settings


def regret(env, seed, rounds):
    return play(env, SCMHedge(env.problem, seed=seed), rounds, seed)


def learners_regret(env, seed, rounds):
    return play(env, SCMLearn(env.problem, seed=seed), rounds, seed)


def pulls_to_certify(env, seed, cap):
    agent = SCMTopTwo(env.problem, seed=seed, epsilon=0.04)
    env.reset(seed=seed)
    while not agent.certified and agent.rounds < cap:
        play(env, agent, 1)
    return agent.rounds


def compare(variants, cases, score):
    """Each variant's score over the defaults', as a geometric mean over the environments of each case."""

    def measured(changes, name, settings, rounds, runs):
        warnings.simplefilter("ignore")
        patches = [
            mock.patch.object(importlib.import_module(f"causal_gym.{module}"), constant, value)
            for module, constant, value in changes
        ]
        score(task("Task1").unwrapped, 0, 30)  # loads the kernels
        env, started = task(name, **settings).unwrapped, time.process_time()
        for patch in patches:
            patch.start()
        mean = np.mean([score(env, seed, rounds) for seed in range(runs)])
        mock.patch.stopall()
        return math.log(mean + 1), time.process_time() - started

    def of_all(changes):
        jobs = ((case, env, rest) for case, (envs, *rest) in cases.items() for env in envs)
        keys, calls = zip(*((case, joblib.delayed(measured)(changes, *env, *rest)) for case, env, rest in jobs))
        return pd.DataFrame(joblib.Parallel(-1)(calls), index=keys, columns=["log", "seconds"])

    def rows():
        usual = of_all([])
        yield ["the defaults", *(f"{math.exp(usual['log'][case].mean()):.1f}" for case in cases), ""]
        for name, changes in variants.items():
            found = of_all(changes)
            logs = [(found["log"] - usual["log"])[[case]] for case in cases]
            cells = [
                f"{math.exp(each.mean()):.2f}"
                + f" ± {each.sem():.2f}, at worst {math.exp(each.max()):.2f}" * (len(each) > 1)
                for each in logs
            ]
            yield [name, *cells, f"{found['seconds'].sum() / usual['seconds'].sum():.2f}"]

    table(["", *(f"{case} ({len(envs)})" for case, (envs, *_) in cases.items()), "time"], rows())


def wide_models():
    return [("Parallel", {"causes": causes, "rare": rare}) for causes in (16, 30, 40) for rare in (2, 12)]


def hedge():
    models = list(quick_models(14))
    wrong = [("Random", each | {"graph": str(graph)}) for each in models for _, graph in one_fault_of_each_kind(each)]
    cases = {"true graphs": ([("Random", each) for each in models], 800, 3), "wrong graphs": (wrong[::4], 2500, 2)}
    variants = {
        "the band is no wider below than above": [(HEDGE, "_WIDEST", 1)],
        "no hope beyond a tried arm's mean": [(HEDGE, "_HOPE", 0)],
        "doubt narrows nothing until it convinces": [(CHECK, "_NOISE", 2.999)],
    }
    compare(variants, cases, regret)


def wide_hedge():
    variants = {
        "observes for any arm": [(HEDGE, "_COMMON", 0)],
        "never observes for another arm": [(HEDGE, "_COMMON", 2)],
        "any arm may be wrong by even odds": [(CHECK, "_WRONG_ARMS", math.inf)],
    }
    compare(variants, {"wide graphs": (wide_models(), 600, 20)}, regret)


def numeric_hedge():
    models = [model for sd in (0.3, 1.5) for model in random_models(sd, TUNING, 4).values()]
    variants = {"a standard deviation of room": [("inference.beliefs.numeric", "_ROOM", 1)]}
    compare(variants, {"numeric rewards": ([("Custom", {"model": model}) for model in models], 1200, 2)}, regret)


def top_two():
    variants = {
        "no try for a certificate until the evidence is in": [(SURVEY, "_NEARLY", 1)],
        "surveys skip no arm": [(SURVEY, "_OUT_OF_IT", math.inf)],
        "surveys after half as many rows again": [(SURVEY, "_GROWTH", 1.5)],
        "challengers' models are not blended": [(SURVEY, "_BLEND", 1e-6)],
        "searches have no least radius": [(SURVEY, "_LEAST_RADIUS", 1e-4)],
    }
    compare(variants, {"true graphs": ([("Random", each) for each in quick_models(14)], 2000, 4)}, pulls_to_certify)


def learner():
    """The two tasks are no tuning instances. They hide their best arms as no random model does."""
    models = [
        ("Random", each | {"graph": "unknown"}) for each in random_settings(TUNING, 8) if each["variables"] in (5, 7)
    ]
    agent, averaging = "agents.causal.scm_learn", "inference.averaging"
    variants = {
        "plain Thompson sampling": [(agent, "_EXPLORING", 1)],
        "no reward for leaving a variable alone": [(agent, "_WATCHING", 0)],
        "that reward never ends": [(agent, "_WATCHED", math.inf)],
        "no family is widened": [("inference.beliefs.averaged", "_WIDENED", 0)],
        "every role is as likely as a parent": [(f"{averaging}.families", "_ODD", 1.0)],
    }
    cases = {
        "no graph": (models, 2000, 4),
        "Task 2, no graph": ([("Task2", {"graph": "unknown"})], 2000, 20),
        "Task 1, no confounder": ([("Task1", {"graph": "V1 -> V2 -> V3", "arms": "all"})], 4000, 30),
    }
    compare(variants, cases, learners_regret)


if __name__ == "__main__":
    main(hedge, wide_hedge, numeric_hedge, top_two, learner)
