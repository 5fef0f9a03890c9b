"""Some recordings, and what can be made of their sum: for the command line and for Python."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from offperf.analysis.report.options import ReportOptions
from offperf.analysis.report.table import Report
from offperf.export.formats import FORMATS, STDOUT, Destination, Format, fitted
from offperf.fleet.discovery import find_recordings
from offperf.fleet.exports import ROOT_KEYS, DatasetWork, StackWork
from offperf.fleet.local import local_workers
from offperf.fleet.merge import Workers, merge
from offperf.fleet.reports import ReportWork
from offperf.fleet.tasks import PartialSum, Sum, Work
from offperf.io.input_files import OutputIsInput
from offperf.model.diagnostics import Diagnostics
from offperf.model.errors import OffperfError, UsageError, unknown_name
from offperf.model.parallel import thread_count
from offperf.model.progress import Progress, no_progress
from offperf.query.query import Query
from offperf.resolve.files.options import SymbolOptions

NO_SAMPLES = "no recording has a sample that passes the filters"
_MAX_JOBS = 1024


class Fleet:
    """Many recordings that are reported or exported as one. Each question reads them anew."""

    def __init__(
        self,
        recordings: Sequence[str],
        symbols: SymbolOptions,
        jobs: int | None,
        scheduler: str | None,
        progress: Progress = no_progress,
        tell: Callable[[str], None] = lambda message: None,
    ) -> None:
        """`recordings` are files, folders or patterns. `tell` hears of those that are left out."""
        if not recordings:
            raise UsageError("there is nothing to merge", remedy="Name recordings, packs, folders or patterns.")
        if jobs is not None and not 0 < jobs <= _MAX_JOBS:
            raise UsageError(f"--jobs takes a number from 1 to {_MAX_JOBS}")
        self._symbols, self._jobs, self._scheduler = symbols, jobs, scheduler
        self._progress, self._tell = progress, tell
        self.paths, self._not_found = find_recordings(recordings)
        self.diagnostics = Diagnostics()
        self.merged = 0
        """How many recordings are in the latest sum."""
        self.left_out = list(self._not_found)

    def report(self, options: ReportOptions) -> Report:
        work = ReportWork.asking(options)
        total = self._total(work)
        assert total is not None
        return work.report(total)

    def export(self, query: Query, entry: Format, destination: Destination, sort: str | None) -> None:
        """For any format but Parquet. `sort` names the roots of the stacks."""
        if entry.name == "perfetto":
            raise UsageError("a sum has no times for a trace", remedy="Export each recording with offperf export.")
        write, roots = entry.writer(), tuple((sort or "comm").split(","))
        for key in roots:
            if key not in ROOT_KEYS:
                raise unknown_name("sort key for an export", key, ROOT_KEYS)
        table = self._total(StackWork(query, entry.detailed, roots))
        if table is None:
            raise _no_samples()
        table.catalog.title = "1 recording" if self.merged == 1 else f"{self.merged} recordings"
        table = fitted(table, entry, self.diagnostics)
        self._progress(f"Writing {entry.name}", 0, 0)
        with destination as file:
            write(table, file)

    def write_dataset(self, query: Query, folder: str) -> None:
        FORMATS["parquet"].writer()  # Fails here, and not on each worker, if PyArrow is missing.
        if folder == STDOUT:
            raise UsageError("merged Parquet is a folder of files", remedy="Name it with -o.")
        if os.path.lexists(folder) and (not os.path.isdir(folder) or os.listdir(folder)):
            remedy = "Name a new or an empty folder: readers would mix in what is there."
            raise UsageError("it already exists", path=folder, remedy=remedy)
        os.makedirs(folder, exist_ok=True)
        if not self._total(DatasetWork(query, os.path.abspath(folder))):
            raise _no_samples()

    def _total(self, work: Work[Sum]) -> Sum | None:
        outcome: PartialSum[Sum] = PartialSum(None, 0, [], [])
        if self.paths:
            with self._workers() as workers:
                outcome = merge(self.paths, work, self._symbols, workers, self._progress)
        self.diagnostics.extend(outcome.diagnostics)
        failures = self._not_found + outcome.failures
        for failure in failures:
            if isinstance(failure, OutputIsInput):
                raise failure
        self.merged, self.left_out = outcome.merged, failures
        if not self.merged and len({failure.cause for failure in failures}) == 1:
            if len(failures) > 1 or isinstance(failures[0], UsageError):
                failures[0].path = None  # An option is at fault, not this recording.
            raise failures[0]
        for failure in failures:
            self._tell(f"left out: {failure}".replace("\n", ". "))
        if not self.merged:
            raise OffperfError(f"none of the {len(failures)} recordings could be read")
        if failures:
            self._tell(f"merged {self.merged} of {self.merged + len(failures)} recordings")
        return outcome.total

    def _workers(self) -> AbstractContextManager[Workers]:
        if self._scheduler is not None:
            from offperf.fleet.cluster import cluster_workers

            return cluster_workers(self._scheduler)
        return local_workers(min(self._jobs or thread_count(), len(self.paths)))


def _no_samples() -> UsageError:
    return UsageError(NO_SAMPLES, remedy="Check the filters and --event.")
