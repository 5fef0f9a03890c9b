"""Hands out batches of recordings, and sums what comes back as a tree."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from offperf.fleet.tasks import Job, Numbered, PartialSum, Sum, Work, lost
from offperf.io.input_files import protected_output
from offperf.model.progress import Progress, no_progress
from offperf.resolve.files.options import SymbolOptions

_FAN_IN = 8
_MAX_BATCH = 16
_BATCHES_PER_WORKER = 4
"""How many are handed out ahead. It bounds the sums that wait for a slow one before them."""


class Workers(Protocol):
    """Where the work runs: local processes or a cluster.

    A ticket stands for an outcome, wherever it is and whether or not it is ready.
    """

    @property
    def count(self) -> int: ...

    def start(self, job: Job, batch: Sequence[Numbered]) -> Any:
        """A ticket for `sum_batch`."""

    def survived(self, ticket: Any) -> bool:
        """Waits for a batch. False if its worker died and it will not be run again."""

    def start_alone(self, job: Job, recording: Numbered) -> Any:
        """A ticket whose worker can die only of this recording."""

    def holding(self, outcome: PartialSum[Any]) -> Any: ...

    def combine(self, job: Job, tickets: Sequence[Any]) -> Any:
        """A ticket for `sum_outcomes`."""

    def result(self, ticket: Any) -> PartialSum[Any]: ...


def merge(
    paths: Sequence[str], work: Work[Sum], symbols: SymbolOptions, workers: Workers, progress: Progress = no_progress
) -> PartialSum[Sum]:
    """Sums are always combined in the order of `paths`, so the result does not depend on the workers."""
    job = Job(work, symbols, os.getcwd(), os.urandom(8).hex(), protected_output())
    levels: list[list[Any]] = [[]]
    for ticket in _finished_batches(job, paths, workers, progress):
        levels[0].append(ticket)
        for depth, level in enumerate(levels):
            if len(level) == _FAN_IN:
                if depth + 1 == len(levels):
                    levels.append([])
                levels[depth + 1].append(workers.combine(job, level.copy()))
                level.clear()
    return workers.result(workers.combine(job, [ticket for level in reversed(levels) for ticket in level]))


def _finished_batches(job: Job, paths: Sequence[str], workers: Workers, progress: Progress) -> Iterator[Any]:
    recordings = [Numbered(*entry) for entry in enumerate(paths)]
    size = min(max(len(paths) // (workers.count * _BATCHES_PER_WORKER), 1), _MAX_BATCH)
    waiting = deque(recordings[first : first + size] for first in range(0, len(recordings), size))
    running: deque[tuple[list[Numbered], Any]] = deque()
    while waiting or running:
        while waiting and len(running) < workers.count * _BATCHES_PER_WORKER:
            running.append((batch := waiting.popleft(), workers.start(job, batch)))
        batch, ticket = running.popleft()
        progress("Merging recordings", batch[0].number, len(paths))
        if workers.survived(ticket):
            yield ticket
            continue
        for recording in batch:
            ticket = workers.start_alone(job, recording)
            yield ticket if workers.survived(ticket) else workers.holding(lost(recording))
