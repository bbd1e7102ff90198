"""stable-baselines3's agents, which need the `sb3` extra."""

from common import RESULTS, main, table

from causal_gym.bench import run_benchmark

GRID = {
    "ppo": [f"learning_rate={rate}:n_steps={n}:batch_size={n}" for rate in (0.01, 0.03, 0.1) for n in (8, 32)],
    "a2c": [f"learning_rate={rate}:n_steps={n}" for rate in (0.01, 0.03, 0.1) for n in (2, 8)],
    "dqn": [f"learning_rate={rate}:exploration_rounds={n}" for rate in (0.003, 0.01, 0.03) for n in (100, 300)],
}
# The grid's best settings lay on its edges, so these go beyond them.
GRID["ppo"] += ["learning_rate=0.3:n_steps=8:batch_size=8", "learning_rate=0.1:n_steps=4:batch_size=4"]
GRID["a2c"] += ["learning_rate=0.03:n_steps=1", "learning_rate=0.05:n_steps=4"]
GRID["dqn"] += ["learning_rate=0.1:exploration_rounds=100", "learning_rate=0.03:exploration_rounds=30"]


def tuning():
    """How the defaults were chosen: on random instances outside the suite, for the least total regret."""
    envs = [f"CausalBandit-Random-v0:variables=4:instance={instance}" for instance in range(1001, 1013)]
    agents = [f"{name}:{settings}" for name, grid in GRID.items() for settings in grid]
    summary = run_benchmark(envs, agents, runs=1, bounds=False, out=RESULTS / "generic-tuning").summary
    table(["settings", "mean regret"], summary.groupby("agent")["regret_mean"].mean().round(1).items())


if __name__ == "__main__":
    main(tuning)
