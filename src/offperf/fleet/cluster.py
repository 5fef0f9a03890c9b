"""Workers of an existing Dask cluster. Importing this module needs Dask."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any

from offperf.fleet.tasks import Job, Numbered, PartialSum, sum_batch, sum_outcomes
from offperf.model.errors import OffperfError

try:
    import distributed
except ModuleNotFoundError as error:
    raise OffperfError(
        "--scheduler needs Dask", remedy='Install it with pip install ".[fleet]" in a clone of offperf.'
    ) from error

CONNECT_SECONDS = 10
WORKERLESS_SECONDS = 120
"""How long a cluster may have no worker before the merge is given up."""

_POLL_SECONDS = 2


class ClusterWorkers:
    """Sums stay on the workers until the last. Dask computes again whatever a dead worker held."""

    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address
        self.count = max(self._threads(), 1)

    def start(self, job: Job, batch: Sequence[Numbered]) -> Any:
        return self._client.submit(_sum_batch, _Opaque(job, batch), pure=False)

    def start_alone(self, job: Job, recording: Numbered) -> Any:
        return self.start(job, [recording])

    def survived(self, ticket: Any) -> bool:
        self._wait(ticket)
        return ticket.status != "error" or not isinstance(ticket.exception(), distributed.KilledWorker)

    def holding(self, outcome: PartialSum[Any]) -> Any:
        return self._client.submit(_unchanged, _Opaque(outcome), pure=False)

    def combine(self, job: Job, tickets: Sequence[Any]) -> Any:
        return self._client.submit(_sum_outcomes, _Opaque(job), *tickets, pure=False)

    def result(self, ticket: Any) -> PartialSum[Any]:
        self._wait(ticket)
        outcome: PartialSum[Any] = ticket.result().values[0]
        return outcome

    def check_installed(self) -> None:
        # A lambda is sent whole, so a worker without offperf can run it.
        answers = self._client.run(lambda: find_spec("offperf") is not None, on_error="ignore")
        if lacking := [worker for worker, installed in answers.items() if not installed]:
            remedy = "Install this version of it on the scheduler and on every worker."
            raise OffperfError(f"the worker {lacking[0]} lacks offperf", remedy=remedy)

    def _threads(self) -> int:
        return int(sum(self._client.nthreads().values()))

    def _wait(self, ticket: Any) -> None:
        last_seen = time.monotonic()
        while not ticket.done():
            with suppress(TimeoutError):
                ticket.exception(timeout=_POLL_SECONDS)
                return
            if self._threads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > WORKERLESS_SECONDS:
                remedy = f"Start some with dask worker {self._address}."
                raise OffperfError(f"the cluster has had no worker for {WORKERLESS_SECONDS} seconds", remedy=remedy)


class _Opaque:
    """Dask searches tuples and lists for tasks and rebuilds them; it leaves other objects alone."""

    def __init__(self, *values: Any) -> None:
        self.values = values


def _sum_batch(arguments: _Opaque) -> _Opaque:
    return _Opaque(sum_batch(*arguments.values))


def _sum_outcomes(job: _Opaque, *outcomes: _Opaque) -> _Opaque:
    return _Opaque(sum_outcomes(job.values[0], *(outcome.values[0] for outcome in outcomes)))


def _unchanged(outcome: _Opaque) -> _Opaque:
    return outcome


@contextmanager
def cluster_workers(address: str) -> Iterator[ClusterWorkers]:
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        remedy = "Give the address that dask scheduler printed, such as tcp://127.0.0.1:8786."
        raise OffperfError(f"cannot reach the Dask scheduler at {address}: {error}", remedy=remedy) from error
    with client:
        try:
            workers = ClusterWorkers(client, address)
            workers.check_installed()
            yield workers
        except (OSError, CancelledError, distributed.KilledWorker) as error:
            remedy = "See the logs of its scheduler and workers."
            raise OffperfError(f"the cluster at {address} failed: {error}", remedy=remedy) from error
