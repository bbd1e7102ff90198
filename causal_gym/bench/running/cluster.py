"""Running jobs on a Dask cluster. Workers need this package, but no shared disk."""

import itertools
import multiprocessing
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager

import cloudpickle
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.process_executor import TerminatedWorkerError

from causal_gym import __version__
from causal_gym.bench.outcome import Outcome
from causal_gym.bench.running.episode import WORKER_DIED, Job, run_pickled
from causal_gym.bench.running.lifeline import worker_settings
from causal_gym.errors import UsageError

try:
    import distributed
except ImportError:
    raise UsageError('--scheduler needs Dask: in the checkout, run pip install ".[cluster]"') from None

_CONNECT_SECONDS, _WORKER_SECONDS = 5, 20
_QUEUED_PER_THREAD = 8
_ATTEMPTS = 3  # as on one machine, since a kill may come from outside
_RESUME = "Finished runs are stored: repeat the command to resume"
_thread = threading.local()


@contextmanager
def connect(address: str) -> Iterator[distributed.Client]:
    """A client of a scheduler whose workers run this release."""
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"cannot reach a Dask scheduler at {address} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints"
        ) from None
    with client:
        _await_a_worker(client)
        for worker, version in client.run(lambda: __import__("causal_gym").__version__, on_error="return").items():
            if version != __version__:
                raise UsageError(
                    f"install causal-bandit-gym {__version__} on the worker {worker}, which says: {version}"
                )
        yield client


def run_on_cluster(jobs: Sequence[Job], client: distributed.Client) -> Generator[Outcome, None, None]:
    """Outcomes as they finish. Dask reruns the jobs of a worker that dies."""
    deadly: set[tuple[str, str]] = set()
    waiting = (job for job in jobs if (job.env_label, job.player.label) not in deadly)
    running: dict[distributed.Future, Job] = {}
    try:
        while True:
            room = _QUEUED_PER_THREAD * _await_a_worker(client) - len(running)
            for job in itertools.islice(waiting, max(room, 0)):
                running[client.submit(_run_in_child, cloudpickle.dumps(job), pure=False)] = job
            if not running:
                return
            try:
                distributed.wait(list(running), timeout=2, return_when="FIRST_COMPLETED")
            except TimeoutError:
                continue
            for future in [future for future in running if future.done()]:
                if future.cancelled():
                    raise distributed.CancelledError
                job, error = running.pop(future), future.exception()
                if error is not None:
                    yield job.outcome(error=f"{type(error).__name__}: {error}")
                elif (outcome := future.result()) is not None:
                    yield outcome
                elif (job.env_label, job.player.label) not in deadly:
                    deadly.add((job.env_label, job.player.label))
                    yield job.outcome(error=WORKER_DIED)
    except (OSError, distributed.CancelledError, distributed.client.ClosedClientError) as error:
        raise UsageError(f"lost the Dask scheduler ({error}). {_RESUME}") from None


def _run_in_child(job: bytes) -> Outcome | None:
    """Each thread of a worker keeps a process for runs, so that no agent can kill the worker. None if all died."""
    for _ in range(_ATTEMPTS):
        if not hasattr(_thread, "child"):
            # Dask's workers are daemons, which may not have children lest those outlive them. Ours cannot.
            multiprocessing.current_process().daemon = False
            _thread.child = ProcessPoolExecutor(1, **worker_settings())
        try:
            outcome: Outcome = _thread.child.submit(run_pickled, job).result()
            return outcome
        except TerminatedWorkerError:
            del _thread.child
    return None


def _await_a_worker(client: distributed.Client) -> int:
    """The number of the cluster's threads, once there are any."""
    deadline = time.monotonic() + _WORKER_SECONDS
    while True:
        if client.status != "running":
            raise UsageError(f"lost the Dask scheduler. {_RESUME}")
        if threads := sum(client.nthreads().values()):
            return int(threads)
        if time.monotonic() > deadline:
            raise UsageError(f"the Dask scheduler has no workers: start some with `dask worker ADDRESS`. {_RESUME}")
        time.sleep(0.2)
