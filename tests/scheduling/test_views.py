"""Every view takes the events of time."""

import json
import subprocess

import pytest

import offperf
from offperf.export.formats import FORMATS
from support.command import PROGRAM, run_offperf
from support.named_stacks import NamedStacks
from support.paths import SYMFS, recording
from support.programs import unavailable
from support.schedules import IDLE, Schedule, mutex_wait, ns


@pytest.fixture
def arrow():
    try:
        import pyarrow  # noqa: F401
    except ModuleNotFoundError:
        unavailable("PyArrow is not installed")


def test_a_report_shows_time_with_its_unit(tmp_path):
    lines = mutex_wait(tmp_path).report("-e", "wall", "-s", "sym", "-g", "none").lines

    assert "# Total time: 79.000 ms" in lines
    assert "# Children Self Total Time Self Time Symbol" in lines
    assert "50.63% 0.00% 40.000 ms 0.000 ms [.] main" in lines
    assert "27.85% 27.85% 22.000 ms 22.000 ms [.] lock" in lines


def test_without_an_event_a_report_is_perfs(tmp_path):
    text = mutex_wait(tmp_path, switch_records=True).report().stdout

    assert "of event 'sched:sched_switch'" in text
    assert " ms" not in text
    assert "Latency" not in text


def test_script_prints_each_wait_and_its_waker(tmp_path):
    rec, flags = mutex_wait(tmp_path), ("script", "-e", "off-cpu", "-c", "main", "-F")

    assert rec.run(*flags, "time,period,event,state,waker,waker_symbol").lines == [
        "1.030000: 20000000 off-cpu: sleeping holder:8 unlock",
        "1.032000: 2000000 off-cpu: runnable holder:8 unlock",
    ]
    first = json.loads(rec.run(*flags, "state,waker", "--json").lines[0])
    assert (first["state"], first["waker"]) == ("sleeping", "holder:8")


@pytest.mark.parametrize("event", ["off-cpu", "wall", "critical-path"])
@pytest.mark.parametrize("name", FORMATS)
def test_every_export_is_written(tmp_path, request, name, event):
    if name == "parquet":
        request.getfixturevalue("arrow")
    mutex_wait(tmp_path).run("export", "-e", event, "--format", name, "-o", tmp_path / "out")

    assert (tmp_path / "out").stat().st_size


def test_exports_weigh_by_nanoseconds(tmp_path):
    rec = mutex_wait(tmp_path)
    profile = rec.open()
    profile.export(tmp_path / "out.folded", event="off-cpu")
    speedscope = json.loads(rec.run("export", "-e", "wall", "--format", "speedscope", "-o", "-").stdout)

    assert "main;main;book;lock 22000000" in (tmp_path / "out.folded").read_text()
    assert {thread["unit"] for thread in speedscope["profiles"]} == {"nanoseconds"}
    assert "22,000,000 ns" in offperf.flame_graph(profile, event="off-cpu").svg


def test_diff_and_merge_match_rows_by_state_and_waker(tmp_path):
    path = mutex_wait(tmp_path).builder.write(tmp_path, "first.data")
    rec = Schedule(tmp_path, "main")
    rec.switch(0, IDLE, "R", 7)
    rec.switch(1, 7, "D", IDLE)
    rec.switch(101, IDLE, "R", 7)
    other = rec.builder.write(tmp_path, "second.data")
    merged = run_offperf(
        "merge",
        path,
        other,
        recording("flat"),
        "-j1",
        "-q",
        "-e",
        "off-cpu",
        "-s",
        "state,waker",
        "--no-children",
        "-g",
        "none",
    )

    assert {row.state: row.change for row in offperf.diff(path, other, sort="state", event="off-cpu")} == {
        "disk wait": 93e6,
        "sleeping": -39e6,
        "runnable": -2e6,
    }
    assert merged.lines[0] == "72.30% 107.000 ms disk wait [not recorded]"


def test_annotate_takes_the_event():
    flags = "-i", recording("waits"), "--symfs", SYMFS, "--stdio"

    assert "of orders for wall" in run_offperf("annotate", *flags, "-e", "wall", "load_catalog").stdout
    assert "[not sampled]" not in run_offperf("annotate", *flags, "-e", "wall").stderr


@pytest.mark.parametrize("event", ["off-cpu", "wall", "critical-path"])
def test_a_pipe_gives_what_the_file_does(tmp_path, event):
    rec, flags = mutex_wait(tmp_path), ("-q", "-e", event, "-s", "comm,state", "--no-children", "-g", "none")
    piped = subprocess.run(
        [*PROGRAM, "report", "-i", "-", *flags], input=rec.builder.pipe_bytes(), capture_output=True, check=True
    )

    assert piped.stdout.decode() == rec.report(*flags).stdout


def test_waits_turns_and_delays_are_arrow_tables(tmp_path, arrow):
    profile = mutex_wait(tmp_path).open()
    waits = profile.to_arrow("waits", comms="main")

    assert waits.to_pylist()[0] == {
        "start": ns(10),
        "end": ns(30),
        "duration": 20_000_000,
        "state": "sleeping",
        "comm": "main",
        "pid": 7,
        "tid": 7,
        "cpu": 0,
        "stack": ["lock", "book", "main"],
        "woken_by": "thread",
        "waker": "holder",
        "waker_tid": 8,
        "waker_symbol": "unlock",
    }
    assert profile.to_arrow("waits", comms="nobody").schema == waits.schema
    assert sum(profile.to_arrow("waits", event="critical-path")["duration"].to_pylist()) == 40e6
    assert sum(profile.to_arrow(event="wall")["period"].to_pylist()) == 79e6
    assert profile.to_arrow("turns", tids=7).select(["waited", "delay", "ran", "state"]).to_pydict() == {
        "waited": [None, 22e6],
        "delay": [None, 2e6],
        "ran": [10e6, 8e6],
        "state": ["S", "X"],
    }
    assert profile.to_arrow("delays").select(["comm", "max_delay"]).to_pylist()[0] == {"comm": "main", "max_delay": 2e6}


def findings(profile, **filters):
    return [found for found in profile.doctor(**filters).findings if found.kind == "mostly-waiting"]


def test_doctor_names_the_view_when_threads_mostly_waited():
    profile = offperf.open(recording("switches"), symfs=SYMFS)
    (found,) = findings(profile)

    assert "waited for 79%" in found.message
    assert found.commands[0].endswith("--event wall")
    assert not findings(profile, tids=1)


@pytest.mark.parametrize(("gap_ms", "is_said"), [(1, False), (10, True)])
def test_doctor_tells_from_sparse_samples_what_to_record(tmp_path, gap_ms, is_said):
    rec = NamedStacks(folder=tmp_path)
    rec.builder.events[0] = rec.builder.events[0]._replace(period=10**6)
    for step in range(100):
        rec.add("main", period=10**6, time_ns=ns(step * gap_ms))

    assert [found.commands[0].count("--switch-events") for found in findings(rec.open())] == [1] * is_said


def test_doctor_says_unasked_that_threads_waited_and_offers_only_views_that_help():
    flags = "doctor", "-i", recording("switches"), "--symfs", SYMFS

    assert "report --event wall" in run_offperf(*flags).stdout
    assert "critical-path" not in run_offperf(*flags, "-v").stdout
