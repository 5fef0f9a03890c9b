"""The folder that holds the benchmarks' programs and recordings, each made once."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

PROGRAMS = Path(__file__).with_name("programs")
JIT_MAP_FOLDER = Path("/tmp")

Command: TypeAlias = Sequence[str | Path]


class BenchmarkError(Exception):
    """A recording cannot be made, or a command fails."""


class Workload(NamedTuple):
    name: str
    record_options: str
    command: Callable[["Workspace"], Command]
    piped: bool = False
    writes_jit_map: bool = False
    is_forged: bool = False
    """The command writes the recording itself, to the path that is added to it."""


class Workspace:
    def __init__(self, folder: Path, perf: str, python: str) -> None:
        self.folder = folder.resolve()
        self.perf = perf
        self.python = python
        # A home of its own keeps the user's build-id cache and perf configuration out of the results.
        self.environment = {**os.environ, "HOME": str(self.folder), "LC_ALL": "C", "DEBUGINFOD_URLS": ""}
        # An installed package has its bytecode; a checkout must be allowed to write it.
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)
        self.folder.mkdir(parents=True, exist_ok=True)

    def run(self, command: Command) -> str:
        try:
            done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, check=False)
        except FileNotFoundError:
            raise BenchmarkError(f"{command[0]} is not installed") from None
        if done.returncode:
            raise BenchmarkError(f"{command[0]} failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout.decode(errors="replace")

    def compile(self, source: str, *options: str | Path) -> Path:
        program = self.folder / Path(source).stem
        if not program.exists():
            self.run(["cc", "-O2", "-g", "-fno-omit-frame-pointer", "-o", program, PROGRAMS / source, *options])
        return program

    def recording(self, workload: Workload) -> Path:
        path = self.folder / f"{workload.name}.data"
        kept_maps = self.folder / f"{workload.name}.maps"
        if not path.exists():
            print(f"recording {path}", file=sys.stderr)
            unfinished = path.with_suffix(".part")
            self._record(workload, unfinished)
            if workload.writes_jit_map:
                self._keep_jit_maps(unfinished, kept_maps)
            unfinished.rename(path)
        for kept in kept_maps.glob("*.map"):
            if not (JIT_MAP_FOLDER / kept.name).exists():
                shutil.copy(kept, JIT_MAP_FOLDER)
        return path

    def sample_count(self, recording: Path) -> int:
        stats = self.run([self.perf, "report", "--stats", "-i", recording])
        found = re.search(r"SAMPLE events: +(\d+)", stats)
        return int(found[1]) if found else 0

    def hottest_function(self, recording: Path) -> str:
        report = self.run([self.perf, "report", "--stdio", "-q", "-s", "sym", "-i", recording])
        found = re.search(r"\[\.\] (\S+)", report)
        if not found:
            raise BenchmarkError(f"{recording} has no samples in a program")
        return found[1]

    def _record(self, workload: Workload, path: Path) -> None:
        path.unlink(missing_ok=True)
        if workload.is_forged:
            self.run([*workload.command(self), path])
            return
        record = [self.perf, "record", *workload.record_options.split(), "-o", "-" if workload.piped else path]
        command = [*record, "--", *workload.command(self)]
        self.run(["sh", "-c", '"$@" > "$0"', path, *command] if workload.piped else command)

    def _keep_jit_maps(self, recording: Path, folder: Path) -> None:
        """perf looks for them only in /tmp, which may be emptied before the next run."""
        folder.mkdir(exist_ok=True)
        for pid in set(self.run([self.perf, "script", "-F", "pid", "-i", recording]).split()):
            jit_map = JIT_MAP_FOLDER / f"perf-{pid}.map"
            if jit_map.exists():
                shutil.copy(jit_map, folder)
