"""Run agents on environments, store every run, and summarise them. Those parts are imported on first use."""

from typing import TYPE_CHECKING

from causal_gym._lazy import importing_later

if TYPE_CHECKING:
    from causal_gym.bench.reporting.results import Results, load_results
    from causal_gym.bench.running.runner import run_benchmark

__all__ = ["Results", "load_results", "run_benchmark"]

__getattr__, __dir__ = importing_later(
    __name__, Results="reporting.results", load_results="reporting.results", run_benchmark="running.runner"
)
