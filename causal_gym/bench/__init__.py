"""Run agents on environments, store every run, and summarise them."""

from causal_gym.bench.reporting.results import Results, load_results
from causal_gym.bench.running.runner import run_benchmark

__all__ = ["Results", "load_results", "run_benchmark"]
