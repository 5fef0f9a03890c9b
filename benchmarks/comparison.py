"""Runs every tool on a row, and lays the results out as a line of a Markdown table."""

import functools
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.measure import POLL_SECONDS, Measurement, measure, seconds_to_read
from benchmarks.suites import HOTTEST, Row
from benchmarks.workspace import BenchmarkError, Command, Workspace

METHOD = f"""
Times are the best wall time of a few runs (one, if it is slow), with output discarded and the input in the page cache.
The ratio and perf's memory are those of the fastest perf. Memory is the peak of RssAnon, child processes
included, read every {POLL_SECONDS * 1000:g} ms: pages of mapped files are left aside.
"""


class Comparison:
    def __init__(self, space: Workspace, offperf: str, perfs: Sequence[str], timeout: float) -> None:
        self.space = space
        self.offperf = offperf
        self.perfs = perfs
        self.timeout = timeout
        self.samply = shutil.which("samply")
        self.offperf_failed = False
        self._recording_cells = functools.cache(self._describe_recording)

    def heading(self) -> str:
        versions = [self.space.run([perf, "--version"]).replace("version ", "").strip() for perf in self.perfs]
        titles = ["Job", "Recording", *versions, "offperf", "Ratio", "perf memory", "offperf memory"]
        titles += ["Samples", "File", "Read once", *(["`samply import`"] if self.samply else [])]
        return _line(titles) + "\n" + _line(["---", "---", *["---:"] * (len(titles) - 2)])

    def line(self, row: Row) -> str:
        recording = self.space.recording(row.workload)
        recording_cells = self._recording_cells(recording)
        job = row.job.replace(HOTTEST, self.space.hottest_function(recording)) if HOTTEST in row.job else row.job
        piped_input = recording if row.workload.piped else None
        inputs: Command = ["-i", "-" if piped_input else recording]
        if row.baseline:
            inputs = [self.space.recording(row.baseline), recording]

        theirs = [self._try([perf, *(row.perf_job or job).split(), *inputs], piped_input) for perf in self.perfs]
        ours = self._try([self.offperf, *job.split(), *inputs], piped_input)
        self.offperf_failed |= ours is None or ours.timed_out
        best = min(filter(None, theirs), default=None)
        times = [_time(result) for result in (*theirs, ours)]
        memory = [_megabytes(result.peak_bytes) if result else "" for result in (best, ours)]
        title = f"`{job}`" + (f" against `{row.perf_job}`" if row.perf_job else "")
        return _line([title, row.workload.name, *times, _ratio(best, ours), *memory, *recording_cells])

    def _describe_recording(self, recording: Path) -> list[str]:
        cells = [
            f"{self.space.sample_count(recording):,}",
            _megabytes(recording.stat().st_size),
            f"{seconds_to_read(recording):.3f} s",
        ]
        if self.samply:
            cells.append(_time(self._try([self.samply, "import", "--save-only", "-o", "samply.json", recording], None)))
            (self.space.folder / "samply.json").unlink(missing_ok=True)
        return cells

    def _try(self, command: Command, piped_input: Path | None) -> Measurement | None:
        try:
            return measure(self.space, command, piped_input, self.timeout)
        except BenchmarkError as error:
            print(error, file=sys.stderr)
            return None


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _time(result: Measurement | None) -> str:
    if result is None:
        return "failed"
    return f"over {result.seconds:.0f} s" if result.timed_out else f"{result.seconds:.2f} s"


def _ratio(theirs: Measurement | None, ours: Measurement | None) -> str:
    if theirs is None or ours is None or ours.timed_out:
        return ""
    ratio = theirs.seconds / ours.seconds
    if ratio < 1:
        return f"{1 / ratio:.1f}x slower"
    return f"{'over ' if theirs.timed_out else ''}{ratio:.1f}x faster"


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB" if size >= 1e6 else f"{size / 1e6:.2f} MB"
