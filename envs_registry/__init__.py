"""The table of environment ids. A new built-in task takes a model file in this folder and a row here."""

import gymnasium as gym

HORIZON = 800

# Name in the id: (model file, description).
TASKS = {
    "Task1": ("task1.toml", "Wei et al., Task 1: an instrument and a confounded cause"),
    "Task2": ("task2.toml", "Wei et al., Task 2: two confounded pairs"),
    "Task3": ("task3.toml", "Wei et al., Task 3, as the paper states it"),
    "Task3Code": ("task3_code.toml", "Task 3's graph with the model that the authors' code runs"),
    "Markovian": ("markovian.toml", "Lee and Bareinboim: no hidden confounders"),
    "XYZWST": ("xyzwst.toml", "Lee and Bareinboim: one large component, and two best arms"),
}

DESCRIPTIONS = {f"CausalBandit-{name}-v0": description for name, (_, description) in TASKS.items()}


def register_builtins() -> None:
    """Register every id. Calling it again changes nothing."""
    for name in TASKS:
        if (env_id := f"CausalBandit-{name}-v0") not in gym.registry:
            gym.register(
                env_id,
                "causal_gym.envs.causal_bandit:TaskEnv",
                max_episode_steps=HORIZON,
                kwargs={"task": name},
            )
