"""What a worker does: sum a batch of recordings, or sum some sums."""

import copy
import dataclasses
import gc
import os
import threading
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from offperf.io.input_files import OutputIsInput, protecting_inputs
from offperf.model.diagnostics import Diagnostic, Diagnostics
from offperf.model.errors import OffperfError, RecordingError, is_out_of_memory
from offperf.model.progress import no_progress
from offperf.perfdata.inputs import open_recording_files
from offperf.resolve.files.options import SymbolOptions
from offperf.resolve.files.symbol_cache import SymbolCache
from offperf.resolve.profile import ResolvedProfile
from offperf.resolve.unresolved import unresolved_summary
from offperf.sources.load import resolve_files

Sum = TypeVar("Sum")

FOLDER_FIELD = "{dir}"
"""In the paths of symbol options, it stands for the folder that holds each recording."""

_RECORDINGS_PER_CACHE = 48
"""A cache keeps its files open, and every pack brings new ones."""


class Work(Protocol[Sum]):
    """It must pickle, and `combine` must not care how its parts were grouped before."""

    def summarise(self, profile: ResolvedProfile, number: int) -> Sum: ...

    def combine(self, parts: Sequence[Sum]) -> Sum: ...


class Job(NamedTuple):
    work: Work[Any]
    symbols: SymbolOptions
    directory: str
    """What relative paths start from; a worker's own may differ."""
    token: str
    """Tells jobs apart, so that none sees files that an earlier one parsed."""
    output: str | None = None
    """The file that the result will replace, which therefore must not be an input."""


class Numbered(NamedTuple):
    number: int
    path: str


class PartialSum(NamedTuple, Generic[Sum]):
    total: Sum | None
    merged: int
    """How many recordings are in the total."""
    failures: list[OffperfError]
    diagnostics: list[Diagnostic]


class _WorkerState(threading.local):
    """All that outlives a task. Parsed files are not safe to share between threads, so each has its own."""

    token = ""
    uses = 0
    cache: SymbolCache | None = None

    def cache_for(self, job: Job) -> SymbolCache:
        if self.cache is None or self.token != job.token or self.uses >= _RECORDINGS_PER_CACHE:
            self.token, self.uses, self.cache = job.token, 0, SymbolCache()
            gc.collect()
        self.uses += 1
        return self.cache


_STATE = _WorkerState()


def sum_batch(job: Job, batch: Sequence[Numbered]) -> PartialSum[Any]:
    with protecting_inputs(job.output):
        return sum_outcomes(job, *(_outcome(job, recording) for recording in batch))


def sum_outcomes(job: Job, *outcomes: PartialSum[Any]) -> PartialSum[Any]:
    totals = [outcome.total for outcome in outcomes if outcome.merged]
    return PartialSum(
        job.work.combine(totals) if totals else None,
        sum(outcome.merged for outcome in outcomes),
        [failure for outcome in outcomes for failure in outcome.failures],
        list(dict.fromkeys(found for outcome in outcomes for found in outcome.diagnostics)),
    )


def lost(recording: Numbered) -> PartialSum[Any]:
    """For a recording that no worker survives."""
    remedy = "Try offperf report on it alone; the workers may lack memory."
    return _failed(RecordingError("its worker died each time that it was read", path=recording.path, remedy=remedy))


def _failed(error: OffperfError) -> PartialSum[Any]:
    return PartialSum(None, 0, [error], [])


def _outcome(job: Job, recording: Numbered) -> PartialSum[Any]:
    path, diagnostics = os.path.join(job.directory, recording.path), Diagnostics()
    try:
        if not os.path.exists(path):
            raise RecordingError("there is no such file", remedy="Check its path, and that workers can see it.")
        if not (os.path.isfile(path) or os.path.isdir(path)):
            raise RecordingError("this is not a regular file", remedy="Save the recording to a file.")
        files = open_recording_files(path, diagnostics, no_progress, read_once=True)._replace(path=recording.path)
        symbols = _symbols_of(job, os.path.dirname(os.path.normpath(path)))
        profile = resolve_files(files, diagnostics, symbols, no_progress, cache=_STATE.cache_for(job))
        total = job.work.summarise(profile, recording.number)
        if summary := unresolved_summary(profile):
            diagnostics.add("unresolved", summary, path=recording.path)
    except OutputIsInput as error:
        return _failed(copy.copy(error))
    except OffperfError as error:
        # The copy has no traceback, which would keep the recording mapped.
        named = copy.copy(error)
        if error.path not in (None, path, recording.path):
            named.cause = f"{error.path}: {error.cause}"
        named.path = recording.path
        return _failed(named)
    except Exception as error:
        cause = "out of memory" if is_out_of_memory(error) else f"{type(error).__name__}: {error}"
        return _failed(RecordingError(cause, path=recording.path))
    found = [dataclasses.replace(one, path=recording.path) if one.path == path else one for one in diagnostics]
    return PartialSum(total, 1, [], found)


def _symbols_of(job: Job, folder: str) -> SymbolOptions:
    def located(path: str) -> str:
        return os.path.join(job.directory, path.replace(FOLDER_FIELD, folder))

    given = job.symbols
    return given._replace(
        symfs=given.symfs and located(given.symfs),
        kallsyms=given.kallsyms and located(given.kallsyms),
        vmlinux=given.vmlinux and located(given.vmlinux),
        buildid_dir=given.buildid_dir and located(given.buildid_dir),
        symbols_dirs=tuple(map(located, given.symbols_dirs)),
        jit_maps=tuple((pid, located(path)) for pid, path in given.jit_maps),
    )
