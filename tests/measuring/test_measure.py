import sys

import pytest

from benchmarks.measure import measure
from benchmarks.workspace import BenchmarkError, Workspace
from support.programs import unavailable

MEGABYTE = 1 << 20


@pytest.fixture
def run(tmp_path):
    if sys.platform != "linux":
        unavailable("the benchmarks need Linux")
    space = Workspace(tmp_path, "perf", sys.executable)
    return lambda code, timeout=60: measure(space, [sys.executable, "-Sc", code], None, timeout, max_runs=1)


def test_peak_memory_counts_what_is_allocated_and_not_what_is_mapped(run, tmp_path):
    (tmp_path / "input").write_bytes(bytes(100 * MEGABYTE))
    peak = run(
        "import mmap, time; file = open('input'); mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ); "
        f"mapped.find(b'x'); own = b'x' * {40 * MEGABYTE}; time.sleep(0.5)"
    ).peak_bytes
    assert 40 * MEGABYTE <= peak < 100 * MEGABYTE


def test_a_run_that_does_not_end_is_stopped(run):
    assert run("import time; time.sleep(600)", timeout=0.05).timed_out


def test_a_run_that_fails_gives_no_figure(run):
    with pytest.raises(BenchmarkError, match="status 1: broken"):
        run("raise SystemExit('broken')")
