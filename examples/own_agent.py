"""Your own graph-aware agent. From this folder: `causal-gym bench --agents own_agent.BestOfDraws,ts`."""

from causal_gym import check_agent
from causal_gym.agents import BanditAgent
from causal_gym.bench import run_benchmark
from causal_gym.inference import Inference


class BestOfDraws(BanditAgent):
    """Thompson sampling over the causal model, made greedier by averaging several draws."""

    def __init__(self, problem, *, seed=None, draws=2):
        super().__init__(problem, seed=seed)
        self.draws = draws
        self.inference = Inference(problem)

    def choose(self):
        return self.best_of(sum(self.inference.draw(self.rng) for _ in range(self.draws)))

    def learn(self, arm, values, reward):
        self.inference.add(arm, values)


if __name__ == "__main__":
    check_agent(BestOfDraws)
    results = run_benchmark(
        "CausalBandit-Task2-v0",
        [BestOfDraws, "ts"],
        sweep={"draws": [1, 2, 4]},
        runs=10,
        horizon=300,
        jobs=1,
        bounds=False,
    )
    print(results.summary[["agent", "regret_mean", "regret_se"]], f"\nPlots are in {results.folder}")
