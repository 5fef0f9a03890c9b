"""`report --latency` and parallelism."""

import pytest

import offperf
from offperf.perfdata.features import Feature
from support.command import run_offperf
from support.paths import SYMFS, recording
from support.schedules import IDLE, Schedule

PLAIN = ("--no-children", "-g", "none")


def serial_then_parallel(directory, **options):
    """One thread runs for 2 ms, and then four for 1 ms."""
    rec = Schedule(directory, "main a b c", **options)

    def arrive(at, tid):
        return rec.switch_in(at, tid, cpu=tid) if options else rec.switch(at, IDLE, "R", tid, cpu=tid)

    arrive(0, 7)
    for at in (1, 2):
        rec.tick(at, 7, "main load", cpu=7)
    for tid in (8, 9, 10):
        arrive(2.5, tid)
    for tid in rec.names:
        rec.tick(3, tid, "main compute", cpu=tid)
    return rec


def test_the_figures_are_those_of_perf_7_2():
    flags = "--stdio", "-i", recording("switches"), "--symfs", SYMFS, "--latency"

    assert run_offperf("report", *flags, *PLAIN, "-s", "parallelism").stdout.splitlines()[8:13] == [
        "#  Latency  Overhead  Parallelism",
        "# ........  ........  ...........",
        "#",
        "    82.46%    70.16%            1",
        "    17.54%    29.84%            2",
    ]
    assert "55.11% 46.89% 55.11% 46.89% orders orders [.] load_catalog" in run_offperf("report", *flags).lines


def test_a_serial_phase_comes_first_by_either_kind_of_switch(tmp_path):
    for options in ({}, {"switch_records": True, "tracepoints": ()}):
        rows = serial_then_parallel(tmp_path, **options).rows("--latency", "-e", "cpu-clock", "-s", "sym", *PLAIN)

        assert rows == ["66.67% 33.33% [.] load", "33.33% 66.67% [.] compute"]


def test_filters_leave_the_count_of_running_threads_alone(tmp_path):
    rec = serial_then_parallel(tmp_path, switch_records=True)

    assert rec.rows("--parallelism", "2-8", "-s", "sym", *PLAIN) == ["66.67% 33.33% [.] compute"]
    assert rec.rows("--time", "1.0029,", "-C", "8", "-s", "parallelism", *PLAIN) == ["100.00% 100.00% 4"]


@pytest.mark.filterwarnings("error")
def test_an_absurd_period_does_not_overflow(tmp_path):
    rec = serial_then_parallel(tmp_path)
    rec.tick(3, 7, "main absurd", period=2**62, cpu=7)

    assert rec.rows("--latency", "-e", "cpu-clock", "-s", "sym", *PLAIN)[0] == "100.00% 100.00% [.] absurd"


def test_a_recording_made_with_latency_has_the_columns_unasked(tmp_path):
    rec = serial_then_parallel(tmp_path, switch_records=True)
    rec.builder.features[Feature.CMDLINE] = rec.builder.pack("I", 3) + b"".join(
        map(rec.builder.string, ("perf", "record", "--latency"))
    )

    assert "# Children Latency Self Latency Symbol" in rec.report("-s", "sym").lines


def test_python_and_merge_have_it_too(tmp_path):
    path = serial_then_parallel(tmp_path, switch_records=True).save()
    first, *_ = offperf.open(path, symfs=tmp_path).report("symbol", latency=True, parallelism=[1], children=False)
    (copy := tmp_path / "copy.data").write_bytes(path.read_bytes())
    merged = run_offperf("merge", path, copy, "-j1", "--symfs", tmp_path, "-q", "--latency", "-s", "sym", "-g", "none")

    assert (first.symbol, round(first.latency)) == ("load", 67)
    assert "66.67% 33.33% 66.67% 33.33% [.] load" in merged.lines


def test_derived_samples_have_none(tmp_path):
    assert "Leave out --event" in serial_then_parallel(tmp_path).report("--latency", "-e", "wall", status=2).stderr


def test_latency_as_a_sort_key_takes_the_place_of_overhead():
    def table(sort):
        text = run_offperf("report", "-i", recording("switches"), "--symfs", SYMFS, *PLAIN, "-s", sort).stdout
        return next(line.split()[1:] for line in text.splitlines() if "Latency" in line)

    assert table("latency,sym") == table("sym,latency") == ["Latency", "Symbol"]
    assert table("latency,overhead,sym") == ["Overhead", "Latency", "Symbol"]
