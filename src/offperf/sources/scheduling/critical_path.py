"""The stretches that one thread was really waiting for. native/scheduling/critical_path.hpp has the method."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO

import numpy as np

from offperf import _native
from offperf.model import batch
from offperf.model.errors import UsageError
from offperf.perfdata.fields import ShortData
from offperf.perfdata.records import MISC_FORK_SYNTHESIZED, RecordType, parse_comm, parse_task
from offperf.resolve.profile import ResolvedProfile
from offperf.sources.scheduling.machine import STRETCH, Rows

_BEFORE_EXEC = "perf-exec"
"""What perf calls the process that is about to become the recorded command."""


def path_through(stretches: Iterable[Rows], profile: ResolvedProfile, tid: int | None) -> Iterator[Rows]:
    """The walk goes back in time, so the stretches wait in a temporary file, and then the path does."""
    with tempfile.TemporaryFile() as everything, tempfile.TemporaryFile() as path:
        for rows in stretches:
            everything.write(rows.data)
        walk, shares = _native.CriticalPath(followed_thread(profile, tid)), _native.RunningShares()
        for rows, is_last in _blocks_from_the_end(everything):
            pieces = walk.walk_back(rows.view(np.uint64), is_last)
            shares.count(pieces)
            path.write(pieces.data)
        for rows, _ in _blocks_from_the_end(path):
            yield shares.apply(rows[::-1].copy().view(np.uint64)).view(STRETCH)


def followed_thread(profile: ResolvedProfile, tid: int | None) -> int:
    """`tid`, or by default the recorded command's main thread. The recording must have been read."""
    threads, path = profile.threads, profile.recording.path
    named: dict[int, int] = {}
    for _, record in profile.recording.side_records(RecordType.COMM):
        with suppress(ShortData):
            comm = parse_comm(record)
            if tid is None and comm.name == _BEFORE_EXEC:
                return comm.tid
            named[comm.tid] = comm.pid
    remedy = "Name a thread with --path-of TID; 'offperf report --event wall --sort pid' lists them."
    if tid is not None:
        if tid <= 0 or (tid not in named and tid not in threads.tid):
            raise UsageError(f"it has no thread {tid}", path=path, remedy=remedy)
        return tid
    processes = {pid for pid in (*named.values(), *threads.pid.tolist()) if pid > 0}
    if len(roots := processes - _forked_processes(profile)) != 1:
        raise UsageError("no one command was recorded, whose path could be followed", path=path, remedy=remedy)
    return roots.pop()


def _forked_processes(profile: ResolvedProfile) -> set[int]:
    forked = set()
    for _, record in profile.recording.side_records(RecordType.FORK):
        with suppress(ShortData):
            task = parse_task(record)
            if task.pid != task.parent_pid and not record.misc & MISC_FORK_SYNTHESIZED:
                forked.add(task.pid)
    return forked


def _blocks_from_the_end(file: IO[bytes]) -> Iterator[tuple[Rows, bool]]:
    """Each with whether it is the last to come."""
    block_size = batch.BATCH_SAMPLES * STRETCH.itemsize
    for end in range(file.tell(), 0, -block_size):
        start = file.seek(max(end - block_size, 0))
        yield np.frombuffer(file.read(end - start), STRETCH), not start
