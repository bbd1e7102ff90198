"""Running jobs on this machine's cores."""

import itertools
from collections.abc import Generator, Sequence

import cloudpickle
from joblib import Parallel, delayed
from joblib.externals.loky.process_executor import TerminatedWorkerError

from causal_gym.bench.outcome import Outcome
from causal_gym.bench.running.episode import WORKER_DIED, Job, run_job, run_pickled
from causal_gym.bench.running.lifeline import worker_settings


def run_locally(jobs: Sequence[Job], workers: int, code: str) -> Generator[Outcome, None, None]:
    """Outcomes as they finish. If a worker dies, find the run that kills it and carry on with the rest.

    Workers outlive a call, with the modules that they imported, so other `code` of the user's gets new ones.

    A run that kills its process is tried up to three times. The agent's other unfinished runs on that environment are
    then skipped.
    """
    if workers == 1:
        yield from map(run_job, jobs)
        return
    left = {(job.env_label, job.player.label, job.run): job for job in jobs}

    def attempt(some: Sequence[Job]) -> Generator[Outcome, None, bool]:
        parallel = Parallel(n_jobs=workers, return_as="generator_unordered", batch_size=1, **worker_settings(code))
        try:
            for outcome in parallel(delayed(run_pickled)(cloudpickle.dumps(job)) for job in some):
                del left[outcome.env, outcome.agent, outcome.run]
                yield outcome
        except TerminatedWorkerError:
            return False
        return True

    if (yield from attempt(jobs)):
        return
    for pair, keys in itertools.groupby(sorted(left), key=lambda key: key[:2]):
        if (yield from attempt([left[key] for key in keys])):
            continue
        for job in [job for key, job in left.items() if key[:2] == pair]:
            if not (yield from attempt([job])):
                yield job.outcome(error=WORKER_DIED)
                break
