"""Records real workloads once, times offperf beside perf on them and prints a Markdown table."""

import argparse
import re
import shutil
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

from benchmarks.comparison import METHOD, Comparison
from benchmarks.suites import SUITES, Row
from benchmarks.workspace import BenchmarkError, Workspace


def _program(name: str) -> str:
    found = shutil.which(name)
    if not found:
        raise argparse.ArgumentTypeError(f"no program '{name}'")
    return str(Path(found).absolute())


def _version(perf: str) -> list[int]:
    banner = subprocess.run([perf, "--version"], capture_output=True, text=True, check=False).stdout
    return [int(number) for number in re.findall(r"\d+", banner)]


def _rows(pattern: str) -> list[Row]:
    every_row = [row for suite in SUITES.values() for row in suite]
    rows = SUITES.get(pattern) or [row for row in every_row if fnmatch(row.name, pattern)]
    if not rows:
        raise argparse.ArgumentTypeError(f"no suite or row '{pattern}'; --help lists them")
    return rows


def _parser() -> argparse.ArgumentParser:
    listing = " ".join(f"Suite {name}: {', '.join(row.name for row in rows)}." for name, rows in SUITES.items())
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__, epilog=listing)
    add = parser.add_argument
    add("rows", nargs="*", type=_rows, help="suites, or rows with wildcards (default: main)")
    add("--work", type=Path, default=Path(__file__).with_name("work"), help="where the recordings are kept")
    add("--perf", type=_program, action="append", default=[], help="another perf to time; the oldest one records")
    add("--offperf", type=_program, default=str(Path(sys.executable).with_name("offperf")), help="the offperf to time")
    add("--python", type=_program, default=sys.executable, help="the CPython to record; it needs debug information")
    add("--timeout", type=float, default=60, help="seconds after which a run is ended (default: 60)")
    add("--record-only", action="store_true", help="make the recordings and time nothing")
    return parser


def main() -> int:
    options = _parser().parse_args()
    rows = [row for chosen in options.rows for row in chosen] or SUITES["main"]
    perfs = list(dict.fromkeys(filter(None, [shutil.which("perf"), *options.perf])))
    if not perfs:
        raise BenchmarkError("perf is not installed; Debian's package is linux-perf")
    # An older perf refuses what a newer one records.
    space = Workspace(options.work, min(perfs, key=_version), options.python)
    recorded = []
    for row in rows:
        try:
            for workload in filter(None, (row.workload, row.baseline)):
                space.recording(workload)
            recorded.append(row)
        except BenchmarkError as error:
            print(f"{row.name} is left out: {error}", file=sys.stderr)
    if options.record_only:
        return int(recorded != rows)

    comparison = Comparison(space, options.offperf, perfs, options.timeout)
    print(comparison.heading())
    for row in recorded:
        print(comparison.line(row), flush=True)
    print(METHOD, end="")
    return int(recorded != rows or comparison.offperf_failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchmarkError as failure:
        sys.exit(f"benchmarks: {failure}")
