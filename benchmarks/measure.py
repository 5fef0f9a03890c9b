"""Wall time and peak memory of one command."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.workspace import BenchmarkError, Command, Workspace

MAX_RUNS = 7
SECONDS_FOR_REPEATS = 4.0
POLL_SECONDS = 0.005
_PRIVATE_MEMORY = re.compile(r"RssAnon:\s+(\d+) kB")


class Measurement(NamedTuple):
    """With `timed_out`, both figures are lower bounds."""

    seconds: float
    peak_bytes: int
    timed_out: bool = False


def measure(
    space: Workspace, command: Command, piped_input: Path | None, timeout: float, *, max_runs: int = MAX_RUNS
) -> Measurement:
    """The best time of as many runs as fit in a few seconds, and the highest peak."""
    runs: list[Measurement] = []
    while len(runs) < max_runs and sum(run.seconds for run in runs) < SECONDS_FOR_REPEATS:
        runs.append(_run_once(space, command, piped_input, timeout))
    return min(runs)._replace(peak_bytes=max(run.peak_bytes for run in runs))


def seconds_to_read(path: Path) -> float:
    """The floor for any reader. The first pass also fills the page cache for the commands that follow."""
    block = bytearray(1 << 20)

    def read_once() -> float:
        start = time.perf_counter()
        with path.open("rb", buffering=0) as file:
            while file.readinto(block):
                pass
        return time.perf_counter() - start

    return min(read_once(), read_once())


def _private_bytes(pid: int) -> int:
    """Resident memory that no file backs, of a process and its children, such as perf's addr2line."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return 0
    total = sum(int(kilobytes) << 10 for kilobytes in _PRIVATE_MEMORY.findall(status))
    with contextlib.suppress(OSError):
        total += sum(map(_private_bytes, map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())))
    return total


class _Watcher(threading.Thread):
    """Follows a process's memory, and ends its group at the timeout."""

    def __init__(self, pid: int, timeout: float) -> None:
        super().__init__()
        self.pid = pid
        self.deadline = time.monotonic() + timeout
        self.finished = threading.Event()
        self.peak_bytes = 0
        self.timed_out = False

    def run(self) -> None:
        while not self.timed_out and not self.finished.wait(POLL_SECONDS):
            self.peak_bytes = max(self.peak_bytes, _private_bytes(self.pid))
            self.timed_out = time.monotonic() > self.deadline
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)


def _run_once(space: Workspace, command: Command, piped_input: Path | None, timeout: float) -> Measurement:
    with contextlib.ExitStack() as stack:
        errors = stack.enter_context(tempfile.TemporaryFile())
        feeder = piped_input and stack.enter_context(subprocess.Popen(["cat", piped_input], stdout=subprocess.PIPE))
        start = time.perf_counter()
        process = subprocess.Popen(
            command,
            cwd=space.folder,
            env=space.environment,
            stdin=feeder.stdout if feeder else subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            process_group=0,
        )
        watcher = _Watcher(process.pid, timeout)
        watcher.start()
        try:
            status = process.wait()
            seconds = time.perf_counter() - start
        finally:
            watcher.finished.set()
            watcher.join()
        if status and not watcher.timed_out:
            errors.seek(0)
            raise BenchmarkError(
                f"{command[0]} ended with status {status}: {errors.read(500).decode(errors='replace')}"
            )
    return Measurement(seconds, watcher.peak_bytes, watcher.timed_out)
