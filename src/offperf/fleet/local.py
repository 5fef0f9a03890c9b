"""Workers that are processes of this machine."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any, TypeAlias

from offperf.fleet.tasks import Job, Numbered, PartialSum, sum_batch, sum_outcomes
from offperf.io.leftovers import remove_leftovers, remove_leftovers_on

_Ticket: TypeAlias = Future[PartialSum[Any]]
_MOST_ON_WINDOWS = 61
"""ProcessPoolExecutor refuses more."""


class LocalWorkers:
    """Sums are combined in this process, which saves sending them again. A single worker is this process too."""

    def __init__(self, count: int) -> None:
        self.count = min(count, _MOST_ON_WINDOWS) if sys.platform == "win32" else count
        self._pool: ProcessPoolExecutor | None = None
        self._spare: ProcessPoolExecutor | None = None

    def start(self, job: Job, batch: Sequence[Numbered]) -> _Ticket:
        if self.count == 1:
            return self.holding(sum_batch(job, batch))
        self._pool, ticket = _submit(self._pool, self.count, job, batch)
        return ticket

    def start_alone(self, job: Job, recording: Numbered) -> _Ticket:
        self._spare, ticket = _submit(self._spare, 1, job, [recording])
        return ticket

    def survived(self, ticket: _Ticket) -> bool:
        return not isinstance(ticket.exception(), BrokenProcessPool)

    def holding(self, outcome: PartialSum[Any]) -> _Ticket:
        ticket: _Ticket = Future()
        ticket.set_result(outcome)
        return ticket

    def combine(self, job: Job, tickets: Sequence[_Ticket]) -> _Ticket:
        return self.holding(sum_outcomes(job, *map(self.result, tickets)))

    def result(self, ticket: _Ticket) -> PartialSum[Any]:
        return ticket.result()

    def close(self) -> None:
        for pool in filter(None, (self._pool, self._spare)):
            pool.shutdown(cancel_futures=True)


@contextmanager
def local_workers(count: int) -> Iterator[LocalWorkers]:
    workers = LocalWorkers(count)
    try:
        yield workers
    finally:
        workers.close()


def _submit(
    pool: ProcessPoolExecutor | None, count: int, job: Job, batch: Sequence[Numbered]
) -> tuple[ProcessPoolExecutor, _Ticket]:
    """The death of one worker breaks its whole pool, which is then replaced."""
    if pool is not None:
        try:
            return pool, pool.submit(sum_batch, job, batch)
        except BrokenProcessPool:
            pool.shutdown()
    # Forking is not safe once the progress bar has a thread.
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _prepare_worker)
    return pool, pool.submit(sum_batch, job, batch)


def _prepare_worker() -> None:
    """Ctrl-C ends a worker in silence, and so does the end of its parent."""
    remove_leftovers_on("SIGINT", "SIGTERM", "SIGHUP")
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        remove_leftovers()
        os._exit(1)
