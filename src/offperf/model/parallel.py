"""Work on several cores. The native loops let go of Python's lock, so threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from offperf.model.errors import UsageError

if TYPE_CHECKING:
    from concurrent.futures import Future

THREADS_VARIABLE = "OFFPERF_THREADS"

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")
_MOST_THREADS = 256


def thread_count() -> int:
    """How many threads may work at a time: as the user says, or else one for each core that this process may use."""
    wanted = os.environ.get(THREADS_VARIABLE, "").strip()
    if not wanted:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not wanted.isdecimal() or not 0 < int(wanted) <= _MOST_THREADS:
        raise UsageError(f"{THREADS_VARIABLE} is '{wanted}'", remedy=f"Set it to a number from 1 to {_MOST_THREADS}.")
    return int(wanted)


def in_order(work: Callable[[_Task], _Result], tasks: Iterable[_Task], most_threads: int = 8) -> Iterator[_Result]:
    """Like `map`, with a few tasks under way while the caller uses the results. This thread draws the tasks."""
    threads = min(thread_count(), most_threads)
    if threads == 1:
        yield from map(work, tasks)
        return
    from concurrent.futures import ThreadPoolExecutor

    pending: deque[Future[_Result]] = deque()
    workers = ThreadPoolExecutor(threads)
    try:
        for task in tasks:
            pending.append(workers.submit(work, task))
            while pending and (len(pending) > threads or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        workers.shutdown(wait=False, cancel_futures=True)


def all_of(work: Callable[[_Task], _Result], tasks: Sequence[_Task]) -> list[_Result]:
    """The results of all the tasks. A single one is done on this thread."""
    return list(in_order(work, tasks, len(tasks))) if tasks else []


@contextmanager
def meanwhile(work: Callable[[], object]) -> Iterator[None]:
    """Has the work done by the end of the block, on another thread if one is allowed."""
    if thread_count() == 1:
        yield
        work()
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as worker:
        done = worker.submit(work)
        yield
        done.result()


def one_ahead(items: Iterator[_Result]) -> Iterator[_Result]:
    """Has another thread make the next item while the caller works on this one. No item may be None."""
    if thread_count() == 1:
        yield from items
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as worker:
        coming = worker.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = worker.submit(next, items, None)
            yield item


def one_behind(work: Callable[[_Task], _Result], tasks: Iterable[_Task]) -> Iterator[_Result]:
    """Like `map`, for work that must be done in order: another thread does it while this one draws the next task."""
    if thread_count() == 1:
        yield from map(work, tasks)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as worker:
        pending: deque[Future[_Result]] = deque()
        for task in tasks:
            pending.append(worker.submit(work, task))
            if len(pending) > 1:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
