"""Run agents on environments, store every run, and summarise them."""

from causal_gym.bench.results import Results, load_results
from causal_gym.bench.runner import run_benchmark

__all__ = ["Results", "load_results", "run_benchmark"]
